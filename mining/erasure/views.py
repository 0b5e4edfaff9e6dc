"""The pages that erase a patient or a hospital."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted
from mining.datasets.services import erased_patients
from mining.erasure.services import hospitals, patients, requests
from mining.erasure.services.patient_index import PatientIndex

NOT_FOUND = (
    "No dataset of this hospital has a patient with that identifier. If a log has a case for each stay, try "
    "the stay’s."
)


class Confirmation(forms.Form):
    """A form that asks for a name to be typed, since an erasure cannot be undone."""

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
        help_text="Or a stay’s, as it stands in your files. The next page shows what would be erased.",
        widget=forms.TextInput({"autocomplete": "off"}),
    )


@member_view(Permission.MANAGE_DATA)
def choose(request: HttpRequest, member: Member) -> HttpResponse:
    form, erased = PatientForm(posted(request)), None
    unfinished = requests.erasures_of(member).exclude(pseudonym="")
    if form.is_valid():
        if pseudonym := requests.patient_to_erase(member, form.cleaned_data["identifier"]):
            if erasure := unfinished.filter(pseudonym=pseudonym).first():
                return redirect(erasure)
            return redirect("erase_patient", member.hospital_id, pseudonym)
        pseudonym = member.hospital.pseudonym(form.cleaned_data["identifier"])
        if not (erased := member.hospital.erased_patients.filter(pseudonym=pseudonym).first()):
            form.add_error("identifier", NOT_FOUND)
    return render(request, "erasure/choose.html", {"form": form, "unfinished": unfinished, "erased": erased})


@member_view(Permission.MANAGE_DATA)
@require_POST
def readmit(request: HttpRequest, member: Member, pseudonym: str) -> HttpResponse:
    erased_patients.readmit(actor=member, pseudonym=pseudonym)
    messages.success(request, "Files and live events can bring that patient in again.")
    return redirect("erase", member.hospital_id)


@member_view(Permission.MANAGE_DATA)
def patient(request: HttpRequest, member: Member, pseudonym: str) -> HttpResponse:
    index = PatientIndex(member.hospital)
    if (dataset := request.GET.get("case_in", "")).isdecimal():  # From the page of a case.
        case = get_object_or_404(index.cases, dataset=dataset, pseudonym=pseudonym)
        return redirect("erase_patient", member.hospital_id, member.hospital.pseudonym(index.name_of(case)))
    pseudonym = index.patient(pseudonym)
    impact = patients.impact_of(index, pseudonym)
    if not impact.cases:
        raise Http404
    member.patients_seen.update([pseudonym, *(case.pseudonym for case in impact.cases)])
    form = Confirmation(request, impact.identifier, "To confirm, type the patient’s identifier")
    if form.is_valid():
        return redirect(requests.ask_to_erase(actor=member, pseudonym=pseudonym))
    others = member.hospital.datasets.exclude(pk__in=[case.dataset_id for case in impact.cases]).order_by(
        "pk"
    )
    context = {"form": form, "impact": impact, "others": others, "namesakes": index.namesakes_of(pseudonym)}
    return render(request, "erasure/patient.html", context)


@member_view(Permission.MANAGE_DATA)
def follow(request: HttpRequest, member: Member, erasure: int) -> HttpResponse:
    found = get_object_or_404(requests.erasures_of(member), pk=erasure)
    if request.method == "POST":
        if found.pseudonym:
            requests.ask_to_erase(actor=member, pseudonym=found.pseudonym)
        return redirect(found)
    refits = found.refits.select_related("run__job", "run__study", "monitor__dataset").defer("run__summary")
    subjects = dict.fromkeys(filter(None, (it.run or it.monitor for it in refits.order_by("pk"))))
    context = {"erasure": found, "job": found.job, "refitted": list(subjects)}
    return render(request, "erasure/request.html", context)


@member_view(Permission.MANAGE_MEMBERS)
def hospital(request: HttpRequest, member: Member) -> HttpResponse:
    form = Confirmation(request, member.hospital.name, "To confirm, type the hospital’s name")
    if form.is_valid():
        hospitals.erase_hospital(actor=member)
        messages.success(request, "The hospital is closed, and its data are being erased.")
        return redirect("start")
    return render(request, "erasure/hospital.html", {"form": form})
