"""Makes items of results and delays, such as "Lactate of 4 or more". They stand beside their activity's own.

Limits come from the whole log, and never from how a group differs, so they cost a test nothing.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.criteria.cases import Integers, Mask
from mining.engines.logs.activities.settings import ReferenceRange
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.logs.free_text import HIDDEN
from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.on_logs.groups import spelled
from mining.engines.patterns.sequences import Item
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.engines.words import duration, quoted

MIN_VALUES = 30  # With fewer, a log cannot say what is high or late.
MAX_CATEGORIES = 8
MAX_TIMED_ACTIVITIES = 30
USUALLY = 0.85
# The quantiles between which a round limit is sought.
_LOW, _HIGH, _VERY_HIGH = (0.04, 0.16), (0.65, 0.85), (0.9, 0.97)
_PROMPT, _LATE = (0.12, 0.35), (0.65, 0.9)
_ROUND_TIMES = [
    *(MINUTE * np.array([5, 10, 15, 20, 30, 45])),
    *(HOUR * np.array([1, 2, 3, 4, 6, 8, 12])),
    *(DAY * np.array([1, 2, 3, 4, 5, 7, 10, 14, 21, 28, 42, 60, 90, 180, 365])),
]
_WORDS = {">=": "of {} or more", ">": "above {}", "<": "under {}", "<=": "of {} or less"}
_LIMIT = re.compile(r"\s*(.+?)\s*(>=|<=|>|<)\s*(-?[0-9]{1,7}(?:\.[0-9]+)?)\s*(?:[,;]|$)")

Floats = NDArray[np.float64]


class Derived(NamedTuple):
    item: Item
    events: Integers


class Limit(NamedTuple):
    sign: str
    value: float
    remark: str = ""


def activity_item(name: str) -> Item:
    return Item(name, term := terms.string(name), name, frozenset({term}))


def read_limits(text: str, activities: Sequence[str]) -> dict[str, list[Limit]]:
    """Read limits such as "Lactate >= 4, Sodium < 130"."""
    limits: dict[str, list[Limit]] = {}
    text = text.replace("≥", ">=").replace("≤", "<=").strip()
    while text:
        if not (found := _LIMIT.match(text)) or re.match(r"\d+\s*($|[,;])", text[found.end() :]):
            raise InvalidParameter(
                "result_limits", f"{quoted(text)} is not a limit. Write it like “Lactate >= 2.5”."
            )
        name = spelled(activities, found[1], "activity", "result_limits")
        limits.setdefault(name, []).append(Limit(found[2], float(found[3])))
        text = text[found.end() :]
    return limits


def result_items(
    log: EventLog,
    ranges: Mapping[str, ReferenceRange],
    given: Mapping[str, Sequence[Limit]],
    *,
    all_tests: bool,
) -> Iterator[Derived]:
    """Yield items for the `given` limits, and with `all_tests` for every other activity that has results."""
    rows = np.flatnonzero(log.result.codes != NO_VALUE)
    rows = rows[np.argsort(log.activity.codes[rows], kind="stable")]
    read, is_comparable = log.result.measurements, log.in_commonest_unit & ~np.isnan(log.result_numbers)
    done = np.bincount(log.activity.codes)
    for events in np.split(rows, np.flatnonzero(np.diff(log.activity.codes[rows])) + 1) if len(rows) else []:
        name, numbers = log.activity[events[0]], events[is_comparable[events]]
        if all_tests:
            yield from _categories(
                log, name, events[np.isnan(log.result_numbers[events])], done[log.activity.codes[events[0]]]
            )
        if not len(numbers) or not (all_tests or name in given):
            continue
        low, high = read.low[log.result.codes[numbers]], read.high[log.result.codes[numbers]]
        unit = log.result_units[numbers[0]]
        # Each case's first result, since the sickest have the most repeats and would set the limits.
        firsts = numbers[np.diff(log.case_of_event[numbers], prepend=-1) > 0]
        values = log.result_numbers[firsts if len(firsts) >= MIN_VALUES else numbers]
        normal = ranges[name] if name in ranges and ranges[name].applies_to(unit) else None
        for sign, value, remark in given.get(name) or _limits(values, normal):
            # A bound such as "<5" counts only if all that it allows is past the limit.
            is_past = {">=": low >= value, ">": low > value, "<": high < value, "<=": high <= value}[sign]
            amount = f"{value:.10g} {unit}".rstrip()
            yield Derived(_item("result", name, f" {_WORDS[sign].format(amount)}{remark}"), numbers[is_past])


def _categories(log: EventLog, name: str, events: Integers, done: int) -> Iterator[Derived]:
    codes, counts = np.unique(log.result.codes[events], return_counts=True)
    for code in codes[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]].tolist():
        own, text = events[log.result.codes[events] == code], log.result.names[code]
        if 1 < len(own) < done and text != HIDDEN:
            yield Derived(_item("result", name, f": {text}"), own)


def _limits(values: Floats, normal: ReferenceRange | None) -> list[Limit]:
    """Return the limits of the reference range, and round ones at the ends of the log's own results."""
    limits, ceiling = [], -math.inf
    if normal and normal.low is not None:
        limits.append(Limit("<", normal.low, " (low)"))
    if normal and normal.high is not None:
        limits.append(Limit(">", normal.high, " (high)"))
    if normal:  # The log's own add only what lies well above the range.
        ceiling = math.inf if normal.high is None else normal.high + abs(normal.high) / 4
    if len(values) < MIN_VALUES or values.min() == values.max():
        return limits
    distinct, counts = np.unique(values, return_counts=True)
    below = (np.cumsum(counts) - counts) / len(values)
    for sign, band in (("<", _LOW), (">=", _HIGH), (">=", _VERY_HIGH)):
        # Of a score with few values, the nearest one that splits them will do.
        first, last = np.searchsorted(below, band).clip(1, len(distinct) - 1)
        if sign == "<" and (normal or below[first] > 0.5):
            continue
        value = _roundest(float(distinct[first]), float(distinct[max(first, last - 1)]))
        if value > ceiling:
            limits.append(Limit(sign, value))
    return list(dict.fromkeys(limits))


