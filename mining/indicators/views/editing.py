"""Making, changing and deleting indicators, and marking changes in practice."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted, refusals_into, values_of
from mining.datasets.lookups import log_or_404
from mining.engines.indicators.definition import Indicator
from mining.engines.words import counted
from mining.indicators.charts.control import control_chart
from mining.indicators.forms import ChangeForm, IndicatorForm, LimitForm
from mining.indicators.lookups import indicator_or_404
from mining.indicators.services import indicators, readings, suggestions
from mining.indicators.services.measuring import definition_of
from mining.models.indicators import SavedIndicator


@member_view(Permission.SEE_RESULTS)
def new(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    """Show an empty form, or one filled in with the suggestion that the address names."""
    log, name = log_or_404(member, dataset), request.GET.get("suggested")
    start = next((it for it in suggestions.suggested(log) if it.name == name), None) if name else None
    # A name that is left empty follows the limit, if that is changed.
    title = start.name if start and start.name != start.definition.measure.name else ""
    return _edit(
        request, member, SavedIndicator(dataset=log, name=title), start.definition if start else None
    )


@member_view(Permission.SEE_RESULTS)
def change(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    found = indicator_or_404(member, indicator)
    return _edit(request, member, found, definition_of(found))


@member_view(Permission.SEE_RESULTS)
@require_POST
def accept(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    made = suggestions.accept(
        actor=member, log=log_or_404(member, dataset), names=request.POST.getlist("names")
    )
    messages.success(request, f"Added {counted(len(made), 'indicator')}.")
    return redirect("indicator:of_log", member.hospital_id, dataset)


@member_view(Permission.SEE_RESULTS)
@require_POST
def from_limit(request: HttpRequest, member: Member) -> HttpResponse:
    asked = values_of(LimitForm(request.POST))
    log = log_or_404(member, asked["log"]) if asked["log"] else None
    return redirect(suggestions.from_limit(actor=member, limit=asked["limit"], log=log))


@member_view(Permission.SEE_RESULTS)
@require_POST
def delete(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    found = indicator_or_404(member, indicator)
    indicators.delete(actor=member, indicator=found)
    messages.success(request, f"Deleted the indicator “{found}”.")
    return redirect("indicator:list", member.hospital_id)


@member_view(Permission.SEE_IDENTITY)
@require_POST
def mark(request: HttpRequest, member: Member, indicator: int) -> HttpResponse:
    found, asked = indicator_or_404(member, indicator), values_of(ChangeForm(request.POST))
    if "remove" in request.POST:
        indicators.unmark_change(actor=member, indicator=found, day=asked["day"])
    else:
        indicators.mark_change(actor=member, indicator=found, **asked)
    return redirect(found)


def _edit(
    request: HttpRequest, member: Member, indicator: SavedIndicator, start: Indicator | None
) -> HttpResponse:
    """Show or save the form. It also posts itself for its preview."""
    form = IndicatorForm(posted(request), member, indicator.dataset, indicator.name, start)
    context = {"dataset": indicator.dataset, "indicator": indicator, "form": form}
    if "preview" in request.POST:
        if form.is_valid():
            with refusals_into(form):
                shown = readings.preview(member, indicator, form.definition)
                context |= {"shown": shown, "chart": control_chart(shown, small=True)}
        return render(request, "indicators/preview.html", context)
    if form.is_valid():
        with refusals_into(form):
            name = form.cleaned_data["name"]
            return redirect(
                indicators.save(actor=member, indicator=indicator, name=name, definition=form.definition)
            )
    return render(request, "indicators/form.html", context)
