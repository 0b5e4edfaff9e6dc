"""On which step on the way the misses of an indicator lost their time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mining.datasets.services.logs.series import series_of
from mining.engines import words
from mining.engines.indicators.drivers import delays, delays_in_stays
from mining.engines.indicators.measures import BetweenEvents, Stay
from mining.indicators.services.drivers import Analysis
from mining.pathways.services.timing import Timing

MIN_SHARE = 0.005


class Step(NamedTuple):
    """The mean times are in microseconds. Under a disclosure they are None, since means undo rounding."""

    title: str
    share: float  # Of the extra time that the misses took. Negative where they were quicker.
    of_misses: float | None
    of_others: float | None


@dataclass(frozen=True)
class Delays:
    sentence: str
    steps: Sequence[Step]


def delays_of(analysis: Analysis) -> Delays | None:
    """Return None unless the indicator is about a time, and its misses took longer."""
    definition, evaluation, rule = analysis.definition, analysis.evaluation, analysis.disclosure
    measure, measured, cases = definition.measure, evaluation.measured, analysis.patients.cases
    times = measured.value if isinstance(measure, Stay) else measured.times
    if times is None:
        return None
    timed, is_miss = evaluation.is_counted & (times >= 0), definition.misses(evaluation)
    sides = [timed & is_miss, timed & ~is_miss]
    if min(map(np.count_nonzero, sides)) <= (rule.limit if rule else 0):
        return None
    if isinstance(measure, BetweenEvents):
        series = series_of(cases.version)
        found = delays(
            definition, evaluation, cases, [it for it in analysis.known.activities if it not in series]
        )
    else:
        usual = [it for it in Timing.of_log(cases).steps if it in analysis.known.activities]
        found = delays_in_stays(Timing(cases, usual).waits, sides) if usual else []
    if len(found) < 2 or (extra := sum(it.of_misses - it.of_others for it in found)) <= 0:
        return None
    steps = [
        Step(
            it.part,
            round(share, 2),
            *((None, None) if rule else (it.of_misses, it.of_others)),
        )
        for it in found
        if abs(share := (it.of_misses - it.of_others) / extra) >= MIN_SHARE
    ]
    longer = "" if rule else f"The misses took {words.duration(extra)} longer on average. "
    part = f"{steps[0].share:.0%}" if steps[0].share < 1 else "all"
    sentence = f"{longer}Of the extra time that the misses took, {part} was spent {steps[0].title}."
    return Delays(sentence, steps)
