"""Finds a log's background care: the activities that have no usual place among the others.

As steps, they would make a pathway that is a copy of the log, or one that nobody follows.
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import EventLog
from mining.engines.logs.series import find_series, is_later_reading, is_reading
from mining.engines.pathways.conformance.background import start_ranges
from mining.engines.pathways.discovery.evidence import PairCounts
from mining.engines.pathways.discovery.landmarks import Landmarks
from mining.engines.pathways.grouping import Flags, Ints, changes, traces_holding, value_counts
from mining.engines.pathways.model import Background
from mining.engines.pathways.traces import Traces, copy_numbers, patients_by_activity

MAX_TRACES, MAX_EVENTS = 3000, 300_000
MIN_EVENTS = 500  # With fewer, a log cannot show that it has no order.
MIN_ACTIVITIES = 7  # Fewer can be drawn as loops, in whatever order they come.
COMMON = 0.25  # The share of cases from which an activity that comes once is a step, wherever it comes.
# Repeats for each case that has the activity: from which it may recur, and from which it surely does.
MIN_REPEATS, MANY_REPEATS = 0.1, 0.5
PREDICTABLE = 0.4  # The chance that two events of an activity have the same neighbour.
MIN_PATIENTS, FEW = 10, 20  # For that to be believed, unless it comes once and uncommon activities are few.
MAX_TRIED = 60  # The commonest activities, as bounds and for their first events.
MAX_FIRSTS, MAX_BOUNDS = 12, 4
MIN_BOUNDED = 0.1  # The share of cases that have a step, for it to bound background care.
MANY_TIMES = 2.5  # In a case.
MIN_COPIES = 5  # Overlaps of an activity with itself, for that to be a habit.
MAX_DOUBLED = 3  # So many activities can have parallel steps of their own.
USUALLY = 0.9
IN_STEP = 0.75  # The share of cases in which two activities of one round come equally often, despite noise.


class BackgroundCare:
    """A log's series, and its other activities with no usual place.

    `traces` has the other events, which are steps. Activities that are `named` stay steps, and so do
    landmarks that seldom recur. `in_use` marks the activities of the whole log, if this is a sample.
    """

    def __init__(self, log: EventLog, landmarks: Landmarks, named: Collection[str], in_use: Flags) -> None:
        self._log, names, traces, series = log, log.activity.names, Traces.of(log), find_series(log)
        is_series, is_named = (np.array([name in it for name in names], bool) for it in (series, named))
        is_loose = without_usual_place(traces, is_series) | (
            _run_several_at_once(traces, len(names)) & ~is_series
        )
        if is_loose.any():
            is_rare = np.bincount(traces.activity, minlength=len(names)) < (1 + MANY_REPEATS) * self._patients
            # Of thousands of activities, many end the one or two cases that have them.
            kept = [*landmarks.key_steps, *(code for code in landmarks.stay_ends if self._patients[code] > 2)]
            is_loose[kept] &= ~is_rare[kept]
        self._kinds = is_series & ~is_named, is_loose & ~is_named & in_use
        self._is_step, self.traces = ~np.any(self._kinds, axis=0), traces
        if not self._is_step.all():
            firsts = set() if series else {names[code] for code in _ordered_firsts(traces, self._kinds[1])}
            is_first = is_reading(log, firsts) & ~is_later_reading(log, firsts)
            self.traces = traces.where(self._is_step[traces.activity] | is_first[traces.event])

    def beside(self, steps: list[str], tolerance: float) -> tuple[Background, ...]:
        """Return the care, bounded by the nearest of these steps that all but a share of cases keep to."""
        names, found = self._log.activity.names, []
        for chosen in filter(np.any, self._kinds):
            codes = np.flatnonzero(chosen)
            codes = codes[np.argsort(-self._patients[codes], kind="stable")]
            bounds = self._bounds(chosen, steps, tolerance)
            found.append(Background(tuple(names[code] for code in codes.tolist()), *bounds))
        return tuple(found)

    def _bounds(self, chosen: Flags, steps: list[str], tolerance: float) -> list[tuple[str, ...]]:
        log, bounds = self._log, []
        own, (earliest, latest) = chosen[log.activity.codes], self._start_ranges
        has_it = np.bincount(log.case_of_event[own], minlength=log.case_count) > 0
        # The second side is mirrored in time, so that on both a bound's time must be the lower.
        for sign, time, step_time in ((1, latest, earliest), (-1, earliest, latest)):
            edge = np.minimum.reduceat(np.where(own, sign * time, np.iinfo(np.int64).max), log.offsets[:-1])
            options = []
            for name, firsts in self._firsts.items():
                firsts = firsts[has_it[log.case_of_event[firsts]]]
                margins = edge[log.case_of_event[firsts]] - sign * step_time[firsts]
                if (
                    name in steps
                    and len(firsts) >= min(MIN_PATIENTS, log.case_count)
                    and np.mean(margins < 0) <= tolerance
                ):
                    options.append((np.median(margins), name, log.case_of_event[firsts]))
            nearest, is_bounded = [], np.zeros(log.case_count, bool)
            for _, name, cases in sorted(options, key=lambda option: option[:2]):
                if np.count_nonzero(~is_bounded[cases]) >= MIN_BOUNDED * np.count_nonzero(has_it):
                    nearest.append(name)
                    is_bounded[cases] = True
            bounds.append(tuple(nearest[:MAX_BOUNDS]))
        return bounds

    @cached_property
    def _patients(self) -> Ints:
        return patients_by_activity(self._log)

    @cached_property
    def _start_ranges(self) -> tuple[Ints, Ints]:
        return start_ranges(self._log)

    @cached_property
    def _firsts(self) -> dict[str, Ints]:
        """Return each case's first event of each of the commonest steps."""
        log, patients = self._log, self._patients * self._is_step
        codes = np.argsort(-patients, kind="stable")[:MAX_TRIED]
        codes = codes[patients[codes] >= MIN_BOUNDED * log.case_count]
        events = {log.activity.names[code]: np.flatnonzero(log.activity.codes == code) for code in codes}
        return {name: own[changes(log.case_of_event[own])] for name, own in events.items()}


