"""The criterion on the time between two events of a case."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import model_validator

from mining.engines.criteria.base import Criterion, Reveals
from mining.engines.criteria.cases import CaseColumns, EventTable, Mask, cases_with, require_times
from mining.engines.criteria.events import EventFilter, HasEvent
from mining.engines.criteria.waits import Floats, Origins, Waits, measure_waits
from mining.engines.logs.elapsed_times import Times
from mining.engines.parameters import parameter
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.engines.words import WholeDays, capitalised, counted, duration

MAX_TIME = 100_000  # In any unit.
UNITS = {"minutes": MINUTE, "hours": HOUR, "days": DAY}
# An attrition table needs the same times for two steps and a note. They last as long as the `CaseColumns` do.
_MEASURED: WeakKeyDictionary[CaseColumns, dict[Hashable, tuple[EventTable, Waits]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Timing:
    """Each case's time between two events. Of several, it is the first that meets the criterion."""

    is_met: Mask
    clock_starts: Floats  # The end of the earlier event, since the case began. NaN without such an event.
    times: Floats  # Microseconds, negative if the second came before. NaN if either is missing.
    in_days: Mask  # Whether the time is a difference of calendar days.
    starts_on_date: Mask  # Whether only the day is known on which the clock starts.

    def of_case(self, position: int) -> int | None:
        time = self.times[position]
        return None if np.isnan(time) else (WholeDays if self.in_days[position] else int)(time)


