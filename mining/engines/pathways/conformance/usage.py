"""The recorded events behind each step and arrow of a pathway, and how much of a log the pathway covers.

A step counts the events of its activity, in whatever order they came. An alignment only tells apart the steps
that share an activity, and proposes arrows. An arrow counts where there are recorded events at both its ends.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from mining.engines import words
from mining.engines.logs.elapsed_times import Times, durations, since_first, waits
from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.pathways.conformance.alignment import Alignments, align
from mining.engines.pathways.conformance.decisions import Decisions, decisions
from mining.engines.pathways.conformance.passages import BOUND, Passages, passages
from mining.engines.pathways.conformance.unaligned import with_unaligned
from mining.engines.pathways.conformance.visits import (
    barred_steps,
    copy_bits,
    firsts_at,
    only_steps,
    single_steps,
    step_of_event,
)
from mining.engines.pathways.grouping import Flags, Ints, RowGroups, changes, offsets_of
from mining.engines.time_units import DAY

NOTHING = np.zeros(0, np.int64)


class Arrow(Protocol):
    """An arrow of a diagram. An end beyond the pathway's nodes is a fork or a join."""

    tail: int
    head: int
    transitions: tuple[int, ...]


class Timed(NamedTuple):
    """Times in microseconds, sorted by case. All are exact, or all are differences of dates."""

    values: Ints = NOTHING
    cases: Ints = NOTHING
    in_days: bool = False

    @property
    def median(self) -> float:
        return (words.WholeDays if self.in_days else float)(np.median(self.values))


class Instances(NamedTuple):
    """The times that patients had a step or took an arrow. A step's times are of each patient's first."""

    cases: Ints  # Ascending.
    waits: Timed = Timed()  # Since the step before it ended, for those who came by an arrow.
    durations: Timed = Timed()
    elapsed: Timed = Timed()  # Since the case's first event.
    joining: Ints = NOTHING  # The cases of a step's instances that came by no arrow,
    leaving: Ints = NOTHING  # and of those that went on by none.
    ending: Ints = NOTHING  # The cases of an arrow to the end in which nothing at all was recorded later.

    @property
    def patients(self) -> Ints:
        return distinct(self.cases)

    @property
    def times(self) -> dict[str, Timed]:
        return {"elapsed": self.elapsed, "wait": self.waits, "duration": self.durations}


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


def distinct(cases: Ints) -> Ints:
    return cases[changes(cases)]


