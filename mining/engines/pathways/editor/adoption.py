"""Adoption of a frequent deviation into a pathway: the one that was checked, or a later version of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

from careweb.errors import Refusal
from mining.engines.pathways.conformance.alignment import Alignments
from mining.engines.pathways.conformance.deviations import Ranked
from mining.engines.pathways.discovery.guards import MAX_NAMED_NUMBERS
from mining.engines.pathways.editor import editing
from mining.engines.pathways.model import START, Pathway
from mining.engines.pathways.succession import surroundings

Value = TypeVar("Value")


class Amendment(NamedTuple):
    """Where a deviation most often happens, in the pathway that was checked. -1 is nowhere."""

    skipped: int = -1
    extra: str = ""
    after: int = -1
    transition: int = -1
    source: int = -1
    results: tuple[str, ...] = ()  # Those that the guard turned away.


def amendment_for(row: Ranked, alignments: Alignments) -> Amendment | None:
    """Return the amendment for a deviation, or None for lateness, which a new time limit adopts."""
    kind, log, occurrences = row.deviation.kind, alignments.log, row.occurrences
    if kind == "late":
        return None
    if kind == "wrong branch":
        guard = _commonest(each.guard for each in occurrences if each.guard)
        results = {log.result[each.event] for each in occurrences if each.guard == guard}
        return Amendment(transition=guard[0], source=guard[1], results=_few(results))
    skipped = _commonest(each.step for each in occurrences)
    if kind == "skipped":
        return Amendment(skipped)
    if not row.deviation.other:
        return Amendment(skipped, row.deviation.activity, START)
    after = _commonest(int(alignments.node_of_event[each.after_event]) for each in occurrences)
    return Amendment(skipped, row.deviation.activity, after)


def adopted(pathway: Pathway, amendment: Amendment, checked: Pathway) -> Pathway:
    """Allow a deviation as it is worded: at every step of the activity, and as often as it comes.

    A pathway that already allows it is returned unchanged.
    """
    if amendment.transition >= 0:
        return _widened(pathway, amendment, checked)
    if amendment.skipped >= 0:
        for step in _alike(checked, amendment.skipped):
            pathway = editing.make_optional(pathway, _counterpart(pathway, checked, step))
    if amendment.extra:
        for after in {_counterpart(pathway, checked, step) for step in _alike(checked, amendment.after)}:
            pathway = editing.allow_repeats_after(pathway, after, amendment.extra)
    return pathway


def _alike(pathway: Pathway, node: int) -> list[int]:
    return [step for step in pathway.steps if pathway.name(step) == pathway.name(node)] or [node]


def _widened(pathway: Pathway, amendment: Amendment, checked: Pathway) -> Pathway:
    """Add named results to a guard, or lift one that turned measurements or free text away."""
    old = checked.transitions[amendment.transition]
    passage, source = checked.passage(old.source_nodes, old.targets), old.sources[amendment.source]
    deciding = checked.names(checked.steps_behind([source.node]))
    for index, transition in enumerate(pathway.transitions):
        for place, (node, guard) in enumerate(transition.sources):
            same = guard and pathway.names(pathway.steps_behind([node])) == deciding
            if guard and same and pathway.passage(transition.source_nodes, transition.targets) == passage:
                guards = [each.guard for each in transition.sources]
                named = amendment.results and (not guard.ranges or amendment.results == ("",))
                guards[place] = (
                    replace(guard, values=guard.values | set(amendment.results)) if named else None
                )
                return editing.set_guards(pathway, index, guards)
    raise Refusal(
        f"The pathway no longer has a guard on {passage}. Check the log against its latest version."
    )


def _counterpart(pathway: Pathway, checked: Pathway, node: int) -> int:
    """Return the step of the same activity with the most neighbours in common."""
    if node == START:
        return START
    alike = [step for step in pathway.steps if pathway.nodes[step].activity == checked.nodes[node].activity]
    if not alike:
        raise Refusal(
            f"The pathway no longer has {checked.name(node)}. Check the log against its latest version."
        )
    wanted = surroundings(checked, node)
    return max(alike, key=lambda step: (len(wanted & surroundings(pathway, step)), step == node))


def _commonest(values: Iterable[Value]) -> Value:
    return Counter(values).most_common(1)[0][0]


def _few(results: set[str]) -> tuple[str, ...]:
    """Return the results, or none at all if there are many."""
    return tuple(sorted(results)) if len(results) <= MAX_NAMED_NUMBERS else ()