def without_usual_place(traces: Traces, is_series: Flags) -> Flags:
    """Mark the activities, other than series, that recur or are one of many, and have no usual neighbour.

    In a log with no series, none is marked unless they are most of its events.
    """
    size, nothing = len(is_series), np.zeros(len(is_series), bool)
    traces = traces.where(~is_series[traces.activity])
    if not len(traces.event):
        return nothing
    traces = _sample(traces)
    events = np.bincount(traces.activity, minlength=size)
    patients = traces_holding(traces.activity, traces.trace, size)
    is_uncommon = patients < COMMON * traces.count
    recurs, uncommon = _recurs(events, patients, traces.count), np.count_nonzero(patients[is_uncommon])

    def dominate(chosen: Flags) -> bool:
        is_many = np.count_nonzero(events[chosen]) >= MIN_ACTIVITIES and events.sum() >= MIN_EVENTS
        return bool(is_series.any() or (is_many and 2 * events[chosen].sum() > events.sum()))

    if not dominate(recurs | (is_uncommon & (uncommon >= MIN_ACTIVITIES))):
        return nothing
    chance = _predictability(traces, size)
    # A few patients share a neighbour by chance: in one of many rare activities, or in a regular round.
    is_loose = (chance < PREDICTABLE) | ((patients < MIN_PATIENTS) & (recurs | (uncommon > FEW)))
    are_many = np.count_nonzero(patients[is_loose & is_uncommon]) >= MIN_ACTIVITIES
    found = is_loose & ~is_series & (recurs | (is_uncommon & are_many))
    if is_series.any():
        return found
    # A few loops in parallel branches mix too, but then each has only a few neighbours.
    is_mixed = MIN_ACTIVITIES * (events * chance)[found].sum() < events[found].sum()
    return found if is_mixed and dominate(found) and not _come_in_rounds(traces, events * found) else nothing


def _come_in_rounds(traces: Traces, events: Ints) -> bool:
    """Return whether most of these events are of a wide parallel section that repeats as a whole.

    Its activities then come equally often in a case. So do a blood panel's, but those come at one time.
    """
    codes = np.argsort(-events, kind="stable")[: min(MAX_TRIED, np.count_nonzero(events))]
    traces = traces.of_activities(codes.tolist())
    if changes(traces.trace, traces.opens).mean() < 0.5:
        return False
    counts = np.array(
        [np.bincount(traces.trace[traces.activity == it], minlength=traces.count) for it in codes]
    )
    alike = np.array([(counts[:, own > 0] == own[own > 0]).mean(axis=1) for own in counts])
    has_partner = np.count_nonzero(np.minimum(alike, alike.T) >= IN_STEP, axis=1) > 1
    return bool(2 * events[codes[has_partner]].sum() > events.sum())


