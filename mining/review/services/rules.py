"""Review rules: a hospital's own criteria, whose cases join the review queue.

Colleagues see which cases meet a rule, so it may ask only what a cohort may, and is hidden as a cohort is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from django.db import transaction

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from careweb.audit import trail
from careweb.errors import Refusal
from mining.cases.services import criteria as criteria_service
from mining.cases.services import saved
from mining.datasets.services import datasets
from mining.datasets.services.logs.activities import former_groups
from mining.engines.criteria.base import Criterion, Visibility, first_that_can_change
from mining.engines.criteria.cases import Mask
from mining.engines.criteria.cohorts import Definition
from mining.engines.parameters import InvalidParameter
from mining.engines.words import quoted
from mining.models.datasets import Dataset, Version
from mining.models.review import ReviewRule

MAX_RULES = 20  # Of one log.


class _Matches(NamedTuple):
    packed: bytes = b""  # A bit a case.
    problem: str = ""


@dataclass(frozen=True, eq=False)
class AppliedRule:
    """A rule, with the cases of one version that meet it."""

    rule: ReviewRule
    version: Version

    @cached_property
    def definition(self) -> Definition:
        return definition_of(self.rule)

    @cached_property
    def problem(self) -> str:
        """Why the rule is paused, as when it asks about an attribute that is no longer shared."""
        try:
            criteria_service.check_shared(self.rule.dataset, self.definition.criteria)
        except Refusal as refusal:
            return str(refusal)
        return self._matches.problem

    @cached_property
    def met(self) -> Mask:
        """Mark the cases that meet it, by position. None meets a paused rule."""
        if self.problem:
            return np.zeros(self.version.case_count, bool)
        packed = np.frombuffer(self._matches.packed, np.uint8)
        return np.unpackbits(packed, count=self.version.case_count).view(bool)

    @cached_property
    def _matches(self) -> _Matches:
        version, log = self.version, self.rule.dataset
        state = version.content_hash, version.created_at, log.current_id, log.hospital.timezone
        return _evaluate(version.pk, self.definition.model_dump_json(), state)

    @property
    def cases(self) -> int | None:
        return None if self.problem else int(self.met.sum())

    @property
    def text(self) -> str:
        return " ".join(f"{it.describe(self._visibility)}." for it in self.definition.criteria)

    @property
    def criteria(self) -> list[dict[str, Any]]:
        """The stored criteria, without the values of any that is no longer shared."""
        return list(saved.without_hidden({"criteria": self.rule.criteria}, self._visibility)["criteria"])

    @cached_property
    def _visibility(self) -> Visibility:
        if not self.problem:
            return Visibility()
        shared = criteria_service.visibility_of(None, self.rule.dataset, shared_only=True)
        return Visibility(shared.attributes, shared.withheld)


@lru_cache(maxsize=256)
def _evaluate(version_id: int, definition: str, state: object) -> _Matches:
    """Evaluate a rule once in each process, so that the next case does not wait for it.

    `state` is all else that the answer depends on. An erasure changes a version's hash.
    """
    version, asked = Version.objects.get(pk=version_id), Definition.model_validate_json(definition)
    if gone := former_groups(version.dataset) & asked.activities:
        return _Matches(problem=f"It names the group {quoted(min(gone))}, which the log no longer has.")
    try:
        return _Matches(np.packbits(criteria_service.evaluate_on_whole(version, asked.criteria)).tobytes())
    except Refusal as refusal:  # A later file may bring a second unit, or have no times.
        return _Matches(problem=str(refusal))


def definition_of(rule: ReviewRule) -> Definition:
    return Definition.checked({"criteria": rule.criteria})


def applied_to(version: Version, member: Member | None) -> list[AppliedRule]:
    """Return the log's rules that the member may see, the oldest first. With no member, all of them."""
    found = (AppliedRule(rule, version) for rule in version.dataset.review_rules.order_by("pk"))
    return [it for it in found if member is None or saved.may_see(member, it.definition)]


@transaction.atomic
def save(*, actor: Member, rule: ReviewRule, name: str, criteria: Sequence[Criterion]) -> ReviewRule:
    actor.require(Permission.ASSIGN_REVIEWS)
    log, definition = rule.dataset, _checked(actor, rule.dataset, criteria)
    if rule.pk and (name, definition) == (rule.name, definition_of(rule)):
        return rule
    datasets.lock(log)  # So that two who save at once cannot pass the limit, or take one name.
    others = list(log.review_rules.exclude(pk=rule.pk).values_list("name", flat=True))
    if name in others:
        raise InvalidParameter("name", "Another rule of this log has that name.")
    if len(others) >= MAX_RULES:
        raise Refusal(f"A log can have at most {MAX_RULES} review rules. Delete one, or join two in a group.")
    trail.changed(actor, f"{'Changed' if rule.pk else 'Made'} the review rule “{name}” of “{log}”")
    rule.name, rule.criteria = name, definition.model_dump(mode="json", exclude_defaults=True)["criteria"]
    rule.save()
    return rule


@transaction.atomic
def delete(*, actor: Member, rule: ReviewRule) -> None:
    actor.require(Permission.ASSIGN_REVIEWS)
    trail.changed(actor, f"Deleted the review rule “{rule}” of “{rule.dataset}”")
    rule.delete()


def _checked(actor: Member, log: Dataset, criteria: Sequence[Criterion]) -> Definition:
    if not criteria:
        raise InvalidParameter("criteria", "Add at least one criterion, or every case would meet the rule.")
    if part := first_that_can_change(criteria):
        raise InvalidParameter(
            "criteria", f"A rule asks about the recorded care, so it cannot have “{part.title}”."
        )
    criteria_service.check_shared(log, criteria)
    # Unlike in a cohort, a mistyped activity is refused: every case would lack it.
    criteria_service.check_allowed(actor, log, criteria)
    criteria_service.evaluate(log.version, criteria)  # Refuses results that are in several units.
    return Definition.checked({"criteria": criteria})
