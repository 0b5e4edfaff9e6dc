"""Shows how much a finding depends on the choice of windows, and on the last days before the outcome."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import Design
from mining.engines.patterns.comparison import Comparison
from mining.engines.patterns.estimates import Estimates, estimates_in
from mining.engines.progress import Progress, silent
from mining.engines.stats.two_by_two import Z_95, odds_ratio

WINDOWS, LAGS = (14, 30, 60, 90, 180), (0, 7, 14, 30)
_LAST_DAYS = 14
FIGURES = ("case_only", "control_only", "odds_ratio", "low", "high")


def last_days(design: Design) -> int:
    """Return how many days before the outcome count as the last few."""
    return min(_LAST_DAYS, design.lag + design.window // 3)


def rests_on_last_days(comparison: Comparison, patterns: NDArray[np.int32]) -> NDArray[np.bool_]:
    """Return which patterns lose most of their effect when the last few days of both windows are left out.

    That is three quarters of the log odds ratio, or half of it if what is left could be chance.
    """
    days = last_days(comparison.pairs.query) - comparison.pairs.lag
    if days <= 0:
        return np.zeros(len(patterns), np.bool_)
    whole = estimates_in(comparison, patterns)
    rest = estimates_in(comparison.keeping(comparison.days_to_end() > days), patterns)
    left = _log_ratio(rest) / _log_ratio(whole)
    return (left < 0.25) | ((left < 0.5) & (rest.z < Z_95)) | (rest.z < whole.z / 4)


def _log_ratio(estimates: Estimates) -> NDArray[np.float64]:
    return np.log(odds_ratio(estimates.tables + 0.5))


def across_windows(
    cases: ClaimsInput, comparison: Comparison, patterns: Sequence[Sequence[str]], progress: Progress = silent
) -> dict[str, NDArray[Any]]:
    """Estimate the patterns again for each window and lag, in the cases who were observed that long.

    The figures have a row for each pattern, and a column for each `window` and `lag`. Users' own sequence
    rules fix the windows, and so give none.
    """
    query, terms = cases.query, {term for pattern in patterns for term in pattern}
    settings = [*product(sorted({*WINDOWS, query.window}), sorted({*LAGS, query.lag}))]
    if comparison.rules.route != "counts" or comparison.rules.for_sequences or not patterns:
        return {}
    found = []
    for done, (window, lag) in enumerate(settings):
        progress(done / len(settings), "Estimating the findings in other windows")
        other = cases.with_windows(window=window, lag=lag)
        kept = other.eligible(other.patients, other.cohort.index_day)
        other = other.at(other.patients[kept], other.cohort.index_day[kept])
        again = Comparison.of(other, comparison.rules, only=terms)
        found.append(estimates_in(again, again.numbered(patterns)))
    windows, lags = np.array(settings).T
    figures = {name: np.column_stack([getattr(each, name) for each in found]) for name in FIGURES}
    return {"window": windows, "lag": lags, **figures}


def exposure_by_day(comparison: Comparison, terms: Sequence[str]) -> NDArray[np.float64]:
    """Return, for each item, the share of the cases and then of the controls who had it on each day.

    The days run from the first of the control window to the one before the index date.
    """
    pairs, reach, sequences = comparison.pairs, comparison.pairs.query.reach, comparison.sequences
    if comparison.rules.for_sequences:
        items, pair, day, item = sequences.items, sequences.sequence >> 1, sequences.time, sequences.item
    else:
        # One day more, as a supply that lasts into the span shows as an event on its first day.
        items, pair, day, item = pairs.events(reach + 1)  # type: ignore[assignment]
    sizes = np.bincount(~comparison.is_case, minlength=2)
    shares = np.full((len(terms), 2, reach), np.nan)
    for row, term in enumerate(terms):
        own = np.array([each.term == term for each in items], np.bool_)[item] & (day >= -reach)
        who, when = np.divmod(np.unique(pair[own].astype(np.int64) * reach + day[own] + reach), reach)
        counts = np.bincount(~comparison.is_case[who] * reach + when, minlength=2 * reach).reshape(2, -1)
        np.divide(counts, sizes[:, None], out=shares[row], where=sizes[:, None] > 0)
    return shares
