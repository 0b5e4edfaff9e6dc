"""The steps that a simplified pathway keeps however rare they are: key steps, and where a stay ends."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from mining.engines.logs.activities import importance
from mining.engines.logs.activities.grouping import with_stays
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.activities.stay_ends import MIN_CLOSING_SHARE, propose_stay_ends
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.traces import patients_by_activity


class Landmarks:
    """Codes of the activities that the log's settings name, or else of those that would be proposed."""

    def __init__(self, log: EventLog, key_steps: Collection[str], stay_ends: Collection[str]) -> None:
        self._log, self._named_steps, self._named_ends = log, key_steps, stay_ends

    @cached_property
    def stay_ends(self) -> list[int]:
        log = self._log
        return self._codes_of(self._named_ends or propose_stay_ends(log).activities or _usually_last(log))

    @cached_property
    def key_steps(self) -> list[int]:
        if self._named_steps:
            return self._codes_of(self._named_steps)
        log = self._log
        ends = self._named_ends or [log.activity.names[code] for code in self.stay_ends]
        outcomes = importance.named_outcomes(log) | dict.fromkeys(importance.deaths(log), "death")
        settings = ActivitySettings.model_construct(stay_ends=tuple(ends), outcomes=outcomes)
        return self._codes_of([*outcomes, *importance.key_steps(with_stays(log, settings), settings)])

    @property
    def codes(self) -> list[int]:
        return sorted({*self.key_steps, *self.stay_ends})

    def _codes_of(self, names: Collection[str]) -> list[int]:
        return [code for code, name in enumerate(self._log.activity.names) if name in names]


def _usually_last(log: EventLog) -> list[str]:
    """Return the activities with which their patients' cases end, if most cases end so."""
    patients = patients_by_activity(log)
    last = np.bincount(log.activity.codes[log.offsets[1:] - 1], minlength=len(patients))
    ends = np.flatnonzero(last >= np.maximum(MIN_CLOSING_SHARE * patients, 1))
    return (
        [log.activity.names[code] for code in ends.tolist()] if 2 * last[ends].sum() >= log.case_count else []
    )
