"""Two groups of a run's patients, compared at every step and arrow of a map, and on what they had at all."""

from dataclasses import dataclass

from mining.engines.pathways.conformance.comparison import SIGNIFICANT, compare
from mining.engines.pathways.drawing.svg import is_arm
from mining.engines.pathways.grouping import Flags
from mining.pathways.results.maps import WHOLE, Map
from mining.pathways.results.runs import map_results

_WORDS = {
    ("step", "patients"): "Had it at this point",
    ("step", "wait"): "Median wait since the step before",
    ("step", "duration"): "Median duration",
    ("arrow", "patients"): "Went this way",
    ("activity", "patients"): "Had it at any time",
    (WHOLE, "patients"): "Followed this view from start to end",
    (WHOLE, "duration"): "Median time from first event to last",
}


@dataclass(frozen=True)
class PartDifference:
    """Two groups compared on one measure, at one part of a map."""

    part: str  # One of the map's, or "whole", or "activity-N".
    title: str
    measure: str  # "patients", "duration" or "wait"
    first: float
    second: float
    p: float
    p_adjusted: float

    @property
    def significant(self) -> bool:
        return self.p_adjusted < SIGNIFICANT

    @property
    def kind(self) -> str:
        return self.part.partition("-")[0]

    @property
    def measure_words(self) -> str:
        return _WORDS[self.kind, self.measure]


def differences(shown: Map, first: Flags, second: Flags) -> list[PartDifference]:
    if not shown.coverage:
        return []
    activities, arrows = map_results(shown.run).activity_members(), shown.diagram.arrows
    names = {f"activity-{place}": name for place, name in enumerate(activities)}
    titles = {part: figures["title"] for part, figures in shown.parts.items()} | names | {WHOLE: "Whole stay"}
    arms = {f"arrow-{index}" for index, arrow in enumerate(arrows) if is_arm(shown.pathway, arrow)}
    shares, held = {}, set()
    for part, members in (shown.member_bits | dict(zip(names, activities.values(), strict=True))).items():
        # An arrow or activity that holds the same patients as a step would only repeat its test.
        if part.startswith(("step", WHOLE)) or (part not in arms and members.tobytes() not in held):
            shares[part, "patients"] = members
            held.add(members.tobytes())
    return [
        PartDifference(each.key[0], titles[each.key[0]], each.key[1], *each[1:])
        for each in compare(shares, shown.times(), first, second)
    ]
