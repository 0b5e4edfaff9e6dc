"""The ward board and the list of a monitor's alerts."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import FilterForm
from mining.monitors.lookups import monitor_or_404
from mining.monitors.services import alerts, status


@member_view(Permission.SEE_IDENTITY)
@require_GET
def board(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    found = monitor_or_404(member, monitor)
    counts = alerts.counts(found)
    stays = alerts.with_missed_limits(alerts.in_care(member, found))
    context = {
        "monitor": found,
        "counts": counts,
        "page": FilterForm(request).page_of(stays, counts["in_care"]),
        "not_watching": status.why_not_watching(found),
        "shortfall": status.shortfall_of(found),
        "is_behind": alerts.is_behind(found),
        "now": timezone.now(),
    }
    response = render(request, "monitor/board.html", context)
    if request.headers.get("HX-Request"):
        alerts.thin_audit_entry(member, request.path)
    return response


@member_view(Permission.SEE_IDENTITY)
@require_POST
def find(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    stays = monitor_or_404(member, monitor).stays.exclude(started_at=None)
    pseudonym = member.hospital.pseudonym(request.POST.get("case", "").strip())
    if stays.filter(case__pseudonym=pseudonym).exists():
        return redirect("monitor:patient", member.hospital_id, monitor, pseudonym)
    messages.warning(request, "This monitor has no events of a case with that identifier.")
    return redirect("monitor:board", member.hospital_id, monitor)


@member_view(Permission.SEE_IDENTITY)
def alert_list(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    found, filters = monitor_or_404(member, monitor), FilterForm(request)
    context = {
        "monitor": found,
        "filters": filters,
        "page": filters.page_of(alerts.alerts_of(member, found)),
        "waiting": alerts.to_review(member, found).count(),
    }
    return render(request, "monitor/alerts.html", context)
