"""The fitted context detector, and its stored form."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context.cooccurrences import CooccurrenceCounts
from mining.engines.anomaly.context.details import GroupStatistics
from mining.engines.anomaly.context.encoding import Floats, Ints, ReferenceNames
from mining.engines.anomaly.context.evidence import EvidenceCap, Scorer
from mining.engines.anomaly.context.features import RARE, ActivityClasses
from mining.engines.anomaly.context.fold_models import FoldModel
from mining.engines.anomaly.context.network import Network
from mining.engines.anomaly.context.value_counts import ValueCounts
from mining.engines.anomaly.series.model import NO_SERIES, SeriesModel
from mining.engines.anomaly.stored import about_as_array, read_about

FORMAT = 3  # Raise it when stored weights would mean something else.
# Each field of the model that is a few arrays: the name under which they are stored, and its type.
_PARTS: dict[str, tuple[str, type]] = {
    "classes": ("answers", ActivityClasses),
    "cooccurrences": ("habits", CooccurrenceCounts),
    "cap": ("ceiling", EvidenceCap),
    "value_counts": ("tally", ValueCounts),
}


@dataclass(frozen=True, eq=False)
class Model:
    """All that is learnt from a log. It holds weights and counts, and no case."""

    names: ReferenceNames
    classes: ActivityClasses
    fold_models: list[FoldModel]  # One a fold.
    value_counts: ValueCounts
    cooccurrences: CooccurrenceCounts[Ints]
    cap: EvidenceCap
    scores: Floats  # Those of the reference log's cases, held out, in rising order.
    series: SeriesModel = NO_SERIES  # All the rest is about the log with these as one step each.

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.classes, self.fold_models, GroupStatistics.of(self.value_counts))

    @cached_property
    def class_names(self) -> list[str]:
        told_apart = np.flatnonzero(self.classes.of_activity > RARE).tolist()
        return ["", "", *(self.names.activities[activity] for activity in told_apart)]

    @cached_property
    def cooccurrence_lists(self) -> CooccurrenceCounts[list[Any]]:
        return CooccurrenceCounts._make(table.tolist() for table in self.cooccurrences)

    @cached_property
    def companions(self) -> list[list[list[int]]]:
        """Return, for each class, those that come just before, with and just after most of its instants."""
        follows, together = self.cooccurrences.follows, self.cooccurrences.together
        instants = self.cooccurrences.at_once[:, 0]
        return [
            [
                sorted(np.flatnonzero(2 * counts > instants[a]).tolist(), key=lambda b: -counts[b])
                for counts in (follows[:, a], together[a], follows[a])
            ]
            for a in range(len(instants))
        ]

    def as_arrays(self) -> dict[str, NDArray[Any]]:
        about = {
            "names": asdict(self.names),
            "folds": len(self.fold_models),
            "series": self.series.as_json(),
        }
        parts = {stored: getattr(self, name) for name, (stored, _) in _PARTS.items()}
        parts |= {f"network{fold}": fold_model.network for fold, fold_model in enumerate(self.fold_models)}
        arrays = {
            f"{name}.{field}": getattr(part, field)
            for name, part in parts.items()
            for field in _fields(type(part))
        }
        arrays |= {f"steps{fold}": fold_model.steps for fold, fold_model in enumerate(self.fold_models)}
        return arrays | {"scores": self.scores} | about_as_array(about, FORMAT)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Model":
        about = read_about(arrays, FORMAT)

        def part(name: str, kind: type) -> Any:
            return kind(*(arrays[f"{name}.{field}"] for field in _fields(kind)))

        return cls(
            names=ReferenceNames(**about["names"]),
            fold_models=[
                FoldModel(part(f"network{fold}", Network), arrays[f"steps{fold}"])
                for fold in range(about["folds"])
            ],
            scores=arrays["scores"],
            series=SeriesModel.from_json(about.get("series")),
            **{name: part(*stored) for name, stored in _PARTS.items()},
        )


def _fields(kind: type) -> list[str]:
    return list(getattr(kind, "_fields", None) or (field.name for field in fields(kind)))
