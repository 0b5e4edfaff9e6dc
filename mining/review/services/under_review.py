"""Which study of each log, and of each cohort, sends its flagged cases to physicians' home pages."""

from django.db import transaction
from django.db.models import QuerySet

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.models.datasets import Dataset, of_hospital
from mining.models.jobs import Job
from mining.models.review import ReviewChoice
from mining.models.studies import Run, Study
from mining.studies.services import studies


def finished_runs(member: Member) -> QuerySet[Run]:
    return studies.runs_of(member).filter(study__kind="anomaly", job__state=Job.State.DONE)


def runs(member: Member, dataset: Dataset | None = None) -> list[Run]:
    """Return the newest finished run of each study under review: whole logs first, then older cohorts.

    Of whole logs, the one that was studied last leads, so that the morning's flags head the home page.
    """
    finished = finished_runs(member).filter(study__dataset=dataset) if dataset else finished_runs(member)
    choices = ReviewChoice.objects.filter(of_hospital(member.hospital))
    chosen = {(it.dataset_id, it.cohort): it.study_id for it in choices}
    newest: dict[tuple[int, int], int] = {}
    rows = finished.order_by("job__finished_at", "pk").values_list("pk", "study", "study__dataset", "cohort")
    for run, study, log, cohort in rows:
        scope = log, _cohort_id(cohort)
        if chosen.setdefault(scope, study) == study:
            newest[scope] = max(run, newest.get(scope, 0))
    found = finished.select_related("threshold").defer("summary").in_bulk(newest.values())
    order = sorted(newest, key=lambda scope: (scope[1], -newest[scope]))
    return [found[newest[scope]] for scope in order if newest[scope] in found]


def in_place_of(member: Member, run: Run) -> Run | None:
    """Return the run under review on the same log or cohort, which may be this one."""
    same = (it for it in runs(member, run.study.dataset) if _cohort_id(it.cohort) == _cohort_id(run.cohort))
    return next(same, None)


@transaction.atomic
def send(*, actor: Member, run: Run) -> None:
    """Put the run's study under review, in place of any other on the same log or cohort."""
    actor.require(Permission.SEE_RESULTS)
    _choose(run, run.study)
    trail.changed(actor, f"Sent the cases of {run.study} for review")


@transaction.atomic
def withdraw(*, actor: Member, run: Run) -> None:
    """Withdraw the run's study if it is under review. None is then, until someone sends one."""
    actor.require(Permission.SEE_RESULTS)
    if (current := in_place_of(actor, run)) and current.study_id == run.study_id:
        _choose(run, None)
        trail.changed(actor, f"Withdrew the cases of {run.study} from review")


def _choose(run: Run, study: Study | None) -> None:
    run.study.dataset.review_choices.update_or_create(
        cohort=_cohort_id(run.cohort), defaults={"study": study}
    )


def _cohort_id(frozen: dict[str, int] | None) -> int:
    return frozen["id"] if frozen else 0
