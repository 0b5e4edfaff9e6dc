"""PALIA's stages one at a time, on the commonest routes of a log, to be shown as pictures."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.discovery import fusing
from mining.engines.pathways.discovery.concurrency import find_branches
from mining.engines.pathways.discovery.parsing import parse
from mining.engines.pathways.discovery.stages import MERGES, Acceptor, Symbols
from mining.engines.pathways.model import END, START, Node, Pathway, Transition, TransitionSource
from mining.engines.pathways.traces import Traces

MAX_SYMBOLS = 80  # In all the routes together, so that the tree can be drawn.
MAX_NAMED = 3
TITLES = (
    "Parallel acceptor tree",
    "Onward merge",
    "Parallel merge",
    "Delete repeated transitions",
    "Delete unused nodes",
    "Further merging",
)
BESIDE = " ∥ "

Route = tuple[str, ...]


class Stage(NamedTuple):
    """The automaton after one stage. A run of parallel steps is one node, as the stages see it."""

    title: str
    pathway: Pathway  # A count is how many of the tree's nodes or arcs were fused into the part.
    transitions: int  # Repeated ones included.
    unused: list[str]  # Nodes that have been fused into others, and are not yet deleted.

    @property
    def nodes(self) -> int:
        return len(self.pathway.steps) + len(self.unused)

    @property
    def repeated(self) -> int:
        return self.transitions - len(self.pathway.transitions)


def common_routes(log: EventLog, count: int, min_cases: int) -> list[Route]:
    """Return the commonest routes that at least `min_cases` follow, as many as can be drawn."""
    traces, names = Traces.of(log), log.activity.names
    parsed = parse(traces, find_branches(traces), len(names), tell_forks_apart=True)
    held = defaultdict(set)
    for symbol, activity in zip(parsed.symbol_of_event.tolist(), traces.activity.tolist(), strict=True):
        held[symbol].add(names[activity])
    # Runs of one section are one symbol, which is named after the steps that enough cases have in it.
    labels, cases = parsed.symbols.activity.tolist(), parsed.symbols.trace.tolist()
    members: dict[int, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for symbol, (label, case) in enumerate(zip(labels, cases, strict=True)):
        for name in held[symbol]:
            members[label][name].add(case)
    titles: dict[int, str] = {}
    for label, had in sorted(members.items()):
        common = sorted((n for n in had if len(had[n]) >= min_cases), key=lambda n: (-len(had[n]), n))
        title = BESIDE.join(common[:MAX_NAMED] + ["…"] * (len(had) > len(common[:MAX_NAMED])))
        while title in titles.values():
            title += "′"
        titles[label] = title
    routes = defaultdict(list)
    for label, case in zip(labels, cases, strict=True):
        routes[case].append(titles[label])
    chosen: list[Route] = []
    for route, following in Counter(map(tuple, routes.values())).most_common():
        if (
            following >= min_cases
            and len(chosen) < count
            and len(route) + sum(map(len, chosen)) <= MAX_SYMBOLS
        ):
            chosen.append(route)
    return chosen


def stages_of(routes: list[Route], merging: str) -> list[Stage]:
    """Return the paper's five stages, and then the merging that Careweb adds, if it adds any."""
    names = sorted({name for route in routes for name in route})
    label = np.array([names.index(name) for route in routes for name in route])
    trace = np.repeat(np.arange(len(routes)), list(map(len, routes)))
    tree = Acceptor(Symbols(label, np.zeros_like(label), trace, np.zeros(len(routes), np.int64)))
    stages = [_stage(TITLES[0], tree, names)]
    for title, merge in zip(TITLES[1:3], MERGES[merging], strict=False):
        merge(tree)
        stages.append(_stage(title, tree, names))
    stages.append(stages[-1]._replace(title=TITLES[3], transitions=len(stages[-1].pathway.transitions)))
    stages.append(stages[-1]._replace(title=TITLES[4], unused=[]))
    if further := MERGES[merging][2:]:
        for merge in further:
            merge(tree)
        pathway = _stage("", tree, names).pathway
        stages.append(Stage(TITLES[5], pathway, len(pathway.transitions), []))
    return stages


def _stage(title: str, tree: Acceptor, names: list[str]) -> Stage:
    roots, labels = fusing.roots(tree.fused_into).tolist(), tree.label.tolist()
    fused = Counter(root for root in roots if labels[root] >= 0)
    number = {root: place for place, root in enumerate(fused, END + 1)}
    node = [{fusing.ENTRY: START, fusing.EXIT: END}.get(labels[root], number.get(root, -1)) for root in roots]
    arcs = Counter((node[tree.parent[arc]], node[arc]) for arc in tree.arcs.tolist())
    pathway = Pathway(
        (Node(), Node(), *(Node(names[labels[root]], count) for root, count in fused.items())),
        tuple(Transition((TransitionSource(tail),), (head,), count) for (tail, head), count in arcs.items()),
    )
    unused = sorted(names[labels[root]] for root, count in fused.items() for _ in range(count - 1))
    return Stage(title, pathway, arcs.total(), unused)
