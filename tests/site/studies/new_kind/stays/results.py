import numpy as np
from numpy.typing import NDArray

from mining.studies.results import Results, Summary


class StaysSummary(Summary):
    cases: int
    long: int


class StaysResults(Results[StaysSummary]):
    summary_class = StaysSummary

    def is_long(self) -> NDArray[np.bool_]:
        return self._load("stays")["is_long"]

    def save_long(self, is_long: NDArray[np.bool_]) -> None:
        self.save_all({"stays": {"is_long": is_long}})
