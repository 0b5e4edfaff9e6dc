"""Words each deviation as what happened, and what is usual for similar patients."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mining.engines import words
from mining.engines.anomaly.priority.bins import runs
from mining.engines.anomaly.priority.deviations import Deviations
from mining.engines.anomaly.priority.features import CALENDAR, HISTORY, MAX_COUNT, Feature, Source
from mining.engines.anomaly.priority.misdating import days_off
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Asks
from mining.engines.anomaly.priority.timeline import Mask
from mining.engines.anomaly.reasons import CaseReason, Condition, Kind
from mining.engines.anomaly.series import episodes
from mining.engines.anomaly.series.steps import FIRST
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.time_units import SECOND

# By question: the kind of a no or an early time, and of a yes or a late one.
_KINDS: dict[Asks, tuple[Kind, Kind]] = {
    Asks.OCCURS: ("missing", "unexpected"),
    Asks.REPEATS: ("missing", "repeated"),
    Asks.PRECEDES: ("order", "order"),
    Asks.FOLLOWS: ("missing", "unexpected"),
    Asks.RESULT: ("result", "result"),
    Asks.RESOURCE: ("resource", "resource"),
    Asks.WAIT: ("early", "late"),
    Asks.DURATION: ("duration", "duration"),
    Asks.COUNT: ("missing", "repeated"),
    Asks.AMOUNT: ("result", "result"),
}
_TITLES: dict[Kind, str] = {
    "missing": "No {a}",
    "unexpected": "{a} not expected",
    "repeated": "{a} repeated",
    "order": "{a} before {b}",
    "result": "{a} with an unusual result",
    "resource": "{a} by an unusual resource",
    "early": "{a} early",
    "late": "{a} late",
    "duration": "{a} of unusual length",
}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class DeviationKind(NamedTuple):
    """What like deviations of different cases share. Verdicts teach how much each kind matters."""

    kind: Kind
    activity: str
    other: str  # What it came before. For a missing repeat, the activity again.
    # Only an episode of a series has these, from its reason.
    basis: str = ""
    direction: str = ""

    @property
    def title(self) -> str:
        if self.basis:
            return episodes.title_of(self.activity, self.basis, self.direction)
        is_repeat = self.kind == "missing" and self.other
        title = "{a} repeated less than usual" if is_repeat else _TITLES[self.kind]
        return title.format(a=self.activity, b=self.other)


def kinds_of(model: Model) -> tuple[list[DeviationKind], Ints]:
    """Return the kinds of deviation that a model can find, and their numbers by [question, side]."""
    numbers: dict[DeviationKind, int] = {}
    table, names = (
        [],
        [it.removesuffix(FIRST) if model.series.series else it for it in model.activities.names],
    )
    for asks, activity, other in model.questions:
        is_repeat = asks in (Asks.REPEATS, Asks.COUNT) or (asks == Asks.FOLLOWS and other == activity)
        for kind in _KINDS[asks]:
            second = names[other] if kind == "order" else names[activity] * (is_repeat and kind == "missing")
            own = DeviationKind(
                "repeated" if is_repeat and kind == "unexpected" else kind, names[activity], second
            )
            table.append(numbers.setdefault(own, len(numbers)))
    return list(numbers), np.array(table, np.int64).reshape(-1, 2)


# By model and group. Thousands of deviations may share a group, and its conditions are slow to word.
_CONDITIONS = WeakKeyDictionary[Model, dict[int, tuple[Condition, ...]]]()


class Wording:
    """Words one deviation. Its counts are those of its group in the whole reference log."""

    def __init__(self, model: Model, log: EventLog, found: Deviations, row: int) -> None:
        self.model, self.log = model, log
        self.side, self.value = int(found.side[row]), float(found.value[row])
        self.node = self._widest(int(found.group[row]))
        self.group, self.begin = model.groups[self.node], int(log.offsets[found.case[row]])
        self.event, self.anchor = int(found.event[row]), int(found.anchor[row])
        self.question, names = model.questions[self.group["question"]], model.activities.names
        self.name = names[self.question.activity]
        self.other = names[self.question.other] if self.question.is_pair else ""
        self.total, self.similar = int(self.group["rows"]), "similar " * bool(self.group["parent"] >= 0)
        self.is_once = bool(model.once_a_case[self.group["question"]])
        # For a time the count is of those that keep the limit, and otherwise of those that answer yes.
        self.count = int(self.group["answers"][self.side if self.question.is_timed else 1])
        # A step that is still awaited has no date to be wrong, and dates alone always differ by whole days.
        is_late = self.question.asks == Asks.WAIT and self.side and self.event != NO_VALUE
        self.days_off = days_off(model, found, row) if is_late and not self._in_days else 0

    def reason(self, kind: DeviationKind, weight: float) -> CaseReason:
        unit = SECOND if self.question.asks < Asks.COUNT else 1
        return CaseReason(
            kind=kind.kind,
            activity=self.name,
            events=tuple(dict.fromkeys(it for it in (self.event, self.anchor) if it != NO_VALUE)),
            title=kind.title,
            text=getattr(self, f"_{self.question.asks.name.lower()}")(),
            basis=self.question.asks.name.lower(),
            count=self.count,
            total=self.total,
            other=self.other,
            bound=float(self.group["limits"][self.side]) / unit if self.question.is_timed else None,
            surprise=round(weight, 3),
            similar=self._similar(),
        )

    def _occurs(self) -> str:
        fact = f"{self.name} was recorded" if self.side else f"No {self.name}"
        return f"{fact}. {self._share} {self.similar}patients had it."

    def _repeats(self) -> str:
        fact = (
            f"{self.name} was repeated" if self.side else f"{self._with_result(self.anchor)} was not repeated"
        )
        return f"{fact}. {self._share} {self.similar}patients who had it had it again."

    def _precedes(self) -> str:
        first = "any " * bool(self.model.activities.repeats[self.question.other])
        fact = f"{self.name} before {first}{self.other}"
        return f"{fact}. {self._share} {self.similar}patients with both had that order."

    def _follows(self) -> str:
        anchor, codes = self._with_result(self.anchor), self.log.activity.codes[self.begin : self._end]
        places = np.flatnonzero(codes == codes[self.anchor])
        # The step may well have followed an earlier one, so the sentence says which is meant.
        is_last, is_only = self.anchor == places[-1], len(places) == 1
        times = f"{self._share.lower()} times{' for similar patients' * bool(self.similar)}"
        if self.other == self.name:
            which = "The last " * (not self.side and not is_only)
            return f"{which}{anchor} was {'' if self.side else 'not '}repeated. It was repeated {times}."
        if self.side:
            fact = f"{self.name} after {anchor}"
        elif is_last:
            fact = f"No {self.name} after {'' if is_only else 'the last '}{anchor}"
        else:
            fact = f"No {self.name} between {anchor} and the next {self.other}"
        in_time = "" if self.is_once else f", before any further {self.other}"
        return f"{fact}. It followed {self.other} {times}{in_time}."

    def _result(self) -> str:
        fact = f"{self.name} was “{self.log.result[self.begin + self.event]}”"
        return f"{fact}. For {self.similar or 'all '}patients that was so {self._share.lower()} times."

    def _resource(self) -> str:
        fact = f"{self.name} by {self.log.resource[self.begin + self.event]}"
        return f"{fact}. For {self.similar or 'all '}patients that was so {self._share.lower()} times."

    def _wait(self) -> str:
        anchor = f"the previous {self.other}" if self.other == self.name else self._with_result(self.anchor)
        fact, kept = f"{self.name} {self._quantity(self.value)} after {anchor}", self._kept
        if self.is_once:
            when = "again" if self.other == self.name else f"after {self.other}"
            patients = f"{self.total:,} {self.similar}patients who had it {when}"
            usual = f"Of {patients}, {kept} waited {self._bounded}."
        else:
            usual = f"Of {self.total:,} {self.similar or 'such '}waits, {kept} were {self._bounded}."
        if not self.days_off:
            return f"{fact}. {usual}"
        earlier = "a day" if self.days_off == 1 else f"{self.days_off:,} days"
        doubt = f"The date may be mistyped: {earlier} earlier, the time would be about usual."
        return f"{fact}. {usual} {doubt} Check the record first."

    def _duration(self) -> str:
        fact = f"{self.name} took {self._quantity(self.value)}"
        times = f"{self.total:,} times{' for similar patients' * bool(self.similar)}"
        return f"{fact}. Of {times}, {self._kept} took {self._bounded}."

    def _count(self) -> str:
        fact = f"{self.name} {'' if self.side else 'only '}{self._quantity(self.value)}"
        patients = f"{self.total:,} {self.similar}patients who had it"
        return f"{fact}. Of {patients}, {self._kept} had it {self._bounded}."

    def _amount(self) -> str:
        fact = f"{self.name} was {self.log.result[self.begin + self.event]}"
        above = " above 0" * (self.model.features.results[self.question.activity].edges[0] <= 0)
        values = f"{self.total:,} values{above}{' for similar patients' * bool(self.similar)}"
        return f"{fact}. Of {values}, {self._kept} were {self._bounded}."

    def _widest(self, node: int) -> int:
        """Return the widest group above, against which the answer is no less unusual."""
        groups, sign = self.model.groups, 2 * self.side - 1
        while (parent := int(groups["parent"][node])) >= 0:
            own, above = groups[node], groups[parent]
            if self.model.questions[own["question"]].is_timed:
                is_weaker = sign * (above["limits"] - own["limits"])[self.side] > 0
            else:
                is_weaker = (
                    above["answers"][self.side] * own["rows"] > own["answers"][self.side] * above["rows"]
                )
            if is_weaker:
                break
            node = parent
        return node

    @property
    def _end(self) -> int:
        return int(self.log.offsets[self.log.case_of_event[self.begin] + 1])

    @property
    def _share(self) -> str:
        few = "Only " * (0 < self.count <= self.total / 10)
        return f"{few}{self.count:,} of {self.total:,}"

    @property
    def _kept(self) -> str:
        tenths = round(10 * self.count / self.total)
        return f"{tenths} in 10" if tenths < 10 else "all" if self.count == self.total else "nearly all"

    @property
    def _limit(self) -> str:
        return self._quantity(self.group["limits"][self.side])

    @property
    def _bounded(self) -> str:
        return f"at {'most' if self.side else 'least'} {self._limit}"

    @property
    def _in_days(self) -> bool:
        return self.question.in_days(self.model.activities)

    def _quantity(self, time: float) -> str:
        if self.question.asks == Asks.COUNT:
            return words.times(round(time))
        if self.question.asks == Asks.AMOUNT:
            return f"{time:.7g} {self.model.features.results[self.question.activity].unit}".rstrip()
        return words.duration(words.WholeDays(time) if self._in_days else time)

    def _with_result(self, place: int) -> str:
        name, result = self.log.activity[self.begin + place], self.log.result[self.begin + place]
        return f"{name} ({result})" if result else name

    def _similar(self) -> tuple[Condition, ...]:
        known = _CONDITIONS.setdefault(self.model, {})
        if self.node not in known:
            known[self.node] = tuple(self._conditions())
        return known[self.node]

    def _conditions(self) -> Iterator[Condition]:
        """Yield what the group's patients have in common, the most telling first."""
        groups, features = self.model.groups, self.model.features.all
        path, allowed = [self.node], dict[int, Mask]()
        while groups["parent"][path[0]] >= 0:
            path.insert(0, groups["parent"][path[0]])
        for parent, node in zip(groups[path[:-1]], path[1:], strict=True):
            bins = np.arange(features[parent["feature"]].bins.size)
            inside = (parent["low"] <= bins) & (bins <= parent["high"])
            allowed[parent["feature"]] = allowed.get(parent["feature"], True) & (
                inside == (node == parent["child"])
            )
        for number, bins in allowed.items():  # An hour is unknown only where there are dates.
            bins[0] &= features[number].source not in CALENDAR or self.model.activities.has_dates.any()
        moment = self.other if self.question.has_anchor else self.name
        return (_condition(features[number], bins, moment) for number, bins in allowed.items())


