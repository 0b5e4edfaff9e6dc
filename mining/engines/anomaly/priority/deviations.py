"""Finds the answers in which a case departs from similar patients."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.priority.groups import Groups, route
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Answers, Asks, Question, answer
from mining.engines.anomaly.priority.timeline import Floats, Mask, Timeline
from mining.engines.kernels import kernel
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE
from mining.engines.time_units import DAY

NEW_EPISODE = 30 * DAY  # After so long, and many times the usual wait, the patient has come back anew.
DOUBT = 4  # How fast an anchor loses its say as it is vaguer than the best, in log likelihood.
MIN_Z, ORDINARY_Z = 1.75, 2


class Deviations(NamedTuple):
    """A row a deviation. Events are places in the case, or NO_VALUE."""

    case: Ints
    group: Ints
    side: Ints  # 0 for no or early, and 1 for yes or late.
    anchor: Ints
    event: Ints
    value: Floats
    z: Floats
    by_baseline: Mask  # It is judged against all patients with the same earlier steps, and not similar ones.

    @classmethod
    def joined(cls, parts: Sequence["Deviations"]) -> "Deviations":
        none = (np.zeros(0, kind) for kind in (*[np.int64] * 5, np.float64, np.float64, bool))
        return cls._make(map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, rows: Ints | Mask) -> "Deviations":
        return Deviations._make(column[rows] for column in self)


class Search:
    """Asks a model's questions of some cases, and counts their answers."""

    def __init__(self, model: Model, timeline: Timeline, suspect: Mask) -> None:
        self.model, self.timeline, self.context = model, timeline, model.features.context(timeline)
        self.counts = np.zeros((len(model.groups), 3), np.int64)  # By group: rows, and each answer's.
        self.once_a_case = np.ones(len(model.questions), bool)
        self.times = 0  # How many were judged.
        groups = model.groups
        self.suspect = suspect  # By [group, side]: the answers that can be deviations.
        self.calls_for = (2 * groups["answers"][:, 1] > groups["rows"]) & (groups["contrast"][:, 0] > 0.8)
        self.is_called_for = np.zeros(len(timeline.case) + 1, bool)  # The last place is for no event.
        self.waits = _Waits(len(timeline.case))

    def deviations(self) -> Deviations:
        found = Deviations.joined([it for number in self._arising() for it in self._ask(number)])
        asks = self.model.asked[0, self.model.groups["question"]]
        # An event is unexpected only if nothing calls for it.
        found = found.take(
            ~((asks[found.group] == Asks.FOLLOWS) & (found.side == 1) & self.is_called_for[found.event])
        )
        events = np.flatnonzero(self.waits.are_judged())
        waits = self.waits.answers(self.timeline.case, events)
        found = Deviations.joined(
            [found, *self._of_times(waits, self.waits.group[events], self.waits.z_scores(events))]
        )
        begins, source = self.timeline.log.offsets[found.case], np.append(self.timeline.source, 0)
        anchor, event = (
            np.where(it == NO_VALUE, it, source[it] - begins) for it in (found.anchor, found.event)
        )
        return found._replace(anchor=anchor, event=event)

    def _arising(self) -> Iterator[int]:
        """Yield the questions that these cases have the events for. A lone case has few."""
        has = (self.timeline.first != NO_VALUE).any(1).tolist()
        for number, question in enumerate(self.model.questions):
            has_own = has[question.activity] or question.asks in (Asks.OCCURS, Asks.FOLLOWS)
            if has_own and (not question.is_pair or has[question.other]):
                yield number

    def _ask(self, number: int) -> Iterator[Deviations]:
        model, question = self.model, self.model.questions[number]
        answers = answer(question, self.timeline, self.context, model.resources)
        offset = question.offset(model.activities)
        (cases, events, _), rows = self.context, (answers.case, answers.anchor, answers.value)
        group, z = route(model.groups, model.roots[number], cases, events, *rows, offset, self.counts)
        self.once_a_case[number] = (answers.case[1:] != answers.case[:-1]).all()
        if question.asks == Asks.WAIT:
            if model.activities.closed_before[question.activity].any():
                self._allow_for_closed_days(question, answers, group, z)
            self.waits.offer(model, answers, group, z)
        elif question.is_timed:
            yield from self._of_times(answers, group, z)
        else:
            side = answers.value.astype(np.int64)
            if question.asks == Asks.FOLLOWS:
                self.is_called_for[answers.event[self.calls_for[group]]] = True
            yield _chosen(answers, answers.is_certain & self.suspect[group, side], group, side, z[0], False)
            if question.asks == Asks.OCCURS:
                baseline = model.groups["baseline"][group]
                is_missing = answers.is_certain & (side == 0) & self.suspect[baseline, 0]
                yield _chosen(answers, is_missing & (baseline != group), baseline, side, z[0], True)

    def _allow_for_closed_days(self, question: Question, answers: Answers, group: Ints, z: Floats) -> None:
        """Judge long waits without the days just before on which the step is not done, such as a weekend."""
        rows, groups = np.flatnonzero(z.max(0) > 0), self.model.groups
        closed = (
            DAY
            * self.model.activities.closed_before[
                question.activity, self.timeline.days[answers.event[rows]] // DAY % 7
            ]
        )
        own = np.array([group[rows], groups["baseline"][group[rows]]])
        waits = answers.value[rows] - closed * (answers.value[rows] > closed)
        logarithm = np.log(waits + question.offset(self.model.activities))
        late = (logarithm - groups["origins"][own, 1]) / groups["scales"][own, 1]
        z[:, rows] = np.minimum(z[:, rows], late.clip(0))

    def _of_times(self, answers: Answers, group: Ints, z: Floats) -> Iterator[Deviations]:
        self.times += len(group)
        groups = self.model.groups
        baseline = groups["baseline"][group]
        # Context may accuse and never excuse, or a group's slower care would be learnt as right for it.
        for own, own_z, is_asked in (group, z[0], True), (baseline, z[1], (baseline != group) & (z[1] > 0)):
            chosen = is_asked & answers.is_certain & (np.abs(own_z) > MIN_Z)
            far = _chosen(answers, chosen, own, (own_z > 0).astype(np.int64), np.abs(own_z), own is baseline)
            low, high = groups["limits"][far.group].T
            is_new_episode = (far.value > NEW_EPISODE) & (far.value > 30 * groups["usual"][far.group])
            yield far.take(((far.value < low) | (far.value > high)) & ~is_new_episode)


