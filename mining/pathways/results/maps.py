"""A pathway drawn with a log's figures. Runs store these, so pages read little, however large the log."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from mining.datasets.services.logs.positions import listed_at
from mining.engines.logs.summary import stays
from mining.engines.pathways.conformance.comparison import Bits, GradedTimes, packed
from mining.engines.pathways.conformance.step_times import FIRST, step_times
from mining.engines.pathways.conformance.usage import Coverage, Figures, Instances
from mining.engines.pathways.document import from_document, to_document
from mining.engines.pathways.drawing.diagram import Diagram
from mining.engines.pathways.drawing.heat import MEASURES, heat_marks
from mining.engines.pathways.drawing.svg import Marks, arrow_words, layout, to_svg
from mining.engines.pathways.formats.export import exported
from mining.engines.pathways.grouping import Ints
from mining.engines.pathways.model import END, Pathway
from mining.engines.pathways.traces import patients_by_activity
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.models.bulk import load_arrays, load_result
from mining.models.datasets import Trace
from mining.models.studies import Run
from mining.pathways.results.summaries import VariantSummary
from mining.studies.results import Stored

_DIAGRAM, _MARKS = TypeAdapter(Diagram), TypeAdapter(Marks)

# In place of a part: its members fit the map but for repeats, and its duration is each patient's stay.
WHOLE = "whole"
TIME_EDGES = [
    *(minutes * MINUTE for minutes in (0, 1, 5, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 4, 8, 12)),
    *(days * DAY for days in (1, 2, 4, 7, 14, 30, 90, 365)),
]


@dataclass(frozen=True)
class Map:
    """A run's pathway at one level of detail.

    Its parts are named `step-N` by node, and `arrow-N` by place in the diagram.
    """

    run: Run
    detail: int
    coverage: Coverage | None  # None if it was too large to draw. It then has no diagram, marks or parts.
    commonest_variants: Sequence[VariantSummary]

    @cached_property
    def pathway(self) -> Pathway:
        return stored_pathway(self.run, self.detail)

    @cached_property
    def diagram(self) -> Diagram:
        return _DIAGRAM.validate_python(self._figures["diagram"])

    @cached_property
    def parts(self) -> dict[str, dict[str, Any]]:
        return self._figures["parts"] if self.coverage else {}

    @cached_property
    def detours(self) -> dict[str, dict[str, Any]]:
        """Return those who came to a step by no arrow, as `joining-N`, or left by none, as `leaving-N`."""
        return self._figures["detours"] if self.coverage else {}

    def ways(self, step: str) -> dict[str, dict[str, dict[str, Any]]]:
        """Return the parts by which patients came to a step, and left it. Each side sums to its instances."""
        node, arrows = int(step.removeprefix("step-")), list(enumerate(self.diagram.arrows))
        sides = {
            "Came by": [*(f"arrow-{index}" for index, it in arrows if it.head == node), f"joining-{node}"],
            "Went on by": [*(f"arrow-{index}" for index, it in arrows if it.tail == node), f"leaving-{node}"],
        }
        known = {name: it for name, it in (self.parts | self.detours).items() if it["patients"]}
        return {side: {it: known[it] for it in names if it in known} for side, names in sides.items()}

    @cached_property
    def variants(self) -> dict[str, dict[str, Any]]:
        return {
            f"variant-{place}": each.as_json() | {"title": " → ".join(each.activities)}
            for place, each in enumerate(self.commonest_variants)
        }

    def exported(self, extension: str, measure: str = "patients") -> bytes:
        if extension == "svg" and self.coverage:
            return to_svg(self.pathway, self.diagram, self.marks(measure), str(self.coverage)).encode()
        return exported(self.pathway, extension)

    def marks(self, measure: str) -> Marks:
        return _MARKS.validate_python(self._figures["marks"][measure])

    def positions(self, part: str) -> list[int]:
        """Return the positions of the patients of a step, arrow or variant, as they are listed."""
        bits = (load_arrays(self.run, "variants") if part in self.variants else self.member_bits)[part]
        return np.flatnonzero(np.unpackbits(bits, count=self.run.version.case_count)).tolist()

    def traces(self, positions: Sequence[int]) -> list[Trace]:
        return listed_at(self.run.version, positions)

    @cached_property
    def member_bits(self) -> dict[str, Bits]:
        bits = load_arrays(self.run, f"members {self.detail}")["bits"]
        return dict(zip([*self.parts, *self.detours, WHOLE], bits, strict=True))

    def times(self) -> dict[tuple[str, str], GradedTimes]:
        """Return each member's time, by part and measure. Repeats of a step play no part."""
        stored, times = load_arrays(self.run, f"times {self.detail}"), {}
        grades, shortest = (np.split(stored[name], stored[f"{name} ends"]) for name in ("grade", "shortest"))
        for (part, measure), *graded in zip(stored["keys"].tolist(), grades, shortest, strict=False):
            members = self.member_bits[part]
            times[part, measure] = GradedTimes(
                np.full_like(members, 255) if part == WHOLE or measure == FIRST else members, *graded
            )
        return times

    @cached_property
    def _figures(self) -> dict[str, Any]:
        return dict(json.loads(load_result(self.run, f"figures {self.detail}")))


