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
from mining.engines.patterns.findings import UNEXPLAINED, WITHOUT_CONTROLS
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
ESTIMATE = ("odds_ratio", "ci_low", "ci_high")


@dataclass(frozen=True, eq=False)
class Pattern:
    """One listed pattern of a run, with its figures."""

    number: int  # From 1, the strongest.
    codes: list[int]
    items: list[Item]
    figures: dict[str, Any]  # The export's columns.
    patients: int
    stands_out: bool
    explainer: Sequence[Item] = ()  # The finding that explains it, if one does.
    explainer_number: int | None = None  # None also if the study's constraints leave that finding out.

    @property
    def is_finding(self) -> bool:
        return bool(self.figures.get("finding"))

    @property
    def explained_by(self) -> str | None:
        return " > ".join(item.text for item in self.explainer) or None

    @property
    def explainer_words(self) -> str:
        return formatting.in_words(self.explainer)

    @property
    def estimate(self) -> tuple[float, float, float]:
        """Return the odds ratio and its interval: adjusted, or else crude."""
        kind = "" if np.isnan(self.figures.get("adjusted_odds_ratio", np.nan)) else "adjusted_"
        ratio, low, high = (self.figures[kind + name] for name in ESTIMATE)
        return ratio, low, high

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
        for run, known in (("", "p"), ("placebo_", "placebo_p"), ("adjusted_", "adjusted_odds_ratio")):
            if not np.isnan(self.figures.get(known, np.nan)):
                ratio, low, high = (formatting.ratio(self.figures[run + name]) for name in ESTIMATE)
                shown |= {f"{run}odds_ratio": ratio, f"{run}interval": f"{low}–{high}"}
        if "odds_ratio" in shown:
            shown["leading_ratio"] = formatting.ratio(self.estimate[0])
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
    lag: int = 0


