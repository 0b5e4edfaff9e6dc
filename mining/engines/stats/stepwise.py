"""Which of many categorical factors go with a yes-or-no outcome, adjusted for each other and their number.

Factors enter a logistic regression one at a time, the strongest first, while one is significant after
Bonferroni's correction. A model of all at once would let near-copies of a factor hide each other.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mining.engines.stats.logistic import fit_logistic

Levels = NDArray[np.int64]  # Each row's level of one factor, from 0 with no gap.
Floats = NDArray[np.float64]

ALPHA = 0.05
MAX_ENTERED = 8


class Association(NamedTuple):
    log_p_alone: float
    log_p: float  # Given the other factors that entered, and not corrected for their number.
    adjusted: Floats | None  # If it entered: each level's share of yes, were the others as in all rows.


class Model:
    """A logistic regression on some factors. Rows with the same levels are fitted as one cell.

    With `fitted`, only those rows are fitted, and the model is for `expected` alone.
    """

    def __init__(
        self, outcome: NDArray[np.bool_], factors: Sequence[Levels], fitted: NDArray[np.bool_] | None = None
    ) -> None:
        self._outcome, self._cell, first = outcome, np.zeros(len(outcome), np.int64), np.zeros(1, np.int64)
        for level in factors:
            key = self._cell * (level.max() + 1) + level
            self._cell = (np.cumsum(np.bincount(key) > 0) - 1)[key]
            first = np.empty(self._cell.max() + 1, np.int64)
            first[self._cell] = np.arange(len(outcome))
        counted = (None, outcome) if fitted is None else (fitted, outcome & fitted)
        self._rows, yes = (np.bincount(self._cell, it).astype(float) for it in counted)
        blocks = [np.eye(level.max() + 1)[level[first], 1:] for level in factors]
        self._x = np.hstack([np.ones((len(first), 1)), *blocks])
        self._ends = np.cumsum([1, *(it.shape[1] for it in blocks)])
        self.fit = fit_logistic(self._x, yes, self._rows - yes)
        self._odds = self._x @ self.fit.coefficients
        chance = special.expit(self._odds)[self._cell]
        self._residual, self._weight = outcome - chance, chance * (1 - chance)

    def score_test(self, level: Levels) -> tuple[float, int]:
        """Return the chi-square for adding a factor, and its degrees of freedom."""
        size = level.max() + 1
        by_cell = np.bincount(self._cell * size + level, self._weight, len(self._x) * size).reshape(-1, size)
        shared = self._x.T @ by_cell
        own = by_cell.sum(axis=0)
        values, vectors = np.linalg.eigh(np.diag(own) - shared.T @ self.fit.covariance @ shared)
        is_new = values > 0.05  # The model spans the other directions, but for its ridge.
        score = vectors.T @ np.bincount(level, self._residual)
        return float((score[is_new] ** 2 / values[is_new]).sum()), int(is_new.sum())

    def expected(self, rows: Levels) -> tuple[float, float]:
        """Return the share of yes that is expected of the rows at these positions, and its standard error."""
        cells, counts = np.unique(self._cell[rows], return_counts=True)
        chance, weights = special.expit(self._odds[cells]), counts / len(rows)
        gradient = (weights * chance * (1 - chance)) @ self._x[cells]
        return float(weights @ chance), float(np.sqrt(gradient @ self.fit.covariance @ gradient))

    def standardised(self, factor: int) -> Floats:
        """Return the share of yes if every row had each level of this factor in turn."""
        columns = slice(self._ends[factor], self._ends[factor + 1])
        own = self.fit.coefficients[columns]
        rest = self._odds - self._x[:, columns] @ own
        return np.array([np.average(special.expit(rest + it), weights=self._rows) for it in (0, *own)])


def associations(
    outcome: NDArray[np.bool_], factors: Sequence[Levels], always: Sequence[Levels] = ()
) -> list[Association]:
    """Test each factor. Those in `always` are adjusted for, and not tested."""
    models: dict[tuple[int, ...], Model] = {}

    def model(entered: Sequence[int]) -> Model:
        if (key := tuple(sorted(entered))) not in models:
            models[key] = Model(outcome, [*(factors[it] for it in key), *always])
        return models[key]

    def log_p(factor: int, given: Sequence[int], *, confirmed: bool = False) -> float:
        statistic, freedom = model(given).score_test(factors[factor])
        if confirmed:  # In sparse cells the score overstates, so the likelihood ratio must agree.
            gain = model([*given, factor]).fit.log_likelihood - model(given).fit.log_likelihood
            statistic = min(statistic, 2 * gain)
        return _log_tail(statistic, freedom)

    limit, entered = np.log(ALPHA / max(len(factors), 1)), list[int]()
    alone = left = {it: log_p(it, []) for it in range(len(factors))}
    while left and len(entered) < MAX_ENTERED and left[best := min(left, key=left.__getitem__)] <= limit:
        left = left | {best: log_p(best, entered, confirmed=True)}
        if left[best] > limit:
            break
        entered.append(best)
        left = {it: log_p(it, entered) for it in left if it != best}
    found = []
    for it in range(len(factors)):
        others = [other for other in entered if other != it]
        adjusted = model(entered).standardised(sorted(entered).index(it)) if it in entered else None
        own = log_p(it, others, confirmed=True) if it in entered else left[it]
        found.append(Association(alone[it], own, adjusted))
    return found


def _log_tail(statistic: float, freedom: int) -> float:
    """Return the logarithm of a chi-square's p-value. Where that underflows, its leading term still ranks."""
    if not freedom or statistic <= 0:
        return 0.0
    if p := special.chdtrc(freedom, statistic):
        return float(np.log(p))
    half = statistic / 2
    return float((freedom / 2 - 1) * np.log(half) - half - special.gammaln(freedom / 2))
