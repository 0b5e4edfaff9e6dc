"""The timed parallel automaton: nodes, guarded transitions, protected sections and time limits."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from mining.engines import words
from mining.engines.graphs import reachable
from mining.engines.logs.measurements import read_measurement, unit_key
from mining.engines.time_units import DAY

START, END = 0, 1  # Every pathway's first two nodes.
LONGEST_TIME = 100 * 365 * DAY
MAX_NAMED = 12  # Of the activities of background care, in words.


@dataclass(frozen=True)
class Guard:
    """The results that open a transition: named values, and ranges `low <= number < high`."""

    values: frozenset[str] = frozenset()
    ranges: tuple[tuple[float, float], ...] = ()
    unit: str = ""  # That of the ranges.

    def admits(self, result: str) -> bool:
        """Tell whether a result may lie in it. “<5” may be 3 or more, and one in another unit anything."""
        if result in self.values:
            return True
        minimum, maximum, _, unit = read_measurement(result)
        if unit and self.unit and unit_key(unit) != unit_key(self.unit):
            return True
        return any(low <= maximum and minimum < high for low, high in self.ranges)

    def __str__(self) -> str:
        ranges = [f"{_range_words(low, high)} {self.unit}".rstrip() for low, high in self.ranges]
        return " or ".join([*ranges, *(value or "no result" for value in sorted(self.values))])


@dataclass(frozen=True)
class Node:
    """A step of care. Without an activity it only routes, and hands on the result that it was given."""

    activity: str = ""
    count: int = 0
    duration: int = 0  # Medians, in microseconds. A step with no duration is an instant.
    wait: int = 0
    results: Mapping[str, float] = field(default_factory=dict)  # What it can give, and how often.


class TransitionSource(NamedTuple):
    """A node that a transition takes a token from, and the guard on that node's result."""

    node: int
    guard: Guard | None = None


@dataclass(frozen=True)
class Transition:
    """A move from sources to targets. Many targets are a fork, many sources a join."""

    sources: tuple[TransitionSource, ...]
    targets: tuple[int, ...]
    count: int = 0

    @cached_property
    def source_nodes(self) -> tuple[int, ...]:
        return tuple(source.node for source in self.sources)


@dataclass(frozen=True)
class TimeLimit:
    """A rule that `activity` must start at most `within` microseconds after `after` ends."""

    after: str
    activity: str
    within: int

    @property
    def terms(self) -> str:
        return f"within {words.duration(self.within)} of {self.after}"

    def __str__(self) -> str:
        return f"{self.activity} {self.terms}"


