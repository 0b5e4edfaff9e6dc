"""The pages of actions. A form that is refused comes back with all that was typed in it."""

from datetime import timedelta

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.errors import Refusal
from careweb.pages import FilterForm, posted, refusals_into
from mining.actions.forms import ActionForm, NoteForm
from mining.actions.lookups import action_or_404
from mining.actions.services import actions, effects
from mining.actions.services.actions import PERMISSION
from mining.cases.lookups import unblinded_log
from mining.cases.services import blinding
from mining.indicators.charts.control import control_chart, marks_of
from mining.indicators.services import readings
from mining.models.actions import Action
from mining.models.datasets import Case
from mining.review.services import notes

USUAL_TIME = timedelta(days=28)
CASE_IS_GONE = "That case is no longer in the log. Remove what you wrote about the patient, and save again."


@member_view(PERMISSION, shows="The actions")
def action_list(request: HttpRequest, member: Member) -> HttpResponse:
    page = FilterForm(request).page_of(actions.actions_of(member))
    context = {
        "page": page,
        "action_rows": effects.with_effects(member, page),
        "is_blinded": bool(blinding.blinded_logs(member)),
    }
    return render(request, "actions/list.html", context)


@member_view(PERMISSION)
def new(request: HttpRequest, member: Member, log: int) -> HttpResponse:
    """Open an action on the `case` or the `indicator` in the address, or add the case to an open one."""
    dataset, today = unblinded_log(member, log), timezone.localdate()
    pseudonym = (posted(request) or request.GET).get("case", "").replace("\0", "")
    case = dataset.cases.filter(pseudonym=pseudonym).first()
    action = Action(dataset=dataset, owner=member, started_on=today, due_on=today + USUAL_TIME)
    asked = request.GET.get("indicator")
    action.indicator = next((it for it in dataset.indicators.all() if str(it.pk) == asked), None)
    action.cause = _note_on(member, case) if case else ""
    others = list(actions.actions_of(member).filter(dataset=dataset, closed_on=None)) if case else []
    form = ActionForm(posted(request), member, action)
    if form.is_bound:
        with refusals_into(form):
            if pseudonym and not case:
                raise Refusal(CASE_IS_GONE)
            if case and "join" in request.POST:
                return _join(request, member, form, case, others)
            if form.is_valid():
                actions.save(actor=member, action=action, cases=[case] if case else [], **form.cleaned_data)
                messages.success(request, f"The action is open, and on the home page of {action.owner_name}.")
                return redirect(action)
    shown = action.indicator and readings.shown_to(member, action.indicator)
    context = {"form": form, "dataset": dataset, "case": case, "others": others, "shown": shown}
    return render(request, "actions/form.html", context)


def _note_on(member: Member, case: Case) -> str:
    problems = case.verdicts.filter(kind="care_problem", undone_at=None).order_by("-pk")
    return notes.own_text(member, case) or next((it.note for it in problems if it.note), "")


def _join(
    request: HttpRequest, member: Member, form: ActionForm, case: Case, others: list[Action]
) -> HttpResponse:
    """Add the case to an open action. What was typed for a new one becomes a note."""
    if not (action := next((it for it in others if str(it.pk) == request.POST["join"]), None)):
        raise Refusal("That action has been closed meanwhile.")
    if "cause" in form.errors or ("title" in form.errors and not form.has_error("title", "required")):
        raise Refusal("The case was not added, since the text could not be kept.")
    text = "\n".join(filter(None, (form.cleaned_data.get(name) for name in ("title", "cause"))))
    actions.add_case(actor=member, action=action, case=case, text=text)
    return redirect(action)


@member_view(PERMISSION, shows="An action")
def change(request: HttpRequest, member: Member, action: int) -> HttpResponse:
    found = action_or_404(member, action)
    form = ActionForm(posted(request), member, found)
    if form.is_valid():
        with refusals_into(form):
            gone = form.cleaned_data.pop("unlink", None)
            kept = list(found.cases.exclude(pk__in=gone)) if gone else None
            return redirect(actions.save(actor=member, action=found, cases=kept, **form.cleaned_data))
    return render(request, "actions/form.html", {"form": form, "dataset": found.dataset, "action": found})


@member_view(PERMISSION, shows="An action")
def page(request: HttpRequest, member: Member, action: int) -> HttpResponse:
    found = action_or_404(member, action)
    form = NoteForm(posted(request), initial={"closed_on": timezone.localdate()})
    if form.is_valid():
        with refusals_into(form), transaction.atomic():
            actions.add_note(actor=member, action=found, text=form.cleaned_data["text"])
            if "close" in request.POST:
                actions.close(actor=member, action=found, day=form.cleaned_data["closed_on"])
            elif "reopen" in request.POST:
                actions.reopen(actor=member, action=found)
            elif "mark" in request.POST:
                actions.mark_change(actor=member, action=found)
            return redirect(found)
    context = {
        "action": found,
        "form": form,
        "cases": actions.cases_of(found),
        "notes": found.notes.select_related("author"),
    }
    if found.indicator:
        shown = readings.shown_to(member, found.indicator)
        context |= {
            "shown": shown,
            "effect": effects.effect_on(shown, found),
            "is_marked": found.closed_on in shown.definition.changes,
            "control_chart": control_chart(shown, marks_of(member, shown)),
        }
    return render(request, "actions/page.html", context)
