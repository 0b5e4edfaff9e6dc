"""Saved indicators, and who may see and make which.

An indicator's counts tell whatever it asks about. So one that asks about an hour, a date or an unshared
attribute exists only for those who may see these, and none asks about free text, which may name a patient.
"""

from dataclasses import replace
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.cases.services import criteria
from mining.datasets.services import datasets
from mining.datasets.services.logs.activities import settings_of
from mining.engines.criteria.base import Visibility, first_that_can_change
from mining.engines.indicators.definition import MAX_CHANGES, Indicator
from mining.engines.indicators.suggestions import is_bad_outcome, suitable_period
from mining.engines.parameters import InvalidParameter
from mining.indicators.services import stored
from mining.indicators.services.measuring import Patients, as_merged, definition_of
from mining.models.datasets import Dataset, of_hospital
from mining.models.indicators import SavedIndicator

MAX_INDICATORS = 50  # Of one log.
MAX_NAME, MAX_NOTE = 100, 80


def indicators_of(member: Member, log: Dataset | None = None) -> list[SavedIndicator]:
    """Return the indicators that the member may see, of one log or of the hospital, the oldest first."""
    rows: QuerySet[SavedIndicator] = SavedIndicator.objects.filter(of_hospital(member.hospital))
    found = list((rows.filter(dataset=log) if log else rows).select_related("stored").order_by("pk"))
    logs = datasets.datasets_of(member).defer("current__summary").in_bulk({it.dataset_id for it in found})
    for indicator in found:
        indicator.dataset = logs[indicator.dataset_id]
    visible = {pk: criteria.visibility_of(member, it) for pk, it in logs.items()}
    return [it for it in found if _allows(visible[it.dataset_id], it)]


def may_see(member: Member, indicator: SavedIndicator) -> bool:
    return _allows(criteria.visibility_of(member, indicator.dataset), indicator)


def _allows(visibility: Visibility, indicator: SavedIndicator) -> bool:
    return visibility == Visibility() or visibility.allows(definition_of(indicator).reveals)


def completed(
    member: Member, indicator: SavedIndicator, definition: Indicator, patients: Patients
) -> Indicator:
    """Check a definition for this indicator, and choose its period and direction where it gives none."""
    log = indicator.dataset
    chosen: dict[str, Any] = {}
    definition = as_merged(log, definition)
    _check_allowed(member, log, definition)
    if indicator.pk:
        chosen["changes"] = definition_of(indicator).changes
        if definition.changes and set(definition.changes) != set(chosen["changes"]):
            raise InvalidParameter("definition", "Changes in practice are marked and removed one at a time.")
    elif definition.changes:
        member.require(Permission.SEE_IDENTITY)
    if "by" not in definition.model_fields_set:
        chosen["by"] = suitable_period(definition, patients.everyone(definition))
    if definition.better is None and is_bad_outcome(definition, settings_of(log.version)):
        chosen["better"] = "lower"
    return definition.model_copy(update=chosen)


def _check_allowed(member: Member, log: Dataset, definition: Indicator) -> None:
    """Refuse a definition that this member may not ask, or that could not be kept."""
    asked = definition.criteria
    if part := first_that_can_change(asked):
        raise Refusal(f"An indicator asks about the recorded care, so it cannot have “{part.title}”.")
    criteria.check_allowed(member, log, asked)
    if definition.reveals.texts:
        without_text = replace(criteria.visibility_of(None, log, shared_only=True), attributes=None)
        if columns := without_text.hidden_columns(definition.reveals):
            raise Refusal(f"An indicator cannot ask about free text among the {columns[0]}s.")


@transaction.atomic
def save(*, actor: Member, indicator: SavedIndicator, name: str, definition: Indicator) -> SavedIndicator:
    """Make or change an indicator. Its changes in practice stay, and an empty name is made up."""
    log = indicator.dataset
    _lock(indicator)
    definition = completed(actor, indicator, definition, patients := Patients(log))
    name = name or definition.measure.name[:MAX_NAME]
    if indicator.pk:
        if (name, definition) == (indicator.name, definition_of(indicator)):
            return indicator
    elif log.indicators.count() >= MAX_INDICATORS:
        raise Refusal(f"A log can have at most {MAX_INDICATORS} indicators. Delete one first.")
    if any(other.name == name and other != indicator for other in indicators_of(actor, log)):
        raise InvalidParameter("name", f"Another indicator of this log is called “{name}”.")
    if problem := patients.figures(definition).problem:
        raise Refusal(problem)
    trail.changed(actor, f"{'Changed' if indicator.pk else 'Made'} the indicator “{name}” of “{log}”")
    indicator.name = name
    _store(indicator, definition)
    return indicator


@transaction.atomic
def delete(*, actor: Member, indicator: SavedIndicator) -> None:
    actor.require(Permission.SEE_RESULTS)
    trail.changed(actor, f"Deleted the indicator “{indicator}” of “{indicator.dataset}”")
    indicator.delete()


@transaction.atomic
def mark_change(*, actor: Member, indicator: SavedIndicator, day: date, note: str = "") -> None:
    """Mark a change in practice, at which the baseline starts again. A second note replaces the first."""
    actor.require(Permission.SEE_IDENTITY)
    _lock(indicator)
    definition = definition_of(indicator)
    if len(days := sorted({*definition.changes, day})) > MAX_CHANGES:
        raise Refusal(f"An indicator can have at most {MAX_CHANGES} changes in practice.")
    trail.changed(actor, f"Marked a change in practice on {day} in the indicator “{indicator}”")
    indicator.change_notes[day.isoformat()] = note[:MAX_NOTE]
    _store(indicator, definition.model_copy(update={"changes": tuple(days)}))


@transaction.atomic
def unmark_change(*, actor: Member, indicator: SavedIndicator, day: date) -> None:
    actor.require(Permission.SEE_IDENTITY)
    _lock(indicator)
    definition = definition_of(indicator)
    if day in definition.changes:
        trail.changed(actor, f"Removed the change in practice on {day} from the indicator “{indicator}”")
        indicator.change_notes.pop(day.isoformat(), None)
        days = tuple(it for it in definition.changes if it != day)
        _store(indicator, definition.model_copy(update={"changes": days}))


def _lock(indicator: SavedIndicator) -> None:
    """Wait for an import or a colleague's edit, and read what they left."""
    datasets.lock(indicator.dataset)
    if indicator.pk:
        indicator.refresh_from_db(fields=["name", "definition", "change_notes"])


def _store(indicator: SavedIndicator, definition: Indicator) -> None:
    indicator.definition = definition.document
    indicator.save()
    stored.refresh(indicator.dataset, [indicator])