class FindingsSummary(Summary):
    """How a study of claims judged its patterns."""

    design: str
    comparison: str  # The design, in a few sentences.
    count: int
    obstacle: str  # Why no finding can be made, if none can.
    last_days: int  # How many count as the last few.
    never_stopped: int = 0  # Drugs that the design cannot judge.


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
    findings: FindingsSummary | None = None  # For claims, with a task that compares. Not in release 0.1.0.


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

    @property
    def has_outcome_criteria(self) -> bool:
        """Whether an outcome must follow a clean period, or come in hospital."""
        asked = self.run.parameters
        return bool(asked.get("clean_days") or asked.get("outcome_setting") == "inpatient")

    @property
    def has_controls(self) -> bool:
        return bool(self.summary.findings and self.summary.findings.design != "case-crossover")

    @property
    def comparison(self) -> str:
        """Return in words which design made the figures of a study of claims."""
        if self.summary.findings:
            return self.summary.findings.comparison
        if self.design != "paired" or self.noun != "patient":
            return ""
        return f"{WITHOUT_CONTROLS} Run the study again to compare with controls."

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
        return {name: column for name, column in self._table.items() if name not in ("items", "explained_by")}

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
        main = figures[MAIN_COUNT[self.design]]
        return Pattern(
            row + 1, codes, items, figures, main, bool(self.standing_out[row]), *self._explainer_of(row)
        )

    def _explainer_of(self, row: int) -> tuple[list[Item], int | None]:
        if "explained_by" not in self._table or (place := self._table["explained_by"][row]) == UNEXPLAINED:
            return [], None
        items = [self.items[code] for code in self._explainers[place].tolist() if code != NO_ITEM]
        return items, int(self._explainer_rows[place]) + 1 or None

    @cached_property
    def _explainers(self) -> NDArray[np.int32]:
        return self._load("explainers")["items"]

    @cached_property
    def _explainer_rows(self) -> NDArray[np.int64]:
        """Return the row of each pattern that explains others, or -1. The last place is for UNEXPLAINED."""
        rows = {self.codes[row].tobytes(): row for row in np.flatnonzero(self.is_finding).tolist()}
        return np.array([*(rows.get(pattern.tobytes(), -1) for pattern in self._explainers), -1])

    @cached_property
    def is_finding(self) -> NDArray[np.bool_]:
        return self.columns.get("finding", np.zeros(len(self))) > 0

    @property
    def findings(self) -> list[Pattern]:
        return [*map(self.pattern, np.flatnonzero(self.is_finding).tolist())]

    def explained_by(self, number: int) -> NDArray[np.bool_]:
        """Return which patterns the finding with this number explains."""
        if "explained_by" not in self._table:
            return np.zeros(len(self), np.bool_)
        return np.asarray(self._explainer_rows[self._table["explained_by"]] == number - 1)

    def across_windows(self, pattern: Pattern) -> list[dict[str, float]]:
        """Return a finding's counts and estimate for each window and lag."""
        if not (self.summary.findings and pattern.is_finding) or "window" not in self._windows:
            return []
        row = int(np.searchsorted(self._windows["rows"], pattern.number - 1))
        columns = {
            name: it[row] if it.ndim > 1 else it for name, it in self._windows.items() if name != "rows"
        }
        return [{name: it[at].item() for name, it in columns.items()} for at in range(len(columns["lag"]))]

    def exposure_by_day(self, pattern: Pattern) -> dict[Item, NDArray[np.float64]]:
        """Return for a finding's items the share of cases, then of controls, with each on each day."""
        if not (self.summary.findings and pattern.is_finding):
            return {}
        rows = np.searchsorted(self._by_day["items"], pattern.codes)
        return dict(zip(pattern.items, self._by_day["shares"][rows], strict=True))

    @cached_property
    def _windows(self) -> Arrays:
        return self._load("windows")

    @cached_property
    def _by_day(self) -> Arrays:
        return self._load("by day")

    def strongest(self, count: int, *, shortest: int = 1) -> list[Pattern]:
        return [self.pattern(row) for row in np.flatnonzero(self.lengths >= shortest)[:count].tolist()]

    def rows(
        self,
        among: NDArray[np.int64] | None = None,
        *,
        text: str = "",
        length: int | None = None,
        standing_out: bool = False,
        findings: bool = False,
        explained_by: int | None = None,
        order: str = "",
    ) -> list[int]:
        """Filter and sort the patterns.

        Each word of `text` must be in some item. `order` is a column, with a minus for largest first.
        """
        kept = self.standing_out.copy() if standing_out else np.ones(len(self), np.bool_)
        if findings:
            kept &= self.is_finding
        if explained_by:
            kept &= self.explained_by(explained_by)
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


def finding_arrays(explainers: NDArray[np.int32], windows: Arrays, by_day: Arrays) -> Stored:
    return {"explainers": {"items": explainers}, "windows": windows, "by day": by_day}


def member_arrays(listed: PatternSet) -> Stored:
    assert listed.members is not None and listed.offsets is not None
    return {"members": {"members": listed.members, "offsets": listed.offsets}}


def calendar_arrays(calendar: Calendar) -> Stored:
    return {"calendar": {"moments": calendar.moments, "days": calendar.days, "is_date": calendar.is_date}}


def item_arrays(sequences: Sequences, listed: PatternSet) -> Stored:
    """Pack where each item occurs apart from the others, so that no page loads them all."""
    narrow = sequences.item.astype(np.min_scalar_type(len(sequences.items)))  # It sorts several times faster.
    order = np.argsort(narrow, kind="stable")
    moments = moment_of(sequences.sequence, sequences.time)[order]
    ends = np.searchsorted(sequences.item[order], np.arange(len(sequences.items) + 1))
    used = np.unique(listed.items[listed.items != NO_ITEM]).tolist()
    return {f"item {item}": {"moments": moments[ends[item] : ends[item + 1]]} for item in used}
