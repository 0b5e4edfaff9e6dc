"""Says what is odd about a spot that surprised the network, with counts that anyone can check.

The network names the suspects. Of all that is true of them, the statement told is the one that
the fewest other patients share.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from mining.engines.anomaly.context.courses import Ints
from mining.engines.anomaly.context.flow import Flow
from mining.engines.anomaly.context.habits import MOST_REPEATS
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.questions import RARE
from mining.engines.anomaly.context.reasons import Reason
from mining.engines.anomaly.context.statements import NEED_THE_END, Statement
from mining.engines.logs.event_log import EventLog

SUSPECTS = 2
CONVINCING = 0.1
# By the step from an event's instant to the other activity's.
BESIDE = {-1: "after", 0: "with", 1: "before"}
NOT_BESIDE = {-1: "not_before", 0: "not_with", 1: "not_after"}

Instant = dict[int, int]  # Its answers and their places.


class Story:
    """One case, held against the habits of the reference log. It works on lists, which are quick to index."""

    def __init__(self, model: Model, log: EventLog, case: int, activity: Ints, answer: Ints) -> None:
        events = slice(log.offsets[case], log.offsets[case + 1])
        self.log, self.offset, self.companions = log, events.start, model.companions
        self.habits, self.names, self.cases = model.listed_habits, model.answer_names, len(model.scores)
        self.activity, self.answer, self.time = (
            it[events].tolist() for it in (activity, answer, log.elapsed)
        )
        self.places: dict[int, list[int]] = {}
        for place, one in enumerate(self.answer):
            if one != RARE:
                self.places.setdefault(one, []).append(place)
        self._near: dict[int, dict[int, Instant]] = {}

    def reason_at(self, gap: int, flow: Flow, ongoing: bool) -> tuple[Reason, bool]:
        """And whether its counts are convincing. `flow` holds this case alone."""
        extra = {it: float(flow.extra[it]) for it in range(max(gap - 2, 0), min(gap + 2, len(self.time)))}
        suspects = sorted(extra, key=lambda event: -extra[event])[:SUSPECTS]
        told = [(extra[event], one) for event in suspects for one in self._about_event(event)]
        if ongoing:
            told = [pair for pair in told if self._is_settled(pair[1])]
        else:
            hole = max(gap - 1, 0) + int(flow.lacking[max(gap - 1, 0) : gap + 2].argmax())
            lacking = float(flow.lacking[hole])
            told += [(lacking, one) for one in self._about_gap(hole, int(flow.lacked[hole]))]
        best = max(told, key=lambda pair: pair[0] / 2 + pair[1].strength)[1]
        repeated = any(len(places) > 1 and self.names[b] == best.other for b, places in self.places.items())
        return best.worded(self.time[best.events[0]], repeated), best.odd_share <= CONVINCING

    def _is_settled(self, it: Statement) -> bool:
        """Whether it stays true, whatever comes next."""
        still_open = it.basis in ("not_with", "not_after") and self.time[it.events[0]] == self.time[-1]
        return not (still_open or it.basis in NEED_THE_END)

    def _about_event(self, event: int) -> Iterator[Statement]:
        habits, a, name = self.habits, self.answer[event], self.log.activity[self.offset + event]
        yield Statement("rare", habits.cases_with[self.activity[event]], self.cases, name, (event,))
        if a == RARE:
            return
        places, patients, now = self.places[a], habits.both[a][a], self.time[event]
        if len(places) > 1:
            times, others = min(len(places), MOST_REPEATS), [place for place in places if place != event]
            yield Statement(
                "repeats", habits.repeats[a][times - 1], patients, name, (event, *others), times=times
            )
            if len(twins := [place for place in places if self.time[place] == now]) > 1:
                times, counts = min(len(twins), MOST_REPEATS), habits.at_once[a]
                yield Statement("at_once", counts[times - 1], counts[0], name, tuple(twins), times=times)
        if now == 0:
            yield Statement("begins", habits.begins[a], self.cases, name, (event,))
        if now == self.time[-1]:
            yield Statement("ends", habits.ends[a], patients, name, (event,))
        yield from self._about_order(event)
        if len(places) == 1:
            shared = [
                (habits.both[a][b], habits.both[b][b], at[0]) for b, at in self.places.items() if b != a
            ]
            yield from self._rarest("both", event, shared)
        yield from self._about_neighbours(event)

    def _about_neighbours(self, event: int) -> Iterator[Statement]:
        a, near, at_once = self.answer[event], self._instants_near(event), self.habits.at_once
        for step, basis in BESIDE.items():
            # It must be out of place beside all of them, so the commonest pairing is told.
            if beside := [b for b in near[step] if step or b != a]:
                b = max(beside, key=lambda b: self._beside(b, a, -step) / at_once[b][0])
                told, count = "again" if b == a else basis, self._beside(b, a, -step)
                yield Statement(
                    told, count, at_once[b][0], self.names[a], (event, near[step][b]), self.names[b]
                )
        for step, usual in enumerate(self.companions[a], -1):
            # What nearly always comes just before this activity, with it or just after, and here does not.
            if lacked := next((b for b in usual if b != RARE and b not in near[step]), None):
                yield self._not_beside(lacked, step, (event,))
                if lacked not in self.places:
                    yield from self._about_absence(lacked, (event,))

    def _about_order(self, event: int) -> Iterator[Statement]:
        habits, a, time, had = self.habits, self.answer[event], self.time, self.places.items()
        now, before, after, both = time[event], habits.first_before[a], habits.last_after[a], habits.both[a]
        later = [(before[b], both[b], at[0]) for b, at in had if time[at[0]] > now]
        yield from self._rarest("first_before", event, later)
        earlier = [(after[b], both[b], at[-1]) for b, at in had if time[at[-1]] < now]
        yield from self._rarest("last_after", event, earlier)

    def _about_gap(self, gap: int, lacked: int) -> Iterator[Statement]:
        if lacked == RARE:
            return
        habits, around = self.habits, tuple(range(max(gap - 1, 0), min(gap + 1, len(self.time))))
        if gap == len(self.time) and (a := self.answer[-1]) != RARE:
            yield Statement("ends", habits.ends[a], habits.both[a][a], self.names[a], around)
        if lacked in self.places:  # It may have happened elsewhere instead.
            for place in {self.places[lacked][0], self.places[lacked][-1]}:
                yield from self._about_order(place)
        else:
            yield from self._about_absence(lacked, around)
        for event in around:
            if self.answer[event] != RARE:
                events, near = tuple(dict.fromkeys((event, *around))), self._instants_near(event)
                yield from (
                    self._not_beside(lacked, step, events) for step in near if lacked not in near[step]
                )

    def _about_absence(self, a: int, around: tuple[int, ...]) -> Iterator[Statement]:
        both, name = self.habits.both, self.names[a]
        yield Statement("absent", both[a][a], self.cases, name, around)
        if not self.places:
            return
        for basis, counts in (("absent_despite", both[a]), ("not_first", self.habits.first_before[a])):
            b = min(self.places, key=lambda b: (both[b][b] - counts[b] + 0.5) / (both[b][b] + 1))
            events = (
                around if basis == "absent_despite" else tuple(dict.fromkeys((*around, self.places[b][0])))
            )
            yield Statement(basis, counts[b], both[b][b], name, events, self.names[b])

    def _rarest(self, basis: str, event: int, others: list[tuple[int, int, int]]) -> Iterator[Statement]:
        """Each other activity that the statement is true of comes as its count, its total and its place."""
        if others:
            count, total, place = min(others, key=lambda other: (other[0] + 0.5) / (other[1] + 1))
            name, other = self.names[self.answer[event]], self.names[self.answer[place]]
            yield Statement(basis, count, total, name, (event, place), other)

    def _not_beside(self, lacked: int, step: int, events: tuple[int, ...]) -> Statement:
        b = self.answer[events[0]]
        count, total = self._beside(b, lacked, step), self.habits.at_once[b][0]
        return Statement(NOT_BESIDE[step], count, total, self.names[lacked], events, self.names[b])

    def _beside(self, a: int, b: int, step: int) -> int:
        """How many instants with a have b that many instants on."""
        habits = self.habits
        count: int = (
            habits.follows[a][b] if step > 0 else habits.follows[b][a] if step else habits.together[a][b]
        )
        return count

    def _instants_near(self, event: int) -> dict[int, Instant]:
        """The event's own, and those before and after, by their step from it."""
        if (now := self.time[event]) not in self._near:
            time = self.time
            begin, end = bisect_left(time, now), bisect_right(time, now)
            earlier = bisect_left(time, time[max(begin - 1, 0)])
            later = bisect_right(time, time[min(end, len(time) - 1)])
            spans = {-1: range(earlier, begin), 0: range(begin, end), 1: range(end, later)}
            self._near[now] = {
                step: {self.answer[at]: at for at in span if self.answer[at] != RARE}
                for step, span in spans.items()
            }
        return self._near[now]