def _condition(feature: Feature, bins: Mask, moment: str) -> Condition:
    """Word the bins that a group has of a feature. `moment` names the event at which that is measured."""
    source, name = feature.source, feature.name
    if source == Source.ATTRIBUTE:
        return Condition("attribute", name, f"{name}: {feature.bins.words(bins)}")
    if source in CALENDAR:
        event = "first event" if source < Source.HOUR else moment
        return Condition(
            "calendar", "", f"{event} {_calendar(bins, source in (Source.HOUR, Source.FIRST_HOUR))}"
        )
    if source in HISTORY:
        [[low, high]], when = (
            runs(bins[1:]),
            f" by {'then' if name == moment else 'the time of ' + moment}" * (source == Source.COUNT_SO_FAR),
        )
        if high > MAX_COUNT:
            return Condition("step", name, f"had {name}{f' at least {low} times' * (low > 1)}{when}")
        times = str(low) if high == low + 1 else f"{low} to {high - 1}"
        plainer = {"0": f"no {name}", "1": f"{name} once", "0 to 1": f"{name} at most once"}
        counted = plainer.get(times, f"{name} {times} times")
        return Condition("step", name, f"had {counted}{when}")
    if source == Source.CHANGE and not bins[1:].any():
        return Condition("result", moment, f"no earlier {moment} to compare with")
    if source == Source.CHANGE:
        return Condition("result", moment, f"change in {moment}: {feature.bins.words(bins)}")
    which = {Source.FIRST_RESULT: "first", Source.LAST_RESULT: "last", Source.LATEST_RESULT: "latest"}[source]
    when = f" by the time of {moment}" * (source == Source.LATEST_RESULT and name != moment)
    return Condition("result", name, f"{which} {name}{when}: {feature.bins.words(bins)}")


def _calendar(bins: Mask, is_hour: bool) -> str:
    on_a_date, bins = bins[0], bins[1:]
    spans = runs(bins)
    if len(spans) > 1 and bins[0] and bins[-1]:  # It goes on through midnight, or into the next week.
        spans = [*spans[1:-1], [spans[-1][0], spans[0][1]]]
    if is_hour:
        hours = [f"from {low:02}:00 to before {high:02}:00" for low, high in spans]
        return " or ".join(hours + ["on a date with no time"] * bool(on_a_date))
    days = (" to ".join(dict.fromkeys((_WEEKDAYS[low], _WEEKDAYS[high - 1]))) for low, high in spans)
    return "on " + " or ".join(days)