def map_arrays(usage: Figures, detail: int) -> Stored:
    """Pack all that a `Map` reads, to be given to `save_all`."""
    pathway, diagram = usage.pathway, layout(usage.pathway)
    titled = {f"step-{step}": (pathway.title(step), usage.at_step(step)) for step in pathway.steps}
    for index, arrow in enumerate(diagram.arrows):
        titled[f"arrow-{index}"] = arrow_words(pathway, arrow), usage.along(arrow)
    detours = {}
    for step in pathway.steps:
        title, each = titled[f"step-{step}"]
        detours[f"joining-{step}"] = f"To {title} by no arrow", Instances(each.joining)
        detours[f"leaving-{step}"] = f"From {title} by no arrow", Instances(each.leaving)
    parts = {part: _described(title, instances) for part, (title, instances) in titled.items()}
    had = dict(zip(usage.log.activity.names, patients_by_activity(usage.log).tolist(), strict=True))
    for step in pathway.steps:
        parts[f"step-{step}"] |= {
            "activity": pathway.name(step),
            "at_any_time": had.get(pathway.name(step), 0),
        }
    for index, arrow in enumerate(diagram.arrows):
        if arrow.head == END:
            parts[f"arrow-{index}"]["ending"] = len(usage.along(arrow).ending)
    figures = {
        "diagram": diagram,
        "marks": {measure: heat_marks(usage, diagram, measure) for measure in MEASURES},
        "parts": parts,
        "detours": {part: _described(title, instances) for part, (title, instances) in detours.items()},
    }
    everyone = usage.log.case_count
    members = {part: packed(each.cases, everyone) for part, (_, each) in (titled | detours).items()}
    members[WHOLE] = np.packbits(usage.fits_but_for_repeats)
    stay = stays(usage.log) * usage.log.has_times
    times = {(WHOLE, "duration"): GradedTimes.of(members[WHOLE], stay.astype(np.float64))}
    times |= {(f"step-{step}", measure): each for (step, measure), each in step_times(usage).items()}
    return pathway_arrays(pathway, detail) | {
        f"figures {detail}": json.dumps(figures, default=vars).encode(),
        f"members {detail}": {"bits": np.array(list(members.values()))},
        f"times {detail}": {"keys": np.array(list(times))}
        | _joined("grade", [each.grade for each in times.values()])
        | _joined("shortest", [each.shortest for each in times.values()]),
    }


def stored_pathway(run: Run, detail: int) -> Pathway:
    return from_document(json.loads(load_result(run, f"pathway {detail}")))


def pathway_arrays(pathway: Pathway, detail: int) -> Stored:
    return {f"pathway {detail}": json.dumps(to_document(pathway), default=vars).encode()}


def _joined(name: str, parts: list[NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Join arrays, and note where each ends. One array loads much faster than many."""
    return {name: np.concatenate(parts), f"{name} ends": np.cumsum([len(part) for part in parts])}


def _described(title: str, instances: Instances) -> dict[str, object]:
    times = {"elapsed": instances.elapsed, "waits": instances.waits, "durations": instances.durations}
    counts = {"title": title, "patients": len(instances.patients), "instances": len(instances.cases)}
    return counts | {
        name: _distribution(np.sort(each.values)) | {"in_days": each.in_days}
        for name, each in times.items()
        if each.values.any()
    }


def _distribution(rising: Ints) -> dict[str, object]:
    bins = np.trim_zeros(np.diff(np.searchsorted(rising, TIME_EDGES), append=len(rising)), "b")
    places = np.array([0.25, 0.5, 0.75, 0.9]) * (len(rising) - 1)
    below, above = rising[np.floor(places).astype(int)], rising[np.ceil(places).astype(int)]
    return {"quantiles": (below + (above - below) * (places % 1)).tolist(), "bins": bins.tolist()}
