"""The judgement that ranks by priority, as alerts on cases that have not ended.

A case is judged as it stood at each of its instants, so nothing rests on what came later.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.priority.deviations import Deviations
from mining.engines.anomaly.priority.model import Model, Stakes
from mining.engines.anomaly.priority.reasons import DeviationKind, Wording, kinds_of
from mining.engines.anomaly.priority.timeline import MAX_ACTIVITIES, Floats, Mask
from mining.engines.anomaly.reasons import CaseReason
from mining.engines.logs.calendar_days import Ints
from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.monitoring.causes import OVERDUE, Cause
from mining.engines.monitoring.open_deviations import NEVER, OpenDeviations, OpenSearch
from mining.engines.monitoring.prefixes import arrival_order, checkpoints, prefixes
from mining.engines.words import duration

PRIORITY = "priority"  # The name of its one threshold.
DENSE_EVENTS = 200
BATCH_EVENTS = 100_000
MAX_CAUSES = 8


@dataclass
class Findings:
    """What a detector says of one case."""

    causes: list[Cause] = field(default_factory=list)
    height: float = 0  # How far it has come above the threshold, or stayed below.
    ended: list[Cause] = field(default_factory=list)  # Steps that were overdue, and are no longer awaited.
    next_look: int | None = None  # When the clock alone will raise an alert.


class _Chances(NamedTuple):
    """Some prefixes' deviations, with when each would be told at what weight."""

    deviations: OpenDeviations
    case: Ints  # By row, as are the rest.
    until: Ints  # The last moment at which the prefix is the whole case.
    is_whole: Mask
    # By [row, chance]. All but the last are an awaited step's, as its wait grows.
    time: Ints
    weight: Floats
    waits: Ints


