"""The physician's screen: one flagged case, a verdict, the next case.

A colleague may delete the run while its screen is open. What is sent from it then still reaches the case.
"""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import values_of
from mining.anomaly.lookups import score_or_404
from mining.anomaly.views.panel import case_panel
from mining.cases.services import blinding
from mining.models.anomaly import Reason
from mining.models.datasets import Case
from mining.models.review import Assignment
from mining.models.studies import Run
from mining.review.forms import AssignForm
from mining.review.lookups import own_verdict_or_404
from mining.review.services import assigning, under_review, verdicts
from mining.review.services.queue import Queue
from mining.review.views import answers, assigned
from mining.review.views.erased import explain_erasure
from mining.studies.lookups import results_or_404
from mining.studies.services import studies

_unless_erased = explain_erasure("review:case", "review:next", within="run")


@member_view(Permission.REVIEW)
def next_case(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    answers.forget_skips(request)
    return _advance(request, member, results_or_404(member, run, "anomaly"))


@member_view(Permission.REVIEW, shows="A case under review")
@_unless_erased
def case(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    if request.method == "POST":
        patient = _answered_case(request, member, run, pseudonym)
        answers.answer(request, member, patient)
        return _advance_from(request, member, run, patient)
    found, score = score_or_404(member, run, pseudonym)
    patient, dataset = score.trace.case, found.study.dataset
    findings = studies.findings_on(patient, found, member=member, leave_out="log_patterns")
    run_queue = Queue(found)
    context = _progress(member, run_queue) | {
        "rules_met": run_queue.rules_met(score.rank),
        **answers.answers_context(member, patient),
        "verdicts": patient.verdicts.filter(undone_at=None).select_related("reviewer").order_by("-pk"),
        "accepted": set(dataset.acceptances.values_list("key", flat=True)),
        "findings": [(kind, others) for kind, others in findings if others],
        "assign_form": AssignForm(None, member),
        "assignment": Assignment.objects.filter(case=patient, until=None).first(),
    }
    panel = case_panel(member, found, score, is_brief=True, miss=answers.miss_of(patient))
    return render(request, "review/case.html", panel | context)


@member_view(Permission.REVIEW)
def done(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    run_queue = Queue(results_or_404(member, run, "anomaly"))
    return render(request, "review/done.html", _progress(member, run_queue))


@member_view(Permission.REVIEW)
@require_POST
@_unless_erased
def undo(request: HttpRequest, member: Member, run: int, verdict: int) -> HttpResponse:
    answers.keep_note(request, member)
    own = own_verdict_or_404(member, verdict)
    blinding.check(member, own.case.dataset)
    verdicts.undo(actor=member, verdict=own)
    found = under_review.finished_runs(member).filter(pk=run).first()
    if found and found.version.traces.filter(case=own.case).exists():
        return redirect("review:case", member.hospital_id, run, own.case.pseudonym)
    return _advance(request, member, found) if found else assigned.to_case(member, own.case)


@member_view(Permission.REVIEW)
@require_POST
@_unless_erased
def accept(request: HttpRequest, member: Member, run: int, reason: int) -> HttpResponse:
    answers.keep_note(request, member)
    chosen = Reason.objects.filter(pk=reason, score__run__in=Run.objects.filter(pk=run)).first()
    if not chosen and (patient := answers.shown_case(request, member)):
        messages.warning(request, "Nothing was accepted, because the study has changed. Your note is kept.")
        return assigned.to_case(member, patient)
    found = results_or_404(member, run, "anomaly")
    if not chosen:
        raise Http404
    verdicts.accept(actor=member, dataset=found.study.dataset, key=chosen.key, title=chosen.title)
    messages.success(request, f"Accepted as harmless: {chosen.title}. The Review tab can take that back.")
    return _advance(request, member, found, after=chosen.score.rank - 1)


@member_view(Permission.ASSIGN_REVIEWS)
@require_POST
@_unless_erased
def assign(request: HttpRequest, member: Member, run: int, pseudonym: str) -> HttpResponse:
    patient = _answered_case(request, member, run, pseudonym)
    answers.keep_note(request, member)
    reviewer = values_of(AssignForm(request.POST, member))["reviewer"]
    assigning.assign(actor=member, cases=[patient], reviewer=reviewer)
    if reviewer and member.can(Permission.REVIEW):
        messages.success(request, f"Handed over to {reviewer.user}.")
        return _advance_from(request, member, run, patient)
    return redirect("review:overview", member.hospital_id, run)


def _answered_case(request: HttpRequest, member: Member, run: int, pseudonym: str) -> Case:
    shown = answers.shown_case(request, member)
    if shown and shown.pseudonym == pseudonym:
        return shown
    return score_or_404(member, run, pseudonym)[1].trace.case


def _advance_from(request: HttpRequest, member: Member, run: int, case: Case) -> HttpResponse:
    if found := under_review.finished_runs(member).filter(pk=run).first():
        rank = found.scores.filter(trace__case=case).values_list("rank", flat=True).first()
        return _advance(request, member, found, after=rank or 0)
    messages.info(request, "That is saved with the case. The study that you were reviewing is gone.")
    return redirect("home", member.hospital_id)


def _advance(request: HttpRequest, member: Member, run: Run, after: int = 0) -> HttpResponse:
    if following := assigning.take_next(actor=member, run=run, after=after, skipped=answers.skipped(request)):
        return redirect("review:case", member.hospital_id, run.pk, following.pseudonym)
    return redirect("review:done", member.hospital_id, run.pk)


def _progress(member: Member, run_queue: Queue) -> dict[str, object]:
    run = run_queue.run
    last = verdicts.last_given(member, run.study.dataset)
    waiting, learnt = run_queue.count_waiting(), run_queue.lessons_of(last.case) if last else []
    share_done = 1 - waiting / max(run_queue.size, 1)
    return {
        "run": run,
        "queue": run_queue,
        "waiting": waiting,
        "share_done": share_done,
        "last": last,
        "learnt": learnt,
    }
