"""How surprising each event's timing, duration, result and resource are, among events like it.

A tally's group is a detail of an activity. Waits are also counted by the activity before.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context.courses import (
    APART,
    DETAILS,
    NUMBER,
    RESULT,
    WAIT,
    Courses,
    Floats,
    Ints,
    Mask,
    Singles,
)
from mining.engines.anomaly.context.tally import BITS, SIGN, Groups, Tally
from mining.engines.kernels import kernel
from mining.engines.view_kernels import inner_kernel

FEWEST_ALIKE = 8
FEWEST_AFTER_SAME = 20  # With fewer waits after the same activity, all of an activity's waits are used.
MOST_PAIRED = 16_000  # Activities; a pair of them and a detail must fit in a tally's key.
BULK = 0.97
BLUR, LEAST_BLUR, BLUR_STEPS = 0.2, 0.15, 8
UNSEEN = 0.03  # What a value far beyond all others counts as, in events.
# Taken off the evidence: ordinary care varies more in its details than in its order.
DISCOUNT, LONG_WAIT_DISCOUNT, WORDED_DISCOUNT = 1.75, 1.0, 1.0
MEMO = 1 << 15

_DETAILS = len(DETAILS)
_NONE = -1


class Judged(NamedTuple):
    """By [event, detail]."""

    odds: Singles  # exp(evidence), or 0 where there is nothing to judge.
    high: Mask

    @property
    def evidence(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.odds, dtype=np.float64)


class Norms(NamedTuple):
    """What each group of a tally is like."""

    groups: Groups
    middle: Floats
    # Values are compared as arcsinh(value / unit): logarithmic from the usual size up, yet defined at zero.
    unit: Floats
    inwards: Floats  # [group, low or high]: a step of blur, as a factor on the exponential of that scale.
    typical: Floats  # The count that an event's own value has, on average.

    @classmethod
    def of(cls, tally: Tally) -> "Norms":
        groups = tally.groups
        low, middle, top = map(groups.quantiles, (1 - BULK, 0.5, BULK))
        unit = (np.abs(low) + np.abs(top)) / 20 + 1e-9
        spread = np.abs(np.arcsinh([low / unit, top / unit]) - np.arcsinh(middle / unit))
        squares = np.diff(np.append(0, np.cumsum(tally.counts**2))[groups.bounds])
        typical = squares / np.diff(groups.before[groups.bounds])
        # Times vary by a factor. A result such as a temperature may keep within a hundredth of its size.
        is_number = groups.numbers % _DETAILS == NUMBER
        least = np.minimum(LEAST_BLUR, np.where(is_number, spread.mean(axis=0) / 2, np.inf))
        inwards = np.exp((BLUR * spread + least) * [[1], [-1]])
        return cls(groups, middle, unit, inwards.T.copy(), typical)


def tally_details(courses: Courses) -> Tally:
    keys = np.empty(len(courses.activity) * (_DETAILS + 2), np.int64)
    size, bits = len(courses.names.activities) + 1, courses.details.view(np.int32)
    return Tally.of(keys[: _list_keys(courses.activity, size, courses.details, bits, keys)])


def judge_details(courses: Courses, norms: Norms) -> Judged:
    judged = Judged(np.zeros(courses.details.shape, np.float32), np.zeros(courses.details.shape, np.bool_))
    size, bits = len(courses.names.activities) + 1, courses.details.view(np.int32)
    _judge_all(courses.activity, size, courses.details, bits, norms, judged)
    return judged


@kernel
def groups_of(activity: Ints, size: int, event: int, detail: int) -> tuple[int, int]:
    """The group of its activity, and the narrowest that it is in."""
    wide = activity[event] * _DETAILS + detail
    is_paired = detail <= APART and size <= MOST_PAIRED
    return wide, wide + is_paired * (activity[event - 1] + 1) * size * _DETAILS


@inner_kernel
def _key(group: int, bits: int) -> int:
    return (group << BITS) + SIGN + (bits if bits >= 0 else -(bits + SIGN))


@kernel
def _list_keys(activity: Ints, size: int, values: Singles, bits: NDArray[np.int32], keys: Ints) -> int:
    count = 0
    for event in range(len(activity)):
        for detail in range(_DETAILS):
            wide, narrow = groups_of(activity, size, event, detail)
            is_there = not math.isnan(values[event, detail])
            keys[count] = _key(wide, bits[event, detail])
            count += is_there
            if narrow != wide:
                keys[count] = _key(narrow, bits[event, detail])
                count += is_there
    return count


@kernel
def _judge_all(
    activity: Ints, size: int, values: Singles, bits: NDArray[np.int32], norms: Norms, judged: Judged
) -> None:
    # Most pairs of a group and a value come again, so the latest answers are kept by hash.
    kept_key, kept_odds, kept_high = np.full(MEMO, _NONE), np.empty(MEMO), np.empty(MEMO, np.bool_)
    for detail in range(_DETAILS):
        for event in range(len(activity)):
            value = np.float64(values[event, detail])
            if math.isnan(value) or (detail == APART and value == 0):  # Ties are for the network to judge.
                continue
            wide, narrow = groups_of(activity, size, event, detail)
            key = _key(narrow, bits[event, detail])
            slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) % np.uint64(MEMO)
            if kept_key[slot] != key:
                kept_key[slot] = key
                kept_odds[slot], kept_high[slot] = _judge(norms, detail, wide, narrow, value)
            judged.odds[event, detail], judged.high[event, detail] = kept_odds[slot], kept_high[slot]


@inner_kernel
def _judge(norms: Norms, detail: int, wide: int, narrow: int, value: float) -> tuple[float, bool]:
    groups = norms.groups
    group, count = narrow_group, narrow_count = _find(groups, narrow)
    if narrow != wide and (count < FEWEST_AFTER_SAME or detail == APART):
        group, count = _find(groups, wide)
    if count < FEWEST_ALIKE:
        return 0.0, False
    if detail == APART:
        chance = (count - _below(groups, group, value) + 0.5) / (count + 1)
        if narrow != wide and narrow_count:
            chance = (narrow_count - _below(groups, narrow_group, value) + chance) / (narrow_count + 1)
        return math.exp(-LONG_WAIT_DISCOUNT) / chance, True
    if detail >= RESULT:
        # How many times rarer it is than a typical name. Among many names, one more is no news.
        least = max((groups.bounds[group + 1] - groups.bounds[group]) / 20, 0.5)
        same = _below(groups, group, value + 1) - _below(groups, group, value)
        return math.exp(-WORDED_DISCOUNT) * norms.typical[group] / max(same, least), False
    # One over the share that lies as far out. Values a little nearer the middle count in part, so a new
    # record by a hair is no surprise.
    high, unit = value > norms.middle[group], norms.unit[group]
    grown = abs(value) / unit + math.sqrt((value / unit) ** 2 + 1)  # exp(arcsinh(x))
    grown, inwards = grown if value > 0 else 1 / grown, norms.inwards[group, int(high)]
    edge, weight, as_far = value if high else value + abs(value) * 1e-12 + 1e-300, 1 - 1 / math.e, UNSEEN
    for _ in range(BLUR_STEPS):
        below = _below(groups, group, edge)
        as_far += weight * (count - below if high else below)
        grown, weight = grown * inwards, weight * (1 / math.e)
        edge = (grown - 1 / grown) / 2 * unit
    worth = math.exp(-LONG_WAIT_DISCOUNT) if high and detail == WAIT else math.exp(-DISCOUNT)
    return worth * (count + 1) / as_far, high


@inner_kernel
def _find(groups: Groups, number: int) -> tuple[int, int]:
    """A group's place and size."""
    numbers, bounds, _, before = groups
    place = min(_first_at(numbers, np.int64(0), len(numbers), number), len(numbers) - 1)
    return place, (before[bounds[place + 1]] - before[bounds[place]]) * (numbers[place] == number)


@inner_kernel
def _below(groups: Groups, group: int, value: float) -> int:
    _, bounds, values, before = groups
    return before[_first_at(values, bounds[group], bounds[group + 1], value)] - before[bounds[group]]


@inner_kernel
def _first_at(column: Ints | Floats, begin: Any, end: int, value: float) -> int:
    """A binary search with no branch to mispredict. The range is not empty."""
    left = end - begin
    while left > 1:
        half = left >> 1
        begin += half * (column[np.uint64(begin + half - 1)] < value)
        left -= half
    return begin + (column[np.uint64(begin)] < value)
