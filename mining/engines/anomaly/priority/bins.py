"""Sorts the values of an attribute or a result into at most 255 bins. Bin 0 is for no value."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.priority.timeline import MIN_CASES, Mask
from mining.engines.logs.event_log import NO_VALUE, TextColumn
from mining.engines.logs.free_text import HIDDEN
from mining.engines.logs.measurements import unit_key

Bytes = NDArray[np.uint8]

MAX_EDGES, MAX_CATEGORIES = 250, 30
MOSTLY_NUMBERS = 0.8


class Bins(NamedTuple):
    """Either categories, or the lowest number of each bin. The first of those also takes any lower."""

    categories: list[str] = []
    edges: list[float] = []
    unit: str = ""
    needs_value: bool = False  # A case with no value could be in any bin, so it is on neither side of a cut.

    @classmethod
    def of(cls, column: TextColumn, *, as_text: bool = False) -> "Bins":
        is_text = as_text or not re.search(r"\d", "".join(column.names))  # Reading numbers takes time.
        numbers = np.full(len(column.codes), np.nan) if is_text else column.numbers
        is_number = np.isfinite(numbers)
        if np.count_nonzero(is_number) > MOSTLY_NUMBERS * np.count_nonzero(column.codes != NO_VALUE):
            ranked = np.sort(numbers[is_number])
            edges = np.unique(ranked)
            if len(edges) > MAX_EDGES:
                edges = np.unique(ranked[np.arange(MAX_EDGES) * len(ranked) // MAX_EDGES])
            units, spellings = column.measurements.unit_codes()
            return cls(
                edges=sorted({float(f"{it:.9g}") for it in edges.tolist()}),
                unit=spellings[units[column.codes[is_number]].max()],
            )
        counts = np.bincount(column.codes + 1)[1:]
        common = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
        names = [column.names[code] for code in common[counts[common] >= MIN_CASES].tolist()]
        return cls(categories=[name for name in names if name != HIDDEN])

    @property
    def size(self) -> int:
        return 1 + len(self.categories or self.edges)

    def by_code(self, column: TextColumn) -> Bytes:
        """Return the bin of each of the column's names, and last that of no value."""
        if not self.edges:
            place = {name: place for place, name in enumerate(self.categories, 1)}
            return np.array([*(place.get(name, 0) for name in column.names), 0], np.uint8)
        numbers, (units, spellings) = column.measurements.value, column.measurements.unit_codes()
        same_unit = np.array([unit_key(it) in ("", unit_key(self.unit)) for it in spellings])[units]
        bins = np.searchsorted(self.edges, numbers, "right").clip(1)
        return (bins * (np.isfinite(numbers) & same_unit)).astype(np.uint8)

    def words(self, chosen: Mask) -> str:
        """Describe the chosen bins, as in "2 to below 4" or "not severe"."""
        chosen = np.append(chosen[0] and not self.needs_value, chosen[1:])
        if self.categories:
            names = [name for name, it in zip(self.categories, chosen[1:], strict=True) if it != chosen[0]]
            return "not " * bool(chosen[0]) + " or ".join(names)
        limits = ["", *(f"{edge:.10g} {self.unit}".rstrip() for edge in self.edges[1:]), ""]
        spans = [_span(limits[low], limits[high]) for low, high in runs(chosen[1:])]
        return " or ".join(spans + ["unknown"] * bool(chosen[0]))


def runs(chosen: Mask) -> list[list[int]]:
    """Return where each run of chosen places begins, and the place after its end."""
    return np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()


def _span(low: str, high: str) -> str:
    if low and high:
        return f"{low} to below {high}"
    return f"at least {low}" if low else f"below {high}" if high else "recorded"
