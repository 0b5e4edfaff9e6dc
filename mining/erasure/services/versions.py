"""Writes a dataset's versions anew without one patient. Nothing else ever changes a version."""

from dataclasses import replace
from typing import Any

from django.db.models import OuterRef

from mining.cases.services.deriving import SOURCES
from mining.datasets.services import saved_recipes
from mining.datasets.services.logs import activities, storage, versions
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.event_log import EventLog
from mining.models.datasets import Case, Dataset, Trace, Version
from mining.models.deletion import delete_rows_alone
from mining.models.jobs import Job
from mining.models.studies import Run

WITHHELD = "the cause is withheld, since it may quote a patient who has been erased"
SHORTEST_TELLING_IDENTIFIER = 4  # A shorter one would match any note's words and counts.


def remove_from_attrition(case: Case) -> None:
    """Take the patient out of each cohort's counts, up to the step that dropped them."""
    for version in case.dataset.versions.filter(parent__isnull=False).select_related("parent"):
        assert version.parent
        definition = Definition.checked(version.source["definition"])
        own = SOURCES[case.dataset.kind].counts(version.parent, definition, case)
        version.source["attrition"] = [
            count - theirs for count, theirs in zip(version.source["attrition"], own, strict=True)
        ]
        version.save(update_fields=["source"])


def forget_quotations(version: Version, pseudonym: str, identifier: str) -> None:
    """Withhold what the reader quoted of the patient's rows. Other patients' rows stay."""
    source = version.source
    if left_out := source.get("left_out"):
        # Release 0.1.0 did not store whose each row was. A case that lost no row has none among them.
        if "patients" in left_out:
            theirs = [patient == pseudonym for patient in left_out["patients"]]
            left_out["patients"] = [it if it != pseudonym else "" for it in left_out["patients"]]
        else:
            whole = version.traces.filter(~storage.with_flaw(versions.LOST_ROWS), case__pseudonym=pseudonym)
            theirs = [not whole.exists()] * len(left_out["rows"])
        left_out["rows"] = [
            [row, WITHHELD if is_theirs else reason]
            for (row, reason), is_theirs in zip(left_out["rows"], theirs, strict=True)
        ]
    if "notes" in source and len(identifier) >= SHORTEST_TELLING_IDENTIFIER:
        source["notes"] = [note for note in source["notes"] if identifier not in note]

    def is_theirs_in_filter(value: str, is_key: bool) -> bool:
        is_telling = is_key or len(value) >= SHORTEST_TELLING_IDENTIFIER
        return is_telling and version.dataset.hospital.pseudonym(value) == pseudonym

    saved_recipes.forget(source, is_theirs_in_filter)
    version.save(update_fields=["source"])


def store_without(trace: Trace) -> EventLog | None:
    """Rewrite the trace's version without it, and return what is left. An empty version is deleted.

    The other traces keep their keys. The caller removes, in the same transaction, what refers to this one.
    """
    version = trace.version
    others = version.traces.exclude(pk=trace.pk)
    rows = list(others.order_by("position").values_list("pk", "case", "case__identifier"))
    if not rows:
        _delete(version)
        return None
    keys, case_keys, identifiers = zip(*rows, strict=True)
    log, flawed = storage.load_traces(version.vocabulary, others).compact(), versions.flawed_cases(version)
    activities.forget_missing(
        version, storage.load_traces(version.vocabulary, version.traces.filter(pk=trace.pk)).compact(), log
    )
    if version.parent_id:
        version.content_hash = storage.cohort_hash(log)
    else:  # Its hash is of identifiers, as at import.
        version.content_hash = storage.content_hash(replace(log, case_ids=identifiers))

    def refill(**figures: Any) -> Version:
        vars(version).update(figures)
        version.save()
        return version

    delete_rows_alone(version.traces.all())
    version.vocabulary.delete()
    storage.store_traces(refill, log, case_keys, flawed, keys)
    return log


def replace_deleted_current(dataset: Dataset) -> None:
    """If the current version held the patient alone, make the newest one current, or delete the dataset."""
    if Dataset.objects.filter(pk=dataset.pk, current__isnull=False).exists():
        return
    if newest := dataset.versions.filter(parent=None).order_by("number").last():
        Dataset.objects.filter(pk=dataset.pk).update(current=newest)
    else:
        Job.objects.filter(upload__dataset=dataset).delete()
        dataset.delete()


def _delete(version: Version) -> None:
    """Delete a version with its runs, and give every study that is left a latest one."""
    dataset = version.dataset
    Job.objects.filter(run__version=version).delete()
    version.delete()
    dataset.studies.filter(runs=None).delete()
    newest = Run.objects.filter(study=OuterRef("pk")).order_by("-number").values("pk")[:1]
    dataset.studies.filter(latest=None).update(latest=newest)
