"""The surprise at each event's timing, duration, result and resource, among events like it.

A group is a detail of an activity. Waits are also counted by the activity before. Each scale of a
detail has groups of its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context.encoding import (
    APART,
    DETAILS,
    NUMBER,
    RESULT,
    WAIT,
    EncodedLog,
    Floats,
    Floats32,
    Ints,
    Mask,
    Scales,
)
from mining.engines.anomaly.context.value_counts import BITS, SIGN, GroupIndex, ValueCounts
from mining.engines.kernels import inner_kernel, kernel

MIN_ALIKE = 8
MIN_AFTER_SAME = 20  # With fewer waits after the same activity, all of an activity's waits are used.
MAX_PAIRED = 16_000  # Activities; a pair of them and a detail must fit in a key of `ValueCounts`.
BULK = 0.97
BANDWIDTH, MIN_BANDWIDTH, SMOOTHING_STEPS = 0.2, 0.15, 8
UNSEEN = 0.03  # What a value far beyond all others counts as, in events.
# Taken off the evidence: ordinary care varies more in its details than in its order.
DISCOUNT, LONG_WAIT_DISCOUNT, TEXT_DISCOUNT = 1.75, 1.0, 1.0
MAX_MEMO_BITS = 19

_DETAILS = len(DETAILS)
_NONE = int(np.iinfo(np.int64).min)


class DetailOdds(NamedTuple):
    """The evidence of details, by [event, detail]."""

    odds: Floats32  # exp(evidence), or 0 where there is nothing to judge.
    high: Mask

    @property
    def evidence(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.odds, dtype=np.float64)


class GroupStatistics(NamedTuple):
    """The centre and spread of each group of values."""

    groups: GroupIndex
    median: Floats
    # Values are compared as arcsinh(value / unit): logarithmic from the usual size up, yet defined at zero.
    unit: Floats
    inwards: (
        Floats  # [group, low or high]: a step of smoothing, as a factor on the exponential of that scale.
    )
    typical: Floats  # The count that an event's own value has, on average.
    # Most pairs of a group and a value come again, so the latest results are kept by hash. A row has a
    # result, and its key XOR that result, so that a row which two threads wrote at once matches no key.
    memo: Ints

    @classmethod
    def of(cls, value_counts: ValueCounts) -> "GroupStatistics":
        groups = value_counts.groups
        low, median, top = map(groups.quantiles, (1 - BULK, 0.5, BULK))
        unit = (np.abs(low) + np.abs(top)) / 20 + 1e-9
        spread = np.abs(np.arcsinh([low / unit, top / unit]) - np.arcsinh(median / unit))
        squares = np.diff(np.append(0, np.cumsum(value_counts.counts**2))[groups.bounds])
        typical = squares / np.diff(groups.before[groups.bounds])
        # Times vary by a factor. A result such as a temperature may keep within a hundredth of its size.
        is_number = groups.numbers % _DETAILS == NUMBER
        minimum = np.minimum(MIN_BANDWIDTH, np.where(is_number, spread.mean(axis=0) / 2, np.inf))
        inwards = np.exp((BANDWIDTH * spread + minimum) * [[1], [-1]])
        memo = np.full((2 << min(len(groups.values).bit_length(), MAX_MEMO_BITS - 1), 2), [0, _NONE])
        return cls(groups, median, unit, inwards.T.copy(), typical, memo)


def count_details(encoded: EncodedLog) -> ValueCounts:
    keys = np.empty(len(encoded.activity) * (_DETAILS + 2), np.int64)
    size, bits = len(encoded.names.activities) + 1, encoded.details.view(np.int32)
    return ValueCounts.of(
        keys[: _list_keys(encoded.activity, encoded.scales, size, encoded.details, bits, keys)]
    )


def score_details(encoded: EncodedLog, statistics: GroupStatistics) -> DetailOdds:
    scored = DetailOdds(
        np.zeros(encoded.details.shape, np.float32), np.zeros(encoded.details.shape, np.bool_)
    )
    size, bits = len(encoded.names.activities) + 1, encoded.details.view(np.int32)
    _score_all(encoded.activity, encoded.scales, size, encoded.details, bits, statistics, scored)
    return scored


@kernel
def groups_of(activity: Ints, scales: Scales, size: int, event: int, detail: int) -> tuple[int, int]:
    """Return the group of an event's activity, and the narrowest group that it is in."""
    is_paired = detail <= APART and size <= MAX_PAIRED
    # The groups of further scales are numbered below zero.
    wide = (activity[event] - scales[event, detail] * size * (1 + is_paired * size)) * _DETAILS + detail
    return wide, wide + is_paired * (activity[event - 1] + 1) * size * _DETAILS


@inner_kernel
def _key(group: int, bits: int) -> int:
    return (group << BITS) + SIGN + (bits if bits >= 0 else -(bits + SIGN))


