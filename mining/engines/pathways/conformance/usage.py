"""The recorded events behind each step and arrow of a pathway, and how much of a log the pathway covers.

A step counts the events of its activity, in whatever order they came. An alignment only tells apart the steps
that share an activity, and proposes arrows. An arrow counts where there are recorded events at both its ends.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from mining.engines import words
from mining.engines.logs.elapsed_times import Times, between_starts, durations, waits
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
from mining.engines.pathways.model import Pathway
from mining.engines.time_units import DAY

NO_STEPS = "No activity has a usual place among the others, so there is no pathway to follow."
NOTHING = np.zeros(0, np.int64)
ArrowKey = tuple[tuple[int, ...], int, int]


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
    all_events: int  # Apart from background care.
    exact: bool  # False if a search reached its limit: the counts may then be too low.
    background: int = 0  # In events.

    def __str__(self) -> str:
        if not self.all_events:
            return NO_STEPS
        qualifier = "" if self.exact else "at least "
        beside = f", beside {self.background:,} of background care" * bool(self.background)
        return (
            f"Covers {qualifier}{words.part_of_whole(self.events, self.all_events)} events{beside}; "
            f"{qualifier}{words.part_of_whole(self.patients, self.all_patients)} patients follow it exactly."
        )


def distinct(cases: Ints) -> Ints:
    return cases[changes(cases)]


class Figures(ABC):
    """The patients and times at each step and arrow, given the events that lie there."""

    def __init__(self, pathway: Pathway, log: EventLog) -> None:
        self.pathway, self.log = pathway, log
        self._at_step: dict[int, Instances] = {}
        self._along: dict[ArrowKey, Instances] = {}

    @property
    @abstractmethod
    def coverage(self) -> Coverage: ...

    @property
    @abstractmethod
    def optimal(self) -> Flags:
        """Mark the cases whose search did not reach its cap."""

    @property
    @abstractmethod
    def fits_but_for_repeats(self) -> Flags: ...

    @property
    @abstractmethod
    def step_of_event(self) -> Ints:
        """Return the step at which each event counts, or -1."""

    @property
    @abstractmethod
    def links(self) -> tuple[Ints, Flags]:
        """Return what each event came from by an arrow, or NOWHERE, and whether it went on by one."""

    @abstractmethod
    def ends_of(self, arrow: Arrow) -> tuple[Ints, Ints, Ints]:
        """Return the event behind, the event ahead and the case, for each time that an arrow was taken."""

    def events_at(self, node: int) -> Ints:
        return self._events.get(node, NOTHING)

    def at_step(self, node: int) -> Instances:
        if node not in self._at_step:
            events, (behind, goes_on) = self.events_at(node), self.links
            cases, came_from = self.log.case_of_event[events], behind[events]
            is_first = changes(cases)
            firsts, patients = events[is_first], cases[is_first]
            took = durations(self.log, firsts)
            in_days = bool(took.in_days[took.comparable].any())
            values = np.round(took.values / DAY).astype(np.int64) * DAY if in_days else took.values
            self._at_step[node] = Instances(
                cases,
                self._waits(came_from[is_first], firsts, patients),
                Timed(values, patients, in_days),
                self._elapsed(firsts, patients),
                joining=cases[came_from == -1],
                leaving=cases[~goes_on[events]],
            )
        return self._at_step[node]

    def rests_on_repeats(self, node: int, measure: str) -> bool:
        """Tell whether any of a step's times runs to or from an event that more repeats would displace."""
        events = self.events_at(node)
        events = events[self._is_new[events]]
        ends = np.append(events, self.links[0][events]) if measure == "wait" else events
        return not self._is_fixed[ends[ends >= 0]].all()

    def time_to_first(self, activity: str) -> Timed:
        """Return the time from the start to each patient's first event of an activity, at whichever step."""
        code = self.log.activity.names.index(activity)
        events = np.flatnonzero(self._is_first & (self.log.activity.codes == code))
        return self._elapsed(events, self.log.case_of_event[events])

    def along(self, arrow: Arrow) -> Instances:
        if (key := key_of(arrow)) not in self._along:
            (behind, ahead, cases), log = self.ends_of(arrow), self.log
            last = np.flatnonzero((ahead == BOUND) & (behind >= 0))
            last = last[log.finish[behind[last]] >= log.start[log.offsets[cases[last] + 1] - 1]]
            self._along[key] = Instances(cases, self._waits(behind, ahead, cases), ending=cases[last])
        return self._along[key]

    def _elapsed(self, events: Ints, cases: Ints) -> Timed:
        return self._timed(between_starts(self.log, self.log.offsets[cases], events), cases)

    def _waits(self, behind: Ints, ahead: Ints, cases: Ints) -> Timed:
        if not (both := (behind >= 0) & (ahead >= 0)).all():
            behind, ahead, cases = behind[both], ahead[both], cases[both]
        return self._timed(waits(self.log, behind, ahead), cases)

    def _timed(self, times: Times, cases: Ints) -> Timed:
        """Keep the times of the commoner precision."""
        if not (kept := times.comparable & self.log.has_times).all():
            times, cases = times.take(kept), cases[kept]
        return Timed(times.values, cases, bool(times.in_days.any()))

    @cached_property
    def _events(self) -> dict[int, Ints]:
        return RowGroups(self.step_of_event).split(np.arange(self.log.event_count))

    @cached_property
    def _is_new(self) -> Flags:
        return firsts_at(self.log, self.step_of_event)

    @cached_property
    def _is_first(self) -> Flags:
        return firsts_at(self.log, self.log.activity.codes.astype(np.int64))

    @cached_property
    def _is_fixed(self) -> Flags:
        """Mark each case's first of an activity, and every event of those that come at most once a step."""
        activity, has_surplus = self.log.activity.codes, np.zeros(len(self.log.activity.names), bool)
        has_surplus[activity[~self._is_first & ~self._is_new]] = True
        return np.asarray(self._is_first | ~has_surplus[activity])


