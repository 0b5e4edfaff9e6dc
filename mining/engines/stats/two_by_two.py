"""Likelihood ratio tests and intervals for 2×2 tables, whose counts may be fractions or zero.

A table is a column of four: its first row, then its second.
"""

import numpy as np
from numpy.typing import NDArray

Z_95 = 1.959964
_KEEPS_MARGINS = np.array([[1], [-1], [-1], [1]])
_HALVINGS = 30


def odds_ratio(tables: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return tables[0] * tables[3] / (tables[1] * tables[2])


def corrected_z(tables: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the signed root of G, with Yates's correction. Its tails are close to Fisher's exact test."""
    a, b, c, d = tables
    excess = (a * d - b * c) / np.maximum(tables.sum(axis=0), 1)
    return np.sign(excess) * np.sqrt(_corrected_deviance(tables, -excess))


def profile_interval(tables: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the 95% interval of the odds ratios that the corrected test accepts.

    It is NaN where a row or a column is empty.
    """

    def limit(furthest: NDArray[np.float64]) -> NDArray[np.float64]:
        inside, outside = np.zeros_like(furthest), furthest
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            fits = _corrected_deviance(tables, middle) < Z_95**2
            inside, outside = np.where(fits, middle, inside), np.where(fits, outside, middle)
        return odds_ratio(tables + _KEEPS_MARGINS * inside)

    return limit(-np.minimum(tables[0], tables[3])), limit(np.minimum(tables[1], tables[2]))


def _corrected_deviance(tables: NDArray[np.float64], shift: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return G against the table with the same margins whose first count is `shift` higher."""
    observed, fitted = (tables + _KEEPS_MARGINS * it for it in (np.clip(shift, -0.5, 0.5), shift))
    ratio = np.where(observed > 0, observed / np.maximum(fitted, 1e-200), 1)
    return np.maximum(2 * (observed * np.log(ratio)).sum(axis=0), 0)
