"""The Petri net that a PNML or BPMN file is read into, and the markings that it can reach."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from careweb.errors import Refusal

MAX_MARKINGS = 30_000
MAX_ON_ONE_PLACE = 16
MAX_ARCS = 2_000_000  # Inhibitor and reset arcs.
MAX_WORK = 1_500_000  # Tokens and transitions looked at, over all markings.

Marking = tuple[str, ...]  # Sorted, with a place once for each of its tokens.


class Condition(NamedTuple):
    """What a file says of when a way is taken."""

    expression: str = ""
    label: str = ""  # The words on the arrow, such as "yes".
    question: str = ""  # The name of the choice.
    is_default: bool = False


@dataclass(frozen=True)
class NetTransition:
    takes: tuple[str, ...]
    gives: tuple[str, ...]
    activity: str = ""  # Empty for a silent one.
    condition: Condition | None = None
    unless: frozenset[str] = frozenset()  # Inhibitor arcs.
    clears: frozenset[str] = frozenset()  # Reset arcs.
    closes: bool = False  # It only gathers tokens that have come to rest, so it races with nothing.
    origin: str = ""  # What in the file gave it inhibitor or reset arcs.

    @property
    def is_plain(self) -> bool:
        return not self.unless and not self.clears

    def taken_from(self, tokens: Counter[str]) -> Marking | None:
        """Return the tokens that firing would remove, or None if it cannot fire."""
        if any(tokens[place] < self.takes.count(place) for place in self.takes):
            return None
        if not self.unless.isdisjoint(tokens):
            return None
        cleared = (place for place in tokens.elements() if place in self.clears)
        return marking([*cleared, *(place for place in self.takes if place not in self.clears)])


@dataclass
class Net:
    transitions: list[NetTransition]
    initial: Marking
    finals: list[Marking]
    notes: list[str] = field(default_factory=list)  # What of the file the net does not hold.
    writers: dict[str, set[str]] = field(default_factory=dict)  # The activities that set each variable.
    rules: list[str] = field(default_factory=list)  # Time limits and protections, as exports word them.
    is_own: bool = False  # Whether Careweb wrote the file.


class Firing(NamedTuple):
    transition: int
    taken: Marking
    after: Marking


def marking(places: Iterable[str]) -> Marking:
    return tuple(sorted(places))


def check_arcs(count: int) -> None:
    if count > MAX_ARCS:
        raise Refusal(
            "The model has too many inclusive joins, ends or interruptions for its size. Import a part of it."
        )


def explored(net: Net, *, every_order: bool = False) -> dict[Marking, list[Firing]] | None:
    """Return the firings of each reachable marking, or None if there are too many.

    Without `every_order`, a token that depends on no other moves first. That finds the same dead markings.
    """
    takers = defaultdict(list)
    for index, transition in enumerate(net.transitions):
        for place in set(transition.takes) or {""}:
            takers[place].append(index)
    watched = {place for t in net.transitions if not t.closes for place in t.unless | t.clears}
    free = {
        place
        for place, indices in takers.items()
        if not every_order
        and place not in watched
        and all(
            t.takes == (place,) and t.is_plain and watched.isdisjoint(t.gives)
            for t in (net.transitions[index] for index in indices)
        )
    }
    graph: dict[Marking, list[Firing]] = {net.initial: []}
    markings, work = [net.initial], 0
    for current in markings:
        tokens = Counter(current)
        moving = [place for place in tokens if place in free][:1] or ["", *tokens]
        for index in sorted({index for place in moving for index in takers.get(place, ())}):
            work += len(current) + 1
            if (taken := net.transitions[index].taken_from(tokens)) is not None:
                after = marking([*(tokens - Counter(taken)).elements(), *net.transitions[index].gives])
                graph[current].append(Firing(index, taken, after))
                if after not in graph:
                    graph[after] = []
                    markings.append(after)
        if len(graph) > MAX_MARKINGS or work > MAX_WORK or max(tokens.values(), default=0) > MAX_ON_ONE_PLACE:
            return None
    return graph


def can_get_stuck(net: Net) -> bool:
    graph = explored(net)
    return graph is None or any(not firings and at not in net.finals for at, firings in graph.items())
