from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted
from mining.services.erasure import hospitals, patients, requests


class Confirmation(forms.Form):
    """What cannot be undone takes more than a click."""

    typed = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, request: HttpRequest, expected: str, label: str) -> None:
        super().__init__(posted(request))
        self.expected, self.fields["typed"].label = expected, label

    def clean_typed(self) -> None:
        if self.cleaned_data["typed"] != self.expected.strip():
            raise forms.ValidationError("That is not the same. Nothing was erased.")


class PatientForm(forms.Form):
    identifier = forms.CharField(
        label="Patient’s identifier",
        help_text="As it stands in your files. The next page shows what would be erased.",
        widget=forms.TextInput({"autocomplete": "off"}),
    )


@member_view(Permission.MANAGE_DATA)
def choose(request: HttpRequest, member: Member) -> HttpResponse:
    form = PatientForm(posted(request))
    if form.is_valid():
        pseudonym = member.hospital.pseudonym(form.cleaned_data["identifier"])
        if patients.cases_of(member.hospital, pseudonym).exists():
            return redirect("erase_patient", member.hospital_id, pseudonym)
        form.add_error("identifier", "No dataset of this hospital has a patient with that identifier.")
    unfinished = requests.erasures_of(member).exclude(pseudonym="")
    return render(request, "erasure/choose.html", {"form": form, "unfinished": unfinished})


@member_view(Permission.MANAGE_DATA)
def patient(request: HttpRequest, member: Member, pseudonym: str) -> HttpResponse:
    reach = patients.reach_of(member.hospital, pseudonym)
    if not reach.cases:
        raise Http404
    form = Confirmation(request, reach.cases[0].identifier, "To confirm, type the patient’s identifier")
    if form.is_valid():
        return redirect(requests.ask_to_erase(actor=member, pseudonym=pseudonym))
    return render(request, "erasure/patient.html", {"form": form, "reach": reach})


@member_view(Permission.MANAGE_DATA)
def follow(request: HttpRequest, member: Member, erasure: int) -> HttpResponse:
    found = get_object_or_404(requests.erasures_of(member), pk=erasure)
    return render(request, "erasure/request.html", {"erasure": found, "job": found.job})


@member_view(Permission.MANAGE_MEMBERS)
def hospital(request: HttpRequest, member: Member) -> HttpResponse:
    form = Confirmation(request, member.hospital.name, "To confirm, type the hospital’s name")
    if form.is_valid():
        hospitals.erase_hospital(actor=member)
        messages.success(request, "The hospital is erased.")
        return redirect("start")
    return render(request, "erasure/hospital.html", {"form": form})


urlpatterns = [
    path("", choose, name="erase"),
    path("patients/<slug:pseudonym>/", patient, name="erase_patient"),
    path("requests/<int:erasure>/", follow, name="erasure"),
    path("hospital/", hospital, name="erase_hospital"),
]
