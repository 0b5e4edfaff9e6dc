"""PALIA's stages one at a time, on the commonest routes of a log, to be shown as pictures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.discovery import fusing
from mining.engines.pathways.discovery.concurrency import find_branches
from mining.engines.pathways.discovery.parsing import Parse, parse
from mining.engines.pathways.discovery.stages import MERGES, Acceptor, Symbols
from mining.engines.pathways.model import END, START, Node, Pathway, Transition, TransitionSource
from mining.engines.pathways.traces import Traces

MAX_SYMBOLS = 80  # In all the routes together, so that the tree can be drawn.
MAX_NAMED = 3
PARALLEL_SHARE = 0.15  # As in simplified views. With every rare crossing, a whole stay may be one section.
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
    parsed = parse(traces, find_branches(traces, min_share=PARALLEL_SHARE), len(names), tell_forks_apart=True)
    titles, routes = _titles(parsed, traces, names, min_cases), defaultdict(list)
    for label, case in zip(parsed.symbols.activity.tolist(), parsed.symbols.trace.tolist(), strict=True):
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


def _titles(parsed: Parse, traces: Traces, names: Sequence[str], min_cases: int) -> dict[int, str]:
    """Name each symbol. A parallel section is named after the commonest step of each of its branches."""
    label = parsed.symbols.activity[parsed.symbol_of_event]
    rows = zip(
        *(it.tolist() for it in (label, parsed.branch_of_event, traces.activity, traces.trace)), strict=True
    )
    branches: dict[int, dict[int, str]] = defaultdict(dict)
    for (own, branch, activity), cases in Counter(row[:3] for row in dict.fromkeys(rows)).most_common():
        branches[own].setdefault(branch, names[activity] if cases >= min_cases else "…")
    titles: dict[int, str] = {}
    for own, steps in branches.items():
        named = [name if place < MAX_NAMED else "…" for place, name in enumerate(steps.values())]
        title = BESIDE.join(dict.fromkeys(named))
        while title in titles.values():
            title += "′"
        titles[own] = title
    return titles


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
