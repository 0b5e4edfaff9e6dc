"""Learns what is usual for similar patients in a log, and judges that log or another."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mining.engines.anomaly.context.scoring import ScoredLog
from mining.engines.anomaly.context.statements import OrderStatement
from mining.engines.anomaly.flagging import STRONG
from mining.engines.anomaly.priority import misdating, recording
from mining.engines.anomaly.priority.asking import Asker, Tree
from mining.engines.anomaly.priority.deviations import Deviations, Search
from mining.engines.anomaly.priority.features import Features
from mining.engines.anomaly.priority.long_stays import without_length_effects
from mining.engines.anomaly.priority.model import NO_STAKES, Model, Stakes
from mining.engines.anomaly.priority.questions import Asks
from mining.engines.anomaly.priority.ranking import CLEAR, NOTABLE, TIE_BREAK, Evidence
from mining.engines.anomaly.priority.reasons import DeviationKind, Wording, kinds_of
from mining.engines.anomaly.priority.timeline import (
    MAX_ACTIVITIES,
    MIN_CASES,
    Activities,
    Floats,
    Mask,
    Timeline,
)
from mining.engines.anomaly.priority.weights import RARE_EVENT, rank_equivalents, suspect_answers, weigh
from mining.engines.anomaly.reasons import MAX_REASONS, CaseReason
from mining.engines.anomaly.series.episodes import Episodes, find_episodes
from mining.engines.anomaly.series.model import SeriesModel
from mining.engines.anomaly.series.steps import FIRST, Steps
from mining.engines.kernels import in_threads
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.progress import Progress, part_of, silent

MAX_SAMPLE_CASES, MAX_SAMPLE_EVENTS = 6_000, 100_000
BATCH_EVENTS = 200_000
MIN_WEIGHT = 2
# The priority that some scores give by themselves. What is merely unusual ranks below any clear deviation.
SCORES, FLOORS = (-10, 0, 2.5, 5, 50), (0, 0.1, 1.2, 5, 5.9)
# The same beside a rare event. It is a strong deviation only where hardly any case has one.
RARE_SCORES, RARE_FLOORS = (0, 7, 100), (0, 7, 7.9)
RECORDING_ERROR_FLOOR = 0.4  # That of an ordinary case, since an error accounts for a high score.


@dataclass(frozen=True, eq=False)
class JudgedLog:
    """A log's deviations of care and errors of recording."""

    model: Model
    steps: Steps
    found: Deviations  # Its events, like those of `errors`, are places among the steps.
    unusual: Floats  # The context detector's score.
    episodes: Episodes

    @property
    def log(self) -> EventLog:
        return self.steps.log

    @cached_property
    def errors(self) -> recording.RecordingErrors:
        errors = recording.find_errors(self.log, self.model.activities, self.model.pairs)
        late = self.found.take(misdating.misdated(self.model, self.found) & ~self.found.by_baseline)
        activity = self.model.asked[1, self.model.groups["question"][late.group]]
        return errors.plus(recording.MISDATED, late.case, activity, late.event)

    @cached_property
    def is_rare(self) -> Mask:
        """Mark the events, such as a fall, that too few cases have for any question about them."""
        activities = self.model.activities
        return np.asarray((activities.codes(self.log) == NO_VALUE) & (len(activities.names) < MAX_ACTIVITIES))

    @cached_property
    def kinds(self) -> list[DeviationKind]:
        of_episodes = {_kind_of(it) for own in self.episodes.values() for it in own}
        return self._kinds[0] + sorted(of_episodes)

    @cached_property
    def _kinds(self) -> tuple[list[DeviationKind], Ints]:
        return kinds_of(self.model)

    @cached_property
    def _strongest(self) -> tuple[Deviations, Evidence]:
        """Each case's weightiest deviation of each kind, and the same rows as evidence."""
        found, weight = self.found, weigh(self.model, self.found)
        kind = self._kinds[1][self.model.groups["question"][found.group], found.side]
        rows = np.flatnonzero(weight > MIN_WEIGHT)
        rows = rows[~self.rests_on_an_error(found.take(rows))]
        rows = rows[np.lexsort((-weight[rows], found.case[rows]))]
        rows = rows[~self._is_a_side_effect(found.take(rows))]
        pairs = found.case[rows] * len(self.kinds) + kind[rows]
        _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
        # A step that is late again and again counts for more than one that is late once.
        again = (
            (found.z[rows] > 0) & ~found.by_baseline[rows] & (weight[rows] > weight[rows[first]][pair] - 2)
        )
        rows = rows[first]
        weight[rows] += 1.5 * np.log(np.bincount(pair, again).clip(1))
        rows = rows[np.lexsort((-weight[rows], found.case[rows]))]
        return found.take(rows), Evidence(found.case[rows], kind[rows], weight[rows], self._floors())

    def _floors(self) -> Floats:
        """Return the priority that each case has without a deviation."""
        floor = np.interp(self.unusual, SCORES, FLOORS)
        with_errors = np.setdiff1d(self.errors.case, _with_extreme_results(self.log, self.model))
        floor[with_errors] = floor[with_errors].clip(0, RECORDING_ERROR_FLOOR)
        rare = self.log.case_of_event[self.is_rare]
        floor[rare] = np.interp(self.unusual[rare], RARE_SCORES, RARE_FLOORS)
        if len(few := self._with_a_rare_event()) <= RARE_EVENT * max(self.model.cases, len(floor)):
            floor[few] = STRONG + TIE_BREAK * floor[few]
        return floor

    def _with_a_rare_event(self) -> Ints:
        """Return the cases with a rare event that is no outcome."""
        names, outcomes = self.log.activity, self.model.stakes.outcomes
        is_outcome = np.array([it in outcomes for it in names.names])[names.codes]
        return np.unique(self.log.case_of_event[self.is_rare & ~is_outcome])

    def _is_a_side_effect(self, found: Deviations) -> Mask:
        """Mark each order of two events, one of which an earlier row is about, as when that is late."""
        is_order = self.model.asked[0, self.model.groups["question"][found.group]] == Asks.PRECEDES
        rows, events = (
            np.arange(len(is_order)),
            self.log.offsets[found.case] + np.array([found.event, found.anchor]),
        )
        first = np.full(self.log.event_count, len(rows))
        for own, is_about in zip(events, (found.event != NO_VALUE, is_order), strict=True):
            np.minimum.at(first, own[is_about], rows[is_about])
        return np.asarray(is_order & (first[events].min(0) < rows))

    def rests_on_an_error(self, found: Deviations) -> Mask:
        """Mark what is about a misdated event, and each yes or no about one with a doubtful time."""
        errors, (is_doubtful, is_misdated) = self.errors, np.zeros((2, self.log.event_count), bool)
        events = self.log.offsets[errors.case] + np.array([errors.event, errors.other_event])
        is_doubtful[events[:, np.isin(errors.cause, (recording.TIE, recording.SPLIT, recording.ORDER))]] = (
            True
        )
        is_misdated[events[0, errors.cause == recording.MISDATED]] = True
        anchor, event = self.log.offsets[found.case] + [found.anchor, found.event]
        by_anchor = is_misdated[anchor] | (is_doubtful[anchor] & (found.z == 0))
        return np.asarray(
            (by_anchor & (found.anchor != NO_VALUE)) | (is_misdated[event] & (found.event != NO_VALUE))
        )

    @cached_property
    def evidence(self) -> Evidence:
        of_steps, number = self._strongest[1], {kind: place for place, kind in enumerate(self.kinds)}
        rows = [
            (case, number[_kind_of(it)], it.surprise) for case, own in self.episodes.items() for it in own
        ]
        if not rows:
            return of_steps
        case, kind, weight = (
            np.append(it, new) for it, *new in zip(list[Any](of_steps[:3]), *rows, strict=True)
        )
        order = np.lexsort((-weight, case))
        return Evidence(case[order], kind[order], weight[order], of_steps.floor)

    def categories(self, flagged: Mask) -> list[str]:
        """Return "care", "recording" or "" for each case. A deviation of care outranks an error beside it."""
        category, evidence = np.zeros(len(flagged), int), self.evidence
        category[self.errors.case] = 2
        category[evidence.priorities(varied=False) >= np.where(flagged, NOTABLE, CLEAR)] = 1
        return [("", "care", "recording")[it] for it in category.tolist()]

    def reasons(self, case: int) -> list[CaseReason]:
        """Return the case's strongest deviation, if it has one, and its clear ones about other events."""
        (found, evidence), told = self._strongest, list[CaseReason]()
        for row in range(*np.searchsorted(evidence.case, (case, case + 1))):
            if len(told) == MAX_REASONS or evidence.weight[row] < (CLEAR if told else evidence.floor[case]):
                break
            kind = self.kinds[evidence.kind[row]]
            reason = Wording(self.model, self.log, found, row).reason(kind, float(evidence.weight[row]))
            if not any(_same_cause(reason, earlier) for earlier in told):
                told.append(reason)
        episodes = [
            it for it in self.episodes.get(case, ()) if it.surprise >= min(evidence.floor[case], CLEAR)
        ]
        told = [
            self.steps.placed(case, it) for it in told if all(it.activity != own.activity for own in episodes)
        ]
        told = sorted([*told, *episodes], key=lambda it: -it.surprise)
        return [it for it in told if it is told[0] or it.surprise >= CLEAR][:MAX_REASONS]


