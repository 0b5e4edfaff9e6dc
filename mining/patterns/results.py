"""A finished pattern study, as its pages, report and exports read it."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.readers.columns import key_of
from mining.engines.patterns.calendar import Calendar
from mining.engines.patterns.parameters import Query
from mining.engines.patterns.sequences import NO_ITEM, Item, PatternSet, Sequences, moment_of
from mining.engines.patterns.table import Columns
from mining.engines.time_units import DAY
from mining.models.bulk import load_result, read_bytes, unpack_arrays
from mining.models.datasets import Dataset
from mining.patterns import formatting
from mining.studies.results import Arrays, Results, Stored, Summary

# For each design, the count by which a pattern is kept.
MAIN_COUNT = {"paired": "case_only", "groups": "in_group", "single": "support"}


@dataclass(frozen=True, eq=False)
class Pattern:
    """One listed pattern of a run, with its figures."""

    number: int  # From 1, the strongest.
    codes: list[int]
    items: list[Item]
    figures: dict[str, Any]  # The export's columns.
    patients: int
    stands_out: bool

    @property
    def words(self) -> str:
        return formatting.in_words(self.items)

    @property
    def text(self) -> str:
        return " > ".join(item.text for item in self.items)

    @property
    def steps(self) -> list[formatting.PatternStep]:
        return formatting.steps(self.items)

    @cached_property
    def shown(self) -> dict[str, str]:
        """The ratios and p values, written out. The placebo's are missing where it tested no such pattern."""
        shown: dict[str, str] = {}
        for run in ("", "placebo_"):
            if not np.isnan(self.figures.get(f"{run}p", np.nan)):
                ratio, low, high = (
                    formatting.ratio(self.figures[run + name]) for name in ("odds_ratio", "ci_low", "ci_high")
                )
                shown |= {f"{run}odds_ratio": ratio, f"{run}interval": f"{low}–{high}"}
        return shown | {
            name: formatting.p_value(self.figures[name])
            for name in ("p", "p_adjusted")
            if name in self.figures
        }


class SearchSummary(Summary):
    """The counts of one search: the study's own, or its placebo run's."""

    attrition: Sequence[tuple[str, int]]
    sides: tuple[int, int]
    with_events: int
    frequent: int
    tested: int
    kept: int
    standing_out: int | None  # None where nothing is compared.
    cut_short: str  # Why the search is incomplete, if it is.


class PatternTiming(Summary):
    """The windows and limits of a study, in ticks."""

    tick: int  # In microseconds.
    window: int | None
    control_offset: int
    gap: int | None
    span: int | None


class PatternSummary(SearchSummary):
    question: str
    outcome: str  # Empty if times do not count from one.
    design: str
    route: str
    notes: list[str]
    shows_matches: bool  # Under users' own rules, who has a pattern is known, but not by which events.
    has_calendar: bool = False  # Whether some of the times are dates.
    items: list[tuple[str, str, bool | None]]  # Text, label, and whether it is generic.
    timing: PatternTiming
    asp: str
    placebo: SearchSummary | None


