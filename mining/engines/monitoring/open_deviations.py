"""The deviations of cases that have not ended, each with the time from which it can be told.

A step that was done is judged when it is recorded. One that is missing may still come, so it weighs what
the case can be expected to in the end: as a late step at first, and as a missing one once few come so late.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.priority.asking import USUALLY
from mining.engines.anomaly.priority.deviations import MIN_Z, Deviations, Search
from mining.engines.anomaly.priority.features import HISTORY, Source
from mining.engines.anomaly.priority.groups import route
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Asks, Question
from mining.engines.anomaly.priority.ranking import CLEAR
from mining.engines.anomaly.priority.scoring import MIN_WEIGHT
from mining.engines.anomaly.priority.timeline import Floats, Mask, Timeline
from mining.engines.anomaly.priority.weights import suspect_answers, weigh
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.time_units import DAY, MINUTE

NEVER = np.iinfo(np.int64).max
# A wait is weighed at these multiples of the time that 9 in 10 similar patients keep.
MULTIPLES = np.array([1.1, 1.2, 1.3, 1.4, 1.5, 1.75, 2, 2.25, 2.5, 3, 3.5, 4, 5, 6, 8, 10, 15, 20, 30, 50])


class OpenDeviations(NamedTuple):
    """A row for each deviation of each prefix."""

    found: Deviations
    activity: Ints
    weight: Floats  # If the case ended here.
    is_missing: Mask
    is_awaited: Mask  # The step is missing, and may still come.
    is_held: Mask  # Its similar patients are chosen by a result that is not in yet.
    is_swappable: Mask  # They are chosen by a step not recorded, which may be only minutes behind.
    known_at: Ints  # The time of the last event that it concerns.
    # For an awaited step, the wait that times it, or NO_VALUE.
    wait_group: Ints
    wait_anchor: Ints
    wait_from: Ints
    timeline: Timeline


@dataclass(frozen=True, eq=False)
class OpenSearch:
    """Asks a model's questions of prefixes of cases."""

    fitted: Model

    @cached_property
    def model(self) -> Model:
        """The model, in which an attribute that has not been sent tells no patients apart."""
        groups = self.fitted.groups.copy()
        sources = np.array([it.source for it in self.fitted.features.all])
        groups["needs_value"] = sources[groups["feature"]] == Source.ATTRIBUTE
        return replace(self.fitted, groups=groups)

    @cached_property
    def _waits(self) -> tuple[Ints, Floats, Floats]:
        """By [group, multiple]: some long waits, their weights, and the shares of waits that are longer."""
        model, groups = self.model, self.model.groups
        in_days = np.array([it.in_days(model.activities) for it in model.questions], bool)[groups["question"]]
        unit = np.where(in_days, DAY, MINUTE)[:, None]
        slack = np.array([it.slack(model.activities) for it in model.questions])[groups["question"]]
        offset = np.array([it.offset(model.activities) for it in model.questions])[groups["question"]]
        usual = np.maximum(groups["limits"][:, 1], slack)
        lengths = (np.ceil((np.outer(usual, MULTIPLES) / unit).round(6)) * unit).astype(np.int64)
        weights, longer = np.zeros(lengths.shape), np.ones(lengths.shape)
        timed = np.flatnonzero(self._questions[0] == Asks.WAIT)
        own, value = np.repeat(timed, len(MULTIPLES)), lengths[timed].ravel() * 1.0
        for group in own, groups["baseline"][own]:
            origin, scale, limit = (groups[name][group, 1] for name in ("origins", "scales", "limits"))
            z = ((np.log(value + offset[own]) - origin) / scale).clip(0)
            late = Deviations(own, group, np.ones_like(own), own, own, value, z, group != own)
            weight = np.where((z > MIN_Z) & (value > limit), weigh(model, late), -np.inf)
            weights[timed] = np.maximum(weights[timed], weight.reshape(-1, len(MULTIPLES)))
            if group is own:  # The tails are those that the reference log had, where they are longer.
                longer[timed] = _upper_tail(np.minimum(z, np.interp(z, *model.z_scores))).reshape(
                    -1, len(MULTIPLES)
                )
        return lengths, weights, longer

    def waits(self, found: OpenDeviations) -> tuple[Ints, Floats]:
        """Return by [row, multiple] some long waits for an awaited step, and its weight after each."""
        lengths, late, longer = (it[found.wait_group] for it in self._waits)
        groups, missing = self.model.groups[found.found.group], found.weight[:, None]
        never = ((groups["answers"][:, 0] + 0.5) / (groups["rows"] + 1))[:, None]
        is_missing = never / (never + longer)
        return lengths.astype(np.int64), is_missing * missing + (1 - is_missing) * np.minimum(late, missing)

    def deviations(self, log: EventLog) -> OpenDeviations:
        model, activities = self.model, self.model.activities
        timeline = Timeline.of(log, activities, 0)
        timeline = replace(timeline, unfinished=np.zeros(log.case_count, bool))
        search = Search(model, timeline, self._suspect)
        found = search.deviations()
        weight = weigh(model, found)
        # How often a case has a step is known only once it has ended.
        kept = (weight > MIN_WEIGHT) & (self._questions[0, found.group] != Asks.COUNT)
        # A step that is clearly late is also out of order, which is nothing more to tell.
        asks, begin = self._questions[0, found.group], log.offsets[found.case]
        late = (begin + found.event)[(asks == Asks.WAIT) & (found.side == 1) & (weight >= CLEAR)]
        kept &= ~((asks == Asks.PRECEDES) & np.isin(begin + found.anchor, late))
        found, weight = found.take(kept), weight[kept]

        (asks, activity, other), case = self._questions[:, found.group], found.case
        begin, source = log.offsets[case], np.append(timeline.source, 0)
        event, anchor = begin + found.event.clip(0), begin + found.anchor.clip(0)
        is_missing = (found.side == 0) & np.isin(asks, (Asks.OCCURS, Asks.REPEATS, Asks.FOLLOWS))
        # A step that repeats can no longer follow its anchor once the next anchor has come.
        last_anchor = source[timeline.last[np.where(asks == Asks.FOLLOWS, other, activity), case]]
        is_passed = (
            is_missing & (asks == Asks.FOLLOWS) & activities.repeats[activity] & (last_anchor != anchor)
        )
        known_at = np.maximum(log.start[event], log.start[np.where(is_passed, last_anchor, anchor)])
        known_at = np.where(
            np.isin(asks, (Asks.RESULT, Asks.AMOUNT, Asks.DURATION)), log.finish[event], known_at
        )

        is_absent = timeline.last == NO_VALUE
        lacks_result = ~is_absent & (log.result.codes[source[timeline.last]] == NO_VALUE)
        by_steps, by_results = (it[found.group] for it in self._chosen_by)
        is_awaited = is_missing & ~is_passed
        return OpenDeviations(
            found,
            activity,
            weight,
            is_missing,
            is_awaited,
            (by_results & lacks_result.T[case] & activities.has_results).any(1),
            ((by_steps | by_results) & is_absent.T[case]).any(1) | is_passed,
            known_at,
            *self._timing(search, case, activity, is_awaited, known_at),
            timeline,
        )

    def _timing(
        self, search: Search, case: Ints, activity: Ints, is_awaited: Mask, known_at: Ints
    ) -> tuple[Ints, Ints, Ints]:
        """Return each awaited step's wait: its group, its anchor and its start.

        As in a finished case, it runs from the anchor that best predicts the step, or from an optional step
        since. None runs while a better anchor, or its own once more, is itself awaited.
        """
        model, timeline, groups = self.model, search.timeline, self.model.groups
        chosen, anchors = np.full((2, len(case)), NO_VALUE)
        start, (excused, comes_again) = np.zeros(len(case), np.int64), np.zeros((2, len(case)), bool)
        vagueness, best_awaited = np.full((2, len(case)), np.inf)
        awaited = np.zeros(timeline.first.shape, bool)
        awaited[activity[is_awaited], case[is_awaited]] = True
        is_wanted = set(activity[is_awaited].tolist())
        for question, root in zip(model.questions, model.roots, strict=True):
            if question.asks != Asks.WAIT or question.activity not in is_wanted:
                continue
            rows = np.flatnonzero(is_awaited & (activity == question.activity))
            anchor, latest = (timeline.last[it, case[rows]] for it in (question.other, question.activity))
            behind = rows[(anchor == NO_VALUE) & awaited[question.other, case[rows]]]
            best_awaited[behind] = np.minimum(best_awaited[behind], groups["vagueness"][root])
            rows, latest, anchor = (it[anchor != NO_VALUE] for it in (rows, latest, anchor))
            time = timeline.time[anchor]
            is_open = (latest == NO_VALUE) | (latest == anchor) | (timeline.time[latest] < time)
            is_open &= (time >= known_at[rows]) & self._calls_for(question, search, anchor)
            rows, anchor, time = (it[is_open] for it in (rows, anchor, time))
            group = _group_at(search, root, anchor)
            excuses, is_later = groups["excuses"][group], anchor > anchors[rows]
            is_tighter = (groups["vagueness"][group] < vagueness[rows]) & (is_later | ~excused[rows])
            better = (is_tighter | (excuses & is_later)) & np.isfinite(groups["vagueness"][group])
            rows, group, anchor = rows[better], group[better], anchor[better]
            chosen[rows], anchors[rows], excused[rows] = group, anchor, excuses[better]
            vagueness[rows] = groups["vagueness"][group]
            comes_again[rows] = awaited[question.other, case[rows]] & (question.other != question.activity)
            # A step with only a date is in time until that day is over.
            is_date = timeline.log.date_starts[timeline.source[anchor]] | question.in_days(model.activities)
            start[rows] = time[better] + DAY * is_date
        chosen[(best_awaited < vagueness) | comes_again] = NO_VALUE
        return chosen, np.append(timeline.source, 0)[anchors] - timeline.log.offsets[case], start

    def _calls_for(self, wait: Question, search: Search, anchors: Ints) -> Mask:
        """Mark the anchors that start the wait. Of those that repeat, as ward rounds do, few may."""
        model, follows = self.model, wait._replace(asks=Asks.FOLLOWS)
        if not model.activities.repeats[wait.other]:
            return np.ones(len(anchors), bool)
        if follows not in model.questions:
            return np.zeros(len(anchors), bool)
        groups = model.groups[_group_at(search, model.roots[model.questions.index(follows)], anchors)]
        return np.asarray(groups["answers"][:, 1] >= USUALLY * groups["rows"])

    @cached_property
    def _suspect(self) -> Mask:
        return suspect_answers(self.model)

    @cached_property
    def _questions(self) -> Ints:
        """By group: what its question asks, its activity, and its other one."""
        return self.model.asked[:, self.model.groups["question"]]

    @cached_property
    def _chosen_by(self) -> Mask:
        """Mark by [steps or results, group, activity] what tells a group's patients from others."""
        groups, features = self.model.groups, self.model.features.all
        marks = np.zeros((2, len(groups), len(self.model.activities.names)), bool)
        for node, parent in enumerate(groups["parent"].tolist()):
            if parent >= 0:
                marks[:, node], feature = marks[:, parent], features[groups["feature"][parent]]
                if feature.activity != NO_VALUE:
                    marks[int(feature.source not in HISTORY), node, feature.activity] = True
        return marks


def _group_at(search: Search, root: int, events: Ints) -> Ints:
    """Return the group of similar patients that each event is in."""
    rows = search.timeline.case[events], events, np.zeros(len(events))
    context = search.context
    return route(search.model.groups, root, context.cases, context.events, *rows, 0.0, search.counts)[0]


def _upper_tail(z: Floats) -> Floats:
    return np.array([math.erfc(it / math.sqrt(2)) / 2 for it in z.tolist()])
