"""Patterns and their evidence in words."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.items import STATUS
from mining.engines.patterns.sequences import Item, PatternSet
from mining.engines.patterns.table import Columns
from mining.engines.words import counted, percent

LEVEL = 0.05
TELLING_LENGTH = 3


def stands_out(columns: Columns) -> NDArray[np.bool_]:
    return (columns["p_adjusted"] < LEVEL) & (columns["odds_ratio"] > 1)


def distinctly_named(items: Sequence[Item]) -> list[Item]:
    uses = Counter((item.label, item.generic) for item in items)
    return [
        item._replace(label=f"{item.label} [{item.text}]") if uses[item.label, item.generic] > 1 else item
        for item in items
    ]


class Step(NamedTuple):
    item: Item
    times: int  # In a row.
    same_drug: bool  # As the step before, so that its status alone need be said.


def steps(pattern: Sequence[Item]) -> list[Step]:
    found: list[Step] = []
    for item, run in groupby(pattern):
        before = found[-1].item if found else None
        same = (
            before is not None and before.label == item.label and None not in (before.generic, item.generic)
        )
        found.append(Step(item, len(list(run)), same))
    return found


def in_words(pattern: Sequence[Item]) -> str:
    """As in "Levetiracetam 500 mg (brand ×2 → generic) → Valproic acid 200 mg (brand)"."""
    parts: list[str] = []
    for item, times, same_drug in steps(pattern):
        repeats = f" ×{times}" if times > 1 else ""
        if item.generic is None:
            parts.append(item.label + repeats)
        else:
            opening = f"{parts.pop()[:-1]} → " if same_drug else f"{item.label} ("
            parts.append(f"{opening}{STATUS[item.generic]}{repeats})")
    return " → ".join(parts)


def ratio(value: float) -> str:
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def p_value(value: float) -> str:
    """Never rounds across the level at which a pattern stands out."""
    if math.isnan(value):
        return "–"
    if LEVEL - 0.0005 <= value < LEVEL:
        return f"<{LEVEL}"
    return "<0.001" if value < 0.001 else f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def headline(
    summary: Mapping[str, Any], listed: PatternSet, columns: Columns, items: Sequence[Item] | None
) -> str:
    """Without `items`, it names no pattern."""
    kept, standing_out = summary["kept"], summary["standing_out"]
    patterns = counted(kept, "pattern") + (f" before “{summary['outcome']}”" if summary["outcome"] else "")

    def named(title: str, row: int) -> str:
        return f" {title}: {in_words([items[at] for at in listed.items[row] if at >= 0])}." if items else ""

    if not summary["attrition"][-1][1]:
        text = "No patient is left in the cohort."
    elif not kept:
        text = "No pattern meets the settings."
    elif standing_out is None:
        # A single activity that every case has would say nothing.
        row = int(np.argmax(listed.lengths >= min(listed.lengths.max(), TELLING_LENGTH)))
        length = int(listed.lengths[row])
        title = f"The commonest{f' of {length} steps' * (length > 1)}, in {percent(columns['share'][row])}"
        text = f"{patterns}.{named(title, row)}"
    elif np.isnan(columns["p_adjusted"]).any():
        text = f"{patterns} so far, not adjusted for chance."
    elif standing_out:
        verb = "stands" if standing_out == 1 else "stand"
        strongest = named("The strongest", int(np.argmax(stands_out(columns)[: len(listed)])))
        text = f"{standing_out:,} of {patterns} {verb} out from chance.{strongest}"
    else:
        text = f"{patterns}, and none stands out from chance."
    return f"Incomplete. {text}" if summary["cut_short"] else text
