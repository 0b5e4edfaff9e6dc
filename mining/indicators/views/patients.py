"""The patients behind an indicator: their list, its export, and sending the misses for review."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import download, values_of
from mining.engines.words import counted
from mining.indicators.forms import PatientFilter, SendForm
from mining.indicators.lookups import indicator_or_404, shown_or_404
from mining.indicators.services import patients


@member_view(Permission.SEE_IDENTITY, shows="The patients of an indicator")
def patient_list(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    shown, filters = shown_or_404(member, indicator), PatientFilter(request)
    listing = filters.listing(member, shown.indicator)
    context = {
        "shown": shown,
        "filters": filters,
        "page": filters.page_of(listing),
        "misses": listing.miss_count,
        "send": SendForm(None, member),
    }
    return render(request, "indicators/patients.html", context)


@member_view(Permission.SEE_IDENTITY, shows="The patients of an indicator")
def export(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    found = indicator_or_404(member, indicator)
    return download(
        PatientFilter(request).listing(member, found).as_csv(), found.name, "csv", "text/csv; charset=utf-8"
    )


@member_view(Permission.ASSIGN_REVIEWS)
@require_POST
def send(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    found = indicator_or_404(member, indicator)
    if count := patients.send_misses(
        actor=member, indicator=found, **values_of(SendForm(request.POST, member))
    ):
        messages.success(
            request, f"Sent {counted(count, 'case')} for review. Physicians find theirs on the home page."
        )
    else:
        messages.info(
            request, "No case was sent: each miss has a verdict, is assigned, or is still in a monitor."
        )
    return redirect(found)
