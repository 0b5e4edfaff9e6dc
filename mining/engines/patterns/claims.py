"""Claims as columns: who was given which drug, or which diagnosis, on which day."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.knowledge import Knowledge


@dataclass(frozen=True, eq=False)
class Records:
    """Deliveries or diagnoses, in any order. Days count from 1970."""

    patient: NDArray[np.int32]
    day: NDArray[np.int32]
    code: NDArray[np.int32]  # Into `codes`, which are sorted.
    codes: Sequence[str]
    quantity: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.day)

    @cached_property
    def code_counts(self) -> NDArray[np.int64]:
        return np.bincount(self.code, minlength=len(self.codes))


@dataclass(frozen=True, eq=False)
class Periods:
    """Observation periods, both days included. One patient's periods neither touch nor overlap."""

    patient: NDArray[np.int32]
    first: NDArray[np.int32]
    last: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Claims:
    patients: Sequence[str]
    deliveries: Records
    diagnoses: Records
    periods: Periods | None
    knowledge: Knowledge

    @cached_property
    def first_day(self) -> int:
        return min(
            (int(kind.day.min()) for kind in (self.deliveries, self.diagnoses) if len(kind)), default=0
        )

    @cached_property
    def drug_classes(self) -> list[frozenset[str]]:
        """Return the classes of each delivered code."""
        return [self.knowledge.classes_of(code) for code in self.deliveries.codes]
