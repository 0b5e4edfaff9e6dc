"""The instances behind each node and transition of a pathway, and how much of a log the pathway covers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mining.engines import words
from mining.engines.kernels import kernel
from mining.engines.logs.elapsed_times import Times, durations, waits
from mining.engines.pathways.conformance.alignment import Alignments
from mining.engines.pathways.grouping import Flags, Ints, RowGroups, changes, offsets_of
from mining.engines.spans import spans
from mining.engines.time_units import DAY

NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Instances:
    """The instances of a step or transition, sorted by case. Times are in microseconds."""

    cases: Ints
    durations: Ints
    waits: Ints  # Since the step before it ended. Left out where there is none.
    waiting_cases: Ints
    # Where most are differences of dates, the others are left out of the waits, and rounded in the durations.
    durations_in_days: bool = False
    waits_in_days: bool = False

    @cached_property
    def patients(self) -> Ints:
        return self.cases[changes(self.cases)]


class Coverage(NamedTuple):
    patients: int  # Those who fit in full.
    all_patients: int
    events: int
    all_events: int
    exact: bool  # False if a search reached its cap: the counts may then be too low.

    def __str__(self) -> str:
        qualifier = "" if self.exact else "at least "
        return (
            f"Covers {qualifier}{words.part_of_whole(self.events, self.all_events)} events; "
            f"{qualifier}{words.part_of_whole(self.patients, self.all_patients)} patients follow it exactly."
        )


class Usage:
    def __init__(self, alignments: Alignments) -> None:
        self.alignments, self.pathway, self.log = alignments, alignments.pathway, alignments.log
        self._events = RowGroups(alignments.node_of_event).split(np.arange(self.log.event_count))
        self._at_step: dict[int, Instances] = {}
        self._along: dict[tuple[tuple[int, ...], int, int], Instances] = {}

    @property
    def coverage(self) -> Coverage:
        alignments, log = self.alignments, self.log
        matched = sum(map(len, self._events.values()))
        return Coverage(
            int(alignments.fits.sum()),
            log.case_count,
            matched,
            log.event_count,
            bool(alignments.optimal.all()),
        )

    def events_at(self, node: int) -> Ints:
        return self._events.get(node, NOTHING)

    def at_step(self, node: int) -> Instances:
        if node not in self._at_step:
            log, events = self.log, self.events_at(node)
            took, (waited, cases) = self._durations.take(events), self._waits(events)
            in_days = bool(took.in_days[took.comparable].any())
            values = np.round(took.values / DAY).astype(np.int64) * DAY if in_days else took.values
            self._at_step[node] = Instances(
                log.case_of_event[events], values, waited.values, cases, in_days, bool(waited.in_days.any())
            )
        return self._at_step[node]

    def along(self, transitions: tuple[int, ...], tail: int = -1, head: int = -1) -> Instances:
        """Return each firing of an arrow's transitions, with the wait for the next step.

        A patient who skipped the step at its `tail` or its `head` did not take the arrow.
        """
        if (key := (transitions, tail, head)) not in self._along:
            rows = np.sort(np.concatenate([self._rows.get(index, NOTHING) for index in transitions]))
            rows = rows[~(self._is_skipped(tail, rows, -1) | self._is_skipped(head, rows, 0))]
            cases, events = self.alignments.case[rows], self.alignments.event[rows]
            waited, waiting = self._waits(events[events >= 0])
            self._along[key] = Instances(
                cases, NOTHING, waited.values, waiting, waits_in_days=bool(waited.in_days.any())
            )
        return self._along[key]

    def _is_skipped(self, node: int, rows: Ints, shift: int) -> Flags:
        """Tell for each row whether the node's next move is a skip, or with `shift` -1 its last."""
        if node < 0 or (moves := self._moves.get(node)) is None:
            return np.zeros(len(rows), bool)
        return self.alignments.event[moves.take(np.searchsorted(moves, rows) + shift, mode="clip")] < 0

    @cached_property
    def _moves(self) -> dict[int, Ints]:
        """Return, for each step, the rows of the alignments that match or skip it."""
        return RowGroups(self.alignments.node).split(np.arange(len(self.alignments.node)))

    def _waits(self, events: Ints) -> tuple[Times, Ints]:
        events = events[(self._previous[events] >= 0) & self.log.has_times]
        times = waits(self.log, self._previous[events], events)
        if self.log.has_dates:
            times, events = times.take(times.comparable), events[times.comparable]
        return times, self.log.case_of_event[events]

    @cached_property
    def _durations(self) -> Times:
        return durations(self.log)

    @cached_property
    def _rows(self) -> dict[int, Ints]:
        """Return, for each transition, the rows of the alignments that fired it."""
        alignments = self.alignments
        lengths = np.array([len(move.fired) for move in alignments.moves], np.int64)
        fired = np.array([index for move in alignments.moves for index in move.fired], np.int64)
        rows = np.flatnonzero((alignments.event >= 0) | (alignments.node < 0))
        moves = alignments.move[rows]
        counts = lengths[moves]
        return RowGroups(fired[spans((np.cumsum(lengths) - lengths)[moves], counts)]).split(
            np.repeat(rows, counts)
        )

    @cached_property
    def _previous(self) -> Ints:
        """Return, for each matched event, the last to end of the steps that lead to it; else -1."""
        alignments, pathway, log = self.alignments, self.pathway, self.log
        arcs = [(node, each) for node in self._events for each in pathway.neighbours(node, ahead=False)]
        later, earlier = np.array(arcs, np.int64).reshape(-1, 2).T.copy()
        latest, previous = np.full(len(pathway.nodes), -1), np.full(log.event_count, -1)
        rows = alignments.case, alignments.node, alignments.event
        _find_previous(*rows, log.finish, offsets_of(later, len(latest)), earlier, latest, previous)
        return previous


@kernel
def _find_previous(
    case: Ints,
    node: Ints,
    event: Ints,
    finish: Ints,
    offsets: Ints,
    earlier: Ints,
    latest: Ints,
    previous: Ints,
) -> None:
    """Fill `previous`. `earlier` lists the steps that lead to each node, `latest` each step's last row."""
    for row, own in enumerate(event):
        if own < 0:
            continue
        for arc in range(offsets[node[row]], offsets[node[row] + 1]):
            before = latest[earlier[arc]]
            is_own = before >= 0 and case[before] == case[row]
            if is_own and (previous[own] < 0 or finish[event[before]] > finish[previous[own]]):
                previous[own] = event[before]
        latest[node[row]] = row
