"""How surprising each event's timing, duration, result and resource are, among events like it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.courses import Courses, Floats, Ints, Mask
from mining.engines.anomaly.context.tally import Tally, distinct
from mining.engines.logs.event_log import DAY, HOUR, MINUTE, NO_VALUE, SECOND

FEWEST_ALIKE = 8
FEWEST_AFTER_SAME = 20  # With fewer waits after the same activity, all of an activity's waits are used.
MOST_GROUPED = 40_000  # Activities; a pair of them must fit in a tally's key.
BULK = 0.97
BLUR, LEAST_BLUR, BLUR_STEPS = 0.2, 0.15, 8
UNSEEN = 0.03  # What a value far beyond all others counts as, in events.
# Taken off the evidence: ordinary care varies more in its details than in its order.
DISCOUNT, LONG_WAIT_DISCOUNT, WORDED_DISCOUNT = 1.75, 1.0, 1.0
WORDED = ("result", "resource")


class Measured(NamedTuple):
    """One detail of the events that have it."""

    event: Ints
    value: Floats  # Seconds, a result, or the code of a name.
    group: Ints  # Its activity.
    narrower: Ints | None = None  # Its activity and the one before.

    @property
    def groups(self) -> list[Ints]:
        return [self.group] if self.narrower is None else [self.group, self.narrower]


class Judged(NamedTuple):
    event: Ints
    evidence: Floats
    group: Ints
    high: Mask
    value: Floats


def measure(courses: Courses) -> dict[str, Measured]:
    log, activity = courses.log, courses.activity

    def of(values: Floats | Ints, wanted: Mask) -> Measured:
        return Measured(np.flatnonzero(wanted), values[wanted].astype(np.float64), activity[wanted])

    def after_its_neighbour(it: Measured) -> Measured:
        size = len(courses.names.activities) + 1
        return (
            it._replace(narrower=(activity[it.event - 1] + 1) * size + it.group)
            if size <= MOST_GROUPED
            else it
        )

    return {
        "wait": after_its_neighbour(of(as_spoken(courses.wait), courses.wait > 0)),
        "apart": after_its_neighbour(of(np.sign(courses.wait), np.diff(log.case_of_event, prepend=-1) == 0)),
        "elapsed": of(as_spoken(log.elapsed), courses.occurrence == 0),
        "duration": of(as_spoken(courses.duration), ~np.isnan(courses.duration)),
        "number": of(log.result.numbers, ~np.isnan(log.result.numbers)),
        "result": of(courses.worded_result, courses.worded_result != NO_VALUE),
        "resource": of(courses.resource, courses.resource != NO_VALUE),
    }


def as_spoken(time: Floats | Ints) -> Floats:
    """In seconds, rounded up to what a sentence can say exactly. This also keeps the tallies small."""
    unit = np.select([time <= MINUTE, time <= DAY, time <= 100 * DAY], [SECOND, MINUTE, HOUR], DAY)
    return np.ceil(time / unit) * (unit // SECOND)


def tally_details(courses: Courses) -> dict[str, Tally]:
    return {
        name: Tally.of(np.concatenate(it.groups), np.tile(it.value, len(it.groups)))
        for name, it in measure(courses).items()
    }


def judge_details(courses: Courses, tallies: Mapping[str, Tally]) -> dict[str, Judged]:
    return {name: _judge(name, it, tallies[name]) for name, it in measure(courses).items()}


def _judge(name: str, it: Measured, tally: Tally) -> Judged:
    group = it.group
    if it.narrower is not None:
        group = np.where(tally.size(it.narrower) >= FEWEST_AFTER_SAME, it.narrower, group)
    known = tally.size(group) >= FEWEST_ALIKE
    event, group, value = it.event[known], group[known], it.value[known]
    if name == "apart":
        return Judged(event, _seldom_apart(tally, it)[known] - LONG_WAIT_DISCOUNT, group, value > 0, value)
    # Few pairs of a group and a value differ, and looking them up in order is far quicker.
    first, same = distinct(group, value)
    if name in WORDED:
        evidence, high = (
            _rarity(tally, group[first], value[first]) - WORDED_DISCOUNT,
            np.zeros(len(first), bool),
        )
    else:
        evidence, high = _extremity(tally, group[first], value[first])
        evidence -= np.where(high & (name == "wait"), LONG_WAIT_DISCOUNT, DISCOUNT)
    return Judged(event, evidence[same], group, high[same], value)


def _rarity(tally: Tally, group: Ints, value: Floats) -> Floats:
    """How many times rarer the value is than a typical one. Among many names, one more is no news."""
    size, (variety, squares) = tally.size(group), tally.variety(group)
    same = tally.at_most(group, value) - tally.below(group, value)
    return np.log(squares / size / np.maximum(same, np.maximum(variety / 20, 0.5)))


def _seldom_apart(tally: Tally, it: Measured) -> Floats:
    """For an event that has an instant to itself. One that shares its instant is judged by the networks."""
    chance = np.full(len(it.event), 0.5)
    for group in it.groups:
        groups, place = np.unique(group, return_inverse=True)
        size = tally.size(groups)
        apart = size - tally.at_most(groups, np.zeros(len(groups)))
        chance = (apart[place] + chance) / (size[place] + 1)
    return np.where(it.value > 0, -np.log(chance), -np.inf)


def _extremity(tally: Tally, group: Ints, value: Floats) -> tuple[Floats, Mask]:
    """Minus the log of the share that lies as far out, and whether the value is high.

    Values a little nearer the middle count in part, so a new record by a hair is no surprise.
    """
    size = tally.size(group)
    low, middle, top = (tally.quantile(group, share) for share in (1 - BULK, 0.5, BULK))
    high = value > middle
    # This scale is logarithmic for values of the usual size and above, yet defined at zero and below.
    unit = (np.abs(low) + np.abs(top)) / 20 + 1e-9
    spread = np.abs(np.arcsinh(np.where(high, top, low) / unit) - np.arcsinh(middle / unit))
    inwards, scaled = np.where(high, -1, 1) * (BLUR * spread + LEAST_BLUR), np.arcsinh(value / unit)
    as_far = np.zeros(len(value))
    for step in range(BLUR_STEPS):
        edge = np.sinh(scaled + step * inwards) * unit if step else value
        beyond = np.where(high, size - tally.below(group, edge), tally.at_most(group, edge))
        as_far += (1 - np.exp(-1)) * np.exp(-step) * beyond
    return np.log((size + 1) / (as_far + UNSEEN)), high