def key_of(arrow: Arrow) -> ArrowKey:
    return arrow.transitions, arrow.tail, arrow.head


class Usage(Figures):
    """The figures of a log that is aligned all at once."""

    def __init__(self, alignments: Alignments) -> None:
        super().__init__(alignments.pathway, alignments.log)
        self.alignments = alignments

    @property
    def optimal(self) -> Flags:
        return self.alignments.optimal

    @property
    def fits_but_for_repeats(self) -> Flags:
        return self.routes.fits

    @property
    def coverage(self) -> Coverage:
        alignments, log = self.alignments, self.log
        background = int(alignments.is_background.sum())
        return Coverage(
            int(alignments.fits.sum()),
            log.case_count,
            int((alignments.event >= 0).sum()),
            log.event_count - background,
            bool(alignments.optimal.all()),
            background,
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
        kept = np.flatnonzero(~self._is_repeat & ~alignments.is_background & cases[log.case_of_event])
        shorter = self._as_known.take_events(kept, offsets_of(log.case_of_event[kept], log.case_count))
        routes = align(replace(self.pathway, background=()), shorter, effort=alignments.effort, literal=True)
        routes = replace(
            routes, log=log, event=np.append(kept, -1)[routes.event], is_background=alignments.is_background
        )
        return routes.so_far(alignments.in_care)

    @cached_property
    def step_of_event(self) -> Ints:
        own = step_of_event(self.pathway, self.log, only_steps(self.pathway))
        is_idle = self._is_repeat | self.alignments.is_background
        return np.where(is_idle, -1, np.maximum(own, self.routes.node_of_event))

    def ends_of(self, arrow: Arrow) -> tuple[Ints, Ints, Ints]:
        found, rows = self._passages, self._rows(arrow)
        return found.behind[rows], found.ahead[rows], found.case[rows]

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
            return np.sort(rows[changes(found.made_by[rows])])
        end, own = (arrow.tail, transition.source_nodes) if into_join else (arrow.head, transition.targets)
        if end in own:
            return rows[found.node[rows] == end]
        # An optional step is drawn without the junctions on either side of it.
        near = (self.pathway.leaving if into_join else self.pathway.entering)[end]
        firing = (found.made_by if into_join else found.taken_by)[rows]
        return rows[(firing >= 0) & np.isin(found.fired[firing], near)]

    @cached_property
    def _is_repeat(self) -> Flags:
        step = step_of_event(self.pathway, self.log, single_steps(self.pathway))
        is_judged = ~self.alignments.fits[self.log.case_of_event] & ~self.alignments.is_background
        return (step >= 0) & ~firsts_at(self.log, step) & is_judged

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
    def links(self) -> tuple[Ints, Flags]:
        return self._passages.links(self.log.event_count)
