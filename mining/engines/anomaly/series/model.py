"""What is usual for each series, and how far out a level or a gap is.

Each case gives its highest sustained level, its lowest, and its longest gap. A longer stay has more chances
of an extreme, so each is compared with a straight line through those of the other cases, by their length.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from mining.engines.anomaly.series.rare_events import Rarity
from mining.engines.anomaly.series.readings import MAX_GAP, SUSTAINED, Check, Floats, Mask, Readings, sign
from mining.engines.anomaly.series.steps import events_of
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.logs.measurements import unit_key
from mining.engines.logs.series import find_series, is_reading
from mining.engines.logs.summary import stays
from mining.engines.time_units import MINUTE

MIN_CASES = 10
USUAL, USUAL_Z = 0.9, 1.2816  # A quantile, and its z-score.
MIN_GAP_SPREAD = 0.2  # As a logarithm, so that one missed reading in a strict schedule is slight.
MAX_TEXTS = 50  # A series with more different texts holds notes, and not findings.
# The change from the patient's own level may add this much to how far out the level itself is.
MAX_FROM_CHANGE = 3


class Line(NamedTuple):
    """The usual extreme by the logarithm of a series' length, and the spread around it."""

    intercept: float
    slope: float
    spread: float

    @classmethod
    def of(cls, length: Floats, extreme: Floats, min_spread: float) -> "Line":
        """Fit Tukey's resistant line, through the medians of the shortest and the longest third."""
        short, _, long = np.array_split(np.lexsort((extreme, length)), 3)
        run, rise = (np.median(it[long]) - np.median(it[short]) for it in (length, extreme))
        slope = max(rise / run, 0) if run > 0.5 else 0  # Stays of much the same length tell no slope.
        low, middle, high = np.quantile(extreme - slope * length, [1 - USUAL, 0.5, USUAL])
        spread = max(high - middle, (high - low) / 2) / USUAL_Z
        return cls(float(middle), float(slope), float(max(spread, min_spread)))

    def z(self, length: Floats, extreme: Floats) -> Floats:
        return (extreme - self.intercept - self.slope * length) / self.spread


class Usual(NamedTuple):
    """How far one check goes in the reference log's cases."""

    limit: float  # Nine in ten cases stay within it:
    within: int  # this many,
    cases: int  # of these.
    shift: float | None  # If there is one, it is added, and the logarithms are compared.
    line: Line
    change: Line | None  # The same for the distance from the case's own baseline.

    def z(self, length: Floats, extreme: Floats, baseline: Floats) -> Floats:
        """Return how far out each extreme is. One that is within the limit has 0."""
        scaled = _scaled(extreme, self.shift)
        z = self.line.z(length, scaled)
        if self.change:
            by_change = self.change.z(length, scaled - _scaled(baseline, self.shift))
            z = np.fmax(z, np.minimum(by_change, z + MAX_FROM_CHANGE))
        return np.where(extreme > self.limit, z, 0)


class Series(NamedTuple):
    interval: int
    unit: str
    cases: int
    lasts: bool  # It nearly always goes on to the case's end, so that stopping early is a gap too.
    typical_length: float
    checks: dict[Check, Usual]
    texts: dict[str, int]  # The cases that had each result that is not a number.

    def z(self, check: Check, length: Floats, extreme: Floats, baseline: Floats) -> Floats:
        """Return how far out each extreme is. A short series counts as one of typical length."""
        return self.checks[check].z(np.maximum(length, self.typical_length), extreme, sign(check) * baseline)

    def longest_gap(self, length: Floats, z: float) -> Floats:
        """Return the gap that is this far out, in whole minutes. It is the inverse of `z`."""
        usual = self.checks[Check.GAP]
        intercept, slope, spread = usual.line
        scaled = intercept + slope * np.maximum(length, self.typical_length) + spread * z
        gap = np.exp(scaled.clip(max=np.log(MAX_GAP))) - SUSTAINED
        return np.ceil(np.maximum(gap, usual.limit) / MINUTE) * MINUTE

    def measure(self, readings: Readings, check: Check, ends: Ints) -> Floats:
        """Return a check's value at each reading. `ends` are by case."""
        return readings.gaps(ends, to_end=self.lasts) if check == Check.GAP else readings.levels(check)


