from django import forms
from django.db.models import Func, IntegerField
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit.models import Entry
from careweb.pages import FilterForm


class TrailFilter(FilterForm):
    kind = forms.ChoiceField(choices=[("", "Everything"), *Entry.Kind.choices], required=False)
    actor = forms.CharField(label="Person's address", required=False)
    patient = forms.CharField(label="Patient's identifier or pseudonym", required=False)


@member_view(Permission.READ_AUDIT, shows="The audit trail")
def trail(request: HttpRequest, member: Member) -> HttpResponse:
    filters = TrailFilter(request)
    entries = member.hospital.audit_entries.order_by("-id")
    if kind := filters.value("kind"):
        entries = entries.filter(kind=kind)
    if actor := filters.value("actor"):
        entries = entries.filter(actor__icontains=actor)
    if patient := filters.value("patient"):
        entries = entries.filter(patients__overlap=[member.hospital.pseudonym(patient), patient.upper()])
    patient_count = Func("patients", function="cardinality", output_field=IntegerField())
    page = filters.page_of(entries.defer("patients").annotate(patient_count=patient_count))
    return render(request, "audit/trail.html", {"filters": filters, "page": page})
