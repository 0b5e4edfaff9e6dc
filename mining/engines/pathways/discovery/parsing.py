"""Cuts traces into symbols that follow one another: single events, and runs of a parallel section."""

from dataclasses import dataclass, replace

import numpy as np

from mining.engines.kernels import kernel
from mining.engines.pathways.discovery.concurrency import Branch
from mining.engines.pathways.grouping import (
    Flags,
    Ints,
    RowGroups,
    changes,
    distinct_sequences,
    offsets_of,
    value_counts,
)
from mining.engines.pathways.traces import Traces, copy_numbers
from mining.engines.spans import spans

MAX_FORKS = 3  # A section that opens with more sets of branches than this gets optional branches.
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
    if not branches and not traces.overlaps_earlier.any():
        return Parse(traces, np.arange(len(traces.event)), np.full(len(traces.event), -1), branches)
    branch = branch_of_activity[traces.activity]
    section = section_of_branch[branch]
    begins = changes(traces.trace, section) | (section < 0)
    for mine in RowGroups(section).split(np.arange(len(section))).values():
        begins[mine] = _rounds(traces.activity[mine], traces.opens[mine], begins[mine], branch[mine])

    # Overlaps that no section explains must fit too: they get a fork with a branch for each activity.
    intruding = begins & traces.overlaps_earlier
    begins &= ~intruding
    first, symbol = np.flatnonzero(begins), np.cumsum(begins) - 1
    if intruding.any():
        unexplained = (np.bincount(symbol[intruding], minlength=len(first)) > 0)[symbol]
        copies = copy_numbers(traces.where(unexplained))
        branch[unexplained] = len(branches) + copies * activity_count + traces.activity[unexplained]
        section[unexplained] = -1

    symbols, inside = traces.regrouped(first, traces.trace[first], traces.count), np.flatnonzero(branch >= 0)
    opening = np.flatnonzero(begins[inside])
    runs = symbol[inside[opening]]
    forks = _forks(branch[inside], np.append(opening, len(inside)))
    for mine in RowGroups(section[first[runs]]).split(np.arange(len(runs))).values():
        kinds, counts = value_counts(forks[mine])
        regular = len(counts) <= MAX_FORKS or counts.max() >= 0.9 * counts.sum()
        if not (tell_forks_apart and regular):
            forks[mine] = kinds[0]
    symbols = replace(symbols, closes=symbols.closes.copy())
    symbols.event[runs], symbols.activity[runs] = -1, activity_count + forks
    np.maximum.at(symbols.closes, symbol[inside], traces.closes[inside])
    return Parse(symbols, symbol, branch, branches)


def _rounds(activity: Ints, opens: Ints, begins: Flags, branch: Ints) -> Flags:
    """Cut runs where an activity comes again, if branches repeat together, as a daily blood panel does."""
    cuts, (run_of, seen) = begins.copy(), np.full((2, activity.max() + 1), -1)
    _cut_at_repeats(activity, opens, run_of, seen, cuts)
    if not (is_cut := ~begins[cuts]).any():
        return begins
    rounds = np.cumsum(cuts) - 1
    together = np.zeros(len(is_cut), bool)
    together[rounds[changes(branch) & ~cuts]] = True
    return cuts if together[is_cut].mean() >= TOGETHER else begins


@kernel
def _cut_at_repeats(activity: Ints, opens: Ints, run_of: Ints, repeats: Ints, cuts: Flags) -> None:
    """Cut before each moment at which an activity has come more often than any other in the run so far."""
    run = moment = maximum = 0
    for event, own in enumerate(activity):
        if cuts[event]:
            run, moment, maximum = event, event, 0
        elif opens[event] != opens[event - 1]:
            moment = event
        run_of[own], repeats[own] = run, repeats[own] + 1 if run_of[own] == run else 0
        if repeats[own] > maximum:
            maximum, cuts[moment] = repeats[own], True


def _forks(branch: Ints, offsets: Ints) -> Ints:
    """Number the runs by the set of branches that they hold."""
    kind, examples = distinct_sequences(branch, offsets)
    lengths, size = np.diff(offsets)[examples], int(branch.max(initial=0)) + 1
    cells = np.repeat(np.arange(len(examples)), lengths) * size + branch[spans(offsets[examples], lengths)]
    run, branch = np.divmod(value_counts(cells)[0], size)
    return distinct_sequences(branch, offsets_of(run, len(examples)))[0][kind]
