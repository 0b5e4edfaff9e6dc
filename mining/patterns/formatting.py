"""Patterns and their evidence in words."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.items import STATUS
from mining.engines.patterns.sequences import Item
from mining.engines.patterns.table import Columns

LEVEL = 0.05


def stands_out(columns: Columns) -> NDArray[np.bool_]:
    return (columns["p_adjusted"] < LEVEL) & (leading_ratios(columns) > 1)


def leading_ratios(columns: Columns) -> NDArray[np.float64]:
    """Return the adjusted odds ratios, or the crude ones where there are none."""
    adjusted = columns.get("adjusted_odds_ratio", columns["odds_ratio"])
    return np.where(np.isnan(adjusted), columns["odds_ratio"], adjusted)


def distinctly_named(items: Sequence[Item]) -> list[Item]:
    uses = Counter((item.label, item.generic) for item in items)
    return [
        item._replace(label=f"{item.label} [{item.text}]") if uses[item.label, item.generic] > 1 else item
        for item in items
    ]


class PatternStep(NamedTuple):
    item: Item
    times: int  # In a row.
    same_drug: bool  # As the step before, so that its status alone need be said.


def steps(pattern: Sequence[Item]) -> list[PatternStep]:
    found: list[PatternStep] = []
    for item, run in groupby(pattern):
        before = found[-1].item if found else None
        same = (
            before is not None and before.label == item.label and None not in (before.generic, item.generic)
        )
        found.append(PatternStep(item, len(list(run)), same))
    return found


def in_words(pattern: Sequence[Item]) -> str:
    """Word a pattern, as in "Levetiracetam 500 mg (brand ×2 → generic) → Valproic acid 200 mg (brand)"."""
    parts: list[str] = []
    for item, times, same_drug in steps(pattern):
        repeats = f" ×{times}" if times > 1 else ""
        if item.generic is None:
            parts.append(item.label + repeats)
        else:
            opening = f"{parts.pop()[:-1]} → " if same_drug else f"{item.label} ("
            parts.append(f"{opening}{STATUS[item.generic]}{repeats})")
    return " → ".join(parts)


def codes_in_words(codes: Iterable[int], items: Sequence[Item]) -> str:
    """Word a pattern that is given by its items' codes, which may be padded with negative ones."""
    return in_words([items[code] for code in codes if code >= 0])


def ratio(value: float) -> str:
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def p_value(value: float) -> str:
    """Write a p value, never rounding across the level at which a pattern stands out."""
    if math.isnan(value):
        return "–"
    if LEVEL - 0.0005 <= value < LEVEL:
        return f"<{LEVEL}"
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def finite_or_null(figures: Mapping[str, float]) -> dict[str, float | None]:
    """Return the figures as JSON can hold them."""
    return {name: value if math.isfinite(value) else None for name, value in figures.items()}
