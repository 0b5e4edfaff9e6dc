"""Proposes a log's activity settings from its content, with a line on why for each part."""

from collections.abc import Collection

import numpy as np

from mining.engines.logs.activities import columns, importance
from mining.engines.logs.activities.bundles import bundle_name, find_bundles
from mining.engines.logs.activities.counts import (
    MAX_CLEAR_ACTIVITIES,
    MIN_CASES,
    events_by_name,
    first_events,
)
from mining.engines.logs.activities.grouping import (
    discharges_of_the_dead,
    event_steps,
    grouped,
    is_one_of,
    with_stays,
)
from mining.engines.logs.activities.placing import with_new_placed
from mining.engines.logs.activities.ranges import propose_ranges
from mining.engines.logs.activities.repeats import is_repetitive, with_repeats_proposed
from mining.engines.logs.activities.settings import OTHER, RESOURCE, ActivitySettings, Group, Outcome, Topic
from mining.engines.logs.activities.stay_ends import propose_stay_ends, propose_stay_starts
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.summary import stays
from mining.engines.words import listed, quoted

MAX_SAMPLED_EVENTS = 400_000
REASONS: dict[Topic, str] = {
    "bundles": "The activities of a bundle are nearly always recorded together.",
    "repeats": "Repeats are collapsed where they would crowd out the other steps.",
    "maps_show_firsts": "Patients come back to the same steps so often that their order would be lost.",
    "stay_starts": "Dates from other tables come before these, and would add whole days to a stay.",
    "death_is_only_end": "Most patients who die have a discharge recorded too.",
    "stay_ends": "These come once in a stay, and care then stops, or pauses for long.",
    "outcomes": "Their names, or their place after the end of a stay, suggest it.",
    "key_steps": "Only some patients have these, and they are major treatments, or much more care follows.",
}


def propose(log: EventLog, *, hidden: Collection[str] = ()) -> ActivitySettings:
    """Propose settings. A log that needs none gets none.

    The values of a `hidden` column do not become names, and do not tell an activity's events apart.
    """
    if log.case_count < MIN_CASES:
        return ActivitySettings()
    sample = _sample(log)
    settings = _with_endings(sample)
    settings = _with_groups(sample, settings, hidden)
    settings = _with_bundles(sample, settings)
    settings = _with_deciding_results(sample, with_repeats_proposed(sample, settings))
    steps = grouped(with_stays(sample, settings), settings)
    outcomes = importance.named_outcomes(steps) | settings.outcomes
    ranges, range_columns = propose_ranges(sample)
    key_steps = importance.key_steps(with_stays(sample, settings), settings.changed(outcomes=outcomes))
    firsts = settings.maps_show_firsts or ("groups" in settings.reasons and is_repetitive(steps))
    settings = settings.changed(
        outcomes=outcomes, key_steps=key_steps, ranges=ranges, maps_show_firsts=firsts
    )
    has: dict[Topic, object] = {
        "repeats": any(group.repeats not in ("kept", "instant", "minutes") for group in settings.groups),
        "maps_show_firsts": firsts,
        "stay_starts": settings.stay_starts,
        "stay_ends": settings.stay_ends,
        "death_is_only_end": settings.death_is_only_end,
        "outcomes": outcomes,
        "key_steps": key_steps,
    }
    reasons = settings.reasons | {topic: REASONS[topic] for topic, found in has.items() if found}
    if ranges:
        reasons["ranges"] = f"They are the file’s own, from {listed(range_columns)}."
    settings = settings.changed(reasons=reasons)
    return settings if sample is log else with_new_placed(settings, log, sample.activity.names)


