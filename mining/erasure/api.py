"""Erasing a patient."""

from typing import Any

from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.services import erased_patients
from mining.erasure.services import requests
from mining.models.erasures import Erasure
from mining.web.api.resource import JobOut, Resource, operation


class PatientIdentifier(s.Serializer):
    identifier = s.CharField(max_length=500)


class NewErasure(PatientIdentifier):
    of = s.ChoiceField(
        ["patient", "stay"],
        required=False,
        help_text="Whose identifier it is. Needed if a patient and another patient's stay both have it.",
    )


class ErasureOut(JobOut):
    id = s.IntegerField()
    runs_emptied = s.IntegerField(
        allow_null=True, help_text="How many runs could not be computed again, once it is done."
    )


class Erasures(Resource):
    @operation(Permission.MANAGE_DATA, "Erase a patient", takes=NewErasure, gives=ErasureOut, status=202)
    def post(self, member: Member, body: dict[str, Any]) -> Erasure:
        """From every dataset, for good. Everyone else keeps their scores, verdicts and alerts.

        In a log that names each stay's patient, all their stays go, whichever identifier is given.

        Once the erasure's state is `done`, the patient is gone and every model has been refitted without
        them. If it fails, ask again.
        """
        if not (pseudonym := requests.patient_meant(member, body["identifier"], body.get("of", ""))):
            raise Http404
        return requests.ask_to_erase(actor=member, pseudonym=pseudonym)


class Readmission(Resource):
    @operation(Permission.MANAGE_DATA, "Allow new data on an erased patient", takes=PatientIdentifier)
    def post(self, member: Member, body: dict[str, Any]) -> None:
        """Until then, files and live events are taken in without them. Nothing that was erased comes back."""
        erased_patients.readmit(actor=member, pseudonym=member.hospital.pseudonym(body["identifier"]))


class OneErasure(Resource):
    @operation(Permission.MANAGE_DATA, "Follow an erasure", gives=ErasureOut, audited=False)
    def get(self, member: Member, id: int) -> Erasure:
        return get_object_or_404(requests.erasures_of(member), pk=id)


urlpatterns = [
    path("erasures/", Erasures.as_view(), name="erasures"),
    path("erasures/readmit/", Readmission.as_view(), name="readmit"),
    path("erasures/<int:id>/", OneErasure.as_view(), name="erasure"),
]
