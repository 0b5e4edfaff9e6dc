"""Places the activities and values that a later file brings, by the rules that placed the earlier ones."""

from collections.abc import Collection

import numpy as np

from mining.engines.logs.activities.bundles import INSEPARABLE
from mining.engines.logs.activities.columns import groups_by_value
from mining.engines.logs.activities.counts import commonest_values, events_by_name
from mining.engines.logs.activities.grouping import column_of, event_steps, instants, is_one_of
from mining.engines.logs.activities.settings import MAX_GROUPS, ActivitySettings
from mining.engines.logs.event_log import NO_VALUE, EventLog, TextColumn
from mining.engines.logs.free_text import MAX_CODE_LENGTH


def with_new_placed(settings: ActivitySettings, log: EventLog, known: Collection[str]) -> ActivitySettings:
    """Return the settings for a log that may have activities other than the `known` ones, and new values."""
    if not settings.groups:
        return settings
    settings = _with_new_values(settings, log)
    steps, groups = event_steps(log, settings), {group.name for group in settings.groups}
    is_old = is_one_of(log.activity, {*known, *settings.singled_out}) | is_one_of(steps, groups)
    if is_old.all():
        return settings
    new = TextColumn(np.where(is_old, NO_VALUE, log.activity.codes).astype(np.int32), log.activity.names)
    old = TextColumn(np.where(is_old, steps.codes, NO_VALUE).astype(np.int32), steps.names)
    # Each activity has one say, so a new drug joins the many others, and not the one that is given most.
    voters = np.unique(log.activity.codes, return_index=True)[1]
    placed = _by_bundle(settings, log, new, steps)
    for values in filter(None, (column_of(log, name) for name in reversed(settings.placed_by))):
        step_of = dict(
            zip(values.names, commonest_values(values.take(voters), old.take(voters)), strict=True)
        )
        usual = zip(new.names, commonest_values(new, values), strict=True)
        placed |= {name: step_of[value] for name, value in usual if step_of.get(value) in groups}
    return settings.with_activities_in(placed)


def _with_new_values(settings: ActivitySettings, log: EventLog) -> ActivitySettings:
    if not settings.column:
        return settings
    taken = {name for group in settings.groups for name in (group.name, *group.values)} | settings.singled_out
    rules = [group.repeats for group in settings.groups if group.values] or [settings.repeats]
    usual = max(sorted(set(rules)), key=rules.count)
    # No admin has seen these names, so one that is as long as free text stays out.
    codes = [it for it in groups_by_value(log, settings.column, taken) if len(it.name) <= MAX_CODE_LENGTH]
    new = [it.model_copy(update={"repeats": usual}) for it in codes]
    return settings.changed(groups=[*settings.groups, *new][:MAX_GROUPS])


def _by_bundle(
    settings: ActivitySettings, log: EventLog, new: TextColumn, steps: TextColumn
) -> dict[str, str]:
    """Place the new activities that are hardly ever recorded without a bundle."""
    placed, moment, every = {}, instants(log), events_by_name(new)
    for bundle in (it for it in settings.groups if it.repeats in ("instant", "minutes") and it.activities):
        has_bundle = np.bincount(moment[is_one_of(steps, [bundle.name])], minlength=moment[-1] + 1) > 0
        with_it = events_by_name(new, has_bundle[moment] & (log.result.codes != NO_VALUE))
        for code in np.flatnonzero((with_it >= INSEPARABLE * every) & (every > 0)).tolist():
            placed[new.names[code]] = bundle.name
    return placed