class PatternResults(Results[PatternSummary]):
    summary_class = PatternSummary

    @property
    def design(self) -> str:
        return self.summary.design

    @property
    def timing(self) -> PatternTiming:
        return self.summary.timing

    @property
    def patient_count(self) -> int:
        return self.summary.attrition[-1][1]

    @property
    def noun(self) -> str:
        return "patient" if self.run.study.dataset.kind == Dataset.Kind.CLAIMS else "case"

    @cached_property
    def query(self) -> Query:
        """Return the parameters that both kinds have, as they were stored."""
        return Query.model_construct(**self.run.parameters)

    @cached_property
    def items(self) -> list[Item]:
        return [Item(text, "", label, generic=generic) for text, label, generic in self.summary.items]

    @cached_property
    def codes(self) -> NDArray[np.int32]:
        return self._table["items"]

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        return {name: column for name, column in self._table.items() if name != "items"}

    @cached_property
    def _table(self) -> Arrays:
        return self._load("patterns")

    @cached_property
    def calendar(self) -> Calendar | None:
        if not self.summary.has_calendar:
            return None
        stored = self._load("calendar")
        return Calendar(stored["moments"], stored["days"], stored["is_date"], DAY // self.timing.tick)

    def csv(self) -> bytes:
        return gzip.decompress(load_result(self.run, "csv"))

    def bundle(self) -> bytes:
        return load_result(self.run, "bundle")

    def members(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the sequences that have each pattern, and their offsets, of a run that shows no matches."""
        stored = self._load("members")
        return stored["members"], stored["offsets"]

    def moments_of(self, items: Sequence[int]) -> list[NDArray[np.int64]]:
        """Return where each item occurs, of a run that shows matches."""
        names = [f"item {item}" for item in items]
        in_order = read_bytes(self.run.arrays.filter(name__in=names).order_by("pk"))
        moments = dict(zip(sorted(set(items)), map(unpack_arrays, in_order), strict=True))
        return [moments[item]["moments"] for item in items]

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return (self.codes >= 0).sum(axis=1)

    @cached_property
    def standing_out(self) -> NDArray[np.bool_]:
        return (
            np.zeros(len(self), np.bool_) if self.design == "single" else formatting.stands_out(self.columns)
        )

    def pattern(self, row: int) -> Pattern:
        codes = self.codes[row, : self.lengths[row]].tolist()
        figures = {name: column[row].item() for name, column in self.columns.items()}
        items = [self.items[code] for code in codes]
        return Pattern(
            row + 1, codes, items, figures, figures[MAIN_COUNT[self.design]], bool(self.standing_out[row])
        )

    def strongest(self, count: int, *, shortest: int = 1) -> list[Pattern]:
        return [self.pattern(row) for row in np.flatnonzero(self.lengths >= shortest)[:count].tolist()]

    def rows(
        self,
        among: NDArray[np.int64] | None = None,
        *,
        text: str = "",
        length: int | None = None,
        standing_out: bool = False,
        order: str = "",
    ) -> list[int]:
        """Filter and sort the patterns.

        Each word of `text` must be in some item. `order` is a column, with a minus for largest first.
        """
        kept = self.standing_out.copy() if standing_out else np.ones(len(self), np.bool_)
        names = [key_of(f"{formatting.in_words([item])} {item.text}") for item in self.items] if text else []
        for word in text.split():
            kept &= np.array([*(key_of(word) in name for name in names), False])[self.codes].any(axis=1)
        if length:
            kept &= self.lengths == length
        rows = np.flatnonzero(kept) if among is None else among[kept[among]]
        column = {**self.columns, "length": self.lengths}.get(order.removeprefix("-"))
        if column is not None:
            rows = rows[np.argsort(-column[rows] if order.startswith("-") else column[rows], kind="stable")]
        return list(rows.tolist())


def result_arrays(listed: PatternSet, columns: Columns, csv: bytes, bundle: bytes) -> Stored:
    """Pack the strongest patterns, which pages list, and the files, which hold them all."""
    table = {"items": listed.items, **{name: column[: len(listed)] for name, column in columns.items()}}
    return {"patterns": table, "csv": gzip.compress(csv, 1), "bundle": bundle}


def member_arrays(listed: PatternSet) -> Stored:
    assert listed.members is not None and listed.offsets is not None
    return {"members": {"members": listed.members, "offsets": listed.offsets}}


def calendar_arrays(calendar: Calendar) -> Stored:
    return {"calendar": {"moments": calendar.moments, "days": calendar.days, "is_date": calendar.is_date}}


def item_arrays(sequences: Sequences, listed: PatternSet) -> Stored:
    """Pack where each item occurs apart from the others, so that no page loads them all."""
    order = np.argsort(sequences.item, kind="stable")
    moments = moment_of(sequences.sequence, sequences.time)[order]
    ends = np.searchsorted(sequences.item[order], np.arange(len(sequences.items) + 1))
    used = np.unique(listed.items[listed.items != NO_ITEM]).tolist()
    return {f"item {item}": {"moments": moments[ends[item] : ends[item + 1]]} for item in used}
