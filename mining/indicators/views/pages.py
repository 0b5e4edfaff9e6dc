"""The list of indicators, and an indicator's own page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining import features
from mining.indicators.charts import control_chart, marks_of
from mining.indicators.lookups import shown_or_404
from mining.indicators.services import readings


@member_view(Permission.SEE_RESULTS, shows="The indicators")
def indicator_list(request: HttpRequest, member: Member) -> HttpResponse:
    tiles = [(it, control_chart(it, small=True)) for it in readings.all_shown_to(member)]
    return render(request, "indicators/list.html", {"tiles": tiles})


@member_view(Permission.SEE_RESULTS, shows="An indicator")
def page(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    shown = shown_or_404(member, indicator)
    context = {"shown": shown, "control_chart": control_chart(shown, marks_of(member, shown))}
    return render(
        request, "indicators/page.html", context | features.page_context("indicator_context", member, shown)
    )
