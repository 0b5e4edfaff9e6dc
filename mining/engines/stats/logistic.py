"""Logistic regression on grouped rows. On differences within pairs, it is conditional logistic regression."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RIDGE = 0.01  # A normal prior with a deviation of 10: it only keeps separated data finite.
_MAX_STEPS = 60


class Fit(NamedTuple):
    coefficients: NDArray[np.float64]
    log_likelihood: float  # Less the ridge's penalty.
    covariance: NDArray[np.float64]


def fit_logistic(
    x: NDArray[np.float64],
    successes: NDArray[np.float64],
    failures: NDArray[np.float64],
    ridge: float = RIDGE,
) -> Fit:
    """Fit by Newton's method. Counts may be fractions, and there is no intercept unless `x` has one."""

    def likelihood(at: NDArray[np.float64]) -> float:
        odds = x @ at
        loss = successes @ np.logaddexp(0, -odds) + failures @ np.logaddexp(0, odds)
        return -float(loss + ridge * at @ at / 2)

    coefficients, trials = np.zeros(x.shape[1]), successes + failures
    best = likelihood(coefficients)
    for _ in range(_MAX_STEPS):
        chance = (1 + np.tanh(x @ coefficients / 2)) / 2
        information = (x.T * (trials * chance * (1 - chance))) @ x + ridge * np.eye(x.shape[1])
        score = x.T @ (successes - trials * chance) - ridge * coefficients
        step = np.linalg.solve(information, score)
        if score @ step < 1e-9 * (1 + abs(best) * 1e-4):
            break
        while (reached := likelihood(coefficients + step)) < best and np.abs(step).max() > 1e-9:
            step /= 2
        coefficients, best = coefficients + step, reached
    return Fit(coefficients, best, np.linalg.inv(information))


def added_z(x: NDArray[np.float64], successes: NDArray[np.float64], failures: NDArray[np.float64]) -> float:
    """Return what the last column adds to the others: the signed root of the likelihood ratio statistic."""
    full, reduced = (fit_logistic(columns, successes, failures) for columns in (x, x[:, :-1]))
    gain = max(full.log_likelihood - reduced.log_likelihood, 0)
    return float(np.copysign(np.sqrt(2 * gain), full.coefficients[-1]))
