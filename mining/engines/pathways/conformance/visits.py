"""Which events count at each step of a pathway, whether or not they came in its order."""

from collections import Counter

import numpy as np

from mining.engines.graphs import reachable
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.grouping import Flags, Ints, RowGroups, changes
from mining.engines.pathways.model import Pathway


def only_steps(pathway: Pathway) -> list[int]:
    """Return the steps whose activity no other step has. The events alone tell who had them."""
    copies = Counter(map(pathway.name, pathway.steps))
    return [step for step in pathway.steps if copies[pathway.name(step)] == 1]


def single_steps(pathway: Pathway) -> list[int]:
    """Return those of the `only_steps` that are in no loop, so that the pathway has their activity once."""
    return [
        step
        for step in only_steps(pathway)
        if step not in reachable(pathway.adjacent(step), pathway.adjacent)
    ]


def step_of_event(pathway: Pathway, log: EventLog, steps: list[int]) -> Ints:
    """Return for each event the one among these steps that has its activity, or -1."""
    by_name = {pathway.name(step): step for step in steps}
    return np.array([by_name.get(name, -1) for name in log.activity.names], np.int64)[log.activity.codes]


def firsts_at(log: EventLog, step: Ints) -> Flags:
    """Mark the first event that each case has at each step."""
    events, is_first = RowGroups(step).gathered(np.arange(len(step))), np.zeros(len(step), bool)
    is_first[events[changes(step[events], log.case_of_event[events])]] = True
    return is_first
