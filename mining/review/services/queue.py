"""Which flagged cases still need a verdict, and who gets which."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice

from django.db import transaction
from django.db.models import DurationField, Exists, ExpressionWrapper, F, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission, roles_with
from careweb.audit import trail
from mining.cases.services import cases
from mining.models.anomaly import CaseScore, Reason
from mining.models.datasets import Case, Version
from mining.models.review import Assignment, Verdict
from mining.models.studies import Run

HELD_FOR = timedelta(minutes=10)
# The cases that only just got flagged, whose main reasons show how strong a reason has to be.
BORDERLINE = 50
# Each flagged case is in exactly one of these.
STATES = {
    **dict(Verdict.Kind.choices),
    "disputed": "Physicians disagree",
    "harmless": "Accepted as harmless",
    "waiting": "Not reviewed",
}


def came_too_early(version: Version) -> Exists:
    """Return a filter for verdicts given before their case ended, which judged only a part of it.

    An end that was still to come when the version was made is a shifted date or a placeholder.
    """
    stay = ExpressionWrapper(F("stay") * timedelta(microseconds=1), DurationField())
    ends = version.traces.alias(end=F("started_at") + stay)
    return Exists(
        ends.filter(case=OuterRef("case"), end__gt=OuterRef("created_at"), end__lt=version.created_at)
    )


@dataclass(frozen=True)
class Queue:
    """A run's queue at one moment, computed from the few cases that people have dealt with."""

    run: Run

    @cached_property
    def flagged(self) -> QuerySet[CaseScore]:
        return self.run.scores.filter(rank__lte=self.run.threshold.flagged).order_by("rank")

    def in_state(self, state: str) -> QuerySet[CaseScore]:
        """Return the cases in one of `STATES`, or with "reviewed" those that have any verdict."""
        if state == "waiting":
            return self.flagged.exclude(rank__in=list(self.states))
        if state == "reviewed":
            return self.flagged.filter(rank__in=list(self._reviewed))
        return self.flagged.filter(rank__in=[rank for rank, its in self.states.items() if its == state])

    def counts(self) -> dict[str, int]:
        """Count the cases in each of `STATES`."""
        found = Counter(self.states.values())
        return {state: found[state] for state in STATES} | {"waiting": self.count_waiting()}

    @cached_property
    def states(self) -> dict[int, str]:
        """Map rank to state, for the cases that are no longer waiting."""
        return dict.fromkeys(self._harmless, "harmless") | self._reviewed

    def count_waiting(self, member: Member | None = None) -> int:
        """Count the waiting cases. For a member, leave out those that colleagues have."""
        others = {rank for rank, holder in self.holders.items() if holder != member.pk} if member else set()
        return self.run.threshold.flagged - len(self.states.keys() | others)

    def ranks_held_by(self, member: Member) -> list[int]:
        """Return the ranks of the member's waiting cases, in order."""
        return sorted(
            {rank for rank, holder in self.holders.items() if holder == member.pk} - self.states.keys()
        )

    def free_ranks(self, after: int = 0) -> Iterator[int]:
        """Yield the ranks of the waiting cases that nobody has. Those up to `after` come last."""
        ranks, taken = range(1, self.run.threshold.flagged + 1), self.states.keys() | self.holders.keys()
        return (rank for rank in chain(ranks[after:], ranks[:after]) if rank not in taken)

    @cached_property
    def _harmless(self) -> set[int]:
        """Return the ranks whose main reason is accepted, and that have no other strong enough to flag."""
        accepted = list(self.run.study.dataset.acceptances.values_list("key", flat=True))
        if not accepted:
            return set()
        last = self.flagged.filter(rank__gt=self.run.threshold.flagged - BORDERLINE, reasons__place=1)
        enough = last.aggregate(minimum=Min("reasons__surprise", default=0))["minimum"]
        others = Reason.objects.filter(score=OuterRef("pk"), surprise__gte=enough).exclude(key__in=accepted)
        found = self.flagged.filter(~Exists(others), reasons__place=1, reasons__key__in=accepted)
        return set(found.values_list("rank", flat=True))

    @cached_property
    def holders(self) -> dict[int, int]:
        """Map rank to the member who has it: by assignment, or because the queue just handed it over."""
        standing = Assignment.objects.filter(Q(until=None) | Q(until__gt=Now()))
        # A colleague who is no longer a physician holds nothing.
        held = standing.filter(reviewer__roles__overlap=roles_with(Permission.REVIEW))
        scores = self.flagged.filter(trace__case__assignment__in=held)
        return dict(scores.values_list("rank", "trace__case__assignment__reviewer"))

    @cached_property
    def _reviewed(self) -> dict[int, str]:
        """Map rank to what its reviewers' latest verdicts come to."""
        given = Verdict.objects.filter(
            ~came_too_early(self.run.version),
            undone_at=None,
            case__traces__scores__run=self.run,
            case__traces__scores__rank__lte=self.run.threshold.flagged,
        )
        rows = given.order_by("pk").values_list("case__traces__scores__rank", "reviewer", "kind")
        latest = defaultdict[int, dict[int, str]](dict)
        for rank, reviewer, kind in rows:
            latest[rank][reviewer] = kind
        return {rank: _joint_verdict(set(kinds.values())) for rank, kinds in latest.items()}


