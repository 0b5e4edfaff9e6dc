"""Reasons about the order of events, with counts that anyone can check.

The network picks the candidate events. Of all that is true of them, the statement given is the one that the
fewest other patients share.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from mining.engines.anomaly.context.cooccurrences import MAX_REPEATS
from mining.engines.anomaly.context.encoding import Ints, Mask
from mining.engines.anomaly.context.features import RARE
from mining.engines.anomaly.context.flow import FlowEvidence
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.statements import NEED_THE_END, OrderStatement
from mining.engines.anomaly.reasons import CaseReason
from mining.engines.logs.elapsed_times import Times
from mining.engines.logs.event_log import EventLog

CANDIDATE_EVENTS = 2
CONVINCING = 0.1
# By the step from an event's instant to the other activity's.
BESIDE = {-1: "after", 0: "with", 1: "before"}
NOT_BESIDE = {-1: "not_before", 0: "not_with", 1: "not_after"}
# These hold whatever the order within a day is, or are made only where that is known.
KNOWN_DESPITE_DATES = {
    "rare",
    "both",
    "repeats",
    "absent",
    "absent_despite",
    "not_first",
    "first_before",
    "last_after",
}

Instant = dict[int, int]  # Its classes and their places.


class FlowExplainer:
    """Compares one case with the reference log's counts. It works on lists, which are quick to index."""

    def __init__(
        self,
        model: Model,
        log: EventLog,
        case: int,
        activity: Ints,
        event_class: Ints,
        elapsed: Times,
        unplaced: Mask,
    ) -> None:
        events = slice(log.offsets[case], log.offsets[case + 1])
        self.log, self.offset, self.companions = log, events.start, model.companions
        self.counts, self.names = model.cooccurrence_lists, model.class_names
        self.cases = len(model.scores)
        self.activity, self.event_class, self.time = (
            it[events].tolist() for it in (activity, event_class, log.elapsed)
        )
        self.places: dict[int, list[int]] = {}
        for place, one in enumerate(self.event_class):
            if one != RARE:
                self.places.setdefault(one, []).append(place)
        self._near: dict[int, dict[int, Instant]] = {}
        self.elapsed, self.unplaced = elapsed, set(np.flatnonzero(unplaced[events]).tolist())
        self.days = log.start_days[events].tolist() if self.unplaced else []

    def reason_at(self, gap: int, flow: FlowEvidence, ongoing: bool) -> tuple[CaseReason, bool]:
        """Return the reason at a gap, and whether its counts are convincing. `flow` holds this case alone."""
        extra = {it: float(flow.extra[it]) for it in range(max(gap - 2, 0), min(gap + 2, len(self.time)))}
        likeliest = sorted(extra, key=lambda event: -extra[event])[:CANDIDATE_EVENTS]
        candidates = [(extra[event], one) for event in likeliest for one in self._about_event(event)]
        if ongoing:
            candidates = [pair for pair in candidates if self._is_settled(pair[1])]
        else:
            hole = max(gap - 1, 0) + int(flow.missing[max(gap - 1, 0) : gap + 2].argmax())
            missing = float(flow.missing[hole])
            candidates += [(missing, one) for one in self._about_gap(hole, int(flow.missing_class[hole]))]
        candidates = [pair for pair in candidates if not self.unplaced or self._is_known(pair[1])]
        best = max(candidates, key=lambda pair: pair[0] / 2 + pair[1].strength)[1]
        other = [b for b in self.places if self.names[b] == best.other]
        repeated = any(len(self.places[b]) > 1 for b in other)
        others_repeat = any(self.counts.repeats[b][1] for b in other)
        event = self.offset + best.events[0]
        is_date = self.log.has_dates and bool(self.log.date_starts[event])
        reason = best.as_reason(self.elapsed.at(event), repeated, others_repeat, is_date)
        return reason, best.odd_share <= CONVINCING

    def _is_known(self, it: OrderStatement) -> bool:
        """Return whether a statement holds at whatever hours the case's dates were."""
        if it.basis in KNOWN_DESPITE_DATES:
            return True
        days = {self.days[event] for event in it.events}
        names = {self.log.activity[self.offset + at] for at in self.unplaced if self.days[at] in days}
        is_alone = all(self.days.count(day) == 1 for day in days)
        return is_alone or names.isdisjoint([it.activity, it.other])

    def _have_order(self, event: int, others: list[int]) -> bool:
        """Return whether no date leaves it unknown which came first."""
        return not self.unplaced or not any(
            self.days[other] == self.days[event] and not self.unplaced.isdisjoint([event, other])
            for other in others
        )

    def _is_settled(self, it: OrderStatement) -> bool:
        """Return whether a statement stays true, whatever comes next."""
        still_open = it.basis in ("not_with", "not_after") and self.time[it.events[0]] == self.time[-1]
        return not (still_open or it.basis in NEED_THE_END)

    def _about_event(self, event: int) -> Iterator[OrderStatement]:
        counts, a = self.counts, self.event_class[event]
        name = self.log.activity[self.offset + event]
        yield OrderStatement("rare", counts.cases_with[self.activity[event]], self.cases, name, (event,))
        if a == RARE:
            return
        places, patients, now = self.places[a], counts.both[a][a], self.time[event]
        if len(places) > 1:
            times, others = min(len(places), MAX_REPEATS), [place for place in places if place != event]
            yield OrderStatement(
                "repeats", counts.repeats[a][times - 1], patients, name, (event, *others), times=times
            )
            if len(twins := [place for place in places if self.time[place] == now]) > 1:
                times, at_once = min(len(twins), MAX_REPEATS), counts.at_once[a]
                yield OrderStatement(
                    "at_once", at_once[times - 1], at_once[0], name, tuple(twins), times=times
                )
        if now == 0:
            yield OrderStatement("begins", counts.begins[a], self.cases, name, (event,))
        if now == self.time[-1]:
            yield OrderStatement("ends", counts.ends[a], patients, name, (event,))
        yield from self._about_order(event)
        if len(places) == 1:
            shared = [
                (counts.both[a][b], counts.both[b][b], at[0]) for b, at in self.places.items() if b != a
            ]
            yield from self._rarest("both", event, shared)
        yield from self._about_neighbours(event)

    def _about_neighbours(self, event: int) -> Iterator[OrderStatement]:
        a, near, at_once = self.event_class[event], self._instants_near(event), self.counts.at_once
        for step, basis in BESIDE.items():
            # It must be out of place beside all of them, so the commonest pairing is told.
            if beside := [b for b in near[step] if step or b != a]:
                b = max(beside, key=lambda b: self._beside(b, a, -step) / at_once[b][0])
                kind, count = "again" if b == a else basis, self._beside(b, a, -step)
                yield OrderStatement(
                    kind, count, at_once[b][0], self.names[a], (event, near[step][b]), self.names[b]
                )
        for step, usual in enumerate(self.companions[a], -1):
            # What nearly always comes just before this activity, with it or just after, and here does not.
            if absent := next((b for b in usual if b != RARE and b not in near[step]), None):
                yield self._not_beside(absent, step, (event,))
                if absent not in self.places:
                    yield from self._about_absence(absent, (event,))

    def _about_order(self, event: int) -> Iterator[OrderStatement]:
        counts, a = self.counts, self.event_class[event]
        time, had = self.time, [(b, at) for b, at in self.places.items() if self._have_order(event, at)]
        now, before = time[event], counts.first_before[a]
        after, both = counts.last_after[a], counts.both[a]
        later = [(before[b], both[b], at[0]) for b, at in had if time[at[0]] > now]
        yield from self._rarest("first_before", event, later)
        earlier = [(after[b], both[b], at[-1]) for b, at in had if time[at[-1]] < now]
        yield from self._rarest("last_after", event, earlier)

    def _about_gap(self, gap: int, absent: int) -> Iterator[OrderStatement]:
        if absent == RARE:
            return
        counts = self.counts
        around = tuple(range(max(gap - 1, 0), min(gap + 1, len(self.time))))
        if gap == len(self.time) and (a := self.event_class[-1]) != RARE:
            yield OrderStatement("ends", counts.ends[a], counts.both[a][a], self.names[a], around)
        if absent in self.places:  # It may have happened elsewhere instead.
            for place in {self.places[absent][0], self.places[absent][-1]}:
                yield from self._about_order(place)
        else:
            yield from self._about_absence(absent, around)
        for event in around:
            if self.event_class[event] != RARE:
                events, near = tuple(dict.fromkeys((event, *around))), self._instants_near(event)
                yield from (
                    self._not_beside(absent, step, events) for step in near if absent not in near[step]
                )

    def _about_absence(self, a: int, around: tuple[int, ...]) -> Iterator[OrderStatement]:
        both, name = self.counts.both, self.names[a]
        yield OrderStatement("absent", both[a][a], self.cases, name, around)
        if not self.places:
            return
        for basis, with_a in (("absent_despite", both[a]), ("not_first", self.counts.first_before[a])):
            b = min(self.places, key=lambda b: (both[b][b] - with_a[b] + 0.5) / (both[b][b] + 1))
            events = (
                around if basis == "absent_despite" else tuple(dict.fromkeys((*around, self.places[b][0])))
            )
            yield OrderStatement(basis, with_a[b], both[b][b], name, events, self.names[b])

    def _rarest(self, basis: str, event: int, others: list[tuple[int, int, int]]) -> Iterator[OrderStatement]:
        """Yield the statement about the rarest of `others`, each given as its count, total and place."""
        if others:
            count, total, place = min(others, key=lambda other: (other[0] + 0.5) / (other[1] + 1))
            name, other = self.names[self.event_class[event]], self.names[self.event_class[place]]
            yield OrderStatement(basis, count, total, name, (event, place), other)

    def _not_beside(self, absent: int, step: int, events: tuple[int, ...]) -> OrderStatement:
        b = self.event_class[events[0]]
        count, total = self._beside(b, absent, step), self.counts.at_once[b][0]
        return OrderStatement(NOT_BESIDE[step], count, total, self.names[absent], events, self.names[b])

    def _beside(self, a: int, b: int, step: int) -> int:
        """Return how many instants with a have b that many instants on."""
        counts = self.counts
        count: int = (
            counts.follows[a][b] if step > 0 else counts.follows[b][a] if step else counts.together[a][b]
        )
        return count

    def _instants_near(self, event: int) -> dict[int, Instant]:
        """Return the event's instant, and those before and after, by their step from it."""
        if (now := self.time[event]) not in self._near:
            time = self.time
            begin, end = bisect_left(time, now), bisect_right(time, now)
            earlier = bisect_left(time, time[max(begin - 1, 0)])
            later = bisect_right(time, time[min(end, len(time) - 1)])
            spans = {-1: range(earlier, begin), 0: range(begin, end), 1: range(end, later)}
            self._near[now] = {
                step: {self.event_class[at]: at for at in span if self.event_class[at] != RARE}
                for step, span in spans.items()
            }
        return self._near[now]
