"""Evidence from matched sets, within which chance alone would decide who is on the case side."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mining.engines.patterns.sequences import CASE, Integers, PatternSet
from mining.engines.stats.two_by_two import Z_95

Floats = NDArray[np.float64]
_MEMBERS_AT_ONCE = 1 << 20


class MatchedEvidence(NamedTuple):
    expected: Floats  # On the case side, by chance.
    variance: Floats
    odds_ratio: Floats  # Mantel and Haenszel's, with the interval of Robins, Breslow and Greenland.
    ci_low: Floats
    ci_high: Floats


class MatchedSets:
    """Sets of units. A unit is a case, or each of its two windows if it is its own control."""

    def __init__(
        self,
        sets: Integers,
        is_case: NDArray[np.bool_],
        order: Integers | None = None,
        *,
        of_windows: bool = False,
    ) -> None:
        """Random draws follow `order`, a key for each unit, and so need not depend on the units' own."""
        self.rank = np.argsort(np.argsort(sets if order is None else order)).astype(np.int32)
        self.set_of, self.is_case = np.unique(sets, return_inverse=True)[1], is_case
        self.sizes, self.cases = np.bincount(self.set_of), np.bincount(self.set_of, is_case)
        self._shift = 0 if of_windows else 1

    @classmethod
    def of_windows(cls, patient_count: int) -> "MatchedSets":
        sequences = np.arange(2 * patient_count)
        return cls(sequences >> 1, sequences & 1 == CASE, of_windows=True)

    def __len__(self) -> int:
        return len(self.set_of)

    def matrix(self, patterns: PatternSet) -> Any:
        """Return a sparse matrix with a row for each pattern, and 1 for each unit that has it."""
        assert patterns.members is not None
        ones = np.ones(len(patterns.members), np.int8)
        parts = ones, patterns.members >> self._shift, patterns.offsets
        return sparse.csr_array(parts, shape=(len(patterns), len(self)))

    def centred(self, values: NDArray[Any]) -> Floats:
        """Return each unit's value less the mean of its set."""
        return np.asarray(values - (np.bincount(self.set_of, values) / self.sizes)[self.set_of])

    def draw(self, generator: np.random.Generator, count: int) -> NDArray[np.uint8]:
        """Deal each set's sides afresh, `count` times. Return a row for each unit, by its `rank`."""
        sizes, drawn = self.sizes[self.set_of], np.empty((count, len(self)), np.uint8)
        firsts = np.full(len(self.sizes), len(self))
        np.minimum.at(firsts, self.set_of, self.rank)
        order = np.lexsort((self.rank, firsts[self.set_of], sizes))
        for units in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):  # All the sets of one size.
            sides = self.is_case[units].astype(np.uint8).reshape(-1, sizes[units[0]])
            dealt = generator.permuted(np.broadcast_to(sides, (count, *sides.shape)), axis=2)
            drawn[:, self.rank[units]] = dealt.reshape(count, -1)
        return np.ascontiguousarray(drawn.T)

    def evidence(self, patterns: PatternSet) -> MatchedEvidence:
        expected, variance, r, s, pr, ps_qr, qs = np.hstack([np.empty((7, 0)), *self._sums(patterns)])
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = r / s
            margin = np.exp(Z_95 * np.sqrt((pr / r**2 + ps_qr / (r * s) + qs / s**2) / 2))
            # With an empty cell there is no such interval, and the score test's limit stands in.
            peto = (patterns.case - expected) / variance, Z_95 / np.sqrt(variance)
            low = np.where(
                s > 0, np.where(r > 0, ratio / margin, 0), np.exp(np.minimum(peto[0] - peto[1], 99))
            )
            high = np.where(r > 0, np.where(s > 0, ratio * margin, np.inf), np.exp(np.minimum(sum(peto), 99)))
        return MatchedEvidence(expected, variance, ratio, low, high)

    def _sums(self, patterns: PatternSet) -> Iterator[Floats]:
        """Yield, for batches of patterns, sums over the sets in which someone has the pattern."""
        both_counts = np.where(self.is_case, 1 << 32, 1), (np.arange(len(self)), self.set_of)
        to_sets = sparse.csr_array(both_counts, shape=(len(self), len(self.sizes)))
        matrix, batch = self.matrix(patterns), patterns.offsets[:-1] // _MEMBERS_AT_ONCE
        starts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
        for start, end in zip(starts, [*starts[1:], len(patterns)], strict=False):
            counts = (matrix[start:end] @ to_sets).tocoo()
            n, cases = self.sizes[counts.col].astype(float), self.cases[counts.col]
            a, c = counts.data >> 32, counts.data & 0xFFFFFFFF
            b, d, have = cases - a, n - cases - c, a + c
            r, s, p = a * d / n, b * c / n, (a + d) / n
            variance = have * (n - have) * cases * (n - cases) / (n * n * np.maximum(n - 1, 1))
            terms = have * cases / n, variance, r, s, p * r, p * s + (1 - p) * r, (1 - p) * s
            yield np.array([np.bincount(counts.row, term, end - start) for term in terms])
