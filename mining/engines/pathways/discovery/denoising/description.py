"""A description of some traces: the step of each event, the nesting of the steps, and what that costs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from mining.engines.pathways.discovery.denoising import coding
from mining.engines.pathways.discovery.denoising.coding import Code, Events, Floats
from mining.engines.pathways.discovery.denoising.nesting import Nesting
from mining.engines.pathways.grouping import Ints, ranks
from mining.engines.pathways.traces import Traces

BRANCH_BITS = 6
MIN_COPY = 6  # In events. Errors would make steps that are smaller.
COPY_BITS = 30  # For each step of an activity beyond its first.
# For each event of such a step. Copies could otherwise spell out the usual timing of parallel branches.
COPIED_EVENT_BITS = 0.4
# How far a rival may be behind at each check. New arrows are paid for early, and repay later.
_LEADS = np.array([45.0, 40, 35, 30, 20, 10, *[0] * 20])
_UNLIMITED = np.full(len(_LEADS), math.inf)
_WISH_BITS = 1e8
_SWAP_REACH = 16
_SETTING_UP = 600  # The work of one trial besides reading, in events.


@dataclass
class Budget:
    """The events that a search may still read. Counting these, not seconds, gives one result everywhere."""

    left: int


@dataclass(frozen=True, eq=False)
class Description:
    traces: Traces
    step: Ints  # For each event.
    nesting: Nesting
    budget: Budget
    # Pairs of activities that the user wants in parallel branches (True), or not (False).
    wishes: tuple[tuple[int, int, bool], ...] = ()

    @cached_property
    def bits(self) -> float:
        code, bits, _ = self._coded
        return bits + BRANCH_BITS * code.forks + self._copy_bits + self._unmet_bits(self.nesting)

    def bits_with(self, nesting: Nesting, rival: "Description") -> float:
        """Return the bits under another nesting, or infinity as soon as that falls well behind the rival."""
        given = nesting.steps, nesting.lane_of, nesting.section_of, *self._sizes
        bits, read, forks = coding.try_nesting(*given, self._events, rival._limits)
        self.budget.left -= read + _SETTING_UP
        if bits == math.inf:
            return bits
        return bits + BRANCH_BITS * forks + self._copy_bits + self._unmet_bits(nesting)

    def nested(self, nesting: Nesting) -> "Description":
        return replace(self, nesting=nesting.tidied())

    def with_steps(self, step: Ints) -> "Description":
        """Give the events these steps, and drop the steps that have none."""
        kept, step = ranks(step)
        return replace(self, step=step, nesting=self.nesting.with_steps(kept))

    def take(self, traces: Ints) -> "Description":
        """Keep only these traces. The steps keep their numbers."""
        places, trace = self.traces.places_of(traces)
        return replace(self, traces=self.traces.regrouped(places, trace, len(traces)), step=self.step[places])

    def reassigned(self) -> Ints:
        """Return the steps that suit the events best, by the present counts."""
        step, next_copy = self.step.copy(), np.arange(self.nesting.steps)
        for activity in np.flatnonzero(np.bincount(self.activity_of[self.sizes > 0]) > 1):
            copies = np.flatnonzero((self.activity_of == activity) & (self.sizes > 0))
            next_copy[copies] = np.roll(copies, 1)
        events = self._events._replace(step=step)
        self.budget.left -= coding.reassign(self._coded[0], events, next_copy, _SWAP_REACH)
        return step

    def links(self) -> tuple[Ints, Ints]:
        """Return the offsets of each trace's links, and the links."""
        return coding.list_links(self._new_code(), self._events)

    @property
    def counts(self) -> Ints:
        """The table of links."""
        return self._coded[0].counts.astype(np.int64)

    @cached_property
    def sizes(self) -> Ints:
        """The events of each step."""
        return np.bincount(self.step, minlength=self.nesting.steps)

    @cached_property
    def activity_of(self) -> Ints:
        activity = np.zeros(self.nesting.steps, np.int64)
        activity[self.step] = self.traces.activity
        return activity

    @cached_property
    def main_steps(self) -> dict[int, int]:
        """The commonest step of each activity."""
        steps = np.argsort(self.sizes, kind="stable").tolist()
        return {int(self.activity_of[step]): step for step in steps if self.sizes[step]}

    @cached_property
    def as_traces(self) -> Traces:
        """The traces, with steps in place of activities."""
        return replace(self.traces, activity=self.step)

    def _unmet_bits(self, nesting: Nesting) -> float:
        unmet = 0
        for first, second, parallel in self.wishes:
            steps = (
                np.flatnonzero((self.activity_of == each) & (self.sizes > 0)) for each in (first, second)
            )
            unmet += parallel != any(nesting.are_parallel(int(a), int(b)) for a, b in product(*steps))
        return unmet * _WISH_BITS

    @cached_property
    def _copy_bits(self) -> float:
        largest = np.zeros(self._sizes[0], np.int64)
        np.maximum.at(largest, self.activity_of, self.sizes)
        copies = np.count_nonzero(self.sizes) - np.count_nonzero(largest)
        too_small = np.count_nonzero(
            (self.sizes > 0) & (self.sizes < np.minimum(MIN_COPY, largest[self.activity_of]))
        )
        return float(
            COPY_BITS * (copies + 100 * too_small) + COPIED_EVENT_BITS * (len(self.step) - largest.sum())
        )

    @cached_property
    def _coded(self) -> tuple[Code, float, Floats]:
        code, so_far = self._new_code(), _UNLIMITED.copy()
        if code.forks < 0:
            return code, math.inf, so_far
        bits, read = coding.describe(code, self._events, _UNLIMITED, so_far)
        self.budget.left -= read + _SETTING_UP
        return code, bits, so_far

    @cached_property
    def _limits(self) -> Floats:
        return self._coded[2] + _LEADS

    def _new_code(self) -> Code:
        return coding.new_code(
            self.nesting.steps, self.nesting.lane_of, self.nesting.section_of, *self._sizes
        )

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return int(self.traces.activity.max(initial=0)) + 1, int(np.diff(self.traces.offsets).max(initial=0))

    @cached_property
    def _events(self) -> Events:
        traces = self.traces
        return Events(traces.offsets, self.step, traces.activity, traces.opens, traces.closes)
