from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import posted, refusals_into, values_of
from mining.cases.services import blinding
from mining.cases.views.chart import chart_context
from mining.labels.forms import AnswerForm, DeleteRoundForm, RoundForm
from mining.labels.lookups import rater_or_404, sampled_or_404
from mining.labels.services import labels, rounds
from mining.labels.views.labels import answers_context
from mining.models.labels import Label, Round
from mining.studies.lookups import results_or_404


@member_view(Permission.ANNOTATE)
def new_round(request: HttpRequest, member: Member, run: int) -> HttpResponse:
    found = results_or_404(member, run, "anomaly")
    form = RoundForm(posted(request), member=member, run=found)
    if form.is_valid():
        with refusals_into(form):
            return redirect(rounds.create_round(actor=member, run=found, **form.cleaned_data))
    return render(request, "labels/new_round.html", {"run": found, "form": form})


@member_view(Permission.ANNOTATE, shows="A labelling round")
def round_page(request: HttpRequest, member: Member, round: int) -> HttpResponse:
    found = get_object_or_404(rounds.rounds_of(member), pk=round)
    if found.pk in blinding.rounds_to_do(member):
        return redirect("labels:label", member.hospital_id, round)
    rounds.check_may_see_answers(member, found)
    raters = found.raters.select_related("user").order_by("user__name")
    context = {
        "round": found,
        "drawn": rounds.drawn_counts(found),
        "is_provisional": blinding.awaited_raters().filter(round=found).exists(),
        "by_others": rounds.answers_by_others(member, found),
        "raters": [(rater, len(rounds.answers_of(rater))) for rater in raters],
        "not_blind": found.labels.filter(origin=Label.Origin.SEEN)
        .values("case", "author")
        .distinct()
        .count(),
    }
    return render(request, "labels/round.html", context | answers_context(member, found.dataset, found))


@member_view(Permission.ANNOTATE)
@require_POST
def delete_round(request: HttpRequest, member: Member, round: int) -> HttpResponse:
    found = get_object_or_404(rounds.rounds_of(member), pk=round)
    rounds.delete_round(actor=member, round=found, **values_of(DeleteRoundForm(request.POST)))
    messages.success(request, f"“{found}” is deleted.")
    return redirect("labels:labels", member.hospital_id, found.dataset_id)


@member_view(Permission.ANNOTATE)
@require_POST
def adjudicate(request: HttpRequest, member: Member, round: int, pseudonym: str) -> HttpResponse:
    found, case = sampled_or_404(member, round, pseudonym)
    answer = values_of(AnswerForm(request.POST))
    labels.annotate(actor=member, case=case, **answer, origin=Label.Origin.ADJUDICATION, round=found)
    messages.success(request, "Your decision is saved.")
    return redirect(found)


@member_view(Permission.ANNOTATE, shows="A case to adjudicate")
def disputed_case(request: HttpRequest, member: Member, round: int, pseudonym: str) -> HttpResponse:
    """Show a case to adjudicate, without its score, which would sway the adjudicator."""
    found, case = sampled_or_404(member, round, pseudonym)
    context = {
        "round": found,
        "case": case,
        "history": labels.history(member, found.labels.filter(case=case)),
    }
    return render(request, "labels/disputed.html", context | _case_context(member, found, case.pk))


@member_view(Permission.ANNOTATE)
def label(request: HttpRequest, member: Member, round: int) -> HttpResponse:
    """Start, resume or finish the member's labelling in a round."""
    rater = rater_or_404(member, round)
    if "start" in request.POST:
        rounds.start(actor=member, rater=rater)
    elif "finish" in request.POST:
        rounds.finish(actor=member, rater=rater)
    rater.refresh_from_db()
    if rater.finished:
        return redirect(rater.round)
    answered, offered = rounds.answers_of(rater), rounds.offered_cases(rater)
    waiting = [number for number, case in offered.items() if case not in answered]
    if rater.started and waiting:
        return redirect("labels:blind_case", member.hospital_id, round, waiting[0])
    context = {
        "rater": rater,
        "round": rater.round,
        "offered": len(offered),
        "last": max(offered, default=None),
    }
    return render(request, "labels/start_or_finish.html", context)


@member_view(Permission.ANNOTATE, shows="A case to label blind")
def blind_case(request: HttpRequest, member: Member, round: int, number: int) -> HttpResponse:
    rater = rater_or_404(member, round, number)
    if request.method == "POST":
        rounds.answer(actor=member, rater=rater, number=number, **values_of(AnswerForm(request.POST)))
    if request.method == "POST" or rater.finished or not rater.started:
        return redirect("labels:label", member.hospital_id, round)
    case = rounds.case_by_number(rater, number).pk
    context = {
        "round": rater.round,
        "number": number,
        "total": len(rater.order),
        "previous": max((other for other in rounds.offered_cases(rater) if other < number), default=None),
        "earlier": rounds.labels_of(rater).filter(case=case).last(),
    }
    return render(request, "labels/blind_case.html", context | _case_context(member, rater.round, case))


def _case_context(member: Member, round: Round, case: int) -> dict[str, object]:
    return chart_context(*rounds.blinded_case(member, round, case))
