"""Time limits, judged on the recorded events alone.

A limit runs from its anchor until its step is recorded, or a recorded result closes every way to that step.
Where an alignment would place the patient plays no part: it takes a step that was passed by as skipped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from mining.engines import words
from mining.engines.criteria.cases import EventTable
from mining.engines.criteria.waits import NEVER, next_events
from mining.engines.logs.event_log import Event
from mining.engines.monitoring.causes import OVERDUE, Cause
from mining.engines.monitoring.stream import finish, is_date, latest_start
from mining.engines.pathways.branches import Branches
from mining.engines.pathways.model import TimeLimit


@dataclass
class Timer:
    """One limit, started by one event."""

    limit: TimeLimit
    anchor: Event
    place: int
    is_first: bool  # No earlier event has the anchor's activity.
    met_at: int | None = None
    ruled_out_at: int | None = None
    has_dates: bool = False  # Whether its anchor or its step has only a date, so that no delay can be given.
    checked_until: int | None = None  # Results up to this time have not ruled the step out.

    @property
    def deadline(self) -> int:
        return finish(self.anchor) + self.limit.within

    @property
    def is_running(self) -> bool:
        return self.met_at is None and self.ruled_out_at is None

    def is_missed(self, until: int) -> bool:
        """Tell whether the deadline passed with the step awaited. `until` is now, or the case's close."""
        ends = (until, self.met_at, self.ruled_out_at)
        return all(end is None or end > self.deadline for end in ends)

    def cause(self, is_closed: bool, upcoming: Sequence[Event] = ()) -> Cause:
        """Describe the missed limit for an alert."""
        activity, terms = self.limit.activity, self.limit.terms
        text, outcome = f"{activity} was due {terms}", ""
        if self.met_at is not None and self.has_dates:
            outcome = "Missed: given on a later day"
        elif self.met_at is not None:
            outcome = f"Missed: given {words.duration(self.met_at - self.deadline)} late"
        elif self.ruled_out_at is not None:
            outcome = (
                f"Missed: a result ruled it out {words.duration(self.ruled_out_at - self.deadline)} later"
            )
        elif is_closed:
            outcome = "Missed: never recorded"
        else:
            text = f"{activity} is due {terms}, and has not been recorded"
            if any(event.activity == activity for event in upcoming):
                text += ". An entry for it starts in the future, and does not count yet"
        title, places = activity + OVERDUE, (self.place,)
        return Cause("limit", title, text, self.anchor.start, self.deadline, places, outcome=outcome)


def timers(branches: Branches, events: Sequence[Event], now: int) -> list[Timer]:
    """Return every timer that these events have started, as it stands now, the earliest deadline first."""
    limits = branches.pathway.limits
    results = [it for it in events if limits and branches.decides(it.activity, it.result)]
    found = (timer for limit in limits for timer in _timers_of(limit, branches, events, results, now))
    return sorted(found, key=lambda timer: timer.deadline)


def awaits_a_test(timer: Timer, branches: Branches, events: Sequence[Event]) -> bool:
    """Tell whether a test between the anchor and the step has no result yet."""
    limit = timer.limit
    between = branches.before(limit.activity) & {limit.after, *branches.after(limit.after)}
    decided = {it.activity for it in events if branches.decides(it.activity, it.result)}
    return not (between - decided).isdisjoint(branches.tests)


def _timers_of(
    limit: TimeLimit, branches: Branches, events: Sequence[Event], results: Sequence[Event], now: int
) -> Iterator[Timer]:
    """Yield the limit's timers. An anchor that repeats while the step is awaited starts or extends none."""
    timer, awaited_at = None, inf
    dates = {it.start for it in events if it.activity == limit.activity and is_date(it)}
    for number, (place, step_at) in enumerate(_anchors(limit, branches, events)):
        start = events[place].start
        if timer:
            _advance(timer, branches, results, min(awaited_at, start), is_met=awaited_at <= start)
            if not timer.is_running:
                yield timer
                timer = None
        if not timer and step_at > start:
            timer, awaited_at = Timer(limit, events[place], place, is_first=number == 0), step_at
            timer.has_dates = is_date(timer.anchor) or step_at in dates
    if timer:
        is_met = awaited_at < inf
        _advance(timer, branches, results, awaited_at if is_met else now + 1, is_met=is_met)
        yield timer


def _anchors(limit: TimeLimit, branches: Branches, events: Sequence[Event]) -> list[tuple[int, float]]:
    """Return the place of each anchor, with the start of the step that answers it, or infinity for none."""
    first_at: dict[int, int] = {}  # Of several at one instant, the one that ends first.
    for place, event in enumerate(events):
        if event.activity == limit.after:
            first_at.setdefault(event.start, place)
    places = list(first_at.values())
    # A step with only a date answers the anchors of its day.
    steps = [
        max((at for at in first_at if step.start <= at <= latest_start(step)), default=step.start)
        if is_date(step)
        else step.start
        for step in events
        if step.activity == limit.activity
    ]
    if not (places and steps):
        return [(place, inf) for place in places]

    def table(starts: Sequence[int], activity: int) -> EventTable:
        elapsed, case = np.array([it - events[0].start for it in starts]), np.zeros(len(starts), np.int64)
        return EventTable(case, case + activity, elapsed, elapsed)

    anchors = table(list(first_at), 0)
    earliest = anchors.start.copy()
    if branches.may_come_early(limit):
        earliest[0] = 0
    ends = next_events(anchors, table(steps, limit.activity != limit.after), earliest).tolist()
    given = [event.start for event in events if event.activity == limit.activity]
    return [(place, inf if end == NEVER else given[end]) for place, end in zip(places, ends, strict=True)]


def _advance(timer: Timer, branches: Branches, results: Sequence[Event], to: float, *, is_met: bool) -> None:
    """Run the timer up to an instant, at which its step starts if `is_met`."""
    _rule_out(timer, branches, results, int(to) - 1)
    timer.met_at = int(to) if is_met else None


def _rule_out(timer: Timer, branches: Branches, results: Sequence[Event], until: int) -> None:
    """Stop the timer if the results up to `until` close every way to its step.

    Up to the deadline a later result can open the branch again. After it, the first to close it holds.
    """
    later = {finish(it) for it in results if timer.deadline < finish(it) <= until}
    for time in sorted({min(timer.deadline, until), *later}):
        if timer.checked_until is None or time > timer.checked_until:
            start = timer.anchor.start
            known = [(it.activity, it.result, it.start < start) for it in results if finish(it) <= time]
            if branches.rules_out(timer.limit, known, timer.is_first):
                timer.ruled_out_at = time
                return
            timer.checked_until = time
