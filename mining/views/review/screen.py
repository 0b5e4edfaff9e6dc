"""The physician's screen: one flagged case, a verdict, the next case."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import values_of
from mining.forms.review import VERDICT_CONTEXT, AssignForm, VerdictForm
from mining.models.anomaly import CaseScore, Reason
from mining.models.review import Assignment, Verdict
from mining.models.studies import Run
from mining.services import studies
from mining.services.review import queue, verdicts
from mining.services.review.queue import Queue
from mining.views.anomaly.panel import case_panel
from mining.views.lookups import results_or_404, trace_or_404


@member_view(Permission.REVIEW)
def next_case(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return _advance(member, results_or_404(member, run, "anomaly"))


@member_view(Permission.REVIEW, shows="A case under review")
def case(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    found, score = _score_or_404(member, run, pseudonym)
    patient, dataset = score.trace.case, found.study.dataset
    if request.method == "POST":
        if "skip" not in request.POST:
            verdicts.give(actor=member, case=patient, **values_of(VerdictForm(request.POST)))
        return _advance(member, found, after=score.rank)
    own = patient.verdicts.filter(reviewer=member.user_id).order_by("pk").last()
    context = _progress(member, found) | {
        **VERDICT_CONTEXT,
        "note": own.note if own else "",  # So that undoing a verdict does not lose what was typed.
        "verdicts": patient.verdicts.filter(undone_at=None).select_related("reviewer").order_by("-pk"),
        "accepted": set(dataset.acceptances.values_list("key", flat=True)),
        "findings": [(kind, others) for kind, others in studies.findings_on(patient, found) if others],
        "assign_form": AssignForm(None, member),
        "assignment": Assignment.objects.filter(case=patient, until=None).first(),
    }
    return render(request, "review/case.html", case_panel(member, found, score) | context)


@member_view(Permission.REVIEW)
def done(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    return render(request, "review/done.html", _progress(member, results_or_404(member, run, "anomaly")))


@member_view(Permission.REVIEW)
@require_POST
def undo(request: HttpRequest, member: Member, run: int, verdict: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    own = get_object_or_404(Verdict, pk=verdict, reviewer=member.user_id, case__dataset=found.study.dataset)
    verdicts.undo(actor=member, verdict=own)
    if found.version.traces.filter(case=own.case).exists():
        return redirect("review:case", member.hospital_id, run, own.case.pseudonym)
    return _advance(member, found)


@member_view(Permission.REVIEW)
@require_POST
def accept(request: HttpRequest, member: Member, run: int, reason: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    chosen = get_object_or_404(Reason, pk=reason, score__run=found)
    verdicts.accept(actor=member, dataset=found.study.dataset, key=chosen.key, title=chosen.title)
    messages.success(request, f"Accepted as harmless: {chosen.title}. The Review tab can take that back.")
    return _advance(member, found, after=chosen.score.rank - 1)


@member_view(Permission.ASSIGN_REVIEWS)
@require_POST
def assign(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    found, score = _score_or_404(member, run, pseudonym)
    reviewer = values_of(AssignForm(request.POST, member))["reviewer"]
    queue.assign(actor=member, cases=[score.trace.case], reviewer=reviewer)
    if reviewer and member.can(Permission.REVIEW):
        return _advance(member, found, after=score.rank)
    return redirect("review:overview", member.hospital_id, run)


def _score_or_404(member: Member, run: int, pseudonym: str) -> tuple[Run, CaseScore]:
    found = results_or_404(member, run, "anomaly")
    trace = trace_or_404(found.version, pseudonym)
    score = get_object_or_404(found.scores, trace=trace)
    score.trace = trace
    return found, score


def _advance(member: Member, run: Run, after: int = 0) -> HttpResponse:
    if following := queue.take_next(actor=member, run=run, after=after):
        return redirect("review:case", member.hospital_id, run.pk, following.pseudonym)
    return redirect("review:done", member.hospital_id, run.pk)


def _progress(member: Member, run: Run) -> dict[str, object]:
    last = verdicts.last_given(member, run.study.dataset)
    waiting = Queue(run).count_waiting()
    share_done = 1 - waiting / max(run.threshold.flagged, 1)
    return {"run": run, "waiting": waiting, "share_done": share_done, "last": last}
