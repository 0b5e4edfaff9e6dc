"""A log's steps and activity settings."""

from typing import Any

from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.api.uploads import UploadOut
from mining.datasets.lookups import log_or_404
from mining.datasets.services.logs import activity_edits
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.steps import Step, count_steps
from mining.engines.logs.activities.settings import ActivitySettings
from mining.models.uploads import Upload
from mining.web.api.resource import Resource, operation


class MemberActivity(s.Serializer):
    name = s.CharField()
    cases = s.IntegerField()
    events = s.IntegerField()


class StepOut(MemberActivity):
    members = MemberActivity(many=True, help_text="The recorded activities in it.")


class ActivityDocument(s.Serializer):
    settings = s.DictField(help_text="As `careweb activities` writes them. Empty for none.")


class Steps(Resource):
    @operation(Permission.SEE_RESULTS, "A log's activities as grouped", gives=StepOut, paged=True)
    def get(self, member: Member, id: int) -> list[Step]:
        version = log_or_404(member, id).version
        return count_steps(version, settings_of(version))


class Settings(Resource):
    @operation(Permission.MANAGE_DATA, "A log's activity settings", gives=ActivityDocument)
    def get(self, member: Member, id: int) -> dict[str, object]:
        return {"settings": settings_of(log_or_404(member, id).version).as_json()}

    @operation(
        Permission.MANAGE_DATA, "Save activity settings", takes=ActivityDocument, gives=UploadOut, status=202
    )
    def post(self, member: Member, id: int, body: dict[str, Any]) -> Upload:
        """Makes a new version. Researchers see the groups' names. Gives an upload, to ask for until done."""
        dataset = log_or_404(member, id)
        return activity_edits.save(
            actor=member, dataset=dataset, settings=ActivitySettings.checked(body["settings"])
        )


class Proposal(Resource):
    @operation(Permission.MANAGE_DATA, "The activity settings that Careweb proposes", gives=ActivityDocument)
    def get(self, member: Member, id: int) -> dict[str, object]:
        return {"settings": activity_edits.proposal(member, log_or_404(member, id).version).as_json()}


urlpatterns = [
    path("logs/<int:id>/steps/", Steps.as_view(), name="steps"),
    path("logs/<int:id>/activities/", Settings.as_view(), name="activity_settings"),
    path("logs/<int:id>/activities/proposal/", Proposal.as_view(), name="activity_proposal"),
]
