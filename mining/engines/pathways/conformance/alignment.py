"""Optimal alignments with a pathway. An extra event, a skipped step and a wrong result cost 1 each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.logs.calendar_days import days_of
from mining.engines.logs.date_only import unplaced_events
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.conformance.aligner import (
    BEGINS,
    ENDS,
    WHOLE,
    AlignedMove,
    ItemLabel,
    ItemSequences,
)
from mining.engines.pathways.conformance.background import background_events
from mining.engines.pathways.conformance.batches import solve
from mining.engines.pathways.conformance.search import ANYWHERE, LATER, TIED
from mining.engines.pathways.conformance.visits import barred_steps
from mining.engines.pathways.grouping import Flags, Ints, changes, distinct_sequences, offsets_of, ranks
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import Guard, Pathway
from mining.engines.pathways.traces import Traces, copy_numbers
from mining.engines.progress import Progress, silent
from mining.engines.spans import spans
from mining.engines.words import listed, quoted

EFFORT = 200_000  # Roughly how many positions the search may visit for one case.


@dataclass(frozen=True, eq=False)
class Alignments:
    """The alignment of each case of a log.

    Case `i` makes moves `offsets[i]` up to `offsets[i + 1]`. An event that no move matches is extra,
    unless it is background care.
    """

    pathway: Pathway
    log: EventLog
    moves: list[AlignedMove]
    offsets: Ints
    move: Ints  # Places in `moves`.
    event: Ints  # -1 for a skipped step, and for transitions fired on the way to the end.
    cost: Ints
    optimal: Flags  # False where the search reached its limit: the true cost may then be lower.
    shortest_run: int
    effort: int
    in_care: Flags  # The cases whose remaining steps are left out, being not yet due.
    is_background: Flags  # By event.

    @property
    def fits(self) -> Flags:
        return self.cost == 0

    @property
    def fitness(self) -> NDArray[np.float64]:
        """Return 1 − cost / the cost of matching nothing."""
        log = self.log
        events = log.lengths - np.bincount(log.case_of_event[self.is_background], minlength=log.case_count)
        return 1 - self.cost / np.maximum(events + self.shortest_run, np.maximum(self.cost, 1))

    @cached_property
    def node(self) -> Ints:
        return np.array([move.node for move in self.moves], np.int64)[self.move]

    @cached_property
    def case(self) -> Ints:
        return np.repeat(np.arange(self.log.case_count), np.diff(self.offsets))

    @cached_property
    def node_of_event(self) -> Ints:
        """Return the node that each event matches, or -1 for an extra event."""
        nodes = np.full(self.log.event_count, -1)
        nodes[self.event[self.event >= 0]] = self.node[self.event >= 0]
        return nodes

    @cached_property
    def remaining(self) -> Flags:
        """Mark the moves that come after a case's last matched event."""
        matched = np.append(0, np.cumsum(self.event >= 0))
        return np.asarray(matched[:-1] == matched[self.offsets[1:]][self.case])

    def with_cases_of(self, other: "Alignments", chosen: Flags) -> "Alignments":
        """Return the alignments in which these cases have their moves in `other`."""
        own, theirs = ~chosen[self.case], chosen[other.case]
        case = np.append(self.case[own], other.case[theirs])
        order = np.argsort(case, kind="stable")
        return replace(
            self,
            moves=self.moves + other.moves,
            offsets=offsets_of(case, self.log.case_count),
            move=np.append(self.move[own], other.move[theirs] + len(self.moves))[order],
            event=np.append(self.event[own], other.event[theirs])[order],
            cost=np.where(chosen, other.cost, self.cost),
        )

    def so_far(self, in_care: Flags) -> "Alignments":
        """Return the alignments with these cases stopped at their last matched event."""
        if not in_care.any():
            return self
        kept, count = ~(self.remaining & in_care[self.case]), self.log.case_count
        prices = np.array([(move.node >= 0) + len(move.broken) for move in self.moves])[self.move]
        cost = self.cost - np.bincount(self.case, prices * ~kept, count).astype(np.int64)
        return replace(
            self,
            offsets=offsets_of(self.case[kept], count),
            cost=cost,
            in_care=in_care,
            move=self.move[kept],
            event=self.event[kept],
        )


