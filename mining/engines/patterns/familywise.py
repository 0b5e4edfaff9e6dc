"""Computes the family-wise adjusted p: how often chance gives any pattern as strong a contrast.

Chance swaps the two windows within patients, or deals the cases into the two groups afresh.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import in_threads, kernel
from mining.engines.patterns.sequences import PatternSet
from mining.engines.progress import Progress

if TYPE_CHECKING:
    from mining.engines.patterns.on_logs.matched_sets import MatchedSets

LEVEL = 0.05
_BLOCK = 128  # Draws handled at once. Narrow enough for a block's table to stay in the cache.


@dataclass(frozen=True, eq=False)
class ChanceMaxima:
    """The largest standardised difference that any pattern of a family has, in each draw."""

    maxima: NDArray[np.float64]  # Sorted.
    observed: NDArray[np.float64]  # Each pattern's own difference, as a z.

    def adjusted_p(self, z: NDArray[np.float64]) -> NDArray[np.float64]:
        draws = len(self.maxima)
        return (1 + draws - np.searchsorted(self.maxima, np.abs(z) * (1 - 1e-9))) / (1 + draws)

    @property
    def critical(self) -> float:
        """Return the z above which a pattern stands out."""
        return float(np.quantile(self.maxima, 1 - LEVEL, method="higher"))


def chance_maxima(
    family: PatternSet,
    patient_count: int,
    in_group: NDArray[np.bool_] | None,
    permutations: int,
    seed: int,
    progress: Progress,
    sets: "MatchedSets | None" = None,
) -> ChanceMaxima:
    """Draw for a family in item order.

    Without `in_group`, each patient is their own control. With `sets`, cases are dealt within each set.
    """
    members, offsets = family.members, family.offsets
    assert members is not None
    total = family.case + family.control
    if in_group is None:
        centre, spread = total / 2, (total - 2 * family.both) / 4
    elif sets:
        centre, spread = sets.evidence(family)[:2]
    else:
        centre = total * in_group.mean()
        spread = centre * (1 - in_group.mean()) * (1 - total / patient_count)
    scale = 1 / np.sqrt(np.where(spread > 0, spread, np.inf))
    rank = sets.rank if sets else _ranks(members, offsets, patient_count)
    rows = 2 * rank[members >> 1] + (members & 1) if in_group is None else rank[members >> 1]

    def strongest(block: int) -> NDArray[np.float64]:
        generator = np.random.default_rng([seed, block])
        if in_group is None:
            bits = generator.integers(256, size=(patient_count, _BLOCK // 8), dtype=np.uint8)
            on_case_side = np.unpackbits(np.hstack([bits, ~bits])).reshape(-1, _BLOCK)
        elif sets:
            on_case_side = sets.draw(generator, _BLOCK)
        else:
            on_case_side = np.zeros((patient_count, _BLOCK), np.uint8)
            for draw in range(_BLOCK):
                on_case_side[generator.choice(patient_count, in_group.sum(), False, shuffle=False), draw] = 1
        return _strongest(on_case_side, rows, offsets, centre, scale)

    blocks = in_threads(strongest, range(-(-permutations // _BLOCK)), progress, "Adjusting for many tests")
    by_chance = np.sort(np.concatenate(list(blocks))[:permutations])
    return ChanceMaxima(by_chance, (family.case - centre) * scale)


def _ranks(members: NDArray[np.int32], offsets: NDArray[np.int64], patient_count: int) -> NDArray[np.int32]:
    """Rank patients by the patterns they have, so that neither names nor the file's order sway a draw."""
    marks = np.random.default_rng(0).integers(1 << 32, size=len(offsets) - 1).astype(np.float64)
    sums = np.bincount(members, np.repeat(marks, np.diff(offsets)), 2 * patient_count).reshape(-1, 2)
    rank = np.empty(patient_count, np.int32)
    rank[np.lexsort(sums.T)] = np.arange(patient_count)
    return rank


@kernel
def _strongest(
    on_case_side: NDArray[np.uint8],
    rows: NDArray[np.int32],
    offsets: NDArray[np.int64],
    centre: NDArray[np.float64],
    scale: NDArray[np.float64],
) -> NDArray[np.float64]:
    strongest = np.zeros(_BLOCK)
    support = np.zeros(_BLOCK, np.int32)
    part = np.zeros(_BLOCK, np.uint8)  # Bytes add up four times faster, 255 rows at a time.
    for pattern in range(len(centre)):
        for first in range(offsets[pattern], offsets[pattern + 1], 255):
            for member in range(first, min(first + 255, offsets[pattern + 1])):
                row = on_case_side[rows[member]]
                for draw in range(len(row)):
                    part[draw] += row[draw]
            for draw in range(_BLOCK):
                support[draw] += part[draw]
                part[draw] = 0
        for draw in range(_BLOCK):
            strongest[draw] = max(strongest[draw], abs(support[draw] - centre[pattern]) * scale[pattern])
            support[draw] = 0
    return strongest
