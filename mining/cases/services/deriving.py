"""A cohort of a version is a version too, so no kind of study needs to know of cohorts."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from django.db import transaction
from django.db.models import Exists, ManyToOneRel, OuterRef

from careweb.errors import Refusal
from mining.cases.services import claims, selection
from mining.datasets.services.logs import storage
from mining.engines.logs.cohorts import Definition
from mining.models.datasets import Dataset, Version
from mining.models.studies import Run

Create = Callable[..., Version]
_CONTENT = {"traces", "vocabulary", "ClaimsFile_versions+"}
EMPTY = "No case is in this cohort. Loosen it, or choose another."


@dataclass(frozen=True)
class Source:
    """How cohorts work on one kind of dataset."""

    choices: Callable[[Version], dict[str, str]]  # What a case can have or lack, each with a hint.
    months: Callable[[Version], list[str]]  # Those in which cases begin, as "2024-01".
    counts: Callable[..., list[int]]  # Before and after each step: of all cases, or of `only` one.
    derive: Callable[[Version, Definition, Create], Version]


def _derive_log(parent: Version, definition: Definition, create: Create) -> Version:
    traces = parent.traces.filter(selection.members(parent, definition))
    log = selection.load_cohort(parent, definition)
    case_keys = list(traces.order_by("position").values_list("case", flat=True))
    return storage.store_traces(partial(create, content_hash=storage.cohort_hash(log)), log, case_keys, {})


SOURCES: dict[str, Source] = {
    Dataset.Kind.LOG: Source(
        choices=lambda version: {
            name: f"{cases:,} cases" for name, cases, _ in version.summary["activities"]
        },
        months=lambda version: [month for month, _ in version.summary["months"]],
        counts=selection.counts,
        derive=_derive_log,
    ),
    Dataset.Kind.CLAIMS: Source(claims.choices, claims.months, claims.counts, claims.derive),
}


@transaction.atomic
def apply_cohort(run: Run) -> None:
    """Point the run at its cohort's version, which is made unless an earlier run made it.

    Unlike results, this commits before the study is computed, since the study reads it from the database.
    """
    assert run.cohort
    definition = Definition.checked(run.cohort["definition"])
    parent = Version.objects.select_for_update(no_key=True).get(pk=run.version_id)
    key = _key(parent, definition)
    run.version = parent.derived.filter(definition_hash=key).first() or _derive(parent, definition, key)
    run.save(update_fields=["version"])


def drop_unused(dataset: Dataset) -> None:
    """The derived versions to which nothing points any more. Any that a job is working from is left."""
    parents = dataset.versions.filter(parent=None).select_for_update(no_key=True, skip_locked=True)
    unused = dataset.versions.filter(parent__in=list(parents.values_list("pk", flat=True)))
    for relation in Version._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel) and relation.name not in _CONTENT:
            users = relation.related_model._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            unused = unused.exclude(Exists(users))
    unused.delete()


def _key(parent: Version, definition: Definition) -> str:
    """A hash of all that decides which of the version's cases are in the cohort."""
    decisive = selection.as_merged(parent, definition).model_dump(mode="json")
    if definition.first_day or definition.last_day:
        decisive["timezone"] = parent.dataset.hospital.timezone
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()


def _derive(parent: Version, definition: Definition, key: str) -> Version:
    source = SOURCES[parent.dataset.kind]
    counts = source.counts(parent, definition)
    if not counts[-1]:
        raise Refusal(EMPTY)
    create = partial(
        parent.derived.create,
        dataset=parent.dataset,
        number=parent.number,
        definition_hash=key,
        source={"definition": definition.model_dump(mode="json"), "attrition": counts},
    )
    return source.derive(parent, definition, create)
