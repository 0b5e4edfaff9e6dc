"""Takes a patient out of a dataset's versions. Nothing else ever changes a version."""

from copy import deepcopy
from functools import partial

from django.db.models import F, OuterRef, Q

from mining.cases.services.deriving import SOURCES
from mining.cases.services.masking import MIN_IDENTIFIER_LENGTH
from mining.datasets.services import saved_recipes
from mining.datasets.services.logs import activities, archive, histories, storage, versions
from mining.datasets.services.logs.positions import position_of
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Case, Dataset, Trace, Version
from mining.models.deletion import delete_rows_alone
from mining.models.jobs import Job
from mining.models.labels import Round
from mining.models.studies import Run

WITHHELD = "the cause is withheld, since it may quote a patient who has been erased"


def remove_from_attrition(case: Case) -> None:
    """Take the patient out of each cohort's counts, up to the step that dropped them."""
    for version in case.dataset.versions.filter(parent__isnull=False).select_related("parent"):
        assert version.parent
        definition = Definition.checked(version.source["definition"])
        if case.dataset.kind == Dataset.Kind.LOG and not version.parent.traces.filter(case=case).exists():
            continue
        if version.traces.filter(case=case).exists():  # No step dropped them.
            own = [1] * len(version.source["attrition"])
        else:
            own = SOURCES[case.dataset.kind].counts(archive.described(version.parent), definition, case)
        version.source["attrition"] = [
            count - theirs for count, theirs in zip(version.source["attrition"], own, strict=True)
        ]
        version.save(update_fields=["source"])


def forget_quotations(version: Version, pseudonym: str, identifier: str) -> None:
    """Withhold what the reader quoted of the patient's rows. Other patients' rows stay."""
    source, before = version.source, deepcopy(version.source)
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
    if "notes" in source and len(identifier) >= MIN_IDENTIFIER_LENGTH:
        source["notes"] = [note for note in source["notes"] if identifier not in note]

    def is_theirs_in_filter(value: str, is_key: bool) -> bool:
        is_telling = is_key or len(value) >= MIN_IDENTIFIER_LENGTH
        return is_telling and version.dataset.hospital.pseudonym(value) == pseudonym

    saved_recipes.forget(source, is_theirs_in_filter)
    if source != before:
        version.save(update_fields=["source"])


def place_of(version: Version, case: Case) -> tuple[Trace, int]:
    trace = version.traces.get(case=case)
    return trace, position_of(version, trace)


def remove_traces(case: Case) -> bool:
    """Take the case out of every version of its log, and return whether any had it.

    Those versions are archived, since their figures count it, and an empty one is deleted. The caller
    removes, in the same transaction, what refers to its traces.
    """
    dataset, keys = case.dataset, list(case.versions.values_list("pk", flat=True))
    if not (theirs := list(case.traces.all())):
        return False
    having = Version.objects.filter(pk__in=keys)
    archive.put_away(having)
    for trace in theirs:
        having.filter(history=trace.history_id, revision__range=(trace.added, trace.removed - 1)).update(
            case_count=F("case_count") - 1, event_count=F("event_count") - trace.event_count, content_hash=""
        )
    values = histories.values_of(case)
    delete_rows_alone(case.traces.all())
    for version in having.filter(case_count=0).order_by(
        "-pk"
    ):  # Cohorts first: their parent takes them along.
        _delete(version)
    for history in dataset.histories.select_for_update(no_key=True).filter(
        pk__in={it.history_id for it in theirs}
    ):
        forgotten = histories.forget_unused_names(history)
        if not history.definition_hash:
            doubtful, is_in_use = values | forgotten["resources"], partial(histories.has_value, history)
            changed = activities.forget(dataset, forgotten["activities"], doubtful, is_in_use)
            archive.put_away(Version.objects.filter(pk__in=changed))
    return True


def reopen_those_in_use(dataset: Dataset) -> None:
    """Work out again the figures that pages show. A run that has been started again reopens its own."""
    shown = Run.objects.filter(study__dataset=dataset, job__state=Job.State.DONE).values("version")
    labelled = Round.objects.filter(version__dataset=dataset).values("version")
    in_use = dataset.versions.filter(Q(pk=dataset.current_id) | Q(pk__in=shown) | Q(pk__in=labelled))
    lacking = Q(vocabulary=None) | Q(parent__isnull=False, parent__vocabulary=None)
    for version in in_use.filter(lacking, history__isnull=False).order_by("pk"):
        archive.reopen(version)
    archive.tidy(dataset)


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