def align(
    pathway: Pathway,
    log: EventLog,
    progress: Progress = silent,
    effort: int = EFFORT,
    *,
    literal: bool = False,
) -> Alignments:
    """Align each case of a log with a pathway.

    Events that share an instant may match in any order. Events that overlap must be parallel.
    An event with only a date may match anywhere in its day. Of equally cheap alignments, the search
    takes one that matches an event before one that leaves it out.

    A `literal` alignment follows where the patient went, and its cost is no measure of conformance. An extra
    event costs 2, and no event matches one of its `barred_steps`.
    """
    machine, is_background = Machine(pathway), background_events(pathway, log)
    case, event, labels, label, opens_group = _items(machine, log, is_background, literal)
    offsets = offsets_of(case, log.case_count)
    kind, examples = distinct_sequences(2 * label + opens_group, offsets)
    counts = np.diff(offsets)[examples]
    items, firsts = spans(offsets[examples], counts), np.append(0, np.cumsum(counts))
    opening = opens_group[items]
    group_end = np.append(np.flatnonzero(opening), len(items))[np.cumsum(opening)] - np.repeat(
        firsts[:-1], counts
    )
    solutions, moves, shortest_run = solve(
        machine, labels, ItemSequences(label[items], group_end, firsts), effort, progress
    )

    # The second halves of events are of no further use.
    is_whole = np.array([each.kind != ENDS for each in labels], bool)[label]
    variant = np.repeat(np.arange(len(examples)), solutions.length)
    kept = np.flatnonzero(
        np.append(is_whole, True)[
            np.where(solutions.item < 0, -1, solutions.item + offsets[examples][variant])
        ]
    )
    begins = offsets_of(variant[kept], len(examples))
    lengths = np.diff(begins)[kind]
    rows = kept[spans(begins[kind], lengths)]
    move, item = solutions.move[rows], solutions.item[rows]
    item = np.where(item < 0, -1, item + np.repeat(offsets[:-1], lengths))
    unknown = log.lengths - np.diff(np.append(0, np.cumsum(is_whole))[offsets])
    unknown -= np.bincount(log.case_of_event[is_background], minlength=log.case_count)
    return Alignments(
        pathway,
        log,
        moves,
        np.append(0, np.cumsum(lengths)),
        move,
        np.append(event, -1)[item],
        solutions.cost[kind] + (1 + literal) * unknown,
        solutions.optimal[kind],
        shortest_run,
        effort,
        np.zeros(log.case_count, bool),
        is_background,
    )


def _items(
    machine: Machine, log: EventLog, is_background: Flags, literal: bool
) -> tuple[Ints, Ints, list[ItemLabel], Ints, Flags]:
    """Return each item's case and event, the labels, each item's label, and whether it opens a tie.

    Events of activities that the pathway lacks are extra whatever happens, and are left out. So is
    background care.
    """
    pathway, names = machine.pathway, log.activity.names
    ranked = {
        name: rank for rank, name in enumerate(dict.fromkeys([*pathway.tie_order, *pathway.activities]))
    }
    traces, known = Traces.of(log), set(pathway.activities)
    traces = traces.where(
        np.array([name in known for name in names], bool)[traces.activity] & ~is_background[traces.event]
    )
    traces = traces.with_ties_by(np.array([ranked.get(name, -1) for name in names], np.int64))

    overlapping = traces.overlaps_earlier
    halved = np.flatnonzero((overlapping | np.roll(overlapping, -1)) & (traces.closes > traces.opens))
    place = np.concatenate([np.arange(len(traces.event)), halved])
    half = np.full(len(place), WHOLE)
    half[halved], half[len(traces.event) :] = BEGINS, ENDS
    time = np.concatenate([traces.opens, traces.closes[halved]])
    if len(halved):
        order = np.lexsort((time, traces.trace[place]))
        place, half, time = place[order], half[order], time[order]

    guards = machine.guards_by_activity
    _check_units(log, guards)
    event, activity = traces.event[place], traces.activity[place]
    matters = np.array([bool(guards.get(name)) for name in names], bool)[activity] & (half != ENDS)
    opens_group = changes(traces.trace[place], time) | (traces.closes > traces.opens)[place]
    is_free, in_group = unplaced_events(log)[event] & (half != ENDS), np.full(len(event), TIED)
    if is_free.any():
        opens_day = changes(traces.trace[place], days_of(time // 3, log.timezone))
        opens_group, in_group = _days_as_groups(opens_group, opens_day, is_free)
    bars, bar = ranks(barred_steps(pathway, log)[event] if literal else np.zeros(len(event), np.int64))
    columns = [
        half,
        activity,
        (log.result.codes[event] + 1) * matters,
        copy_numbers(traces)[place] * (half != WHOLE),
        in_group,
        bar * (half != ENDS),
    ]
    shape = [int(column.max(initial=0)) + 1 for column in columns]
    distinct, inverse = ranks(np.ravel_multi_index(columns, shape))
    results = ["", *log.result.names]
    labels: dict[ItemLabel, int] = {}
    numbers = []
    for part, code, result, copy, within, barred in np.transpose(np.unravel_index(distinct, shape)).tolist():
        unmet = machine.unmet(guards[names[code]], results[result])
        label = ItemLabel(part, names[code], unmet, copy, within, int(bars[barred]), cost=1 + literal)
        numbers.append(labels.setdefault(label, len(labels)))
    return traces.trace[place], event, list(labels), np.array(numbers, np.int64)[inverse], opens_group


def _days_as_groups(opens_tie: Flags, opens_day: Flags, is_free: Flags) -> tuple[Flags, Ints]:
    """Make one group of each day with a free item. Return which items open a group, and each one's place."""
    day = np.cumsum(opens_day) - 1
    is_joined = (np.bincount(day, is_free) > 0)[day]
    in_group = np.full(len(day), ANYWHERE)
    in_group[~is_free] = np.where(changes(np.cumsum(opens_tie)[~is_free]) & is_joined[~is_free], LATER, TIED)
    return np.where(is_joined, opens_day, opens_tie), in_group


def _check_units(log: EventLog, guards: Mapping[str, set[Guard]]) -> None:
    """Refuse to hold results in several units against a range that names none."""
    for code, name in enumerate(log.activity.names):
        if any(guard.ranges and not guard.unit for guard in guards.get(name, ())) and log.result_units.names:
            units = log.result_units.take(np.flatnonzero(log.activity.codes == code)).compact().names
            if len(units) > 1:
                raise Refusal(
                    f"The results of {quoted(name)} have several units: {listed(units)}. "
                    f"Give each condition on them its unit, as in: ≥ 10 {units[0]}"
                )
