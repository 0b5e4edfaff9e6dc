"""An indicator's drivers, and the patients of one of their levels."""

from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.errors import Refusal
from careweb.pages import FilterForm, values_of
from mining.indicators.charts.funnel import funnel_chart
from mining.indicators.lookups import shown_or_404
from mining.indicators.services.delays import delays_of
from mining.indicators.services.drivers import Analysis
from mining.indicators.services.units import funnel_of
from mining.studies.lookups import newest_of_all_cases


class LevelForm(forms.Form):
    """A level is given by its place, since its value may identify a patient and so stays out of URLs."""

    factor = forms.CharField(required=False, strip=False)
    level = forms.IntegerField(required=False, min_value=0)
    is_unit = forms.BooleanField(required=False)


@member_view(Permission.SEE_RESULTS, shows="The drivers of an indicator")
def page(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    shown = shown_or_404(member, indicator)
    analysis = Analysis.shown_to(member, shown.indicator)
    try:
        funnel = funnel_of(analysis, request.GET.get("unit", ""))
    except Refusal as refusal:
        return render(request, "indicators/drivers.html", {"shown": shown, "refusal": refusal})
    patients = unit_patients = ""
    if member.can(Permission.SEE_IDENTITY):
        patients = reverse("indicator:driver_patients", args=[member.hospital_id, indicator])
        unit_patients = f"{patients}?{urlencode({'factor': funnel and funnel.key, 'is_unit': 'true'})}&level="
    context = {
        "shown": shown,
        "analysis": analysis,
        "delays": delays_of(analysis),
        "funnel": funnel,
        "funnel_chart": funnel and funnel_chart(funnel, unit_patients),
        "patients": patients,
        "unit_patients": unit_patients,
        "study": newest_of_all_cases(member, shown.indicator.dataset, "pathway"),
    }
    return render(request, "indicators/drivers.html", context)


@member_view(Permission.SEE_IDENTITY, shows="The patients of a driver")
def patient_list(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    shown, filters = shown_or_404(member, indicator), FilterForm(request)
    asked = values_of(LevelForm(request.GET))
    title, rows = Analysis.shown_to(member, shown.indicator).of_level(member, **asked)
    context = {"shown": shown, "title": title, "filters": filters, "page": filters.page_of(rows)}
    return render(request, "indicators/driver_patients.html", context)
