"""A case's surprises, and the score that gathers them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.courses import Courses, Floats, Ints
from mining.engines.anomaly.context.details import Judged, judge_details
from mining.engines.anomaly.context.flow import Answers, Flow, Reader, read
from mining.engines.anomaly.context.tally import Tally

KNOTS = 60
BEYOND_ALL = 0.25  # What evidence counts for, past the most that the reference log had.
DECIMALS = 6


class Ceiling(NamedTuple):
    """The networks can be too sure. Evidence that one gap in n reaches is worth no more than log n."""

    claimed: Floats
    worth: Floats

    @classmethod
    def of(cls, evidence: Floats) -> "Ceiling":
        ranked = np.sort(evidence)
        claimed = np.unique(ranked[-np.geomspace(1, len(ranked), KNOTS).astype(np.int64)])
        return cls(claimed, np.log(len(ranked) / (len(ranked) - np.searchsorted(ranked, claimed))))

    def over(self, evidence: Floats) -> Floats:
        beyond = BEYOND_ALL * (evidence - self.claimed[-1]).clip(0)
        return np.minimum(evidence, np.interp(evidence, self.claimed, self.worth) + beyond)


class Evidence(NamedTuple):
    courses: Courses
    flow: Flow
    details: dict[str, Judged]

    def totals(self) -> "Totals":
        log = self.courses.log
        odds = sum(
            np.bincount(log.case_of_event[it.event], np.exp(it.evidence), log.case_count)
            for it in self.details.values()
        )
        return Totals(self.flow.evidence, log.lengths + 1, np.asarray(odds))


class Totals(NamedTuple):
    """The little of the evidence that scores need."""

    flow: Floats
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
    tallies: Mapping[str, Tally]

    def weigh(self, courses: Courses, *, ongoing: bool = False) -> Evidence:
        flow = read(courses, self.answers, self.readers, ongoing=ongoing)
        return Evidence(courses, flow, judge_details(courses, self.tallies))