def _joint_verdict(kinds: set[str]) -> str:
    """Combine reviewers' verdicts. One who is unsure contradicts nobody."""
    definite = kinds - {Verdict.Kind.UNSURE} or kinds
    return definite.pop() if len(definite) == 1 else "disputed"


@transaction.atomic
def take_next(*, actor: Member, run: Run, after: int = 0, skipped: Sequence[int] = ()) -> Case | None:
    """Hold and return the member's next case: an assigned one, or else the first from the rank `after` on.

    The `skipped` cases, given by id, come round again last, in that order.
    """
    actor.require(Permission.REVIEW)
    _lock(run)
    actor.assignments.filter(until__isnull=False).delete()
    queue = Queue(run)
    own = sorted(queue.ranks_held_by(actor), key=lambda rank: rank <= after)
    rank_of = dict(queue.flagged.filter(trace__case__in=skipped).values_list("trace__case", "rank"))
    turn = {rank_of[case]: place for place, case in enumerate(skipped) if case in rank_of}
    # Beyond as many as were skipped, there is one that was not.
    candidates = islice(chain(own, queue.free_ranks(after)), len(turn) + 1)
    if not (rank := min(candidates, key=lambda rank: turn.get(rank, -1), default=None)):
        return None
    case = Case.objects.get(traces__scores__run=run, traces__scores__rank=rank)
    Assignment.objects.filter(case=case, until__isnull=False).delete()
    hold = Assignment(case=case, reviewer=actor, until=Now() + HELD_FOR)
    Assignment.objects.bulk_create([hold], ignore_conflicts=True)  # A person's assignment stays.
    return case


@transaction.atomic
def assign(*, actor: Member, cases: list[Case], reviewer: Member | None) -> None:
    """Assign the cases. With no reviewer, they go back to everyone's queue."""
    actor.require(Permission.ASSIGN_REVIEWS)
    if reviewer:
        Assignment.objects.bulk_create(
            [Assignment(case=case, reviewer=reviewer, assigned_at=timezone.now()) for case in cases],
            update_conflicts=True,  # Even if the queue is handing the case out at this moment.
            unique_fields=["case"],
            update_fields=["reviewer", "until", "assigned_at"],
        )
    else:
        Assignment.objects.filter(case__in=cases).delete()
    whom = reviewer.user.email if reviewer else "nobody"
    trail.changed(actor, f"Assigned cases to {whom}", patients=[case.pseudonym for case in cases])


@transaction.atomic
def assign_next(*, actor: Member, run: Run, count: int, reviewer: Member) -> int:
    """Assign the most unusual waiting cases that nobody has, and return how many there were."""
    _lock(run)
    ranks = list(islice(Queue(run).free_ranks(), count))
    cases = list(Case.objects.filter(traces__scores__run=run, traces__scores__rank__in=ranks))
    assign(actor=actor, cases=cases, reviewer=reviewer)
    return len(cases)


def _lock(run: Run) -> None:
    """Lock the run until the transaction ends, so that two people are not handed the same case."""
    Run.objects.select_for_update(no_key=True).values("pk").get(pk=run.pk)


def review_queue(member: Member, queue: Queue, state: str, search: str | None = None) -> QuerySet[CaseScore]:
    """Return the flagged cases in a state that `Queue.in_state` takes, or "all" of them, by rank."""
    scores = queue.flagged if state == "all" else queue.in_state(state)
    found = scores.filter(cases.matching(member, search, trace="trace__"))
    return cases.exact_first(member, found, search, "trace__")
