"""Takes patients out of actions: for a document that must hold none, and for an erasure."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import NamedTuple

from django.db.models import Q, QuerySet

from careweb.accounts.models import Hospital, Member
from mining.actions.services.actions import actions_of
from mining.cases.services.masking import mask_in, masked
from mining.models.actions import Action, ActionNote
from mining.models.datasets import Case, Dataset, of_hospital


class OpenAction(NamedTuple):
    """An action without its cases, its cause and its notes."""

    title: str
    owner: str  # Empty if it has none.
    started_on: date
    due_on: date
    closed_on: date | None
    is_overdue: bool  # Today.
    indicator: str
    log: str


def open_during(member: Member, first: date, last: date, log: Dataset | None = None) -> list[OpenAction]:
    """List the actions that were open on any of these days. Researchers and blind raters get none."""
    rows = actions_of(member).filter(Q(closed_on=None) | Q(closed_on__gte=first), started_on__lte=last)
    return [
        OpenAction(
            title_of(it),
            *(it.owner_name, it.started_on, it.due_on, it.closed_on, it.is_overdue),
            *(str(it.indicator or ""), it.dataset.name),
        )
        for it in (rows.filter(dataset=log) if log else rows).prefetch_related("cases")
    ]


def title_of(action: Action) -> str:
    """Return the title without the identifiers and pseudonyms of the action's cases."""
    return masked(action.title, [name for it in action.cases.all() for name in (it.identifier, it.pseudonym)])


def about(cases: Iterable[Case]) -> QuerySet[Action]:
    return Action.objects.filter(cases__in=cases).distinct().order_by("pk")


def forget(hospital: Hospital, cases: Collection[Case], names: Collection[str]) -> None:
    """Remove the cause and notes of the actions on these cases, and these names from every other text.

    Call it before the cases are deleted, with the hospital's logs locked.
    """
    for action in about(cases):
        action.cause = ""
        action.save(update_fields=["cause"])
        action.notes.exclude(text="").delete()
        action.notes.create(event="A patient was erased, and with them the cause and the notes")
    mask_in(Action.objects.filter(of_hospital(hospital)), "title", names)
    mask_in(Action.objects.filter(of_hospital(hospital)), "cause", names)
    mask_in(ActionNote.objects.filter(of_hospital(hospital, through="action")), "text", names)
