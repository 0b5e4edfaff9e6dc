"""Giving and undoing verdicts, and accepting reasons as harmless."""

from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining import features
from mining.models.datasets import Case, Dataset
from mining.models.monitors import Alert
from mining.models.review import Acceptance, Assignment, Verdict
from mining.models.studies import Run
from mining.review.services.assigning import keep_places
from mining.review.services.queue import STATES, Queue, came_too_early


def standing(dataset: Dataset) -> QuerySet[Verdict]:
    """Return each reviewer's latest verdict on each case. Two reviewers' stand side by side."""
    kept = Verdict.objects.filter(case__dataset=dataset, undone_at=None)
    latest = kept.order_by("case", "reviewer", "-pk").distinct("case", "reviewer")
    return Verdict.objects.filter(pk__in=latest.values("pk")).order_by("pk")


def standing_on(case: Case) -> QuerySet[Verdict]:
    return standing(case.dataset).filter(case=case).select_related("reviewer")


def standing_in(run: Run) -> QuerySet[Verdict]:
    """Return the standing verdicts that speak for the whole of a case, as the run has it."""
    return standing(run.study.dataset).filter(~came_too_early(run.version))


def counts(run: Run) -> dict[str, int]:
    """Count the cases of the run's queue by their state in words. The counts add up to all of them."""
    return {STATES[state]: count for state, count in Queue(run).counts().items()}


def last_given(member: Member, dataset: Dataset) -> Verdict | None:
    own = Verdict.objects.filter(case__dataset=dataset, reviewer=member.user_id, undone_at=None)
    return own.select_related("case").order_by("pk").last()


@transaction.atomic
def give(*, actor: Member, case: Case, kind: str, note: str = "") -> Verdict:
    """Store a verdict. The same one again, with nothing new to judge, returns the stored one."""
    actor.require(Permission.REVIEW)
    # So that a repeat which is sent at the same moment waits for the first.
    list(Case.objects.filter(pk=case.pk).select_for_update(no_key=True).values("pk"))
    last = case.verdicts.filter(reviewer=actor.user, undone_at=None).order_by("pk").last()
    if last and (last.kind, last.note) == (kind, note) and not _has_news(case, last.created_at):
        return last
    keep_places(actor, [case])
    trail.changed(actor, f"Reviewed a case of {case.dataset}", patients=[case.pseudonym])
    return case.verdicts.create(reviewer=actor.user, kind=kind, note=note)


@transaction.atomic
def undo(*, actor: Member, verdict: Verdict) -> None:
    actor.require(Permission.REVIEW)
    for hook in features.hooks("before_undo"):
        hook(actor, verdict)
    if Verdict.objects.filter(pk=verdict.pk, reviewer=actor.user, undone_at=None).update(undone_at=Now()):
        trail.changed(
            actor, f"Undid a verdict on a case of {verdict.case.dataset}", patients=[verdict.case.pseudonym]
        )


@transaction.atomic
def accept(*, actor: Member, dataset: Dataset, key: str, title: str) -> Acceptance:
    actor.require(Permission.REVIEW)
    trail.changed(actor, f"Accepted as harmless in {dataset}: {title}")
    return dataset.acceptances.get_or_create(key=key, defaults={"title": title, "accepted_by": actor.user})[0]


@transaction.atomic
def revoke(*, actor: Member, acceptance: Acceptance) -> None:
    actor.require(Permission.REVIEW)
    trail.changed(actor, f"No longer accepts as harmless in {acceptance.dataset}: {acceptance}")
    acceptance.delete()


def _has_news(case: Case, since: datetime) -> bool:
    """Tell whether an upload, an alert or a colleague may have asked for a verdict again."""
    return (
        case.versions.filter(created_at__gt=since, parent=None).exists()
        or Alert.objects.filter(stay__case=case, raised_at__gt=since).exists()
        or Assignment.objects.filter(case=case, assigned_at__gt=since).exists()
    )
