"""Blind labelling rounds."""

from collections.abc import Sequence
from random import SystemRandom

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.engines.errors import Refusal
from mining.models.datasets import Case, Trace
from mining.models.studies import Run
from mining.models.truth import Label, Rater, Round, SampledCase
from mining.services import cases
from mining.services.cases import ShownEvent
from mining.services.logs.storage import events_of
from mining.services.truth import blinding, labels

_random = SystemRandom()


class ErasedCase(Refusal):
    def __init__(self, round: Round) -> None:
        super().__init__("That patient has been erased, and needs no answer. The others keep their numbers.")
        self.address = reverse("truth:label", args=[round.dataset.hospital_id, round.pk])
        self.action = "Go on labelling"


def rounds_of(member: Member) -> QuerySet[Round]:
    return Round.objects.filter(dataset__hospital=member.hospital).select_related("dataset").order_by("-pk")


@transaction.atomic
def create_round(
    *, actor: Member, run: Run, name: str, flagged: int, unflagged: int, raters: Sequence[Member]
) -> Round:
    """Unflagged cases are drawn too: without them, what the detector missed cannot be counted."""
    actor.require(Permission.ANNOTATE)
    ranks = range(1, run.version.case_count + 1)
    strata = [ranks[: run.threshold.flagged], ranks[run.threshold.flagged :]]
    drawn = [
        rank
        for stratum, wanted in zip(strata, (flagged, unflagged), strict=True)
        for rank in _random.sample(stratum, min(wanted, len(stratum)))
    ]
    round = run.study.dataset.rounds.create(
        version=run.version, name=name, stratum_sizes=list(map(len, strata))
    )
    sample = SampledCase.objects.bulk_create(
        SampledCase(round=round, case_id=case, stratum=int(rank in strata[1]))
        for case, rank in run.scores.filter(rank__in=drawn).values_list("trace__case", "rank")
    )
    for rater in raters:
        round.raters.create(user=rater.user, order=_random.sample([it.case_id for it in sample], len(sample)))
    trail.changed(actor, f"Began the labelling round “{name}”, of {len(sample)} cases")
    return round


def case_numbered(rater: Rater, number: int) -> Case:
    if case := Case.objects.filter(pk=rater.order[number - 1]).first():
        return case
    raise ErasedCase(rater.round)


def answers_of(rater: Rater) -> dict[int, bool | None]:
    """By case key. None is "cannot tell"."""
    own = rater.round.labels.filter(author=rater.user_id).exclude(origin=Label.Origin.ADJUDICATION)
    return dict(own.order_by("pk").values_list("case", "anomalous"))


@transaction.atomic
def start(*, actor: Member, rater: Rater) -> None:
    if Rater.objects.filter(pk=rater.pk, started=False, finished=False).update(started=True):
        trail.changed(actor, f"Started labelling blind in “{rater.round}”")


@transaction.atomic
def answer(*, actor: Member, rater: Rater, number: int, anomalous: bool | None) -> None:
    check_under_way(Rater.objects.select_for_update().get(pk=rater.pk))
    case = case_numbered(rater, number)
    origin = Label.Origin.SEEN if case.verdicts.filter(reviewer=actor.user).exists() else Label.Origin.BLIND
    labels.annotate(actor=actor, case=case, anomalous=anomalous, origin=origin, round=rater.round)


@transaction.atomic
def finish(*, actor: Member, rater: Rater) -> None:
    if Rater.objects.filter(pk=rater.pk, finished=False).update(finished=True):
        trail.changed(actor, f"Finished labelling in “{rater.round}”")


def bare_case(
    member: Member, round: Round, case: int
) -> tuple[Trace, list[ShownEvent], list[tuple[str, str]]]:
    """Its events and attributes, with no identifier or date by which a rater might recall it from a list."""
    trace = round.version.traces.select_related("case").get(case=case)
    member.patients_seen.add(trace.case.pseudonym)
    events = cases.shown_events(member, events_of(trace, round.version.vocabulary), identified=False)
    return trace, events, cases.shown_attributes(member, round.dataset, trace, identified=False)


def check_under_way(rater: Rater) -> None:
    if rater.finished:
        raise Refusal("You have finished this round, and may have seen the scores since. Your answers stand.")
    if not rater.started:
        raise Refusal("Start the round first.")


def check_may_see_answers(member: Member, round: Round) -> None:
    blinding.check(member, round.dataset)
    if round.pk in blinding.rounds_to_do(member):
        raise blinding.Blinded(round)
