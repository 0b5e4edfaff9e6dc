"""Says in a sentence or two what a control chart shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np

from mining.engines.indicators.control_chart import FEW_CROSSINGS, Phase, Point, control_chart
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import in_words
from mining.engines.indicators.periods import By, day_number, period_name
from mining.engines.indicators.series import Period
from mining.engines.stats.two_by_two import Z_95

Trend = Literal["better", "worse", "higher", "lower", "steady", "unknown"]
_Finding = tuple[Trend, str, str]  # With its gist and its sentence.
MIN_PERIODS = 6  # With fewer, no run can be long enough to signal.
RECENT = 3  # A signal in one of the last few periods is news.


@dataclass(frozen=True)
class Reading:
    """A control chart, and what it shows now."""

    phases: Sequence[Phase]
    trend: Trend
    sentence: str
    on_target: str  # Empty without a target.
    gist: str = ""  # The sentence without its figures, where it has any.

    @property
    def points(self) -> list[Point]:
        return [point for phase in self.phases for point in phase.points]


def read_chart(indicator: Indicator, series: Sequence[Period], by: By | None = None) -> Reading:
    """Chart a series and read it. `by` is its period, if that is not the indicator's own."""
    by = by or indicator.by
    phases = control_chart(series, indicator.measure.scale, [day_number(it) for it in indicator.changes])
    judged = [it for it in phases if it.settled]
    if not judged:
        why = "No period is complete yet." if series else "No patient is included in this indicator yet."
        return Reading(phases, "unknown", why, "")
    trend, gist, sentence = _signal(indicator, judged[-1].settled, by) or _baseline(indicator, judged, by)
    return Reading(phases, trend, sentence, _on_target(indicator, judged[-1].settled, by), f"{gist}.")


def _signal(indicator: Indicator, points: Sequence[Point], by: By) -> _Finding | None:
    """Read the latest signal, if it is recent."""
    if not (shown := _latest_signal(points)) or shown[-1] not in points[-RECENT:]:
        return None
    if shown[-1].signal == FEW_CROSSINGS:
        return _drift(indicator, points, by)
    others = [it for it in points if it not in shown] or points
    now, usual = _level(indicator, shown), _level(indicator, others)
    trend = _trend(indicator, now - usual)
    gist = f"{trend.capitalize()} {_when(shown, by)}"
    return trend, gist, f"{gist}: {_against(indicator, now, usual)} otherwise."


def _latest_signal(points: Sequence[Point]) -> list[Point]:
    """Return the last stretch of points that signal on one side of the centre."""
    signalling = [place for place, it in enumerate(points) if it.signal]
    if not signalling:
        return []
    backwards = points[signalling[-1] :: -1]
    return list(takewhile(lambda it: it.signal and _side(it) == _side(backwards[0]), backwards))[::-1]


def _drift(indicator: Indicator, points: Sequence[Point], by: By) -> _Finding:
    """Read too few crossings, by the points since the last crossing."""
    latest = list(takewhile(lambda it: _side(it) in (0, _side(points[-1])), points[::-1]))[::-1]
    now, before = _level(indicator, latest), _level(indicator, points[: -len(latest)] or points)
    trend = _trend(indicator, now - before)
    gist = f"Drifting, and {trend} since {_name(latest[0], by)}"
    return trend, gist, f"{gist}: {_against(indicator, now, before)} before."


