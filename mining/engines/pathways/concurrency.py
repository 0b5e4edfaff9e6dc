"""Decides, over the whole log, which activities run in parallel: nested sections and their branches.

Judging branches rather than pairs keeps chance timing from becoming false joins. The last step of a long
branch is parallel to a short branch even if the two never met.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mining.engines.pathways.evidence import COMMON, Evidence, links
from mining.engines.pathways.traces import Flags, Ints, Traces, changes

MOST_ACTIVITIES = 200  # Rarer ones are parallel only where they overlap.
MOST_TRACES = 3000
FIRM_LINK = 0.5
MOST_IRREGULAR_BRANCHES = 6
REGULAR = 0.95

_Section = tuple[Traces, list[list[int]]]  # Its runs, and the activities of each branch.


@dataclass(frozen=True)
class Branch:
    """Activities that follow one another, some of them within nested parallel sections."""

    activities: list[int]
    sections: list[list["Branch"]]


def find_branches(
    traces: Traces,
    declared: Iterable[tuple[int, int]] = (),
    forbidden: Iterable[tuple[int, int]] = (),
    *,
    least_share: float = 0,
) -> Branch:
    """The whole pathway as one branch. Its activities come in the order to give events that tie.

    `least_share` is for simplified views: it passes over crossings that are rarer than that.
    """
    declared, forbidden = list(declared), list(forbidden)
    frequency = np.bincount(traces.activity, minlength=1)
    named = [activity for pair in declared + forbidden for activity in pair]
    commonest = np.argsort(-frequency, kind="stable")[: min(MOST_ACTIVITIES, np.count_nonzero(frequency))]
    codes = np.union1d(commonest, named).astype(np.int64)
    traces = traces.sample(MOST_TRACES)
    traces = traces.where(np.isin(traces.activity, codes))
    traces = replace(traces, activity=np.searchsorted(codes, traces.activity))
    order = Evidence.of(traces, len(codes)).usual_order()
    traces = traces.with_ties_by(np.argsort(order))
    threshold = (least_share, min(5, 1 + traces.count // 5)) if least_share else (COMMON, 1)
    finder = _Finder(_pairs(declared, codes), _pairs(forbidden, codes), not least_share, threshold)
    return _in_codes(finder.branch(traces, order), codes)


def _runs(traces: Traces, section_of: Ints) -> tuple[Traces, Ints]:
    """Each unbroken stretch of one section's events as a trace, and the section of each."""
    section = section_of[traces.activity]
    inside = section >= 0
    begins = changes(traces.trace, section) & inside
    return traces.regrouped(inside, np.cumsum(begins)[inside] - 1, int(begins.sum())), section[begins]


