"""Says what is odd about a spot that surprised the networks, with counts that anyone can check.

The networks name the suspects. Of all that is true of them, the statement told is the one that
the fewest other patients share.
"""

from collections.abc import Iterator

import numpy as np

from mining.engines.anomaly.context.courses import Ints, Mask
from mining.engines.anomaly.context.flow import Flow
from mining.engines.anomaly.context.habits import MOST_REPEATS
from mining.engines.anomaly.context.model import Model
from mining.engines.anomaly.context.questions import RARE
from mining.engines.anomaly.context.reasons import Reason
from mining.engines.anomaly.context.statements import NEED_THE_END, Statement
from mining.engines.logs.event_log import EventLog

SUSPECTS = 2
CONVINCING = 0.1


class Story:
    """One case, held against the habits of the reference log."""

    def __init__(self, model: Model, log: EventLog, case: int, activity: Ints, answer: Ints) -> None:
        events = slice(*log.offsets[case : case + 2])
        self.log, self.offset = log, events.start
        self.habits, self.names, self.cases = model.habits, model.answer_names, len(model.scores)
        self.activity, self.answer, self.time = activity[events], answer[events], log.elapsed[events]
        self.places: dict[int, list[int]] = {}
        for place, one in enumerate(self.answer.tolist()):
            if one != RARE:
                self.places.setdefault(one, []).append(place)
        self.had = np.array(list(self.places), np.int64)
        self.first = self.time[[places[0] for places in self.places.values()]]
        self.last = self.time[[places[-1] for places in self.places.values()]]

    def reason_at(self, gap: int, flow: Flow, ongoing: bool) -> tuple[Reason, bool]:
        """And whether its counts are convincing. `flow` holds this case alone."""
        events = range(max(gap - 2, 0), min(gap + 2, len(self.time)))
        suspects = sorted(events, key=lambda event: -flow.extra[event])[:SUSPECTS]
        told = [(flow.extra[event], one) for event in suspects for one in self._about_event(event)]
        if not ongoing:
            hole = max(
                range(max(gap - 1, 0), min(gap + 1, len(self.time)) + 1), key=lambda at: flow.lacking[at]
            )
            told += [(flow.lacking[hole], one) for one in self._about_gap(hole, int(flow.lacked[hole]))]
        else:
            told = [pair for pair in told if self._is_settled(pair[1])]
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
        places, patients = self.places[a], habits.both[a, a]
        if len(places) > 1:
            times = min(len(places), MOST_REPEATS)
            others = [place for place in places if place != event]
            yield Statement(
                "repeats", habits.repeats[a, times - 1], patients, name, (event, *others), times=times
            )
        if len(twins := [place for place in places if self.time[place] == self.time[event]]) > 1:
            times = min(len(twins), MOST_REPEATS)
            count = habits.at_once[a, times - 1]
            yield Statement("at_once", count, habits.instants[a], name, tuple(twins), times=times)
        if self.time[event] == 0:
            yield Statement("begins", habits.begins[a], self.cases, name, (event,))
        if self.time[event] == self.time[-1]:
            yield Statement("ends", habits.ends[a], patients, name, (event,))
        yield from self._about_order(event)
        if len(places) == 1:
            yield from self._rarest("both", event, self.had != a, habits.both[a], habits.both.diagonal())
        for basis, step, counts in (
            ("after", -1, habits.follows[:, a]),
            ("with", 0, habits.together[a]),
            ("before", 1, habits.follows[a]),
        ):
            # It must be out of place beside all of them, so the commonest pairing is told.
            beside = [(b, place) for b, place in self._instant(event, step).items() if step or b != a]
            if beside:
                b, place = max(beside, key=lambda pair: counts[pair[0]] / habits.instants[pair[0]])
                told = "again" if b == a else basis
                yield Statement(told, counts[b], habits.instants[b], name, (event, place), self.names[b])
        yield from self._about_companions(event)

    def _about_companions(self, event: int) -> Iterator[Statement]:
        """What nearly always comes just before this activity, with it or just after, and here does not."""
        a, instants = self.answer[event], self.habits.instants[self.answer[event]]
        for basis, step, counts in self._companions(a):
            lacking = counts.copy()
            lacking[[RARE, *self._instant(event, step)]] = 0
            if 2 * lacking[lacked := int(lacking.argmax())] > instants:
                yield Statement(basis, counts[lacked], instants, self.names[lacked], (event,), self.names[a])
                if lacked not in self.places:
                    yield from self._about_absence(lacked, (event,))

    def _companions(self, a: int) -> list[tuple[str, int, Ints]]:
        follows, together = self.habits.follows, self.habits.together
        return [("not_before", -1, follows[:, a]), ("not_with", 0, together[a]), ("not_after", 1, follows[a])]

    def _about_order(self, event: int) -> Iterator[Statement]:
        habits, a, now = self.habits, self.answer[event], self.time[event]
        yield from self._rarest(
            "first_before", event, self.first > now, habits.first_before[a], habits.both[a]
        )
        yield from self._rarest("last_after", event, self.last < now, habits.last_after[a], habits.both[a])

    def _about_gap(self, gap: int, lacked: int) -> Iterator[Statement]:
        if lacked == RARE:
            return
        habits, around = self.habits, tuple(range(max(gap - 1, 0), min(gap + 1, len(self.time))))
        if gap == len(self.time) and (a := self.answer[-1]) != RARE:
            yield Statement("ends", habits.ends[a], habits.both[a, a], self.names[a], around)
        if lacked in self.places:  # It may have happened elsewhere instead.
            for place in {self.places[lacked][0], self.places[lacked][-1]}:
                yield from self._about_order(place)
        else:
            yield from self._about_absence(lacked, around)
        for event in around:
            if (b := self.answer[event]) == RARE:
                continue
            for basis, step, counts in self._companions(b):
                if lacked not in self._instant(event, step):
                    events = tuple(dict.fromkeys((event, *around)))
                    yield Statement(
                        basis, counts[lacked], habits.instants[b], self.names[lacked], events, self.names[b]
                    )

    def _about_absence(self, a: int, around: tuple[int, ...]) -> Iterator[Statement]:
        habits, name = self.habits, self.names[a]
        yield Statement("absent", habits.both[a, a], self.cases, name, around)
        if len(self.had):
            patients = habits.both.diagonal()[self.had]
            for basis, counts in (("absent_despite", habits.both[a]), ("not_first", habits.first_before[a])):
                b = self.had[np.argmin((patients - counts[self.had] + 0.5) / (patients + 1))]
                events = (
                    around
                    if basis == "absent_despite"
                    else tuple(dict.fromkeys((*around, self.places[b][0])))
                )
                yield Statement(basis, counts[b], habits.both[b, b], name, events, self.names[b])

    def _rarest(
        self, basis: str, event: int, true_of: Mask, counts: Ints, totals: Ints
    ) -> Iterator[Statement]:
        """The statement with the other activity, of those that it is true of, that makes it rarest."""
        if len(others := self.had[true_of]):
            b = others[np.argmin((counts[others] + 0.5) / (totals[others] + 1))]
            place = self.places[b][-1 if basis == "last_after" else 0]
            name = self.names[self.answer[event]]
            yield Statement(basis, counts[b], totals[b], name, (event, place), self.names[b])

    def _instant(self, event: int, step: int) -> dict[int, int]:
        """The answers and their places, at this event's instant or the one before or after."""
        begin, end = self._span(event)
        if step:
            neighbour = end if step > 0 else begin - 1
            begin, end = self._span(neighbour) if 0 <= neighbour < len(self.time) else (0, 0)
        return {one: place for place, one in enumerate(self.answer[begin:end].tolist(), begin) if one != RARE}

    def _span(self, event: int) -> list[int]:
        return self.time.searchsorted([self.time[event], self.time[event] + 1]).tolist()
