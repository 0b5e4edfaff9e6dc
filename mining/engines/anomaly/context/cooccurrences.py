"""Counts of which activities occur together in the reference log, which reasons quote."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from mining.engines.anomaly.context.encoding import EncodedLog, Ints
from mining.engines.anomaly.context.features import ActivityClasses
from mining.engines.kernels import kernel

MAX_REPEATS = 50  # More are told as this many "or more".

Table = TypeVar("Table")  # Arrays to store, and lists to look up in.


class CooccurrenceCounts(NamedTuple, Generic[Table]):
    """Counts by the network's classes, but for `cases_with`.

    Events at one instant have no order among them. The names of the fields are keys in stored arrays.
    """

    cases_with: Table  # By activity. The entry for one never seen is 0.
    both: Table  # Cases with a and b.
    first_before: Table  # Cases whose first a comes before their first b.
    last_after: Table  # Cases whose last a comes after their last b.
    follows: Table  # Instants with a, whose next instant has b.
    together: Table  # Instants with a and b.
    begins: Table  # Cases whose first instant has a.
    ends: Table
    repeats: Table  # [a, n]: cases with a more than n times.
    at_once: Table  # [a, n]: instants with a more than n times.

    @staticmethod
    def of(encoded: EncodedLog, classes: ActivityClasses) -> "CooccurrenceCounts[Ints]":
        size = classes.count
        pairs, singles = np.zeros((5, size, size), np.int64), np.zeros((2, size), np.int64)
        repeats = np.zeros((2, size, MAX_REPEATS), np.int64)
        _count(
            classes.of_activity[encoded.activity], encoded.elapsed, encoded.offsets, pairs, singles, repeats
        )
        cases_with = np.bincount(encoded.activity[encoded.is_first], minlength=len(classes.of_activity))
        return CooccurrenceCounts._make([cases_with, *pairs, *singles, *repeats])


@kernel
def _count(event_class: Ints, time: Ints, offsets: Ints, pairs: Ints, singles: Ints, repeats: Ints) -> None:
    both, first_before, last_after, follows, together = pairs[0], pairs[1], pairs[2], pairs[3], pairs[4]
    begins, ends = singles[0], singles[1]
    size = len(begins)
    first, last = np.zeros(size, np.int64), np.zeros(size, np.int64)
    in_case, in_instant = np.zeros(size, np.int64), np.zeros(size, np.int64)
    had, now, earlier = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.int64)
    for case in range(len(offsets) - 1):
        had_count = now_count = earlier_count = 0
        stop = offsets[case + 1]
        for event in range(offsets[case], stop):
            a = event_class[event]
            if not in_case[a]:
                first[a], had[had_count] = time[event], a
                had_count += 1
            last[a] = time[event]
            if not in_instant[a]:
                now[now_count] = a
                now_count += 1
            if in_case[a] < MAX_REPEATS:
                repeats[0, a, in_case[a]] += 1
            if in_instant[a] < MAX_REPEATS:
                repeats[1, a, in_instant[a]] += 1
            in_case[a] += 1
            in_instant[a] += 1
            if event + 1 < stop and time[event + 1] == time[event]:
                continue
            for a in now[:now_count]:
                begins[a] += earlier_count == 0
                ends[a] += event + 1 == stop
                for b in now[:now_count]:
                    together[a, b] += 1
                for b in earlier[:earlier_count]:
                    follows[b, a] += 1
                in_instant[a] = 0
            now, earlier, earlier_count, now_count = earlier, now, now_count, 0
        for a in had[:had_count]:
            in_case[a] = 0
            for b in had[:had_count]:
                both[a, b] += 1
                first_before[a, b] += first[a] < first[b]
                last_after[a, b] += last[a] > last[b]
