"""Baseline anomaly detectors. A higher score is more unusual."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import MINUTE


def isolation_forest(log: EventLog) -> NDArray[np.float64]:
    features = _counts_and_first_times(log)
    return -IsolationForest(n_estimators=200, random_state=0).fit(features).score_samples(features)


def local_outlier_factor(log: EventLog) -> NDArray[np.float64]:
    with warnings.catch_warnings(action="ignore"):  # About equal cases, which logs do have.
        return -LocalOutlierFactor(20).fit(_counts_and_first_times(log)).negative_outlier_factor_


def rarest_steps(log: EventLog) -> NDArray[np.float64]:
    """Score each case by its two rarest directly-follows steps, its start and end among them."""
    edge = len(log.activity.names)
    activity = log.activity.codes.astype(np.int64)
    source, target = np.insert(activity, log.offsets[:-1], edge), np.insert(activity, log.offsets[1:], edge)
    steps = source * (edge + 1) + target
    surprise = np.log(np.bincount(source)[source] / np.bincount(steps)[steps])
    by_case = np.split(surprise, np.cumsum(log.lengths + 1)[:-1])
    return np.array([np.sort(each)[-2:].sum() for each in by_case])


def _counts_and_first_times(log: EventLog) -> NDArray[np.float64]:
    counts = np.zeros((log.case_count, len(log.activity.names)))
    first = np.full(counts.shape, np.inf)
    cells = log.case_of_event, log.activity.codes
    np.add.at(counts, cells, 1)
    np.minimum.at(first, cells, np.log1p(log.elapsed / MINUTE))
    features = np.hstack([np.log1p(counts), np.where(counts > 0, first, -1)])
    return (features - features.mean(axis=0)) / np.maximum(features.std(axis=0), 1e-9)
