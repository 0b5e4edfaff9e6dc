"""The summaries of pathway and conformance runs."""

from typing import Self

from mining.engines.pathways.conformance.usage import Coverage, Usage
from mining.engines.pathways.editor.adoption import Amendment
from mining.studies.results import Summary


class DetailLevel(Summary):
    detail: int
    steps: int
    coverage: Coverage

    @classmethod
    def of(cls, usage: Usage, detail: int) -> Self:
        return cls(detail=detail, steps=len(usage.pathway.steps), coverage=usage.coverage)


class VariantSummary(Summary):
    activities: list[str]  # Only the first of a long one.
    events: int
    patients: int
    median_length: int | float


class DeviationSummary(Summary):
    text: str
    kind: str
    patients: int
    times: int
    amendment: Amendment | None  # What adopting it would change. Lateness has none.


class TimeLimitSummary(Summary):
    text: str
    patients: int
    late: int
    median: int | float


class MapSummary(Summary):
    """What both kinds of run have. Only pathway runs list variants, and only conformance runs deviations."""

    levels: list[DetailLevel]  # Those that could be drawn, the simplest first.
    opening: int  # The detail that the page opens with.
    variants: list[VariantSummary] = []
    deviations: list[DeviationSummary] = []


class PathwaySummary(MapSummary):
    full_steps: int
    variant_count: int


class ConformanceSummary(MapSummary):
    pathway: int | None  # The key of the hospital's.
    fit: int
    deviating: int
    fitness: float
    capped: int
    missing_activities: list[str]
    limits: list[TimeLimitSummary]
    deviation_count: int
