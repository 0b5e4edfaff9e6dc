"""A pathway drawn with a log's figures. Runs store these, so pages read little, however large the log."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from mining.engines.logs.event_log import DAY, HOUR, MINUTE
from mining.engines.pathways.diagram import Arrow, Diagram, Shape
from mining.engines.pathways.document import from_document, to_document
from mining.engines.pathways.export import exported
from mining.engines.pathways.grouping import Ints
from mining.engines.pathways.heat import MEASURES, heat_marks
from mining.engines.pathways.model import Pathway
from mining.engines.pathways.simplification import FULL_DETAIL
from mining.engines.pathways.svg import Mark, Marks, arrow_words, layout, to_svg
from mining.engines.pathways.usage import Coverage, Instances, Usage
from mining.models.datasets import Trace
from mining.models.studies import Run
from mining.services.bulk import load_arrays, save_arrays

Arrays = dict[str, NDArray[Any]]
TIME_EDGES = [
    *(minutes * MINUTE for minutes in (0, 1, 5, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 4, 8, 12)),
    *(days * DAY for days in (1, 2, 4, 7, 14, 30, 90, 365)),
]


@dataclass(frozen=True)
class Map:
    """Its parts are named `step-N` by node, and `arrow-N` by place in the diagram."""

    run: Run
    detail: int

    @cached_property
    def pathway(self) -> Pathway:
        return from_document(load_json(self.run, f"pathway {self.detail}"))

    @cached_property
    def diagram(self) -> Diagram:
        drawn = self._figures["diagram"]
        return Diagram(
            [Shape(**s) for s in drawn["shapes"]], [Arrow(**a) for a in drawn["arrows"]], drawn["size"]
        )

    @property
    def coverage(self) -> Coverage | None:
        """None if the pathway was too large to draw. It then has no diagram, marks or parts."""
        levels = (level for level in self.run.results["levels"] if level["detail"] == self.detail)
        return next((Coverage(*level["coverage"]) for level in levels), None)

    @cached_property
    def parts(self) -> dict[str, dict[str, Any]]:
        return self._figures["parts"] if self.coverage else {}

    @cached_property
    def variants(self) -> dict[str, dict[str, Any]]:
        listed = enumerate(self.run.results.get("variants", ()))
        return {
            f"variant-{place}": each | {"title": " → ".join(each["activities"])} for place, each in listed
        }

    def exported(self, ending: str, measure: str = "patients") -> bytes:
        if ending == "svg" and self.coverage:
            return to_svg(self.pathway, self.diagram, self.marks(measure), str(self.coverage)).encode()
        return exported(self.pathway, ending)

    def marks(self, measure: str) -> Marks:
        stored = self._figures["marks"][measure]
        return Marks(
            *({int(key): Mark(**mark) for key, mark in stored[side].items()} for side in ("steps", "arrows"))
        )

    def members(self, part: str) -> NDArray[np.bool_]:
        """Whether each case, by position, went through this part or had this variant."""
        bits = (load_arrays(self.run, "variants") if part in self.variants else self._members)[part]
        return np.unpackbits(bits, count=self.run.version.case_count).astype(bool)

    def traces(self, positions: Iterable[int]) -> QuerySet[Trace]:
        traces = self.run.version.traces.filter(position__in=positions).select_related("case")
        return traces.defer("events", "details").order_by("position")

    def times(self) -> Mapping[str, NDArray[Any]]:
        """As `step-N duration` and `step-N wait`: each member's mean, or NaN."""
        return load_arrays(self.run, f"times {self.detail}")

    @cached_property
    def _figures(self) -> dict[str, Any]:
        return load_json(self.run, f"figures {self.detail}")

    @cached_property
    def _members(self) -> Mapping[str, NDArray[Any]]:
        return load_arrays(self.run, f"members {self.detail}")


def map_of(run: Run, detail: object = None) -> Map:
    """At the level that the run opens with, unless it has this `detail`."""
    stored = [FULL_DETAIL, *(level["detail"] for level in run.results["levels"])]
    return Map(run, next((each for each in stored if str(each) == str(detail)), run.results["opening"]))


def map_arrays(usage: Usage, detail: int) -> dict[str, Arrays]:
    """All that a `Map` reads, to be given to `save_all`."""
    pathway, diagram = usage.pathway, layout(usage.pathway)
    titled = {f"step-{step}": (pathway.name(step), usage.at_step(step)) for step in pathway.steps}
    for index, arrow in enumerate(diagram.arrows):
        titled[f"arrow-{index}"] = arrow_words(pathway, arrow), usage.along(arrow.transitions)
    figures = {
        "diagram": asdict(diagram),
        "marks": {measure: asdict(heat_marks(usage, diagram, measure)) for measure in MEASURES},
        "parts": {part: _described(title, instances) for part, (title, instances) in titled.items()},
    }
    times = {}
    for part, (_, each) in titled.items():
        if part.startswith("step"):
            times[f"{part} duration"] = _means(each.patients, each.cases, each.durations)
            times[f"{part} wait"] = _means(each.patients, each.waiting_cases, each.waits)
    return pathway_arrays(pathway, detail) | {
        f"figures {detail}": _json_arrays(figures),
        f"members {detail}": {
            part: packed(each.cases, usage.log.case_count) for part, (_, each) in titled.items()
        },
        f"times {detail}": times,
    }


def pathway_arrays(pathway: Pathway, detail: int) -> dict[str, Arrays]:
    return {f"pathway {detail}": _json_arrays(to_document(pathway))}


def level_summary(usage: Usage, detail: int) -> dict[str, object]:
    return {"detail": detail, "steps": len(usage.pathway.steps), "coverage": list(usage.coverage)}


def save_all(run: Run, stored: Mapping[str, Arrays]) -> None:
    for name, arrays in stored.items():
        save_arrays(run, name, arrays)


def load_json(run: Run, name: str) -> Any:
    return json.loads(load_arrays(run, name)["json"].tobytes())


def packed(cases: Ints, count: int) -> NDArray[np.uint8]:
    return np.packbits(np.bincount(cases, minlength=count) > 0)


def _json_arrays(value: object) -> Arrays:
    return {"json": np.frombuffer(json.dumps(value).encode(), np.uint8)}


def _described(title: str, instances: Instances) -> dict[str, object]:
    times = {"durations": instances.durations, "waits": instances.waits}
    counts = {"title": title, "patients": len(instances.patients), "instances": len(instances.cases)}
    return counts | {name: _distribution(each) for name, each in times.items() if each.any()}


def _distribution(times: Ints) -> dict[str, object]:
    bins = np.bincount(np.searchsorted(TIME_EDGES, times, "right") - 1)
    return {"quantiles": np.quantile(times, [0.25, 0.5, 0.75, 0.9]).tolist(), "bins": bins.tolist()}


def _means(patients: Ints, cases: Ints, times: Ints) -> NDArray[np.float32]:
    places = np.searchsorted(patients, cases)
    with np.errstate(invalid="ignore"):
        means = np.bincount(places, times, len(patients)) / np.bincount(places, minlength=len(patients))
    return means.astype(np.float32)
