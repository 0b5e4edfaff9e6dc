"""Which events count at each step of a pathway, whether or not they came in its order."""

from collections import Counter
from collections.abc import Container

import numpy as np

from mining.engines.graphs import reachable
from mining.engines.kernels import view_kernel
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.grouping import Flags, Ints, RowGroups
from mining.engines.pathways.model import START, Pathway

MAX_COPIES = 62  # Further steps of one activity have no bit, and are never barred.


def only_steps(pathway: Pathway) -> list[int]:
    """Return the steps whose activity no other step has. The events alone tell who had them."""
    copies = Counter(map(pathway.name, pathway.steps))
    return [step for step in pathway.steps if copies[pathway.name(step)] == 1]


def single_steps(pathway: Pathway, among: Container[str] | None = None) -> list[int]:
    """Return those of the `only_steps` that are in no loop, so that the pathway has their activity once."""
    return [
        step
        for step in only_steps(pathway)
        if (among is None or pathway.name(step) in among)
        and step not in reachable(pathway.adjacent(step), pathway.adjacent)
    ]


def copy_bits(pathway: Pathway) -> list[int]:
    """Return for each node a bit that tells it from the other steps of its activity."""
    bits, seen = [0] * len(pathway.nodes), Counter[str]()
    for step in pathway.steps:
        bits[step] = 1 << seen[name] if seen[name := pathway.name(step)] < MAX_COPIES else 0
        seen[name] += 1
    return bits


def barred_steps(pathway: Pathway, log: EventLog) -> Ints:
    """Return for each event the `copy_bits` of the steps whose title it would belie.

    An event is no "CRP (after Admission)" unless an admission came before it.
    """
    barred, time = np.zeros(log.event_count, np.int64), log.start_days if log.has_dates else log.start
    shared, bits = set(pathway.steps).difference(only_steps(pathway)), copy_bits(pathway)
    events = RowGroups(log.activity.codes.astype(np.int64)).split(np.arange(log.event_count))
    by_name = {log.activity.names[code]: own for code, own in events.items()}
    for step in shared:
        behind = pathway.neighbours(step, ahead=False) - {step}
        if START not in behind and (own := by_name.get(pathway.name(step))) is not None:
            since = np.full(log.case_count, np.iinfo(np.int64).max)
            for name in by_name.keys() & map(pathway.name, behind):
                np.minimum.at(since, log.case_of_event[by_name[name]], time[by_name[name]])
            barred[own] |= bits[step] * (time[own] < since[log.case_of_event[own]])
    return barred


def step_of_event(pathway: Pathway, log: EventLog, steps: list[int]) -> Ints:
    """Return for each event the one among these steps that has its activity, or -1."""
    by_name = {pathway.name(step): step for step in steps}
    return np.array([by_name.get(name, -1) for name in log.activity.names], np.int64)[log.activity.codes]


def firsts_at(log: EventLog, step: Ints) -> Flags:
    """Mark the first event that each case has at each step."""
    is_first = np.zeros(len(step), bool)
    _mark_firsts(log.case_of_event, step, np.full(step.max(initial=0) + 1, -1), is_first)
    return is_first


@view_kernel
def _mark_firsts(case: Ints, step: Ints, last_case: Ints, is_first: Flags) -> None:
    for event in range(len(step)):
        if step[event] >= 0:
            is_first[event], last_case[step[event]] = last_case[step[event]] != case[event], case[event]
