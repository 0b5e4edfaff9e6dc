"""Which flagged cases still need a verdict, and who gets which."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission, roles_with
from careweb.audit import trail
from mining.models.anomaly import CaseScore, Reason
from mining.models.datasets import Case
from mining.models.review import Assignment, Verdict
from mining.models.studies import Run

HELD_FOR = timedelta(minutes=10)
# The reviewer who has a score's case: by assignment, or because the queue just handed it to them.
_HOLDER = "trace__case__assignment"


@dataclass(frozen=True)
class Queue:
    run: Run

    @property
    def flagged(self) -> QuerySet[CaseScore]:
        return self.run.scores.filter(rank__lte=self.run.threshold.flagged).order_by("rank")

    @property
    def reviewed(self) -> QuerySet[CaseScore]:
        return self.flagged.filter(_has_verdict())

    @property
    def harmless(self) -> QuerySet[CaseScore]:
        return self.flagged.filter(~_has_verdict(), self._is_harmless())

    @property
    def waiting(self) -> QuerySet[CaseScore]:
        return self.flagged.filter(~_has_verdict(), ~self._is_harmless())

    def waiting_for(self, member: Member) -> QuerySet[CaseScore]:
        """Without those that a colleague has."""
        return self.waiting.filter(_is_free() | Q((f"{_HOLDER}__reviewer", member)))

    def _is_harmless(self) -> Q:
        """Its main reason is accepted, and no other is as strong as one that got some case flagged."""
        accepted = list(self.run.study.dataset.acceptances.values_list("key", flat=True))
        if not accepted:
            return Q(pk__in=[])
        enough = Reason.objects.filter(score__in=self.flagged, place=1).aggregate(
            least=Min("surprise", default=0)
        )
        reasons = Reason.objects.filter(score=OuterRef("pk"))
        others = reasons.exclude(key__in=accepted).filter(surprise__gte=enough["least"])
        return Q(Exists(reasons.filter(place=1, key__in=accepted))) & ~Q(Exists(others))


@transaction.atomic
def take_next(*, actor: Member, run: Run, after: int = 0) -> Case | None:
    """The member's assigned cases come first. Ranks up to `after` were skipped, and come round again last."""
    actor.require(Permission.REVIEW)
    _take_turns(run)
    actor.assignments.filter(until__isnull=False).delete()
    candidates = (
        Queue(run).waiting_for(actor).annotate(skipped=Q(rank__lte=after)).select_related("trace__case")
    )
    assigned = candidates.filter((f"{_HOLDER}__reviewer", actor)).exclude(rank=after)
    if score := assigned.order_by("skipped", "rank").first():
        return score.trace.case
    if score := candidates.order_by("skipped", "rank").first():
        case = score.trace.case
        Assignment.objects.filter(case=case, until__isnull=False).delete()
        Assignment.objects.get_or_create(case=case, defaults={"reviewer": actor, "until": Now() + HELD_FOR})
        return case
    return None


@transaction.atomic
def assign(*, actor: Member, cases: list[Case], reviewer: Member | None) -> None:
    """With no reviewer, they go back to everyone's queue."""
    actor.require(Permission.ASSIGN_REVIEWS)
    Assignment.objects.filter(case__in=cases).delete()
    if reviewer:
        Assignment.objects.bulk_create(
            [Assignment(case=case, reviewer=reviewer) for case in cases], ignore_conflicts=True
        )
    whom = reviewer.user.email if reviewer else "nobody"
    trail.changed(actor, f"Assigned cases to {whom}", patients=[case.pseudonym for case in cases])


@transaction.atomic
def assign_next(*, actor: Member, run: Run, count: int, reviewer: Member) -> int:
    """The most unusual waiting cases that nobody has. Gives how many there were."""
    _take_turns(run)
    scores = (
        Queue(run).waiting.filter(_is_free()).select_related("trace__case").defer("trace__events")[:count]
    )
    cases = [score.trace.case for score in scores]
    assign(actor=actor, cases=cases, reviewer=reviewer)
    return len(cases)


def _has_verdict() -> Q:
    return Q(Exists(Verdict.objects.filter(case=OuterRef("trace__case"), undone_at=None)))


def _is_free() -> Q:
    """A colleague who is no longer a physician holds nothing."""
    held = Assignment.objects.filter(Q(until=None) | Q(until__gt=Now()), case=OuterRef("trace__case"))
    return ~Q(Exists(held.filter(reviewer__roles__overlap=roles_with(Permission.REVIEW))))


def _take_turns(run: Run) -> None:
    """Until the transaction ends, so that two people are not handed the same case."""
    Run.objects.select_for_update(no_key=True).values("pk").get(pk=run.pk)