@dataclass(frozen=True)
class Background:
    """Activities that may come any number of times, in any order, and overlap anything.

    They start no earlier than the first event of each of `after`, and no later than that of each of `before`.
    If one is also a step, its first event belongs to that step.
    """

    activities: tuple[str, ...]  # The commonest first.
    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()

    @property
    def heading(self) -> str:
        bounds = [
            f"{word} {' or '.join(it)}" for word, it in (("from", self.after), ("until", self.before)) if it
        ]
        return f"Background care, {' '.join(bounds) or 'at any time'}"

    @property
    def names(self) -> str:
        more = len(self.activities) - MAX_NAMED
        return ", ".join(self.activities[:MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")

    def __str__(self) -> str:
        return f"{self.heading}: {self.names}"


# Sections that may come in any order but never overlap. Each is an unbranched run of nodes.
Protection = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Pathway:
    nodes: tuple[Node, ...]
    transitions: tuple[Transition, ...]
    protections: tuple[Protection, ...] = ()
    limits: tuple[TimeLimit, ...] = ()
    tie_order: tuple[str, ...] = ()  # The order to try first for events that share one instant.
    background: tuple[Background, ...] = ()

    @cached_property
    def steps(self) -> list[int]:
        """Return the nodes that carry an activity."""
        return [index for index, node in enumerate(self.nodes) if node.activity]

    @cached_property
    def activities(self) -> list[str]:
        return sorted({self.nodes[step].activity for step in self.steps})

    @cached_property
    def background_activities(self) -> set[str]:
        return {name for care in self.background for name in care.activities}

    @cached_property
    def deciding_steps(self) -> list[int]:
        """Return the steps (or the start) whose results some guard asks about."""
        return self.steps_behind(node for it in self.transitions for node, guard in it.sources if guard)

    @cached_property
    def leaving(self) -> list[list[int]]:
        return self._by_node(transition.source_nodes for transition in self.transitions)

    @cached_property
    def entering(self) -> list[list[int]]:
        return self._by_node(transition.targets for transition in self.transitions)

    def routes_only(self, node: int) -> bool:
        return node > END and not self.nodes[node].activity

    def is_unbranched(self, run: tuple[int, ...]) -> bool:
        """Return whether each step leads to the next alone, and nothing else leads there."""
        for node, after in pairwise(run):
            if not self.leaving[node] or self.leaving[node] != self.entering[after]:
                return False
            between = [self.transitions[index] for index in self.leaving[node]]
            if any((each.source_nodes, each.targets) != ((node,), (after,)) for each in between):
                return False
        return len(set(run)) == len(run) and all(self.nodes[node].activity for node in run)

    def steps_behind(self, nodes: Iterable[int]) -> list[int]:
        """Return these nodes, with each routing node replaced by the steps (or the start) before it."""
        return self._through_routing(nodes, backwards=True)

    def steps_ahead(self, nodes: Iterable[int]) -> list[int]:
        """Return these nodes, with each routing node replaced by the steps (or the end) after it."""
        return self._through_routing(nodes, backwards=False)

    def neighbours(self, node: int, *, ahead: bool) -> set[int]:
        """Return the steps that can come directly after the node, or before it."""
        return set(self._through_routing(self.adjacent(node, not ahead), backwards=not ahead))

    def adjacent(self, node: int, backwards: bool = False) -> list[int]:
        """Return the nodes that are one transition after the node, or before it. Some may only route."""
        near = (self.transitions[index] for index in (self.entering if backwards else self.leaving)[node])
        return [end for each in near for end in sorted(each.source_nodes if backwards else each.targets)]

    def name(self, node: int) -> str:
        return self.nodes[node].activity or {START: "the start", END: "the end"}.get(node, "a junction")

    def title(self, node: int) -> str:
        """Return a node's title. Steps of one activity are told apart by what comes before them."""
        name = self.name(node)
        if sum(self.nodes[step].activity == name for step in self.steps) < 2:
            return name
        behind = list(dict.fromkeys(map(self.name, sorted(self.neighbours(node, ahead=False) - {node}))))
        return f"{name} (after {' or '.join(behind if len(behind) < 3 else [behind[0], 'another step'])})"

    def names(self, nodes: Iterable[int], joint: str = "and") -> str:
        return f" {joint} ".join(dict.fromkeys(self.name(node) for node in nodes))

    def passage(self, sources: Iterable[int], targets: Iterable[int]) -> str:
        """Describe a move, as in "ECG and X-ray → Ward round"."""
        behind = dict.fromkeys(self.names(self.steps_behind([node]), "or") for node in sources)
        ahead = dict.fromkeys(self.names(self.steps_ahead([node]), "or") for node in targets)
        return f"{' and '.join(behind)} → {' and '.join(ahead)}"

    def protection_words(self) -> list[str]:
        return [
            "Never at the same time: " + "; ".join(self.names(run, "then") for run in runs)
            for runs in self.protections
        ]

    def condition(self, transition: Transition) -> str:
        """Describe a transition's guards, if any, as in "Echo is reduced and BNP is ≥ 400"."""
        guarded = [(self.names(self.steps_behind([node]), "or"), g) for node, g in transition.sources if g]
        return " and ".join(f"{step} is {guard}" for step, guard in guarded)

    def without(self, unwanted: Iterable[int]) -> "Pathway":
        """Return the pathway renumbered, without these nodes and the transitions that touch them."""
        if not (gone := set(unwanted)):
            return self
        kept = [node for node in range(len(self.nodes)) if node not in gone]
        number = {node: index for index, node in enumerate(kept)}
        transitions = tuple(
            replace(
                transition,
                sources=tuple(TransitionSource(number[node], guard) for node, guard in transition.sources),
                targets=tuple(number[node] for node in transition.targets),
            )
            for transition in self.transitions
            if gone.isdisjoint(transition.source_nodes + transition.targets)
        )
        protections = [
            tuple(tuple(number[node] for node in run if node in number) for run in runs if set(run) - gone)
            for runs in self.protections
        ]
        return replace(
            self,
            nodes=tuple(self.nodes[node] for node in kept),
            transitions=transitions,
            protections=tuple(runs for runs in protections if len(runs) > 1),
        )

    def _by_node(self, ends: Iterable[tuple[int, ...]]) -> list[list[int]]:
        by_node: list[list[int]] = [[] for _ in self.nodes]
        for transition, nodes in enumerate(ends):
            for node in set(nodes):
                by_node[node].append(transition)
        return by_node

    def _through_routing(self, nodes: Iterable[int], *, backwards: bool) -> list[int]:
        found = reachable(
            nodes, lambda node: self.adjacent(node, backwards) if self.routes_only(node) else ()
        )
        return [node for node in found if not self.routes_only(node)]


BLANK = Pathway((Node(), Node()), (Transition((TransitionSource(START),), (END,)),))


def number_words(number: float) -> str:
    return f"{number:.12g}"


def _range_words(low: float, high: float) -> str:
    """Describe a range. A bound typed as "> 38" or "≤ 38" is kept as the next number above 38."""
    if math.isfinite(low) and high == math.nextafter(low, math.inf):
        return f"= {number_words(low)}"
    bounds = [
        f"{signs[float(number_words(bound)) == math.nextafter(bound, -math.inf)]} {number_words(bound)}"
        for bound, signs in ((low, "≥>"), (high, "<≤"))
        if math.isfinite(bound)
    ]
    return " and ".join(bounds) or "any number"