def _sample(log: EventLog) -> EventLog:
    if log.event_count <= MAX_SAMPLED_EVENTS:
        return log
    size = max(MIN_CASES, log.case_count * MAX_SAMPLED_EVENTS // log.event_count)
    by_id = np.argsort(np.array(log.case_ids, object))  # So that the file's order makes no difference.
    return log.take(np.sort(np.random.default_rng(0).choice(by_id, size, replace=False))).compact()


def _with_endings(log: EventLog) -> ActivitySettings:
    ends = propose_stay_ends(log)
    outcomes: dict[str, Outcome] = dict.fromkeys(ends.returns, "return")
    deaths = importance.deaths(log)
    outcomes |= dict.fromkeys(deaths, "death")
    starts = propose_stay_starts(log, ends.activities)
    settings = ActivitySettings(
        stay_starts=tuple(starts), stay_ends=tuple(ends.activities), outcomes=outcomes
    )
    discharged = len(discharges_of_the_dead(log, settings)[0])
    if discharged >= MIN_CASES and 2 * discharged > np.count_nonzero(is_one_of(log.activity, deaths)):
        return settings.changed(death_is_only_end=True)
    is_needed = (
        len(log.activity.names) > MAX_CLEAR_ACTIVITIES
        or (stays(with_stays(log, settings)) < stays(log)).any()
        # The overview then says how many stays have not ended.
        or len(first_events(log, is_one_of(log.activity, ends.activities))) < log.case_count
    )
    return settings if is_needed else settings.changed(stay_ends=())


def _ungrouped(log: EventLog, settings: ActivitySettings) -> list[str]:
    """List the activities that are neither in a group nor singled out."""
    alone = ~is_one_of(event_steps(log, settings), [group.name for group in settings.groups])
    names = zip(log.activity.names, events_by_name(log.activity, alone).tolist(), strict=True)
    singled_out = settings.singled_out
    return [name for name, events in names if events and name not in singled_out]


def _with_groups(log: EventLog, settings: ActivitySettings, hidden: Collection[str]) -> ActivitySettings:
    if len(log.activity.names) <= MAX_CLEAR_ACTIVITIES:
        return settings
    why = ["There are too many activities to follow one by one."]
    if column := columns.best_column(log):
        named = "Who did an event" if column == RESOURCE else f"The column {quoted(column)}"
        why.append(f"{named} sorts them into a few groups, and each activity keeps mostly to one.")
        if column in hidden:
            groups = columns.unnamed_groups(log, column, _ungrouped(log, settings))
            why.append(
                "Researchers do not see it, so it names no group until you group by it under Activities."
            )
            settings = _adding(settings, groups).changed(placed_by=[column] if groups else [])
        else:
            groups = columns.groups_by_value(log, column, {*settings.singled_out, OTHER})
            others = Group(name=OTHER, other_values=True)
            settings = settings.changed(column=column, groups=[*groups, others])
    families, has_drugs = columns.groups_by_family(log, _ungrouped(log, settings))
    if families:
        table = columns.table_column(log)
        why.append(f"Those {'of one kind of record' if table else 'whose names begin alike'} are grouped.")
        settings = _adding(settings, families).changed(
            placed_by=[*settings.placed_by, *filter(None, [table])]
        )
    if has_drugs:  # Their courses stop and start again in no order.
        why.append("The most given drugs stay steps of their own, apart from fluids.")
        settings = settings.changed(maps_show_firsts=True)
    return settings.changed(reasons={"groups": " ".join(why)}) if settings.groups else settings


def _with_bundles(log: EventLog, settings: ActivitySettings) -> ActivitySettings:
    if not (bundles := find_bundles(log, _ungrouped(log, settings))):
        return settings
    return _adding(settings, bundles).changed(reasons=settings.reasons | {"bundles": REASONS["bundles"]})


def _with_deciding_results(log: EventLog, settings: ActivitySettings) -> ActivitySettings:
    """Give each group its deciding result, and name it after that, so that a guard on a map can be read."""
    deciding, groups, names = importance.deciding_results(log, settings), [], {}
    for group in settings.groups:
        if (member := deciding.get(group.name)) and group.activities != (member,):
            size = len(group.activities)
            is_unnamed = size and group.name == bundle_name(group.activities[0], size)
            names[group.name] = (
                bundle_name(member, size) if is_unnamed else f"{group.name[:200]} ({member[:200]})"
            )
            group = group.model_copy(update={"result_from": (member,)})
        groups.append(group)
    return settings.changed(groups=groups).with_groups_renamed(names)


def _adding(settings: ActivitySettings, groups: list[Group]) -> ActivitySettings:
    taken = {group.name for group in settings.groups} | settings.singled_out
    new = {group.name: group for group in reversed(groups) if group.name not in taken}
    return settings.changed(groups=[*settings.groups, *reversed(new.values())])
