"""Units drawn at random from common patterns of care, so that no weight is fitted to one unit's habits.

They differ in size, pace, spread of waits, working hours, and how often proper care departs from a rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from math import exp, inf
from random import Random
from statistics import NormalDist

from benchmarks.units.simulation import Patient, Unit, appointment, hour, midnight, weekday
from mining.engines.time_units import DAY, HOUR, MINUTE


@dataclass
class Stay:
    p: Patient
    now: float
    facts: dict[str, float] = field(default_factory=dict)  # Attributes and latest results, as z-scores.
    is_over: bool = False


Condition = Callable[[Stay], bool]
Pattern = Callable[[Stay], None]


class Step:
    """An activity, with its usual wait and hours. One that is not awaited goes on beside the others."""

    def __init__(self, design: "Design", *, is_test: bool = False, is_awaited: bool = False) -> None:
        r = design.random
        self.name, self.wait = f"Step {next(design.numbers)}", design.pace * r.lognormvariate(0, 0.8)
        self.spread, self.is_awaited = design.spread * r.uniform(0.7, 1.4), is_awaited or r.random() < 0.5
        self.is_booked = self.wait > 8 * HOUR and r.random() < design.booked
        self.days, self.is_test = range(r.choice([5, 5, 7])), is_test
        self.panel = [f"Step {next(design.numbers)}" for _ in range(r.choice([0, 0, 1, 2]) * is_test)]
        self.scale = r.choice([3, 20, 100])

    def __call__(self, s: Stay, slower: float = 1) -> None:
        at, level = s.now + s.p.about(self.wait * slower, self.spread), s.p.gauss(0, 1)
        if self.is_booked:
            at = appointment(s.p, max(at, midnight(s.now) + DAY), self.days)
        s.facts[self.name] = level = round(level * self.scale) / self.scale
        s.p.record(
            self.name, at, s.p.staff("Staff", 8), round((level + 5) * self.scale) if self.is_test else ""
        )
        for name in self.panel:
            s.p.record(name, at, "Laboratory", round(s.p.about(50)))
        s.now = at if self.is_awaited else s.now


class Design:
    """Draws one unit's attributes and patterns of care."""

    def __init__(self, seed: int) -> None:
        self.random = r = Random(seed)
        self.numbers, self.faults = count(1), 0
        self.pace = first_pace = r.choice([15 * MINUTE, 30 * MINUTE, 2 * HOUR, 4 * DAY])
        self.spread, self.booked = r.uniform(0.25, 0.6), r.choice([0, 0.5, 1])
        self.leeway, self.blank = r.choice([0, 0, 0.001, 0.003]), r.choice([0, 0, 0.01, 0.05])
        self.attributes = {
            f"attribute {it}": r.choice([[], [], [r.uniform(0, 1)], [r.uniform(0, 1)], [-0.4, 0.7]])
            for it in range(r.randint(4, 10))
        }
        self.limits = dict(self.attributes)  # What care can depend on, with the limits of its categories.
        self.attributes["minority"] = [1.7]
        kinds = [self.called_for, self.called_for, self.alternatives, self.paced, self.paced, self.rounds]
        kinds += [self.called_for, self.course, self.owed_to_all, self.in_order]
        others = [self.routine] * 5 + [self.by_degrees, self.by_degrees, self.test, self.leaving]
        drawn = r.sample(kinds, r.randint(4, 7)) + r.sample(others, r.randint(3, 9))
        self.patterns = [self.test()]
        for draw in r.sample(drawn, len(drawn)):
            self.patterns.append(draw())
            self.pace *= 4 if self.pace < DAY and r.random() < 0.2 else 1
        self.discharge, self.waits_for_all = Step(self), r.random() < 0.6
        self.slack = DAY if first_pace > DAY and r.random() < 0.5 else r.choice([5, 10]) * MINUTE
        self.cases = r.choice([600, 1000, 1500, 2500])

    def care(self, p: Patient) -> None:
        s = Stay(p, p.record("Arrival", p.arrival(), "Desk"))
        for name, limits in self.attributes.items():
            s.facts[name] = level = round(p.gauss(0, 1), 1)
            value = "ABC"[sum(level >= it for it in limits)] if limits else round(60 + 10 * level)
            p.describe({name: value}, self.blank)
        for pattern in self.patterns:
            pattern(s)
            if s.is_over:
                return
        s.now = max(it.start for it in p.events) if self.waits_for_all else s.now
        self.discharge(s)

    def condition(self, fact: str = "") -> Condition:
        r = self.random
        if not fact and (kind := r.random()) < 0.35:
            one, other = (
                self.condition(r.choice(list(self.limits))),
                self.condition(r.choice(list(self.limits))),
            )
            if kind > 0.24:
                return lambda s: one(s) and not other(s)
            holds, on_arrival = r.choice([_by_day, _on_a_weekday]), r.random() < 0.5
            return lambda s: holds(s.p.events[0].start if on_arrival else s.now)
        fact = fact or r.choice([list(self.limits)[-1], r.choice(list(self.limits))])
        limit = r.choice(self.limits.get(fact) or [NormalDist().inv_cdf(r.uniform(0.45, 0.88))])
        return lambda s: s.facts[fact] >= limit

    def rule(self, fault: str, holds: Condition, when: bool = True) -> Condition:
        """Return what is done about a condition. Most rules can go wrong, where it has the value `when`."""
        self.faults += 1
        kind, can_fail = f"{fault} {self.faults}", self.faults < 3 or self.random.random() < 0.8

        def decide(s: Stay) -> bool:
            due = holds(s)
            return due != ((can_fail and due == when and s.p.errs(kind)) or s.p.chance(self.leeway))

        return decide

    def test(self) -> Pattern:
        step = Step(self, is_test=True, is_awaited=True)
        self.limits[step.name] = []
        return step

    def routine(self) -> Pattern:
        step, share = (
            Step(self, is_test=self.random.random() < 0.3),
            self.random.choice([1, 1, 0.95, 0.8, 0.4, 0.1]),
        )
        times = self.random.choice([1, 1, 1, 4])

        def pattern(s: Stay) -> None:
            for _ in range(s.p.randint(1, times) * s.p.chance(share)):
                step(s)

        return pattern

    def by_degrees(self) -> Pattern:
        step, fact, slope = Step(self), self.random.choice(list(self.limits)), self.random.uniform(1, 5)
        return lambda s: (
            step(s, exp(-0.3 * s.facts[fact])) if s.p.chance(1 / (1 + exp(-slope * s.facts[fact]))) else None
        )

    def leaving(self) -> Pattern:
        step, share = Step(self, is_awaited=True), self.random.choice([0.02, 0.05, 0.2])

        def pattern(s: Stay) -> None:
            if s.p.chance(share):
                s.now, s.is_over = max(it.start for it in s.p.events), True
                step(s)

        return pattern

    def called_for(self) -> Pattern:
        step, is_owed = Step(self, is_test=self.random.random() < 0.3), self.random.random() < 0.75
        due = self.rule("withheld" if is_owed else "needless", self.condition(), is_owed)
        anyway = self.random.choice([0, 0, 0.05, 0.25]) * is_owed
        return lambda s: step(s) if due(s) or s.p.chance(anyway) else None

    def owed_to_all(self) -> Pattern:
        step, is_late = Step(self), self.random.random() < 0.5
        # The faults may fall on one small group, whose worse care must not pass as right for it.
        group = 1.7 if self.random.random() < 0.3 else -inf
        proper = self.rule("late for anyone" if is_late else "withheld from anyone", lambda _: True)

        def pattern(s: Stay) -> None:
            if s.facts["minority"] < group or proper(s):
                step(s)
            elif is_late:
                step(s, 10)

        return pattern

    def in_order(self) -> Pattern:
        first, second = Step(self, is_awaited=True), Step(self, is_awaited=True)
        first.wait *= 3
        applies = self.random.choice([self.condition(), lambda _: True])
        kept = self.rule("out of order", applies)

        def pattern(s: Stay) -> None:
            for step in (first, second) if kept(s) else (second, first):
                step(s)

        return pattern

    def alternatives(self) -> Pattern:
        one, other, due = Step(self), Step(self), self.rule("wrong alternative", self.condition())
        return lambda s: (one if due(s) else other)(s)

    def paced(self) -> Pattern:
        step, slower, is_late = (
            Step(self),
            exp(self.random.uniform(3, 6) * self.spread),
            self.random.random() < 0.8,
        )
        prompt = self.rule("late" if is_late else "early", self.condition(), is_late)
        return lambda s: step(s, 1 if prompt(s) else slower)

    def course(self) -> Pattern:
        step, long = Step(self, is_awaited=True), self.rule("cut short", self.condition())

        def pattern(s: Stay) -> None:
            for _ in range(s.p.randint(5, 8) if long(s) else s.p.randint(1, 3)):
                step(s)

        return pattern

    def rounds(self) -> Pattern:
        test, response, r = Step(self, is_test=True, is_awaited=True), Step(self), self.random
        test.wait, response.wait, response.is_booked = 6 * self.pace, self.pace / 3, False
        high, fault = (
            self.condition(test.name),
            r.choice(["no response", "no response", "slow recheck", "stopped"]),
        )
        acts, most = self.rule(fault, high), r.randint(3, 8)

        def pattern(s: Stay) -> None:
            slower, planned = 1.0, s.p.randint(1, most)
            while planned > 0:
                test(s, slower)
                planned, due = planned - 1, acts(s) if fault != "stopped" or planned == 1 else high(s)
                slower = 0.2 if fault == "slow recheck" and due else 1
                planned += not planned and (
                    due if fault == "stopped" else fault == "slow recheck" and high(s)
                )
                if due if fault == "no response" else high(s):
                    response(s)

        return pattern


def _by_day(time: float) -> bool:
    return 8 <= hour(time) < 18


def _on_a_weekday(time: float) -> bool:
    return weekday(time) < 5


def random_unit(seed: int) -> Unit:
    """Draw a unit. It has no oracle."""
    design = Design(seed)
    return Unit(design.cases, design.slack, design.care, audit=lambda _: ())