class Usage:
    def __init__(self, alignments: Alignments) -> None:
        self.alignments, self.pathway, self.log = alignments, alignments.pathway, alignments.log
        self._at_step: dict[int, Instances] = {}
        self._along: dict[tuple[object, ...], Instances] = {}

    @property
    def coverage(self) -> Coverage:
        alignments, log = self.alignments, self.log
        return Coverage(
            int(alignments.fits.sum()),
            log.case_count,
            int((alignments.event >= 0).sum()),
            log.event_count,
            bool(alignments.optimal.all()),
        )

    @cached_property
    def routes(self) -> Alignments:
        """Return the alignments without the repeats that the pathway lacks, so that those change no figure.

        They would rather skip a step than leave an event out, so as to follow the patient where they went.
        """
        alignments, log = self.alignments, self.log
        # A search that reached its cap would only do so again.
        again = ~alignments.fits & alignments.optimal
        again[log.case_of_event[self._is_repeat]] = True
        routes = alignments.with_cases_of(self._without_repeats(again), again) if again.any() else alignments
        is_barred = (
            barred_steps(self.pathway, log)[routes.event] & np.array(copy_bits(self.pathway))[routes.node]
        )
        return replace(routes, event=np.where(is_barred, -1, routes.event))

    def _without_repeats(self, cases: Flags) -> Alignments:
        alignments, log = self.alignments, self.log
        kept = np.flatnonzero(~self._is_repeat & cases[log.case_of_event])
        shorter = self._as_known.take_events(kept, offsets_of(log.case_of_event[kept], log.case_count))
        routes = align(self.pathway, shorter, effort=alignments.effort, literal=True)
        routes = replace(routes, log=log, event=np.append(kept, -1)[routes.event])
        return routes.so_far(alignments.in_care)

    @cached_property
    def step_of_event(self) -> Ints:
        """Return the step at which each event counts, or -1."""
        own = step_of_event(self.pathway, self.log, only_steps(self.pathway))
        return np.where(self._is_repeat, -1, np.maximum(own, self.routes.node_of_event))

    def events_at(self, node: int) -> Ints:
        return self._events.get(node, NOTHING)

    def at_step(self, node: int) -> Instances:
        if node not in self._at_step:
            events, case, (behind, goes_on) = self.events_at(node), self.log.case_of_event, self._links
            firsts = events[changes(case[events])]
            took = self._durations.take(firsts)
            in_days = bool(took.in_days[took.comparable].any())
            values = np.round(took.values / DAY).astype(np.int64) * DAY if in_days else took.values
            self._at_step[node] = Instances(
                case[events],
                self._waits(behind[firsts], firsts),
                Timed(values, case[firsts], in_days),
                self._timed(self._elapsed.take(firsts), firsts),
                joining=case[events[behind[events] == -1]],
                leaving=case[events[~goes_on[events]]],
            )
        return self._at_step[node]

    def rests_on_repeats(self, node: int, measure: str) -> bool:
        """Tell whether any of a step's times runs to or from an event that more repeats would displace."""
        events = self.events_at(node)
        events = events[self._is_new[events]]
        ends = np.append(events, self._links[0][events]) if measure == "wait" else events
        return not self._is_fixed[ends[ends >= 0]].all()

    def time_to_first(self, activity: str) -> Timed:
        """Return the time from the start to each patient's first event of an activity, at whichever step."""
        events = np.flatnonzero(
            self._is_first & (self._activities == self.log.activity.names.index(activity))
        )
        return self._timed(self._elapsed.take(events), events)

    def along(self, arrow: Arrow) -> Instances:
        if (key := (arrow.transitions, arrow.tail, arrow.head)) not in self._along:
            found, rows = self._passages, self._rows(arrow)
            behind, ahead, cases = found.behind[rows], found.ahead[rows], found.case[rows]
            is_last = (ahead == BOUND) & (behind >= 0) & (self.log.finish[behind] >= self._last_starts[cases])
            self._along[key] = Instances(cases, self._waits(behind, ahead), ending=cases[is_last])
        return self._along[key]

    def _rows(self, arrow: Arrow) -> Ints:
        """Return an arrow's passages: an arm's own, or else one for each firing of its transition."""
        found, transitions = self._passages, self.pathway.transitions
        transition, nodes = transitions[arrow.transitions[0]], len(self.pathway.nodes)
        into_join = len(transition.sources) > 1 and arrow.tail < nodes
        by_transition = self._taken if into_join else self._made
        rows = np.sort(np.concatenate([by_transition.get(index, NOTHING) for index in arrow.transitions]))
        if not into_join and len(transition.targets) == 1:
            return rows
        if not into_join and arrow.head >= nodes:
            starts = np.where(
                found.ahead[rows] < 0, np.iinfo(np.int64).max, self.log.start[found.ahead[rows]]
            )
            rows = rows[np.lexsort((starts, found.made_by[rows]))]
            return rows[changes(found.made_by[rows])]
        end, own = (arrow.tail, transition.source_nodes) if into_join else (arrow.head, transition.targets)
        if end in own:
            return rows[found.node[rows] == end]
        # An optional step is drawn without the junctions on either side of it.
        near = (self.pathway.leaving if into_join else self.pathway.entering)[end]
        firing = (found.made_by if into_join else found.taken_by)[rows]
        return rows[(firing >= 0) & np.isin(found.fired[firing], near)]

    def _waits(self, behind: Ints, ahead: Ints) -> Timed:
        both = (behind >= 0) & (ahead >= 0)
        return self._timed(waits(self.log, behind[both], ahead[both]), ahead[both])

    def _timed(self, times: Times, events: Ints) -> Timed:
        """Keep the times of the commoner precision."""
        kept = times.comparable & self.log.has_times
        return Timed(
            times.values[kept], self.log.case_of_event[events[kept]], bool(times.in_days[kept].any())
        )

    @cached_property
    def _is_repeat(self) -> Flags:
        step = step_of_event(self.pathway, self.log, single_steps(self.pathway))
        return (step >= 0) & ~firsts_at(self.log, step) & ~self.alignments.fits[self.log.case_of_event]

    @cached_property
    def _is_new(self) -> Flags:
        return firsts_at(self.log, self.step_of_event)

    @cached_property
    def _activities(self) -> Ints:
        return self.log.activity.codes.astype(np.int64)

    @cached_property
    def _is_first(self) -> Flags:
        return firsts_at(self.log, self._activities)

    @cached_property
    def _is_fixed(self) -> Flags:
        """Mark each case's first of an activity, and every event of those that come at most once a step."""
        is_surplus = ~self._is_first & ~(self._is_new & (self.step_of_event >= 0))
        return self._is_first | ~np.isin(self._activities, self._activities[is_surplus])

    @cached_property
    def _decisions(self) -> list[Decisions]:
        return list(decisions(self.alignments))

    @cached_property
    def _as_known(self) -> EventLog:
        """Return the log in which each test has the result that was known when the patient went on."""
        results = self.log.result.codes.copy()
        for each in self._decisions:
            results[each.test] = self.log.result.codes[each.known]
        return replace(self.log, result=TextColumn(results, self.log.result.names))

    @cached_property
    def _events(self) -> dict[int, Ints]:
        return RowGroups(self.step_of_event).split(np.arange(self.log.event_count))

    @cached_property
    def _passages(self) -> Passages:
        log, is_matched = self.log, self.routes.node_of_event >= 0
        closed = np.zeros(log.event_count, bool)
        for each in self._decisions:
            closed[each.went[each.is_wrong]] = True
        # No case starts with a step that another came before, or ends with one that a new one follows.
        bounds = np.empty((2, log.case_count), bool)
        for side, time in enumerate((-log.start, log.start)):
            matched, new = (
                np.maximum.reduceat(np.where(chosen, time, np.iinfo(np.int64).min), log.offsets[:-1])
                for chosen in (is_matched, self._is_new)
            )
            bounds[side] = matched >= new
        found = passages(self.routes, closed, bounds)
        return with_unaligned(found, self.pathway, self._as_known, self.step_of_event, closed)

    @cached_property
    def _made(self) -> dict[int, Ints]:
        found = self._passages
        return RowGroups(np.append(found.fired, -1)[found.made_by]).split(np.arange(len(found.node)))

    @cached_property
    def _taken(self) -> dict[int, Ints]:
        found = self._passages
        return RowGroups(np.append(found.fired, -1)[found.taken_by]).split(np.arange(len(found.node)))

    @cached_property
    def _links(self) -> tuple[Ints, Flags]:
        return self._passages.links(self.log.event_count)

    @cached_property
    def _last_starts(self) -> Ints:
        return self.log.start[self.log.offsets[1:] - 1]

    @cached_property
    def _durations(self) -> Times:
        return durations(self.log)

    @cached_property
    def _elapsed(self) -> Times:
        return since_first(self.log)