class _Waits:
    """For each event, its wait since the anchor that best predicts its time."""

    def __init__(self, events: int) -> None:
        self.vagueness, self.value, self.z = np.full(events, np.inf), np.zeros(events), np.zeros((2, events))
        self.cost = np.full(events, np.inf)
        self.group, self.anchor, self.explained_by = np.full((3, events), NO_VALUE)

    def offer(self, model: Model, answers: Answers, group: Ints, z: Floats) -> None:
        best = self.vagueness, self.cost, self.value, self.z, self.group, self.anchor, self.explained_by
        _offer(model.groups, answers.event, answers.anchor, answers.value, group, z, best)

    def z_scores(self, events: Ints) -> Floats:
        """Return their z-scores, lowered where an anchor that is nearly as good makes the time ordinary."""
        z = self.z[:, events]
        eased = np.sqrt(2 * (self.cost[events] - DOUBT * self.vagueness[events]).clip(0))
        return z * np.where(z[0] == 0, 1, eased / np.abs(z[0]).clip(1e-9))

    def are_judged(self) -> Mask:
        """Leave out a wait that an optional step in between, such as intensive care, makes ordinary."""
        return (self.group != NO_VALUE) & (self.explained_by <= self.anchor)

    def answers(self, case: Ints, events: Ints) -> Answers:
        return Answers(case[events], self.anchor[events], events, self.value[events], self.value[events] > 0)


def _chosen(
    answers: Answers, chosen: Mask, group: Ints, side: Ints, z: Floats, by_baseline: bool
) -> Deviations:
    rows = np.flatnonzero(chosen)
    columns = answers.case, group, side, answers.anchor, answers.event, answers.value, z
    return Deviations._make([*(it[rows] for it in columns), np.full(len(rows), by_baseline)])


@kernel
def _offer(
    groups: Groups,
    events: Ints,
    anchors: Ints,
    values: Floats,
    group: Ints,
    z: Floats,
    best: tuple[Floats, Floats, Floats, Floats, Ints, Ints, Ints],
) -> None:
    vagueness, cost, best_value, best_z, best_group, best_anchor, explained_by = best
    for row, event in enumerate(events):
        own = groups[group[row]]
        cost[event] = min(cost[event], z[0, row] ** 2 / 2 + DOUBT * own.vagueness)
        if own.vagueness < vagueness[event]:
            vagueness[event], best_value[event] = own.vagueness, values[row]
            best_z[0, event], best_z[1, event] = z[0, row], z[1, row]
            best_group[event], best_anchor[event] = group[row], anchors[row]
        if own.excuses and abs(z[0, row]) < ORDINARY_Z:
            explained_by[event] = max(explained_by[event], anchors[row])
