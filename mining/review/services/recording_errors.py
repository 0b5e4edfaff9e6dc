"""The recording errors that an anomaly run found, grouped by cause for whoever corrects the data."""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from django.db.models import QuerySet

from careweb.accounts.models import Member
from mining.anomaly.results import HAS_ERRORS, AnomalyResults
from mining.cases.services import cases, criteria
from mining.datasets.services.logs.columns import VersionCases
from mining.datasets.services.logs.positions import traces_at
from mining.engines.anomaly.priority.recording import (
    DUPLICATE,
    ENTERED_TWICE,
    MISDATED,
    MISSPELT,
    ORDER,
    SPLIT,
    TIE,
    title_of,
)
from mining.engines.logs.quality import Flaw
from mining.models.datasets import Dataset, Trace
from mining.models.studies import Run
from mining.review.services import under_review

_ADVICE = {
    DUPLICATE: "If the export doubled the row, correct the export and replace the file.",
    ENTERED_TWICE: "Check that it was not done twice. If one entry corrects the other, export only that.",
    TIE: "These rarely share a time. If they were written up together, export when each was done.",
    SPLIT: "These usually share a time. Export when they were taken, not when each was filed.",
    ORDER: "These usually come the other way round. Export when each was done.",
    MISSPELT: "A rare name differs from this one only in its spelling. If they are one activity, merge them.",
    MISDATED: "Many cases have it almost exactly a day after the usual time. Check its dates in the source.",
}


@dataclass(frozen=True)
class ErrorGroup:
    """The cases that have one error, with the same activities."""

    cause: int
    activity: str
    other: str
    positions: list[int]  # In the run's version.

    @property
    def key(self) -> str:
        return sha256(f"{self.cause}\0{self.activity}\0{self.other}".encode()).hexdigest()[:16]

    @property
    def title(self) -> str:
        return title_of(self.cause, self.activity, self.other)

    @property
    def advice(self) -> str:
        return _ADVICE[self.cause]

    @property
    def cases(self) -> int:
        return len(self.positions)

    @property
    def is_duplicate(self) -> bool:
        return self.cause == DUPLICATE


def best_run(member: Member, log: Dataset) -> Run | None:
    """Return the run to speak for the log: of the whole of it, on its latest version, and under review."""
    runs = under_review.finished_runs(member).filter(HAS_ERRORS, study__dataset=log)
    reviewed = {it.pk for it in under_review.runs(member, log)}
    rows = runs.values_list("pk", "cohort", "version__number")
    best = max(((not cohort, number, pk in reviewed, pk) for pk, cohort, number in rows), default=None)
    return runs.get(pk=best[-1]) if best else None


def groups_of(run: Run) -> list[ErrorGroup]:
    """Return the run's errors by cause, the commonest first."""
    if not (results := AnomalyResults(run)).has_priority:
        return []
    errors, names = results.recording_errors()
    # Only what the check at import counts is a duplicate: not two rows whose ends or resources differ.
    flaws = criteria.own_part(run.version, VersionCases(run.version.whole).flaws)
    differs = (errors.cause == DUPLICATE) & (flaws[errors.case] & Flaw.DUPLICATES == 0)
    columns = errors.case, np.where(differs, ENTERED_TWICE, errors.cause), errors.activity, errors.other
    found = defaultdict[tuple[int, str, str], set[int]](set)
    for case, cause, activity, other in zip(*(it.tolist() for it in columns), strict=True):
        pair = names[activity], names[other]
        first, second = pair if cause == ORDER else sorted(pair)
        found[cause, first, second].add(case)
    groups = [ErrorGroup(*cause, sorted(positions)) for cause, positions in found.items()]
    return sorted(groups, key=lambda it: (-it.cases, it.title))


def traces_with(member: Member, run: Run, group: ErrorGroup, search: str | None = None) -> QuerySet[Trace]:
    found = traces_at(run.version, group.positions).filter(cases.matching(member, search))
    found = found.select_related("case").defer("events", "details", "attributes").order_by("case__pseudonym")
    return cases.exact_first(member, found, search)
