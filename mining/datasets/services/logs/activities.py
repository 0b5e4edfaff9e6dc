"""The activity settings that a log's version keeps in its `source`, and hands on to the next."""

from collections.abc import Callable, Collection, Mapping, Set
from functools import cache
from itertools import filterfalse
from typing import Any

import numpy as np

from mining.engines.logs import free_text
from mining.engines.logs.activities.columns import table_column
from mining.engines.logs.activities.counts import distinct_by_name, events_by_name
from mining.engines.logs.activities.grouping import (
    discharges_of_the_dead,
    event_steps,
    events_named,
    with_stays,
)
from mining.engines.logs.activities.naming import with_distinct_names
from mining.engines.logs.activities.placing import with_new_placed
from mining.engines.logs.activities.proposal import propose
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.activities.wording import in_words
from mining.engines.logs.event_log import EventLog
from mining.engines.words import quoted
from mining.models.datasets import Dataset, Version

KEY = "activities"
PROPOSED = "Careweb has guessed these settings from the data."


def settings_of(version: Version) -> ActivitySettings:
    """Return the version's settings. A derived version has those of the one that it comes from."""
    return ActivitySettings.checked(version.whole.source.get(KEY, {}))


def with_settings(
    before: Version | None, log: EventLog, source: Mapping[str, Any], *, proposes: bool
) -> tuple[EventLog, dict[str, Any]]:
    """Return a new version's log with its stays, and its source with its settings.

    They are those in `source`, or else those of the version `before`, or else the proposed ones if asked for.
    """
    notes = list(source.get("notes", ()))
    if KEY in source:
        settings = ActivitySettings.checked(source[KEY])
    elif before and KEY in before.source:
        settings = _inherited(before, log, source.get("merged", {}))
    elif proposes:
        settings = proposed(log, shared=())
        if lines := in_words(settings, log):
            notes.append(f"{PROPOSED} {' '.join(lines)}")
        if set(settings.placed_by) - {table_column(log)}:
            notes.append(settings.reasons["groups"])
    else:
        settings = ActivitySettings()
    settings, renamed = with_distinct_names(settings, log)
    notes += [
        f"The group {quoted(old)} is now {quoted(new)}, since a recorded activity has its name."
        for old, new in renamed.items()
    ]
    document = settings.as_json()
    added = {KEY: document, "notes": notes} if document else {}
    return with_stays(log, settings), {key: it for key, it in source.items() if key != KEY} | added


def figures(version: Version, log: EventLog) -> dict[str, object]:
    """Count what the version's settings name, for its summary."""
    if KEY not in version.source:
        return {}
    settings = settings_of(version)

    def cases_with(*names: str) -> int:
        return int(np.count_nonzero(np.bincount(log.case_of_event[events_named(log, settings, names)])))

    found: dict[str, object] = {
        "ended": cases_with(*settings.stay_ends),
        "singled_out": {name: cases_with(name) for name in (*settings.outcomes, *settings.key_steps)},
    }
    if settings.groups or settings.death_is_only_end:
        steps = event_steps(log, settings)
        if settings.death_is_only_end:
            discharges, deaths = discharges_of_the_dead(log, settings)
            steps.codes[discharges] = steps.codes[deaths]
        cases, events = distinct_by_name(steps, log.case_of_event), events_by_name(steps)
        commonest = np.lexsort((-events, -cases))[: np.count_nonzero(events)].tolist()
        found["steps"] = [(steps.names[code], int(cases[code]), int(events[code])) for code in commonest]
    return found


def step_names(version: Version) -> list[str]:
    """List the names that the version's activities have as grouped."""
    return [name for name, _, _ in version.summary.get("steps") or version.summary["activities"]]


def former_groups(dataset: Dataset) -> set[str]:
    """Return the names of other versions' groups that mean nothing in the current version."""
    versions = dataset.versions.filter(parent=None, source__has_key=KEY)
    stored = versions.values_list(f"source__{KEY}__groups", flat=True)
    if not (names := {group["name"] for groups in stored for group in groups or ()}):
        return names
    present = (group.name for group in settings_of(dataset.version).groups)
    return names.difference(present, dataset.version.vocabulary.activities)


def forget(log: Dataset, gone: Set[str], doubtful: Set[str], is_in_use: Callable[[str], bool]) -> list[int]:
    """Take out of every version's settings the names that only an erased patient had.

    Those are the ones that are `gone`, and any of the `doubtful` values that is no longer in use. Return the
    keys of the versions that change.
    """
    is_in_use, changed = cache(is_in_use), []
    for version in log.versions.filter(parent=None, source__has_key=KEY).defer("summary"):
        settings = settings_of(version)
        named = doubtful & {value for group in settings.groups for value in group.values}
        if (left := settings.without({*gone, *filterfalse(is_in_use, named)})) != settings:
            version.source[KEY] = left.as_json()
            version.save(update_fields=["source"])
            changed.append(version.pk)
    return changed


def _inherited(before: Version, log: EventLog, merged: Mapping[str, str]) -> ActivitySettings:
    settings, known = settings_of(before).following(merged), before.vocabulary.activities
    return with_new_placed(settings, with_codes_only(log), known) if settings.groups else settings


def proposed(log: EventLog, shared: Collection[str]) -> ActivitySettings:
    """Propose settings whose names come from no attribute but the `shared` ones."""
    hidden = {*log.event_attributes, *log.case_attributes}.difference(shared)
    return propose(with_codes_only(log), hidden=hidden)


def with_codes_only(log: EventLog) -> EventLog:
    """Hide the resources that are free text, so that none becomes a group's name unless an admin says so."""
    return free_text.without_free_text(log, free_text.find_free_text(log, ["resource"]))
