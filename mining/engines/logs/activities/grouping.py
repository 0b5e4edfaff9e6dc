"""Applies activity settings to a log. Each case is grouped by itself, so any part of a log gives the same."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.activities.abnormal import abnormal
from mining.engines.logs.activities.settings import RESOURCE, ActivitySettings, Repeats
from mining.engines.logs.editing import rearranged
from mining.engines.logs.event_log import NO_END, NO_VALUE, EventLog, Precision, TextColumn
from mining.engines.logs.summary import stays
from mining.engines.time_units import MINUTE

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]

MAX_GAP_IN_A_BUNDLE = 15 * MINUTE
MEMBERS = "members"


def column_of(log: EventLog, name: str) -> TextColumn | None:
    """Return a column's value for each event. One that never varies within a case is a case attribute."""
    if name in log.event_attributes:
        return log.event_attributes[name]
    if name in log.case_attributes:
        return log.case_attributes[name].take(log.case_of_event)
    return log.resource if name == RESOURCE else None


def is_one_of(column: TextColumn, names: Collection[str]) -> Mask:
    wanted = set(names)
    return np.array([*(name in wanted for name in column.names), False])[column.codes]


def steps_by_name(settings: ActivitySettings, activities: Collection[str]) -> dict[str, str]:
    """Return the step of each activity whose name decides it, whatever its events' values."""
    listed = {name: group.name for group in settings.groups for name in group.activities}
    prefixed = sorted((it for it in settings.groups if it.prefix), key=lambda it: -len(it.prefix))
    singled_out, steps = settings.singled_out, {}
    for name in activities:
        by_prefix = (group.name for group in prefixed if name.startswith(group.prefix))
        if step := listed.get(name) or (name if name in singled_out else next(by_prefix, "")):
            steps[name] = step
    return steps


def steps_of(settings: ActivitySettings, activity: TextColumn, values: TextColumn | None) -> TextColumn:
    """Return each event's step, given its value in the settings' column."""
    by_name = steps_by_name(settings, activity.names)
    own = [by_name.get(name, name) for name in activity.names]
    names = sorted({*own, *(group.name for group in settings.groups)})
    code_of = {name: code for code, name in enumerate(names)} | {"": NO_VALUE}
    codes = np.array([code_of[name] for name in own], np.int32)[activity.codes]
    if settings.column and values is not None:
        listed = {value: group.name for group in settings.groups for value in group.values}
        other = next((group.name for group in settings.groups if group.other_values), "")
        of_value = [*(code_of[listed.get(value, other)] for value in values.names), NO_VALUE]
        by_value = np.array(of_value, np.int32)[values.codes]
        codes = np.where(is_one_of(activity, by_name) | (by_value == NO_VALUE), codes, by_value)
    return TextColumn(codes, names)


def event_steps(log: EventLog, settings: ActivitySettings) -> TextColumn:
    return steps_of(settings, log.activity, column_of(log, settings.column))


def events_named(log: EventLog, settings: ActivitySettings, names: Collection[str]) -> Mask:
    """Mark the events of these recorded activities, and of these groups."""
    found = is_one_of(log.activity, names)
    if groups := {group.name for group in settings.groups} & set(names):
        found |= is_one_of(event_steps(log, settings), groups - set(log.activity.names))
    return found


def with_stays(log: EventLog, settings: ActivitySettings) -> EventLog:
    """Return the log with each stay from its first start to its first ending. No event is removed."""
    log = replace(log, stay=None)
    if not (settings.stay_starts or settings.stay_ends):
        return log
    endings, until_end = np.flatnonzero(events_named(log, settings, settings.stay_ends)), stays(log)
    cases = np.searchsorted(log.offsets, endings, "right") - 1
    np.minimum.at(until_end, cases, log.finish[endings] - log.start[log.offsets[cases]])
    return replace(log, stay=(until_end - time_before_stays(log, settings)).clip(0))