class TimeBetween(Criterion):
    """The time from the end of an `after` to the start of the next `then` is within the bounds.

    A `then` that starts during the `after`, or at the same instant, has a time of 0. An event does not
    follow one of its own activity at the same instant. A case without an `after` never meets it.

    Where either is only a date, the time is in calendar days. Bounds in whole days are compared with that.
    Other bounds, and the mere order of a date and a time, must hold whatever the hours were.
    """

    title = "The time between two events"
    advanced_title = "when to start looking for the second event"
    kind: Literal["between"] = "between"
    after: EventFilter = parameter(..., "From", "")
    then: EventFilter = parameter(..., "To the next", "")
    over: float | None = parameter(None, "More than", "", ge=0, le=MAX_TIME)
    within: float | None = parameter(None, "At most", "", ge=0, le=MAX_TIME)
    unit: Literal["minutes", "hours", "days"] = parameter("hours", "Unit", "")
    which: Origins = parameter(
        "first",
        "If “From” happens more than once",
        "",
        choices={
            "first": "Time from the first",
            "last": "Time from the last",
            "any": "Any may match",
            "each": "Any, but a repeat does not restart the clock",
        },
    )
    never: Literal["exclude", "include", "only"] = parameter(
        "exclude",
        "If the second never comes",
        "",
        choices={"exclude": "Leave the case out", "include": "Keep it too", "only": "Keep only such cases"},
    )
    opens: float = parameter(
        0.0,
        "Start looking at",
        "In the same unit. With -1 hours, the second event may come up to an hour before the first.",
        advanced=True,
        ge=-MAX_TIME,
        le=MAX_TIME,
    )
    any_time_before: bool = parameter(
        False, "The second event may come at any time before the first", "", advanced=True
    )

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if any(events.is_plain and not events.activities for events in (self.after, self.then)):
            raise ValueError("Choose an activity for each of the two events.")
        if self.over is not None and self.within is not None and self.over >= self.within:
            raise ValueError("No time is both more than the first bound and at most the second.")
        if self.within is not None and self.opens > self.within:
            raise ValueError("The window closes before it opens.")
        if self.any_time_before and self.opens:
            raise ValueError("Give a time to start looking, or look at any time before, but not both.")
        if self.never == "only" and self._has_bounds:
            raise ValueError("Cases in which the second event never came have no time. Remove the bounds.")
        return self

    @property
    def _has_bounds(self) -> bool:
        return self.over is not None or self.within is not None

    @property
    def _asks_only_order(self) -> bool:
        return not (self._has_bounds or self.opens or self.any_time_before) and self.never == "exclude"

    @property
    def _at_any_time(self) -> "TimeBetween":
        unbounded: dict[str, Any] = {"kind": "", "over": None, "within": None, "never": "exclude"}
        return _MayFollow.model_validate(dict(self) | unbounded)

    def _microseconds(self, time: float) -> int:
        return round(time * UNITS[self.unit])

    @property
    def reveals(self) -> Reveals:
        return self.after.reveals | self.then.reveals

    @property
    def steps(self) -> Sequence[Criterion]:
        """Two, so that the cases that lack an event are counted apart from those with another time."""
        if self.never != "exclude":
            return [HasEvent(**dict(self.after)), self]
        return [self._at_any_time, self] if self._has_bounds else [self]

    def evaluate(self, cases: CaseColumns) -> Mask:
        origins, _, is_met = self._measure(cases)
        return cases_with(cases, origins.case[is_met])

    def timing(self, cases: CaseColumns) -> Timing:
        origins, waits, is_met = self._measure(cases)
        # Those that meet it come first, then those that have a time, each in the order of time.
        order = (~is_met, np.isnan(waits.times), origins.start, origins.finish, origins.activity)
        chosen = origins.extremes("first", *order)
        by_case = np.full((2, cases.count), np.nan)
        by_case[:, origins.case[chosen]] = origins.finish[chosen], waits.times[chosen]
        in_days = cases_with(cases, origins.case[chosen & waits.in_days])
        is_date = origins.days.finish_is_date if origins.days else False
        on_date = cases_with(cases, origins.case[chosen & is_date])
        return Timing(cases_with(cases, origins.case[is_met]), by_case[0], by_case[1], in_days, on_date)

    def _measure(self, cases: CaseColumns) -> tuple[EventTable, Waits, Mask]:
        """Return the events from which time runs, the wait of each, and whether that meets the criterion."""
        if self._has_bounds or self.opens:
            require_times(cases)
        opens = None if self.any_time_before else self._microseconds(self.opens)
        same_day = not (cases.dates and self._asks_only_order)
        asked, known = (self.after, self.then, self.which, opens, same_day), _MEASURED.setdefault(cases, {})
        if asked not in known:
            known[asked] = _waits(cases, *asked)
        origins, waits = known[asked]
        is_met = self._within_bounds(waits, waits.shortest, waits.longest) & (self.never != "only")
        return origins, waits, is_met | (np.isnan(waits.times) & (self.never != "exclude"))

    def _within_bounds(self, waits: Waits, against_over: Floats, against_within: Floats) -> Mask:
        def compared(bound: float, otherwise: Floats) -> Floats:
            is_calendar = self.unit == "days" and bound == int(bound)
            return np.where(waits.in_days, waits.times, otherwise) if is_calendar else otherwise

        is_met = ~np.isnan(waits.times)
        if self.over is not None:
            is_met &= compared(self.over, against_over) > self._microseconds(self.over)
        if self.within is not None:
            is_met &= compared(self.within, against_within) <= self._microseconds(self.within)
        return is_met

    def notes(self, cases: CaseColumns) -> list[str]:
        notes = self.after.notes(cases) + self.then.notes(cases)
        if cases.dates and (count := int(self.undecided(cases).sum())):
            notes.append(
                f"In {counted(count, 'case')} this cannot be told, since an event has only a date. "
                "Such a case does not match."
            )
        timing = self._at_any_time.timing(cases)
        known = ~np.isnan(timing.times)
        if known.any() and cases.has_times:
            times = Times(timing.times[known].astype(np.int64), timing.in_days[known])
            times = times.take(times.comparable)
            kind = WholeDays if times.in_days[0] else int
            low, median, high = (_signed(kind(it)) for it in np.quantile(times.values, [0.25, 0.5, 0.75]))
            notes.append(
                f"In the whole log, {self.label} takes a median of {median}. "
                f"Half the cases lie between {low} and {high}."
            )
        return notes

    def undecided(self, cases: CaseColumns) -> Mask:
        """Mark the cases that do not meet it, but might if their dates had hours."""
        origins, waits, _ = self._at_any_time._measure(cases)
        might = self._within_bounds(waits, waits.longest, waits.shortest) & (self.never != "only")
        return cases_with(cases, origins.case[might]) & ~self.evaluate(cases)

    def is_open(self, cases: CaseColumns, now: int) -> Mask:
        """Mark the cases that do not meet it, but still could: a time limit has not run out by `now`."""
        if self.within is None:
            return np.zeros(cases.count, bool)
        origins, waits, _ = self._measure(cases)
        is_running = cases.starts[origins.case] + origins.finish + self._microseconds(self.within) > now
        return cases_with(cases, origins.case[is_running & np.isnan(waits.times)]) & ~self.evaluate(cases)

    def later_waits(self, cases: CaseColumns) -> tuple[EventTable, Waits, Mask, Mask]:
        """Return each repeat of `after` that starts a wait of its own, and that wait.

        Then whether it is within the bounds, and whether it might be if its dates had hours.
        """
        events, (first, answers, _) = self.after.select(cases), self._measure(cases)
        is_first = events.extremes(
            "first", events.start, events.finish, events.activity, np.arange(len(events.case))
        )
        # One that was answered before it came awaits nothing, so the next starts a wait.
        awaiting = np.flatnonzero(~(is_first & cases_with(cases, first.case[answers.times < 0])[events.case]))
        waits = measure_waits(events.take(awaiting), self.then.select(cases), "each")
        waits = Waits._make(column[~is_first[awaiting[waits.origins]]] for column in waits)
        is_met = self._within_bounds(waits, waits.shortest, waits.longest)
        might = self._within_bounds(waits, waits.longest, waits.shortest)
        return events.take(awaiting[waits.origins]), waits, is_met, might

    @property
    def label(self) -> str:
        """The name of its time, as for a column."""
        return " to ".join(self._events_in_words())

    def words(self) -> str:
        after, then = self._events_in_words()
        bounds = " and ".join(
            f"{word} {duration(self._microseconds(bound))}"
            for word, bound in (("more than", self.over), ("at most", self.within))
            if bound is not None
        )
        opens = f"{duration(self._microseconds(self.opens))} {'before' if self.opens < 0 else 'after'}"
        window = f", counting from {opens} it" if self.opens else ""
        if self.any_time_before:
            window = ", or at any time before it" if self.over is None else ", and none before it"
        if self.never == "only":
            return f"No {then} after {after}{window}"
        ending = ", or never" if self.never == "include" else ""
        if not bounds and not window:
            return f"Has {after}, then {then}{ending}"
        if self.opens and self.over is None and self.within is not None:
            bounds, window = f"from {opens} to {duration(self._microseconds(self.within))}", ""
        return f"{capitalised(then)} {bounds}{' ' * bool(bounds)}after {after}{window}{ending}"

    def _events_in_words(self) -> tuple[str, str]:
        after, then = (it.activities_in_words() + it.details_in_words() for it in (self.after, self.then))
        if self.which == "last":
            after = f"the last {'of ' * after.startswith('any')}{after}"
        elif self.which == "each":
            after = f"{'any ' * (not after.startswith('any'))}{after} (not restarted by a repeat)"
        elif after.startswith("any") != (self.which == "any"):
            after = f"any {after}" if self.which == "any" else f"the first of {after.removeprefix('any of ')}"
        return after, then


class _MayFollow(TimeBetween):
    """The `then` has a time from the `after`, even if that is only the same day. Users cannot ask this."""

    kind: str = ""  # type: ignore[assignment]

    @property
    def _asks_only_order(self) -> bool:
        return False


def _waits(
    cases: CaseColumns,
    after: EventFilter,
    then: EventFilter,
    which: Origins,
    opens: int | None,
    same_day: bool,
) -> tuple[EventTable, Waits]:
    """Return the events from which time runs, and the wait from each for the next `then`."""
    events = after.select(cases)
    waits = measure_waits(events, then.select(cases), which, opens, same_day=same_day)
    origins = events.take(waits.origins)
    # Without its texts, whose loaders would keep `cases` alive in `_MEASURED`.
    return EventTable(origins.case, origins.activity, origins.start, origins.finish, days=origins.days), waits


def _signed(microseconds: float) -> str:
    return "−" * bool(microseconds < 0) + duration(microseconds)
