"""How well flags and scores match labels, which may come from a stratified sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CELLS = ("true_positives", "false_positives", "false_negatives", "true_negatives")
_DRAWS = 20_000


class Estimate(NamedTuple):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Sample:
    """The labelled cases. Each stands for an equal part of its stratum."""

    anomalous: NDArray[np.bool_]
    stratum: NDArray[np.int64]
    stratum_sizes: Sequence[float]  # In the log that the sample was drawn from.

    @classmethod
    def unweighted(cls, anomalous: NDArray[np.bool_]) -> "Sample":
        return cls(anomalous, np.zeros(len(anomalous), np.int64), [len(anomalous)])

    def where(self, kept: NDArray[np.bool_]) -> "Sample":
        return Sample(self.anomalous[kept], self.stratum[kept], self.stratum_sizes)

    @cached_property
    def labelled(self) -> NDArray[np.int64]:
        return np.bincount(self.stratum, minlength=len(self.stratum_sizes))

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        return np.asarray(self.stratum_sizes)[self.stratum] / self.labelled[self.stratum]

    @property
    def covers_every_stratum(self) -> bool:
        return bool(np.all((self.labelled > 0) | (np.asarray(self.stratum_sizes) == 0)))


class Curve(NamedTuple):
    """A point for each distinct score, from the highest: what flagging down to that score gives."""

    score: NDArray[np.float64]
    precision: NDArray[np.float64]
    sensitivity: NDArray[np.float64]

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.sensitivity, prepend=0) @ self.precision)

    @property
    def f1(self) -> NDArray[np.float64]:
        return 2 * self.precision * self.sensitivity / np.maximum(self.precision + self.sensitivity, 1e-300)


def cell_of(anomalous: NDArray[np.bool_], flagged: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return each case's index into `CELLS`."""
    return 2 * ~flagged + ~anomalous


def cell_counts(sample: Sample, flagged: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Return the confusion matrix of each stratum: [stratum, cell]."""
    cells = 4 * sample.stratum + cell_of(sample.anomalous, flagged)
    return np.bincount(cells, minlength=4 * len(sample.stratum_sizes)).reshape(-1, 4)


def measures(sample: Sample, flagged: NDArray[np.bool_]) -> dict[str, Estimate | None]:
    """Return each measure of accuracy, or None where its denominator is empty."""
    return measures_from(cell_counts(sample, flagged), np.asarray(sample.stratum_sizes))


def measures_from(counts: NDArray[np.int64], sizes: NDArray[np.number]) -> dict[str, Estimate | None]:
    """Return the measures, given each stratum's cell counts and its size.

    The intervals come from each stratum's Dirichlet posterior under Jeffreys's prior. With one stratum
    that is Jeffreys's interval; unlike a bootstrap, it stays wide when a stratum shows no anomaly.
    """
    random = np.random.default_rng(0)
    drawn = np.zeros((4, _DRAWS))
    for cells, size in zip(counts, sizes, strict=True):
        # A stratum of flagged cases has no unflagged ones to give a prior to, and the other way round.
        possible = np.repeat(cells.reshape(2, 2).any(axis=1), 2)
        if possible.any():
            drawn[possible] += size * random.dirichlet(cells[possible] + 0.5, _DRAWS).T
    spread = _ratios(drawn)
    return {name: _estimate(float(it), spread[name]) for name, it in point_estimates(counts, sizes).items()}


def point_estimates(counts: NDArray[np.int64], sizes: NDArray[np.number]) -> dict[str, NDArray[np.float64]]:
    """Return each measure without its interval, from counts [..., stratum, cell] and sizes [..., stratum]."""
    weights = sizes / np.maximum(counts.sum(axis=-1), 1)
    return _ratios(np.moveaxis((counts * weights[..., None]).sum(axis=-2), -1, 0))


def chance_of_flag(scores: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Flag exactly `count` cases in each row. Those tied at the cut share the places that are left."""
    if not count:
        return np.zeros_like(scores)
    cut = np.partition(scores, -count, axis=-1)[..., -count, None]
    above, tied = scores > cut, scores == cut
    return above + tied * (count - above.sum(axis=-1, keepdims=True)) / tied.sum(axis=-1, keepdims=True)


def agreement_by_threshold(
    sample: Sample, normality: NDArray[np.float64], thresholds: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the anomaly paper's "recall" when cases below each threshold are flagged.

    Cases are the last axis.
    """
    share = sample.weights / sample.weights.sum()
    order = np.argsort(normality)
    # Flagging a case wins its weight if it is anomalous, and loses it if not.
    gained = np.insert(np.where(sample.anomalous, share, -share)[order].cumsum(axis=-1), 0, 0, axis=-1)
    flagged = np.apply_along_axis(np.searchsorted, -1, np.take_along_axis(normality, order, -1), thresholds)
    return share[~sample.anomalous].sum() + np.take_along_axis(gained, flagged, -1)


def curve(sample: Sample, scores: NDArray[np.float64]) -> Curve | None:
    if not sample.anomalous.any():
        return None
    distinct, step = np.unique(-scores, return_inverse=True)
    found = np.cumsum(np.bincount(step, sample.weights * sample.anomalous))
    return Curve(-distinct, found / np.cumsum(np.bincount(step, sample.weights)), found / found[-1])


def curve_among(
    sample: Sample, scores: NDArray[np.float64], sought: NDArray[np.bool_], kept: NDArray[np.bool_]
) -> Curve | None:
    """Return the curve for finding the `sought` cases among the `kept`, each with the weight that it had."""
    sizes = np.bincount(sample.stratum[kept], sample.weights[kept], len(sample.stratum_sizes))
    return curve(Sample(sought[kept], sample.stratum[kept], sizes.tolist()), scores[kept])


def roc_area(sample: Sample, scores: NDArray[np.float64]) -> float | None:
    """Return the chance that an anomalous case outscores a normal one, a tie counting half."""
    step = np.unique(scores, return_inverse=True)[1]
    anomalous, normal = (np.bincount(step, sample.weights * (sample.anomalous == it)) for it in (True, False))
    pairs = anomalous.sum() * normal.sum()
    return float(anomalous @ (np.cumsum(normal) - normal / 2) / pairs) if pairs else None


def _ratios(cells: NDArray[np.number]) -> dict[str, NDArray[np.float64]]:
    hits, false_alarms, misses, quiet = cells
    total = cells.sum(axis=0)
    with np.errstate(invalid="ignore"):
        return {
            "agreement": (hits + quiet) / total,
            "baseline": (false_alarms + quiet) / total,  # The agreement of flagging nobody.
            "sensitivity": hits / (hits + misses),
            "specificity": quiet / (quiet + false_alarms),
            "precision": hits / (hits + false_alarms),
            "f1": 2 * hits / (2 * hits + false_alarms + misses),
        }


def _estimate(value: float, drawn: NDArray[np.float64]) -> Estimate | None:
    if np.isnan(value):
        return None
    low, high = np.quantile(drawn, [0.025, 0.975]).tolist()
    return Estimate(value, min(low, value), max(high, value))
