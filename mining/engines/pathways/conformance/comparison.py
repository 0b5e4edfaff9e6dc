"""Many comparisons of two groups of patients at once, with significance corrected for their number."""

import math
from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel
from mining.engines.pathways.grouping import Flags, Ints, ranks
from mining.engines.stats.fisher import fisher_p

Key = TypeVar("Key", bound=Hashable)
Bits = NDArray[np.uint8]  # One for each patient, as `np.packbits` gives them.
MIN_TIMES = 5
SIGNIFICANT = 0.05
GRADES_AN_E_FOLD = 1000  # Times within 0.1% of each other may tie.


class GradedTimes(NamedTuple):
    """A time for each of some patients, graded so that a test has only to count them."""

    members: Bits
    grade: NDArray[np.uint16]  # For each member, from 1 for the shortest. 0 if the time is unknown.
    shortest: NDArray[np.float64]  # In each grade from 1.

    @classmethod
    def of(cls, members: Bits, times: NDArray[np.float64]) -> "GradedTimes":
        known, grade = ~np.isnan(times), np.zeros(len(times), np.uint16)
        grades, places = ranks((np.log1p(times[known]) * GRADES_AN_E_FOLD).astype(np.int64))
        grade[known], shortest = places + 1, np.full(len(grades), np.inf)
        np.minimum.at(shortest, places, times[known])
        return cls(members, grade, shortest)


class ComparisonResult(NamedTuple, Generic[Key]):
    key: Key
    first: float  # A share, or a median.
    second: float
    p: float
    p_adjusted: float


def packed(cases: Ints, count: int) -> Bits:
    members = np.zeros(count, bool)
    members[cases] = True
    return np.packbits(members)


def compare(
    shares: Mapping[Key, Bits],
    times: Mapping[Key, GradedTimes],
    first: Flags,
    second: Flags,
    among: Mapping[Key, Bits] | None = None,
) -> list[ComparisonResult[Key]]:
    """Compare shares by Fisher's exact test and times by Mann–Whitney, the strongest evidence first.

    A share is of the whole group, or of those that `among` gives for it. What is the same for everyone, or
    known for too few, is not tested and not listed.
    """
    everyone = int(first.sum()), int(second.sum())
    if not all(everyone):
        return []
    tested, groups = [], (np.packbits(first), np.packbits(second))

    def counts_of(members: Bits) -> tuple[int, ...]:
        return tuple(int(np.bitwise_count(members & group).sum()) for group in groups)

    for key, members in shares.items():
        (a, b), (m, n) = counts_of(members), counts_of(among[key]) if among and key in among else everyone
        if m and n and 0 < a + b < m + n:
            tested.append((key, a / m, b / n, float(fisher_p(a, a + b, m, n))))
    side = first + np.uint8(2) * second
    for key, each in times.items():
        counts = np.zeros((4, len(each.shortest) + 1), np.int64)  # In neither, one, the other, or both.
        _count_grades(side, np.array(each.members), np.append(each.grade, np.uint16(0)), counts)
        own, other = counts[1:3, 1:]
        if min(own.sum(), other.sum()) >= MIN_TIMES and np.count_nonzero(own + other) > 1:
            medians = _median(each.shortest, own), _median(each.shortest, other)
            tested.append((key, *medians, _mann_whitney(own, other)))
    adjusted = holm(np.array([row[-1] for row in tested]))
    return sorted(
        (ComparisonResult(*row, float(p)) for row, p in zip(tested, adjusted, strict=True)), key=lambda d: d.p
    )


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Adjust p values by Holm's method, which holds however the tests depend on each other."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted


def _mann_whitney(own: Ints, other: Ints) -> float:
    """Return the two-sided p, by the normal approximation corrected for ties and continuity."""
    m, n, ties = int(own.sum()), int(other.sum()), (own + other).astype(np.float64)
    wins = float((own * (np.cumsum(other) - other / 2)).sum())
    variance = m * n / 12 * (m + n + 1 - ((ties * ties - 1) * ties).sum() / (m + n) / (m + n - 1))
    return min(1, math.erfc((abs(wins - m * n / 2) - 0.5) / math.sqrt(2 * variance)))


def _median(values: NDArray[np.float64], counts: Ints) -> float:
    so_far = np.cumsum(counts)
    return float(values[np.searchsorted(so_far, [(so_far[-1] + 1) // 2, so_far[-1] // 2 + 1])].mean())


@kernel
def _count_grades(side: Bits, members: Bits, grade: NDArray[np.uint16], counts: Ints) -> None:
    """Count each side's grades, without a branch that the processor would mispredict."""
    place = 0
    for patient, own in enumerate(side):
        is_member = members[patient >> 3] >> (7 - (patient & 7)) & 1
        counts[own, grade[place]] += is_member
        place += is_member
