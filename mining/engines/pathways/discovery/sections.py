"""Divides the activities of one parallel section into branches, and judges the result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mining.engines.pathways.discovery.evidence import PairCounts, dependence, links
from mining.engines.pathways.grouping import Flags, Ints, traces_holding
from mining.engines.pathways.traces import Traces

FIRM_LINK = 0.5
REGULAR = 0.95
MAX_IRREGULAR_BRANCHES = 6


@dataclass(frozen=True)
class ParallelSection:
    runs: Traces
    groups: list[list[int]]  # The activities of each branch.
    size: int  # Above every activity's number.

    @property
    def members(self) -> list[int]:
        return [member for group in self.groups for member in group]

    @property
    def completeness(self) -> float:
        """Return the share of runs that hold every branch."""
        return float((self._branches_held == len(self.groups)).mean())

    @property
    def presence(self) -> float:
        """Return the share of branches that a run holds, among runs that hold more than one."""
        forks = self._branches_held[self._branches_held > 1]
        return float(forks.mean()) / len(self.groups) if len(forks) else 0

    @cached_property
    def is_regular(self) -> bool:
        """Return whether nearly every run holds every branch, and the branches are independent."""
        complete = len(self.groups) > 1 and self.completeness >= REGULAR
        return bool(complete and not dependence(self.runs, self.size)[self._apart].any())

    @property
    def is_unstructured(self) -> bool:
        """Return whether many branches come and go, or repeat, which would allow anything."""
        if len(self.groups) <= MAX_IRREGULAR_BRANCHES or self.runs.overlaps_earlier.any():
            return False
        distinct = traces_holding(self.runs.activity, self.runs.trace).sum()
        return self.presence < 0.6 or len(self.runs.event) > 1.5 * distinct

    def interleaves(self, activities: list[int]) -> bool:
        """Return whether any of these has events of another branch on both sides of it."""
        evidence = PairCounts.of(self.runs, self.size)
        mixed = np.maximum(evidence.before, evidence.before.T) + evidence.tied < evidence.together
        return bool((mixed & self._apart)[activities].any())

    @cached_property
    def branch_of(self) -> Ints:
        branch = np.full(self.size, -1)
        for index, group in enumerate(self.groups):
            branch[group] = index
        return branch

    @cached_property
    def _apart(self) -> Flags:
        branch = self.branch_of
        return (branch != branch[:, None]) & (branch >= 0) & (branch[:, None] >= 0)

    @cached_property
    def _branches_held(self) -> Ints:
        return traces_holding(self.runs.trace, self.branch_of[self.runs.activity], max(self.runs.count, 1))


def section_from(
    runs: Traces, members: list[int], concurrent: Flags, declared: Flags, forbidden: Flags, *, by_counts: bool
) -> ParallelSection:
    """Gather branches by the firmest links first. A firm one may nest concurrent activities in a branch."""
    size = len(concurrent)
    depends = dependence(runs, size) if by_counts else np.zeros((size, size))
    strength = np.where(depends > 0, 1 + depends, links(runs, concurrent)) + 4 * forbidden
    frequency = np.bincount(runs.activity, minlength=size)
    first, second = (np.array(members)[side] for side in np.indices((len(members),) * 2).reshape(2, -1))
    candidates = (first < second) & ((depends > 0) | ~concurrent)[first, second]
    first, second = first[candidates], second[candidates]
    order = np.lexsort((-frequency[first] * frequency[second], -strength[first, second]))
    # A group is named by one of its members, whose row and column in these tables stand for the whole.
    crosses, kept_apart = concurrent.copy(), declared.copy()
    leader, count = list(range(size)), len(members)
    for a, b in zip(first[order].tolist(), second[order].tolist(), strict=True):
        if (kept := leader[a]) != (other := leader[b]):
            nests = count > 2 and strength[a, b] >= FIRM_LINK and not kept_apart[kept, other]
            if nests or forbidden[a, b] or not crosses[kept, other]:
                leader, count = [kept if each == other else each for each in leader], count - 1
                for table in (crosses, kept_apart):
                    table[kept] |= table[other]
                    table[:, kept] |= table[:, other]
    groups: dict[int, list[int]] = {}
    for member in members:
        groups.setdefault(leader[member], []).append(member)
    return ParallelSection(runs, list(groups.values()), size)