@kernel
def _list_keys(
    activity: Ints, scales: Scales, size: int, values: Floats32, bits: NDArray[np.int32], keys: Ints
) -> int:
    count = 0
    for event in range(len(activity)):
        for detail in range(_DETAILS):
            wide, narrow = groups_of(activity, scales, size, event, detail)
            is_there = not math.isnan(values[event, detail])
            keys[count] = _key(wide, bits[event, detail])
            count += is_there
            if narrow != wide:
                keys[count] = _key(narrow, bits[event, detail])
                count += is_there
    return count


@kernel
def _score_all(
    activity: Ints,
    scales: Scales,
    size: int,
    values: Floats32,
    bits: NDArray[np.int32],
    statistics: GroupStatistics,
    scored: DetailOdds,
) -> None:
    memo, odds_bits = statistics.memo, scored.odds.view(np.int32)
    present = np.empty(len(activity), np.int64)
    for detail in range(_DETAILS):
        count = 0
        for event in range(len(activity)):  # Ties are for the network to judge.
            present[count], value = event, values[event, detail]
            count += (not math.isnan(value)) & ((detail != APART) | (value != 0))
        for event in present[:count]:
            wide, narrow = groups_of(activity, scales, size, event, detail)
            key = _key(narrow, bits[event, detail])
            slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)) & np.uint64(
                len(memo) - 1
            )
            result = memo[slot, 0]
            if memo[slot, 1] ^ result != key:
                scored.odds[event, detail], high = _score(
                    statistics, detail, wide, narrow, np.float64(values[event, detail])
                )
                result = 2 * np.int64(odds_bits[event, detail]) + high
                memo[slot, 0], memo[slot, 1] = result, key ^ result
            odds_bits[event, detail], scored.high[event, detail] = result >> 1, result & 1


@inner_kernel
def _score(
    statistics: GroupStatistics, detail: int, wide: int, narrow: int, value: float
) -> tuple[float, bool]:
    """Return the odds of one value, and whether it is high."""
    groups = statistics.groups
    group, count = narrow_group, narrow_count = _find(groups, narrow)
    if narrow != wide and (count < MIN_AFTER_SAME or detail == APART):
        group, count = _find(groups, wide)
    if count < MIN_ALIKE:
        return 0.0, False
    if detail == APART:
        chance = (count - _below(groups, group, value) + 0.5) / (count + 1)
        if narrow != wide and narrow_count:
            chance = (narrow_count - _below(groups, narrow_group, value) + chance) / (narrow_count + 1)
        return math.exp(-LONG_WAIT_DISCOUNT) / chance, True
    if detail >= RESULT:
        # How many times rarer it is than a typical name. Among many names, one more is no news.
        minimum = max((groups.bounds[group + 1] - groups.bounds[group]) / 20, 0.5)
        same = _below(groups, group, value + 1) - _below(groups, group, value)
        return math.exp(-TEXT_DISCOUNT) * statistics.typical[group] / max(same, minimum), False
    # One over the share that lies as far out. Values a little nearer the middle count in part, so a new
    # record by a hair is no surprise.
    high, unit = value > statistics.median[group], statistics.unit[group]
    grown = abs(value) / unit + math.sqrt((value / unit) ** 2 + 1)  # exp(arcsinh(x))
    grown, inwards = grown if value > 0 else 1 / grown, statistics.inwards[group, int(high)]
    edge, weight, as_far = value if high else value + abs(value) * 1e-12 + 1e-300, 1 - 1 / math.e, UNSEEN
    for _ in range(SMOOTHING_STEPS):
        below = _below(groups, group, edge)
        as_far += weight * (count - below if high else below)
        grown, weight = grown * inwards, weight * (1 / math.e)
        edge = (grown - 1 / grown) / 2 * unit
    worth = math.exp(-LONG_WAIT_DISCOUNT) if high and detail == WAIT else math.exp(-DISCOUNT)
    return worth * (count + 1) / as_far, high


@inner_kernel
def _find(groups: GroupIndex, number: int) -> tuple[int, int]:
    """Return a group's place and size."""
    numbers, bounds, _, before = groups
    place = min(_first_at(numbers, np.int64(0), len(numbers), number), len(numbers) - 1)
    return place, (before[bounds[place + 1]] - before[bounds[place]]) * (numbers[place] == number)


@inner_kernel
def _below(groups: GroupIndex, group: int, value: float) -> int:
    _, bounds, values, before = groups
    return before[_first_at(values, bounds[group], bounds[group + 1], value)] - before[bounds[group]]


@inner_kernel
def _first_at(column: Ints | Floats, begin: Any, end: int, value: float) -> int:
    """Return a value's place in a range that is not empty, by a binary search with no branches."""
    left = end - begin
    while left > 1:
        half = left >> 1
        begin += half * (column[np.uint64(begin + half - 1)] < value)
        left -= half
    return begin + (column[np.uint64(begin)] < value)
