"""Proposes which repeats to collapse."""

import numpy as np

from mining.engines.logs.activities.counts import distinct_by_name, events_by_name
from mining.engines.logs.activities.grouping import event_steps, leaders
from mining.engines.logs.activities.settings import ActivitySettings, Group, Repeats
from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.logs.series import find_series

FEW_TIMES = 1.25  # In the mean case that has a step. More show as loops on a map.
MANY_TIMES = 10
_MILDEST_FIRST: tuple[Repeats, ...] = ("kept", "instant", "day", "days")


def with_repeats_proposed(log: EventLog, settings: ActivitySettings) -> ActivitySettings:
    """Give each group the mildest rule that leaves about as few events as any would.

    An activity in no group is collapsed only if it is a series, or comes in long runs.
    """
    steps = event_steps(log, settings)
    cases = np.maximum(distinct_by_name(steps, log.case_of_event), 1)
    times = {rule: _times_left(log, steps, rule) / cases for rule in (*_MILDEST_FIRST, "run")}
    rules = [rule for rule in _MILDEST_FIRST if rule != "instant" or log.date_starts.mean() < 0.5]
    rules = rules if log.has_times else ["kept", "run"]
    code_of = {name: code for code, name in enumerate(steps.names)}

    def mildest(code: int) -> Repeats:
        enough = FEW_TIMES * times[rules[-1]][code]
        return next(rule for rule in rules if times[rule][code] <= enough)

    groups = [
        group.model_copy(update={"repeats": mildest(code_of[group.name])})
        if group.repeats == "kept"
        else group
        for group in settings.groups
    ]
    in_runs = (times["kept"] >= MANY_TIMES) & (times["kept"] >= 3 * times["run"])
    taken = {group.name for group in groups} | settings.singled_out
    series = find_series(log)
    alone = [
        Group(name=name, activities=(name,), repeats="days" if name in series else "run")
        for name, code in code_of.items()
        if name not in taken and times["kept"][code] and (in_runs[code] or name in series)
    ]
    return settings.changed(groups=groups + alone)


def is_repetitive(steps: EventLog) -> bool:
    """Tell whether patients come back to steps so often that a map of every event is a tangle of loops."""
    return bool(steps.event_count >= 2 * distinct_by_name(steps.activity, steps.case_of_event).sum())


def _times_left(log: EventLog, steps: TextColumn, rule: Repeats) -> np.ndarray:
    return events_by_name(steps, leaders(log, steps, [rule] * len(steps.names)) == np.arange(log.event_count))
