"""Saved cohorts, and who may see and make which.

Counts tell whatever a cohort asks about. So none asks about free text or an attribute that is not shared,
and only those who see dates may make or see one that tells a date, an hour or a weekday.
"""

from copy import deepcopy
from typing import Any

from django.db import transaction

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.cases.services import criteria
from mining.datasets.services.logs.activities import former_groups
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cohorts import Definition
from mining.engines.parameters import InvalidParameter
from mining.engines.words import quoted
from mining.models.datasets import Cohort, Dataset

Frozen = dict[str, Any]


def cohorts_of(member: Member, dataset: Dataset) -> list[Cohort]:
    return [cohort for cohort in dataset.cohorts.order_by("name") if may_see(member, definition_of(cohort))]


def definition_of(cohort: Cohort) -> Definition:
    return Definition.checked(cohort.definition)


def usable_definition(cohort: Cohort) -> Definition:
    definition = definition_of(cohort)
    check_usable(cohort.dataset, definition)
    return definition


def frozen(cohort: Cohort) -> Frozen:
    """Return what a run keeps, whatever later becomes of the cohort."""
    return {"id": cohort.pk, "name": cohort.name, "definition": cohort.definition}


def may_see(member: Member, definition: Definition) -> bool:
    return not definition.tells_dates or member.can(Permission.SEE_IDENTITY)


def without_hidden(stored: dict[str, Any], visibility: Visibility) -> dict[str, Any]:
    """Return a stored definition without the values of the criteria that the reader may not see."""
    definition, shown = Definition.checked(stored), deepcopy(stored)
    for place, condition in enumerate(definition.conditions):
        if not visibility.allows(condition.as_criterion().reveals):
            shown["conditions"][place] = {"name": condition.name}
    for place, criterion in enumerate(definition.criteria):
        if not visibility.allows(criterion.reveals):  # No such kind exists, so it cannot be saved back.
            shown["criteria"][place] = {"kind": "hidden"}
    return shown


def unshared_attributes(dataset: Dataset, definition: Definition) -> list[str]:
    return sorted(definition.attributes - set(dataset.shared_attributes))


def check_usable(dataset: Dataset, definition: Definition) -> None:
    """Refuse a cohort that asks about what is no longer shared, or about a group that is gone."""
    criteria.check_shared(dataset, definition.all_criteria)
    named = {name for criterion in definition.all_criteria for name in criterion.named_activities}
    if gone := former_groups(dataset) & {*named, *definition.ignored, *definition.new_names}:
        raise Refusal(
            f"The cohort names the group {quoted(min(gone))}, which the log no longer has. Change the cohort."
        )


def check_allowed(member: Member, dataset: Dataset, definition: Definition) -> None:
    criteria.check_allowed(member, dataset, definition.all_criteria, shared_only=True)


@transaction.atomic
def save_cohort(*, actor: Member, cohort: Cohort, name: str, definition: Definition) -> Cohort:
    check_allowed(actor, cohort.dataset, definition)
    if cohort.pk and (name, definition) == (cohort.name, definition_of(cohort)):
        return cohort
    if any(other.name == name and other != cohort for other in cohorts_of(actor, cohort.dataset)):
        raise InvalidParameter("name", "Another cohort of this data has that name.")
    trail.changed(actor, f"{'Changed' if cohort.pk else 'Made'} the cohort “{name}” of “{cohort.dataset}”")
    cohort.name, cohort.definition = name, definition.model_dump(mode="json", exclude_defaults=True)
    cohort.save()
    return cohort


@transaction.atomic
def delete_cohort(*, actor: Member, cohort: Cohort) -> None:
    actor.require(Permission.SEE_RESULTS)
    trail.changed(actor, f"Deleted the cohort “{cohort}” of “{cohort.dataset}”")
    cohort.delete()
