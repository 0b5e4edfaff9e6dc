"""Random processes without results, like those of the public discovery benchmarks, and their noise."""

from dataclasses import dataclass
from itertools import combinations
from random import Random
from typing import NamedTuple

import numpy as np

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.grouping import Flags
from mining.engines.pathways.junctions import tidied
from mining.engines.pathways.model import END, START, Node, Pathway, Transition, TransitionSource
from mining.engines.time_units import MINUTE

Trace = list[str]
NESTED = ("sequence",) * 4 + ("parallel",) * 3 + ("choice",) * 2 + ("loop",)
CONTEST = ("sequence",) * 8 + ("parallel",) * 3 + ("choice",) * 5 + ("loop", "optional", "optional", "some")


class Block(NamedTuple):
    kind: str
    parts: tuple["Block", ...] = ()
    activity: str = ""


@dataclass(frozen=True)
class Process:
    tree: Block
    exclusions: tuple[tuple[str, str], ...] = ()  # Alternatives of distant choices that never go together.

    def traces(self, count: int, random: Random) -> list[Trace]:
        traces: list[Trace] = []
        while len(traces) < count:
            if (trace := _played(self.tree, random)) and self._obeys(trace):
                traces.append(trace)
        return traces

    def allows(self, traces: list[Trace]) -> Flags:
        return align(self.pathway(), log_of(traces)).fits & np.array([self._obeys(each) for each in traces])

    def pathway(self) -> Pathway:
        """Return the tree as a pathway, without the exclusions."""
        nodes, transitions = [Node(), Node()], list[Transition]()

        def node(activity: str = "") -> int:
            nodes.append(Node(activity))
            return len(nodes) - 1

        def link(sources: list[int], targets: list[int]) -> None:
            transitions.append(Transition(tuple(map(TransitionSource, sources)), tuple(targets)))

        def add(block: Block) -> tuple[int, int]:
            if block.activity:
                return (step := node(block.activity)), step
            first, last = node(), node()
            entries, exits = map(list, zip(*map(add, block.parts), strict=True))
            if block.kind == "sequence":
                for source, target in zip([first, *exits], [*entries, last], strict=True):
                    link([source], [target])
            elif block.kind == "loop":
                for source, target in ((first, entries[0]), (exits[0], last), (exits[0], entries[1])):
                    link([source], [target])
                link([exits[1]], [entries[0]])
            elif block.kind in ("parallel", "some"):
                done = [node() for _ in exits]
                for source, target in zip(exits, done, strict=True):
                    link([source], [target])
                for taken in _sets_of(block):
                    link([first], [(entries if at in taken else done)[at] for at in range(len(done))])
                link(done, [last])
            else:
                for entry, exit_ in zip(entries, exits, strict=True):
                    link([first], [entry])
                    link([exit_], [last])
                if block.kind == "optional":
                    link([first], [last])
            return first, last

        first, last = add(self.tree)
        link([START], [first])
        link([last], [END])
        return tidied(Pathway(tuple(nodes), tuple(transitions)))

    def _obeys(self, trace: Trace) -> bool:
        return not any(one in trace and other in trace for one, other in self.exclusions)


def random_process(
    seed: int, size: int, kinds: tuple[str, ...], copies: int = 0, exclusions: int = 0
) -> Process:
    """Generate a process of `size` steps, of which `copies` have the activity of another."""
    random = Random(seed)
    names = [f"t{number:03}" for number in random.sample(range(1000), size - copies)]
    names += random.sample(names, copies)
    random.shuffle(names)
    single = {name for name in names if names.count(name) == 1}

    def block(size: int, kind: str = "") -> Block:
        if size == 1:
            step = Block("step", activity=names.pop())
            return Block("optional", (step,)) if random.choice(kinds) == "optional" else step
        kind = kind or random.choice(kinds)
        if kind == "optional":
            return Block(kind, (block(size, "sequence"),))
        if kind == "loop":
            return Block(kind, (block(size - 1, "sequence"), block(1)))
        ways = min(size, random.randint(4, 7) if not parts else random.choice([2, 2, 3, 4]))
        parts.append(kind)
        bounds = [0, *sorted(random.sample(range(1, size), ways - 1)), size]
        return Block(kind, tuple(block(bounds[way + 1] - bounds[way]) for way in range(ways)))

    parts: list[str] = []
    tree = block(size, "sequence")
    choices = [[way for way in each if way in single] for each in _choices(tree)]
    pairs = list(combinations([each for each in choices if len(each) > 1], 2))
    chosen = random.sample(pairs, min(exclusions, len(pairs)))
    return Process(tree, tuple((random.choice(early), late[0]) for early, late in chosen))


def log_of(traces: list[Trace]) -> EventLog:
    return EventLog.of(
        {
            f"{number:06}": [Event(name, place * MINUTE) for place, name in enumerate(trace)]
            for number, trace in enumerate(traces)
        }
    )


def damaged(trace: Trace, random: Random) -> Trace:
    """Remove up to a third from the head, the tail or the middle, or exchange two events."""
    if len(trace) < 2:
        return trace
    lost, kind = random.randint(1, max(len(trace) // 3, 1)), random.randrange(4)
    if kind < 3:
        first = (0, len(trace) - lost, random.randint(0, len(trace) - lost))[kind]
        return trace[:first] + trace[first + lost :]
    trace, (one, other) = trace.copy(), random.sample(range(len(trace)), 2)
    trace[one], trace[other] = trace[other], trace[one]
    return trace


def unfinished(trace: Trace, random: Random) -> Trace:
    return trace[: max(1, len(trace) - 1 - int(random.expovariate(0.6)))]


def with_one_dropped(trace: Trace, random: Random) -> Trace:
    place = random.randrange(len(trace))
    return trace[:place] + trace[place + 1 :] or trace


def _played(block: Block, random: Random) -> Trace:
    if block.activity:
        return [block.activity]
    if block.kind in ("parallel", "some"):
        branches = [_played(block.parts[at], random)[::-1] for at in random.choice(_sets_of(block))]
        trace = []
        while branches := [branch for branch in branches if branch]:
            trace.append(random.choice(branches).pop())
        return trace
    parts = list(block.parts)
    if block.kind == "choice":
        parts = [random.choice(parts)]
    elif block.kind == "optional":
        parts = parts * random.randrange(2)
    elif block.kind == "loop":
        parts = parts[:1]
        while random.random() < 0.4:
            parts += block.parts[::-1]
    return [activity for part in parts for activity in _played(part, random)]


def _sets_of(block: Block) -> list[tuple[int, ...]]:
    ways = len(block.parts)
    sizes = range(1 if block.kind == "some" else ways, ways + 1)
    return [taken for size in sizes for taken in combinations(range(ways), size)]


def _choices(block: Block) -> list[list[str]]:
    """Return the choices that are in sequence, each as the activities that surely begin its alternatives."""

    def first(part: Block) -> str:
        return part.activity or (first(part.parts[0]) if part.kind in ("sequence", "parallel") else "")

    if block.kind == "sequence":
        return [choice for part in block.parts for choice in _choices(part)]
    return [[first(part) for part in block.parts]] if block.kind == "choice" else []
