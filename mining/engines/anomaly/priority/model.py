"""What is usual for similar patients in a reference log, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.priority.bins import Bins
from mining.engines.anomaly.priority.features import Features
from mining.engines.anomaly.priority.groups import Groups
from mining.engines.anomaly.priority.questions import Asks, Question
from mining.engines.anomaly.priority.timeline import Activities, Floats, Mask
from mining.engines.anomaly.series.model import NO_SERIES, SeriesModel
from mining.engines.anomaly.series.steps import FIRST
from mining.engines.anomaly.stored import about_as_array, read_about
from mining.engines.logs.activities.settings import ActivitySettings, is_leftovers
from mining.engines.logs.calendar_days import Ints

FORMAT = 2  # Raise it when stored arrays would mean something else.
_ARRAYS = ("groups", "once_a_case", "z_scores", "pairs", "misdated", "priorities")


class Stakes(NamedTuple):
    """The steps that a hospital has named as mattering most."""

    key_steps: frozenset[str] = frozenset()
    outcomes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, settings: ActivitySettings) -> "Stakes":
        return cls(frozenset(settings.key_steps), frozenset(settings.outcomes))

    def is_no_step(self, name: str) -> bool:
        """Tell whether it is a group of leftovers, which is never owed unless it is a key step."""
        return is_leftovers(name.removesuffix(FIRST)) and name not in self.key_steps


NO_STAKES = Stakes()


@dataclass(frozen=True, eq=False)
class Model:
    """It holds limits and counts, and no case. Its limits and categories are values of case attributes."""

    features: Features
    resources: list[str]
    stakes: Stakes
    cases: int  # How many the counts are of.
    questions: list[Question]
    groups: Groups
    once_a_case: Mask  # By question: whether its rows can be called patients.
    z_scores: Floats  # Some z-scores of the reference log's times, and those that their ranks would have.
    pairs: Ints  # The counts that tell recording errors. See `recording.count_pairs`.
    misdated: Mask  # By activity: it is often recorded a day late.
    priorities: Floats  # Those of the reference log's cases, each taken alone, in rising order.
    series: SeriesModel = NO_SERIES  # All the rest is about the log with these as one step each.

    @property
    def activities(self) -> Activities:
        return self.features.activities

    @cached_property
    def asked(self) -> Ints:
        """The questions as three rows: what each asks, its activity and its other."""
        return np.array(self.questions, np.int64).reshape(-1, 3).T

    @cached_property
    def roots(self) -> list[int]:
        return np.flatnonzero(self.groups["parent"] < 0).tolist()

    def as_arrays(self) -> dict[str, NDArray[Any]]:
        activities = {it.name: getattr(self.activities, it.name) for it in fields(Activities)}
        arrays = {name: it for name, it in activities.items() if isinstance(it, np.ndarray)}
        about = {
            "activities": {name: it for name, it in activities.items() if name not in arrays},
            "attributes": self.features.attributes,
            "results": self.features.results,
            "resources": self.resources,
            "stakes": [sorted(names) for names in self.stakes],
            "cases": self.cases,
            "questions": self.questions,
            "series": self.series.as_json(),
        }
        arrays |= {name: getattr(self, name) for name in _ARRAYS}
        return arrays | about_as_array(about, FORMAT)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Model":
        about = read_about(arrays, FORMAT)
        measured: dict[str, Any] = {
            it.name: arrays[it.name] for it in fields(Activities) if it.name in arrays
        }
        features = Features(
            Activities(**about["activities"], **measured),
            {name: Bins(*bins) for name, bins in about["attributes"].items()},
            [Bins(*bins) for bins in about["results"]],
        )
        return cls(
            features,
            about["resources"],
            Stakes(*map(frozenset, about["stakes"])),
            about["cases"],
            [Question(Asks(asks), *about) for asks, *about in about["questions"]],
            **{name: arrays[name] for name in _ARRAYS},
            series=SeriesModel.from_json(about.get("series")),
        )
