"""Alerts on series, such as vital signs, from their latest readings alone.

What is said of a moment rests only on a short stretch before it, so its cost does not grow with the stay.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.series import episodes
from mining.engines.anomaly.series.episodes import Episode
from mining.engines.anomaly.series.model import Series, SeriesModel, log_length
from mining.engines.anomaly.series.readings import MAX_STRETCH, Check, Floats, Readings, in_a_row
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.series import MIN_READINGS
from mining.engines.monitoring.causes import Cause
from mining.engines.time_units import HOUR

MIN_CALM = HOUR  # An episode is over once the series has been ordinary for this long, or for two readings.


class SeriesFindings(NamedTuple):
    causes: list[Cause] = []  # Those that hold.
    ended: list[Cause] = []
    going_on: set[str] = set()  # The titles of episodes that began before the readings that were judged.
    next_look: int | None = None


def look_back(series: Series | None) -> int:
    """Return how far back the readings go that decide what is said of a moment."""
    return _calm(series) + MAX_STRETCH * in_a_row(series.interval) * series.interval if series else 0


def peaks(model: SeriesModel, log: EventLog) -> Floats:
    """Return the highest weight that each finished case had."""
    found, ends = np.zeros(log.case_count), log.start[log.offsets[1:] - 1]
    for name, readings in model.readings(log):
        series = model.series[name]
        weights = [weight for _, _, weight in _levels(series, readings)]
        if Check.GAP in series.checks:
            weights.append(_weigh(series, readings, Check.GAP, series.measure(readings, Check.GAP, ends)))
        np.maximum.at(found, readings.case, np.max(weights, axis=0))
    return found


def judge(
    model: SeriesModel, log: EventLog, threshold: float, since: int, until: int, is_closed: bool
) -> SeriesFindings:
    """Judge a log of one case, whose readings may be incomplete until `look_back` before `since`."""
    causes, ended, going_on, gaps = list[Cause](), list[Cause](), set[str](), list[tuple[int, Episode]]()
    for name, readings in model.readings(log):
        series, time = model.series[name], readings.time
        for check, levels, weight in _levels(series, readings):
            if not len(out := np.flatnonzero(weight > threshold)):
                continue
            onsets = out[np.diff(time[out], prepend=time[out[0]] - 2 * _calm(series)) > _calm(series)]
            holds = not is_closed and time[-1] - time[out[-1]] <= _calm(series)
            for at in onsets[(time[onsets] >= since) | (onsets == onsets[-1])].tolist():
                cause = _level_cause(name, series, readings, check, at, levels[at])
                if time[at] >= since:
                    (causes if holds and at == onsets[-1] else ended).append(cause)
                elif holds:
                    going_on.add(cause.title)
        gaps += _gaps(name, series, readings, threshold, since, until)
    # Of several series that stop together, the first to be missed speaks for all.
    passed = sorted((it for it in gaps if it[0] < it[1].end), key=lambda it: (it[0], it[1].reason.title))
    for place, (deadline, gap) in enumerate(passed):
        is_told = any(deadline < earlier.end and gap.begin < missed for missed, earlier in passed[:place])
        if gap.end >= since and not is_told:
            (causes if gap.end == until and not is_closed else ended).append(_cause(gap, deadline))
    ahead = [deadline + 1 for deadline, gap in gaps if deadline >= gap.end and not is_closed]
    return SeriesFindings(causes, ended, going_on, min(ahead, default=None))


def _calm(series: Series) -> int:
    return max(MIN_CALM, 2 * series.interval)


def _levels(series: Series, readings: Readings) -> Iterator[tuple[Check | None, Floats, Floats]]:
    """Yield each check with its level and its weight at each reading. Rare texts come with no check."""
    weight = episodes.text_weights(series, readings)
    yield None, weight, weight
    for check in sorted(series.checks.keys() - {Check.GAP}):
        levels = readings.levels(check)
        yield check, levels, _weigh(series, readings, check, levels)


def _weigh(series: Series, readings: Readings, check: Check, values: Floats) -> Floats:
    # A patient's own level is not known until their first readings are in.
    is_known = np.arange(len(values)) - readings.firsts[readings.run] >= MIN_READINGS
    baseline = np.where(is_known, readings.baselines[readings.run], np.nan)
    return episodes.weight_of(series.z(check, _lengths(readings), values, baseline))


def _lengths(readings: Readings) -> Floats:
    return log_length(readings, readings.time, readings.time[readings.firsts[readings.run]])


def _level_cause(
    name: str, series: Series, readings: Readings, check: Check | None, at: int, level: float
) -> Cause:
    """Word an episode by the readings that began it, so that later ones do not change its words."""
    if check is None:
        return _cause(episodes.rare_text_at(name, series, readings, at, 0), int(readings.time[at]))
    size = in_a_row(series.interval)
    first = replace(readings, events=readings.events[at - size + 1 : at + 1])
    return _cause(episodes.episode_at(name, series, first, check, size - 1, level, 0), int(readings.time[at]))


def _gaps(
    name: str, series: Series, readings: Readings, threshold: float, since: int, until: int
) -> Iterator[tuple[int, Episode]]:
    """Yield the gaps that are too long, and the present one, each with the time at which it becomes so."""
    if Check.GAP not in series.checks:
        return
    allowed, time = series.longest_gap(_lengths(readings), episodes.z_of(threshold)), readings.time
    ends = np.append(time[1:], until)
    chosen = (ends - time > allowed) & (ends > min(since, time[-1]) - look_back(series))
    chosen[-1] = series.lasts
    for at in np.flatnonzero(chosen).tolist():
        alone = replace(readings, events=readings.events[at : at + 1])
        gap = episodes.episode_at(name, series, alone, Check.GAP, 0, allowed[at], 0)
        yield gap.end, gap._replace(end=int(ends[at]))


def _cause(episode: Episode, since: int) -> Cause:
    reason = episode.reason
    return Cause("series", reason.title, reason.text, episode.begin, since, reason.events)
