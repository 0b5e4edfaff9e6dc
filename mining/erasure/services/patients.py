"""The first part of an erasure: one transaction removes the patient's records and results."""

from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q, QuerySet

from careweb.accounts.models import Hospital
from careweb.errors import Refusal
from mining.actions.services import patients as in_actions
from mining.datasets.services import claims, datasets, erased_patients
from mining.datasets.services.logs import archive
from mining.erasure.services import refits, removal, versions
from mining.erasure.services.patient_index import PatientIndex
from mining.jobs.services import jobs
from mining.models.actions import Action
from mining.models.datasets import Case, Dataset, Trace, Version, holding, of_hospital
from mining.models.deletion import delete_dependants
from mining.models.erasures import Erasure
from mining.models.jobs import Job, SharedStep
from mining.models.monitors import Monitor, Stay
from mining.models.studies import ResultArrays, Run
from mining.models.uploads import Upload
from mining.monitors.services import locking
from mining.review.services import notes
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS, RefittableKind


@dataclass(frozen=True)
class ErasureImpact:
    """What erasing a patient touches."""

    identifier: str
    cases: list[Case]
    datasets: list[Dataset]  # Those with a version that holds the patient.
    stays: list[Stay]
    runs: list[Run]
    uploads: list[Upload]
    actions: list[Action]


def impact_of(index: PatientIndex, pseudonym: str) -> ErasureImpact:
    hospital, cases = index.hospital, index.cases_of(pseudonym)
    names = (index.name_of(case) for case in cases)
    having = Version.objects.filter(
        holding(Trace.objects.filter(case__in=cases))
        | Q(dataset__kind=Dataset.Kind.CLAIMS, dataset__in=cases.values("dataset"))
    )
    runs = Run.objects.filter(job__hospital=hospital).select_related("study").defer("summary").order_by("pk")
    runs = runs.filter(job__state__in=[*jobs.ACTIVE, Job.State.DONE])
    using = list(runs.filter(version__in=having).values_list("pk", flat=True))
    return ErasureImpact(
        identifier=next((name for name in names if hospital.pseudonym(name) == pseudonym), ""),
        cases=list(cases.select_related("dataset").order_by("dataset", "identifier")),
        datasets=list(hospital.datasets.filter(pk__in=having.values("dataset")).order_by("pk")),
        stays=list(
            Stay.objects.filter(case__in=cases).select_related("monitor").defer("reports").order_by("monitor")
        ),
        runs=list(runs.filter(Q(pk__in=using) | studies.depending_on(using))),
        # A file that is not yet imported may name anyone.
        uploads=list(
            hospital.uploads.exclude(job__kind=Job.Kind.IMPORT, job__state=Job.State.DONE).defer("preview")
        ),
        actions=list(in_actions.about(cases)),
    )


def stop_following(erasure: Erasure) -> None:
    """Take the patient off the monitors, and keep their later events out.

    Each step commits by itself, so that the long transaction that follows needs no lock on a monitor.
    """
    hospital, pseudonym = erasure.job.hospital, erasure.pseudonym
    with transaction.atomic():
        _lock_datasets(hospital)  # An import that is under way may bring another stay.
        index = PatientIndex(hospital, finds_stays=erasure.finds_stays)
        for stay in index.stays_of(pseudonym):
            erased_patients.add_stay(hospital, stay, patient=pseudonym)
    for monitor in Monitor.objects.filter(of_hospital(hospital)):
        with suppress(Refusal), transaction.atomic():  # Unless it has just been deleted.
            locking.lock(monitor)
            monitor.stays.filter(case__in=index.cases_of(pseudonym)).delete()


