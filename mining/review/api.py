"""The review queue and verdicts."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.anomaly.api import ScoreOut, with_reasons
from mining.cases.api.cases import NamedCase
from mining.cases.api.criteria import CriteriaListField
from mining.cases.lookups import unblinded_log
from mining.datasets.lookups import log_or_404
from mining.models.anomaly import CaseScore, Reason
from mining.models.datasets import Trace, of_hospital
from mining.models.review import Acceptance, ReviewRule, Verdict
from mining.models.studies import Run
from mining.review.forms import MAX_NOTE_LENGTH
from mining.review.lookups import error_group_or_404, own_verdict_or_404, rule_or_404
from mining.review.services import assigning, learning, recording_errors, rules, under_review, verdicts
from mining.review.services.queue import STATES, Queue, review_queue
from mining.studies.lookups import results_or_404
from mining.web.api.resource import Resource, operation


class QueueQuery(s.Serializer):
    state = s.ChoiceField([*STATES, "reviewed", "outside", "all"], default="waiting")
    rule = s.IntegerField(required=False, help_text="Only the cases that meet this review rule.")


class QueuedOut(ScoreOut):
    rules = s.SerializerMethodField(help_text="The names of the review rules that it meets.")

    def get_rules(self, score: CaseScore) -> list[str]:
        if "queue" not in self.context:
            self.context["queue"] = Queue(score.run, self.context["member"])
        return [it.rule.name for it in self.context["queue"].rules_met(score.rank)]


class NextCase(s.Serializer):
    pseudonym = s.CharField(allow_null=True, help_text="Null when the queue is clear.")


class LessonOut(s.Serializer):
    title = s.CharField(help_text="A kind of reason.")
    change = s.FloatField(help_text="From -1 to 1. Above 0, its cases come sooner.")


class LearningOut(s.Serializer):
    learns = s.BooleanField(help_text="Whether verdicts reorder the queue.")
    lessons = LessonOut(many=True, read_only=True)


class UnderReviewOut(s.Serializer):
    run = s.IntegerField(source="pk")
    study = s.IntegerField(source="study_id")
    cohort = s.IntegerField(source="cohort.id", allow_null=True, help_text="Null for the whole log.")


class VerdictIn(s.Serializer):
    pseudonym = s.CharField(max_length=14)
    kind = s.ChoiceField(Verdict.Kind.choices)
    note = s.CharField(max_length=MAX_NOTE_LENGTH, allow_blank=True, default="")


class VerdictOut(NamedCase):
    id = s.IntegerField()
    kind = s.ChoiceField(Verdict.Kind.choices)
    reviewer = s.CharField()
    created_at = s.SerializerMethodField(help_text="Null for a researcher.")
    note = s.SerializerMethodField(help_text="Null for a researcher.")

    def get_created_at(self, verdict: Verdict) -> datetime | None:
        """One on a monitor's alert is given during the stay, and so dates it."""
        return verdict.created_at if self.context["member"].can(Permission.SEE_IDENTITY) else None

    def get_note(self, verdict: Verdict) -> str | None:
        return verdict.note if self.context["member"].can(Permission.SEE_IDENTITY) else None


class AssignmentIn(s.Serializer):
    pseudonyms = s.ListField(child=s.CharField(max_length=14), min_length=1, max_length=10_000)
    reviewer = s.IntegerField(allow_null=True, help_text="A physician's member id, or null to unassign.")


class AcceptanceOut(s.Serializer):
    id = s.IntegerField(read_only=True)
    key = s.CharField(max_length=2000, help_text="A reason's key.")
    title = s.CharField(read_only=True)
    accepted_by = s.CharField(read_only=True)


class RuleIn(s.Serializer):
    name = s.CharField(max_length=100)
    criteria = CriteriaListField(help_text="A case must meet all of them.")


class RuleOut(s.Serializer):
    id = s.IntegerField(source="rule.pk")
    dataset = s.IntegerField(source="rule.dataset_id")
    name = s.CharField(source="rule.name")
    criteria = CriteriaListField()
    text = s.CharField(help_text="The criteria in words.")
    cases = s.IntegerField(allow_null=True, help_text="In the log's current version. Null while paused.")
    problem = s.CharField(help_text="Why the rule is paused, if it is.")


