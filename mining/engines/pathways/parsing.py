"""Cuts traces into symbols that follow one another: single events, and runs of a parallel section."""

from dataclasses import dataclass

import numpy as np

from mining.engines.pathways.concurrency import Branch
from mining.engines.pathways.traces import (
    Flags,
    Ints,
    Traces,
    changes,
    copy_numbers,
    distinct_sequences,
    running_maximum,
    traces_holding,
)

MOST_FORKS = 3  # A section that opens with more sets of branches than this gets optional branches.
TOGETHER = 0.98


@dataclass(frozen=True)
class Parse:
    symbols: Traces  # A run's `event` is -1, and its `activity` a label above every activity's.
    symbol_of_event: Ints
    branch_of_event: Ints  # -1 outside any run. Past the end of `branches` for an unexplained overlap.
    branches: list[Branch]


def parse(traces: Traces, level: Branch, activity_count: int, *, tell_forks_apart: bool) -> Parse:
    branches = [branch for section in level.sections for branch in section]
    section_of_branch = np.array([s for s, section in enumerate(level.sections) for _ in section] + [-1])
    branch_of_activity = np.full(activity_count, -1)
    for index, known in enumerate(branches):
        branch_of_activity[known.activities] = index
    branch = branch_of_activity[traces.activity]
    section = section_of_branch[branch]
    begins = changes(traces.trace, section) | (section < 0)
    for index in range(len(level.sections)):
        mine = np.flatnonzero(section == index)
        begins[mine] = _rounds(traces.where(mine), begins[mine], branch[mine])

    # Overlaps that no section explains must fit too: they get a fork with a branch for each activity.
    intruding = begins & traces.overlaps_earlier
    begins &= ~intruding
    symbol = np.cumsum(begins) - 1
    unexplained = np.isin(symbol, symbol[intruding])
    copies = copy_numbers(traces.where(unexplained))
    branch[unexplained] = len(branches) + copies * activity_count + traces.activity[unexplained]
    section[unexplained] = -1

    first = np.flatnonzero(begins)
    is_run = branch[first] >= 0
    label = traces.activity[first]
    forks = _forks(np.cumsum(is_run)[symbol[branch >= 0]] - 1, branch[branch >= 0], int(is_run.sum()))
    for index in range(len(level.sections)):
        mine = section[first[is_run]] == index
        counts = np.unique(forks[mine], return_counts=True)[1]
        regular = len(counts) <= MOST_FORKS or counts.max() >= 0.9 * counts.sum()
        if mine.any() and not (tell_forks_apart and regular):
            forks[mine] = forks[mine].min()
    label[is_run] = activity_count + forks
    closes = np.maximum.reduceat(traces.closes, first) if len(first) else traces.closes
    event = np.where(is_run, -1, traces.event[first])
    symbols = Traces(event, traces.trace[first], traces.count, label, traces.opens[first], closes)
    return Parse(symbols, symbol, branch, branches)


def _rounds(traces: Traces, begins: Flags, branch: Ints) -> Flags:
    """Cuts runs where an activity comes again, if branches repeat together, as a daily blood panel does."""
    run = np.cumsum(begins) - 1
    key = run * (traces.activity.max(initial=0) + 1) + traces.activity
    order = np.argsort(key, kind="stable")
    places, repeat = np.arange(len(key)), np.zeros(len(key), np.int64)
    repeat[order] = places - np.maximum.accumulate(places * changes(key[order]))
    if not repeat.any():
        return begins
    moments = np.flatnonzero(changes(run, traces.opens))
    reached = running_maximum(np.maximum.reduceat(repeat, moments), run[moments])
    cuts = begins.copy()
    cuts[moments[changes(reached)]] = True
    together = traces_holding(np.cumsum(cuts) - 1, branch) > 1
    repeated = together[~begins[cuts]]
    return cuts if len(repeated) and repeated.mean() >= TOGETHER else begins


def _forks(run: Ints, branch: Ints, count: int) -> Ints:
    """Numbers the runs by the set of branches that they hold."""
    size = int(branch.max(initial=0)) + 1
    cells = np.sort(run * size + branch)
    run, branch = np.divmod(cells[changes(cells)], size)
    return distinct_sequences(branch, run, count)[0]
