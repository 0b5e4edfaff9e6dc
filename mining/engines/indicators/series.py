"""An indicator by period. A series holds no case, and is all that a control chart needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from careweb.errors import Refusal
from mining.engines.criteria.cases import Integers
from mining.engines.criteria.waits import Floats
from mining.engines.indicators.definition import Evaluation
from mining.engines.indicators.measures import Scale, Status
from mining.engines.indicators.periods import By, first_days

MAX_PERIODS = 5_000
# The cases that are settled early are not like the rest, so a period with more than this still open misleads.
MAX_OPEN_SHARE = 0.1
MIN_COVERED_SHARE = 0.9
QUANTILES = 41  # An odd number, so that the middle one is the median.


@dataclass(frozen=True)
class Period:
    """One period's figures."""

    first_day: int
    numerator: float  # The sum of its cases' values.
    denominator: int  # The cases that count.
    value: float  # A share, a median, a mean or a number of cases.
    squares: float  # The sum of the values' squares.
    days: int
    statuses: Sequence[int]  # Its cases by `Status`.
    is_provisional: bool  # Many of its cases are not yet due or, for a volume, the data cover only a part.
    quantiles: Sequence[float] = ()  # Of a time, evenly spaced.


def series_of(evaluation: Evaluation, scale: Scale, by: By) -> list[Period]:
    """Return the periods in which a case counts. Those of a volume run on through empty ones."""
    measured = evaluation.measured
    rows = np.flatnonzero(~np.isin(measured.status, [Status.OUTSIDE, Status.PLACEHOLDER]))
    days, place = np.unique(evaluation.day[rows], return_inverse=True)
    covered = np.arange(evaluation.days_covered[0], evaluation.days_covered[1] + 1)
    firsts = np.unique(first_days(np.append(covered, days) if scale == "volume" else days, by))
    if len(firsts) > MAX_PERIODS:
        raise Refusal(
            f"That is {len(firsts):,} periods, and a chart takes {MAX_PERIODS:,}. Choose longer ones."
        )
    period = np.searchsorted(firsts, first_days(days, by))[place]
    statuses = np.bincount(period * len(Status) + measured.status[rows], minlength=len(firsts) * len(Status))
    statuses = statuses.reshape(-1, len(Status))
    counts = evaluation.is_counted[rows]
    period, values = period[counts], measured.value[rows][counts]
    cases, sums, squares = (np.bincount(period, it, len(firsts)) for it in (None, values, values**2))
    lengths = first_days(firsts, by, 1) - firsts
    quantiles = _quantiles(period, values, cases) if scale == "time" else np.empty((len(firsts), 0))
    if scale == "volume":
        inside = np.minimum(firsts + lengths, covered[-1] + 1) - np.maximum(firsts, covered[0])
        value, provisional = sums.astype(float), inside < MIN_COVERED_SHARE * lengths
        provisional[-1] |= inside[-1] < lengths[-1] or by == "day"  # The data may stop in the middle of it.
    else:
        value = quantiles[:, QUANTILES // 2] if scale == "time" else sums / np.maximum(cases, 1)
        still_open = statuses[:, Status.NOT_YET_DUE]
        provisional = still_open > MAX_OPEN_SHARE * (cases + still_open)
    columns = (firsts, sums, cases, value, squares, lengths, statuses, provisional, quantiles)
    every = (Period(*row) for row in zip(*(it.tolist() for it in columns), strict=True))
    return [it for it in every if it.denominator or scale == "volume"]


def _quantiles(period: Integers, values: Floats, sizes: Integers) -> Floats:
    parts = np.split(values[np.argsort(period, kind="stable")], np.cumsum(sizes)[:-1])[: len(sizes)]
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    found = [np.quantile(it if len(it) else [0], shares, method="hazen") for it in parts]
    return np.reshape(found, (-1, QUANTILES))
