"""Actions, their notes, and their indicators before and after."""

from typing import Any, get_args

from django.db.models import QuerySet
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from careweb.accounts.models import Member
from mining.actions.lookups import action_or_404
from mining.actions.services import actions, effects
from mining.actions.services.actions import MAX_CASES, MAX_TEXT, MAX_TITLE, PERMISSION
from mining.cases.lookups import unblinded_log
from mining.cases.services import cases
from mining.engines.indicators.before_after import Verdict
from mining.engines.time_units import SECOND
from mining.models.actions import Action
from mining.web.api.resource import Resource, operation

MAX_ID = 2**63 - 1


class ActionIn(s.Serializer):
    title = s.CharField(max_length=MAX_TITLE, help_text="What will be done. Name no patient in it.")
    cause = s.CharField(max_length=MAX_TEXT, required=False, allow_blank=True)
    owner = s.IntegerField(required=False, max_value=MAX_ID, help_text="A member's id. By default, yours.")
    due_on = s.DateField()
    started_on = s.DateField(required=False, help_text="By default, today.")
    indicator = s.IntegerField(required=False, allow_null=True, max_value=MAX_ID)
    pseudonyms = s.ListField(
        child=s.CharField(), required=False, max_length=MAX_CASES, help_text="Its cases."
    )


class ActionOut(s.Serializer):
    id = s.IntegerField()
    log = s.IntegerField(source="dataset_id")
    title = s.CharField()
    cause = s.CharField()
    owner = s.IntegerField(source="owner_id", allow_null=True)
    owner_name = s.CharField(help_text="Empty if it needs a new owner.")
    started_on, due_on, closed_on = s.DateField(), s.DateField(), s.DateField(allow_null=True)
    is_overdue = s.BooleanField()
    indicator = s.IntegerField(source="indicator_id", allow_null=True)
    pseudonyms = s.SerializerMethodField()

    def get_pseudonyms(self, action: Action) -> list[str]:
        for case in action.cases.all():
            cases.name_of(self.context["member"], case)  # For the audit trail.
        return sorted(case.pseudonym for case in action.cases.all())


class ActionNoteIn(s.Serializer):
    text = s.CharField(max_length=MAX_TEXT)


class ActionNoteOut(ActionNoteIn):
    event = s.CharField(help_text="What happened. Empty for a plain note.")
    author = s.CharField(allow_null=True)
    created_at = s.DateTimeField()


class ActionSide(s.Serializer):
    value = s.SerializerMethodField(help_text="A fraction, a count, or the median period's time in seconds.")
    words, span = s.CharField(), s.CharField()
    patients = s.IntegerField()

    def get_value(self, side: Any) -> float:
        return side.value / SECOND if side.periods[0].quantiles else side.value


class ActionEffect(s.Serializer):
    conclusion = s.ChoiceField(get_args(Verdict), source="verdict")
    sentence = s.CharField()
    before, after = ActionSide(allow_null=True), ActionSide(allow_null=True)


class WholeAction(ActionOut):
    notes = ActionNoteOut(many=True)
    effect = s.SerializerMethodField(help_text="Null until it is closed, and without an indicator.")

    @extend_schema_field(ActionEffect(allow_null=True))
    def get_effect(self, action: Action) -> dict[str, Any] | None:
        ((_, effect),) = effects.with_effects(self.context["member"], [action])
        return ActionEffect(effect).data if effect else None


class ActionQuery(s.Serializer):
    open = s.BooleanField(
        required=False, allow_null=True, default=None, help_text="Only open or closed ones."
    )
    mine = s.BooleanField(required=False, help_text="Only those that you own.")


class ActionClosing(s.Serializer):
    closed_on = s.DateField(required=False, help_text="When it was done. By default, today.")


def _saved(member: Member, action: Action, body: dict[str, Any]) -> Action:
    log = action.dataset
    if "owner" in body:
        body["owner"] = member.hospital.members.filter(pk=body["owner"]).first()
    if body.get("indicator") is not None:
        body["indicator"] = log.indicators.filter(pk=body["indicator"]).first()
        if not body["indicator"]:
            raise s.ValidationError({"indicator": "That is no indicator of this log."})
    if (pseudonyms := body.pop("pseudonyms", None)) is not None:
        body["cases"] = list(log.cases.filter(pseudonym__in=pseudonyms))
        if len(body["cases"]) < len(set(pseudonyms)):
            raise s.ValidationError({"pseudonyms": "The log lacks some of these cases."})
    names = ("title", "cause", "owner", "started_on", "due_on", "indicator")
    return actions.save(actor=member, action=action, **{it: getattr(action, it) for it in names} | body)


class Actions(Resource):
    @operation(PERMISSION, "The hospital's actions", query=ActionQuery, gives=ActionOut, paged=True)
    def get(self, member: Member, query: dict[str, Any]) -> QuerySet[Action]:
        """Open ones first, by due date. A blind rater gets none of the log that they are labelling."""
        rows = actions.actions_of(member).prefetch_related("cases")
        if query["open"] is not None:
            rows = rows.filter(closed_on__isnull=query["open"])
        return rows.filter(owner=member) if query.get("mine") else rows


class ActionsOfLog(Resource):
    @operation(PERMISSION, "Open an action", takes=ActionIn, gives=WholeAction, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Action:
        action = Action(dataset=unblinded_log(member, id), owner=member, started_on=timezone.localdate())
        return _saved(member, action, body)


class OneAction(Resource):
    @operation(PERMISSION, "An action, with its notes and its effect", gives=WholeAction)
    def get(self, member: Member, id: int) -> Action:
        return action_or_404(member, id)

    @operation(PERMISSION, "Change an action", takes=ActionIn, gives=WholeAction)
    def patch(self, member: Member, id: int, body: dict[str, Any]) -> Action:
        """What is replaced stays in its notes."""
        return _saved(member, action_or_404(member, id), body)


class Notes(Resource):
    @operation(PERMISSION, "Add a note to an action", takes=ActionNoteIn, gives=WholeAction, status=201)
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Action:
        actions.add_note(actor=member, action=(action := action_or_404(member, id)), text=body["text"])
        return action


class Closed(Resource):
    @operation(PERMISSION, "Close an action", takes=ActionClosing, gives=WholeAction)
    def put(self, member: Member, id: int, body: dict[str, Any]) -> Action:
        """The indicator's baseline stays, until someone marks a change in practice on it."""
        actions.close(actor=member, action=(action := action_or_404(member, id)), day=body.get("closed_on"))
        return action

    @operation(PERMISSION, "Reopen an action")
    def delete(self, member: Member, id: int) -> None:
        actions.reopen(actor=member, action=action_or_404(member, id))


urlpatterns = [
    path("actions/", Actions.as_view(), name="actions"),
    path("logs/<int:id>/actions/", ActionsOfLog.as_view(), name="actions_of_log"),
    path("actions/<int:id>/", OneAction.as_view(), name="action"),
    path("actions/<int:id>/notes/", Notes.as_view(), name="action_notes"),
    path("actions/<int:id>/closed/", Closed.as_view(), name="action_closed"),
]
