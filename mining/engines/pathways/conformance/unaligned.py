"""Finds the arrows that patients took off their alignments, as on a branch that they soon gave up."""

import numpy as np

from mining.engines.kernels import kernel
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.pathways.conformance.passages import BOUND, NOWHERE, Passages
from mining.engines.pathways.grouping import Flags, Ints, changes, groups, offsets_of
from mining.engines.pathways.model import END, START, Pathway

Way = list[tuple[int, int]]  # Each transition, with the node that it leads to.


def with_unaligned(found: Passages, pathway: Pathway, log: EventLog, step: Ints, closed: Flags) -> Passages:
    """Add a passage from an event that goes on by none to a later one that came by none, along an arrow.

    `step` is the step at which each event counts, or -1. No passage leads to an event that is `closed`.
    """
    events = np.flatnonzero(step >= 0)
    case, (came_from, goes_on) = log.case_of_event[events], found.links(log.event_count)
    is_first = changes(case)
    is_last = np.roll(is_first, -1)
    started, ended = np.zeros((2, log.case_count), bool)
    started[found.case[found.node == START]] = ended[found.case[found.node == END]] = True
    arcs = [(node, each) for node in pathway.steps for each in pathway.neighbours(node, ahead=False)]
    later, earlier = np.array(arcs, np.int64).reshape(-1, 2).T.copy()
    waits, before = (came_from[events] == NOWHERE) & ~closed[events], np.full(len(events), BOUND)
    steps = step, offsets_of(later, len(pathway.nodes)), earlier
    _pair(events, case, log.start, log.finish, *steps, waits, goes_on, before)
    waits &= (before >= 0) | (is_first & ~started[case])
    stops = is_last & ~goes_on[events] & ~ended[case]
    behind = np.append(before[waits], events[stops])
    ahead, case = np.append(events[waits], np.full(stops.sum(), BOUND)), np.append(case[waits], case[stops])

    tail, head = np.where(behind < 0, START, step[behind]), np.where(ahead < 0, END, step[ahead])
    result = np.where(
        np.isin(tail, pathway.deciding_steps) & (behind >= 0), log.result.codes[behind], NO_VALUE
    )
    parts, fired, firings, width = [found[:-1]], [found.fired], len(found.fired), len(pathway.nodes)
    for _, rows in groups(((result.astype(np.int64) + 1) * width + tail) * width + head):
        code, node, made_by = result[rows[0]], int(tail[rows[0]]), np.full(len(rows), -1)
        way = _way(pathway, node, int(head[rows[0]]), "" if code == NO_VALUE else log.result.names[code])
        for transition, target in [*way, (-1, -1)] if way else []:
            taken_by = np.full(len(rows), -1) if transition < 0 else firings + np.arange(len(rows))
            parts.append((np.full(len(rows), node), made_by, taken_by, behind[rows], ahead[rows], case[rows]))
            fired.append(np.full(len(rows), transition))
            node, made_by, firings = target, taken_by, firings + len(rows)
    if len(parts) == 1:
        return found
    order = np.argsort(np.concatenate([part[-1] for part in parts]), kind="stable")
    columns = (np.concatenate(column)[order] for column in zip(*parts, strict=True))
    return Passages._make([*columns, np.concatenate(fired)])


@kernel
def _pair(
    events: Ints,
    case: Ints,
    start: Ints,
    finish: Ints,
    step: Ints,
    offsets: Ints,
    earlier: Ints,
    waits: Flags,
    goes_on: Flags,
    before: Ints,
) -> None:
    """Give each event that `waits` the latest that does not go on, of the steps `earlier` than its own."""
    latest = np.full(len(offsets), -1)
    for place, event in enumerate(events):
        for arc in range(offsets[step[event]], offsets[step[event] + 1] if waits[place] else 0):
            other = latest[earlier[arc]]
            is_free = other >= 0 and case[other] == case[place] and not goes_on[events[other]]
            if is_free and finish[events[other]] <= start[event]:
                before[place] = max(before[place], events[other])
        if before[place] >= 0:
            goes_on[before[place]] = True
        latest[step[event]] = place


def _way(pathway: Pathway, tail: int, head: int, result: str) -> Way:
    """Return the shortest way from a step to the next that this result alone opens, or an empty one."""
    ways: dict[int, Way] = {tail: []}
    for node in (waiting := [tail]):
        for index in pathway.leaving[node]:
            sources, targets = pathway.transitions[index].sources, pathway.transitions[index].targets
            if all(not guard or (source == node and guard.admits(result)) for source, guard in sources):
                if head in targets:
                    return [*ways[node], (index, head)]
                for target in (it for it in targets if pathway.routes_only(it) and it not in ways):
                    ways[target] = [*ways[node], (index, target)]
                    waiting.append(target)
    return []