@transaction.atomic
def remove_records(erasure: Erasure) -> list[str]:
    """Remove the patient from every dataset, schedule the refits, and return the pseudonyms that went."""
    hospital, pseudonym = erasure.job.hospital, erasure.pseudonym
    _lock_datasets(hospital)
    removal.finish_deletions(hospital)  # A deleted study's rows refer to the patient too.
    index = PatientIndex(hospital, finds_stays=erasure.finds_stays)
    _lock_records(hospital, index.cases_of(pseudonym))
    impact = impact_of(index, pseudonym)
    identifiers = {pseudonym: impact.identifier} | {case.pseudonym: case.identifier for case in impact.cases}
    # The admin was not shown a file that came after they asked. Its import leaves the patient out.
    Job.objects.filter(upload__in=[it for it in impact.uploads if it.created_at <= erasure.asked_at]).delete()

    # A run that is saving holds its row, and must end before its state is read.
    runs = Run.objects.filter(pk__in=[run.pk for run in impact.runs]).order_by("pk")
    list(runs.select_for_update(no_key=True).values("pk"))
    finished = list(runs.filter(job__state=Job.State.DONE).select_related("study"))
    refits.schedule(erasure.pk, runs=finished)
    kept = [run.pk for run in finished if isinstance(STUDY_KINDS[run.study.kind], RefittableKind)]
    for run in runs.exclude(pk__in=kept).select_related("study", "job"):
        _start_again(run, impact.cases)

    for version in Version.objects.filter(of_hospital(hospital), parent=None).defer("summary"):
        for name, identifier in identifiers.items():
            versions.forget_quotations(version, name, identifier)
    names = [*identifiers, *identifiers.values()]
    in_actions.forget(hospital, impact.cases, names)
    for case in impact.cases:
        _remove_case(erasure, case, runs.filter(pk__in=kept))
    for dataset in Dataset.objects.filter(pk__in=[case.dataset_id for case in impact.cases]):
        versions.reopen_those_in_use(dataset)
        datasets.announce_change(dataset)
    # Periods of cover can name someone who has no other claims there, and so no case.
    others = hospital.datasets.exclude(pk__in=[case.dataset_id for case in impact.cases])
    for dataset in others.filter(claims_files__kind="periods").distinct():
        claims.erase_patient(dataset, pseudonym)
    notes.forget(hospital, names)  # Last, since it locks rows that review may need.
    return list(identifiers)


def _lock_datasets(hospital: Hospital) -> None:
    list(hospital.datasets.order_by("pk").select_for_update(no_key=True).values("pk"))


def _lock_records(hospital: Hospital, cases: QuerySet[Case]) -> None:
    """Lock all through which a new job or run could keep the patient."""
    list(hospital.uploads.select_for_update(no_key=True).values("pk"))
    list(Version.objects.filter(dataset__in=cases.values("dataset")).select_for_update().values("pk"))


def _start_again(run: Run, cases: list[Case]) -> None:
    """Clear every row that would go with the run, so a new kind of result is reached with no change here."""
    kind = STUDY_KINDS[run.study.kind]
    inputs = list(run.arrays.filter(name__in=kind.results.inputs))
    delete_dependants(Run.objects.filter(pk=run.pk))
    ResultArrays.objects.bulk_create(inputs)
    run.parameters = kind.parameters_after_erasure(run, cases)
    run.headline, run.summary = "", None
    run.save(update_fields=["headline", "summary", "parameters"])
    Job.objects.filter(pk=run.job_id).update(state=Job.State.CANCELLED, token=None)
    SharedStep.objects.filter(job=run.job_id).delete()
    jobs.retry(run.job)


def _remove_case(erasure: Erasure, case: Case, kept: QuerySet[Run]) -> None:
    dataset = case.dataset
    versions.remove_from_attrition(case)
    if dataset.kind == Dataset.Kind.CLAIMS:
        claims.erase_patient(dataset, case.pseudonym)
    # A version that is left empty goes, with its runs.
    scored = case.versions.filter(pk__in=kept.values("version"), case_count__gt=1).order_by("pk")
    places = [(version, *versions.place_of(version, case)) for version in scored]
    was_in_log = versions.remove_traces(case)
    for version, trace, position in places:
        log = archive.reopen(version)
        for run in kept.filter(version=version):
            kind = STUDY_KINDS[run.study.kind]
            assert isinstance(kind, RefittableKind) and log
            kind.drop_case(run, trace, position, log)
    for monitor in dataset.monitors.order_by("pk"):
        follows_its_run = kept.filter(pk=monitor.run_id or 0).exists()
        if was_in_log and not follows_its_run:
            refits.schedule(erasure.pk, monitors=[monitor])
    list(Case.objects.filter(pk=case.pk).select_for_update().values("pk"))  # A verdict may be on its way in.
    case.delete()
    versions.replace_deleted_current(dataset)