@dataclass(frozen=True)
class _Finder:
    declared: Flags
    forbidden: Flags
    every_crossing: bool
    threshold: tuple[float, int]  # The share and number of traces that make two activities concurrent.

    def branch(self, traces: Traces, activities: list[int]) -> Branch:
        sections = self._sections(traces, activities, stragglers=self.every_crossing)
        if self.every_crossing and any(_presence(*section) < REGULAR for section in sections):
            # Where branches come and go, a rare crossing is more likely noise than a late step.
            sections = self._sections(traces, activities, stragglers=False)
        found = [
            [self.branch(runs.where(np.isin(runs.activity, group)), group) for group in groups]
            for runs, groups in sections
            if not _is_jumble(runs, groups)
        ]
        members = [[member for branch in section for member in branch.activities] for section in found]
        block_of = {member: block for block in members for member in block}
        ordered = (member for activity in activities for member in block_of.get(activity, [activity]))
        return Branch(list(dict.fromkeys(ordered)), found)

    def _sections(self, traces: Traces, activities: list[int], *, stragglers: bool) -> list[_Section]:
        """Link concurrent activities, then keep only the links that hold within unbroken stretches.

        Two activities on different rounds of a loop also come in both orders, but with other steps between.
        """
        size = len(self.declared)
        here = np.isin(np.arange(size), activities)
        allowed = ~self.forbidden & here & here[:, None]
        section_of, runs, section_of_run = np.zeros(size, np.int64), traces, None
        while True:
            evidence = Evidence.of(runs, size)
            firm = (evidence.concurrent(*self.threshold) | self.declared) & allowed
            crossed = (evidence.ever_crossed & allowed) | firm if stragglers else firm
            found = _components(_with_stragglers(firm, crossed, evidence))
            if section_of_run is not None and (found == section_of).all():
                break
            section_of = found
            allowed &= (section_of == section_of[:, None]) & (section_of >= 0)
            runs, section_of_run = _runs(traces, section_of)
        sections = []
        for section in np.unique(section_of[section_of >= 0]):
            inside = runs.where(section_of_run[runs.trace] == section)
            groups = self._split(
                inside, [each for each in activities if section_of[each] == section], crossed
            )
            sections += [(inside, groups)] if len(groups) > 1 else []
        return sections

    def _split(self, runs: Traces, members: list[int], concurrent: Flags) -> list[list[int]]:
        """Gather a section's activities into branches, the firmest links first."""
        strength = links(runs, concurrent) + 2 * self.forbidden
        frequency = np.bincount(runs.activity, minlength=len(concurrent))
        pairs = [(a, b) for a in members for b in members if a < b and not concurrent[a, b]]
        pairs.sort(key=lambda pair: (-strength[pair], -frequency[pair[0]] * frequency[pair[1]]))
        group_of = {member: [member] for member in members}
        for a, b in pairs:
            if group_of[a] is group_of[b]:
                continue
            across, merged = np.ix_(group_of[a], group_of[b]), group_of[a] + group_of[b]
            nests = strength[a, b] >= FIRM_LINK and len(merged) < len(members)
            if (
                not concurrent[across].any()
                or (nests and not self.declared[across].any())
                or strength[a, b] >= 2
            ):
                group_of |= dict.fromkeys(merged, merged)
        groups: dict[int, list[int]] = {}
        for member in members:
            groups.setdefault(group_of[member][0], []).append(member)
        return list(groups.values())


def _with_stragglers(firm: Flags, crossed: Flags, evidence: Evidence) -> Flags:
    """One crossing is enough to add a step to a section, unless it crosses every member, as noise would."""
    section_of = _components(firm)
    same = (section_of == section_of[:, None]) & (section_of >= 0)
    keeps_order = ((evidence.together > 0) & ~crossed).astype(np.float32) @ same.astype(np.float32) > 0
    joins = crossed & keeps_order
    return firm | joins | joins.T


def _components(linked: Flags) -> Ints:
    """Each activity's connected group, named by its lowest member; -1 for one with no link."""
    size = len(linked)
    label = np.arange(size)
    while ((lower := np.where(linked, label, size).min(axis=1, initial=size)) < label).any():
        label = np.minimum(label, lower)
    return np.where(linked.any(axis=1), label, -1)


def _is_jumble(runs: Traces, groups: list[list[int]]) -> bool:
    """Many branches that come and go, or repeat, would allow anything in any order and explain nothing."""
    if len(groups) <= MOST_IRREGULAR_BRANCHES or runs.overlaps_earlier.any():
        return False
    distinct = len(np.unique(runs.trace * (runs.activity.max(initial=0) + 1) + runs.activity))
    return _presence(runs, groups) < 0.6 or len(runs.event) > 1.5 * distinct


def _presence(runs: Traces, groups: list[list[int]]) -> float:
    """The share of branches that a run holds, among runs that hold more than one."""
    held = sum(
        np.bincount(runs.trace[np.isin(runs.activity, group)], minlength=runs.count) > 0 for group in groups
    )
    forks = np.extract(held > 1, held)
    return float(forks.mean()) / len(groups) if len(forks) else 0


def _pairs(pairs: list[tuple[int, int]], codes: Ints) -> Flags:
    table = np.zeros((len(codes), len(codes)), bool)
    for pair in pairs:
        a, b = np.searchsorted(codes, pair)
        table[a, b] = table[b, a] = True
    return table


def _in_codes(branch: Branch, codes: Ints) -> Branch:
    sections = [[_in_codes(inner, codes) for inner in section] for section in branch.sections]
    return Branch(codes[branch.activities].tolist(), sections)
