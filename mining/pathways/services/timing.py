"""A run's milestones, and where the time of its stays goes. Both are read from the events when asked for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from careweb.errors import Refusal
from careweb.paging import LazyRows
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.columns import VersionCases
from mining.datasets.services.logs.positions import listed_at
from mining.datasets.services.logs.series import series_of
from mining.engines.criteria.cases import Integers, Mask
from mining.engines.pathways.timing.milestones import NEVER, FirstTimes, Order, milestones
from mining.engines.pathways.timing.waits import Wait, ranked_waits
from mining.engines.time_units import HOUR
from mining.engines.words import quoted
from mining.models.datasets import Trace
from mining.models.studies import Run
from mining.pathways.results.runs import map_results

MAX_STEPS = 24
MAX_OFFERED = 100
USUAL_STEPS = 16
USUAL_SHARE = 0.02


@dataclass(frozen=True)
class Timed:
    """A patient in a list, with the times that put them there, in microseconds."""

    trace: Trace
    times: Sequence[float | None]


class Timing:
    """The timing of some steps in a version. With none chosen, they are the common and the important ones."""

    def __init__(
        self, cases: VersionCases, chosen: Sequence[str] = (), background: Collection[str] = ()
    ) -> None:
        self.version = version = cases.version
        self.settings, self._cases = settings_of(version), cases
        patients = {name: cases for name, cases, _ in version.summary["activities"]}
        special = self.settings.singled_out
        # Sorting is stable, so the commonest come first within each kind.
        self.offered = sorted(patients, key=lambda it: (it not in special, it in background))[:MAX_OFFERED]
        usual = [
            name
            for name in self.offered
            if name in special
            or (name not in background and patients[name] >= USUAL_SHARE * version.case_count)
        ]
        self.steps = list(dict.fromkeys(chosen)) or (usual or self.offered)[:USUAL_STEPS]
        if len(self.steps) > MAX_STEPS:
            raise Refusal(f"Choose up to {MAX_STEPS} steps.")
        for name in self.steps:
            self._check(name)

    @classmethod
    def of_run(cls, run: Run, chosen: Sequence[str] = ()) -> "Timing":
        """Time a run's steps. Its background care has no usual place, so it divides a stay only if chosen."""
        pathway = map_results(run).map().pathway
        return cls(
            VersionCases(run.version), chosen, pathway.background_activities.difference(pathway.activities)
        )

    @classmethod
    def of_log(cls, cases: VersionCases) -> "Timing":
        """Time a log that has no pathway. Its series, such as vital signs, divide no stay."""
        return cls(cases, background=series_of(cases.version))

    @cached_property
    def milestones(self) -> list[FirstTimes]:
        return milestones(self._cases, self.steps)

    @cached_property
    def waits(self) -> list[Wait]:
        return self.waits_among(True)

    def waits_among(self, chosen: Mask | bool) -> list[Wait]:
        if not self.version.has_times:
            return []
        return ranked_waits(self.milestones, self._stay_begins(), self._cases.stays * chosen)

    @cached_property
    def hours(self) -> float:
        """The time that all stays hold."""
        return float(self._cases.stays.sum(dtype=np.float64) / HOUR)

    def wait(self, origin: str | None, end: str | None) -> Wait | None:
        return next((it for it in self.waits if (it.origin, it.end) == (origin, end)), None)

    def first_times(self, step: str) -> FirstTimes:
        self._check(step)
        return FirstTimes.of(self._cases, step)

    def telling_pair(self) -> Sequence[FirstTimes]:
        """Return two key steps, or else the neighbouring milestones whose order varies most."""
        by_name = {it.name: it for it in self.milestones}
        if len(key_steps := [by_name[it] for it in self.settings.key_steps if it in by_name]) > 1:
            return key_steps[:2]

        def in_rarer_order(pair: Sequence[FirstTimes]) -> int:
            counts = np.bincount(pair[0].order(pair[1]), minlength=len(Order))
            return int(min(counts[Order.BEFORE], counts[Order.AFTER]))

        return max(pairwise(self.milestones), key=in_rarer_order, default=())

    def of_wait(self, wait: Wait) -> LazyRows:
        """List the patients of a wait, the longest first."""
        rows = np.argsort(-wait.times, kind="stable")
        return self._listed(wait.cases[rows], lambda at: [wait.time_of(at)])

    def of_step(self, step: FirstTimes) -> LazyRows:
        """List the patients who had a step, the latest first."""
        return self._listed(step.cases[np.argsort(-step.times, kind="stable")], lambda at: [step.time_of(at)])

    def of_order(self, step: FirstTimes, other: FirstTimes, order: Order) -> LazyRows:
        positions = np.flatnonzero(step.order(other) == order)
        return self._listed(positions, lambda at: [step.time_of(at), other.time_of(at)])

    def _check(self, step: str) -> None:
        if step not in self.version.vocabulary.activities:
            raise Refusal(f"This run has no step {quoted(step)}.")

    def _listed(self, positions: Integers, times: Callable[[int], Sequence[float | None]]) -> LazyRows:
        def rows(page: list[int]) -> list[Timed]:
            found = zip(listed_at(self.version, page), page, strict=True)
            return [Timed(trace, times(at) if self.version.has_times else []) for trace, at in found]

        return LazyRows(positions.tolist(), rows)

    def _stay_begins(self) -> Integers:
        """Return the time from each case's first event to the start of its stay."""
        own, starts = self._cases, self.settings.stay_starts
        if not (starts or self.settings.stay_ends):
            return np.zeros(own.count, np.int64)
        # A cohort may ignore or rename the event that began the stay, so the whole log is asked.
        whole = VersionCases(self.version.whole)
        first = np.min([FirstTimes.of(whole, name).start for name in starts], axis=0) if starts else NEVER
        begins = whole.starts + np.where(first == NEVER, 0, first)
        by_key = np.argsort(whole.keys)
        return np.asarray(begins[by_key[np.searchsorted(whole.keys, own.keys, sorter=by_key)]] - own.starts)