def _baseline(indicator: Indicator, phases: Sequence[Phase], by: By) -> _Finding:
    """Read a chart with no recent signal."""
    points = phases[-1].settled
    level = _words(indicator, now := _level(indicator, points))
    if len(phases) > 1:
        before = _level(indicator, phases[-2].settled)
        trend = _trend(indicator, now - before) if differ(phases[-2], phases[-1]) else "steady"
        verdict = "No clear difference" if trend == "steady" else trend.capitalize()
        if trend == "steady" and not _can_differ(phases[-2], phases[-1]):
            trend, verdict = "unknown", f"Too few {by}s to tell of a difference"
        gist = f"{verdict} since the change in {_name(points[0], by)}"
        return trend, gist, f"{gist}: {_against(indicator, now, before)} before."
    if shown := _latest_signal(points):
        since = points[points.index(shown[-1]) + 1 :]
        then, now = _level(indicator, shown), _level(indicator, since)
        gist = f"No signal since {_name(since[0], by)}"
        earlier = f"It was {_trend(indicator, then - now)} {_when(shown, by)}, at {_words(indicator, then)}"
        return "steady", gist, f"{gist}, at {_words(indicator, now)}. {earlier}."
    if len(points) < MIN_PERIODS:
        gist = f"There are too few {by}s to tell whether it is changing"
        return "unknown", gist, f"It is {level} so far. {gist}."
    return "steady", "No sign of change", f"No sign of change: ordinary variation around {level}."


def differ(one: Phase, other: Phase) -> bool:
    """Tell whether two phases differ by more than chance, at 5%. Run charts are compared by their ranks."""
    if one.error is not None and other.error is not None:
        first, second = (np.mean([it.centre or 0 for it in phase.settled]) for phase in (one, other))
        return bool(abs(first - second) > Z_95 * np.hypot(one.error, other.error))
    a, b = (np.array([it.period.value for it in phase.settled]) for phase in (one, other))
    lead = abs(np.sign(a[:, None] - b).sum()) - 1
    return bool(lead > Z_95 * np.sqrt(len(a) * len(b) * (len(a) + len(b) + 1) / 3))


def _can_differ(one: Phase, other: Phase) -> bool:
    """Tell whether any figures could pass `differ`. The ranks of a few points cannot."""
    a, b = len(one.settled), len(other.settled)
    return one.error is not None or a * b - 1 > Z_95 * (a * b * (a + b + 1) / 3) ** 0.5


def _on_target(indicator: Indicator, points: Sequence[Point], by: By) -> str:
    """Say whether ordinary variation, between the limits, reaches the target."""
    if (goal := indicator.goal) is None:
        return ""
    recent = _latest_signal(points)
    if recent and recent[-1] is points[-1]:  # The limits describe another level.
        values = [it.period.value for it in recent]
        low, high = min(values), max(values)
    else:
        low, high = np.median(np.array([(it.lower, it.upper) for it in points]), axis=0)
    worst, best = (low, high)[:: indicator.direction]
    target = f"The target of {_words(indicator, goal)}"
    if indicator.direction * (worst - goal) >= 0:
        return f"{target} is being met."
    if indicator.direction * (best - goal) < 0:
        return f"{target} is out of reach unless practice changes."
    return f"{target} is within reach in some {by}s, but not reliably."


def _level(indicator: Indicator, points: Sequence[Point]) -> float:
    """Return the figure of some periods together. For a time, it is the median period's."""
    periods, scale = [it.period for it in points], indicator.measure.scale
    if scale == "time":
        return float(np.median([it.value for it in periods]))
    whole = len(periods) if scale == "volume" else sum(it.denominator for it in periods)
    return sum(it.numerator for it in periods) / whole


def _side(point: Point) -> int:
    return int(np.sign(point.period.value - (point.centre or 0)))


def _trend(indicator: Indicator, rise: float) -> Trend:
    if not indicator.has_direction:
        return "higher" if rise > 0 else "lower"
    return "better" if indicator.direction * rise > 0 else "worse"


def _words(indicator: Indicator, value: float) -> str:
    return in_words(value, indicator.measure.scale)


def _name(point: Point, by: By) -> str:
    return period_name(point.period.first_day, by)


def _when(points: Sequence[Point], by: By) -> str:
    first, last = _name(points[0], by), _name(points[-1], by)
    return f"in {first}" if first == last else f"from {first} to {last}"


def _against(indicator: Indicator, value: float, other: float) -> str:
    return f"{_words(indicator, value)}, against {_words(indicator, other)}"
