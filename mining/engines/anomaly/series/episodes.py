"""Finds the episodes that stand out in a log's series, weighs them, and words them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.flagging import STRONG
from mining.engines.anomaly.reasons import CaseReason
from mining.engines.anomaly.series.model import (
    Series,
    SeriesModel,
    Usual,
    run_lengths,
    stay_ends,
    text_readings,
)
from mining.engines.anomaly.series.rare_events import RARE, rarity_weight
from mining.engines.anomaly.series.readings import Check, Floats, Readings, in_a_row, sign
from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import SECOND
from mining.engines.words import duration, quoted

# The weights of some z-scores, on the scale of priorities. A log's ordinary extremes reach a z of about 3.5.
Z_SCORES, WEIGHTS = (2, 3, 5, 10, 100), (0, 2, STRONG, 11, 14)
MIN_WEIGHT = 2
MAX_NAMED = 6
_TITLES = {
    "sustained": "{a} unusually {direction}",
    "gap": "Gap in {a}",
    "text": "{a} with an unusual result",
    "rare": "{a}, which is rare",
}


Episodes = Mapping[int, list[CaseReason]]  # By case, the weightiest first.


class Episode(NamedTuple):
    """A stretch of one series that stands out, or a rare event beside it."""

    reason: CaseReason  # Its surprise is its weight.
    begin: int
    end: int


def title_of(activity: str, basis: str, direction: str) -> str:
    return _TITLES[basis].format(a=activity, direction=direction)


def weight_of(z: Floats) -> Floats:
    return np.interp(z, Z_SCORES, WEIGHTS)


def z_of(weight: float) -> float:
    return float(np.interp(weight, WEIGHTS, Z_SCORES))


def find_episodes(model: SeriesModel, log: EventLog) -> Episodes:
    """Return by case the furthest that each series went each way, if that stands out."""
    found, ends = defaultdict(list), stay_ends(log)
    for name, readings in model.readings(log):
        series = model.series[name]
        for check in series.checks:
            values = series.measure(readings, check, ends)
            extreme = np.fmax.reduceat(values, readings.firsts)
            weight = weight_of(series.z(check, run_lengths(readings), extreme, readings.baselines))
            for run in np.flatnonzero(weight > MIN_WEIGHT).tolist():
                first = readings.firsts[run]
                at = first + int(np.nanargmax(values[first : readings.lasts[run] + 1]))
                found[int(readings.case[at])].append(
                    episode_at(name, series, readings, check, at, values[at], weight[run])
                )
        weight = text_weights(series, readings)
        rare = np.flatnonzero(weight)
        for at in rare[np.diff(readings.case[rare], prepend=-1) > 0].tolist():
            found[int(readings.case[at])].append(rare_text_at(name, series, readings, at, weight[at]))
    for event, had, rarity in model.rarity.events(log):
        found[int(log.case_of_event[event])].append(_rare_event(log, event, had, model.rarity.cases, rarity))
    return {case: [it.reason for it in one_a_cause(own)] for case, own in sorted(found.items())}


def one_a_cause(episodes: Sequence[Episode]) -> list[Episode]:
    """Put the weightiest first. Gaps of several series at one time are one, which names the others."""
    ranked, kept = sorted(episodes, key=lambda it: (-it.reason.surprise, it.reason.title)), list[Episode]()
    while ranked:
        first, *ranked = ranked
        if same := [it for it in ranked if _is_same_gap(first, it)]:
            ranked = [it for it in ranked if it not in same]
            names = sorted(it.reason.activity for it in same)
            others = ", ".join(names[:MAX_NAMED]) + " and others" * (len(names) > MAX_NAMED)
            text = f"{first.reason.text} Also interrupted then: {others}."
            first = first._replace(reason=replace(first.reason, text=text))
        kept.append(first)
    return kept


def _is_same_gap(one: Episode, other: Episode) -> bool:
    shared = min(one.end, other.end) - max(one.begin, other.begin)
    are_gaps = one.reason.basis == other.reason.basis == "gap"
    return are_gaps and 2 * shared > min(one.end - one.begin, other.end - other.begin)


def episode_at(
    name: str, series: Series, readings: Readings, check: Check, at: int, value: float, weight: float
) -> Episode:
    """Word the gap that begins at a reading, or the level that is held up to it."""
    usual, is_gap = series.checks[check], check == Check.GAP
    fact, chosen = (
        _gap(name, readings, at, value) if is_gap else _level(name, usual, readings, check, at, value)
    )
    bound, size = sign(check) * usual.limit + 0, in_a_row(series.interval)
    if is_gap:
        never = f"went more than {duration(bound)} without it"
    else:
        side = "above" if check == Check.HIGH else "below"
        never = f"had {f'{size} readings in a row' if size > 1 else 'it'} {side} {bound:.7g}"
    basis, direction = ("gap", "") if is_gap else ("sustained", check.name.lower())
    reason = CaseReason(
        "late" if is_gap else "result",
        name,
        _places(readings, chosen),
        title_of(name, basis, direction),
        f"{fact}. Of {usual.cases:,} patients who had it, {usual.within:,} never {never}.",
        basis,
        usual.within,
        usual.cases,
        bound=bound / SECOND if is_gap else bound,
        surprise=round(float(weight), 3),
        direction=direction,
    )
    begin = int(readings.time[min(chosen)])
    return Episode(reason, begin, begin + int(value) if is_gap else int(readings.time[max(chosen)]))


def _gap(name: str, readings: Readings, at: int, gap: float) -> tuple[str, list[int]]:
    fact = f"No {name} for {duration(gap)}{_when(readings.log, readings.events[at], 'from ')}"
    around = [at, min(at + 1, readings.lasts[readings.run[at]])]
    return f"{fact}. It usually comes every {duration(readings.interval)}", around


def _level(
    name: str, usual: Usual, readings: Readings, check: Check, at: int, level: float
) -> tuple[str, list[int]]:
    """Tell the stretch around a reading that is nearer to its level than to the usual limit."""
    begin, end = readings.firsts[readings.run[at]], readings.lasts[readings.run[at]] + 1
    own, time, log = sign(check) * readings.numbers[begin:end], readings.time[begin:end], readings.log
    is_beyond = own >= (level + usual.limit) / 2
    stretch = np.cumsum(~is_beyond | ~readings.continues[begin:end])
    inside = np.flatnonzero(is_beyond & (stretch == stretch[at - begin]))
    first, last, least, peak = (inside[it] for it in (0, -1, own[inside].argmin(), own[inside].argmax()))
    events, is_high = readings.events[begin:end], check == Check.HIGH
    if first == last:
        return f"{name} was {log.result[events[peak]]}{_when(log, events[peak])}", [at]
    fact = f"{name} stayed at {log.result[events[least]]} or {'more' if is_high else 'less'}"
    fact += f" for {duration(time[last] - time[first])}{_when(log, events[first], 'from ')}"
    if own[peak] > own[least]:
        fact += f", and {'rose' if is_high else 'fell'} to {log.result[events[peak]]}"
    return fact, [begin + it for it in (peak, first, last)]


def text_weights(series: Series, readings: Readings) -> Floats:
    """Weigh the readings whose result is a text that hardly any patient had. The others have 0."""
    weights, results, most = np.zeros(len(readings.events)), readings.log.result, RARE * series.cases
    if series.texts:
        texts = text_readings(readings)
        codes, code = np.unique(results.codes[readings.events[texts]], return_inverse=True)
        is_rare = np.array([series.texts.get(results.names[it], 0) <= most for it in codes], bool)[code]
        weights[texts[is_rare]] = rarity_weight(
            sum(it for it in series.texts.values() if it <= most), series.cases
        )
    return weights


def rare_text_at(name: str, series: Series, readings: Readings, at: int, weight: float) -> Episode:
    result, time = readings.log.result[readings.events[at]], int(readings.time[at])
    count = series.texts.get(result, 0)
    text = (
        f"{name} was {quoted(result)}{_when(readings.log, readings.events[at])}. "
        f"Of {series.cases:,} patients who had it, {count or 'none'} ever had that result."
    )
    title, places = title_of(name, "text", ""), _places(readings, [at])
    reason = CaseReason("result", name, places, title, text, "text", count, series.cases)
    return Episode(replace(reason, surprise=round(float(weight), 3)), time, time)


def _rare_event(log: EventLog, event: int, had: int, cases: int, weight: float) -> Episode:
    name, time, place = (
        log.activity[event],
        int(log.start[event]),
        event - log.offsets[log.case_of_event[event]],
    )
    text = f"{name}{_when(log, event)}. {f'Only {had:,}' if had else 'None'} of {cases:,} patients had it."
    reason = CaseReason(
        "unexpected", name, (int(place),), title_of(name, "rare", ""), text, "rare", had, cases
    )
    return Episode(replace(reason, surprise=round(weight, 3)), time, time)


def _when(log: EventLog, event: int, word: str = "") -> str:
    return f", {word}{duration(log.elapsed[event])} into the case" if log.elapsed[event] else ""


def _places(readings: Readings, chosen: Sequence[int]) -> tuple[int, ...]:
    begin = readings.log.offsets[readings.case[chosen[0]]]
    return tuple(dict.fromkeys(int(readings.events[at] - begin) for at in chosen))
