"""Adds an outcome to a log: at random, so that nothing precedes it, or after a planted precursor."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from mining.engines.logs.activities.stay_ends import propose_stay_ends
from mining.engines.logs.event_log import NO_END, Event, EventLog
from mining.engines.time_units import DAY, MINUTE

OUTCOME, PRECURSOR = "Outcome", "Warning sign"
SHARE = 0.15
Floats = NDArray[np.float64]
# From the lengths of the stays, the time of each case's outcome since its start, or NaN.
Timing = Callable[[Floats, np.random.Generator], Floats]


def _at_random(stays: Floats, chance: np.random.Generator, low: float, high: float) -> Floats:
    """A time that is drawn without regard to the case, and kept if the case is still in care."""
    times = np.quantile(stays, chance.uniform(low, high, len(stays))) * chance.uniform(0.5, 1, len(stays))
    return np.where(
        (times < stays) & (chance.random(len(stays)) < SHARE / (1 - (low + high) / 2)), times, np.nan
    )


def _any_day(stays: Floats, chance: np.random.Generator) -> Floats:
    """The same risk in every hour of care, so the longer stays have most of the outcomes."""
    times = chance.exponential(stays.mean() / SHARE, len(stays))
    return np.where(times < stays, times, np.nan)


def _after_long_stays(stays: Floats, chance: np.random.Generator) -> Floats:
    """Weeks after the stay, and the likelier the longer that was."""
    risk = 2 * SHARE * np.argsort(np.argsort(stays)) / len(stays)
    later = stays + chance.uniform(5, 60, len(stays)) * DAY
    return np.where(chance.random(len(stays)) < risk, later, np.nan)


TIMINGS: dict[str, Timing] = {
    "early": lambda stays, chance: _at_random(stays, chance, 0, 0.3) * chance.uniform(0.05, 1, len(stays)),
    "late": lambda stays, chance: _at_random(stays, chance, 0.5, 0.9),
    "in longer stays": _any_day,
    "after longer stays": _after_long_stays,
}


class Outcomes:
    """A log's cases, to which outcomes are added."""

    def __init__(self, log: EventLog) -> None:
        ends = propose_stay_ends(log).activities
        self._log, self._cases = log, [log.events(case) for case in range(log.case_count)]
        last = [next((it for it in events if it.activity in ends), events[-1]) for events in self._cases]
        self._stays = np.array([it.start for it in last], float) - log.start[log.offsets[:-1]]
        self._has_end = np.array([it.activity in ends or not ends for it in last])

    def added(self, timing: str, seed: int, *, warned: float = 0) -> EventLog:
        """Return the log with the outcome, and with much more care after it.

        A tenth of all cases have the precursor at some time of their stay, and `warned` of those with the
        outcome have it before that.
        """
        chance = np.random.default_rng(seed)
        times, cases = TIMINGS[timing](self._stays, chance), {}
        times[(times > self._stays) & ~self._has_end] = np.nan
        for number, (events, time, stay) in enumerate(zip(self._cases, times, self._stays, strict=True)):
            start, own = events[0].start, list(events)
            if warned and chance.random() < 0.1:
                own.append(self._event(events, PRECURSOR, chance.uniform(0, stay)))
            if not np.isnan(time):
                own.append(self._event(events, OUTCOME, time))
                later = own[-1].start - start + DAY
                own += [it._replace(start=it.start + later, end=None) for it in events[1:-1]]
                if chance.random() < warned:
                    own.append(self._event(events, PRECURSOR, chance.uniform(0, min(time, stay))))
            cases[str(number)] = own
        log = EventLog.of(cases, self._log.timezone)
        return replace(log, end=np.where(log.end < log.start, NO_END, log.end))

    def longer_group(self, by: str, seed: int, *, warned: float = 0) -> tuple[EventLog, NDArray[np.bool_]]:
        """Return the log and a group, drawn with a chance that grows with each case's "events" or "stay".

        A twentieth of all cases have the precursor, and `warned` of the group too.
        """
        chance = np.random.default_rng(seed)
        weights = rankdata(self._stays if by == "stay" else self._log.lengths) ** 2
        members = chance.random(len(weights)) < SHARE * weights / weights.mean()
        if not warned:
            return self._log, members
        cases = {str(number).zfill(9): list(events) for number, events in enumerate(self._cases)}
        for own, stay, is_member in zip(cases.values(), self._stays, members, strict=True):
            if chance.random() < 0.05 + warned * is_member:
                own.append(self._event(own, PRECURSOR, chance.uniform(0, stay)))
        return EventLog.of(cases, self._log.timezone), members

    def _event(self, events: list[Event], name: str, time: float) -> Event:
        step = DAY if self._log.has_dates_alone else MINUTE // 60
        return Event(name, events[0].start + int(time // step * step), precision=events[0].precision & 1)
