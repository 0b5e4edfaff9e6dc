"""Centre lines, control limits and signals: p, u and c charts, Laney's correction, and run charts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import comb, log2
from typing import NamedTuple

import numpy as np

from mining.engines.criteria.cases import Mask
from mining.engines.criteria.waits import Floats
from mining.engines.indicators.measures import Scale
from mining.engines.indicators.series import Period

ABOVE_LIMIT, BELOW_LIMIT = "above the limit", "below the limit"
RUN_ABOVE, RUN_BELOW, FEW_CROSSINGS = "long run above", "long run below", "few crossings"
SIGMAS = 3
LARGE_COUNT = 200  # In the median period. From here on, ordinary differences between periods outgrow chance.
MIN_EXPECTED = 3  # With fewer events a period, most points lie below the centre, and runs mean nothing.
_RANGE_PER_SIGMA, _MAX_RANGE = 1.128, 3.267  # Of two normal values: their mean range, and its upper limit.
_SPREAD_ERROR = 0.85  # The standard error of a sigma from k moving ranges, times the root of k.
_ONE_PERCENT = 2.33


@dataclass(frozen=True)
class Point:
    period: Period
    centre: float | None  # None in a phase with no settled period.
    lower: float | None
    upper: float | None
    signal: str  # Empty where there is none.


@dataclass(frozen=True)
class Phase:
    """The points from one change in practice to the next, which share a baseline."""

    points: Sequence[Point]
    spread: float = 1  # Laney's sigma: how much wider the limits are than chance alone would make them.
    error: float | None = None  # The standard error of the centre. A median has none.

    @property
    def settled(self) -> list[Point]:
        return [it for it in self.points if not it.period.is_provisional]


class _Limits(NamedTuple):
    centre: Floats
    lower: Floats
    upper: Floats
    spread: float
    error: float | None
    has_runs: bool  # Whether a point is about as likely above the centre as below.


def control_chart(series: Sequence[Period], scale: Scale, changes: Sequence[int] = ()) -> list[Phase]:
    """Judge a series. A new phase starts with the first period that is mostly after a day in `changes`."""

    def phase_of(period: Period) -> int:
        return sum(day <= period.first_day + period.days // 2 for day in changes)

    return [_phase(list(periods), scale) for _, periods in groupby(series, phase_of)]


def _phase(periods: Sequence[Period], scale: Scale) -> Phase:
    settled = np.array([not it.is_provisional for it in periods])
    if not settled.any():
        return Phase([Point(it, None, None, None, "") for it in periods])
    values, signals = np.array([it.value for it in periods]), np.full(len(periods), "", object)
    limits = _of_medians(periods, settled) if scale == "time" else _of_means(periods, settled, scale)
    if limits.has_runs:
        signals[settled] = run_signals(np.sign(np.round(values - limits.centre, 12))[settled])
    signals[settled & (values > limits.upper)] = ABOVE_LIMIT
    signals[settled & (values < limits.lower)] = BELOW_LIMIT
    columns = (limits.centre.tolist(), limits.lower.tolist(), limits.upper.tolist(), signals)
    return Phase([Point(*row) for row in zip(periods, *columns, strict=True)], limits.spread, limits.error)


def _of_means(periods: Sequence[Period], settled: Mask, scale: Scale) -> _Limits:
    centre, sigma, expected = _by_chance(periods, settled, scale)
    spread = error = 0.0
    if sigma.all():
        spread = _laney_spread(periods, settled, (np.array([it.value for it in periods]) - centre) / sigma)
        error = spread * float((sigma[settled] ** -2).sum() ** -0.5)
    lower = np.maximum(centre - SIGMAS * spread * sigma, 0)
    upper = np.minimum(centre + SIGMAS * spread * sigma, 1 if scale == "share" else np.inf)
    return _Limits(
        centre, lower, upper, spread or 1, error, bool(np.median(expected[settled]) >= MIN_EXPECTED)
    )


def _of_medians(periods: Sequence[Period], settled: Mask) -> _Limits:
    """Limit each median by its rank among all the times, which by chance is 1/2 ± 1/(2√n) for any shape."""
    medians, cases = np.array([(it.value, it.denominator) for it in periods]).T
    times = np.array([it.quantiles for it in periods])[settled]
    order = np.argsort(times, axis=None)
    weights = np.repeat(cases[settled], times.shape[1])[order]
    times, ranks = times.ravel()[order], (np.cumsum(weights) - weights / 2) / weights.sum()
    sigma = 0.5 / np.sqrt(cases)
    spread = _laney_spread(periods, settled, (np.interp(medians, times, ranks) - 0.5) / sigma)
    lower, upper = (np.interp(0.5 + side * SIGMAS * spread * sigma, ranks, times) for side in (-1, 1))
    centre = np.full(len(periods), np.median(medians[settled]))
    return _Limits(centre, np.minimum(lower, centre), np.maximum(upper, centre), spread, None, True)


def _by_chance(periods: Sequence[Period], settled: Mask, scale: Scale) -> tuple[Floats, Floats, Floats]:
    """Return each period's centre, its standard deviation by chance, and the rarer events to expect in it."""
    sums, cases, squares, days = np.array(
        [(it.numerator, it.denominator, it.squares, it.days) for it in periods], float
    ).T
    if scale == "volume":
        centre = sums[settled].sum() / days[settled].sum() * days
        return centre, np.sqrt(centre), centre
    mean = sums[settled].sum() / cases[settled].sum()
    if scale == "share":
        variance, rarer = mean * (1 - mean), min(mean, 1 - mean)
    else:
        # A patient's events come in bunches, so they vary more between patients than a u chart assumes.
        within = (squares - sums**2 / cases)[settled].sum() / max((cases[settled] - 1).sum(), 1)
        variance = max(mean, within)
        rarer = mean**2 / variance if variance else 0
    return np.full(len(periods), mean), np.sqrt(variance / cases), rarer * cases


def _laney_spread(periods: Sequence[Period], settled: Mask, z: Floats) -> float:
    """Return the spread of the standardised points by their moving ranges, if it is clearly above 1."""
    ranges = np.abs(np.diff(z[settled]))
    if len(ranges) < 2 or np.median([it.denominator for it in periods]) < LARGE_COUNT:
        return 1
    spread = float(ranges[ranges <= _MAX_RANGE * ranges.mean()].mean() / _RANGE_PER_SIGMA)
    return spread if spread > 1 + _ONE_PERCENT * _SPREAD_ERROR / len(ranges) ** 0.5 else 1


def run_signals(sides: Floats) -> list[str]:
    """Apply Anhøj's rules to each point's side of the centre, 1 or -1. Those at 0 are skipped.

    Each point of a long run is marked. Too few crossings are a signal of the whole, and mark the last point.
    """
    signals, useful = [""] * len(sides), np.flatnonzero(sides).tolist()
    runs = [list(run) for _, run in groupby(useful, sides.__getitem__)]
    for run in runs:
        if len(run) > round(log2(len(useful))) + 3:
            for place in run:
                signals[place] = RUN_ABOVE if sides[place] > 0 else RUN_BELOW
    if runs and not any(signals) and _are_few(len(runs) - 1, len(useful) - 1):
        signals[-1] = FEW_CROSSINGS
    return signals


def _are_few(crossings: int, chances: int) -> bool:
    """Tell whether the crossings are below the 5% quantile of their binomial distribution."""
    return 2 * crossings < chances and 20 * sum(comb(chances, it) for it in range(crossings + 1)) < 2**chances
