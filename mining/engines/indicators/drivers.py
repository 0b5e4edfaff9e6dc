"""Which factors go with a miss, and on which step the patients who missed lost their time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from mining.engines.criteria.cases import CaseColumns, Integers, Mask, cases_with
from mining.engines.criteria.events import EventFilter
from mining.engines.criteria.waits import Floats
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.indicators.factors import MAX_RESULTS, OTHERS, UNKNOWN, Factor, Known, factors_at
from mining.engines.indicators.hindsight import is_hindsight
from mining.engines.indicators.measures import BetweenEvents
from mining.engines.pathways.timing.milestones import milestones
from mining.engines.pathways.timing.waits import Wait, ranked_waits
from mining.engines.stats.stepwise import ALPHA, associations
from mining.engines.words import quoted

MIN_EXPECTED = 5  # Misses, and others, in a level. Smaller levels are joined.
MAX_LATER_STEPS = 40
MAX_STEPS_ON_THE_WAY = 16
SEASONS = 4


class Level(NamedTuple):
    label: str
    patients: int
    misses: int
    adjusted: float | None  # A driver's share of misses, had its patients been like all in the other drivers.


@dataclass(frozen=True, eq=False)
class Driver:
    """A factor, tested against the misses."""

    factor: Factor  # With its small levels joined.
    levels: Sequence[Level]
    p_alone: float  # Corrected for the number of factors, but not adjusted for the others.
    p_adjusted: float

    @property
    def is_significant(self) -> bool:
        return self.p_adjusted <= ALPHA

    @property
    def is_entered(self) -> bool:
        """Whether the other factors are adjusted for it."""
        return self.levels[0].adjusted is not None


@dataclass(frozen=True, eq=False)
class Drivers:
    rows: Integers  # The positions of the cases that count. A factor has a level for each.
    is_miss: Mask  # For each of `rows`.
    tested: Sequence[Driver]  # The strongest first.
    factors: Sequence[Factor]  # All that were known, with every level.
    hindsight: Sequence[str]  # The attributes left out, as filled in afterwards.


class Delay(NamedTuple):
    """The mean time of one part of the way, in microseconds. Each side adds up to its mean time."""

    part: str  # As it follows "was spent": "waiting for “Blood”".
    of_misses: float
    of_others: float


def find_drivers(indicator: Indicator, evaluation: Evaluation, cases: CaseColumns, known: Known) -> Drivers:
    rows, measured = np.flatnonzero(evaluation.is_counted), evaluation.measured
    is_miss = indicator.misses(evaluation)[rows]
    if not len(rows):
        return Drivers(rows, is_miss, [], [], [])
    origin = indicator.measure.after if isinstance(indicator.measure, BetweenEvents) else None
    factors, hindsight = known_factors(cases, rows, is_miss, known, measured.clock, origin, measured.times)
    tested = drivers_among(is_miss, factors, evaluation.day[rows])
    return Drivers(rows, is_miss, tested, factors, hindsight)


def known_factors(
    cases: CaseColumns,
    rows: Integers,
    is_miss: Mask,
    known: Known,
    clock: Integers,
    origin: EventFilter | None = None,
    waits: Floats | None = None,
) -> tuple[list[Factor], list[str]]:
    """Return the factors that were known when the clock started, and the attributes that only seem so."""
    later = [is_miss]
    cases.prefetch(known.activities[: max(MAX_LATER_STEPS, MAX_RESULTS)])
    for name in known.activities[:MAX_LATER_STEPS] if known.attributes else ():
        events = cases.events([name])
        later.append(cases_with(cases, events.case[events.start > clock[events.case]])[rows])
    times = [it[rows].astype(float) for it in (cases.stays, cases.lengths, waits) if it is not None]
    every = factors_at(cases, rows, clock, origin, known)
    hindsight = [it for it in every if is_hindsight(it, later, times)]
    return [it for it in every if it not in hindsight], [it.name for it in hindsight]


def seasons_of(is_miss: Mask, day: Integers) -> Integers:
    """Cut the days into as many parts as the misses allow, and return each case's part."""
    parts = min(SEASONS, int(min(is_miss.sum(), (~is_miss).sum())) // (4 * MIN_EXPECTED))
    season = np.searchsorted(np.quantile(day, np.arange(1, parts) / max(parts, 1)), day)
    return np.unique(season, return_inverse=True)[1]


def drivers_among(is_miss: Mask, factors: Sequence[Factor], day: Integers) -> list[Driver]:
    """Test the factors, the strongest first. All are adjusted for the date, since practice drifts."""
    if not (rarer := min(is_miss.mean(), 1 - is_miss.mean())):
        return []
    every = (_joined(factor, MIN_EXPECTED / rarer) for factor in factors)
    joined = [factor for factor in every if len(factor.labels) > 1]
    found = associations(is_miss, [it.level for it in joined], [seasons_of(is_miss, day)])
    drivers = []
    for factor, it in sorted(zip(joined, found, strict=True), key=lambda pair: pair[1].log_p):
        patients, misses = np.bincount(factor.level), np.bincount(factor.level, is_miss).astype(int)
        adjusted = [None] * len(patients) if it.adjusted is None else it.adjusted.tolist()
        levels = list(map(Level, factor.labels, patients.tolist(), misses.tolist(), adjusted))
        alone, given = np.minimum(np.exp([it.log_p_alone, it.log_p]) * len(joined), 1).tolist()
        drivers.append(Driver(factor, levels, alone, given))
    return drivers


def _joined(factor: Factor, fewest: float) -> Factor:
    """Join the levels with too few cases, and the smallest others with them until they are enough."""
    counts = np.bincount(factor.level, minlength=len(factor.labels))
    is_small = (counts < fewest) | (np.array(factor.labels) == OTHERS)
    if 0 < counts[is_small].sum() < fewest and not is_small.all():
        is_small[np.where(is_small, np.inf, counts).argmin()] = True
    names = list(compress(factor.labels, is_small & (counts > 0)))
    together = OTHERS if len(names) > 3 or OTHERS in names else ", or ".join(names)
    labels = list(compress(factor.labels, ~is_small))
    level = np.where(is_small, len(labels), np.cumsum(~is_small) - 1)[factor.level]
    together = together.replace(f" {UNKNOWN}", f" {UNKNOWN.lower()}")
    return replace(factor, level=level, labels=labels + [together] * bool(names))


def delays(
    indicator: Indicator, evaluation: Evaluation, cases: CaseColumns, steps: Sequence[str]
) -> list[Delay]:
    """Split the time between an indicator's two events by the step that each patient had next.

    `steps` are the log's, the commonest first. The step on which the misses lost most comes first.
    """
    measure, measured = indicator.measure, evaluation.measured
    if not isinstance(measure, BetweenEvents) or measured.times is None:
        return []
    times = np.where(evaluation.is_counted, np.nan_to_num(measured.times, nan=-1), -1).astype(np.int64)
    is_miss = indicator.misses(evaluation)
    sides = [(times >= 0) & it for it in (is_miss, ~is_miss)]
    if not all(side.any() for side in sides):
        return []
    between = [it for it in steps if it not in measure.named_activities][:MAX_STEPS_ON_THE_WAY]
    waits = ranked_waits(milestones(cases, between), measured.clock, times.clip(0))
    last = f"waiting for {measure.then.activities_in_words()} after the last other step"
    return _delays_by(lambda it: f"waiting for {quoted(it.end)}" if it.end else last, waits, sides)


def delays_in_stays(waits: Sequence[Wait], sides: Sequence[Mask]) -> list[Delay]:
    """Split stays by the step that each patient had last, since what comes next is mostly the way out."""
    return _delays_by(
        lambda it: f"after {quoted(it.origin)}" if it.origin else "before the first step", waits, sides
    )


def _delays_by(part_of: Callable[[Wait], str], waits: Sequence[Wait], sides: Sequence[Mask]) -> list[Delay]:
    """Add up waits by their part, for two `sides`: the misses, and the others. A step's own time is apart."""
    sums: list[Counter[str]] = [Counter(), Counter()]
    for wait in waits:
        part = f"during {quoted(wait.end)}" if wait.end and wait.origin == wait.end else part_of(wait)
        for side, own in zip(sides, sums, strict=True):
            own[part] += int(wait.times[side[wait.cases]].sum() / side.sum())
    found = [Delay(part, sums[0][part], sums[1][part]) for part in sums[0]]
    return sorted(found, key=lambda it: it.of_others - it.of_misses)