def time_before_stays(log: EventLog, settings: ActivitySettings) -> Integers:
    """Return the time from each case's first event to the start of its stay, or 0 if it has none."""
    before = np.zeros(log.case_count, np.int64)
    if settings.stay_starts:
        starts = np.flatnonzero(events_named(log, settings, settings.stay_starts))[::-1]
        before[log.case_of_event[starts]] = log.elapsed[starts]  # The first is written last.
    return before


def discharges_of_the_dead(log: EventLog, settings: ActivitySettings) -> tuple[Integers, Integers]:
    """Return the other endings that come at or after their case's death, and that death for each."""
    is_death = events_named(log, settings, [name for name, it in settings.outcomes.items() if it == "death"])
    deaths, death_of = np.flatnonzero(is_death)[::-1], np.full(log.case_count, -1)
    death_of[log.case_of_event[deaths]] = deaths
    death = death_of[log.case_of_event]
    is_ending = events_named(log, settings, settings.stay_ends) & ~is_death
    found = np.flatnonzero(is_ending & (death >= 0) & (log.start >= log.start[death]))
    return found, death[found]


def instants(log: EventLog) -> Integers:
    """Number the distinct pairs of case and start, in order, and return each event's."""
    is_new = np.diff(log.start, prepend=0) != 0
    is_new[log.offsets[:-1]] = True
    return np.cumsum(is_new) - 1


def leaders(log: EventLog, steps: TextColumn, repeats: list[Repeats]) -> Integers:
    """Return the event into which each event collapses, which may be itself. `repeats` is by step."""
    order = np.argsort(steps.codes.astype(np.min_scalar_type(len(steps.names))), kind="stable")
    code = steps.codes[order]
    joins = np.zeros(log.event_count, bool)
    continues = (np.diff(code) == 0) & (np.diff(log.case_of_event[order]) == 0)
    for rule in set(repeats) - {"kept"}:
        applies = np.array([it == rule for it in repeats])[code[1:]]
        joins[1:] |= continues & applies & _is_repeat(log, order, continues, rule)
    found = np.empty(log.event_count, np.int64)
    found[order] = order[np.flatnonzero(~joins)][np.cumsum(~joins) - 1]
    return found


def _is_repeat(log: EventLog, order: Integers, continues: Mask, rule: Repeats) -> Mask:
    """Mark the events, from the second in this order, that are near enough to the one before to join it."""
    if rule == "case":
        return continues
    if rule == "run" or (rule != "instant" and not log.has_times):
        return np.diff(instants(log)[order]) <= 1
    if rule == "day":
        return np.diff(log.start_days[order]) == 0
    if rule == "days":  # A day on which an earlier event goes on, such as a course of a drug, is no gap.
        apart = np.append(0, np.cumsum(~continues)) << 24
        latest = np.maximum.accumulate(log.finish_days[order] + apart) - apart
        is_after_stay = (log.elapsed > stays(log)[log.case_of_event])[order]
        return (log.start_days[order][1:] - latest[:-1] <= 1) & (is_after_stay[1:] == is_after_stay[:-1])
    is_near = np.diff(log.start[order]) <= (MAX_GAP_IN_A_BUNDLE if rule == "minutes" else 0)
    if not log.has_dates:
        return is_near
    # A date is at no particular time, so it only joins the other dates of its day.
    is_date, same_day = log.date_starts[order], np.diff(log.start_days[order]) == 0
    return is_near & (is_date[1:] == is_date[:-1]) & (same_day | ~is_date[1:])


