"""Blind labelling rounds."""

from collections.abc import Sequence
from random import SystemRandom

import numpy as np
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.cases.services import blinding, cases
from mining.cases.services.cases import ShownEvent
from mining.cases.services.recorded import recorded_trace
from mining.engines.words import counted
from mining.labels.services import labels
from mining.models.datasets import Case, Trace, Version, of_hospital
from mining.models.labels import Label, Rater, Round, SampledCase
from mining.models.monitors import Stay
from mining.models.studies import Run

_random = SystemRandom()


class NoAnswerNeeded(Refusal):
    def __init__(self, round: Round, why: str) -> None:
        super().__init__(f"That patient {why}, and needs no answer. The others keep their numbers.")
        self.url = reverse("labels:label", args=[round.dataset.hospital_id, round.pk])
        self.action = "Go on labelling"


def rounds_of(member: Member) -> QuerySet[Round]:
    return Round.objects.filter(of_hospital(member.hospital)).select_related("dataset").order_by("-pk")


def strata_of(run: Run) -> list[NDArray[np.int64]]:
    """Return the flagged and the unflagged ranks that a round draws from, without patients in care."""
    in_care = Stay.objects.filter(monitor__dataset=run.study.dataset_id, is_closed=False).values("case")
    left_out = list(run.scores.filter(trace__case__in=in_care).values_list("rank", flat=True))
    ranks = np.setdiff1d(np.arange(1, run.version.case_count + 1), left_out, assume_unique=True)
    return np.split(ranks, [int(ranks.searchsorted(run.threshold.flagged, "right"))])


@transaction.atomic
def create_round(
    *, actor: Member, run: Run, name: str, flagged: int, unflagged: int, raters: Sequence[Member]
) -> Round:
    """Draw a random sample of flagged and of unflagged cases, for raters to label blind.

    Without unflagged cases, what the detector missed could not be counted.
    """
    actor.require(Permission.ANNOTATE)
    strata = strata_of(run)
    samples = [
        stratum[_random.sample(range(len(stratum)), min(wanted, len(stratum)))].tolist()
        for stratum, wanted in zip(strata, (flagged, unflagged), strict=True)
    ]
    if not any(samples):
        raise Refusal("Every patient of this study is in care, so none can be labelled blind.")
    round = run.study.dataset.rounds.create(
        version=run.version, name=name, stratum_sizes=list(map(len, strata))
    )
    sample = SampledCase.objects.bulk_create(
        SampledCase(round=round, case_id=case, stratum=stratum)
        for stratum, ranks in enumerate(samples)
        for case in run.scores.filter(rank__in=ranks).values_list("trace__case", flat=True)
    )
    for rater in raters:
        round.raters.create(user=rater.user, order=_random.sample([it.case_id for it in sample], len(sample)))
    trail.changed(actor, f"Began the labelling round “{name}”, of {len(sample)} cases")
    return round


@transaction.atomic
def delete_round(*, actor: Member, round: Round, colleagues_answers: int = 0) -> None:
    """Delete a round, unless it holds more answers by others than the actor knows of."""
    actor.require(Permission.ANNOTATE)
    list(round.raters.select_for_update())  # An answer holds its rater's row, so none can slip in.
    check_may_see_answers(actor, round)
    count, authors = answers_by_others(actor, round)
    if count > colleagues_answers:
        raise Refusal(
            f"“{round}” now holds {counted(count, 'answer')} by {authors}. Nothing was deleted. "
            "To delete these too, ask again with that number."
        )
    trail.changed(actor, f"Deleted the labelling round “{round}”, with {counted(count, 'answer')} by others")
    round.delete()


def answers_by_others(member: Member, round: Round) -> tuple[int, str]:
    """Return how many answers colleagues have given in the round, and their names."""
    given = set(round.labels.exclude(author=member.user_id).values_list("case", "author", "author__name"))
    return len(given), " and ".join(sorted({name for _, _, name in given}))


