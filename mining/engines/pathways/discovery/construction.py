"""Builds the automaton level by level: PALIA's stages on a level's symbols, then on each branch within."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mining.engines.logs.calendar_days import days_of
from mining.engines.logs.elapsed_times import Times, durations
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.discovery.concurrency import Branch
from mining.engines.pathways.discovery.guards import ResultClasses, ResultColumn, learn_guards
from mining.engines.pathways.discovery.links import DROPPED, LaneBounds, Links
from mining.engines.pathways.discovery.parsing import Parse, parse
from mining.engines.pathways.discovery.protection import SectionRuns, find_protections
from mining.engines.pathways.discovery.pruning import Pruning
from mining.engines.pathways.discovery.stages import Symbols
from mining.engines.pathways.grouping import Flags, Ints, RowGroups, groups, ranks, value_counts
from mining.engines.pathways.junctions import dissolved
from mining.engines.pathways.model import (
    END,
    LONGEST_TIME,
    START,
    Node,
    Pathway,
    Transition,
    TransitionSource,
)
from mining.engines.pathways.traces import Traces
from mining.engines.time_units import DAY

MAX_LISTED_FORKS = 16
MIN_UNSEEN = 5  # In runs.


@dataclass(frozen=True)
class Plan:
    nodes_of: Callable[[Symbols], Ints]
    pruning: Pruning | None = None
    tell_forks_apart: bool = True  # Each set of branches that a section opens with gets its own steps.
    list_forks: bool = False  # Each gets its own fork, into steps that they share.
    tolerance: float = 0  # A guard may turn away this share of what chance would send its way.


@dataclass
class _FusedPart:
    """What a fused symbol became: a step, or the branches of a section. Lane ends are parts too."""

    entries: list[int] = field(default_factory=list)
    exits: list[int] = field(default_factory=list)
    last_events: list[Ints] = field(default_factory=list)  # For each exit, the event of each symbol.


def construct(log: EventLog, traces: Traces, root: Branch, results: ResultColumn, plan: Plan) -> Pathway:
    builder = _Builder(log, traces, results, plan)
    start, end, nothing = (np.full(traces.count, value) for value in (START, END, -1))
    began = np.append(traces.opens, 0)[traces.offsets[:-1]]
    builder.grow(traces, root, LaneBounds(start, end, nothing, began))
    pathway, unused = dissolved(Pathway(tuple(builder.nodes), tuple(builder.transitions)))
    protections = find_protections(
        pathway, builder.runs, builder.node_of_event, plan.tolerance * (not plan.pruning)
    )
    return replace(pathway, protections=protections).without(unused)


class _Builder:
    def __init__(self, log: EventLog, traces: Traces, results: ResultColumn, plan: Plan) -> None:
        self.log, self.results, self.plan = log, results, plan
        # The traces may tell several steps of one activity apart, by codes of their own.
        self.codes = max(len(log.activity.names), int(traces.activity.max(initial=0)) + 1)
        self.nodes = [Node(count=traces.count), Node(count=traces.count)]
        self.transitions: list[Transition] = []
        self.node_of_event = np.full(log.event_count, -1)
        self.runs: list[SectionRuns] = []
        self._kinds: dict[int, set[int]] = {}  # For each step, the kinds of result that it gave.

    def grow(self, traces: Traces, level: Branch, lanes: LaneBounds) -> Ints:
        """Add a level's nodes and transitions. Return each trace's last event, or -1 after a join."""
        parsed = parse(traces, level, self.codes, tell_forks_apart=self.plan.tell_forks_apart)
        symbols = parsed.symbols
        outcome = self.results.outcome[symbols.event]
        node = self.plan.nodes_of(Symbols(symbols.activity, outcome, symbols.trace, lanes.entry))
        if pruning := self.plan.pruning:
            node[~pruning.keeps_nodes(node, symbols.activity, symbols.trace)] = DROPPED
        links = Links.of(symbols, node, lanes)
        by_node = RowGroups(node)
        events_at, aheads_at = by_node.split(symbols.event), by_node.split(links.ahead)
        parts = {each: _FusedPart() for each in by_node.keys}
        times = [
            by_node.split(column)
            for column in (links.duration, links.wait, links.after_event, links.after_time)
        ]
        for each, events in events_at.items():
            if events[0] >= 0:
                step = self._step(events, *self._usual_times(events, *(column[each] for column in times)))
                parts[each] = _FusedPart([step], [step], [events])
        if sections := [each for each, events in events_at.items() if events[0] < 0]:
            section_of_node = np.full(by_node.keys[-1] + 2, -1)
            section_of_node[sections] = np.arange(len(sections))
            self._grow_branches(
                traces, parsed, [parts[each] for each in sections], section_of_node[node], links
            )

        # The lanes' entries are parts too, numbered below zero as their exits are.
        by_lane = RowGroups(lanes.entry)
        for entry, events in by_lane.split(lanes.after_event).items():
            parts[-1 - entry] = _FusedPart([], [entry], [events])
        aheads_at |= {-1 - entry: ahead for entry, ahead in by_lane.split(links.first).items()}
        if pruning:
            kept = np.flatnonzero(node != DROPPED)
            arrows = pruning.kept_arrows(
                np.append(node[kept], -1 - lanes.entry),
                np.append(links.ahead[kept], links.first),
                np.append(symbols.trace[kept], np.arange(traces.count)),
            )
        for source in sorted(parts):
            part, (ahead, way) = parts[source], ranks(aheads_at[source])
            events_before = part.last_events
            if pruning:
                allowed = np.array([(source, each) in arrows for each in ahead.tolist()])
                used = np.flatnonzero(allowed[way])
                ahead, way = ahead[allowed], (np.cumsum(allowed) - 1)[way[used]]
                events_before = [events[used] for events in events_before]
            if len(ahead):
                targets = [parts[each].entries if each >= 0 else [-1 - each] for each in ahead.tolist()]
                self._connect(part.exits, events_before, targets, way)
        return links.last_event

    def _usual_times(
        self, events: Ints, took: Ints, waited: Ints, after_event: Ints, after_time: Ints
    ) -> tuple[int, int]:
        """Return a step's median duration and wait."""
        log = self.log
        if log.has_dates:
            days = log.start_days[events] - days_of(after_time // 3, log.timezone)
            # After a join, it is not known which event came last.
            follows_date = np.where(
                after_event < 0, self._has_dates[log.case_of_event[events]], log.date_finishes[after_event]
            )
            in_days = log.date_starts[events] | follows_date
            both = self._durations.take(events), Times(np.where(in_days, days * DAY, waited), in_days)
            took, waited = (times.values[times.comparable] for times in both)
        return (_median(took), _median(waited)) if log.has_times else (0, 0)

    @cached_property
    def _durations(self) -> Times:
        return durations(self.log)

    @cached_property
    def _has_dates(self) -> Flags:
        return np.bincount(self.log.case_of_event, self.log.date_finishes, self.log.case_count) > 0

    def _step(self, events: Ints, duration: int, wait: int) -> int:
        node = len(self.nodes)
        self.node_of_event[events] = node
        results, self._kinds[node] = self.results.summary(events)
        activity = self.log.activity[events[0]]
        self.nodes.append(Node(activity, len(events), duration, wait, results))
        return node

    def _grow_branches(
        self, traces: Traces, parsed: Parse, sections: list[_FusedPart], section_of_symbol: Ints, links: Links
    ) -> None:
        """Give every section a lane for each branch that it uses, and grow a branch's lanes together."""
        runs = np.flatnonzero(section_of_symbol >= 0)
        section_of_run, run_of_symbol = section_of_symbol[runs], np.full(len(section_of_symbol), -1)
        run_of_symbol[runs] = np.arange(len(runs))
        inside = np.flatnonzero((run_of_event := run_of_symbol[parsed.symbol_of_event]) >= 0)
        traces, branch_of = (
            traces.regrouped(inside, run_of_event[inside], len(runs)),
            parsed.branch_of_event[inside],
        )
        section_of_event = section_of_run[traces.trace]
        stepless: dict[int, list[tuple[int, Ints]]] = defaultdict(list)
        is_listed = np.zeros(len(sections), bool)
        if self.plan.list_forks:
            for index, events in groups(section_of_event):
                is_listed[index] = _are_dependent(_branches_held(traces.trace[events], branch_of[events]))
        for branch, events in groups(branch_of):
            uses = np.bincount(section_of_event[events], minlength=len(sections)) > 0
            entry_of = len(self.nodes) + 2 * (np.cumsum(uses) - 1)
            self.nodes += [Node()] * (2 * np.count_nonzero(uses))
            users, last = uses[section_of_run], links.after_event[runs]
            is_mine = users & ~is_listed[section_of_run]
            is_mine[traces.trace[events]] = True
            mine = np.flatnonzero(is_mine)
            entry, symbols = entry_of[section_of_run[mine]], runs[mine]
            last[mine] = self.grow(
                traces.regrouped(events, (np.cumsum(is_mine) - 1)[traces.trace[events]], len(mine)),
                parsed.branches[branch] if branch < len(parsed.branches) else Branch([], []),
                LaneBounds(entry, entry + 1, links.after_event[symbols], links.after_time[symbols]),
            )
            has_steps = uses
            if self.plan.pruning:
                is_kept = self.node_of_event[traces.event[events]] >= 0
                has_steps = np.bincount(section_of_event[events], is_kept) > 0
            for user, last_events in RowGroups(np.where(users, section_of_run, -1)).split(last).items():
                stepless[user].append((int(entry_of[user]), last_events))
                if has_steps[user]:
                    _add_lane(sections[user], *stepless[user].pop())
        for index, events in groups(section_of_event):
            if not sections[index].entries:
                _add_lane(sections[index], *stepless[index][0])
            if branch_of[events[0]] < len(parsed.branches):
                self.runs.append(SectionRuns(traces, events, branch_of))
            if is_listed[index]:
                held = _branches_held(traces.trace[events], branch_of[events])
                self._list_forks(sections[index], held, links.after_event[runs[section_of_run == index]])

    def _list_forks(self, section: _FusedPart, held: Flags, events_before: Ints) -> None:
        """Open a section by a fork for each set of branches. A branch left out is at its exit at once."""
        forks, way = np.unique(held, axis=0, return_inverse=True)
        targets = np.where(forks, section.entries, section.exits).tolist()
        section.entries = [len(self.nodes)]
        self.nodes.append(Node())
        self._connect(section.entries, [events_before], targets, way)

    def _connect(
        self, exits: list[int], events_before: list[Ints], ahead: list[list[int]], way: Ints
    ) -> None:
        classes = [self._classes(events, way) if len(ahead) > 1 else None for events in events_before]
        guards = learn_guards(classes, way, self.plan.tolerance)
        for targets, alternatives, count in zip(ahead, guards, np.bincount(way).tolist(), strict=True):
            for chosen in alternatives:
                sources = tuple(map(TransitionSource, exits, chosen))
                self.transitions.append(Transition(sources, tuple(targets), -(-count // len(alternatives))))

    def _classes(self, events: Ints, way: Ints) -> ResultClasses | None:
        """Return the classes of these events' results. Any that their steps can give must find a way on."""
        if events.min() < 0:
            return None
        kinds = {
            kind
            for node in value_counts(self.node_of_event[events])[0].tolist()
            for kind in self._kinds[node]
        }
        return self.results.classes(events, way, kinds) if kinds != {0} else None


def _branches_held(run: Ints, branch: Ints) -> Flags:
    """Return a row for each run, and a column for each branch."""
    (runs, row), (branches, column) = ranks(run), ranks(branch)
    held = np.zeros((len(runs), len(branches)), bool)
    held[row, column] = True
    return held


def _are_dependent(held: Flags) -> bool:
    """Return whether few sets of branches come, and optional branches would often give others."""
    forks, share = np.unique(held, axis=0), held.mean(axis=0)
    unseen = 1 - np.where(forks, share, 1 - share).prod(axis=1).sum()
    return len(forks) <= MAX_LISTED_FORKS and bool(unseen * len(held) >= MIN_UNSEEN)


def _add_lane(section: _FusedPart, entry: int, last_events: Ints) -> None:
    section.entries.append(entry)
    section.exits.append(entry + 1)
    section.last_events.append(last_events)


def _median(values: Ints) -> int:
    """Return the median. It reorders the values."""
    values.partition(len(values) // 2)
    return min(max(0, int(values[len(values) // 2])), LONGEST_TIME)
