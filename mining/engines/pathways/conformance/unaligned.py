"""Finds the arrows that patients took off their alignments, as on a branch that they soon gave up."""

import numpy as np

from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.pathways.conformance.passages import BOUND, Passages
from mining.engines.pathways.grouping import Flags, Ints, changes, groups
from mining.engines.pathways.model import END, START, Pathway

Way = list[tuple[int, int]]  # Each transition, with the node that it leads to.


def with_unaligned(found: Passages, pathway: Pathway, log: EventLog, step: Ints, closed: Flags) -> Passages:
    """Add a passage between two events in a row that have none between them, wherever an arrow allows it.

    `step` is the step at which each event counts, or -1. No passage leads to an event that is `closed`.
    """
    events = np.flatnonzero(step >= 0)
    case, (came_from, goes_on) = log.case_of_event[events], found.links(log.event_count)
    is_first = changes(case)
    is_last = np.roll(is_first, -1)
    started, ended = np.zeros((2, log.case_count), bool)
    started[found.case[found.node == START]] = ended[found.case[found.node == END]] = True
    before, waits = np.roll(events, 1), (came_from[events] == -1) & ~closed[events]
    waits &= np.where(is_first, ~started[case], ~goes_on[before] & (log.finish[before] <= log.start[events]))
    stops = is_last & ~goes_on[events] & ~ended[case]
    behind = np.append(np.where(is_first, BOUND, before)[waits], events[stops])
    ahead, case = np.append(events[waits], np.full(stops.sum(), BOUND)), np.append(case[waits], case[stops])

    tail, head = np.where(behind < 0, START, step[behind]), np.where(ahead < 0, END, step[ahead])
    deciding = pathway.steps_behind(node for it in pathway.transitions for node, guard in it.sources if guard)
    result = np.where(np.isin(tail, deciding) & (behind >= 0), log.result.codes[behind], NO_VALUE)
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
    columns = np.concatenate(parts, axis=1)
    return Passages._make([*columns[:, np.argsort(columns[-1], kind="stable")], np.concatenate(fired)])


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
