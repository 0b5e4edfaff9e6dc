"""Cases encoded for a model: its codes for names, and the details that it measures of each event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel
from mining.engines.logs.elapsed_times import between_starts, durations, since_first
from mining.engines.logs.event_log import NO_END, NO_VALUE, EventLog, TextColumn
from mining.engines.logs.free_text import HIDDEN
from mining.engines.logs.measurements import unit_key
from mining.engines.logs.usual_order import in_usual_order, usual_pairs
from mining.engines.spans import spans
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Mask = NDArray[np.bool_]

BATCH_EVENTS = 50_000
DETAILS = ("wait", "apart", "elapsed", "duration", "number", "result", "resource")
WAIT, APART, ELAPSED, DURATION, NUMBER, RESULT, RESOURCE = range(len(DETAILS))
Scales = NDArray[np.uint8]
IN_DAYS, OTHER_UNIT = 1, 255
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class ReferenceNames:
    """The names in the reference log. A name that it lacks gets the code after the last."""

    activities: list[str]
    results: list[str]  # Only those that are not numbers.
    resources: list[str]
    units: dict[str, list[str]] = field(default_factory=dict)  # Of each activity's results, by `unit_key`.
    usual_pairs: Sequence[Sequence[str]] = ()  # Where in its day an event with only a date is put.
    counts_days_apart: bool = False  # Whether it has times of day, with which whole days are not compared.
    firsts: Sequence[str] = ()  # Activities of which only each case's first event is a step.
    untimed: Sequence[str] = ()  # Activities whose times only tell how long the stay was.

    @classmethod
    def of(cls, log: EventLog) -> "ReferenceNames":
        activities, results, resources = (
            list(it.compact().names) for it in (log.activity, _text_results(log), log.resource)
        )
        units: dict[str, list[str]] = {}
        for activity, unit in _units_in_use(log)[0]:
            units.setdefault(activity, []).append(unit)
        return cls(activities, results, resources, units, usual_pairs(log), not log.has_dates_alone)

    def scale_of(self, activity: str, unit: str) -> int:
        """Return 0 for an activity's only unit, which bare numbers share, and else a number for each unit."""
        known = self.units.get(activity, [])
        return (
            0 if known == [unit] else min(known.index(unit) + 1, OTHER_UNIT) if unit in known else OTHER_UNIT
        )


@dataclass(frozen=True, eq=False)
class EncodedLog:
    """A log in a model's codes, with the details of each event. Its dates are in their usual order."""

    names: ReferenceNames
    offsets: Ints
    activity: Ints
    elapsed: Ints
    details: Floats32  # [event, detail]: seconds, a result, or the code of a name. NaN where there is none.
    scales: Scales  # [event, detail]: values are compared only on one scale, such as a unit or whole days.

    @classmethod
    def of(cls, log: EventLog, names: ReferenceNames) -> "EncodedLog":
        log = in_usual_order(log, names.usual_pairs)[0]
        offsets, activity = log.offsets.copy(), _recoded(log.activity, names.activities)
        details = np.full((log.event_count, len(DETAILS)), np.nan, np.float32)
        details[:, NUMBER] = log.result_numbers.clip(-_LARGEST, _LARGEST)
        duration = np.where(log.end == NO_END, NO_VALUE, log.finish - log.start)
        # Where free text was withheld from the reference log, a text that it lacks is judged as more of that.
        coded = (
            _recoded(_text_results(log), names.results, HIDDEN),
            _recoded(log.resource, names.resources, HIDDEN),
        )
        _measure(offsets, activity, len(names.activities) + 1, log.elapsed, duration, *coded, details)
        del duration, coded
        scales = np.zeros(details.shape, np.uint8)
        pairs, events, pair = _units_in_use(log)
        scales[events, NUMBER] = np.array([names.scale_of(*it) for it in pairs], np.uint8)[pair]
        if log.has_dates:
            _measure_in_days(log, details, scales if names.counts_days_apart else scales.copy())
        if not log.has_times:
            details[:, [WAIT, APART, DURATION]] = np.nan
            details[:, ELAPSED] *= 0
        if names.untimed:
            untimed = np.flatnonzero(
                np.array([it in names.untimed for it in log.activity.names])[log.activity.codes]
            )
            details[untimed[:, None], [WAIT, APART]] = np.nan
            details[untimed, ELAPSED] *= 0
        return cls(names, offsets, activity, log.elapsed, details, scales)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def case_of_event(self) -> Ints:
        return np.repeat(np.arange(self.case_count), self.lengths)

    @property
    def case_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def is_first(self) -> Mask:
        """Return whether each event is the first of its activity in its case."""
        return ~np.isnan(self.details[:, ELAPSED])

    def take(self, cases: Ints) -> "EncodedLog":
        begins = self.offsets[cases]
        lengths = self.offsets[cases + 1] - begins
        offsets, events = np.append(0, np.cumsum(lengths)), spans(begins, lengths)
        columns: list[NDArray[Any]] = [self.activity, self.elapsed, self.details, self.scales]
        return EncodedLog(self.names, offsets, *(column.take(events, axis=0) for column in columns))

    def batches(self, cases: Ints) -> Iterator[Ints]:
        """Split these cases into batches that need little memory."""
        batch = np.cumsum(self.lengths[cases]) // BATCH_EVENTS
        return filter(len, np.split(cases, np.flatnonzero(np.diff(batch)) + 1))

    def content_order(self, seed: int) -> tuple[Ints, Ints]:
        """Return the cases in an order that their content decides, and the first case equal to each.

        Cases with the same activities stand together, so that folds get even shares of them.
        """
        variant, content = np.empty((2, self.case_count), np.uint64)
        bits = self.details.view(np.int32)
        _hash(self.offsets, self.activity, self.elapsed, bits, seed, variant, content)
        order = np.lexsort((content, variant))
        is_new = np.append(True, np.diff(content[order]) != 0)
        equal = np.empty_like(order)
        equal[order] = order[is_new][np.cumsum(is_new) - 1]
        return order, equal


