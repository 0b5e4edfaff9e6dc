"""A finished pattern study, as its pages, report and exports read it."""

import gzip
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.http import HttpResponse
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.pages import download
from mining.cases.services import attrition, cases, saved
from mining.engines.logs.cohorts import Definition
from mining.engines.logs.readers.columns import key_of
from mining.engines.patterns.asp.bundle import with_file
from mining.engines.patterns.sequences import Item
from mining.models.bulk import load_arrays
from mining.models.datasets import Dataset
from mining.models.studies import Run
from mining.patterns.services import wording

# For each design, the count by which a pattern is kept.
MAIN_COUNT = {"paired": "case_only", "groups": "in_group", "single": "support"}


@dataclass(frozen=True, eq=False)
class Pattern:
    number: int  # From 1, the strongest.
    codes: list[int]
    items: list[Item]
    figures: dict[str, Any]  # The export's columns.
    patients: int
    stands_out: bool

    @property
    def words(self) -> str:
        return wording.in_words(self.items)

    @property
    def text(self) -> str:
        return " > ".join(item.text for item in self.items)

    @property
    def steps(self) -> list[wording.Step]:
        return wording.steps(self.items)

    @cached_property
    def shown(self) -> dict[str, str]:
        """The ratios and p values, written out. The placebo's are missing where it tested no such pattern."""
        shown: dict[str, str] = {}
        for run in ("", "placebo_"):
            if not np.isnan(self.figures.get(f"{run}p", np.nan)):
                ratio, low, high = (
                    wording.ratio(self.figures[run + name]) for name in ("odds_ratio", "ci_low", "ci_high")
                )
                shown |= {f"{run}odds_ratio": ratio, f"{run}interval": f"{low}–{high}"}
        return shown | {
            name: wording.p_value(self.figures[name]) for name in ("p", "p_adjusted") if name in self.figures
        }


class StoredResults:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.summary: dict[str, Any] = run.summary or {}
        self.design: str = self.summary["design"]
        self.timing: dict[str, Any] = self.summary["timing"]
        self.patient_count: int = self.summary["attrition"][-1][1]
        # Under users' own rules of matching, who has a pattern is known, but not by which events.
        self.shows_matches: bool = self.summary["shows_matches"]
        self.items = [
            Item(text, "", label, generic=generic) for text, label, generic in self.summary["items"]
        ]
        self.columns = dict(load_arrays(run, "patterns"))
        self.codes = self.columns.pop("items")
        self.noun = "patient" if run.study.dataset.kind == Dataset.Kind.CLAIMS else "case"

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        return (self.codes >= 0).sum(axis=1)

    @cached_property
    def standing_out(self) -> NDArray[np.bool_]:
        return np.zeros(len(self), np.bool_) if self.design == "single" else wording.stands_out(self.columns)

    def pattern(self, row: int) -> Pattern:
        codes = self.codes[row, : self.lengths[row]].tolist()
        figures = {name: column[row].item() for name, column in self.columns.items()}
        items = [self.items[code] for code in codes]
        return Pattern(
            row + 1, codes, items, figures, figures[MAIN_COUNT[self.design]], bool(self.standing_out[row])
        )

    def strongest(self, most: int, *, shortest: int = 1) -> list[Pattern]:
        return [self.pattern(row) for row in np.flatnonzero(self.lengths >= shortest)[:most].tolist()]

    def rows(
        self,
        among: NDArray[np.int64] | None = None,
        *,
        text: str = "",
        length: int | None = None,
        standing_out: bool = False,
        order: str = "",
    ) -> list[int]:
        """Each word of `text` must be in some item. `order` is a column, with a minus for largest first."""
        kept = self.standing_out.copy() if standing_out else np.ones(len(self), np.bool_)
        names = [key_of(f"{wording.in_words([item])} {item.text}") for item in self.items] if text else []
        for word in text.split():
            kept &= np.array([*(key_of(word) in name for name in names), False])[self.codes].any(axis=1)
        if length:
            kept &= self.lengths == length
        rows = np.flatnonzero(kept) if among is None else among[kept[among]]
        column = {**self.columns, "length": self.lengths}.get(order.removeprefix("-"))
        if column is not None:
            rows = rows[np.argsort(-column[rows] if order.startswith("-") else column[rows], kind="stable")]
        return list(rows.tolist())


def pattern_csv(run: Run) -> bytes:
    return gzip.decompress(load_arrays(run, "csv")["bytes"].tobytes())


def bundle(member: Member, run: Run) -> bytes:
    """It holds every patient's sequence, under a number, so the audit trail lists them all."""
    for pseudonym in run.mined_patients.values_list("pseudonym", flat=True):
        cases.name_from(member, "", pseudonym)
    stored, cohort = load_arrays(run, "bundle")["bytes"].tobytes(), _cohort(member, run)
    return with_file(stored, "cohort.json", _json(cohort)) if cohort else stored


def definition(member: Member, run: Run) -> str:
    about = {
        "study": run.name,
        "run": run.number,
        "software": f"Careweb {run.software_version}",
        "data": {
            "name": run.study.dataset.name,
            "version": run.version.number,
            "sha256": run.version.content_hash,
        },
        "cohort": _cohort(member, run),
        "parameters": dict(sorted(run.parameters.items())),
    }
    return _json(about)


def _cohort(member: Member, run: Run) -> dict[str, object] | None:
    """As the member may see it. A run on an attribute that is not shared never gets this far."""
    if not (run.cohort and (table := attrition.of_run(run, member))):
        return None
    chosen = Definition.checked(run.cohort["definition"])
    withheld = set() if saved.may_see(member, chosen) else {"first_day", "last_day"}
    return {
        "name": run.cohort["name"],
        "definition": chosen.model_dump(mode="json", exclude_defaults=True, exclude=withheld),
        **({"withheld": "The exact days of its period."} if withheld else {}),
        "steps": [{"step": row.text, "cases_left": row.left} for row in table.rows],
    }


def _json(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def csv_file(run: Run) -> HttpResponse:
    return download(pattern_csv(run), f"{run} patterns", "csv", "text/csv")


def bundle_file(member: Member, run: Run) -> HttpResponse:
    return download(bundle(member, run), f"{run} ASP", "zip", "application/zip")
