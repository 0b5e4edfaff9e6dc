"""What changed between two versions of a pathway, in words."""

from collections import Counter
from typing import NamedTuple

from mining.engines.pathways.model import START, Pathway


class VersionDifference(NamedTuple):
    added: list[str]
    removed: list[str]
    steps: list[int]  # Of the newer version: those that are new, or have other ways on.


def difference(old: Pathway, new: Pathway) -> VersionDifference:
    before, after = (Counter(text for text, _ in _statements(each)) for each in (old, new))
    added, removed = after - before, before - after
    touched = {node for text, node in _statements(new) if text in added and node > START}
    return VersionDifference(list(added), list(removed), sorted(touched))


def _statements(pathway: Pathway) -> list[tuple[str, int]]:
    """Describe a pathway in statements, each with the step that it is about.

    Junctions are looked through, since edits renumber them.
    """
    said = [(f"Step: {pathway.name(step)}", step) for step in pathway.steps]
    ways = {}
    for transition in pathway.transitions:
        condition = f", if {text}" if (text := pathway.condition(transition)) else ""
        behind = pathway.steps_behind(transition.source_nodes)
        if len(transition.sources) > 1 or len(transition.targets) > 1:
            ways[
                f"In parallel: {pathway.passage(transition.source_nodes, transition.targets)}{condition}"
            ] = behind[0] if behind else START
        elif condition or not pathway.routes_only(transition.sources[0].node):
            for source in behind:
                for target in pathway.steps_ahead(transition.targets):
                    ways[f"Transition: {pathway.passage([source], [target])}{condition}"] = source
    said += ways.items()
    said += [(f"Time limit: {limit}", START) for limit in pathway.limits]
    return said + [(text, START) for text in pathway.protection_words()]
