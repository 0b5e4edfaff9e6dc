"""How each case kept a pathway's time limits. They are judged on the recorded events, as monitors do."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mining.engines.criteria.cases import LogCases
from mining.engines.criteria.waits import NEVER, measure_waits
from mining.engines.logs.activities.grouping import is_one_of
from mining.engines.logs.elapsed_times import Times
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.branches import Branches
from mining.engines.pathways.grouping import Flags, Ints, changes
from mining.engines.pathways.machine import Machine
from mining.engines.pathways.model import Pathway, TimeLimit

# A case that the limit binds more than once has the last of these that applies. Dates may leave it UNDECIDED.
NOT_DUE, IN_TIME, UNDECIDED, NEVER_CAME, LATE = range(5)


@dataclass(frozen=True, eq=False)
class Delays:
    """Each time that a limit fell due, sorted by case."""

    cases: Ints
    anchors: Ints  # The event from which time runs.
    events: Ints  # The event that answers it, or -1.
    times: Times  # 0 for a step that came early, or never.
    outcomes: Ints

    def by_case(self, count: int) -> NDArray[np.uint8]:
        outcomes = np.zeros(count, np.int64)
        np.maximum.at(outcomes, self.cases, self.outcomes)
        return outcomes.astype(np.uint8)

    def of_patients(self, chosen: Flags) -> tuple[Ints, Times]:
        """Return the cases with a chosen delay, and the first such of each."""
        rows = np.flatnonzero(chosen)
        rows = rows[changes(self.cases[rows])]
        return self.cases[rows], self.times.take(rows)


def delays(
    pathway: Pathway, log: EventLog, limit: TimeLimit, in_care: Flags | None = None, log_end: int = 0
) -> Delays:
    """Judge a limit. It does not fall due if results up to the deadline close every way to its step.

    A step that came before the first anchor is in time, unless the pathway has one there as well.
    For a case `in_care`, a step whose deadline is after `log_end` may yet come.
    """
    branches, cases = Branches(Machine(pathway)), LogCases(log, "UTC")
    anchors, steps = (np.flatnonzero(is_one_of(log.activity, [it])) for it in (limit.after, limit.activity))
    origins, given = cases.events([limit.after]), cases.events([limit.activity])
    first_step = np.full(log.case_count, log.event_count)
    np.minimum.at(first_step, given.case, steps)
    is_first = changes(origins.case)
    is_early = is_first & (first_step[origins.case] < anchors) & log.has_times
    is_early &= branches.may_come_early(limit)
    if origins.days and not origins.days.in_file_order:  # A date is not before the rest of its day.
        nearest = measure_waits(origins.where(is_early), given, "any", None)
        is_early[is_early] = ~nearest.in_days | (nearest.times < 0)

    waits = measure_waits(origins.where(~is_early & log.has_times), given, "each")
    awaited = np.flatnonzero(~is_early & log.has_times)[waits.origins]
    conditions = [waits.ends == NEVER, waits.shortest > limit.within, waits.longest > limit.within]
    outcomes = np.select(conditions, [NEVER_CAME, LATE, UNDECIDED], IN_TIME)
    deadlines = log.finish[anchors[awaited]] + limit.within
    if in_care is not None:
        outcomes[(outcomes == NEVER_CAME) & in_care[origins.case[awaited]] & (deadlines > log_end)] = NOT_DUE
    if branches.tests:
        missed = np.flatnonzero(outcomes >= NEVER_CAME)
        rows = awaited[missed]
        outcomes[missed[_ruled_out(branches, log, limit, anchors[rows], is_first[rows])]] = NOT_DUE

    early = np.flatnonzero(is_early)
    rows = np.concatenate([awaited, early])
    events = np.concatenate([np.append(steps, -1)[waits.ends], first_step[origins.case[early]]])
    values = np.append(np.nan_to_num(waits.times).clip(0), np.zeros(len(early))).astype(np.int64)
    is_date = log.date_starts[events[len(awaited) :]] | log.date_finishes[anchors[early]]
    outcomes = np.append(outcomes, np.full(len(early), IN_TIME))
    order = np.argsort(rows)
    order = order[outcomes[order] != NOT_DUE]
    times = Times(values, np.append(waits.in_days, is_date)).take(order)
    return Delays(origins.case[rows[order]], anchors[rows[order]], events[order], times, outcomes[order])


def _ruled_out(branches: Branches, log: EventLog, limit: TimeLimit, anchors: Ints, is_first: Flags) -> Flags:
    tests, decides = np.flatnonzero(is_one_of(log.activity, list(branches.tests))), cache(branches.decides)
    cases, rules_out = log.case_of_event[anchors], cache(branches.rules_out)
    begins, ends = (np.searchsorted(tests, log.offsets[cases + side]).tolist() for side in (0, 1))
    found = []
    for anchor, begin, end, first in zip(anchors.tolist(), begins, ends, is_first.tolist(), strict=True):
        results = tuple(
            (log.activity[test], log.result[test], bool(log.start[test] < log.start[anchor]))
            for test in tests[begin:end].tolist()
            if log.finish[test] <= log.finish[anchor] + limit.within
            and decides(log.activity[test], log.result[test])
        )
        found.append(rules_out(limit, results, first))
    return np.array(found, bool)