class SeriesModel(NamedTuple):
    """What a log with series is judged by, beside its steps. It holds limits and counts, and no case."""

    series: Mapping[str, Series] = {}
    rarity: Rarity = Rarity()

    @classmethod
    def of(cls, log: EventLog) -> "SeriesModel":
        if not (intervals := find_series(log)):
            return cls()
        series = {name: _fit(log, events, intervals[name]) for name, events in _events(log, intervals)}
        return cls(series, Rarity.of(log))

    def readings(self, log: EventLog) -> Iterator[tuple[str, Readings]]:
        for name, events in _events(log, self.series) if self.series else ():
            yield name, Readings(log, events, self.series[name].interval, self.series[name].unit)

    def as_json(self) -> Any:
        return TypeAdapter(SeriesModel).dump_python(self, mode="json")

    @classmethod
    def from_json(cls, stored: Any) -> "SeriesModel":
        """Read what `as_json` gave. A model that was stored without it has no series."""
        return TypeAdapter(cls).validate_python(stored) if stored else cls()


NO_SERIES = SeriesModel()


def stay_ends(log: EventLog) -> Ints:
    return log.start[log.offsets[:-1]] + stays(log)


def log_length(readings: Readings, until: Ints, since: Ints) -> Floats:
    """Return the logarithm of how many readings are due from one time to another."""
    return np.log1p((until - since) / readings.interval)


def run_lengths(readings: Readings) -> Floats:
    return log_length(readings, readings.time[readings.lasts], readings.time[readings.firsts])


def text_readings(readings: Readings) -> Ints:
    """Return the readings whose result is not a number."""
    log, events = readings.log, readings.events
    return np.flatnonzero((log.result.codes[events] != NO_VALUE) & np.isnan(log.result_numbers[events]))


def _events(log: EventLog, series: Mapping[str, object]) -> Iterator[tuple[str, Ints]]:
    return events_of(log, is_reading(log, series) & ~log.date_starts)


def _fit(log: EventLog, events: Ints, interval: int) -> Series:
    units = log.result_units.take(events)
    commonest = np.bincount(units.codes[units.codes != NO_VALUE], minlength=1).argmax()
    readings = Readings(log, events, interval, unit_key(units.names[int(commonest)]) if units.names else "")
    length, ends = run_lengths(readings), stay_ends(log)
    longest = np.nan_to_num(np.fmax.reduceat(readings.gaps(ends, to_end=False), readings.firsts))
    stopped_for = ends[readings.case[readings.lasts]] - readings.time[readings.lasts]
    lasts = np.quantile(stopped_for, USUAL) <= max(np.quantile(longest, USUAL), 2 * interval) + SUSTAINED
    texts = text_readings(readings)
    pairs = np.unique(readings.case[texts] * len(log.result.names) + log.result.codes[events[texts]])
    had = Counter(log.result.names[code] for code in (pairs % max(len(log.result.names), 1)).tolist())
    series = Series(
        interval,
        readings.unit,
        len(length),
        bool(lasts),
        float(np.median(length)),
        {},
        dict(had) if len(had) <= MAX_TEXTS else {},
    )
    for check in Check:
        extreme = np.fmax.reduceat(series.measure(readings, check, ends), readings.firsts)
        if (known := np.isfinite(extreme)).sum() >= MIN_CASES:
            series.checks[check] = _usual(readings, check, known, length[known], extreme[known])
    return series


def _usual(readings: Readings, check: Check, known: Mask, length: Floats, extreme: Floats) -> Usual:
    limit = float(np.quantile(extreme, USUAL, method="higher"))
    counts = limit, int((extreme <= limit).sum()), len(extreme)
    if check == Check.GAP:
        return Usual(*counts, SUSTAINED, Line.of(length, _scaled(extreme, SUSTAINED), MIN_GAP_SPREAD), None)
    numbers = readings.numbers[np.isfinite(readings.numbers)]
    low, middle, high = np.quantile(numbers, [0.05, 0.5, 0.95])
    is_skewed = check == Check.HIGH and low > 0 and high - middle > 1.5 * (middle - low)
    shift = 0.0 if is_skewed else None
    # A score or a dose may hardly ever vary. Its least step, or a tenth of its size, is then no news.
    distinct = np.unique(_scaled(numbers, shift))
    least = min(np.diff(distinct).min(initial=np.inf), 0.1 if is_skewed else abs(middle) / 10 or np.inf)
    min_spread = max(np.ptp(_scaled(np.array([low, high]), shift)) / 12, least if least < np.inf else 1)
    scaled, baseline = _scaled(extreme, shift), _scaled(sign(check) * readings.baselines[known], shift)
    has_own = np.isfinite(baseline)
    change = (
        Line.of(length[has_own], (scaled - baseline)[has_own], min_spread)
        if has_own.sum() >= MIN_CASES
        else None
    )
    return Usual(*counts, shift, Line.of(length, scaled, min_spread), change)


def _scaled(values: Floats, shift: float | None) -> Floats:
    return values if shift is None else np.log((values + shift).clip(1e-9))