@dataclass(frozen=True, eq=False)
class PriorityDetector:
    model: Model

    @classmethod
    def of(cls, log: EventLog, stakes: Stakes) -> "PriorityDetector":
        return cls(scoring.fit(log, np.zeros(log.case_count), stakes).model)

    @property
    def aspects(self) -> list[str]:
        return [PRIORITY]

    @property
    def activities(self) -> Sequence[str]:
        return self.model.activities.names

    @property
    def firsts(self) -> Sequence[str]:
        """The activities of which it sees only the first event. Its methods take a log of such `Steps`."""
        return list(self.model.series.series)

    @property
    def grace(self) -> int:
        """How far two events' times can be out of order by an error of recording."""
        return 2 * self.model.activities.slack

    def peaks(self, log: EventLog) -> Floats:
        """Return by [case, 1] the highest weight that a finished case had, with its attributes or without."""
        peaks, ends = np.zeros(log.case_count), log.start[log.offsets[1:] - 1]
        for own in [log, replace(log, case_attributes={})][: 1 + bool(self.model.features.attributes)]:
            for it in self._chances(own, ends, NEVER - 1, arrival_order(log, 0)):
                np.maximum.at(peaks, it.case, np.where(it.time <= it.until[:, None], it.weight, 0).max(1))
        np.maximum.at(peaks, log.case_of_event[self._rare_events(log)], self._rare_weight)
        return peaks[:, None]

    def findings(self, log: EventLog, closed_at: Ints, now: int, threshold: float) -> list[Findings]:
        """Judge cases at `now`. An open one's `closed_at` is NEVER."""
        told: list[dict[tuple[str, int], Cause]] = [{} for _ in range(log.case_count)]
        peaks, next_look = np.zeros(log.case_count), np.full(log.case_count, NEVER)
        missing: set[tuple[int, str, int]] = set()
        for it in self._chances(log, closed_at, now):
            np.maximum.at(peaks, it.case, np.where(it.time <= it.until[:, None], it.weight, 0).max(1))
            times = np.where(it.weight > threshold, it.time, NEVER)
            due, chance = times.min(1), times.argmin(1)
            ahead = it.is_whole & (due > it.until)
            np.minimum.at(next_look, it.case[ahead], due[ahead])
            for row in np.flatnonzero(it.is_whole & it.deviations.is_missing).tolist():
                missing.add((int(it.case[row]), *self._step(it.deviations, row)))
            rows = np.flatnonzero(due <= it.until)
            for row in rows[np.lexsort((-it.deviations.weight[rows], due[rows]))].tolist():
                own, step = told[it.case[row]], self._step(it.deviations, row)
                if step not in own and len(own) < MAX_CAUSES:
                    cause = self._cause(it.deviations, row, it.waits[row, chance[row] :][:1], int(due[row]))
                    if not any(_is_same_order(cause, earlier) for earlier in own.values()):
                        own[step] = cause
        for event in self._rare_events(log).tolist():
            case = log.case_of_event[event]
            peaks[case] = max(peaks[case], self._rare_weight)
            if self._rare_weight > threshold and len(told[case]) < MAX_CAUSES:
                told[case].setdefault((log.activity[event], 0), _rare_cause(log, event))

        found = []
        for case, own in enumerate(told):
            look = None if next_look[case] == NEVER else int(next_look[case])
            found.append(one := Findings(height=float(peaks[case] - threshold), next_look=look))
            for step, cause in own.items():
                if cause.source != "overdue":
                    one.causes.append(cause)
                elif came := [it for it in _starts(log, case, step[0]) if it >= cause.since]:
                    late = duration(came[0] - cause.since)
                    one.ended.append(replace(cause, outcome=f"Recorded {late} after it was overdue"))
                elif (case, *step) not in missing:
                    one.ended.append(replace(cause, outcome="No longer expected"))
                else:
                    outcome = "Missed: never recorded" * bool(closed_at[case] <= now)
                    one.causes.append(replace(cause, outcome=outcome))
        return found

    def _chances(
        self, log: EventLog, closed_at: Ints, now: int, order: Ints | None = None
    ) -> Iterator[_Chances]:
        case, length = checkpoints(log, within_instants=order is not None, dense=DENSE_EVENTS)
        last, is_whole = log.offsets[case] + length - 1, length == log.lengths[case]
        at = log.start[last]
        until = np.where(is_whole, now, np.maximum(np.append(log.start, 0)[last + 1] - 1, at))
        unjudged_from = np.where(np.diff(case, prepend=-1) > 0, -NEVER, np.minimum(np.roll(until, 1) + 1, at))
        batch, activities = np.cumsum(length) // BATCH_EVENTS, self.model.activities
        for part in np.split(np.arange(len(case)), np.flatnonzero(np.diff(batch)) + 1):
            found = self._search.deviations(prefixes(log, case[part], length[part], order))
            prefix = part[found.found.case]
            own_at, closed = at[prefix], closed_at[case[prefix]]

            lengths, weights = self._search.waits(found)
            overdue = found.wait_from[:, None] + lengths
            # What only the latest event has called for gets a little time.
            overdue = np.where(overdue <= own_at[:, None], own_at[:, None] + self.grace + 1, overdue)
            had = found.timeline.first[:, found.found.case] != NO_VALUE
            # Nothing more is expected after a rare ending, such as a death.
            has_ended, is_cut_short = (
                had[it].any(0) for it in (activities.ends_cases, activities.cuts_short)
            )
            runs = (found.wait_group != NO_VALUE) & ~found.is_held & ~is_cut_short
            overdue[~runs[:, None] | (overdue >= closed[:, None])] = NEVER

            told = np.maximum(found.known_at + self.grace * found.is_swappable, own_at)
            told[found.is_awaited | found.is_held] = NEVER
            told[found.known_at + self.grace < unjudged_from[prefix]] = NEVER
            is_over = found.is_awaited & is_whole[prefix] & (closed <= now) & has_ended & ~is_cut_short
            told[is_over] = np.maximum(closed[is_over] + self.grace, own_at[is_over])
            yield _Chances(
                found,
                case[prefix],
                until[prefix],
                is_whole[prefix],
                np.column_stack([overdue, told]),
                np.column_stack([weights, found.weight]),
                lengths,
            )

    def _step(self, found: OpenDeviations, row: int) -> tuple[str, int]:
        """Name the step that a deviation is about: its activity, and how often the case had that before."""
        timeline, prefix, activity = found.timeline, found.found.case[row], found.activity[row]
        begin, end = timeline.log.offsets[prefix : prefix + 2]
        if not found.is_awaited[row]:
            place = found.found.anchor[row] + 1 if found.is_missing[row] else found.found.event[row]
            end = begin + place
        first, last = np.searchsorted(timeline.source, (begin, end))
        return self.model.activities.names[activity], int((timeline.activity[first:last] == activity).sum())

    def _cause(self, found: OpenDeviations, row: int, waited: Ints, since: int) -> Cause:
        """Word a deviation. `waited` holds the wait for an overdue step, and is empty for any other."""
        log, deviation = found.timeline.log, found.found.take(np.array([row]))
        reason, begin = self._reason(log, deviation), log.offsets[deviation.case[0]]
        if not len(waited):
            anchor, text = (
                int(log.start[begin + next(iter(reason.events), 0)]),
                reason.text + _similar(reason),
            )
            of_order = reason.kind in ("order", "unexpected", "repeated")
            return Cause("detector", reason.title, text, anchor, since, reason.events, of_order)
        group, place = found.wait_group[[row]], found.wait_anchor[[row]]
        wait = self._reason(
            log,
            deviation._replace(
                group=group,
                side=np.ones(1, np.int64),
                anchor=place,
                event=np.full(1, NO_VALUE),
                value=waited.astype(np.float64),
            ),
        )
        text = f"No {wait.text}{_similar(wait)}{_expected(reason)}"
        anchor = int(log.start[begin + place[0]])
        return Cause("overdue", reason.activity + OVERDUE, text, anchor, since, wait.events)

    def _reason(self, log: EventLog, deviation: Deviations) -> CaseReason:
        kinds, numbers = self._kinds
        kind = kinds[numbers[self.model.groups["question"][deviation.group[0]], deviation.side[0]]]
        return Wording(self.model, log, deviation, 0).reason(kind, 0)

    def _rare_events(self, log: EventLog) -> Ints:
        """Return the events of activities that too few past cases had to ask anything about them."""
        names = self.model.activities.names
        known = {*names, *self.model.stakes.outcomes}
        is_rare = np.array([name not in known and len(names) < MAX_ACTIVITIES for name in log.activity.names])
        return np.flatnonzero(is_rare[log.activity.codes])

    @property
    def _rare_weight(self) -> float:
        return float(np.log(self.model.cases + 1) + 1)

    @cached_property
    def _search(self) -> OpenSearch:
        return OpenSearch(self.model)

    @cached_property
    def _kinds(self) -> tuple[Sequence[DeviationKind], Ints]:
        return kinds_of(self.model)


def _starts(log: EventLog, case: int, activity: str) -> list[int]:
    return [event.start for event in log.events(case) if event.activity == activity]


def _is_same_order(cause: Cause, other: Cause) -> bool:
    """Tell whether both doubt the place of one event."""
    return cause.of_order and other.of_order and cause.events[0] == other.events[0]


def _rare_cause(log: EventLog, event: int) -> Cause:
    name, start = log.activity[event], int(log.start[event])
    place = event - int(log.offsets[log.case_of_event[event]])
    text = f"{name} was recorded. Hardly any past patient had it."
    return Cause("detector", f"{name} not expected", text, start, start, (place,), of_order=True)


def _conditions(reason: CaseReason) -> str:
    return "; ".join(condition.text for condition in reason.similar)


def _similar(reason: CaseReason) -> str:
    return f" Similar patients: {_conditions(reason)}." if reason.similar else ""


def _expected(missing: CaseReason) -> str:
    """Say why the step is expected, where that depends on the patient."""
    if not missing.similar:
        return ""
    share = f"{missing.count:,} of {missing.total:,}"
    return f" It came in {share} situations like this one ({_conditions(missing)})."
