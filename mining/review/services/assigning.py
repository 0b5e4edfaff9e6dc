"""Who gets which case: a colleague assigns it, or the queue hands it over for a while."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from itertools import chain, islice

from django.db import transaction
from django.db.models import (
    Exists,
    F,
    OuterRef,
    QuerySet,
)
from django.db.models.functions import Now
from django.utils import timezone

from careweb import locks
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.models.anomaly import CaseScore
from mining.models.datasets import Case
from mining.models.review import Assignment, BroughtIn
from mining.models.studies import Run
from mining.review.services import under_review
from mining.review.services.queue import Queue

HELD_FOR = timedelta(minutes=10)


@transaction.atomic
def take_next(*, actor: Member, run: Run, after: int = 0, skipped: Sequence[int] = ()) -> Case | None:
    """Hold and return the member's next case: an assigned one, or else the first after the rank `after`.

    The `skipped` cases, given by id, come round again last, in that order.
    """
    actor.require(Permission.REVIEW)
    _lock(run)
    holds = actor.assignments.filter(until__isnull=False).select_for_update(skip_locked=True)
    Assignment.objects.filter(pk__in=list(holds.values_list("pk", flat=True))).delete()
    rank_of = dict(run.scores.filter(trace__case__in=skipped).values_list("trace__case", "rank"))
    queue = Queue(run, skipped=rank_of.values())
    own = sorted(queue.ranks_held_by(actor), key=set(queue.ranks[: queue.place_after(after)]).__contains__)
    turn = {rank_of[case]: place for place, case in enumerate(skipped) if case in rank_of}
    for rank in sorted(chain(own, queue.free_ranks(after)), key=lambda rank: turn.get(rank, -1)):
        if case := _unlocked_cases(run, [rank]).first():
            queue.keep([rank])
            Assignment.objects.filter(case=case, until__isnull=False).delete()
            hold = Assignment(case=case, reviewer=actor, until=Now() + HELD_FOR)
            Assignment.objects.bulk_create([hold], ignore_conflicts=True)  # A person's assignment stays.
            return case
    return None


@transaction.atomic
def assign(*, actor: Member, cases: list[Case], reviewer: Member | None, reasons: Sequence[str] = ()) -> None:
    """Assign the cases, with a reason for each or for none. With no reviewer, they go back to the queue."""
    actor.require(Permission.ASSIGN_REVIEWS)
    if reviewer:
        keep_places(actor, cases)
        Assignment.objects.bulk_create(
            [
                Assignment(case=case, reviewer=reviewer, assigned_at=timezone.now(), reason=reason)
                for case, reason in zip(cases, reasons or [""] * len(cases), strict=True)
            ],
            update_conflicts=True,  # Even if the queue is handing the case out at this moment.
            unique_fields=["case"],
            update_fields=["reviewer", "until", "assigned_at", *["reason"] * bool(reasons)],
        )
    else:
        Assignment.objects.filter(case__in=cases).delete()
    whom = reviewer.user.email if reviewer else "nobody"
    trail.changed(actor, f"Assigned cases to {whom}", patients=[case.pseudonym for case in cases])


@transaction.atomic
def assign_next(*, actor: Member, run: Run, count: int, reviewer: Member) -> int:
    """Assign the first waiting cases that nobody has, and return how many there were."""
    _lock(run)
    queue = Queue(run)
    free, cases = queue.free_ranks(), list[Case]()
    while ranks := list(islice(free, count - len(cases))):
        cases += _unlocked_cases(run, ranks)
    queue.keep(run.scores.filter(trace__case__in=cases).values_list("rank", flat=True))
    assign(actor=actor, cases=cases, reviewer=reviewer)
    return len(cases)


def keep_places(member: Member, cases: Sequence[Case]) -> None:
    """Keep these cases in any queue under review that brought them in. Call it before they are dealt with."""
    noted = BroughtIn.objects.filter(run=OuterRef("run"), case=OuterRef("trace__case"))
    unflagged = CaseScore.objects.filter(
        ~Exists(noted), trace__case__in=cases, rank__gt=F("run__threshold__flagged"), priority__isnull=False
    )
    if found := list(unflagged.values_list("run", "rank")):
        for run in under_review.runs(member, cases[0].dataset):
            if ranks := [rank for key, rank in found if key == run.pk]:
                Queue(run).keep(ranks)


def _unlocked_cases(run: Run, ranks: Collection[int]) -> QuerySet[Case]:
    """Lock the cases at these ranks, but leave out one that is being erased or given a verdict just now."""
    ranked = Case.objects.filter(traces__scores__run=run, traces__scores__rank__in=ranks)
    return ranked.select_for_update(of=["self"], no_key=True, skip_locked=True)


def _lock(run: Run) -> None:
    """Lock the run's queue until the transaction ends, so that two people are not handed the same case."""
    locks.take_turn(f"queue of run {run.pk}")
