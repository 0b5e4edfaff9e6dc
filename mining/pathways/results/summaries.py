"""The summaries of pathway and conformance runs."""

from typing import Self

from mining.engines.pathways.conformance.usage import Coverage, Figures
from mining.engines.pathways.editor.adoption import Amendment
from mining.studies.results import Summary


class DetailLevel(Summary):
    detail: int
    steps: int
    coverage: Coverage

    @classmethod
    def of(cls, usage: Figures, detail: int) -> Self:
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
    activities: list[str] = []  # Those that it is about.
    limit: int | None = None  # Of lateness: the place of its limit.


class TimeLimitSummary(Summary):
    text: str
    patients: int  # Those who had both steps.
    late: int
    median: int | float  # Of all who had both.
    late_median: int | float = 0
    never: int = 0  # Those for whom the step fell due, and never came.
    undecided: int = 0  # Those whose dates leave open whether it was in time.

    @property
    def due(self) -> int:
        """Those who are known to have met or missed it."""
        return self.in_time + self.missed

    @property
    def missed(self) -> int:
        return self.late + self.never

    @property
    def in_time(self) -> int:
        return self.patients - self.late - self.undecided


class MapSummary(Summary):
    """What both kinds of run have. Only pathway runs list variants, and only conformance runs deviations."""

    levels: list[DetailLevel]  # Those that could be drawn, the simplest first.
    opening: int  # The detail that the page opens with.
    variants: list[VariantSummary] = []
    deviations: list[DeviationSummary] = []


class PathwaySummary(MapSummary):
    full_steps: int | None  # None if the full pathway was left out, with the other levels.
    has_every_level: bool = True  # Otherwise only the opening one was drawn, to save time on a large log.
    variant_count: int
    opens_denoised: bool = False  # Whether the opening level leaves out cases as noise.


class ConformanceSummary(MapSummary):
    pathway: int | None  # The key of the hospital's.
    fit: int
    deviating: int
    fitness: float
    capped: int
    missing_activities: list[str]
    limits: list[TimeLimitSummary]
    deviation_count: int
    in_care: int = 0  # Patients whose remaining steps were not yet due when the log ends.
    background: list[str] = []  # In words. It includes the log's series of measurements.
