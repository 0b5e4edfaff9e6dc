"""Blind labelling rounds."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.cases.api.cases import EventOut
from mining.labels.api.labels import LabelIn
from mining.labels.forms import MAX_PER_STRATUM
from mining.labels.lookups import rater_or_404, sampled_or_404
from mining.labels.services import labels, rounds
from mining.models.labels import Label, Round
from mining.studies.lookups import results_or_404
from mining.web.api.resource import Resource, operation


class RaterOut(s.Serializer):
    name = s.CharField(source="user.name")
    started, finished = s.BooleanField(), s.BooleanField()


class RoundOut(s.Serializer):
    id = s.IntegerField()
    name = s.CharField()
    log = s.IntegerField(source="dataset_id")
    cases = s.SerializerMethodField(help_text="As drawn, and so the last number that a rater has.")
    raters = RaterOut(many=True)

    def get_cases(self, round: Round) -> int:
        return max((len(rater.order) for rater in round.raters.all()), default=0)


class NewRound(s.Serializer):
    run = s.IntegerField(help_text="The anomaly run whose flags it is drawn by.")
    name = s.CharField(max_length=100)
    flagged, unflagged = (s.IntegerField(min_value=1, max_value=MAX_PER_STRATUM) for _ in range(2))
    raters = s.ListField(child=s.IntegerField(), min_length=1, max_length=100, help_text="Member ids.")


class RoundDeletion(s.Serializer):
    colleagues_answers = s.IntegerField(
        min_value=0,
        default=0,
        help_text="How many answers by others may go with it. A refusal gives the number.",
    )


class AgreementOut(s.Serializer):
    raters = s.CharField()
    cases = s.IntegerField()
    observed = s.FloatField()
    kappa = s.FloatField(allow_null=True)


class BlindCase(s.Serializer):
    attributes = s.DictField(child=s.CharField())
    events = EventOut(many=True)


class Answer(s.Serializer):
    anomalous = s.BooleanField(allow_null=True, help_text="Null for “cannot tell”.")
    kind = s.ChoiceField(Label.Kind.choices, allow_blank=True, default="")


class Rounds(Resource):
    @operation(Permission.ANNOTATE, "Labelling rounds", gives=RoundOut, paged=True)
    def get(self, member: Member) -> QuerySet[Round]:
        return rounds.rounds_of(member).prefetch_related("raters__user")

    @operation(Permission.ANNOTATE, "Draw a labelling round", takes=NewRound, gives=RoundOut, status=201)
    def post(self, member: Member, body: dict[str, Any]) -> Round:
        run = results_or_404(member, body["run"], "anomaly")
        raters = list(member.hospital.members_who_can(Permission.ANNOTATE).filter(pk__in=body["raters"]))
        if len(raters) < len(set(body["raters"])):
            raise s.ValidationError({"raters": "Each must be a physician or admin of this hospital."})
        body.update(run=run, raters=raters)
        return rounds.create_round(actor=member, **body)


class RoundById(Resource):
    @operation(Permission.ANNOTATE, "Delete a labelling round", query=RoundDeletion)
    def delete(self, member: Member, id: int, query: dict[str, Any]) -> None:
        """With its answers. A rater must first finish."""
        rounds.delete_round(actor=member, round=get_object_or_404(rounds.rounds_of(member), pk=id), **query)


class Start(Resource):
    @operation(Permission.ANNOTATE, "Start labelling blind")
    def post(self, member: Member, id: int) -> None:
        """The log's results and labels are refused to you, here and in the pages, until you finish."""
        rounds.start(actor=member, rater=rater_or_404(member, id))


class Finish(Resource):
    @operation(Permission.ANNOTATE, "Finish labelling")
    def post(self, member: Member, id: int) -> None:
        rounds.finish(actor=member, rater=rater_or_404(member, id))


class Cases(Resource):
    @operation(Permission.ANNOTATE, "A case to label blind", gives=BlindCase)
    def get(self, member: Member, id: int, number: int) -> dict[str, object]:
        """Numbered from 1, in your own order. Numbers never change.

        That of a patient who has been erased, or has come into care, is refused.
        """
        rater = rater_or_404(member, id, number)
        rounds.check_in_progress(rater)
        _, _, events, attributes = rounds.blinded_case(
            member, rater.round, rounds.case_by_number(rater, number).pk
        )
        return {"attributes": dict(attributes), "events": events}

    @operation(Permission.ANNOTATE, "Answer on a case", takes=Answer)
    def put(self, member: Member, id: int, number: int, body: dict[str, Any]) -> None:
        rounds.answer(actor=member, rater=rater_or_404(member, id, number), number=number, **body)


class Agreement(Resource):
    @operation(Permission.ANNOTATE, "How far a round's raters agree", gives=AgreementOut, paged=True)
    def get(self, member: Member, id: int) -> list[dict[str, object]]:
        round = get_object_or_404(rounds.rounds_of(member), pk=id)
        rounds.check_may_see_answers(member, round)
        return [
            {"raters": who, **it._asdict()} for who, it in labels.answers_in(round.dataset, round).agreement()
        ]


class Adjudication(LabelIn):
    adjudicate = None


class Adjudications(Resource):
    @operation(Permission.ANNOTATE, "Adjudicate a case of a round", takes=Adjudication)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> None:
        round, case = sampled_or_404(member, id, body["pseudonym"])
        origin = Label.Origin.ADJUDICATION
        answer = {"anomalous": body["anomalous"], "kind": body["kind"]}
        labels.annotate(actor=member, case=case, **answer, origin=origin, round=round)


urlpatterns = [
    path("rounds/", Rounds.as_view(), name="rounds"),
    path("rounds/<int:id>/", RoundById.as_view(), name="round"),
    path("rounds/<int:id>/start/", Start.as_view(), name="start_round"),
    path("rounds/<int:id>/finish/", Finish.as_view(), name="finish_round"),
    path("rounds/<int:id>/cases/<int:number>/", Cases.as_view(), name="round_case"),
    path("rounds/<int:id>/agreement/", Agreement.as_view(), name="agreement"),
    path("rounds/<int:id>/adjudications/", Adjudications.as_view(), name="adjudications"),
]
