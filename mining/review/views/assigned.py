"""The review screen that needs no study: for a physician's assigned cases, and any that they choose."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.anomaly.views.panel import case_panel
from mining.cases.services import blinding, cases
from mining.cases.views.chart import chart_context
from mining.datasets.lookups import dataset_or_404, latest_version_or_404
from mining.models.datasets import Case
from mining.models.review import Assignment, Verdict
from mining.review.services import assigned, verdicts
from mining.review.services.queue import Queue
from mining.review.views import answers
from mining.review.views.erased import explain_erasure

_unless_erased = explain_erasure(
    "review:assigned_case", "review:assigned", within="dataset", next_is_within=False
)


@member_view(Permission.REVIEW)
def next_case(request: HttpRequest, member: Member) -> HttpResponse:
    answers.forget_skips(request)
    return _advance(request, member)


@member_view(Permission.REVIEW, shows="A case under review")
@_unless_erased
def case(request: HttpRequest, member: Member, dataset: int, pseudonym: str) -> HttpResponse:
    log = dataset_or_404(member, dataset)
    patient = get_object_or_404(log.cases, pseudonym=pseudonym)
    if request.method == "POST":
        is_assigned = Assignment.objects.filter(case=patient, reviewer=member, until=None).exists()
        answers.answer(request, member, patient)
        # A case that the physician chose has no next one. Its screen shows the verdict, and can undo it.
        return (
            _advance(request, member) if is_assigned or "skip" in request.POST else to_case(member, patient)
        )
    blinding.check(member, log)
    score = assigned.score_of(member, patient)
    context = answers.answers_context(member, patient) | {
        "waiting": len(assigned.waiting(member)),
        "last": verdicts.last_given(member, log),
        "rules_met": Queue(score.run).rules_met(score.rank) if score else [],
        "verdicts": verdicts.standing_on(patient),
    }
    miss = answers.miss_of(patient)
    shown = (
        case_panel(member, score.run, score, is_brief=True, miss=miss)
        if score
        else _events(member, patient, miss)
    )
    return render(request, "review/assigned.html", shown | context)


@member_view(Permission.REVIEW)
@require_POST
@_unless_erased
def undo(request: HttpRequest, member: Member, dataset: int, verdict: int) -> HttpResponse:
    log = dataset_or_404(member, dataset)
    answers.keep_note(request, member)
    own = get_object_or_404(Verdict, pk=verdict, reviewer=member.user_id, case__dataset=log)
    verdicts.undo(actor=member, verdict=own)
    return to_case(member, own.case)


def to_case(member: Member, case: Case) -> HttpResponse:
    """Redirect to this screen, which can show any case of a log."""
    if not case.traces.exists():
        return redirect("home", member.hospital_id)
    return redirect("review:assigned_case", member.hospital_id, case.dataset_id, case.pseudonym)


def _advance(request: HttpRequest, member: Member) -> HttpResponse:
    if following := answers.first_in_turn(request, assigned.waiting(member)):
        return to_case(member, following)
    messages.success(request, "No case that is assigned to you is waiting.")
    return redirect("home", member.hospital_id)


def _events(member: Member, case: Case, miss: str) -> dict[str, object]:
    version = latest_version_or_404(case)
    trace = version.traces.get(case=case)
    events = cases.shown_trace(member, version, trace)
    return chart_context(version, trace, events, cases.shown_attributes(member, case.dataset, trace), miss)