def _kind_of(episode: CaseReason) -> DeviationKind:
    return DeviationKind(episode.kind, episode.activity, "", episode.basis, episode.direction)


def _with_extreme_results(log: EventLog, model: Model) -> Ints:
    """Return the cases with a result far beyond the range of the others, which no error explains."""
    limits = np.tile([-np.inf, np.inf], (len(model.activities.names) + 1, 1))
    for activity, bins in enumerate(model.features.results):
        if len(bins.edges) >= MIN_CASES:
            low, high = (bins.edges[it * (1 + len(bins.edges) // 50) - (it < 0)] for it in (1, -1))
            limits[activity] = low - (high - low) / 2, high + (high - low) / 2
    codes, numbers = model.activities.codes(log), log.result_numbers
    return log.case_of_event[(numbers < limits[codes, 0]) | (numbers > limits[codes, 1])]


def _same_cause(one: CaseReason, other: CaseReason) -> bool:
    """Tell whether two reasons are about one step. One that is late is also out of order."""
    is_order = "order" in (one.kind, other.kind)
    return one.activity == other.activity or (is_order and bool(set(one.events) & set(other.events)))


def reasons(judged: JudgedLog, scored: ScoredLog, cases: Ints) -> list[list[CaseReason]]:
    """Return these cases' deviations. For one with none, or with a rare event, add what is merely unusual."""
    found = {case: judged.reasons(case) for case in cases.tolist()}
    others = [case for case, own in found.items() if not own or judged.evidence.floor[case] >= CLEAR]
    for case, unusual in zip(others, scored.reasons(others), strict=True):
        if rare := _rare_reasons(judged, scored, case):  # What is missing after a death is no news.
            unusual = [
                *rare,
                *(it for it in unusual if it.kind != "missing" and it.activity != rare[0].activity),
            ]
        told = {reason.activity for reason in found[case]}
        unusual = [it for it in unusual if it.activity not in told]
        if (of_steps := [it for it in unusual if not judged.model.stakes.is_no_step(it.activity)]) or told:
            unusual = of_steps
        found[case] = [*found[case][: MAX_REASONS - 1], *unusual][:MAX_REASONS]
    return list(found.values())


def _rare_reasons(judged: JudgedLog, scored: ScoredLog, case: int) -> list[CaseReason]:
    """Word the case's last event of a rare activity, if it has one."""
    log, names, begin = judged.log, scored.model.names.activities, judged.log.offsets[case]
    places = np.flatnonzero(judged.is_rare[begin : log.offsets[case + 1]])
    if not len(places):
        return []
    name, cases = log.activity[begin + places[-1]], len(scored.model.scores)
    count = int(scored.model.cooccurrences.cases_with[names.index(name)]) if name in names else 0
    reason = OrderStatement("rare", count, cases, name, (int(places[-1]),)).as_reason(0, False, False, False)
    return [
        judged.steps.placed(case, replace(reason, surprise=round(float(np.log(cases / max(count, 1))), 3)))
    ]


def fit(log: EventLog, unusual: Floats, stakes: Stakes = NO_STAKES, progress: Progress = silent) -> JudgedLog:
    """Learn from the log, and judge its own cases. `unusual` is their score by the context detector."""
    series, end = SeriesModel.of(log), int(log.start.max())
    steps, episodes = Steps.of(log, series.series), _episodes(series, stakes, log)
    stakes = Stakes(*(names | {it + FIRST for it in names if it in series.series} for names in stakes))
    log, sample = steps.log, _sample(steps.log)
    timeline = Timeline.of(sample, Activities.of(sample, stakes.key_steps), end)
    model = _learn(
        timeline, stakes, series, recording.count_pairs(log, timeline.activities), part_of(progress, 0, 0.5)
    )
    suspect = suspect_answers(model)
    found, counts, once_a_case, times = _search(model, suspect, log, end, part_of(progress, 0.5, 1))
    model.groups["rows"], model.groups["answers"] = counts[:, 0], counts[:, 1:]
    z_scores = rank_equivalents(found.z[(found.z > 0) & (found.side == 1) & ~found.by_baseline], times)
    misdated = misdating.misdated_activities(model, log, found)
    model = replace(model, cases=log.case_count, once_a_case=once_a_case, misdated=misdated)
    judged = JudgedLog(
        replace(model, z_scores=z_scores, priorities=np.zeros(log.case_count)),
        steps,
        found,
        unusual,
        episodes,
    )
    judged.model.priorities[:] = np.sort(judged.evidence.priorities(varied=False))
    return judged


def apply(model: Model, log: EventLog, unusual: Floats, progress: Progress = silent) -> JudgedLog:
    """Judge new cases by a fitted model."""
    steps = Steps.of(log, model.series.series)
    found = _search(model, suspect_answers(model), steps.log, int(log.start.max()), progress)[0]
    return JudgedLog(model, steps, found, unusual, _episodes(model.series, model.stakes, log))


def _episodes(series: SeriesModel, stakes: Stakes, log: EventLog) -> Episodes:
    """Return the episodes that are about care, which an outcome or a group of leftovers is not."""
    no_care = stakes.outcomes.union(filter(stakes.is_no_step, log.activity.names))
    found = find_episodes(series, log).items()
    return {case: [it for it in own if it.activity not in no_care] for case, own in found}


def _learn(sample: Timeline, stakes: Stakes, series: SeriesModel, pairs: Ints, progress: Progress) -> Model:
    """Return a model with the sample's counts. It has only the questions that can find something."""
    asker, activities = (
        Asker(sample, Features.of(sample, stakes.outcomes)),
        range(len(sample.activities.names)),
    )
    grown = in_threads(lambda it: list(asker.ask_about(it)), activities, progress, "Finding similar patients")

    def model_of(trees: list[Tree]) -> Model:
        return Model(
            asker.features,
            asker.resources,
            stakes,
            sample.log.case_count,
            [question for question, _ in trees],
            asker.table(trees),
            once_a_case=np.ones(len(trees), bool),
            z_scores=np.zeros((2, 1)),
            pairs=pairs,
            misdated=np.zeros(len(activities), bool),
            priorities=np.zeros(0),
            series=series,
        )

    trees = [tree for each in grown for tree in each]
    if series.series:
        trees = without_length_effects(trees, asker)
    model = model_of(trees)
    useful = set(model.groups["question"][suspect_answers(model, NOTABLE).any(1)].tolist())
    return model_of([tree for number, tree in enumerate(trees) if number in useful or tree[0].is_timed])


def _sample(log: EventLog) -> EventLog:
    """Return some cases, chosen and ordered by their content so that the file's order changes nothing."""
    mixed = (log.start + log.activity.codes + (log.result.codes << 16)).astype(np.uint64) * 0x9E3779B97F4A7C15
    order = np.argsort(np.add.reduceat(mixed ^ (mixed >> 29), log.offsets[:-1]) * 0xBF58476D1CE4E5B9)
    is_wide = len(log.activity.names) > 2 * MAX_ACTIVITIES  # Then each event costs the most.
    within_limit = np.searchsorted(np.cumsum(log.lengths[order]), MAX_SAMPLE_EVENTS // (1 + is_wide))
    return log.take(order[: min(max(within_limit, 100), MAX_SAMPLE_CASES)])


def _search(
    model: Model, suspect: Mask, log: EventLog, end: int, progress: Progress
) -> tuple[Deviations, Ints, Mask, int]:
    """Return the deviations, the counts by group, which questions arise once a case, and the times judged."""
    batches = np.split(
        np.arange(log.case_count), np.flatnonzero(np.diff(log.offsets[1:] // BATCH_EVENTS)) + 1
    )

    def search(cases: Ints) -> tuple[Deviations, Ints, Mask, int]:
        one = Search(
            model, Timeline.of(log.take(cases) if len(batches) > 1 else log, model.activities, end), suspect
        )
        found = one.deviations()
        return found._replace(case=found.case + cases[0]), one.counts, one.once_a_case, one.times

    found, counts, once, times = zip(*in_threads(search, batches, progress, "Judging the cases"), strict=True)
    return Deviations.joined(found), np.sum(counts, axis=0), np.all(once, axis=0), sum(times)
