"""Removes routing nodes that decide nothing, without changing what a pathway accepts."""

from dataclasses import replace

from mining.engines.pathways.model import START, Pathway, Transition, TransitionSource


def tidied(pathway: Pathway) -> Pathway:
    pathway, unused = dissolved(pathway)
    return pathway.without(unused)


def dissolved(pathway: Pathway) -> tuple[Pathway, list[int]]:
    """Return the pathway with its numbering unchanged, and the routing nodes that it no longer uses."""
    graph = _Graph(pathway)
    junctions = [node for node in range(len(pathway.nodes)) if pathway.routes_only(node)]
    while sum(graph.dissolve(node) for node in junctions):
        pass
    merged: dict[object, Transition] = {}
    for transition in graph.transitions.values():
        key = frozenset(transition.sources), len(transition.sources), tuple(sorted(transition.targets))
        twin = merged.get(key)
        merged[key] = replace(transition, count=transition.count + twin.count) if twin else transition
    unused = [node for node in junctions if not graph.entering[node] and not graph.leaving[node]]
    ordered = sorted(merged.values(), key=lambda transition: transition.source_nodes != (START,))
    return replace(pathway, transitions=tuple(ordered)), unused


class _Graph:
    def __init__(self, pathway: Pathway) -> None:
        self.transitions = dict(enumerate(pathway.transitions))
        self.entering = [set(indices) for indices in pathway.entering]
        self.leaving = [set(indices) for indices in pathway.leaving]

    def dissolve(self, node: int) -> bool:
        entering, leaving = sorted(self.entering[node]), sorted(self.leaving[node])
        if set(entering) & set(leaving):
            return False
        if len(leaving) == 1 and (only := self.transitions[leaving[0]]).sources == (TransitionSource(node),):
            self._put(leaving[0], None)
            for index in entering:
                old = self.transitions[index]
                targets = [new for each in old.targets for new in (only.targets if each == node else [each])]
                self._put(index, replace(old, targets=tuple(targets)))
            return True
        if len(entering) == 1 and (only := self.transitions[entering[0]]).targets == (node,):
            guarded = any(
                n == node and guard for index in leaving for n, guard in self.transitions[index].sources
            )
            if guarded and (len(only.sources) > 1 or only.sources[0].guard):
                return False
            self._put(entering[0], None)
            for index in leaving:
                old = self.transitions[index]
                sources = [new for each in old.sources for new in _standing_for(each, node, only)]
                self._put(index, replace(old, sources=tuple(sources)))
            return True
        return False

    def _put(self, index: int, transition: Transition | None) -> None:
        old = self.transitions[index]
        for node in old.source_nodes:
            self.leaving[node].discard(index)
        for node in old.targets:
            self.entering[node].discard(index)
        if transition is None:
            del self.transitions[index]
            return
        self.transitions[index] = transition
        for node in transition.source_nodes:
            self.leaving[node].add(index)
        for node in transition.targets:
            self.entering[node].add(index)


def _standing_for(
    source: TransitionSource, junction: int, into_junction: Transition
) -> list[TransitionSource]:
    if source.node != junction:
        return [source]
    return [TransitionSource(node, guard or source.guard) for node, guard in into_junction.sources]
