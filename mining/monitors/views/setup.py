"""The pages that list monitors and set one up."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted, refusals_into
from mining.datasets.lookups import dataset_or_404
from mining.datasets.services import datasets
from mining.engines.time_units import SECOND
from mining.models.datasets import Dataset
from mining.models.monitors import Alert, Monitor
from mining.monitors.charts import lead_chart
from mining.monitors.forms import MonitorForm
from mining.monitors.lookups import monitor_or_404
from mining.monitors.services import alerts, choices, joining, setup, status


@member_view(Permission.SEE_IDENTITY)
def monitor_list(request: HttpRequest, member: Member) -> HttpResponse:
    context = {
        "monitors": [(it, alerts.counts(it), status.why_stopped(it)) for it in setup.monitors_of(member)],
        "logs": datasets.datasets_of(member).filter(kind=Dataset.Kind.LOG).defer("current__summary"),
    }
    return render(request, "monitor/list.html", context)


@member_view(Permission.MANAGE_DATA)
def new(request: HttpRequest, member: Member, dataset: int) -> HttpResponse:
    log = dataset_or_404(member, dataset, Dataset.Kind.LOG)
    initial = {
        "name": log.name,
        "run": choices.detectors_for(log).first(),
        "closing": choices.likely_closing(log),
    }
    return _form_page(request, member, Monitor(dataset=log), initial)


@member_view(Permission.MANAGE_DATA)
def change(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    found = monitor_or_404(member, monitor)
    initial = found.parameters | {"name": found.name, "run": found.run_id, "pathway": found.pathway_id}
    return _form_page(request, member, found, initial)


@member_view(Permission.SEE_IDENTITY)
def setup_page(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    found = monitor_or_404(member, monitor)
    context = {
        "monitor": found,
        "loss": status.why_stopped(found),
        "open_count": found.stays.filter(is_closed=False).count(),
        "shortfall": status.shortfall_of(found),
        "can_switch_on": not found.is_on and status.can_switch_on(found),
        "unlogged": joining.unlogged(found).count(),
        "successors": choices.successors_of(found),
        "events_url": request.build_absolute_uri(reverse("api:monitor_events", args=[found.pk])),
    }
    if summary := found.summary:
        titles = [(title, Alert.Source(source).label, cases) for title, source, cases in summary["titles"]]
        context |= {"lead_chart": lead_chart(summary), "titles": titles}
        context["median_lead"] = (summary["median_lead_seconds"] or 0) * SECOND
    return render(request, "monitor/setup.html", context)


@member_view(Permission.MANAGE_DATA)
@require_POST
def switch(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    setup.switch(actor=member, monitor=monitor_or_404(member, monitor), on="on" in request.POST)
    return redirect("monitor:setup", member.hospital_id, monitor)


@member_view(Permission.MANAGE_DATA)
@require_POST
def join(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    found = monitor_or_404(member, monitor)
    joining.join_now(actor=member, monitor=found, close_all="close_all" in request.POST)
    return redirect("monitor:setup", member.hospital_id, monitor)


@member_view(Permission.MANAGE_DATA)
@require_POST
def delete(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    found = monitor_or_404(member, monitor)
    setup.delete(actor=member, monitor=found)
    messages.success(request, f"Deleted “{found}”.")
    return redirect("monitor:list", member.hospital_id)


def _form_page(
    request: HttpRequest, member: Member, monitor: Monitor, initial: dict[str, Any]
) -> HttpResponse:
    form = MonitorForm(posted(request), dataset=monitor.dataset, initial=initial)
    if form.is_valid():
        with refusals_into(form):
            chosen = {name: form.cleaned_data[name] for name in ("name", "run", "pathway")}
            setup.configure(actor=member, monitor=monitor, parameters=form.checked, **chosen)
            messages.success(request, f"Saved “{monitor}”.")
            return redirect("monitor:setup", member.hospital_id, monitor.pk)
    return render(request, "monitor/form.html", {"monitor": monitor, "form": form})
