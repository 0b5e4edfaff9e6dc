"""Judges each guard on the result that was known when the patient went on.

An alignment may call an awkward result extra, and pass the guard with an earlier or a later one.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mining.engines.logs.event_log import NO_VALUE
from mining.engines.pathways.conformance.alignment import Alignments
from mining.engines.pathways.conformance.visits import firsts_at, only_steps, single_steps, step_of_event
from mining.engines.pathways.grouping import Flags, Ints, changes, ranks
from mining.engines.pathways.model import END, Pathway

GuardPlace = tuple[int, int]  # A transition, and a place among its sources.


class Decisions(NamedTuple):
    """The times that patients went on from one step whose result chooses the way."""

    step: int
    test: Ints  # The event at that step.
    known: Ints  # The latest event of its activity with a result, before `went`. It may be `test`.
    went: Ints  # The first event at a step that can follow.
    went_to: Ints  # That step.
    is_wrong: Flags  # Whether the known result does not lead there.


def ways_on(pathway: Pathway, step: int, result: str) -> dict[int, GuardPlace | None]:
    """Return the steps that can follow, each with a guard that turns this result away, or with None."""
    ways: dict[int, GuardPlace | None] = {}
    found: list[tuple[int, bool, GuardPlace | None]] = [(step, True, None)]
    for node, has_result, failed in found:
        for index in pathway.leaving[node]:
            transition = pathway.transitions[index]
            guard = transition.sources[place := transition.source_nodes.index(node)].guard
            fails = failed or ((index, place) if has_result and guard and not guard.admits(result) else None)
            for target in transition.targets:
                if not pathway.routes_only(target):
                    ways[target] = ways.get(target, fails) and fails
                elif (state := (target, has_result and len(transition.sources) == 1, fails)) not in found:
                    found.append(state)
    return ways


def decisions(alignments: Alignments) -> Iterator[Decisions]:
    """Yield the decisions of the cases that do not fit. Where events tie, the order tells nothing."""
    pathway, log = alignments.pathway, alignments.log
    deciding = [step for step in pathway.deciding_steps if step > END]
    if not deciding or alignments.fits.all():
        return
    own = step_of_event(pathway, log, only_steps(pathway))
    placed = np.where(alignments.fits[log.case_of_event], -1, np.maximum(own, alignments.node_of_event))
    is_first, is_matched = firsts_at(log, placed), alignments.node_of_event >= 0
    moment: Ints = np.cumsum(changes(log.case_of_event, log.start_days if log.has_dates else log.start))
    if log.has_dates and not log.has_dates_alone:  # Days on which every event has a time keep their order.
        is_timed = (np.bincount(moment, log.date_starts) == 0)[moment]
        moment = np.cumsum(changes(moment, log.start * is_timed))
    # An extra event takes a wrong branch only if the case's route goes there too, then or later.
    width, single = len(pathway.nodes), single_steps(pathway)
    on_route = (alignments.case * width + alignments.node)[alignments.node >= 0]
    counts = is_matched | (is_first & np.isin(log.case_of_event * width + placed, on_route))
    for step in deciding:
        tests = np.flatnonzero((placed == step) & (is_first if step in single else is_matched))
        ahead = np.isin(placed, list(pathway.neighbours(step, ahead=True)))
        onward = np.flatnonzero(ahead & ((placed != step) | is_matched))
        if len(tests) and len(onward):
            made = _judged(alignments, step, tests, onward, placed, moment)
            kept = counts[made.went] | ~made.is_wrong
            yield Decisions._make([step, *(column[kept] for column in made[1:])])


def _judged(
    alignments: Alignments, step: int, tests: Ints, onward: Ints, placed: Ints, moment: Ints
) -> Decisions:
    pathway, log = alignments.pathway, alignments.log
    place = np.searchsorted(moment[onward], moment[tests])
    place += onward.take(place, mode="clip") == tests
    went = onward.take(place, mode="clip")
    is_clear = (log.case_of_event[went] == log.case_of_event[tests]) & (moment[went] > moment[tests])
    is_clear &= (log.finish[tests] <= log.start[went]) & (np.append(tests[1:], log.event_count) >= went)
    tests, went, place = tests[is_clear], went[is_clear], place[is_clear]

    is_alike = log.activity.codes == log.activity.names.index(pathway.name(step))
    is_own = (alignments.node_of_event < 0) | (alignments.node_of_event == step)
    results = np.append(-1, np.flatnonzero(is_alike & is_own & (log.result.codes != NO_VALUE)))
    latest = np.searchsorted(np.append(0, moment[results[1:]]), moment[went]) - 1
    while (is_pending := (results[latest] > tests) & (log.finish[results[latest]] > log.start[went])).any():
        latest -= is_pending
    known = np.maximum(results[latest], tests)

    def leads(test: Ints, event: Ints) -> Flags:
        codes, which = ranks(log.result.codes[test])
        is_open = np.zeros((len(codes), len(pathway.nodes)), bool)
        for row, code in enumerate(codes.tolist()):
            ways = ways_on(pathway, step, "" if code == NO_VALUE else log.result.names[code])
            is_open[row, [target for target, failed in ways.items() if not failed]] = True
        return np.asarray(is_open[which, placed[event]])

    # Of two results at one moment, or two steps, either may have come first.
    twin, other = results[np.maximum(latest - 1, 0)], onward.take(place + 1, mode="clip")
    twin = np.where((twin >= 0) & (moment[twin] == moment[known]), twin, known)
    other = np.where(moment[other] == moment[went], other, went)
    known = np.where(leads(twin, went) & ~leads(known, went), twin, known)
    return Decisions(step, tests, known, went, placed[went], ~(leads(known, went) | leads(known, other)))
