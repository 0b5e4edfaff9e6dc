"""Builds the automaton level by level: PALIA's stages on a level's symbols, then on each branch within."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.concurrency import Branch
from mining.engines.pathways.guards import Results, learn_guards
from mining.engines.pathways.junctions import dissolved
from mining.engines.pathways.model import END, LONGEST_TIME, START, Node, Pathway, Source, Transition
from mining.engines.pathways.parsing import Parse, parse
from mining.engines.pathways.protection import Runs, find_protections
from mining.engines.pathways.pruning import Pruning
from mining.engines.pathways.stages import Symbols
from mining.engines.pathways.traces import Ints, Traces, changes, groups


@dataclass(frozen=True)
class Plan:
    nodes_of: Callable[[Symbols], Ints]
    pruning: Pruning | None = None
    tell_forks_apart: bool = True


@dataclass(frozen=True)
class _Lanes:
    """For each trace of a level: where it begins and ends, and the event and time that it follows."""

    entry: Ints
    exit: Ints
    after_event: Ints  # -1 where no single event comes before.
    after_time: Ints


@dataclass
class _Part:
    """What a fused symbol became: a step, or the branches of a section. Lane ends are parts too."""

    entries: list[int] = field(default_factory=list)
    exits: list[int] = field(default_factory=list)
    symbols: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    last_events: list[Ints] = field(default_factory=list)  # For each exit, the event of each symbol.


def construct(log: EventLog, traces: Traces, root: Branch, results: Results, plan: Plan) -> Pathway:
    builder = _Builder(log, results, plan)
    start, end, nothing = (np.full(traces.count, value) for value in (START, END, -1))
    began = np.zeros(traces.count, np.int64)
    firsts = changes(traces.trace)
    began[traces.trace[firsts]] = traces.opens[firsts]
    builder.grow(traces, root, _Lanes(start, end, nothing, began))
    pathway, unused = dissolved(Pathway(tuple(builder.nodes), tuple(builder.transitions)))
    protections = find_protections(pathway, builder.runs, builder.node_of_event)
    return replace(pathway, protections=protections).without(unused)


class _Builder:
    def __init__(self, log: EventLog, results: Results, plan: Plan) -> None:
        self.log, self.results, self.plan = log, results, plan
        self.nodes = [Node(count=log.case_count), Node(count=log.case_count)]
        self.transitions: list[Transition] = []
        self.node_of_event = np.full(log.event_count, -1)
        self.runs: list[Runs] = []
        self._examples: dict[int, Ints] = {}  # For each step, an event of each kind of result.

    def grow(self, traces: Traces, level: Branch, lanes: _Lanes) -> Ints:
        """Adds the level's nodes and transitions. Gives each trace's last event, or -1 after a join."""
        parsed = parse(
            traces, level, len(self.log.activity.names), tell_forks_apart=self.plan.tell_forks_apart
        )
        symbols = parsed.symbols
        outcome = np.where(symbols.event < 0, 0, self.results.outcome[symbols.event])
        fused = self.plan.nodes_of(Symbols(symbols.activity, outcome, symbols.trace, lanes.entry))
        pruning = self.plan.pruning
        kept = np.flatnonzero(
            pruning.keeps_nodes(fused, symbols.activity, symbols.trace) if pruning else fused >= 0
        )
        trace, opening = symbols.trace[kept], changes(symbols.trace[kept])
        after_event, after_time = np.full((2, len(fused)), -1)
        after_event[kept] = np.where(opening, lanes.after_event[trace], np.roll(symbols.event[kept], 1))
        after_time[kept] = np.where(opening, lanes.after_time[trace], np.roll(symbols.closes[kept], 1))

        parts = {node: _Part(symbols=kept[members]) for node, members in groups(fused[kept])}
        sections = []
        for part in parts.values():
            if (events := symbols.event[part.symbols])[0] < 0:
                sections.append(part)
            else:
                part.entries = part.exits = [self._step(events, after_time[part.symbols] // 3)]
                part.last_events = [events]
        self._grow_branches(traces, parsed, sections, after_event, after_time)

        # Lane ends are numbered below zero, beside the fused symbols.
        last = np.full(traces.count, -1)
        last[trace] = kept
        previous = np.concatenate([np.where(opening, -1, np.roll(kept, 1)), last])
        of_trace = np.concatenate([trace, np.arange(traces.count)])
        source = np.where(previous < 0, -1 - lanes.entry[of_trace], np.append(fused, 0)[previous])
        target = np.concatenate([fused[kept], -1 - lanes.exit])
        used = np.flatnonzero(pruning.keeps_arrows(source, target, of_trace) if pruning else of_trace >= 0)
        for node, members in groups(source[used]):
            steps = used[members]
            if node < 0:
                exits, events_before = [-1 - node], [lanes.after_event[of_trace[steps]]]
            else:
                places = np.searchsorted(parts[node].symbols, previous[steps])
                exits, events_before = parts[node].exits, [each[places] for each in parts[node].last_events]
            ahead, way = np.unique(target[steps], return_inverse=True)
            self._connect(
                exits, events_before, [parts[n].entries if n >= 0 else [-1 - int(n)] for n in ahead], way
            )
        return np.where(last < 0, lanes.after_event, np.append(symbols.event, 0)[last])

    def _step(self, events: Ints, ready_since: Ints) -> int:
        log, node = self.log, len(self.nodes)
        self.node_of_event[events] = node
        self._examples[node] = self.results.examples(events)
        duration, wait = (
            _median(log.finish[events] - log.start[events]),
            _median(log.start[events] - ready_since),
        )
        self.nodes.append(
            Node(log.activity[events[0]], len(events), duration, wait, self.results.summary(events))
        )
        return node

    def _grow_branches(
        self, traces: Traces, parsed: Parse, sections: list[_Part], after_event: Ints, after_time: Ints
    ) -> None:
        """Every section that uses a branch gets a lane for it, and all those lanes grow together."""
        section_of_symbol = np.full(len(after_event), -1)
        for index, part in enumerate(sections):
            section_of_symbol[part.symbols] = index
        section_of_event = section_of_symbol[parsed.symbol_of_event]
        inside = np.flatnonzero(section_of_event >= 0)
        stepless: dict[int, list[tuple[int, Ints]]] = defaultdict(list)
        for branch, members in groups(parsed.branch_of_event[inside]):
            events = inside[members]
            users = np.flatnonzero(np.bincount(section_of_event[events]))
            symbols = np.sort(np.concatenate([sections[user].symbols for user in users]))
            entry = len(self.nodes) + 2 * np.searchsorted(users, section_of_symbol[symbols])
            self.nodes += [Node()] * (2 * len(users))
            level = parsed.branches[branch] if branch < len(parsed.branches) else Branch([], [])
            within = traces.regrouped(
                events, np.searchsorted(symbols, parsed.symbol_of_event[events]), len(symbols)
            )
            last = self.grow(
                within, level, _Lanes(entry, entry + 1, after_event[symbols], after_time[symbols])
            )
            has_steps = set(section_of_event[events[self.node_of_event[traces.event[events]] >= 0]].tolist())
            for user, places in groups(section_of_symbol[symbols]):
                stepless[user].append((int(entry[places[0]]), last[places]))
                if user in has_steps:
                    _add_lane(sections[user], *stepless[user].pop())
        for index, members in groups(section_of_event[inside]):
            if not sections[index].entries:
                _add_lane(sections[index], *stepless[index][0])
            events = inside[members]
            if parsed.branch_of_event[events[0]] < len(parsed.branches):
                run = traces.regrouped(events, parsed.symbol_of_event[events], len(after_event))
                self.runs.append(Runs(run, parsed.branch_of_event[events]))

    def _connect(
        self, exits: list[int], events_before: list[Ints], ahead: list[list[int]], way: Ints
    ) -> None:
        classes = [
            self.results.classes(events, way, self._possible(events)) if len(ahead) > 1 else None
            for events in events_before
        ]
        guards = learn_guards(classes, way, self.plan.pruning.tolerance if self.plan.pruning else 0)
        for targets, alternatives, count in zip(ahead, guards, np.bincount(way).tolist(), strict=True):
            for chosen in alternatives:
                sources = tuple(map(Source, exits, chosen))
                self.transitions.append(Transition(sources, tuple(targets), -(-count // len(alternatives))))

    def _possible(self, events: Ints) -> Ints:
        """Whatever result the steps behind these events can give must find a way on."""
        nodes = np.unique(self.node_of_event[events[events >= 0]])
        return np.concatenate([events[:0], *(self._examples[node] for node in nodes.tolist())])


def _add_lane(section: _Part, entry: int, last_events: Ints) -> None:
    section.entries.append(entry)
    section.exits.append(entry + 1)
    section.last_events.append(last_events)


def _median(values: Ints) -> int:
    return min(max(0, int(np.partition(values, len(values) // 2)[len(values) // 2])), LONGEST_TIME)
