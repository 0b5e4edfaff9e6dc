"""The files, codes and patients of a set of claims."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from rest_framework import serializers as s

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.datasets.lookups import dataset_or_404
from mining.datasets.services import claims
from mining.datasets.services.patient_claims import ClaimRecord, records_of
from mining.models.datasets import Dataset
from mining.models.patterns import ClaimsFile
from mining.web.api.resource import Resource, operation


class ClaimsFileOut(s.Serializer):
    id = s.IntegerField()
    kind = s.CharField()
    rows = s.IntegerField(source="row_count")


class CodeQuery(s.Serializer):
    of = s.ChoiceField(["diagnoses", "drugs"], default="diagnoses")
    text = s.CharField(max_length=100, default="", help_text="The start of a code, or words of its name.")


class CodeOut(s.Serializer):
    code, name = s.CharField(), s.CharField(source="label")
    records = s.IntegerField(help_text="At or below the code.")


class ClaimOut(s.Serializer):
    day = s.IntegerField(help_text="Since the patient's first record.")
    on = s.DateField(allow_null=True, help_text="Null for a researcher.")
    code, name = s.CharField(), s.CharField()
    quantity = s.IntegerField(allow_null=True, help_text="Null for a diagnosis.")


class Files(Resource):
    @operation(Permission.SEE_RESULTS, "The tables in a set of claims", gives=ClaimsFileOut, paged=True)
    def get(self, member: Member, id: int) -> QuerySet[ClaimsFile]:
        return _claims(member, id).version.claims_files.defer("table").order_by("pk")


class OneFile(Resource):
    @operation(Permission.MANAGE_DATA, "Take a table out of a set of claims")
    def delete(self, member: Member, id: int, file: int) -> None:
        files = _claims(member, id).claims_files.defer("table")
        claims.remove_file(actor=member, file=get_object_or_404(files, pk=file))


class Codes(Resource):
    @operation(Permission.RUN_STUDIES, "Search for codes", query=CodeQuery, gives=CodeOut, paged=True)
    def get(self, member: Member, id: int, query: dict[str, Any]) -> list[object]:
        return getattr(claims.open_catalogues(_claims(member, id).version), query["of"]).search(query["text"])


class Patient(Resource):
    @operation(Permission.SEE_RESULTS, "A patient's claims", gives=ClaimOut, paged=True)
    def get(self, member: Member, id: int, pseudonym: str) -> list[ClaimRecord]:
        case = get_object_or_404(_claims(member, id).cases, pseudonym=pseudonym)
        member.patients_seen.add(case.pseudonym)
        return records_of(member, case)


def _claims(member: Member, pk: int) -> Dataset:
    return dataset_or_404(member, pk, Dataset.Kind.CLAIMS)


urlpatterns = [
    path("claims/<int:id>/files/", Files.as_view(), name="claims_files"),
    path("claims/<int:id>/files/<int:file>/", OneFile.as_view(), name="claims_file"),
    path("claims/<int:id>/codes/", Codes.as_view(), name="codes"),
    path("claims/<int:id>/patients/<slug:pseudonym>/", Patient.as_view(), name="claims_patient"),
]
