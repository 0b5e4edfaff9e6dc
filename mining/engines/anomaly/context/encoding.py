"""Cases encoded for a model: its codes for names, and the details that it measures of each event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.kernels import kernel
from mining.engines.logs.event_log import NO_END, NO_VALUE, EventLog, TextColumn
from mining.engines.logs.free_text import HIDDEN
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Mask = NDArray[np.bool_]

BATCH_EVENTS = 50_000
DETAILS = ("wait", "apart", "elapsed", "duration", "number", "result", "resource")
WAIT, APART, ELAPSED, DURATION, NUMBER, RESULT, RESOURCE = range(len(DETAILS))
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class ReferenceNames:
    """The names in the reference log. A name that it lacks gets the code after the last."""

    activities: list[str]
    results: list[str]  # Only those that are not numbers.
    resources: list[str]

    @classmethod
    def of(cls, log: EventLog) -> "ReferenceNames":
        return cls(*(list(it.compact().names) for it in (log.activity, _text_results(log), log.resource)))


@dataclass(frozen=True, eq=False)
class EncodedLog:
    """A log in a model's codes, with the details of each event."""

    names: ReferenceNames
    offsets: Ints
    activity: Ints
    elapsed: Ints
    details: Floats32  # [event, detail]: seconds, a result, or the code of a name. NaN where there is none.

    @classmethod
    def of(cls, log: EventLog, names: ReferenceNames) -> "EncodedLog":
        offsets, activity = log.offsets.copy(), _recoded(log.activity, names.activities)
        details = np.full((log.event_count, len(DETAILS)), np.nan, np.float32)
        details[:, NUMBER] = log.result.numbers.clip(-_LARGEST, _LARGEST)
        duration = np.where(log.end == NO_END, NO_VALUE, log.finish - log.start)
        # Where free text was withheld from the reference log, a text that it lacks is judged as more of that.
        coded = (
            _recoded(_text_results(log), names.results, HIDDEN),
            _recoded(log.resource, names.resources, HIDDEN),
        )
        _measure(offsets, activity, len(names.activities) + 1, log.elapsed, duration, *coded, details)
        return cls(names, offsets, activity, log.elapsed, details)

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
        offsets = np.append(0, np.cumsum(lengths))
        events = np.arange(offsets[-1]) + np.repeat(begins - offsets[:-1], lengths)
        columns = (column.take(events, axis=0) for column in (self.activity, self.elapsed, self.details))
        return EncodedLog(self.names, offsets, *columns)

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
    return TextColumn(np.where(np.isnan(log.result.numbers), log.result.codes, NO_VALUE), log.result.names)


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
