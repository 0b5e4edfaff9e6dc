"""A case's surprises, and the score that gathers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.courses import Courses, Floats, Ints, Singles
from mining.engines.anomaly.context.details import Judged, Norms, judge_details
from mining.engines.anomaly.context.flow import Flow, read
from mining.engines.anomaly.context.questions import Answers
from mining.engines.anomaly.context.readers import Reader

KNOTS = 60
BEYOND_ALL = 0.25  # What evidence counts for, past the most that the reference log had.
DECIMALS = 6


class Ceiling(NamedTuple):
    """The network can be too sure. Evidence that one gap in n reaches is worth no more than log n."""

    claimed: Singles
    worth: Floats

    @classmethod
    def of(cls, evidence: Singles) -> "Ceiling":
        ranked = np.sort(evidence)
        claimed = np.unique(ranked[-np.geomspace(1, len(ranked), KNOTS).astype(np.int64)])
        return cls(claimed, np.log(len(ranked) / (len(ranked) - np.searchsorted(ranked, claimed))))

    def over(self, evidence: Singles) -> Singles:
        # Most evidence is too slight to be capped, and finding its place among the knots is slow.
        capped, some = evidence.copy(), np.flatnonzero(evidence > 0)
        beyond = BEYOND_ALL * (evidence[some] - self.claimed[-1]).clip(0)
        capped[some] = np.minimum(
            evidence[some], np.interp(evidence[some], self.claimed, self.worth) + beyond
        )
        return capped


class Evidence(NamedTuple):
    courses: Courses
    flow: Flow
    details: Judged

    def totals(self) -> "Totals":
        odds = self.details.odds
        by_case = np.add.reduceat(odds.ravel(), self.courses.offsets[:-1] * odds.shape[1], dtype=np.float64)
        return Totals(self.flow.evidence, self.courses.lengths + 1, by_case)


class Totals(NamedTuple):
    """The little of the evidence that scores need."""

    flow: Singles
    gaps: Ints
    details: Floats

    def scores(self, ceiling: Ceiling) -> Floats:
        """The log of the mean odds a gap. So a long case gains nothing by its many chances to surprise."""
        odds = np.add.reduceat(np.exp(ceiling.over(self.flow)), np.cumsum(self.gaps) - self.gaps)
        return np.log((odds + self.details) / self.gaps, dtype=np.float64).round(DECIMALS)


class Judge(NamedTuple):
    """What cases are held against: one fold's knowledge, or that of all."""

    answers: Answers
    readers: Sequence[Reader]
    norms: Norms

    def weigh(self, courses: Courses) -> Evidence:
        return Evidence(
            courses, read(courses, self.answers, self.readers), judge_details(courses, self.norms)
        )
