"""Which cases still need a verdict, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice
from typing import TypeVar

import numpy as np
from django.contrib.postgres.fields import ArrayField
from django.db.models import (
    DurationField,
    Exists,
    ExpressionWrapper,
    F,
    Func,
    IntegerField,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
)
from django.db.models.functions import Cast, Now

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission, roles_with
from mining.anomaly.results import AnomalyResults
from mining.cases.services import cases, criteria
from mining.engines.criteria.cases import Mask
from mining.models.anomaly import CaseScore, Reason
from mining.models.datasets import Case, Version
from mining.models.review import Assignment, BroughtIn, CarriedOver, Verdict
from mining.models.studies import Run
from mining.review.services import learning
from mining.review.services.learning import Judged, Learning, Lesson
from mining.review.services.rules import AppliedRule, applied_to
from mining.review.services.turns import Ranks, take_turns

T = TypeVar("T")

# The cases that only just got flagged, whose main reasons show how strong a reason has to be.
BORDERLINE = 50
# Each case of a queue is in exactly one of these.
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
    reader: Member | None = None  # If given, a rule that is hidden from them adds no case.
    skipped: Collection[int] = ()  # Ranks that the reader has passed over, and so have had their turn.

    @cached_property
    def ranks(self) -> list[int]:
        """The queue's cases by their ranks in the run, in the order of review. All else follows from this."""
        if not self._meets_a_rule.any():
            return self._by_study
        study = np.array(self._by_study, np.int64)
        everyone = take_turns(study, list(self._by_rule.values()), 0)
        harmless = [rank for rank in self._harmless if not self._meets_a_rule[rank]]
        done = np.isin(everyone, [*self._reviewed, *harmless])
        held = np.isin(everyone, list(self._held)) & ~done
        passed = np.isin(everyone, list(self.skipped)) & ~done & ~held
        taken = everyone[done | held | passed]
        study, *by_rule = (it[~np.isin(it, taken)] for it in (study, *self._by_rule.values()))
        parts = everyone[held], take_turns(study, by_rule, len(taken)), everyone[passed], everyone[done]
        return list(np.concatenate(parts).tolist())

    @cached_property
    def rules(self) -> list[AppliedRule]:
        return applied_to(self.run.version, self.reader)

    def rules_met(self, rank: int) -> list[AppliedRule]:
        return [it for it, ranks in self._by_rule.items() if rank in ranks]

    @cached_property
    def chosen_by_study(self) -> set[int]:
        """The ranks that would be in the queue without any rule."""
        return set(self._by_study)

    @property
    def added_by_rules(self) -> int:
        return self.size - len(self._by_study)

    @property
    def waiting_by_rule(self) -> list[tuple[AppliedRule, int]]:
        return [(it, int((~np.isin(ranks, list(self.states))).sum())) for it, ranks in self._by_rule.items()]

    @property
    def size(self) -> int:
        return len(self.ranks)

    @cached_property
    def flagged(self) -> QuerySet[CaseScore]:
        """The cases that the run itself flags. Verdicts may put others in the place of waiting ones."""
        return self.run.scores.filter(rank__lte=self.run.threshold.flagged).order_by("rank")

    @cached_property
    def brought_in(self) -> set[int]:
        """The ranks below the threshold that verdicts have brought into the queue."""
        return {rank for rank in self._by_ranking if rank > self.run.threshold.flagged}

    @cached_property
    def carried_over(self) -> set[int]:
        """The ranks that are in the queue only because they were waiting when the study was repeated."""
        return self._carried.difference(self._by_ranking)

    @property
    def waiting_for_study(self) -> list[int]:
        """The ranks that would be waiting without any rule."""
        return [rank for rank in self._by_study if rank not in self._reviewed and rank not in self._harmless]

    def in_state(self, state: str, rule: AppliedRule | None = None) -> QuerySet[CaseScore]:
        """Return, in order, the cases in one of `STATES`, "reviewed" ones with any verdict, or "all".

        "outside" gives those that have a verdict though they are not in the queue, and so meet no rule.
        """
        if state == "outside":
            return self.run.scores.filter(rank__in=[] if rule else list(self._outside)).order_by("rank")
        wanted = {"all": set(STATES), "reviewed": set(STATES) - {"harmless", "waiting"}}.get(state, {state})
        ranks = [rank for rank in self.ranks if self.states.get(rank, "waiting") in wanted]
        if rule:
            met = set(self._by_rule[rule].tolist())
            ranks = [rank for rank in ranks if rank in met]
        chosen = np.bincount(ranks, minlength=1) > 0  # A bitmap is far quicker to send than a long list.
        scores = self.run.scores.filter(criteria.at_positions(chosen, "rank"), rank__lt=len(chosen))
        if ranks == sorted(ranks):
            return scores.order_by("rank")
        # Each rank's place is looked up, since searching a list for it would take quadratic time.
        places = np.zeros(max(ranks), np.int64)
        places[np.array(ranks) - 1] = np.arange(len(ranks))
        table = Cast(Value("{" + ",".join(map(str, places.tolist())) + "}"), ArrayField(IntegerField()))
        place = Func(
            table, F("rank"), template="(%(expressions)s]", arg_joiner=")[", output_field=IntegerField()
        )
        return scores.order_by(place)

    def counts(self) -> dict[str, int]:
        """Count the cases in each of `STATES`."""
        found = Counter(self.states.values())
        return {state: found[state] for state in STATES} | {"waiting": self.count_waiting()}

    def counts_outside(self) -> dict[str, int]:
        """Count by state in words the cases that physicians chose to review, which are not in the queue."""
        found = Counter(self._outside.values())
        return {name: found[state] for state, name in STATES.items() if found[state]}

    @cached_property
    def states(self) -> dict[int, str]:
        """Map rank to state, for the cases that are no longer waiting."""
        # Accepting a study's reason says nothing of a rule.
        harmless = (rank for rank in self._harmless if not self._meets_a_rule[rank])
        return self._within(dict.fromkeys(harmless, "harmless") | self._reviewed)

    @cached_property
    def holders(self) -> dict[int, int]:
        """Map rank to the member who has it: by assignment, or because the queue just handed it over."""
        return self._within(self._held)

    def count_waiting(self, member: Member | None = None) -> int:
        """Count the waiting cases. For a member, leave out those that colleagues have."""
        others = {rank for rank, holder in self.holders.items() if holder != member.pk} if member else set()
        return self.size - len(self.states.keys() | others)

    def ranks_held_by(self, member: Member) -> list[int]:
        """Return the ranks of the member's waiting cases, in order."""
        return [it for it in self.ranks if self.holders.get(it) == member.pk and it not in self.states]

    def free_ranks(self, after: int = 0) -> Iterator[int]:
        """Yield the ranks of the waiting cases that nobody has. Those up to the rank `after` come last."""
        taken, place = self.states.keys() | self.holders.keys(), self.place_after(after)
        return (rank for rank in chain(self.ranks[place:], self.ranks[:place]) if rank not in taken)

    def place_after(self, rank: int) -> int:
        """Return where review goes on after a case. A queue that verdicts reorder goes on from its top."""
        is_fixed = not (self.lessons or self._meets_a_rule.any())
        return self.ranks.index(rank) + 1 if is_fixed and rank in self.ranks else 0

    @cached_property
    def learns(self) -> bool:
        return learning.is_on(self.run)

    @cached_property
    def lessons(self) -> list[Lesson]:
        """The kinds of reason that verdicts have moved."""
        return self._learning.lessons() if self._judged and self.learns else []

    def lessons_of(self, case: Case) -> list[Lesson]:
        return self._learning.lessons_of(case.pk) if case.pk in self._judged and self.learns else []

    def keep(self, ranks: Iterable[int]) -> None:
        """Note that these cases are being taken up, so that those which were brought in keep their places."""
        if own := self.brought_in.intersection(ranks):
            keys = self.run.scores.filter(rank__in=own).values_list("trace__case", flat=True)
            rows = [BroughtIn(run=self.run, case_id=key) for key in keys]
            BroughtIn.objects.bulk_create(rows, ignore_conflicts=True)

    @cached_property
    def _outside(self) -> dict[int, str]:
        return {rank: self._reviewed[rank] for rank in self._reviewed.keys() - self.ranks}

    def _within(self, by_rank: dict[int, T]) -> dict[int, T]:
        return {rank: by_rank[rank] for rank in by_rank.keys() & self.ranks}

    @cached_property
    def _learning(self) -> Learning:
        """Learn from all verdicts but those on an indicator's miss, which judge the miss."""
        sent = Assignment.objects.exclude(reason="").filter(case__dataset=self.run.study.dataset_id)
        answered = sent.filter(
            case__verdicts__created_at__gte=F("assigned_at"), case__verdicts__undone_at=None
        )
        misses = set(answered.values_list("case", flat=True))
        return Learning(self.run, {case: it for case, it in self._judged.items() if case not in misses})

    @cached_property
    def _by_rule(self) -> dict[AppliedRule, Ranks]:
        """Map each rule to the ranks that meet it, in rising order."""
        if not self.rules:
            return {}
        ranking = AnomalyResults(self.run).ranking()
        return {it: np.flatnonzero(it.met[ranking]) + 1 for it in self.rules}

    @cached_property
    def _meets_a_rule(self) -> Mask:
        """Mark, by rank, the cases that meet any rule."""
        met = np.zeros(self.run.version.case_count + 1, bool)
        for ranks in self._by_rule.values():
            met[ranks] = True
        return met

    @cached_property
    def _by_study(self) -> list[int]:
        return self._by_ranking + sorted(self.carried_over)

    @cached_property
    def _carried(self) -> set[int]:
        cases = CarriedOver.objects.filter(run=self.run).values("case")
        return set(self.run.scores.filter(trace__case__in=cases).values_list("rank", flat=True))

    @cached_property
    def _by_ranking(self) -> list[int]:
        """Return the ranks that the run and the verdicts choose.

        A share or a number is a budget: it holds the cases that people have dealt with, and the best others.
        A strong deviation is a finding, so verdicts on other patients only move it down.
        """
        count = self.run.threshold.flagged
        dealt_with = self._reviewed.keys() | self._held.keys()
        kept = self.run.scores.filter(trace__case__in=BroughtIn.objects.filter(run=self.run).values("case"))
        below = {rank for rank in dealt_with if rank > count}
        below = below and below & set(kept.values_list("rank", flat=True))
        if not (self.lessons or below):
            return list(range(1, count + 1))
        order = self._learning.order() if self.lessons else [*range(1, count + 1), *sorted(below)]
        if AnomalyResults(self.run).flags_strong:
            members = below.union(range(1, count + 1), self._learning.strong() if self.lessons else ())
        else:
            dealt_with |= self._harmless
            staying = below | {rank for rank in dealt_with if rank <= count}
            waiting = (rank for rank in order if rank not in dealt_with)
            members = staying.union(islice(waiting, max(count - len(staying), 0)))
        return [rank for rank in order if rank in members]

    @cached_property
    def _harmless(self) -> set[int]:
        """Return the ranks whose main reason is accepted, and that have no other strong enough to flag."""
        accepted = list(self.run.study.dataset.acceptances.values_list("key", flat=True))
        if not accepted:
            return set()
        last = self.flagged.filter(rank__gt=self.run.threshold.flagged - BORDERLINE, reasons__place=1)
        enough = last.aggregate(minimum=Min("reasons__surprise", default=0))["minimum"]
        others = Reason.objects.filter(score=OuterRef("pk"), surprise__gte=enough).exclude(key__in=accepted)
        among = self.run.scores.all() if self.lessons or self._carried else self.flagged
        found = among.filter(~Exists(others), reasons__place=1, reasons__key__in=accepted)
        return set(found.values_list("rank", flat=True))

    @cached_property
    def _held(self) -> dict[int, int]:
        standing = Assignment.objects.filter(Q(until=None) | Q(until__gt=Now()))
        # A colleague who is no longer a physician holds nothing.
        held = standing.filter(reviewer__roles__overlap=roles_with(Permission.REVIEW))
        scores = self.run.scores.filter(trace__case__assignment__in=held)
        return dict(scores.values_list("rank", "trace__case__assignment__reviewer"))

    @cached_property
    def _judged(self) -> dict[int, Judged]:
        """Map the id of each of the log's cases that has verdicts to its rank and those verdicts."""
        given = Verdict.objects.filter(
            ~came_too_early(self.run.version), undone_at=None, case__dataset=self.run.study.dataset_id
        )
        own = self.run.scores.filter(trace__case=OuterRef("case"))
        rows = given.order_by("pk").values_list("case", Subquery(own.values("rank")), "reviewer", "kind")
        latest = defaultdict[tuple[int, int | None], dict[int, str]](dict)
        for case, rank, reviewer, kind in rows:
            latest[case, rank][reviewer] = kind
        return {case: Judged(rank, list(kinds.values())) for (case, rank), kinds in latest.items()}

    @cached_property
    def _reviewed(self) -> dict[int, str]:
        """Map rank to what its reviewers' latest verdicts come to."""
        return {rank: _joint_verdict(set(kinds)) for rank, kinds in self._judged.values() if rank}


def _joint_verdict(kinds: set[str]) -> str:
    """Combine reviewers' verdicts. One who is unsure contradicts nobody."""
    definite = kinds - {Verdict.Kind.UNSURE} or kinds
    return definite.pop() if len(definite) == 1 else "disputed"


def review_queue(
    member: Member, queue: Queue, state: str, search: str | None = None, rule: AppliedRule | None = None
) -> QuerySet[CaseScore]:
    """Return the queue's cases in a state that `Queue.in_state` takes, or those that meet a rule."""
    found = queue.in_state(state, rule).filter(cases.matching(member, search, trace="trace__"))
    return cases.exact_first(member, found, search, "trace__")
