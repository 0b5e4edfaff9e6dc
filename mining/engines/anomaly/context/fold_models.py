"""Each fold's model of the order of activities, fitted on the cases of the other folds."""

from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.context.encoding import EncodedLog, Floats, Floats32, Ints
from mining.engines.anomaly.context.features import (
    FUTURE,
    NOTHING,
    PAST,
    ActivityClasses,
    NetworkInputs,
    case_of_gap,
    extract_features,
)
from mining.engines.anomaly.context.network import Network, Samples
from mining.engines.kernels import in_threads
from mining.engines.progress import Progress

MAX_TRAINING_EVENTS = 200_000
EPOCHS, MIN_SAMPLES, MAX_SAMPLES = 3, 15_000, 150_000
UNSEEN_STEP = 0.05  # What a step that never happened counts as.
COMMON_STEP, COMMON_POWER = 50, 0.3


class FoldModel(NamedTuple):
    """One fold's network and directly-follows statistics."""

    network: Network
    # [side, class before, class after]: surprise beyond what is expected, by plain counts of the steps.
    # They tell a step that is rare from one that never happens, which a network is slow to learn.
    steps: Floats32


def fit_fold_models(
    encoded: EncodedLog,
    classes: ActivityClasses,
    order: Ints,
    fold: Ints,
    seed: int,
    progress: Progress,
    epochs: int = EPOCHS,
) -> list[FoldModel]:
    """Fit a model for each fold, on the cases of the others."""
    random, folds = np.random.default_rng(seed), fold.max() + 1
    shuffled = random.permutation(order)
    within_limit = np.cumsum(encoded.lengths[shuffled]) <= MAX_TRAINING_EVENTS
    within_limit[np.unique(fold[shuffled], return_index=True)[1]] = True  # However long they are.
    cases = shuffled[within_limit]
    training = encoded.take(cases)
    inputs, gap_case = extract_features(training, classes), case_of_gap(training)
    fold_of_gap, initial = fold[cases][gap_case], Network.initial(inputs, classes.count, random)
    # Long cases give more samples than short ones, but not in proportion, or they would drown them out.
    weight = np.repeat(1 / np.sqrt(training.lengths + 10), training.lengths + 1)
    step = inputs.target[FUTURE].astype(np.int64) * classes.count + inputs.target[PAST]

    def fit(left_out: int) -> FoldModel:
        gaps = np.flatnonzero(fold_of_gap != left_out)
        steps = np.bincount(step[gaps], minlength=classes.count**2).reshape(classes.count, -1)
        # Nor do common steps, which are soon learnt.
        novelty = ((steps + COMMON_STEP) ** -COMMON_POWER).take(step[gaps])
        samples = _samples(inputs, gaps, weight[gaps], novelty, epochs)
        samples = samples.take(np.random.default_rng([seed, left_out]).permutation(len(samples)))
        excess = np.array([_excess(steps), _excess(steps.T).T], np.float32)
        return FoldModel(initial.fit(inputs, samples), excess)

    return list(in_threads(fit, range(folds), progress, "Learning the usual course of care"))


def _samples(inputs: NetworkInputs, gaps: Ints, weight: Floats, novelty: Floats, epochs: int) -> Samples:
    """Return each gap as it is, and with its next event hidden, as often as their weights ask."""
    hiding = np.maximum(novelty, np.roll(novelty, -1)) * (inputs.target[PAST].take(gaps) != NOTHING)
    running = np.cumsum(np.append(weight * novelty, weight * hiding), dtype=np.float64)
    count = np.clip(epochs * len(gaps), MIN_SAMPLES, MAX_SAMPLES)
    times = np.diff((running * (count / running[-1])).astype(np.int64), prepend=0)
    return np.repeat(np.append(2 * gaps, 2 * gaps + 1).astype(np.uint32), times)


def _excess(steps: Ints) -> Floats32:
    """Return the surprise of each column given the row, less the row's entropy."""
    overall = steps.sum(axis=0) + 0.5
    smoothed = (steps + (UNSEEN_STEP + overall / overall.sum())).astype(np.float32)
    chance = smoothed / smoothed.sum(axis=1, keepdims=True)
    log = np.log(chance)
    return (chance * log).sum(axis=1, keepdims=True) - log
