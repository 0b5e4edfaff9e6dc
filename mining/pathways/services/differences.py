"""Two groups of a run's patients, compared along a map, on its time limits, and on what they had at all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mining.engines.pathways.conformance.comparison import SIGNIFICANT, Bits, GradedTimes, compare
from mining.engines.pathways.conformance.limits import IN_TIME, LATE, NEVER_CAME
from mining.engines.pathways.conformance.step_times import FIRST
from mining.engines.pathways.drawing.svg import is_arm
from mining.engines.pathways.grouping import Flags
from mining.pathways.results.maps import WHOLE, Map
from mining.pathways.results.runs import map_results
from mining.pathways.services.members import steps_holding

Key = tuple[str, str]  # A part and a measure.

SHARES = ("patients", "late", "missed")
_WORDS = {
    ("step", "patients"): "Had this step",
    ("step", "elapsed"): "Median time since the start",
    ("step", "wait"): "Median wait since the step before",
    ("step", "duration"): "Median duration",
    ("arrow", "patients"): "Went this way",
    ("activity", "patients"): "Had it at any time",
    ("activity", "elapsed"): "Median time from the start to the first",
    ("limit", "missed"): "Late or never, of those for whom it fell due",
    ("limit", "late"): "Late, of those who had it",
    ("limit", "wait"): "Median time between the two",
    (WHOLE, "patients"): "Followed this view from start to end, repeats aside",
    (WHOLE, "duration"): "Median length of stay",
}


class Defining(NamedTuple):
    """What two groups were chosen by, so that they are bound to differ in it."""

    had: frozenset[str] = frozenset()  # Activities.
    timed: frozenset[str] = frozenset()  # Those whose times count too.
    stay: bool = False
    fit: bool = False


@dataclass(frozen=True)
class PartDifference:
    """Two groups compared on one measure, at one part of a map."""

    part: str  # One of the map's, or "whole", "activity-N" or "limit-N".
    title: str
    measure: str  # One of `SHARES`, or "elapsed", "wait" or "duration".
    first: float
    second: float
    p: float
    p_adjusted: float
    by_definition: bool  # The groups were chosen by this, so a difference in it is no finding.

    @property
    def significant(self) -> bool:
        return self.p_adjusted < SIGNIFICANT

    @property
    def is_finding(self) -> bool:
        return self.significant and not self.by_definition

    @property
    def kind(self) -> str:
        return self.part.partition("-")[0]

    @property
    def measure_words(self) -> str:
        return _WORDS[self.kind, self.measure]


def differences(shown: Map, first: Flags, second: Flags, defining: Defining) -> list[PartDifference]:
    if not shown.coverage:
        return []
    results, pathway = map_results(shown.run), shown.pathway
    activities, times = results.activity_members(), shown.times()
    names = {f"activity-{place}": name for place, name in enumerate(activities)}
    titles = {part: figures["title"] for part, figures in shown.parts.items()} | names | {WHOLE: "Whole stay"}
    shares, among = _shares(shown, dict(zip(names, activities.values(), strict=True))), dict[Key, Bits]()
    for part, name in names.items():
        if own := [key for key in times if key[1] == FIRST and shown.parts[key[0]]["activity"] == name]:
            times[part, "elapsed"] = times[own[0]]
    times = {key: each for key, each in times.items() if key[1] != FIRST}
    for place, (outcome, delay, _) in enumerate(results.limits()):
        part, has_time = f"limit-{place}", ~np.isnan(delay)
        titles[part] = str(pathway.limits[place])
        for measure, failed in (("late", outcome == LATE), ("missed", outcome >= NEVER_CAME)):
            if measure == "late" or (outcome == NEVER_CAME).any():
                shares[part, measure] = np.packbits(failed)
                among[part, measure] = np.packbits(failed | (outcome == IN_TIME))
        times[part, "wait"] = GradedTimes.of(np.packbits(has_time), delay[has_time])
    about = _activities_of(shown) | {part: {name} for part, name in names.items()}
    had, timed = (steps_holding(shown.run, it) for it in (defining.had, defining.timed))

    def by_definition(part: str, measure: str) -> bool:
        if part == WHOLE:
            return defining.fit if measure == "patients" else defining.stay
        if part.startswith("step") and measure == "wait":  # A later step before it shortens a wait.
            behind = pathway.neighbours(int(part.removeprefix("step-")), ahead=False)
            return not timed.isdisjoint([*about[part], *map(pathway.name, behind)])
        return not about[part].isdisjoint(had if measure in ("patients", "missed") else timed)

    return [
        PartDifference(each.key[0], titles[each.key[0]], each.key[1], *each[1:], by_definition(*each.key))
        for each in compare(shares, times, first, second, among)
    ]


def _shares(shown: Map, activities: dict[str, Bits]) -> dict[Key, Bits]:
    arrows = enumerate(shown.diagram.arrows)
    left_out = {f"arrow-{index}" for index, it in arrows if is_arm(shown.pathway, it)} | shown.detours.keys()
    shares, held = {}, set()
    for part, members in (shown.member_bits | activities).items():
        # An arrow or activity that holds the same patients as a step would only repeat its test.
        if part.startswith(("step", WHOLE)) or (part not in left_out and members.tobytes() not in held):
            shares[part, "patients"] = members
            held.add(members.tobytes())
    return shares


def _activities_of(shown: Map) -> dict[str, set[str]]:
    """Return the activities that each step, arrow and limit is about."""
    pathway = shown.pathway
    about = {f"step-{step}": {pathway.name(step)} for step in pathway.steps}
    about |= {f"limit-{place}": {limit.activity} for place, limit in enumerate(pathway.limits)}
    for index, arrow in enumerate(shown.diagram.arrows):
        transition = pathway.transitions[arrow.transitions[0]]
        ends = [*pathway.steps_behind(transition.source_nodes), *pathway.steps_ahead(transition.targets)]
        about[f"arrow-{index}"] = set(map(pathway.name, ends))
    return about
