"""Counts a log's steps and their members from its stored columns, under any activity settings."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from mining.datasets.services.logs.columns import VersionCases
from mining.engines.criteria.cases import Mask
from mining.engines.logs.activities.counts import distinct_by_name, events_by_name
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import NO_VALUE, TextColumn
from mining.models.datasets import Version


@dataclass(frozen=True)
class Member:
    """A recorded activity within one step. Grouped by a column, an activity may be in several."""

    name: str
    cases: int
    events: int
    has_results: bool


@dataclass(frozen=True)
class Step:
    name: str
    cases: int
    events: int  # As recorded.
    members: list[Member]


def count_steps(
    version: Version, settings: ActivitySettings, among: Mask | None = None, ignored: Collection[str] = ()
) -> list[Step]:
    """Return the steps of all the version's cases, or of those `among` them. The commonest come first."""
    cases, names = VersionCases(version), version.vocabulary.activities
    events = cases.events(set(names).difference(ignored))
    if among is not None:
        events = events.where(among[events.case])
    steps = cases.steps_of(events, settings)
    pairs, codes = np.unique(steps.codes * np.int64(len(names)) + events.activity, return_inverse=True)
    of_pairs = TextColumn(codes.astype(np.int32), [""] * len(pairs))
    with_results = events_by_name(of_pairs, events.column("result").codes != NO_VALUE)
    members: dict[int, list[Member]] = {}
    for pair, having, times in _commonest_first(of_pairs, events.case):
        step, activity = divmod(int(pairs[pair]), len(names))
        members.setdefault(step, []).append(Member(names[activity], having, times, bool(with_results[pair])))
    return [
        Step(steps.names[code], having, times, members[code])
        for code, having, times in _commonest_first(steps, events.case)
    ]


def _commonest_first(column: TextColumn, case: np.ndarray) -> list[tuple[int, int, int]]:
    """Return each code in use, with its cases and its events."""
    events = events_by_name(column)
    cases = distinct_by_name(column, case)[: len(events)]
    order = np.lexsort((-events, -cases))[: np.count_nonzero(events)]
    return list(zip(order.tolist(), cases[order].tolist(), events[order].tolist(), strict=True))
