from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from careweb.accounts import members
from careweb.accounts.access import member_view, signed_in_user
from careweb.accounts.forms import HospitalForm, HospitalSettingsForm
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted


def start(request: HttpRequest) -> HttpResponse:
    memberships = list(signed_in_user(request).memberships.select_related("hospital"))
    return redirect(memberships[0].hospital) if len(memberships) == 1 else redirect("hospitals")


def hospitals(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    form = HospitalForm(posted(request))
    if form.is_valid():
        values = form.cleaned_data
        member = members.add_hospital(founder=user, name=values["hospital_name"], timezone=values["timezone"])
        messages.success(request, f"Added {member.hospital}.")
        return redirect(member.hospital)
    context = {
        "memberships": user.memberships.select_related("hospital").order_by("hospital__name"),
        "form": form if members.may_add_hospitals(user) else None,
    }
    return render(request, "accounts/hospitals.html", context)


@member_view(Permission.MANAGE_MEMBERS)
def hospital_settings(request: HttpRequest, member: Member) -> HttpResponse:
    hospital = member.hospital
    required = hospital.requires_two_factor
    initial = {"hospital_name": hospital.name, "timezone": hospital.timezone, "requires_two_factor": required}
    form = HospitalSettingsForm(posted(request), initial=initial)
    if form.is_valid():
        values = form.cleaned_data
        members.change_hospital(actor=member, name=values["hospital_name"], timezone=values["timezone"])
        if values["requires_two_factor"] != required:
            members.require_two_factor(actor=member, required=not required)
        kept = " Logs already imported keep the times that they were read with."
        messages.success(request, "Saved." + kept * ("timezone" in form.changed_data))
        return redirect("people", hospital.pk)
    return render(request, "accounts/hospital_settings.html", {"form": form})
