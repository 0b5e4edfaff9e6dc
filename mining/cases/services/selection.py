"""Selects a cohort's cases from a log's version."""

from dataclasses import replace

import numpy as np
from django.db.models import QuerySet

from mining.cases.services import criteria
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.columns import load_whole
from mining.datasets.services.logs.positions import traces_at
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.activities.grouping import event_steps, grouped, is_one_of
from mining.engines.logs.activities.settings import ActivitySettings, Level
from mining.engines.logs.editing import rearranged, relabelled
from mining.engines.logs.event_log import EventLog
from mining.models.datasets import Trace, Version


def as_merged(version: Version, definition: Definition) -> Definition:
    """Return the definition under the names that the version has for its activities."""
    return definition.following(version.source.get("merged", {}))


def members(version: Version, definition: Definition) -> QuerySet[Trace]:
    """Return the version's traces that are in the cohort."""
    steps = definition.steps
    return traces_at(version, criteria.evaluate(version, steps)) if steps else version.traces


def load_cohort(version: Version, definition: Definition, level: Level = "recorded") -> EventLog:
    """Load the cohort's log under pseudonyms, with every case attribute, shared or not."""
    log = load_whole(version).log
    if definition.steps:
        log = log.take(np.flatnonzero(criteria.evaluate(version, definition.steps)))
    return as_studied(log, version, definition, level)


def as_studied(
    log: EventLog, version: Version, definition: Definition, level: Level = "recorded"
) -> EventLog:
    """Ignore, rename and group the activities of some of the version's cases."""
    definition, settings = as_merged(version, definition), settings_of(version)
    if not (settings.stay_starts or settings.stay_ends):  # Then a stay spans the events that are left.
        log = replace(log, stay=None)
    groups = {group.name for group in settings.groups}.difference(version.vocabulary.activities)
    if ignored := set(definition.ignored):
        kept = ~is_one_of(log.activity, ignored)
        if ignored & groups:
            kept &= ~is_one_of(event_steps(log, settings), ignored & groups)
        log = rearranged(log, log.case_of_event, kept)
    if level == "recorded":
        return relabelled(log, definition.new_names)
    return grouped(log, settings_for(version, definition).at(level))


def settings_for(version: Version, definition: Definition) -> ActivitySettings:
    """Return the version's activity settings with the cohort's new names, which come before its groups."""
    settings, new_names = settings_of(version), as_merged(version, definition).new_names
    recorded = set(version.vocabulary.activities)
    of_groups = {
        name: new for name, new in new_names.items() if name not in recorded and settings.group(name)
    }
    of_activities = {name: new for name, new in new_names.items() if name not in of_groups}
    return settings.with_groups_renamed(of_groups).with_activities_in(of_activities, with_results=True)


def cases_in(version: Version, definition: Definition) -> QuerySet[Trace, int]:
    """Return the keys of the cohort's cases, which also find them in other versions."""
    return members(version, definition).values_list("case", flat=True)
