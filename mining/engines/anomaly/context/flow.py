"""The surprise at the order of activities (the control flow), at each gap between events."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.encoding import EncodedLog, Floats32, Ints
from mining.engines.anomaly.context.features import (
    FUTURE,
    PAST,
    ActivityClasses,
    case_of_gap,
    extract_features,
    gap_before,
)
from mining.engines.anomaly.context.fold_models import FoldModel
from mining.engines.anomaly.context.network import BETWEEN, IN_PLACE, NEXT, PREVIOUS

# An event out of place is more often a common activity than a rare one, by this power of its frequency.
FREQUENCY_POWER = 0.35
COUNTS_WEIGHT = 0.25  # The part of a step's surprise that the counts give. The network gives the rest.
NEIGHBOUR_WEIGHT = 0.9  # What a gap's neighbours count for.
REPAIR_WEIGHT = 0.7  # The part of the evidence that asks whether one change would repair the case.
ALONE_DISCOUNT = 3.0  # Off evidence that no one change to the case would remove.


class FlowEvidence(NamedTuple):
    """Evidence about order, as natural logarithms: 0 is unremarkable, and 7 is one in a thousand."""

    evidence: Floats32  # At each gap.
    extra: Floats32  # That each event does not belong.
    missing: Floats32  # That something is missing from each gap.
    missing_class: Ints  # The class that each gap most wants.


def score_flow(
    encoded: EncodedLog, classes: ActivityClasses, fold_models: Sequence[FoldModel]
) -> FlowEvidence:
    """Return the evidence about order, averaged over the fold models."""
    inputs, before = extract_features(encoded, classes), gap_before(encoded)
    each = [fold_model.network.predict(inputs) for fold_model in fold_models]
    surprise, expected, nothing, something = map(_mean, zip(*(it[:-1] for it in each), strict=True))
    step = inputs.target[FUTURE].astype(np.int64) * classes.count + inputs.target[PAST]
    log_prior = classes.misplaced_log_prior(FREQUENCY_POWER)
    misplaced = np.zeros(len(step) + 1, np.float32)  # Of the event before each gap, and so of that after.
    misplaced[before + 1] = (log_prior - np.average(log_prior, weights=classes.events))[encoded.activity]

    def excess(task: int) -> Floats32:
        """Return surprise beyond what is expected, so that a free choice among many counts for nothing."""
        by_counts = _mean([fold_model.steps[task].take(step) for fold_model in fold_models])
        return (1 - COUNTS_WEIGHT) * (surprise[task] - expected[task]) + COUNTS_WEIGHT * by_counts

    # Each is how many times likelier the case would be with one event taken out, or one put in.
    extra = (surprise[IN_PLACE] - nothing[IN_PLACE])[before] + log_prior[encoded.activity]
    missing = nothing[BETWEEN] - something[BETWEEN]
    missing_class = each[0].likeliest[BETWEEN].astype(np.int64)
    # An event that another gap of its case is waiting for has been moved, which is odder than either alone.
    wanted = np.zeros(encoded.case_count * classes.count, np.float32)
    first = case_of_gap(encoded) * classes.count
    np.maximum.at(wanted, first + missing_class, missing)
    extra += wanted[(first + inputs.target[PAST])[before]]
    repair = np.exp(missing)
    repair[before] += np.exp(extra)
    beside = np.float32(NEIGHBOUR_WEIGHT) * (first[1:] == first[:-1])

    def nearby(values: Floats32) -> Floats32:
        """Add each gap's neighbours to it, since one wrong event upsets the predictions on both sides."""
        summed = values.copy()
        summed[1:] += values[:-1] * beside
        summed[:-1] += values[1:] * beside
        return summed

    in_sequence = nearby(excess(NEXT) + misplaced[1:] + excess(PREVIOUS) + misplaced[:-1]) / 2
    agreed = (1 - REPAIR_WEIGHT) * in_sequence + REPAIR_WEIGHT * np.log(nearby(repair) / 3)
    # As logaddexp, which takes ten times as long.
    alone = in_sequence - ALONE_DISCOUNT
    return FlowEvidence(
        np.maximum(agreed, alone) + np.log1p(np.exp(-np.abs(agreed - alone))), extra, missing, missing_class
    )


def _mean(arrays: Sequence[Floats32]) -> Floats32:
    return np.divide(sum(arrays[1:], arrays[0]), len(arrays), dtype=np.float32)
