"""The instances behind each node and transition of a pathway, and how much of a log the pathway covers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mining.engines import words
from mining.engines.pathways.alignment import Alignments
from mining.engines.pathways.grouping import Ints, changes, groups, spans

NOTHING = np.zeros(0, np.int64)


class Instances(NamedTuple):
    """Sorted by case. Times are in microseconds."""

    cases: Ints
    durations: Ints
    waits: Ints  # Since the step before it ended. Left out where there is none.
    waiting_cases: Ints

    @property
    def patients(self) -> Ints:
        return self.cases[changes(self.cases)]


class Coverage(NamedTuple):
    patients: int  # Those who fit in full.
    all_patients: int
    events: int
    all_events: int
    exact: bool  # False if a search reached its cap: the counts may then be too low.

    def __str__(self) -> str:
        least = "" if self.exact else "at least "
        return (
            f"Covers {least}{words.part_of_whole(self.events, self.all_events)} events; "
            f"{least}{words.part_of_whole(self.patients, self.all_patients)} patients follow it exactly."
        )


class Usage:
    def __init__(self, alignments: Alignments) -> None:
        self.alignments, self.pathway, self.log = alignments, alignments.pathway, alignments.log
        self._events = dict(groups(alignments.node_of_event))

    @property
    def coverage(self) -> Coverage:
        alignments, log = self.alignments, self.log
        matched = log.event_count - len(self._events.get(-1, ()))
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
        events = self.events_at(node)
        return self._instances(self.log.case_of_event[events], events)

    def along(self, transitions: tuple[int, ...]) -> Instances:
        """Each firing of these, other than for a skipped step, with the wait for the step that followed."""
        rows = np.sort(np.concatenate([self._rows.get(index, NOTHING) for index in transitions]))
        events = self.alignments.event[rows]
        return self._instances(self.alignments.case[rows], events[events >= 0])._replace(durations=NOTHING)

    def _instances(self, cases: Ints, events: Ints) -> Instances:
        waited = events[self._wait[events] >= 0]
        durations = self.log.finish[events] - self.log.start[events]
        return Instances(cases, durations, self._wait[waited], self.log.case_of_event[waited])

    @cached_property
    def _rows(self) -> dict[int, Ints]:
        """For each transition, the rows of the alignments that fired it."""
        alignments = self.alignments
        lengths = np.array([len(move.fired) for move in alignments.moves], np.int64)
        fired = np.array([index for move in alignments.moves for index in move.fired], np.int64)
        rows = np.flatnonzero((alignments.event >= 0) | (alignments.node < 0))
        moves = alignments.move[rows]
        rows = np.repeat(rows, lengths[moves])
        by_transition = groups(fired[spans((np.cumsum(lengths) - lengths)[moves], lengths[moves])])
        return {index: rows[places] for index, places in by_transition}

    @cached_property
    def _wait(self) -> Ints:
        """For each matched event, the time since the latest of the steps that lead to it; else -1."""
        alignments, pathway, log = self.alignments, self.pathway, self.log
        rows_at = dict(groups(np.where(alignments.event >= 0, alignments.node, -1)))
        wait = np.full(log.event_count, -1)
        for node in set(rows_at) - {-1}:
            rows, never = rows_at[node], np.iinfo(np.int64).min
            latest = np.full(len(rows), never)
            for earlier in (
                rows_at[step] for step in pathway.neighbours(node, ahead=False) if step in rows_at
            ):
                row = earlier[np.searchsorted(earlier, rows) - 1]
                found = (row < rows) & (alignments.case[row] == alignments.case[rows])
                latest = np.maximum(latest, np.where(found, log.finish[alignments.event[row]], never))
            events = alignments.event[rows[latest > never]]
            wait[events] = np.maximum(log.start[events] - latest[latest > never], 0)
        return wait