class Rules(Resource):
    @operation(Permission.SEE_RESULTS, "A log's review rules", gives=RuleOut, paged=True)
    def get(self, member: Member, id: int) -> list[rules.AppliedRule]:
        """A researcher gets none that asks for an hour, a weekday, or a period other than whole quarters."""
        return rules.applied_to(log_or_404(member, id).version, member)

    @operation(Permission.ASSIGN_REVIEWS, "Add a review rule", takes=RuleIn, gives=RuleOut, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> rules.AppliedRule:
        """The cases that meet it join the queue of each of the log's anomaly runs at once."""
        rule = rules.save(actor=member, rule=ReviewRule(dataset=log_or_404(member, id)), **body)
        return rules.AppliedRule(rule, rule.dataset.version)


class OneRule(Resource):
    @operation(Permission.SEE_RESULTS, "A review rule", gives=RuleOut)
    def get(self, member: Member, id: int) -> rules.AppliedRule:
        rule = rule_or_404(member, id)
        return rules.AppliedRule(rule, rule.dataset.version)

    @operation(Permission.ASSIGN_REVIEWS, "Change a review rule", takes=RuleIn, gives=RuleOut)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> rules.AppliedRule:
        rule = rules.save(actor=member, rule=rule_or_404(member, id), **body)
        return rules.AppliedRule(rule, rule.dataset.version)

    @operation(Permission.ASSIGN_REVIEWS, "Delete a review rule")
    def delete(self, member: Member, id: int) -> None:
        """Verdicts on its cases stay."""
        rules.delete(actor=member, rule=rule_or_404(member, id))


class ErrorGroupOut(s.Serializer):
    key, title = s.CharField(), s.CharField()
    advice = s.CharField(help_text="How to fix it.")
    cases = s.IntegerField()


class RecordingErrors(Resource):
    @operation(
        Permission.SEE_RESULTS, "A run's errors of recording, by cause", gives=ErrorGroupOut, paged=True
    )
    def get(self, member: Member, id: int) -> list[recording_errors.ErrorGroup]:
        """The commonest first. Only a run that has a priority looks for them."""
        return recording_errors.groups_of(results_or_404(member, id, "anomaly"))


class CasesWithError(Resource):
    @operation(Permission.SEE_RESULTS, "The cases with one error of recording", gives=NamedCase, paged=True)
    def get(self, member: Member, id: int, key: str) -> QuerySet[Trace]:
        run = results_or_404(member, id, "anomaly")
        return recording_errors.traces_with(member, run, error_group_or_404(run, key))


class QueueOfRun(Resource):
    @operation(Permission.SEE_RESULTS, "A run's review queue", query=QueueQuery, gives=QueuedOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> QuerySet[CaseScore]:
        run_queue = Queue(results_or_404(member, id, "anomaly"), member)
        rule = next((it for it in run_queue.rules if it.rule.pk == query.get("rule")), None)
        if "rule" in query and not rule:
            raise s.ValidationError({"rule": "The log has no such review rule."})
        return with_reasons(review_queue(member, run_queue, query["state"], rule=rule))

    @operation(Permission.REVIEW, "Take the next case to review", gives=NextCase)
    def post(self, member: Member, id: int) -> dict[str, str | None]:
        """It is held for ten minutes, so that colleagues get others."""
        case = assigning.take_next(actor=member, run=results_or_404(member, id, "anomaly"))
        return {"pseudonym": case.pseudonym if case else None}


class LearningOfRun(Resource):
    @operation(Permission.SEE_RESULTS, "What verdicts have taught a run's queue", gives=LearningOut)
    def get(self, member: Member, id: int) -> Queue:
        return Queue(results_or_404(member, id, "anomaly"))

    @operation(
        Permission.REVIEW, "Switch learning from verdicts on or off", takes=LearningOut, gives=LearningOut
    )
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Queue:
        """It holds for every run of the study. Only a run that ranks by priority learns."""
        run = results_or_404(member, id, "anomaly")
        learning.switch(actor=member, run=run, learns=body["learns"])
        return Queue(run)


class RunsUnderReview(Resource):
    @operation(Permission.SEE_RESULTS, "A log's runs under review", gives=UnderReviewOut, paged=True)
    def get(self, member: Member, id: int) -> list[Run]:
        """Their queues are on physicians' home pages: one for the whole log, and one for each cohort."""
        return under_review.runs(member, log_or_404(member, id))


class UnderReview(Resource):
    @operation(Permission.SEE_RESULTS, "Send a study's cases for review")
    def put(self, member: Member, id: int) -> None:
        """This run's study takes the place of any other on the same log or cohort."""
        under_review.send(actor=member, run=results_or_404(member, id, "anomaly"))

    @operation(Permission.SEE_RESULTS, "Withdraw a study's cases from review")
    def delete(self, member: Member, id: int) -> None:
        under_review.withdraw(actor=member, run=results_or_404(member, id, "anomaly"))


class Verdicts(Resource):
    @operation(Permission.SEE_RESULTS, "A log's verdicts", gives=VerdictOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[Verdict]:
        """Each reviewer's latest on each case. A researcher gets none on patients who are still in care."""
        standing = verdicts.standing(unblinded_log(member, id)).select_related("case", "reviewer")
        in_the_log = Exists(Trace.objects.filter(case=OuterRef("case")))
        return standing if member.can(Permission.SEE_IDENTITY) else standing.filter(in_the_log)

    @operation(Permission.REVIEW, "Give a verdict", takes=VerdictIn, gives=VerdictOut, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Verdict:
        case = get_object_or_404(unblinded_log(member, id).cases, pseudonym=body["pseudonym"])
        return verdicts.give(actor=member, case=case, kind=body["kind"], note=body["note"])


class OneVerdict(Resource):
    @operation(Permission.REVIEW, "Undo a verdict of your own")
    def delete(self, member: Member, id: int) -> None:
        verdicts.undo(actor=member, verdict=own_verdict_or_404(member, id))


def physician(member: Member, id: int | None) -> Member | None:
    """Return the colleague whom a request's `reviewer` names."""
    physicians = {it.pk: it for it in member.hospital.members_who_can(Permission.REVIEW)}
    if id not in (None, *physicians):
        raise s.ValidationError({"reviewer": "That is no physician of this hospital."})
    return None if id is None else physicians[id]


class Assignments(Resource):
    @operation(Permission.ASSIGN_REVIEWS, "Assign cases", takes=AssignmentIn)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> None:
        cases = list(log_or_404(member, id).cases.filter(pseudonym__in=body["pseudonyms"]))
        if len(cases) < len(set(body["pseudonyms"])):
            raise s.ValidationError({"pseudonyms": "The log lacks some of these cases."})
        assigning.assign(actor=member, cases=cases, reviewer=physician(member, body["reviewer"]))


class Acceptances(Resource):
    @operation(Permission.SEE_RESULTS, "Deviations accepted as harmless", gives=AcceptanceOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[Acceptance]:
        return unblinded_log(member, id).acceptances.select_related("accepted_by").order_by("pk")

    @operation(
        Permission.REVIEW,
        "Accept a deviation as harmless",
        takes=AcceptanceOut,
        gives=AcceptanceOut,
        status=201,
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Acceptance:
        log = unblinded_log(member, id)
        reasons = Reason.objects.filter(score__run__study__in=log.studies.all(), key=body["key"])
        if not (reason := reasons.first()):
            raise s.ValidationError({"key": "No study of this log has such a reason."})
        return verdicts.accept(actor=member, dataset=log, key=reason.key, title=reason.title)


class OneAcceptance(Resource):
    @operation(Permission.REVIEW, "Put a deviation back in the queue")
    def delete(self, member: Member, id: int) -> None:
        acceptance = get_object_or_404(Acceptance, of_hospital(member.hospital), pk=id)
        verdicts.revoke(actor=member, acceptance=acceptance)


urlpatterns = [
    path("runs/<int:id>/queue/", QueueOfRun.as_view(), name="queue"),
    path("runs/<int:id>/learning/", LearningOfRun.as_view(), name="learning"),
    path("runs/<int:id>/under-review/", UnderReview.as_view(), name="under_review"),
    path("logs/<int:id>/under-review/", RunsUnderReview.as_view(), name="runs_under_review"),
    path("logs/<int:id>/verdicts/", Verdicts.as_view(), name="verdicts"),
    path("verdicts/<int:id>/", OneVerdict.as_view(), name="verdict"),
    path("logs/<int:id>/assignments/", Assignments.as_view(), name="assignments"),
    path("runs/<int:id>/recording-errors/", RecordingErrors.as_view(), name="recording_errors"),
    path(
        "runs/<int:id>/recording-errors/<slug:key>/cases/", CasesWithError.as_view(), name="cases_with_error"
    ),
    path("logs/<int:id>/rules/", Rules.as_view(), name="rules"),
    path("rules/<int:id>/", OneRule.as_view(), name="rule"),
    path("logs/<int:id>/acceptances/", Acceptances.as_view(), name="acceptances"),
    path("acceptances/<int:id>/", OneAcceptance.as_view(), name="acceptance"),
]