def grouped(log: EventLog, settings: ActivitySettings, *, with_members: bool = False) -> EventLog:
    """Return the log of steps, with the same cases and the stays that the log has.

    Events that collapse become one, at the first start and with the first result. `with_members` lists each
    one's recorded events and their results, in the event attribute MEMBERS.
    """
    if not settings.has_grouping:
        return log
    steps, own = event_steps(log, settings), {group.name: group.repeats for group in settings.groups}
    repeats = [own.get(name, settings.repeats) for name in steps.names]
    lengths = stays(log)
    log = replace(log, stay=lengths + time_before_stays(log, settings))  # Comparable with `elapsed`.
    leader = leaders(log, steps, repeats)
    if settings.death_is_only_end:
        discharges, deaths = discharges_of_the_dead(log, settings)
        joined = np.arange(log.event_count)
        joined[discharges] = leader[deaths]
        leader = joined[leader]
    is_leader = leader == np.arange(log.event_count)
    # A step's first time takes in only what came with it.
    is_later = np.array([it == "case" for it in repeats])[steps.codes] & (log.start > log.start[leader])
    events = np.flatnonzero(~is_later)
    giving = events[_gives_result(log, settings, steps)[events]][::-1]  # So that the first is written last.
    result = np.full(log.event_count, NO_VALUE, np.int32)
    result[leader[giving]] = log.result.codes[giving]
    lasts = np.array([it in ("days", "run") for it in repeats])[steps.codes] & (log.start > log.start[leader])
    merged = replace(
        _with_last_ends(log, events, leader[events], lasts[events]),
        activity=steps,
        result=TextColumn(result, log.result.names),
        event_attributes={MEMBERS: _members(log, settings, steps, leader)} if with_members else {},
    )
    if "days" in repeats:
        merged = _stopped_with_the_stay(merged, np.array([it == "days" for it in repeats])[steps.codes])
    return rearranged(replace(merged, stay=lengths), log.case_of_event, is_leader)


def _stopped_with_the_stay(log: EventLog, among: Mask) -> EventLog:
    """End these events with their stay at the latest, since a drug to take home is no longer part of it."""
    limit = log.start - log.elapsed + stays(log)[log.case_of_event]
    return replace(log, end=np.where(among & (log.start <= limit), np.minimum(log.end, limit), log.end))


def _with_last_ends(log: EventLog, events: Integers, leader: Integers, lasts: Mask) -> EventLog:
    """End each leader with its last event. In a step that `lasts`, one with no end ends as it starts."""
    by_start = lasts & (log.end[events] == NO_END)
    own_end, end = np.where(by_start, log.start[events], log.end[events]), log.end.copy()
    np.maximum.at(end, leader, own_end)
    if not log.has_dates:
        return replace(log, end=end)
    is_last, flag = own_end == end[leader], np.uint8(Precision.DATE_END)
    is_date = np.where(by_start, log.date_starts[events], log.date_ends[events])[is_last]
    precision = log.precision_bits.copy()
    precision[leader[is_last]] = precision[leader[is_last]] & ~flag | is_date * flag
    return replace(log, end=end, precision=precision)


def _gives_result(log: EventLog, settings: ActivitySettings, steps: TextColumn) -> Mask:
    """Mark the events whose result can be their step's. Different tests share no scale."""
    mixed = [group for group in settings.groups if group.is_mixed]
    gives = ~is_one_of(steps, [group.name for group in mixed])
    for group in mixed:
        if group.result_from:
            gives |= is_one_of(steps, [group.name]) & is_one_of(log.activity, group.result_from)
    return gives & (log.result.codes != NO_VALUE)


def _members(log: EventLog, settings: ActivitySettings, steps: TextColumn, leader: Integers) -> TextColumn:
    """Write "Sodium: 140; Potassium: 6.1 (high)" for each leader, unless it is a recorded event as it was."""

    def texts(column: TextColumn) -> pl.Series:
        return pl.Series([*column.names, None], dtype=pl.String).gather(column.codes)

    marks = pl.Series(abnormal(log.activity, log.result, settings.ranges), dtype=pl.String).replace("", None)
    result = pl.concat_str(texts(log.result), " (" + marks + ")", ignore_nulls=True).replace("", None)
    events = pl.DataFrame({"leader": leader, "step": texts(steps)}).with_columns(
        is_renamed=pl.col("step") != texts(log.activity),
        text=pl.concat_str(texts(log.activity), result, separator=": ", ignore_nulls=True),
    )
    events = events.filter(pl.col("is_renamed") | pl.col("leader").is_duplicated())
    joined = events.group_by("leader").agg(pl.col("text").str.join("; "))
    column, codes = TextColumn.of(joined["text"].to_list()), np.full(log.event_count, NO_VALUE, np.int32)
    codes[joined["leader"].to_numpy()] = column.codes
    return TextColumn(codes, column.names)
