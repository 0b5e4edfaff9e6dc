"""What changed between two versions of a pathway, in words."""

from collections import Counter
from difflib import SequenceMatcher
from typing import NamedTuple

from mining.engines.graphs import reachable
from mining.engines.pathways.editor.skipping import is_optional
from mining.engines.pathways.model import START, Node, Pathway
from mining.engines.pathways.names import renamed
from mining.engines.pathways.succession import following, surroundings
from mining.engines.words import duration


class VersionDifference(NamedTuple):
    added: list[str]
    removed: list[str]
    steps: list[int]  # Of the newer version: those that are new, or have other ways on.


def difference(old: Pathway, new: Pathway) -> VersionDifference:
    names = _new_names(old, new)
    said = _statements(new)
    before, after = (Counter(text for text, _ in each) for each in (_statements(renamed(old, names)), said))
    touched = {node for text, node in said if text not in before and node > START}
    touched |= {step for step in new.steps if new.name(step) in names.values()}
    added = [*(f"Name: {name}, for {was}" for was, name in names.items()), *(after - before)]
    return VersionDifference(added, list(before - after), sorted(touched))


def _new_names(old: Pathway, new: Pathway) -> dict[str, str]:
    """Return the activities that were renamed. Edits keep the order of steps, so each stays in its place."""
    first, second = (list(dict.fromkeys(map(each.name, each.steps))) for each in (old, new))
    names = {
        was: name
        for change, a, b, c, d in SequenceMatcher(None, first, second, autojunk=False).get_opcodes()
        if change == "replace" and b - a == d - c
        for was, name in zip(first[a:b], second[c:d], strict=True)
        if was not in second and name not in first
    }
    # One step removed and another added elsewhere is no renaming.
    alike = renamed(old, names)
    return {was: name for was, name in names.items() if _around(alike, name) & _around(new, name)}


def _around(pathway: Pathway, activity: str) -> set[tuple[bool, str]]:
    steps = (step for step in pathway.steps if pathway.name(step) == activity)
    return {side for step in steps for side in surroundings(pathway, step)}


def _statements(pathway: Pathway) -> list[tuple[str, int]]:
    """Describe a pathway in statements, each with the step that it is about.

    Junctions are looked through, since edits renumber them.
    """
    said = [(f"Step: {pathway.name(step)}", step) for step in pathway.steps]
    said += [(f"Optional: {pathway.name(s)}", s) for s in pathway.steps if is_optional(pathway, s)]
    said += [(text, step) for step in pathway.steps if (text := _times(pathway.nodes[step]))]
    ways = {}
    for source in (START, *pathway.steps):
        for target, conditions in following(pathway, source):
            condition = f", if {' and '.join(conditions)}" if conditions else ""
            ways[f"Transition: {pathway.name(source)} → {pathway.name(target)}{condition}"] = source
    for transition in pathway.transitions:
        if len(arms := sorted(filter(None, (_first_steps(pathway, n) for n in transition.targets)))) > 1:
            ways[f"In parallel: {'; '.join(arms)}"] = START
    said += ways.items()
    said += [(f"Time limit: {limit}", START) for limit in pathway.limits]
    return said + [(str(rule), START) for rule in (*pathway.protection_words(), *pathway.background)]


def _times(step: Node) -> str:
    """Describe the times of a step that was drawn. Those of an inferred step differ with every log."""
    if step.count or not (step.wait or step.duration):
        return ""
    return f"Usual times of {step.activity}: waits {duration(step.wait)}, lasts {duration(step.duration)}"


def _first_steps(pathway: Pathway, node: int) -> str:
    """Name the steps that a parallel branch can begin with, short of its join."""

    def onward(each: int) -> list[int]:
        leaving = (pathway.transitions[index] for index in pathway.leaving[each] if pathway.routes_only(each))
        return [
            target for transition in leaving if len(transition.sources) == 1 for target in transition.targets
        ]

    return " or ".join(sorted({pathway.nodes[each].activity for each in reachable([node], onward)} - {""}))
