"""Chooses, of the patterns that differ between two sides, those that add to their parts and to each other.

A pattern adds if it still goes with the case side once these are allowed for, within matched sets.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mining.engines.patterns.on_logs.matched_sets import Floats, MatchedSets
from mining.engines.patterns.sequences import NO_ITEM, Integers, Item, PatternSet

MAX_TESTS = 3_000
MAX_CELLS = 50_000_000  # Tests times units.
_NOTHING = 1e-6


class Contrasts:
    """A forward selection. `chosen` holds rows of the patterns, the strongest first."""

    def __init__(self, family: PatternSet, rows: Integers, items: Sequence[Item], sets: MatchedSets) -> None:
        """`rows` are the places in the family of the patterns to choose from."""
        self.chosen: list[int] = []
        self._family, self._rows, self._sets, self._matrix = family, rows, sets, sets.matrix(family)
        # The weights of logistic regression. Without them an effect would seem larger in the sets where the
        # case side is common, and any step that marks those sets would add to it.
        share = sets.cases / sets.sizes
        self._weights = share * (1 - share)
        self._scale = np.sqrt(self._weights)[sets.set_of]
        self._side = sets.centred(sets.is_case) / np.maximum(self._scale, _NOTHING)
        self._freedom = int((sets.sizes - 1)[self._weights > 0].sum())
        self._basis = np.empty((len(sets), 0))  # Orthonormal, of the chosen patterns.
        number = {item.term: at for at, item in enumerate(items)}
        self._activity_of = [
            next((number[code] for code in item.codes - {item.term} if code in number), at)
            for at, item in enumerate(items)
        ]

    def extend(self, candidates: Integers, levels: Floats, most: int) -> None:
        """Choose among the candidates that add with a one-sided p under the level for their length."""
        tests, least = min(MAX_TESTS, max(100, MAX_CELLS // len(self._sets))), -special.ndtri(levels)
        candidates = candidates[:MAX_TESTS]
        lengths = self._family.lengths[self._rows[candidates]]
        matrix = self._matrix[self._rows[candidates]].multiply(self._scale).tocsr()
        spread = np.array([self._spread(row) for row in self._rows[candidates]])
        parts = self._parts(self._rows[candidates])
        is_open = np.ones(len(candidates), np.bool_)
        while is_open.any() and len(self.chosen) < most and tests > 0:
            left = spread - ((matrix @ self._basis) ** 2).sum(axis=1)
            gain = matrix @ self._unexplained(self._side, self._basis) / np.sqrt(np.maximum(left, _NOTHING))
            is_open &= (left > _NOTHING) & (gain > 0)
            order = np.lexsort((lengths, -gain.round(9)))
            for at in order[is_open[order]][:tests].tolist():
                is_open[at], tests = False, tests - 1
                if self._adds(int(self._rows[candidates[at]]), parts[at], least[lengths[at]]):
                    self.chosen.append(int(candidates[at]))
                    self._basis = self._widened(self._basis, self._rows[candidates[at]])
                    break

    def nearest(self, patterns: Integers, among: Sequence[int]) -> NDArray[np.int64]:
        """Return, for each pattern, the one of `among` that most goes with it, or -1."""
        if not among:
            return np.full(len(patterns), -1)
        columns = np.column_stack([self._column(self._rows[it]) for it in among])
        columns /= np.maximum(np.linalg.norm(columns, axis=0), _NOTHING)
        columns *= self._scale[:, None]
        batches = np.array_split(self._rows[patterns], 1 + len(patterns) // 10_000)
        alike = np.vstack([self._matrix[rows] @ columns for rows in batches])
        return np.where(alike.max(axis=1) > 0, np.array(among)[alike.argmax(axis=1)], -1)

    def _adds(self, row: int, parts: set[int], least: float) -> bool:
        basis = self._basis
        for part in sorted(parts):
            basis = self._widened(basis, part)
        own, side = (self._unexplained(it, basis) for it in (self._column(row), self._side))
        if not basis.shape[1]:  # Nothing is allowed for, so the pattern's own p has the last word.
            return True
        # The larger of the plain and the robust variance: either alone can be too small.
        freedom = max(1, self._freedom - basis.shape[1])
        variance = max((own @ own) * (side @ side) / freedom, (own * own) @ (side * side))
        return bool(own @ own > _NOTHING and own @ side > max(least * np.sqrt(variance), _NOTHING))

    def _parts(self, rows: Integers) -> list[set[int]]:
        """Return, for each pattern, the rows of its parts that the family has."""
        width, parts = self._family.items.shape[1], [set[int]() for _ in rows]
        listed = [
            (at, *part, *[NO_ITEM] * (width - len(part)))
            for at, items in enumerate(self._family.items[rows].tolist())
            for part in self._simpler([it for it in items if it != NO_ITEM])
        ]
        table = np.array(listed, np.int32).reshape(-1, 1 + width)
        found = self._family.rows_of(PatternSet(table[:, 1:], table))
        for at, row in zip(table[found >= 0, 0].tolist(), found[found >= 0].tolist(), strict=True):
            parts[at].add(row)
        return parts

    def _simpler(self, items: list[int]) -> Iterator[tuple[int, ...]]:
        """Yield each step alone, the pattern without it, and the pattern with its plain activity for it."""
        for at, item in enumerate(items):
            if len(items) > 1:
                yield from ((item,), (*items[:at], *items[at + 1 :]))
            if self._activity_of[item] != item:
                yield (*items[:at], self._activity_of[item], *items[at + 1 :])

    def _units(self, row: int) -> Integers:
        return np.asarray(self._matrix.indices[self._matrix.indptr[row] : self._matrix.indptr[row + 1]])

    def _column(self, row: int) -> Floats:
        return self._sets.centred(np.bincount(self._units(row), minlength=len(self._sets))) * self._scale

    def _spread(self, row: int) -> float:
        counts = np.bincount(self._sets.set_of[self._units(row)], minlength=len(self._sets.sizes))
        return float((counts - counts**2 / self._sets.sizes) @ self._weights)

    def _widened(self, basis: Floats, row: int) -> Floats:
        new = self._unexplained(self._column(row), basis)
        return np.column_stack([basis, new / np.linalg.norm(new)]) if new @ new > _NOTHING else basis

    @staticmethod
    def _unexplained(values: Floats, basis: Floats) -> Floats:
        return values - basis @ (values @ basis)
