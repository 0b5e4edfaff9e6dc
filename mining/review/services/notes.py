"""What a physician has written about a case without giving a verdict."""

from collections.abc import Collection
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from careweb.accounts.models import Hospital, Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from mining.cases.services.masking import mask_in
from mining.models.datasets import Case, of_hospital
from mining.models.review import DraftNote, Verdict


def own_text(member: Member, case: Case) -> str:
    """Return the member's draft, or else the note of their last verdict, even an undone one."""
    if draft := drafts().filter(case=case, author=member.user_id).first():
        return draft.text
    last = case.verdicts.filter(reviewer=member.user_id).order_by("pk").last()
    return last.note if last else ""


def drafts() -> QuerySet[DraftNote]:
    """Return the drafts that have text. They are only for those who may see identities."""
    return DraftNote.objects.exclude(text="").select_related("author").order_by("written_at")


@transaction.atomic
def save_draft(*, actor: Member, case: Case, text: str, written_at: datetime | None = None) -> None:
    """Save a draft, unless a later one has arrived. Text that a verdict holds needs no draft."""
    actor.require(Permission.REVIEW)
    now = timezone.now()
    written_at = min(written_at or now, now)
    draft, _ = DraftNote.objects.select_for_update().get_or_create(
        case=case, author=actor.user, defaults={"written_at": written_at}
    )
    if written_at < draft.written_at:
        return
    last = case.verdicts.filter(reviewer=actor.user, undone_at=None).order_by("pk").last()
    if last and last.note == text:
        text = ""
    if bool(text) != bool(draft.text):  # Not for every pause in typing.
        what = "Began a draft note" if text else "Ended a draft note"
        trail.changed(actor, f"{what} on a case of {case.dataset}", patients=[case.pseudonym])
    draft.text, draft.written_at = text, written_at
    draft.save()


def forget(hospital: Hospital, names: Collection[str]) -> None:
    """Remove an erased patient's identifiers from the drafts and the verdicts' notes on all other cases."""
    of_cases = of_hospital(hospital, through="case")
    mask_in(DraftNote.objects.filter(of_cases), "text", names)
    mask_in(Verdict.objects.filter(of_cases), "note", names)
