"""The steps that a simplified pathway keeps however rare they are: key steps, and where a stay ends."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from mining.engines.logs.activities import importance
from mining.engines.logs.activities.grouping import with_stays
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.activities.stay_ends import MIN_CLOSING_SHARE, propose_stay_ends
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.traces import patients_by_activity


@dataclass(frozen=True)
class Landmarks:
    """Activities, by their codes."""

    key_steps: list[int]
    stay_ends: list[int]

    @classmethod
    def of(cls, log: EventLog, key_steps: Collection[str], stay_ends: Collection[str]) -> "Landmarks":
        """Take those that the log's settings name, or else those that would be proposed."""
        stay_ends = stay_ends or propose_stay_ends(log).activities or _usually_last(log)
        if not key_steps:
            outcomes = importance.named_outcomes(log) | dict.fromkeys(importance.deaths(log), "death")
            settings = ActivitySettings.model_construct(stay_ends=tuple(stay_ends), outcomes=outcomes)
            key_steps = [*outcomes, *importance.key_steps(with_stays(log, settings), settings)]
        names = log.activity.names
        return cls(
            *([at for at, name in enumerate(names) if name in kind] for kind in (key_steps, stay_ends))
        )

    @property
    def codes(self) -> list[int]:
        return sorted({*self.key_steps, *self.stay_ends})


def _usually_last(log: EventLog) -> list[str]:
    """Return the activities with which their patients' cases end, if most cases end so."""
    patients = patients_by_activity(log)
    last = np.bincount(log.activity.codes[log.offsets[1:] - 1], minlength=len(patients))
    ends = np.flatnonzero(last >= np.maximum(MIN_CLOSING_SHARE * patients, 1))
    return (
        [log.activity.names[code] for code in ends.tolist()] if 2 * last[ends].sum() >= log.case_count else []
    )
