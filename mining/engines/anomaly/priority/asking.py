"""Chooses the questions that are worth asking of a log, and grows the tree of each."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mining.engines.anomaly.priority import trees
from mining.engines.anomaly.priority.features import CALENDAR, HISTORY, Features, Source, is_one_of
from mining.engines.anomaly.priority.groups import GROUP, Groups, answer_groups, time_groups
from mining.engines.anomaly.priority.questions import Answers, Asks, Question, answer
from mining.engines.anomaly.priority.timeline import MIN_CASES, Floats, Mask, Timeline
from mining.engines.kernels import kernel
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_END, NO_VALUE
from mining.engines.time_units import DAY, SECOND

MAX_ANCHORS = 6
MAX_CHOICES = 4  # Results or resources of an activity, up to which each may be a decision.
MIN_TIMES = 10
MAX_DOSES = 30
MIN_CONTRAST = 2
USUALLY = 0.8
NEARLY_AS_TIGHT = 0.7  # In vagueness. Such an anchor is kept for a second opinion.
RULE_LIKE = 0.7  # The explained share from which a tree may be a rule of care.

Tree = tuple[Question, Groups]


class Asker:
    """Learns from a sample of the log what is usual for similar patients."""

    def __init__(self, timeline: Timeline, features: Features) -> None:
        self.timeline, self.activities, self.context = (
            timeline,
            features.activities,
            features.context(timeline),
        )
        self.features, self.resources = features, list(timeline.log.resource.names)
        self.source = np.array([it.source for it in features.all])
        self.owner = np.array([it.activity for it in features.all])
        self.is_history, self.is_calendar = is_one_of(self.source, HISTORY), is_one_of(self.source, CALENDAR)
        self.of_repeated = np.append(self.activities.repeats, False)[self.owner]
        self.styles = np.where(
            [bool(it.bins.categories) for it in features.all], trees.CATEGORIES, trees.ORDERED
        )
        self.styles[self.is_calendar] = trees.CYCLE
        self.sizes = np.array([it.bins.size for it in features.all])
        self.needs_value = np.array([it.bins.needs_value for it in features.all])
        tables = self.context.cases, self.context.events
        self.varies = np.concatenate([it.max(0, initial=0) > it.min(0, initial=255) for it in tables])
        self.events = np.bincount(timeline.activity, minlength=len(self.activities.names))
        self.both, self.before, self.all_before = _orders(timeline.first.T, timeline.last.T, timeline.time)
        self._has_ends = bool((timeline.log.end != NO_END).any())
        self.near = _near(timeline.case, timeline.activity, timeline.time, len(self.events))

    def ask_about(self, activity: int) -> Iterator[Tree]:
        """Yield the questions about an activity, each with its groups."""
        near = self.near[:, activity]
        anchors = np.argsort(-near / np.sqrt(self.events + 1), kind="stable")[:MAX_ANCHORS]
        anchors = anchors[near[anchors] >= max(MIN_CASES, 0.03 * self.events[activity])]
        yield from self._occurrence(activity, anchors[~self.activities.repeats[anchors]].tolist())
        if not self.activities.repeats[activity]:
            yield self._tree(Question(Asks.REPEATS, activity))
        for other in np.flatnonzero(self._may_be_out_of_order[activity]).tolist():
            yield self._tree(Question(Asks.PRECEDES, activity, other))
        if self._has_ends:
            yield from (tree for tree, _, _ in self._times(Question(Asks.DURATION, activity)))
        for question in self._quantities(activity):
            yield from (it for it, _, _ in self._times(question) if it[1]["contrast"].max() > MIN_CONTRAST)
        for question in self._choices(activity):
            if (tree := self._tree(question))[1]["explained"][0] > RULE_LIKE / 2:
                yield tree
        yield from self._sequels(activity, anchors.tolist())

    def _sequels(self, activity: int, anchors: list[int]) -> Iterator[Tree]:
        """Ask whether it follows each anchor that repeats, and when it follows those that fix its time."""
        repeats, waits = self.activities.repeats, list[tuple[Tree, Ints, Floats]]()
        # A step that often comes later is under way at the same time, and tells nothing of when this is due.
        earlier = self.before[anchors, activity] / np.maximum(self.both[anchors, activity], 1)
        needed = 0 if repeats[activity] else min(0.9, earlier.max(initial=0))
        for other, share in zip(anchors, earlier.tolist(), strict=True):
            chance = np.ones(len(self.timeline.case))
            if repeats[other]:
                yield self._tree(Question(Asks.FOLLOWS, activity, other), chance)
            elif repeats[activity] and 2 * self.events[other] < self.timeline.log.case_count:
                yield self._tree(Question(Asks.FOLLOWS, activity, other))  # As a check follows a treatment.
            if not repeats[activity]:
                chance *= share**8 / (1 + repeats[other])
            if share >= needed or (share > 0.5 and 2 * self.events[other] < self.events[activity]):
                waits += self._times(Question(Asks.WAIT, activity, other), chance)
        tightest = np.full(len(self.timeline.case), np.inf)
        for _, events, vagueness in waits:
            tightest[events] = np.minimum(tightest[events], vagueness)
        for tree, events, vagueness in waits:
            if (
                tree[1]["excuses"].any()
                or np.count_nonzero(tightest[events] + NEARLY_AS_TIGHT >= vagueness) >= MIN_CASES
            ):
                yield tree

    @cached_property
    def _may_be_out_of_order(self) -> Mask:
        """Mark, by [activity, other], the pairs of which `other` often comes first."""
        repeats, share = self.activities.repeats, self.before / np.maximum(self.both, 1)
        are_close = 0.1 * self.both <= self.near.T
        is_seen = (self.before > 0) & (share < 0.05)
        is_order = (self.both >= 2 * MIN_CASES) & (0.1 * self.both < self.before.T)
        return is_order & (are_close | is_seen) & ~np.outer(repeats, repeats)

    def _quantities(self, activity: int) -> Iterator[Question]:
        if self.activities.repeats[activity]:
            yield Question(Asks.COUNT, activity)
        # A dose is chosen, and a concentration is found. Doses have a plain unit, or take few values.
        _, edges, unit, _ = self.features.results[activity]
        if len(edges) > MAX_CHOICES and not re.search("[/%]", unit) and (unit or len(edges) <= MAX_DOSES):
            yield Question(Asks.AMOUNT, activity)

    def _choices(self, activity: int) -> Iterator[Question]:
        events = self.timeline.events_of[activity]
        resources = self.timeline.log.resource.codes[self.timeline.source[events]]
        for asks, codes, none in (
            (Asks.RESULT, self.context.results[events], 0),
            (Asks.RESOURCE, resources, -1),
        ):
            counts = np.bincount(codes[codes != none])
            if 1 < len(common := np.flatnonzero(counts >= trees.MIN_LEAF)) <= MAX_CHOICES:
                yield from (Question(asks, activity, code) for code in common.tolist())

    def _occurrence(self, activity: int, anchors: list[int]) -> Iterator[Tree]:
        """Ask who has it: of the whole case or, if the moment of an earlier step tells far more, then."""
        question, groups = self._tree(Question(Asks.OCCURS, activity))
        # An attribute that is never wrong may only restate the step, so look behind it.
        if groups["explained"][0] > 0.9999 and self.source[groups["feature"][0]] == Source.ATTRIBUTE:
            behind = self._tree(question, without=groups["feature"][0])[1]
            groups = behind if behind["explained"][0] > RULE_LIKE else groups
        by_calendar = (self.is_calendar[groups["feature"]] & (groups["child"] > 0)).any()
        if (by_calendar or groups["explained"][0] < RULE_LIKE) and _unexplained(groups) > MIN_CASES:
            cases = self.both[activity, activity]
            at_steps = [
                self._tree(Question(Asks.FOLLOWS, activity, it))
                for it in anchors
                if self.before[it, activity] > USUALLY * cases
            ]
            best = min(at_steps, key=lambda tree: _unexplained(tree[1]), default=None)
            if best and 2 * _unexplained(best[1]) < _unexplained(groups):
                groups = groups[:1]
                groups["child"] = groups["explained"] = 0
                yield best
        yield question, groups

    def _tree(self, question: Question, chance: Floats | None = None, without: int = -1) -> Tree:
        """Grow a tree of answers. `chance` gets, at each anchor, its group's share of yes."""
        answers = answer(question, self.timeline, self.context, self.resources)
        splits, values, rows = self._grow(question, answers, answers.value, without)
        is_telling = np.ones(len(splits), bool)
        if question.asks == Asks.FOLLOWS:  # What the whole case decides is asked of the whole case.
            feature, recurs = splits["feature"], self.activities.per_case[question.activity] > 2
            is_news = self.of_repeated[feature] | (self.source[feature] == Source.CHANGE)
            is_own = recurs or not (self.activities.repeats[question.other] and self.is_history[feature[0]])
            is_telling = ~self.is_history[feature] & (is_news | is_own)
        groups = answer_groups(splits, values, is_telling.tolist())
        if chance is not None:  # A leaf comes after the nodes above it.
            for (begin, end), share in zip(
                splits[["begin", "end"]].tolist(), groups["answers"][:, 1], strict=True
            ):
                chance[answers.anchor[rows[begin:end]]] = (share + 0.5) / (end - begin + 1)
        return question, groups

    def _times(self, question: Question, chance: Floats | None = None) -> Iterator[tuple[Tree, Ints, Floats]]:
        """Grow a tree of times, if there are enough. Yield it with its events, and each one's vagueness."""
        answers = answer(question, self.timeline, self.context, self.resources)
        if len(answers.case) < MIN_TIMES or not question.offset(self.activities):
            return
        order, offset = np.argsort(answers.value, kind="stable"), question.offset(self.activities)
        answers = Answers._make(column[order] for column in answers)
        if answers.value[len(order) * 3 // 4] < offset:  # The two are recorded together.
            return
        splits, logs, rows = self._grow(question, answers, np.log(answers.value + offset))
        # A step after the anchor merely takes time. One before it tells what kind of patient this is.
        before = self._precedes[0][question.other if question.has_anchor else question.activity]
        is_telling = (~self.is_history | before)[splits["feature"]].tolist()
        unit = DAY if question.in_days(self.activities) else SECOND
        groups = time_groups(splits, logs, is_telling, offset, unit if question.asks < Asks.COUNT else None)
        if chance is not None:
            follows = np.add.reduceat(chance[answers.anchor[rows]], splits["begin"]) / groups["rows"]
            groups["excuses"] = (follows > 0.5) & (2 * len(order) < self.events[question.activity])
            groups["vagueness"] -= np.log(follows + 1e-9)
            groups["vagueness"][groups["usual"] < offset] = np.inf
        in_leaf = np.repeat(groups["child"] == 0, groups["rows"])
        yield (
            (question, groups),
            answers.event[rows[in_leaf]],
            np.repeat(groups["vagueness"], groups["rows"])[in_leaf],
        )

    def _grow(
        self, question: Question, answers: Answers, values: Floats, without: int = -1
    ) -> tuple[trees.Splits, Floats, Ints]:
        features = np.flatnonzero(self._known(question) & self.varies)
        cases, events, _ = self.context
        rows = answers.case, answers.anchor, values, question.is_timed
        about = self.styles, self.sizes, self.needs_value
        return trees.grow(cases, events, *rows, features[features != without], *about)

    def _known(self, question: Question) -> Mask:
        """Mark the features that are known before the answer is, and so are not its effects."""
        asks, activity, other = question
        source, before, all_before = self.source, *(it[activity] for it in self._precedes)
        if asks == Asks.PRECEDES:
            before, all_before = before & self._precedes[0][other], all_before & self._precedes[1][other]
        of_case = np.where(source == Source.FIRST_RESULT, before, all_before) & (source <= Source.LAST_RESULT)
        of_case &= self.of_repeated | (source != Source.LAST_RESULT)
        if asks == Asks.REPEATS:
            of_case |= (source == Source.FIRST_RESULT) & (self.owner == activity)
        if asks <= Asks.PRECEDES or asks == Asks.COUNT:
            return of_case | (source <= Source.FIRST_WEEKDAY)
        # A step that comes between the anchor and the answer can be its cause.
        is_settled = all_before & ~self.of_repeated & ~self.activities.repeats[activity]
        of_event = (source >= Source.HOUR) & ~is_settled
        if not question.has_anchor:
            of_event &= (source != Source.CHANGE) & ((self.owner != activity) | self.is_history)
        elif not self.activities.repeats[activity]:
            of_event &= self.owner != activity
        return (source <= Source.FIRST_WEEKDAY) | (of_case & is_settled) | of_event

    @cached_property
    def _precedes(self) -> tuple[Mask, Mask]:
        """Mark by [activity, feature] where the feature's activity mostly begins first, and ends first."""
        needed = np.maximum(USUALLY * self.both, MIN_CASES)
        first, every = (
            (counts >= needed)[self.owner].T & (self.owner != NO_VALUE)
            for counts in (self.before, self.all_before)
        )
        return first, every

    def table(self, found: list[Tree]) -> Groups:
        """Join the trees' groups, numbering them throughout."""
        groups = np.concatenate(
            [np.zeros(0, GROUP).view(np.uint8), *(it.view(np.uint8) for _, it in found)]
        ).view(GROUP)
        sizes = np.array([len(it) for _, it in found], np.int64)
        groups["question"] = np.repeat(np.arange(len(found)), sizes)
        root = np.repeat(np.cumsum(sizes) - sizes, sizes)
        groups["child"] += root * (groups["child"] > 0)
        groups["parent"] += root * (groups["parent"] >= 0)
        # Earlier steps may excuse, since they change what is owed. Nothing else may.
        lack = groups["usual"] + groups["answers"][:, 0] / groups["rows"]
        baseline, by_history = list(range(len(groups))), self.is_history[groups["feature"]].tolist()
        for node, parent in enumerate(groups["parent"].tolist()):
            if parent >= 0 and not by_history[parent] and lack[baseline[parent]] < lack[node]:
                baseline[node] = baseline[parent]
        groups["baseline"] = baseline
        groups["needs_value"] = self.needs_value[groups["feature"]]
        return groups


def _unexplained(groups: Groups) -> float:
    """Return the variance of a tree's answers within its leaves, in all."""
    return float(groups["answers"][0].prod() / groups["rows"][0] * (1 - groups["explained"][0]))


@kernel
def _orders(first: Ints, last: Ints, time: Ints) -> Ints:
    """Count by [a, b] the cases with both, with an a before the first b, and with every a before it."""
    counts = np.zeros((3, first.shape[1], first.shape[1]), np.int64)
    for case in range(len(first)):
        had = np.flatnonzero(first[case] != NO_VALUE)
        for a in had:
            for b in had:
                counts[0, a, b] += 1
                counts[1, a, b] += time[first[case, a]] < time[first[case, b]]
                counts[2, a, b] += time[last[case, a]] < time[first[case, b]]
    return counts


@kernel
def _near(case: Ints, activity: Ints, time: Ints, size: int) -> Floats:
    """Count by [a, b] how often b is next after a. The next two times count a half and a quarter."""
    counts = np.zeros((size, size))
    for event in range(len(case)):
        weight, later = 2.0, event + 1
        while later < len(case) and case[later] == case[event]:
            weight /= 1 + (time[later] > time[later - 1])
            if weight < 0.25:
                break
            counts[activity[event], activity[later]] += weight * (weight < 2)
            later += 1
    return counts
