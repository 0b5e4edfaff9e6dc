"""Plants synthetic anomalies in any log, one a case, and says where each one is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import NO_END, NO_VALUE, EventLog, TextColumn
from mining.engines.time_units import MINUTE


@dataclass(frozen=True)
class Plant:
    case: int
    kind: str
    activity: str  # What was skipped, added, moved or changed.
    events: tuple[int, ...]  # Positions in the corrupted case; for a skip, the events on either side.


@dataclass(frozen=True)
class PlantedLog:
    log: EventLog
    plants: list[Plant]

    @property
    def anomalous(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(self.log.case_count), [planted.case for planted in self.plants])


class _Editor:
    """Edits copies of a log's columns. An edit gives the events at its spot, or none if it does not apply."""

    def __init__(self, log: EventLog, random: np.random.Generator) -> None:
        self.log, self.random = log, random
        self.start = log.start.copy()
        self.resource = log.resource.codes.copy()
        self.result_text: dict[int, str] = {}
        self.removed: list[int] = []
        self.added: list[tuple[int, int, int]] = []  # The event copied, its new case and its start.
        self.resources = np.setdiff1d(log.resource.codes, [NO_VALUE])

    def skip(self, events: range) -> list[int]:
        if len(events) < 3:
            return []
        event = self._any(events[1:-1])
        self.removed.append(event)
        return [event, event - 1, event + 1]

    def insert(self, events: range) -> list[int]:
        """Insert any activity of the log, as likely as any other, between two events."""
        if len(events) < 2:
            return []
        activity = self.log.activity.codes
        pool = self.random.integers(0, self.log.event_count, 2000)
        copied = self._any(pool[np.unique(activity[pool], return_index=True)[1]])
        return self._add(copied, self._any(events[:-1]))

    def repeat(self, events: range) -> list[int]:
        event = self._any(events)
        return [*self._add(event, event), event]

    def swap(self, events: range) -> list[int]:
        activity = self.log.activity.codes
        pairs = [event for event in self._after_a_wait(events) if activity[event] != activity[event - 1]]
        if not pairs:
            return []
        event = self._any(pairs)
        self.start[[event - 1, event]] = self.start[[event, event - 1]]
        return [event, event - 1]

    def early(self, events: range) -> list[int]:
        """Move one event from the second half of the case to its first quarter."""
        if len(events) < 4:
            return []
        event = self._any(events[len(events) // 2 :])
        moved = self._just_after(self._any(events[: len(events) // 4]))
        if moved >= self.start[event - 1]:
            return []
        self.start[event] = moved
        return [event]

    def late(self, events: range) -> list[int]:
        """Make one wait 10 to 30 times as long, and move all that follows with it."""
        waits = self._after_a_wait(events)
        if not waits:
            return []
        event = self._any(waits)
        delay = (self.start[event] - self.start[event - 1]) * self.random.integers(9, 30)
        self.start[event : events.stop] += delay
        return [index for index in range(event, events.stop) if self.start[index] == self.start[event]]

    def result(self, events: range) -> list[int]:
        """Slip a result's decimal point."""
        numbers = self.log.result_numbers
        measured = [event for event in events if abs(numbers[event]) > 0]
        if not measured:
            return []
        event = self._any(measured)
        self.result_text[event] = f"{numbers[event] * 10:g}"
        return [event]

    def wrong_resource(self, events: range) -> list[int]:
        staffed = [event for event in events if self.resource[event] != NO_VALUE]
        if not staffed or len(self.resources) < 2:
            return []
        event = self._any(staffed)
        self.resource[event] = self._any(self.resources[self.resources != self.resource[event]])
        return [event]

    def _any(self, choices: Sequence[int] | NDArray[np.integer]) -> int:
        return int(choices[int(self.random.integers(len(choices)))])

    def _after_a_wait(self, events: range) -> list[int]:
        return [event for event in events[1:] if self.start[event] > self.start[event - 1]]

    def _just_after(self, event: int) -> int:
        last = self.log.offsets[self.log.case_of_event[event] + 1] - 1
        wait = MINUTE if event == last else (self.log.start[event + 1] - self.log.start[event]) // 2
        return int(self.log.start[event] + wait)

    def _add(self, copied: int, after: int) -> list[int]:
        self.added.append((copied, self.log.case_of_event[after], self._just_after(after)))
        return [self.log.event_count + len(self.added) - 1]

    def finished(self, spots: dict[int, tuple[str, list[int]]]) -> PlantedLog:
        log = self.log
        copied, added_case, added_start = np.array(self.added, np.int64).reshape(-1, 3).T
        source = np.concatenate([np.arange(log.event_count), copied])
        case = np.concatenate([log.case_of_event, added_case])
        start = np.concatenate([self.start, added_start])
        end = np.where(log.end[source] == NO_END, NO_END, start + (log.finish - log.start)[source])
        texts = TextColumn.of([*log.result.names, *self.result_text.values(), ""])
        result = texts.codes[log.result.codes[source]]
        result[list(self.result_text)] = texts.codes[len(log.result.names) : -1]
        resource = np.concatenate([self.resource, log.resource.codes[copied]])
        activity = log.activity.take(source)

        order = np.lexsort((resource, result, end, activity.codes, start, case))
        order = order[~np.isin(order, self.removed)]
        offsets = np.searchsorted(case[order], np.arange(log.case_count + 1))
        position = np.full(len(source), -1)
        position[order] = np.arange(len(order)) - offsets[case[order]]
        corrupted = replace(
            log,
            offsets=offsets,
            activity=activity.take(order),
            start=start[order],
            end=end[order],
            result=TextColumn(result[order], texts.names),
            resource=TextColumn(resource[order], log.resource.names),
            event_attributes={name: it.take(source[order]) for name, it in log.event_attributes.items()},
            precision=None if log.precision is None else log.precision[source[order]],
        )
        plants = [
            Plant(index, kind, activity[spot[0]], tuple(sorted(set(position[spot].tolist()) - {-1})))
            for index, (kind, spot) in sorted(spots.items())
        ]
        return PlantedLog(corrupted, plants)


_EDITS: dict[str, Callable[[_Editor, range], list[int]]] = {
    "skip": _Editor.skip,
    "insert": _Editor.insert,
    "repeat": _Editor.repeat,
    "swap": _Editor.swap,
    "early": _Editor.early,
    "late": _Editor.late,
    "result": _Editor.result,
    "resource": _Editor.wrong_resource,
}
KINDS = tuple(_EDITS)


def plant(log: EventLog, share: float, seed: int = 0, kinds: Sequence[str] = KINDS) -> PlantedLog:
    """Corrupt this share of the cases, each by one of the kinds that can apply to it."""
    random = np.random.default_rng(seed)
    editor = _Editor(log, random)
    spots: dict[int, tuple[str, list[int]]] = {}
    for case in random.permutation(log.case_count).tolist():
        if len(spots) >= round(share * log.case_count):
            break
        for choice in random.permutation(len(kinds)):
            if spot := _EDITS[kinds[choice]](editor, range(*log.offsets[case : case + 2])):
                spots[case] = kinds[choice], spot
                break
    return editor.finished(spots)
