"""Alert thresholds, set from the peaks of held-out past cases."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.encoding import Floats, Mask
from mining.engines.anomaly.flagging import STRONG, highest_unflagged
from mining.engines.anomaly.priority.ranking import CLEAR
from mining.engines.anomaly.series.steps import Steps
from mining.engines.logs.event_log import EventLog
from mining.engines.monitoring import series
from mining.engines.monitoring.assessment import AlertThresholds, Assessor, CaseState
from mining.engines.monitoring.priority_detector import PRIORITY

CONFIDENCE = 0.95
# Beside a detector, these parts of the allowance go to other kinds of alert. It gets all that is left.
SILENCE_PART, DEVIATION_PART, SERIES_PART = 0.15, 0.25, 0.35
LEVEL = 0.9  # The detector's aspects are put on one footing at this quantile of their peaks.
# However alike the past cases were, no threshold is lower than these.
MIN_EVIDENCE, MIN_SPREADS = 2.5, 2.0


class Peaks(NamedTuple):
    """The highest evidence, longest silence and all the deviations that one case ever had."""

    detector: Floats  # By aspect.
    silence: float
    deviations: set[str]
    series: float  # The weight of a level or a gap.


def detector_peaks(assessor: Assessor, log: EventLog) -> Floats:
    if not assessor.detector:
        return np.zeros((log.case_count, 0))
    return assessor.detector.peaks(Steps.of(log, assessor.detector.firsts).log)


def peaks_of(assessor: Assessor, log: EventLog) -> list[Peaks]:
    evidence, of_series = detector_peaks(assessor, log), series.peaks(assessor.series, log).tolist()
    peaks = []
    for case in range(log.case_count):
        state, silence, deviations = CaseState(assessor), -math.inf, set[str]()
        for _, following in state.through(log.events(case)):
            deviations.update(cause.title for cause in state.deviations())
            if state.silence_tracker.current and following is not None:
                silence = max(silence, state.silence_tracker.current.height(following))
        peaks.append(Peaks(evidence[case], silence, deviations, of_series[case]))
    return peaks


def allowance(cases: int, share: float) -> int:
    """Return how many of these cases may alert, so that at most `share` of new ones do (95% confidence)."""
    count = np.arange(1, cases + 1)
    ratios = np.log((cases - count + 1) / count * share / (1 - share))
    at_most = np.cumsum(np.exp(cases * np.log1p(-share) + np.append(0, np.cumsum(ratios))))
    return max(int((at_most <= 1 - CONFIDENCE).sum()) - 1, 0)


def calibrate(
    peaks: Sequence[Peaks], aspects: Sequence[str], share: float, every_departure: bool
) -> AlertThresholds:
    """Set the thresholds. With `every_departure`, deviations are outside the allowance, like time limits."""
    allowed = allowance(len(peaks), share)
    silences = np.array([it.silence for it in peaks])
    silence = max(
        highest_unflagged(silences, int(allowed * SILENCE_PART * (1 if aspects else 2))), MIN_SPREADS
    )
    alerting = silences > silence

    seen = Counter(title for it in peaks for title in it.deviations)
    if every_departure:
        commonest = len(peaks)
    else:
        # A case is judged by the others' counts, as a new one will be.
        rarest = np.array([min((seen[title] - 1 for title in it.deviations), default=np.inf) for it in peaks])
        room = int(allowed * DEVIATION_PART) if aspects else allowed - int(alerting.sum())
        commonest = int(min(-highest_unflagged(-rarest, room) - 1, room))
        alerting |= rarest <= commonest

    weights, of_series = np.array([it.series for it in peaks]), None
    if aspects and weights.any():  # Only a monitor with a detector judges what is unusual.
        of_series = max(highest_unflagged(weights[~alerting], int(allowed * SERIES_PART)), STRONG) + 1e-6
        alerting |= weights > of_series

    evidence = np.array([it.detector for it in peaks])
    if PRIORITY in aspects:  # Its weights mean the same in every log, so its lowest threshold is fixed.
        thresholds = [
            max(highest_unflagged(evidence[~alerting, 0], allowed - int(alerting.sum())), CLEAR) + 1e-6
        ]
    else:
        thresholds = _detector_thresholds(evidence, alerting, allowed) if aspects else []
    return AlertThresholds(
        dict(zip(aspects, thresholds, strict=True)), silence, dict(seen), commonest, of_series
    )


def _detector_thresholds(evidence: Floats, alerting: Mask, allowed: int) -> list[float]:
    level = np.quantile(evidence.clip(0), LEVEL, axis=0)
    height = (evidence - level).max(axis=1)
    above = highest_unflagged(height[~alerting], allowed - int(alerting.sum()))
    # The margin keeps the case that set the threshold below it, whatever the rounding.
    return (level + max(above, MIN_EVIDENCE) + 1e-6).tolist()