def _text_results(log: EventLog) -> TextColumn:
    return TextColumn(np.where(np.isnan(log.result_numbers), log.result.codes, NO_VALUE), log.result.names)


def _units_in_use(log: EventLog) -> tuple[list[tuple[str, str]], Ints, Ints]:
    """Return the pairs of an activity and a unit, the events that have a unit, and the pair of each."""
    of_name, spellings = log.result.measurements.unit_codes()
    events = np.flatnonzero(of_name[log.result.codes] if len(spellings) > 1 else [])
    keys = log.activity.codes[events] * np.int64(len(spellings)) + of_name[log.result.codes[events]]
    distinct, pair = np.unique(keys, return_inverse=True)
    codes = (divmod(key, len(spellings)) for key in distinct.tolist())
    return (
        [(log.activity.names[activity], unit_key(spellings[unit])) for activity, unit in codes],
        events,
        pair,
    )


def _measure_in_days(log: EventLog, details: Floats32, scales: Scales) -> None:
    """Replace each time that was measured from or to a date."""
    events = np.arange(log.event_count)
    waited = between_starts(log, events - 1, events)
    is_apart = waited._replace(values=(waited.values > 0) * SECOND)
    for detail, times in ((APART, is_apart), (ELAPSED, since_first(log)), (DURATION, durations(log))):
        rows = times.in_days & ~np.isnan(details[:, detail])
        details[rows, detail], scales[rows, detail] = times.values[rows] / SECOND, IN_DAYS
    rows = scales[:, APART] == IN_DAYS
    details[rows, WAIT] = np.where(waited.values[rows] > 0, waited.values[rows] / SECOND, np.nan)
    scales[rows, WAIT] = IN_DAYS


def _recoded(column: TextColumn, names: Sequence[str], unknown_as: str = "") -> Ints:
    code_of = {name: code for code, name in enumerate(names)}
    unknown = code_of.get(unknown_as, len(names))
    return np.array([*(code_of.get(name, unknown) for name in column.names), NO_VALUE])[column.codes]


@kernel
def _measure(
    offsets: Ints,
    activity: Ints,
    activities: int,
    elapsed: Ints,
    duration: Ints,
    result: Ints,
    resource: Ints,
    details: Floats32,
) -> None:
    last_case = np.full(activities, -1)
    for case in range(len(offsets) - 1):
        for event in range(offsets[case], offsets[case + 1]):
            if event > offsets[case]:
                wait = elapsed[event] - elapsed[event - 1]
                details[event, APART] = wait > 0
                if wait > 0:
                    details[event, WAIT] = _round_up(wait)
            if last_case[activity[event]] != case:
                last_case[activity[event]] = case
                details[event, ELAPSED] = _round_up(elapsed[event])
            if duration[event] != NO_VALUE:
                details[event, DURATION] = _round_up(duration[event])
            if result[event] != NO_VALUE:
                details[event, RESULT] = result[event]
            if resource[event] != NO_VALUE:
                details[event, RESOURCE] = resource[event]


@kernel
def _round_up(time: int) -> float:
    """Return a time in seconds, rounded up to what a sentence can say. This also keeps the counts few."""
    unit = SECOND if time <= MINUTE else MINUTE if time <= DAY else HOUR if time <= 100 * DAY else DAY
    return float(np.ceil(time / unit) * unit / SECOND)


@kernel
def _hash(
    offsets: Ints,
    activity: Ints,
    elapsed: Ints,
    details: NDArray[np.int32],
    seed: int,
    variant: NDArray[np.uint64],
    content: NDArray[np.uint64],
) -> None:
    for case in range(len(offsets) - 1):
        steps = rest = np.uint64(seed)
        for event in range(offsets[case], offsets[case + 1]):
            steps = _mixed(steps, activity[event])
            rest = _mixed(rest, elapsed[event])
            for detail in range(DURATION, details.shape[1]):
                rest = _mixed(rest, details[event, detail])
        variant[case], content[case] = steps, steps ^ rest


@kernel
def _mixed(so_far: np.uint64, value: int) -> np.uint64:
    product = (so_far + np.uint64(value) + np.uint64(1)) * np.uint64(0xBF58476D1CE4E5B9)
    return product ^ (product >> np.uint64(29))
