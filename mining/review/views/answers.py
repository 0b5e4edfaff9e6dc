"""What the screens that take a verdict share: the note, the skipped cases, and the case that was shown."""

from datetime import UTC, datetime

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from careweb.accounts.access import member_view
from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.pages import values_of
from mining.cases.services import blinding
from mining.models.datasets import Case, of_hospital
from mining.models.review import Assignment
from mining.review.forms import VERDICT_CONTEXT, NoteForm, VerdictForm
from mining.review.services import notes, verdicts

MAX_SKIPPED = 1000


@member_view(Permission.REVIEW)
def note(request: HttpRequest, member: Member, case: int) -> HttpResponse:
    """Return or save the member's own note on a case, which the screen sends while it is typed."""
    found = _case_or_404(member, case)
    if request.method != "POST":
        return JsonResponse({"note": notes.own_text(member, found)})
    values = values_of(NoteForm(request.POST))
    at = values["written_at"] and datetime.fromtimestamp(values["written_at"] / 1000, UTC)
    notes.save_draft(actor=member, case=found, text=values["note"], written_at=at)
    return HttpResponse(status=204)


def answers_context(member: Member, case: Case) -> dict[str, object]:
    """Return the context of review/answers.html, review/drafts.html and anomaly/sent_for.html."""
    return {
        **VERDICT_CONTEXT,
        "case": case,
        "sent_for": _sent_for(case),
        "note": notes.own_text(member, case),
        "drafts": notes.drafts().filter(case=case).exclude(author=member.user_id),
        "shown_at": int(timezone.now().timestamp() * 1000),
    }


def miss_of(case: Case) -> str:
    """Return how the case missed the indicator for which it was sent, or else nothing."""
    return "".join(_sent_for(case)[:1])


def _sent_for(case: Case) -> list[str]:
    return (Assignment.objects.filter(case=case).values_list("reason", flat=True).first() or "").splitlines()


def shown_case(request: HttpRequest, member: Member) -> Case | None:
    """Return the case that was on the screen. Unlike the screen's URL, it outlives a run or a monitor."""
    pk = values_of(NoteForm(request.POST))["case"]
    return _case_or_404(member, pk) if pk else None


def keep_note(request: HttpRequest, member: Member) -> None:
    """Save the note that every form of the screen brings. An empty one may be from an old tab: ignore it."""
    values = values_of(NoteForm(request.POST))
    shown = Case.objects.filter(of_hospital(member.hospital), pk=values["case"])
    if values["note"] and (case := shown.first()):  # Unless the patient has been erased.
        notes.save_draft(actor=member, case=case, text=values["note"])


def answer(request: HttpRequest, member: Member, case: Case) -> None:
    """Skip the case or give its verdict."""
    blinding.check(member, case.dataset)
    if "skip" in request.POST:
        skip(request, case)
    else:
        verdicts.give(actor=member, case=case, **values_of(VerdictForm(request.POST)))
    keep_note(request, member)


def skipped(request: HttpRequest) -> list[int]:
    """Return the ids of the cases skipped since the physician began to review, in that order."""
    return request.session.get("skipped", [])


def skip(request: HttpRequest, case: Case) -> None:
    request.session["skipped"] = [*(pk for pk in skipped(request) if pk != case.pk), case.pk][-MAX_SKIPPED:]


def forget_skips(request: HttpRequest) -> None:
    request.session.pop("skipped", None)


def first_in_turn(request: HttpRequest, waiting: list[Case]) -> Case | None:
    """Return the first of the waiting cases. Skipped ones come last."""
    turn = {pk: place for place, pk in enumerate(skipped(request))}
    return min(waiting, key=lambda case: turn.get(case.pk, -1), default=None)


def _case_or_404(member: Member, pk: int) -> Case:
    return get_object_or_404(Case, of_hospital(member.hospital), pk=pk)
