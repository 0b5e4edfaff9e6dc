"""Matching a hospital pathway's steps with the names in a log."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.datasets.services.logs.offered import offered
from mining.engines.pathways.editor.editing import remove_step
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.names import NameMatch, name_matches, renamed, spelling
from mining.engines.words import listed
from mining.models.datasets import Dataset
from mining.models.pathways import HospitalPathway, PathwayVersion
from mining.pathways.services import library


class Proposal(NamedTuple):
    """The steps that a log lacks, each with the activity that it may mean."""

    log: Dataset
    activities: list[str]
    matches: list[NameMatch]


def proposal(member: Member, pathway: Pathway, log: Dataset | None = None) -> Proposal | None:
    """Propose names from the log given, or else from the recent log that has most of the steps."""
    logs = library.logs_of(member)
    named = library.names_by_log(logs.filter(pk=log.pk) if log else logs[: library.MAX_SUGGESTING_LOGS])
    if not named:
        return None
    wanted = set(map(spelling, pathway.activities))
    best = max(named, key=lambda pk: len(wanted.intersection(map(spelling, named[pk]))))
    activities = sorted(set(named[best]), key=str.casefold)
    log, matches = log or logs.get(pk=best), name_matches(pathway.activities, activities)
    return Proposal(log, offered(log.version, activities, {match.activity for match in matches}), matches)


@transaction.atomic
def rename(
    *, actor: Member, saved: HospitalPathway, revision: int, names: Mapping[str, str | None]
) -> PathwayVersion | None:
    """Rename steps in the draft, and leave out those whose name is None.

    The result is published if it can be, unless the draft holds other edits.
    """

    def change(draft: Pathway) -> Pathway:
        if unknown := sorted(set(names) - set(draft.activities)):
            raise Refusal(f"The pathway has no step called {listed(unknown, 5)}.")
        for gone in (step for step, name in names.items() if name is None):
            while steps := [step for step in draft.steps if draft.name(step) == gone]:
                draft = remove_step(draft, steps[0])
        return renamed(draft, {step: name for step, name in names.items() if name})

    had_changes = saved.has_changes
    library.edit(actor=actor, saved=saved, revision=revision, change=change)
    if had_changes or not library.reviewed_draft(saved).publishable:
        return None
    return library.publish(actor=actor, saved=saved, revision=saved.revision, note="Names matched to a log")