def _run_several_at_once(traces: Traces, size: int) -> Flags:
    """Mark the activities that often overlap themselves, as infusions do, if they are frequent or several."""
    if not (is_copy := copy_numbers(traces) > 0).any():
        return np.zeros(size, bool)
    patients = traces_holding(traces.activity, traces.trace, size)
    doubled = traces_holding(traces.activity[is_copy], traces.trace[is_copy], size)
    copies = np.bincount(traces.activity[is_copy], minlength=size)
    does_so = doubled > MIN_REPEATS * patients
    is_frequent = np.bincount(traces.activity, minlength=size) > MANY_TIMES * patients
    return np.asarray(
        does_so
        & ((is_frequent & (copies >= MIN_COPIES)) | (np.count_nonzero(does_so & (doubled > 2)) > MAX_DOUBLED))
    )


def _sample(traces: Traces) -> Traces:
    return traces.sample(min(MAX_TRACES, max(MAX_EVENTS * traces.count // len(traces.event), 1)))


def _ordered_firsts(traces: Traces, among: Flags) -> list[int]:
    """Return the common ones of these activities whose first event keeps an order with that of another."""
    traces = _sample(traces)
    patients = traces_holding(traces.activity, traces.trace, len(among)) * among
    codes = np.argsort(-patients, kind="stable")[:MAX_TRIED]
    codes = np.sort(codes[patients[codes] >= COMMON * traces.count])
    traces = traces.of_activities(codes.tolist())
    trace, column = traces.trace, np.searchsorted(codes, traces.activity)
    pairs = _first_pairs(trace, column, traces.opens, len(codes))
    # Of two that come at random, the commoner is usually first. But then it is as often last.
    outlasts = _first_pairs(
        traces.count - 1 - trace[::-1], column[::-1], -traces.opens[::-1], len(codes)
    ).before
    before, ordered = pairs.before, pairs.before + pairs.before.T
    is_usual = (before >= USUALLY * ordered) & (2 * before > pairs.together) & (before >= 3 * MIN_PATIENTS)
    is_usual &= 2 * (before - outlasts) > before
    chosen: list[int] = []
    for place in np.argsort(-patients[codes], kind="stable").tolist():
        # The commonest of those that come together, as a blood panel does, stands for them all.
        is_new = (2 * pairs.tied[place, chosen] <= patients[codes[place]]).all()
        if is_new and (is_usual[place].any() or is_usual[:, place].any()):
            chosen.append(place)
    return list(codes[chosen[:MAX_FIRSTS]])


def _first_pairs(trace: Ints, activity: Ints, time: Ints, size: int) -> PairCounts:
    """Count the orders of each trace's first events of each activity."""
    firsts = np.sort(np.unique(trace * size + activity, return_index=True)[1])
    trace, activity, time = trace[firsts], activity[firsts], time[firsts]
    return PairCounts.of(Traces(firsts, trace, int(trace.max(initial=0)) + 1, activity, time, time), size)


def _recurs(events: Ints, patients: Ints, cases: int) -> Flags:
    """Mark those that come again, unless they clearly do so less than half as often as at random."""
    patients = patients.clip(1)
    repeats, share = (events / patients - 1).clip(0), patients / (cases + 1)
    at_random = -np.log1p(-share) / share - 1  # By Poisson's law.
    many = np.minimum(at_random / 2, MANY_REPEATS)
    return np.asarray(repeats >= np.maximum(many - 3 * np.sqrt(many / patients), MIN_REPEATS))


def _predictability(traces: Traces, size: int) -> NDArray[np.float64]:
    """Return for each activity the chance that two patients have the same next one after it, or before it."""
    # Events that tie are shuffled, since the order in which they are listed means nothing.
    traces = traces.take(traces.by_content())
    moment = np.cumsum(changes(traces.trace, traces.opens))
    activity = traces.activity[np.argsort(moment + np.random.default_rng(0).random(len(moment)) / 2)]

    def pairs(neighbour: Ints) -> NDArray[np.number]:
        """Count each activity's pairs of events that are in different traces and have equal neighbours."""
        key = activity * (size + 1) + neighbour
        (keys, counts), (own, own_counts) = value_counts(key), value_counts(key * traces.count + traces.trace)
        within = np.bincount(own // traces.count // (size + 1), own_counts**2, size)
        return np.bincount(keys // (size + 1), counts**2, size) - within

    is_first = changes(traces.trace)
    before = np.where(is_first, size, np.roll(activity, 1))
    after = np.where(np.roll(is_first, -1), size, np.roll(activity, -1))
    return np.asarray(np.maximum(pairs(before), pairs(after)) / pairs(np.zeros_like(activity)).clip(1))
