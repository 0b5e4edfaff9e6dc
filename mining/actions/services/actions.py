"""Opening, changing and closing actions.

Nothing that was typed is overwritten: a text that is replaced goes into the action's history. The audit trail
gets none of it, since an erasure cannot reach there.
"""

from collections.abc import Collection
from datetime import date

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.cases.services import blinding
from mining.datasets.services import datasets
from mining.engines import words
from mining.engines.parameters import InvalidParameter
from mining.indicators.services import indicators
from mining.models.actions import Action
from mining.models.datasets import Case, Dataset, of_hospital
from mining.models.indicators import SavedIndicator

PERMISSION = Permission.SEE_IDENTITY  # An action has free text and dates.
MAX_TITLE, MAX_TEXT, MAX_CASES = 100, 5000, 200


def actions_of(member: Member) -> QuerySet[Action]:
    """Return the actions that the member may see, open ones first, by due date.

    An action tells that its cases had a care problem, so a blind rater sees none of that log's.
    """
    rows = Action.objects.filter(of_hospital(member.hospital))
    rows = rows.select_related("dataset", "indicator", "owner__user").order_by("-closed_on", "due_on", "pk")
    return rows.exclude(dataset__in=blinding.blinded_logs(member)) if member.can(PERMISSION) else rows.none()


def may_see(member: Member, log: Dataset) -> bool:
    return member.can(PERMISSION) and not blinding.blinding_round(member, log)


def waiting_for(member: Member) -> list[Action]:
    """Return the member's open actions and, for an admin, those that have lost their owner."""
    adopts = member.can(Permission.MANAGE_MEMBERS)
    still_open = actions_of(member).filter(closed_on=None)
    return [it for it in still_open if it.owner_id == member.pk or (adopts and not it.owner_name)]


def cases_of(action: Action) -> QuerySet[Case]:
    """Return its cases. One that `is_in_log` has a page; a patient who is still in care has none."""
    in_log = action.dataset.version.traces.filter(case=OuterRef("pk"))
    return action.cases.annotate(is_in_log=Exists(in_log)).order_by("identifier")


def possible_owners(member: Member) -> QuerySet[Member]:
    return member.hospital.members_who_can(PERMISSION)


@transaction.atomic
def save(
    *,
    actor: Member,
    action: Action,
    title: str,
    cause: str,
    owner: Member | None,
    started_on: date,
    due_on: date,
    indicator: SavedIndicator | None = None,
    cases: Collection[Case] | None = None,
) -> Action:
    """Open an action or change one. Without `cases`, its cases stay as they are."""
    _lock(actor, action)
    if not owner or not possible_owners(actor).filter(pk=owner.pk).exists():
        raise InvalidParameter("owner", "Choose a physician or an admin of this hospital.")
    if indicator and not action.dataset.indicators.filter(pk=indicator.pk).exists():
        raise InvalidParameter("indicator", "That is no indicator of this log.")
    if due_on < started_on:
        raise InvalidParameter("due_on", "It cannot be due before it starts.")
    if action.closed_on and action.closed_on < started_on:
        raise InvalidParameter("started_on", "It cannot start after it was closed.")
    values = {"title": title, "cause": cause, "owner": owner, "indicator": indicator}
    values |= {"started_on": started_on, "due_on": due_on}
    is_new = not action.pk
    former = {} if is_new else {it: getattr(action, it) for it in values if getattr(action, it) != values[it]}
    for name, value in values.items():
        setattr(action, name, value)
    if is_new or former:
        action.save()
    if is_new:
        _remember(actor, action, "Opened it")
    for name, was in former.items():
        label = {"started_on": "start", "due_on": "due date"}.get(name, name)
        text = str(was.user if isinstance(was, Member) else was or "")
        _remember(actor, action, f"Changed the {label}. It was:" if text else f"Added the {label}", text)
    relinked = _link(action, cases) if cases is not None else set()
    if is_new or former or relinked:
        _audit(actor, action, "Opened" if is_new else "Changed", relinked)
    return action


@transaction.atomic
def add_case(*, actor: Member, action: Action, case: Case, text: str = "") -> None:
    _lock(actor, action)
    if _link(action, {*action.cases.all(), case}) or text:
        _remember(actor, action, "Added a case", text)
        _audit(actor, action, "Added a case to")


@transaction.atomic
def add_note(*, actor: Member, action: Action, text: str) -> None:
    _lock(actor, action)
    if text:
        _remember(actor, action, "", text)
        _audit(actor, action, "Wrote a note on")


@transaction.atomic
def close(*, actor: Member, action: Action, day: date | None = None) -> None:
    """Close an action, as done on this day or today. That moves no baseline: see `mark_change`."""
    _lock(actor, action)
    today = timezone.localdate(timezone=actor.hospital.zone)
    if action.closed_on and day in (None, action.closed_on):
        return
    if action.closed_on:
        raise Refusal("This action is closed already. Reopen it to change the day.")
    if not action.started_on <= (day := day or today) <= today:
        raise InvalidParameter("closed_on", "Choose a day from the action’s start up to today.")
    action.closed_on = day
    action.save(update_fields=["closed_on"])
    _remember(actor, action, f"Closed it, as done on {words.day(day)}")
    _audit(actor, action, "Closed")


@transaction.atomic
def reopen(*, actor: Member, action: Action) -> None:
    _lock(actor, action)
    if action.closed_on:
        action.closed_on = None
        action.save(update_fields=["closed_on"])
        _remember(actor, action, "Reopened it")
        _audit(actor, action, "Reopened")


@transaction.atomic
def mark_change(*, actor: Member, action: Action) -> None:
    """Mark a change in practice on the indicator, on the day that the action was done."""
    _lock(actor, action)
    if not action.closed_on or not action.indicator:
        raise Refusal("Only a closed action with an indicator can be marked as a change in practice.")
    if action.closed_on.isoformat() not in action.indicator.change_notes:
        # With no note, since blind raters see those.
        indicators.mark_change(actor=actor, indicator=action.indicator, day=action.closed_on)
        _remember(actor, action, "Marked a change in practice on the indicator")


def _lock(actor: Member, action: Action) -> None:
    """Check the actor, wait for an erasure or a colleague's edit, and read what they left."""
    actor.require(PERMISSION)
    blinding.check(actor, action.dataset)
    datasets.lock(action.dataset)
    if action.pk:
        action.refresh_from_db()


def _link(action: Action, cases: Collection[Case]) -> set[Case]:
    """Make these the action's cases, and return those that came or went."""
    wanted = set(cases)
    if len(wanted) > MAX_CASES:
        raise InvalidParameter("cases", f"An action can have at most {MAX_CASES} cases.")
    if action.dataset.cases.filter(pk__in=[it.pk for it in wanted]).count() < len(wanted):
        raise InvalidParameter("cases", "The log lacks some of these cases.")
    changed = wanted ^ set(action.cases.all())
    action.cases.set(wanted)
    return changed


def _remember(actor: Member, action: Action, event: str, text: str = "") -> None:
    action.notes.create(author=actor.user, event=event, text=text)


def _audit(actor: Member, action: Action, did: str, others: Collection[Case] = ()) -> None:
    patients = {it.pseudonym for it in (*action.cases.all(), *others)}
    trail.changed(actor, f"{did} action {action.pk} of “{action.dataset}”", patients=patients)
