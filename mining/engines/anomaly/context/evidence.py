"""A case's surprises, and the score that gathers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.details import DetailOdds, GroupStatistics, score_details
from mining.engines.anomaly.context.encoding import EncodedLog, Floats, Floats32, Ints
from mining.engines.anomaly.context.features import ActivityClasses
from mining.engines.anomaly.context.flow import FlowEvidence, score_flow
from mining.engines.anomaly.context.fold_models import FoldModel

KNOTS = 60
SLOPE_BEYOND_KNOTS = 0.25  # What evidence counts for, past the most that the reference log had.
DECIMALS = 6


class EvidenceCap(NamedTuple):
    """A cap on the network's evidence: what one gap in n reaches is worth no more than log n.

    The network can be too sure. The names of the fields are keys in stored arrays.
    """

    claimed: Floats32
    worth: Floats

    @classmethod
    def of(cls, evidence: Floats32) -> "EvidenceCap":
        ranked = np.sort(evidence)
        claimed = np.unique(ranked[-np.geomspace(1, len(ranked), KNOTS).astype(np.int64)])
        return cls(claimed, np.log(len(ranked) / (len(ranked) - np.searchsorted(ranked, claimed))))

    def apply(self, evidence: Floats32) -> Floats32:
        # Most evidence is too slight to be capped, and finding its place among the knots is slow.
        capped, some = evidence.copy(), np.flatnonzero(evidence > 0)
        beyond = SLOPE_BEYOND_KNOTS * (evidence[some] - self.claimed[-1]).clip(0)
        capped[some] = np.minimum(
            evidence[some], np.interp(evidence[some], self.claimed, self.worth) + beyond
        )
        return capped


class LogEvidence(NamedTuple):
    """The evidence at each gap and each event of some cases."""

    encoded: EncodedLog
    flow: FlowEvidence
    details: DetailOdds

    def totals(self) -> "CaseTotals":
        odds = self.details.odds
        by_case = np.add.reduceat(odds.ravel(), self.encoded.offsets[:-1] * odds.shape[1], dtype=np.float64)
        return CaseTotals(self.flow.evidence, self.encoded.lengths + 1, by_case)


class CaseTotals(NamedTuple):
    """The part of the evidence that scores need."""

    flow: Floats32
    gaps: Ints
    details: Floats

    def scores(self, cap: EvidenceCap) -> Floats:
        """Return the log of each case's mean odds per gap, so that mere length adds nothing."""
        odds = np.add.reduceat(np.exp(cap.apply(self.flow)), np.cumsum(self.gaps) - self.gaps)
        return np.log((odds + self.details) / self.gaps, dtype=np.float64).round(DECIMALS)


class Scorer(NamedTuple):
    """The models that cases are scored against: those of one fold, or of all."""

    classes: ActivityClasses
    fold_models: Sequence[FoldModel]
    statistics: GroupStatistics

    def evaluate(self, encoded: EncodedLog) -> LogEvidence:
        return LogEvidence(
            encoded,
            score_flow(encoded, self.classes, self.fold_models),
            score_details(encoded, self.statistics),
        )
