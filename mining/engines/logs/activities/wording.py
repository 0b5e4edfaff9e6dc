"""Says in a few sentences what activity settings do to a log."""

from collections.abc import Collection

import numpy as np

from mining.engines.logs.activities.counts import events_by_name
from mining.engines.logs.activities.grouping import column_of, event_steps
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import EventLog
from mining.engines.parameters import InvalidParameter
from mining.engines.words import counted, listed, quoted

MAX_NAMED = 5


def in_words(settings: ActivitySettings, log: EventLog) -> list[str]:
    steps = np.count_nonzero(events_by_name(event_steps(log, settings)))
    activities = np.count_nonzero(events_by_name(log.activity))
    collapses = {settings.repeats, *(group.repeats for group in settings.groups)} - {"kept"}
    sentences = [
        (steps != activities, f"The {activities:,} activities make {counted(int(steps), 'step')}."),
        (collapses, "Events that repeat, or come together, count as one."),
        (settings.maps_show_firsts, "Pathways show the first time that a patient has each step."),
        (settings.stay_starts, f"A stay starts at {_first_of(settings.stay_starts)}."),
        (settings.stay_ends, f"A stay ends at {_first_of(settings.stay_ends)}."),
        (settings.death_is_only_end, "A patient who dies is not also discharged."),
        (settings.outcomes, f"Outcomes: {listed(settings.outcomes, MAX_NAMED)}."),
        (settings.key_steps, f"Key steps: {listed(settings.key_steps, MAX_NAMED)}."),
        (settings.ranges, f"Results are judged by {counted(len(settings.ranges), 'reference range')}."),
    ]
    return [sentence for applies, sentence in sentences if applies]


def _first_of(names: Collection[str]) -> str:
    return "the first of " * (len(names) > 1) + listed(names, MAX_NAMED)


def check_fit(settings: ActivitySettings, log: EventLog) -> list[str]:
    """Refuse settings whose column the log lacks, and return a note on the names that it lacks."""
    if settings.column and column_of(log, settings.column) is None:
        raise InvalidParameter("column", f"The log has no column {quoted(settings.column)} to group by.")
    return missing_names(settings, log.activity.names)


def missing_names(settings: ActivitySettings, activities: Collection[str]) -> list[str]:
    """Return a note on the names in the settings that a log lacks, if there are any."""
    named = settings.singled_out.union(settings.ranges, *(group.activities for group in settings.groups))
    missing = sorted(named.difference(activities, (group.name for group in settings.groups)))
    return (
        [f"The settings also name what is not in this log: {listed(missing, MAX_NAMED)}."] if missing else []
    )
