"""Which of a pathway's time limits an indicator can follow, and how."""

from typing import Any

from mining.engines.graphs import reachable
from mining.engines.indicators.suggestions import time_limit
from mining.engines.pathways.branches import Branches
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import START, Pathway, TimeLimit
from mining.engines.time_units import HOUR


def followable(pathway: Pathway) -> list[str]:
    """Return in words the limits that hold whatever a patient's results."""
    return [str(it) for it in pathway.limits if not depends_on_a_result(pathway, it)]


def measure_of(pathway: Pathway, limit: TimeLimit) -> dict[str, Any]:
    """Return the measure that judges a limit as conformance does."""
    early = "in_time" if Branches(Machine(pathway)).may_come_early(limit) else "ignored"
    measure = time_limit([limit.after], [limit.activity], limit.within, early=early, repeats="judged")
    # Whole days would be compared with the calendar, but a pathway's limit runs by the clock.
    return (
        measure | {"within": limit.within / HOUR, "unit": "hours"} if measure["unit"] == "days" else measure
    )


def depends_on_a_result(pathway: Pathway, limit: TimeLimit) -> bool:
    """Tell whether a result may rule out the limit's step, so that not every patient is due to have it."""
    anchors, steps = (
        {it for it in pathway.steps if pathway.name(it) == name} for name in (limit.after, limit.activity)
    )

    def onward(node: int) -> list[int]:
        return [it for index in pathway.leaving[node] for it in pathway.transitions[index].targets]

    def earlier(node: int) -> list[int]:
        return [it for index in pathway.entering[node] for it in pathway.transitions[index].source_nodes]

    leading = {*steps, *reachable(steps, earlier)}
    origins = anchors if len(anchors) == 1 and anchors <= leading else {START}
    first = [it for origin in origins for it in onward(origin)]
    passed = {*first, *reachable(first, lambda it: [] if it in steps else onward(it))}
    on_the_way = (origins | passed - steps) & leading
    return any(
        any(it.guard for it in move.sources) and (len(move.sources) > 1 or leading.isdisjoint(move.targets))
        for node in on_the_way
        for move in (pathway.transitions[index] for index in pathway.leaving[node])
    )