def _roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits from `low` to `high`, and of those the most central."""
    for digits in range(-8, 9):
        if low <= (value := round(float(low + high) / 2, digits)) <= high:
            return value + 0.0
    return float(high)


def delay_items(log: EventLog, is_date: Mask) -> Iterator[Derived]:
    """Yield items for the first time of a common activity, if it came soon or late.

    Time runs from the nearest step that is done once in a case and usually comes before it.
    """
    if not log.has_times:
        return
    count = len(log.activity.names)
    pairs, rows = np.unique(log.case_of_event * count + log.activity.codes, return_index=True)
    case, activity = np.divmod(pairs, count)
    cases = np.bincount(activity, minlength=count)
    common = [
        it for it in np.argsort(-cases, kind="stable")[:MAX_TIMED_ACTIVITIES] if cases[it] >= MIN_VALUES
    ]
    first = {code: np.full(log.case_count, -1) for code in common}
    for code, events in first.items():
        events[case[activity == code]] = rows[activity == code]
    is_once = np.bincount(log.activity.codes, minlength=count) <= 1.5 * cases
    start, finish = (
        (log.start_days * DAY, log.finish_days * DAY) if is_date.all() else (log.start, log.finish)
    )
    is_known = ~is_date | is_date.all()  # Between a date and a time, the hours are not.
    for code in common:
        options = []
        for other in (it for it in common if is_once[it] and it != code):
            later, earlier = first[code], first[other]
            follows = (later >= 0) & (earlier >= 0) & (start[later] > start[earlier])
            timed = follows & is_known[later] & is_known[earlier]
            if follows.sum() >= USUALLY * cases[code] and timed.sum() >= MIN_VALUES:
                waits = np.maximum(start[later[timed]] - finish[earlier[timed]], 0)
                options.append((float(np.median(waits)), other, later[timed], waits))
        if options := [it for it in options if np.quantile(it[3], _LATE[1]) >= _ROUND_TIMES[0]]:
            _, other, events, waits = min(options, key=lambda it: it[:2])
            name, since = log.activity.names[code], log.activity.names[other]
            if limit := _round_time(waits, _PROMPT):
                yield Derived(
                    _item("delay", name, f" within {duration(limit)} of {since}"), events[waits <= limit]
                )
            if limit := _round_time(waits, _LATE):
                yield Derived(
                    _item("delay", name, f" over {duration(limit)} after {since}"), events[waits > limit]
                )


def _round_time(waits: Integers, band: tuple[float, float]) -> int:
    """Return the round time within which a share of the waits lie that is nearest the band's middle, or 0."""
    shares = np.searchsorted(np.sort(waits), _ROUND_TIMES, "right") / len(waits)
    best = int(np.abs(shares - sum(band) / 2).argmin())
    return int(_ROUND_TIMES[best]) if band[0] <= shares[best] <= band[1] else 0


def _item(kind: str, activity: str, detail: str) -> Item:
    own = terms.string(activity)
    term = f"{kind}({own},{terms.string(detail.removeprefix(':').strip())})"
    return Item(activity + detail, term, activity + detail, frozenset({own, term}))
