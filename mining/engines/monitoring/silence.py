"""How long a case may go without a new event, judged by what came last."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mining.engines import words
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.causes import Cause
from mining.engines.monitoring.stream import is_date, latest_start
from mining.engines.pathways.grouping import changes, groups, running_maximum
from mining.engines.time_units import DAY, MINUTE

USUAL = 0.9
MIN_WAITS = 20
MIN_SILENCE = 5 * MINUTE  # No silence is worth an alert before this.
MIN_SPREAD, MAX_SPREAD = 0.4, 1.5
MAX_SILENCE = 10 * 365 * 24 * 60 * MINUTE


class UsualWait(NamedTuple):
    """The usual wait from an instant with some activity to the next event."""

    usual: int
    spread: float  # The logarithm of how many times longer than the median that is.
    within: int  # How many waits were no longer than `usual`,
    total: int  # of how many.
    lasts: int  # The longest that the activity itself has taken.


@dataclass(frozen=True)
class Silence:
    """A case's present wait."""

    since: int
    wait: UsualWait
    event: Event
    place: int

    def height(self, now: int) -> float:
        """Return by how many spreads the wait has outlasted the usual one."""
        return math.log(max(now - self.since, 1) / max(self.wait.usual, MIN_SILENCE)) / self.wait.spread

    def deadline(self, threshold: float) -> int:
        stretch = math.exp(min(threshold * self.wait.spread, 30))
        return self.since + int(min(max(self.wait.usual, MIN_SILENCE) * stretch, MAX_SILENCE))

    def cause(self, threshold: float) -> Cause:
        name, wait, deadline = self.event.activity, self.wait, self.deadline(threshold)
        text = (
            f"Nothing recorded for over {words.duration(deadline - self.since)} after {name}; "
            f"{wait.within:,} of {wait.total:,} times something followed within {words.duration(wait.usual)}"
        )
        return Cause("silence", f"Nothing since {name}", text, self.event.start, deadline, (self.place,))


def usual_waits(log: EventLog) -> dict[str, UsualWait]:
    """Return the usual wait after each activity that was followed often enough to tell."""
    opens = changes(log.case_of_event, log.start)
    following = np.append(np.flatnonzero(opens), log.event_count)[np.cumsum(opens)]
    events = np.flatnonzero(following < log.offsets[log.case_of_event + 1])
    following = following[events]
    gaps = (log.start[following] - running_maximum(log.finish, log.case_of_event)[following - 1]).clip(0)
    if log.has_dates:  # To or from a date, a wait is at least a day.
        days = np.maximum(np.round(gaps / DAY), gaps > 0).astype(np.int64)
        gaps = np.where(log.date_finishes[events] | log.date_starts[following], days * DAY, gaps)
    waits = {}
    for code, rows in groups(log.activity.codes[events].astype(np.int64)):
        if len(rows) >= MIN_WAITS:
            median, usual = np.quantile(gaps[rows], [0.5, USUAL], method="higher").tolist()
            spread = math.log(max(usual, MIN_SILENCE) / max(median, MINUTE))
            waits[log.activity.names[code]] = UsualWait(
                usual,
                min(max(spread, MIN_SPREAD), MAX_SPREAD),
                int((gaps[rows] <= usual).sum()),
                len(rows),
                int((log.finish[events[rows]] - log.start[events[rows]]).max()),
            )
    return waits


class SilenceTracker:
    """Follows the present wait of one case, an instant at a time."""

    def __init__(self, waits: Mapping[str, UsualWait]) -> None:
        self.waits = waits
        self.current: Silence | None = None
        self._busy_until = -math.inf

    def add(self, instant: Sequence[Event], first_place: int) -> None:
        for event in instant:
            # One that usually takes time and has no end yet may still be going on.
            lasts = self.waits[event.activity].lasts if event.activity in self.waits else 0
            self._busy_until = max(self._busy_until, event.start + lasts if event.end is None else event.end)
            if is_date(event):  # It may have come at the end of its day.
                self._busy_until = max(self._busy_until, latest_start(event))
        known = [
            Silence(int(self._busy_until), self.waits[event.activity], event, place)
            for place, event in enumerate(instant, first_place)
            if event.activity in self.waits
        ]
        self.current = max(known, key=lambda current: current.wait.usual, default=None)
