"""Stores a run's cases and steps as a version, so that no kind of study knows of cohorts or groups."""

import hashlib
import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from django.db import transaction

from careweb.errors import Refusal
from mining.cases.services import claims, selection
from mining.datasets.services.logs import archive, histories, storage
from mining.datasets.services.logs.columns import VersionCases, load_case_keys
from mining.datasets.services.logs.hashes import cohort_hash
from mining.engines.criteria.base import Part
from mining.engines.criteria.cases import CaseColumns, Mask
from mining.engines.criteria.cohorts import Definition
from mining.engines.criteria.logic import left_after_each
from mining.engines.logs.activities.settings import Level
from mining.engines.patterns import selection as of_claims
from mining.models.datasets import Case, Dataset, Version
from mining.models.studies import Run

Create = Callable[..., Version]
EMPTY = "No case is in this cohort. Change it, or choose another."


@dataclass(frozen=True)
class Source:
    """How cohorts work on one kind of dataset."""

    choices: Callable[[Version], dict[str, str]]  # What a case can have or lack, each with a hint.
    months: Callable[[Version], list[str]]  # Those in which cases begin, as "2024-01".
    cases: Callable[[Version], CaseColumns]
    position: Callable[[Version, Case], list[int]]  # Empty if the version lacks the case.
    derive: Callable[[Version, Definition, Create], Version]
    applies: Callable[[type[Part]], bool] = lambda part: True  # Which criteria have a meaning.
    check: Callable[[Definition], None] = lambda definition: None
    key: Callable[[str], Hashable] = str  # The same for all spellings of one choice.

    def left_after_each_step(
        self, version: Version, definition: Definition, cases: CaseColumns
    ) -> list[Mask]:
        self.check(definition)
        return left_after_each(selection.as_merged(version, definition).steps, cases)

    def counts(self, version: Version, definition: Definition, only: Case | None = None) -> list[int]:
        """Count the cases before and after each step: all of them, or `only` one."""
        counted = self.position(version, only) if only else slice(None)
        left = self.left_after_each_step(version, definition, self.cases(version))
        return [int(chosen[counted].sum()) for chosen in left]


def _derive_log(
    parent: Version, definition: Definition, create: Create, level: Level = "recorded"
) -> Version:
    log = selection.load_cohort(parent, definition, level)
    key_of = dict(selection.members(parent, definition).values_list("case__pseudonym", "case"))
    case_keys = np.array([key_of[name] for name in log.case_ids], np.int64)
    # The same cohort of another version has mostly the same traces.
    history = histories.locked(parent.dataset, _hash([definition.model_dump(mode="json"), level]))
    create = partial(create, content_hash=cohort_hash(log, parent.vocabulary.free_text))
    return storage.store_traces(create, history, histories.latest(history), log, case_keys, 0 * case_keys)


SOURCES: dict[str, Source] = {
    Dataset.Kind.LOG: Source(
        choices=lambda version: (
            {name: f"a group, {cases:,} cases" for name, cases, _ in version.summary.get("steps", ())}
            | {name: f"{cases:,} cases" for name, cases, _ in version.summary["activities"]}
        ),
        months=lambda version: [month for month, _ in version.summary["months"]],
        cases=VersionCases,
        position=lambda version, case: np.flatnonzero(load_case_keys(version) == case.pk).tolist(),
        derive=_derive_log,
    ),
    Dataset.Kind.CLAIMS: Source(
        claims.choices,
        claims.months,
        claims.cases,
        claims.position,
        claims.derive,
        of_claims.applies,
        of_claims.check_applies,
        of_claims.kind_and_code,
    ),
}


@transaction.atomic
def derive_version(run: Run) -> None:
    """Point the run at the version of its cohort and level, which is made unless an earlier run made it.

    Unlike results, this commits before the study is computed, since the study reads it from the database.
    """
    definition, level = run.definition, cast(Level, run.level or "recorded")
    parent = Version.objects.select_for_update(no_key=True).get(pk=run.version_id)
    key = _key(parent, definition, level)
    run.version = parent.derived.filter(definition_hash=key).first() or _derive(
        parent, definition, level, key
    )
    run.save(update_fields=["version"])


def drop_unused(dataset: Dataset) -> None:
    """Delete the derived versions that nothing uses any more, apart from any that a job works from."""
    parents = dataset.versions.filter(parent=None).select_for_update(no_key=True, skip_locked=True)
    unused = archive.unused(dataset.versions.filter(parent__in=list(parents.values_list("pk", flat=True))))
    theirs = list(unused.values_list("history", flat=True))
    unused.delete()
    histories.prune(theirs)


def _key(parent: Version, definition: Definition, level: Level) -> str:
    """Hash all that decides the cases and the events of a derived version."""
    decisive = selection.as_merged(parent, definition).model_dump(mode="json")
    # A criterion may depend on the time zone, or on findings that change, so the cases that it keeps decide.
    if criteria := decisive.pop("criteria"):
        source = SOURCES[parent.dataset.kind]
        left = source.left_after_each_step(parent, definition, source.cases(parent))
        decisive["criteria"] = [criteria, hashlib.sha256(b"".join(it.tobytes() for it in left)).hexdigest()]
    if definition.first_day or definition.last_day:
        decisive["timezone"] = parent.dataset.hospital.timezone
    if level != "recorded":
        decisive["level"] = level
    return _hash(decisive)


def _hash(plain: object) -> str:
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def _derive(parent: Version, definition: Definition, level: Level, key: str) -> Version:
    source = SOURCES[parent.dataset.kind]
    counts = source.counts(parent, definition)
    if not counts[-1]:
        raise Refusal(EMPTY)
    create = partial(
        parent.derived.create,
        dataset=parent.dataset,
        number=parent.number,
        definition_hash=key,
        source={"definition": definition.model_dump(mode="json"), "attrition": counts, "level": level},
    )
    if level != "recorded":
        return _derive_log(parent, definition, create, level)
    return source.derive(parent, definition, create)
