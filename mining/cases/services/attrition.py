"""A cohort in words, step by step, with the cases that each step leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

from careweb.accounts.models import Member
from mining.cases.services import criteria, saved, selection
from mining.cases.services.deriving import SOURCES
from mining.engines.criteria.base import MAX_NAMES_IN_WORDS, Visibility
from mining.engines.criteria.cohorts import Definition
from mining.engines.words import listed
from mining.models.datasets import Cohort, Dataset
from mining.models.studies import Run


@dataclass(frozen=True)
class Row:
    text: str
    left: int
    dropped: int
    share: float


@dataclass(frozen=True)
class Attrition:
    rows: list[Row]  # The first is the whole dataset.
    relabelling: list[tuple[str, str]]
    notes: list[str]

    @property
    def total(self) -> int:
        return self.rows[0].left

    @property
    def size(self) -> int:
        return self.rows[-1].left


def live(member: Member, dataset: Dataset, definition: Definition, *, with_notes: bool = False) -> Attrition:
    """Count the cohort in the dataset's current version."""
    saved.check_allowed(member, dataset, definition)
    source, version = SOURCES[dataset.kind], dataset.version
    cases = source.cases(version)
    counts = [int(left.sum()) for left in source.left_after_each_step(version, definition, cases)]
    noted = selection.as_merged(version, definition).all_criteria if with_notes else []
    notes = dict.fromkeys(note for criterion in noted for note in criterion.notes(cases))
    return _table(definition, counts, Visibility(), list(notes))


def of_run(run: Run, member: Member | None = None) -> Attrition | None:
    """Return a run's table, once its cohort has been chosen. With no member, as for a researcher."""
    if not (run.cohort and run.version.parent_id):
        return None
    visibility = criteria.visibility_of(member, run.study.dataset)
    return _table(run.definition, run.version.source["attrition"], visibility, [])


def in_words(member: Member, dataset: Dataset) -> list[tuple[Cohort, list[str]]]:
    """List the dataset's cohorts that the member may see, each with its steps."""
    visibility = criteria.visibility_of(member, dataset)
    return [
        (cohort, [step.describe(visibility) for step in saved.definition_of(cohort).steps])
        for cohort in saved.cohorts_of(member, dataset)
    ]


def _table(
    definition: Definition, counts: Sequence[int], visibility: Visibility, notes: list[str]
) -> Attrition:
    texts = ["All cases", *(step.describe(visibility) for step in definition.steps)]
    rows = [
        Row(text, left, before - left, left / max(counts[0], 1))
        for text, left, before in zip(texts, counts, [counts[0], *counts], strict=False)
    ]
    relabelling = [(name, listed(names, MAX_NAMES_IN_WORDS)) for name, names in definition.groups.items()]
    ignored = [("Ignored", listed(definition.ignored, MAX_NAMES_IN_WORDS))] if definition.ignored else []
    return Attrition(rows, relabelling + ignored, notes)
