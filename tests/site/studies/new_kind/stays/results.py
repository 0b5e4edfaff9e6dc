import numpy as np

from mining.studies.results import Results, Summary


class StaysSummary(Summary):
    cases: int
    long: int


class StaysResults(Results[StaysSummary]):
    summary_class = StaysSummary

    def is_long(self):
        return self._load("stays")["is_long"]

    def save_long(self, is_long):
        self.save_all({"stays": {"is_long": np.asarray(is_long)}})
