"""Divides the activities of one parallel section into branches, and judges the result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mining.engines.pathways.evidence import Evidence, dependence, links
from mining.engines.pathways.traces import Flags, Ints, Traces, traces_holding

FIRM_LINK = 0.5
REGULAR = 0.95
MOST_IRREGULAR_BRANCHES = 6


@dataclass(frozen=True)
class Section:
    runs: Traces
    groups: list[list[int]]  # The activities of each branch.
    size: int  # Above every activity's number.

    @property
    def members(self) -> list[int]:
        return [member for group in self.groups for member in group]

    @property
    def completeness(self) -> float:
        """The share of runs that hold every branch."""
        return float((self._branches_held == len(self.groups)).mean())

    @property
    def presence(self) -> float:
        """The share of branches that a run holds, among runs that hold more than one."""
        forks = self._branches_held[self._branches_held > 1]
        return float(forks.mean()) / len(self.groups) if len(forks) else 0

    @cached_property
    def is_regular(self) -> bool:
        """Nearly every run holds every branch, and what happens in one says nothing of the others."""
        complete = len(self.groups) > 1 and self.completeness >= REGULAR
        return bool(complete and not dependence(self.runs, self.size)[self._apart].any())

    @property
    def is_jumble(self) -> bool:
        """Many branches that come and go, or repeat, would allow anything and explain nothing."""
        if len(self.groups) <= MOST_IRREGULAR_BRANCHES or self.runs.overlaps_earlier.any():
            return False
        distinct = traces_holding(self.runs.activity, self.runs.trace).sum()
        return self.presence < 0.6 or len(self.runs.event) > 1.5 * distinct

    def interleaves(self, activities: list[int]) -> bool:
        """Whether any of these has events of another branch on both sides of it."""
        evidence = Evidence.of(self.runs, self.size)
        mixed = np.maximum(evidence.before, evidence.before.T) + evidence.tied < evidence.together
        return bool((mixed & self._apart)[activities].any())

    @cached_property
    def _branch_of(self) -> Ints:
        branch = np.full(self.size, -1)
        for index, group in enumerate(self.groups):
            branch[group] = index
        return branch

    @cached_property
    def _apart(self) -> Flags:
        branch = self._branch_of
        return (branch != branch[:, None]) & (branch >= 0) & (branch[:, None] >= 0)

    @cached_property
    def _branches_held(self) -> Ints:
        return traces_holding(self.runs.trace, self._branch_of[self.runs.activity], max(self.runs.count, 1))


def section_from(
    runs: Traces, members: list[int], concurrent: Flags, declared: Flags, forbidden: Flags, *, by_counts: bool
) -> Section:
    """Gathers branches by the firmest links first. A firm one may nest concurrent activities in a branch."""
    size = len(concurrent)
    depends = dependence(runs, size) if by_counts else np.zeros((size, size))
    strength = np.where(depends > 0, 1 + depends, links(runs, concurrent)) + 4 * forbidden
    frequency = np.bincount(runs.activity, minlength=size)
    pairs = [(a, b) for a in members for b in members if a < b and (depends[a, b] or not concurrent[a, b])]
    pairs.sort(key=lambda pair: (-strength[pair], -frequency[pair[0]] * frequency[pair[1]]))
    group_of = {member: [member] for member in members}
    for a, b in pairs:
        if group_of[a] is not group_of[b]:
            across, merged = np.ix_(group_of[a], group_of[b]), group_of[a] + group_of[b]
            nests = strength[a, b] >= FIRM_LINK and len(merged) < len(members) and not declared[across].any()
            if nests or forbidden[a, b] or not concurrent[across].any():
                group_of |= dict.fromkeys(merged, merged)
    groups: dict[int, list[int]] = {}
    for member in members:
        groups.setdefault(group_of[member][0], []).append(member)
    return Section(runs, list(groups.values()), size)
