"""The one thing that changes a version or a result. What belongs to the case goes with its row."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Hospital
from mining.models.datasets import Case, Dataset, Trace, Version
from mining.models.deletion import delete_dependants, delete_unloaded
from mining.models.jobs import Job, Step
from mining.models.studies import Run
from mining.models.uploads import Upload
from mining.services import datasets
from mining.services.logs import living, storage
from mining.services.monitors.setup import forget_learning
from mining.services.patterns import claims

REMOVED = "A patient whom this run used has been erased, and its results with them. It can be run again."


@dataclass(frozen=True)
class Reach:
    """What erasing a patient touches."""

    cases: list[Case]
    runs: list[Run]
    uploads: list[Upload]


def cases_of(hospital: Hospital, pseudonym: str) -> QuerySet[Case]:
    return Case.objects.filter(dataset__hospital=hospital, pseudonym=pseudonym)


def reach_of(hospital: Hospital, pseudonym: str) -> Reach:
    cases = cases_of(hospital, pseudonym)
    holding = Version.objects.filter(
        Q(pk__in=Trace.objects.filter(case__in=cases).values("version"))
        | Q(dataset__kind=Dataset.Kind.CLAIMS, dataset__in=cases.values("dataset"))
    )
    runs = Run.objects.filter(job__hospital=hospital).select_related("study").defer("summary").order_by("pk")
    using = list(runs.filter(version__in=holding).values_list("pk", flat=True))
    return Reach(
        cases=list(cases.select_related("dataset").order_by("dataset")),
        runs=list(runs.filter(Q(pk__in=using) | Q(parameters__flagged_run__in=using))),
        # A file that is not yet imported may name anyone.
        uploads=list(
            hospital.uploads.exclude(job__kind=Job.Kind.IMPORT, job__state=Job.State.DONE).defer("preview")
        ),
    )


@transaction.atomic
def erase_patient(hospital: Hospital, pseudonym: str, asked_at: datetime | None = None) -> Reach:
    """From every dataset of the hospital. Only the audit trail keeps the pseudonym."""
    # Imports and new runs wait for these locks, so none slips in with the patient.
    for dataset in hospital.datasets.order_by("pk"):
        datasets.lock(dataset)
    list(Version.objects.filter(dataset__hospital=hospital).select_for_update(of=["self"]).values("pk"))
    reach = reach_of(hospital, pseudonym)
    # The admin was not shown a file that came after they asked. It counts as a later upload.
    shown = [upload for upload in reach.uploads if not asked_at or upload.created_at <= asked_at]
    Job.objects.filter(upload__in=shown).delete()
    _remove_results(Run.objects.filter(pk__in=[run.pk for run in reach.runs]))
    for case in reach.cases:
        _erase_case(case)
    # Periods of cover can name someone who has no other claims there, and so no case.
    others = hospital.datasets.exclude(pk__in=[case.dataset_id for case in reach.cases])
    for dataset in others.filter(claims_files__kind="periods").distinct():
        claims.erase_patient(dataset, pseudonym)
    return reach


def _remove_results(runs: QuerySet[Run]) -> None:
    """Every row that would go with the run, so that a new kind of result is reached without a change here."""
    jobs = Job.objects.filter(run__in=runs)
    jobs.update(state=Job.State.CANCELLED, token=None, error=REMOVED, error_details={}, finished_at=Now())
    Step.objects.filter(job__in=jobs).delete()
    runs.update(headline="", summary=None)
    delete_dependants(runs)


def _erase_case(case: Case) -> None:
    dataset = case.dataset
    # Such a job may be carrying the patient into the log.
    Job.objects.filter(joined_monitor__dataset=dataset).delete()
    if case.traces.exists():  # One who is still in care has taught a monitor nothing.
        forget_learning(dataset)
    for version in dataset.versions.all():
        _forget_quotations(version, case.identifier)
    if dataset.kind == Dataset.Kind.CLAIMS:
        claims.erase_patient(dataset, case.pseudonym)
    # Cohorts first, since a version that is left empty takes its cohorts along.
    for version in dataset.versions.filter(traces__case=case).order_by("-pk"):
        _store_without(version, case)
    case.delete()
    if not Dataset.objects.filter(pk=dataset.pk, current__isnull=False).exists():
        _fall_back(dataset)


def _forget_quotations(version: Version, identifier: str) -> None:
    """What the reader said of a file can quote the patient's rows."""
    source = version.source
    if "left_out" in source:
        source["left_out"]["rows"] = []
    if "notes" in source:
        source["notes"] = [note for note in source["notes"] if identifier not in note]
    version.save(update_fields=["source"])


def _store_without(version: Version, case: Case) -> None:
    others = version.traces.exclude(case=case)
    case_keys = list(others.order_by("position").values_list("case", flat=True))
    if not case_keys:
        Job.objects.filter(run__version=version).delete()
        version.delete()
        _mend_studies(version.dataset)
        return
    log, flawed = storage.load_traces(version.vocabulary, others), living.flawed_cases(version)
    log = replace(log, **{name: getattr(log, name).compact() for name in ("activity", "result", "resource")})
    if version.parent_id:
        version.content_hash = storage.cohort_hash(log)
    else:  # Its hash is of identifiers, as at import.
        identifiers = list(others.order_by("position").values_list("case__identifier", flat=True))
        version.content_hash = storage.content_hash(replace(log, case_ids=identifiers))
    if "attrition" in version.source:
        version.source["attrition"] = [count - 1 for count in version.source["attrition"]]

    def refill(**figures: Any) -> Version:
        vars(version).update(figures)
        version.save()
        return version

    delete_unloaded(version.traces.all())
    version.vocabulary.delete()
    storage.store_traces(refill, log, case_keys, flawed)


def _mend_studies(dataset: Dataset) -> None:
    """Runs on this patient alone are gone, and every study needs a latest one."""
    dataset.studies.filter(runs=None).delete()
    newest = Run.objects.filter(study=OuterRef("pk")).order_by("-number").values("pk")[:1]
    dataset.studies.filter(latest=None).update(latest=newest)


def _fall_back(dataset: Dataset) -> None:
    """The current version held this patient alone."""
    if newest := dataset.versions.filter(parent=None).order_by("number").last():
        Dataset.objects.filter(pk=dataset.pk).update(current=newest)
    else:
        Job.objects.filter(upload__dataset=dataset).delete()
        dataset.delete()
