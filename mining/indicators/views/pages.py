"""The lists of indicators, and an indicator's own page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining import features
from mining.datasets.lookups import log_or_404
from mining.datasets.services import datasets
from mining.indicators.charts.control import control_chart, marks_of
from mining.indicators.forms import ChangeForm, SendForm
from mining.indicators.lookups import shown_or_404
from mining.indicators.services import readings, suggestions
from mining.indicators.services.readings import Shown
from mining.models.datasets import Dataset
from mining.web.charts import Chart


@member_view(Permission.SEE_RESULTS, shows="The indicators")
def indicator_list(request: HttpRequest, member: Member) -> HttpResponse:
    tiles, logs = _tiles(member), list(datasets.datasets_of(member).filter(kind=Dataset.Kind.LOG))
    context = {"tiles": tiles, "logs": logs, "dataset": logs and logs[0]}
    if logs and not tiles:
        context["suggested"] = suggestions.suggested(logs[0], member)
    return render(request, "indicators/list.html", context)


@member_view(Permission.SEE_RESULTS, shows="A log's indicators")
def of_log(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = log_or_404(member, dataset)
    context = {"dataset": log, "tiles": _tiles(member, log), "suggested": suggestions.suggested(log, member)}
    return render(request, "indicators/of_log.html", context)


@member_view(Permission.SEE_RESULTS, shows="An indicator")
def page(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    shown = shown_or_404(member, indicator)
    link = (
        ""
        if shown.disclosure
        else f"{reverse('indicator:patients', args=[member.hospital_id, indicator])}?period="
    )
    context = {
        "shown": shown,
        "control_chart": control_chart(shown, marks_of(member, shown), link=link),
        "change_form": ChangeForm(),
        "send": SendForm(None, member),
    }
    return render(
        request, "indicators/page.html", context | features.page_context("indicator_context", member, shown)
    )


def _tiles(member: Member, log: Dataset | None = None) -> list[tuple[Shown, Chart]]:
    return [(it, control_chart(it, small=True)) for it in readings.all_shown_to(member, log)]
