"""One patient of a monitor. For a physician this is also the screen on which alerts are reviewed."""

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.safestring import SafeString
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import values_of
from mining.cases.services import cases
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.stream import events_from
from mining.engines.pathways.document import from_document
from mining.engines.pathways.drawing.svg import HEAT
from mining.models.monitors import Alert, Monitor, Stay
from mining.models.review import Verdict
from mining.monitors.charts import patient_timeline
from mining.monitors.forms import AlertVerdictForm, SeenAlerts
from mining.monitors.lookups import monitor_or_404, stay_or_404
from mining.monitors.services import alerts, intake, setup, status, timelines
from mining.pathways.charts import WARM, plain_drawing
from mining.review.services import verdicts
from mining.review.views import answers
from mining.review.views.erased import explain_erasure

_unless_erased = explain_erasure("monitor:patient", "monitor:next", within="monitor")


@member_view(Permission.SEE_IDENTITY)
@_unless_erased
def patient(request: HttpRequest, member: Member, monitor: int, pseudonym: str) -> HttpResponse:
    stay = stay_or_404(member, monitor, pseudonym)
    recorded = events_from(timelines.renamed(timelines.all_reports(stay), stay.monitor.merged))
    events = cases.shown_events(member, recorded)
    raised = list(stay.alerts.select_related("acknowledged_by").order_by("since", "pk"))
    standing = [alert for alert in raised if alert.state == Alert.State.STANDING]
    marked = _marked(stay, standing, recorded)
    now = timezone.now()
    upcoming = {event.index for event in events if (cases.as_instant(event.at) or now) > now}
    context = {
        "monitor": stay.monitor,
        "stay": stay,
        "standing": standing,
        "earlier": [alert for alert in raised if alert not in standing],
        "newest": max((alert.pk for alert in raised), default=0),
        "events": events,
        "marked": marked,
        "upcoming": upcoming,
        "happened": [event for event in events if event.index not in upcoming],
        "timeline": patient_timeline(events, marked, now),
        "drawing": _drawing(stay),
        "not_watching": status.why_not_watching(stay.monitor),
        "now": now,
        **answers.answers_context(member, stay.case),
        "verdicts": verdicts.standing_on(stay.case),
    }
    if member.can(Permission.REVIEW):
        context["waiting"] = alerts.to_review(member, stay.monitor).count()
        kept = _own_verdicts(member, stay.monitor).filter(undone_at=None)
        context["last"] = kept.select_related("case").order_by("pk").last()
    return render(request, "monitor/patient.html", context)


@member_view(Permission.REVIEW)
def next_to_review(request: HttpRequest, member: Member, monitor: int) -> HttpResponse:
    answers.forget_skips(request)
    return _onwards(request, member, monitor_or_404(member, monitor))


@member_view(Permission.REVIEW)
@require_POST
@_unless_erased
def review(request: HttpRequest, member: Member, monitor: int, pseudonym: str) -> HttpResponse:
    if _is_gone(member, monitor) and (case := answers.shown_case(request, member)):
        answers.answer(request, member, case)
        messages.info(request, "That is saved with the case. The monitor has been deleted.")
        return redirect("home", member.hospital_id)
    stay = stay_or_404(member, monitor, pseudonym)
    if "skip" in request.POST:
        answers.skip(request, stay.case)
    else:
        alerts.review(actor=member, stay=stay, **values_of(AlertVerdictForm(request.POST)))
    answers.keep_note(request, member)
    return _onwards(request, member, stay.monitor)


@member_view(Permission.REVIEW)
@require_POST
@_unless_erased
def undo(request: HttpRequest, member: Member, monitor: int, verdict: int) -> HttpResponse:
    answers.keep_note(request, member)
    found = get_object_or_404(_own_verdicts(member, monitor_or_404(member, monitor)), pk=verdict)
    verdicts.undo(actor=member, verdict=found)
    return redirect("monitor:patient", member.hospital_id, monitor, found.case.pseudonym)


@member_view(Permission.REVIEW)
@require_POST
@_unless_erased
def acknowledge(request: HttpRequest, member: Member, monitor: int, pseudonym: str) -> HttpResponse:
    answers.keep_note(request, member)
    stay = stay_or_404(member, monitor, pseudonym)
    alerts.acknowledge_seen(actor=member, stay=stay, **values_of(SeenAlerts(request.POST)))
    messages.success(request, "Acknowledged.")
    if "board" in request.POST:
        return redirect("monitor:board", member.hospital_id, monitor)
    return redirect("monitor:patient", member.hospital_id, monitor, pseudonym)


@member_view(Permission.MANAGE_DATA)
@require_POST
@_unless_erased
def close(request: HttpRequest, member: Member, monitor: int, pseudonym: str) -> HttpResponse:
    stay = stay_or_404(member, monitor, pseudonym)
    intake.close_by_hand(actor=member, monitor=stay.monitor, stays=Stay.objects.filter(pk=stay.pk))
    messages.success(request, "The case is closed.")
    return redirect("monitor:board", member.hospital_id, monitor)


def _marked(stay: Stay, standing: list[Alert], recorded: list[Event]) -> set[int]:
    """Return the place among all the stay's events of the one that each alert is about."""
    places = {place for alert in standing for place in alert.events[:1]}
    if not stay.reading_count:
        return places
    own = {it for place, it in enumerate(timelines.events_of(stay, stay.monitor.merged)) if place in places}
    onsets = [
        (timelines.microseconds(it.since), it.title) for it in standing if it.source == Alert.Source.SERIES
    ]
    return {
        place
        for place, event in enumerate(recorded)
        if event in own or any(event.start == at and title.startswith(event.activity) for at, title in onsets)
    }


def _is_gone(member: Member, monitor: int) -> bool:
    return not setup.monitors_of(member).filter(pk=monitor).exists()


def _own_verdicts(member: Member, monitor: Monitor) -> QuerySet[Verdict]:
    """Return the member's verdicts, with undone ones, so that undoing twice is no error."""
    return Verdict.objects.filter(reviewer=member.user_id, case__stays__monitor=monitor)


def _onwards(request: HttpRequest, member: Member, monitor: Monitor) -> HttpResponse:
    waiting = alerts.to_review(member, monitor)[: len(answers.skipped(request)) + 1]
    if following := answers.first_in_turn(request, [stay.case for stay in waiting]):
        return redirect("monitor:patient", member.hospital_id, monitor.pk, following.pseudonym)
    messages.success(request, "Every alert has been reviewed.")
    return redirect("monitor:board", member.hospital_id, monitor.pk)


def _drawing(stay: Stay) -> SafeString | None:
    """Draw the patient's place, unless it was found in a version of the pathway that the monitor has left."""
    version = stay.monitor.pathway
    if not version or stay.standing.get("pathway") != version.pk:
        return None
    due = [it.step for it in stay.due if it.step is not None]
    here = (stay.standing["steps"], "the patient is here", HEAT[3])
    return plain_drawing(from_document(version.document), here, (due, "next", WARM))