def drawn_counts(round: Round) -> list[int]:
    """Count the cases drawn from each stratum."""
    return [round.sample.filter(stratum=stratum).count() for stratum in range(len(round.stratum_sizes))]


def monitored_cases(round: Round) -> set[int]:
    """Return the keys of sampled cases whose alerts a rater may have seen.

    These are in care, or have been alerted on since the draw.
    """
    watched = Q(is_closed=False) | Q(alerts__changed_at__gte=round.created_at)
    return set(
        Stay.objects.filter(watched, case__in=round.sample.values("case")).values_list("case", flat=True)
    )


def offered_cases(rater: Rater) -> dict[int, int]:
    """Return the keys, by number, of the cases that the rater can still judge blind."""
    monitored = monitored_cases(rater.round)
    return {number: case for number, case in rater.cases.items() if case not in monitored}


def case_by_number(rater: Rater, number: int) -> Case:
    if not (case := Case.objects.filter(pk=rater.order[number - 1]).first()):
        raise NoAnswerNeeded(rater.round, "has been erased")
    if case.pk in monitored_cases(rater.round):
        raise NoAnswerNeeded(rater.round, "has come into care since the round was drawn")
    return case


def answers_of(rater: Rater) -> dict[int, bool | None]:
    """Return the rater's answers by case key. None is "cannot tell"."""
    return dict(labels_of(rater).values_list("case", "anomalous"))


def labels_of(rater: Rater) -> QuerySet[Label]:
    """Return all that the rater has answered, the oldest first."""
    own = rater.round.labels.filter(author=rater.user_id).exclude(origin=Label.Origin.ADJUDICATION)
    return own.order_by("pk")


@transaction.atomic
def start(*, actor: Member, rater: Rater) -> None:
    if Rater.objects.filter(pk=rater.pk, started=False, finished=False).update(started=True):
        trail.changed(actor, f"Started labelling blind in “{rater.round}”")


@transaction.atomic
def answer(*, actor: Member, rater: Rater, number: int, anomalous: bool | None, kind: str = "") -> None:
    if not (latest := Rater.objects.select_for_update().filter(pk=rater.pk).first()):
        raise Refusal("This round has been deleted.")
    check_in_progress(latest)
    case = case_by_number(rater, number)
    origin = Label.Origin.SEEN if case.verdicts.filter(reviewer=actor.user).exists() else Label.Origin.BLIND
    labels.annotate(actor=actor, case=case, anomalous=anomalous, kind=kind, origin=origin, round=rater.round)


@transaction.atomic
def finish(*, actor: Member, rater: Rater) -> None:
    if Rater.objects.filter(pk=rater.pk, finished=False).update(finished=True):
        trail.changed(actor, f"Finished labelling in “{rater.round}”")


def blinded_case(
    member: Member, round: Round, case: int
) -> tuple[Version, Trace, list[ShownEvent], list[tuple[str, str]]]:
    """Return what is shown of a case, with no identifier or date that a rater might recall."""
    trace = round.version.traces.select_related("case").get(case=case)
    member.patients_seen.add(trace.case.pseudonym)
    recorded = recorded_trace(round.version, trace)  # A rater needs every result.
    version, trace = (round.version.whole, recorded) if recorded else (round.version, trace)
    events = cases.shown_trace(member, version, trace, identified=False)
    return version, trace, events, cases.shown_attributes(member, round.dataset, trace, identified=False)


def check_in_progress(rater: Rater) -> None:
    if rater.finished:
        raise Refusal("You have finished this round, and may have seen the scores since. Your answers stand.")
    if not rater.started:
        raise Refusal("Start the round first.")


def check_may_see_answers(member: Member, round: Round) -> None:
    blinding.check(member, round.dataset)
    if round.pk in blinding.rounds_to_do(member):
        raise blinding.Blinded(round)
