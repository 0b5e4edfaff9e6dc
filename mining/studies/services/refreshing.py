"""Runs a log's chosen studies again when its data change, and deletes the automatic runs that have served."""

from collections.abc import Collection, Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.db.models.functions import Coalesce, Now

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.audit.models import Entry
from careweb.errors import Refusal
from mining.cases.services.deriving import drop_unused
from mining.engines.parameters import InvalidParameter
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.models.studies import Run, Study
from mining.models.uploads import Upload
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS

ACTOR = "Careweb"  # In the audit trail.
KEPT_FOR = timedelta(hours=12)  # As long as a session, so that a run stays while someone may have it open.


def offered(member: Member, log: Dataset) -> QuerySet[Study]:
    kinds = [name for name, kind in STUDY_KINDS.items() if kind.can_be_refreshed]
    return studies.studies_of(member).filter(dataset=log, kind__in=kinds).order_by("pk")


@transaction.atomic
def choose(*, actor: Member, log: Dataset, keys: Collection[int]) -> None:
    """Have these studies of the log refreshed, and no others."""
    actor.require(Permission.MANAGE_DATA)
    found = {study.pk: study for study in offered(actor, log)}
    if unknown := set(keys) - found.keys():
        raise InvalidParameter("studies", f"{min(unknown)} is not an anomaly study of this log.")
    for key, study in found.items():
        if study.is_refreshed != (wanted := key in keys):
            Study.objects.filter(pk=key).update(is_refreshed=wanted, refresh_problem="")
            trail.changed(actor, f"Switched {'on' if wanted else 'off'} the refresh of {study} with new data")


def start_due() -> None:
    """Start a run of each chosen study that lacks one on its log's current version."""
    for key, log in _due().values_list("pk", "dataset"):
        with transaction.atomic():
            # An import, an erasure or another worker holds this lock. The next call comes soon enough.
            is_free = Dataset.objects.filter(pk=log).select_for_update(no_key=True, skip_locked=True)
            if is_free and (study := _due().filter(pk=key).first()):
                _refresh(study)


def run_work(job: Job, progress: Progress) -> Save:
    """Compute a run. An automatic one also makes room for itself."""
    save_results = studies.run_work(job, progress)

    def save() -> None:
        save_results()
        if job.run.is_automatic:
            _drop_superseded(job.run.study)

    return save


def _due() -> QuerySet[Study]:
    """Leave out a study that is running, or whose log is taking in a file, so that runs never pile up."""
    importing = Upload.objects.filter(
        dataset=OuterRef("dataset"), job__kind=Job.Kind.IMPORT, job__state__in=jobs.ACTIVE
    )
    chosen = Study.objects.filter(~Exists(importing), is_refreshed=True, dataset__deletion=None)
    chosen = chosen.alias(studied=Coalesce("latest__version__parent", "latest__version"))
    return chosen.exclude(latest__job__state__in=jobs.ACTIVE).exclude(studied=F("dataset__current"))


def _refresh(study: Study) -> None:
    """Repeat the newest finished run as it stands, or note why that cannot be done."""
    earlier = study.runs.filter(job__state=Job.State.DONE).order_by("number").last() or study.latest
    assert earlier
    try:
        with transaction.atomic():
            parameters = studies.revised_parameters(earlier, {})
            run = studies.add_run(
                study, earlier.started_by, parameters, earlier.cohort, earlier=earlier, is_automatic=True
            )
    except Refusal as refusal:
        problem = str(refusal)
    else:
        problem = ""
        study.dataset.hospital.audit_entries.create(
            actor=ACTOR, kind=Entry.Kind.CHANGE, what=f"Started {run}, since the data had changed"
        )
    Study.objects.filter(pk=study.pk).exclude(refresh_problem=problem).update(refresh_problem=problem)


def _drop_superseded(study: Study) -> None:
    """Delete the automatic runs that a later run replaced a while ago, and on which nothing rests."""
    settled = study.runs.filter(job__state=Job.State.DONE, job__finished_at__lt=Now() - KEPT_FOR)
    old = study.runs.filter(Exists(settled.filter(number__gt=OuterRef("number"))), is_automatic=True)
    old = old.filter(monitors=None, threshold_picks=None).exclude(job__state__in=jobs.ACTIVE)
    free = old.select_for_update(of=["self"], skip_locked=True)  # An erasure may hold some.
    if unused := set(free.values_list("pk", flat=True)) - set(_runs_named_in(study.dataset)):
        Job.objects.filter(run__in=unused).delete()
        drop_unused(study.dataset)


def _runs_named_in(log: Dataset) -> Iterator[object]:
    """Yield the keys of the runs that the log's runs name, in their parameters or in criteria."""
    names = {"run", *(name for kind in STUDY_KINDS.values() for name in kind.run_parameters)}
    pending = list(Run.objects.filter(study__dataset=log).values_list("parameters", flat=True))
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield from (value[name] for name in names if isinstance(value.get(name), int))
            pending += value.values()
        elif isinstance(value, list):
            pending += value
