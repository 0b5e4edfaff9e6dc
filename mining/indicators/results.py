"""An indicator's figures, as they are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Self

import numpy as np

from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.indicators.measures import Status
from mining.engines.indicators.periods import By
from mining.engines.indicators.series import Period, series_of


def undated_period(definition: Indicator) -> By:
    """Return the period for readers who see no dates."""
    return "year" if definition.by == "year" else "quarter"


@dataclass(frozen=True)
class Figures:
    """All that an indicator's page says, exactly. `services.readings` decides what a member sees of it."""

    problem: str = ""  # Why it cannot be worked out. There is then nothing else.
    series: Mapping[By, Sequence[Period]] = field(default_factory=dict)  # By the length of the periods.
    statuses: Sequence[int] = (0,) * len(Status)
    counted: int = 0
    total: float = 0  # The sum of the values of those who count.
    misses: int = 0
    # The median time between the two events, and how many patients it is of: "all", and those "late".
    waits: Mapping[str, Sequence[float]] = field(default_factory=dict)
    median: float | None = None
    last_day: int | None = None  # On which the data end.
    live: int = 0  # The patients with events that a monitor has, and the log does not have yet.

    @classmethod
    def of(cls, definition: Indicator, evaluation: Evaluation, logged: int) -> Self:
        """Sum up an evaluation whose first `logged` cases are those of the log's version."""
        measured, counted, waits = evaluation.measured, evaluation.is_counted, {}
        if measured.times is not None and definition.measure.scale == "share":
            timed = counted & (measured.times >= 0)
            groups = {"all": timed, "late": timed & (measured.status == Status.LATE)}
            waits = {
                name: [float(np.median(measured.times[it])), int(it.sum())]
                for name, it in groups.items()
                if it.any()
            }
        periods = {definition.by, undated_period(definition)}
        return cls(
            series={by: series_of(evaluation, definition.measure.scale, by) for by in periods},
            statuses=np.bincount(measured.status, minlength=len(Status)).tolist(),
            counted=int(counted.sum()),
            total=float(measured.value[counted].sum()),
            misses=int(definition.misses(evaluation).sum()),
            waits=waits,
            median=float(np.median(measured.value[counted])) if counted.any() else None,
            last_day=evaluation.last_day,
            live=int((measured.status[logged:] != Status.OUTSIDE).sum()),
        )

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"series": {by: list(map(astuple, it)) for by, it in self.series.items()}}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        series = {by: [Period(*row) for row in rows] for by, rows in stored["series"].items()}
        return replace(cls(**stored), series=series)
