"""Decides, over the whole log, which activities run in parallel: nested sections and their branches.

Judging branches rather than pairs keeps chance timing from becoming false joins. The last step of a long
branch is parallel to a short branch even if the two never met.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from mining.engines.pathways.discovery.evidence import COMMON, PairCounts
from mining.engines.pathways.discovery.sections import REGULAR, ParallelSection, section_from
from mining.engines.pathways.grouping import Flags, Ints, changes, value_counts
from mining.engines.pathways.traces import Traces

MAX_ACTIVITIES = 200  # Rarer ones are parallel only where they overlap.
MAX_TRACES = 3000
DEEPEST = 6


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
    min_share: float = 0,
) -> Branch:
    """Return the whole pathway as one branch. Its activities come in the order to give events that tie.

    `min_share` is for simplified views: it passes over crossings that are rarer than that.
    """
    declared, forbidden = list(declared), list(forbidden)
    frequency = np.bincount(traces.activity, minlength=1)
    named = [activity for pair in declared + forbidden for activity in pair]
    commonest = np.argsort(-frequency, kind="stable")[: min(MAX_ACTIVITIES, np.count_nonzero(frequency))]
    codes = np.union1d(commonest, named).astype(np.int64)
    traces = traces.sample(MAX_TRACES)
    traces = traces.of_activities(codes.tolist())
    traces = replace(traces, activity=np.searchsorted(codes, np.arange(len(frequency)))[traces.activity])
    order = PairCounts.of(traces, len(codes)).usual_order()
    traces = traces.with_ties_by(np.argsort(order))
    threshold = (min_share, min(5, 1 + traces.count // 5)) if min_share else (COMMON, 1)
    finder = _Finder(_pairs(declared, codes), _pairs(forbidden, codes), not min_share, threshold)
    return _in_codes(finder.branch(traces, order), codes)


def _runs(traces: Traces, section_of: Ints) -> Traces:
    """Return each unbroken stretch of one section's events as a trace.

    Activities outside any have section -1.
    """
    section = section_of[traces.activity]
    inside = np.flatnonzero(section >= 0)
    begins = changes(traces.trace, section)[inside]
    return traces.regrouped(inside, np.cumsum(begins) - 1, int(begins.sum()))


@dataclass(frozen=True)
class _Finder:
    declared: Flags
    forbidden: Flags
    every_crossing: bool
    threshold: tuple[float, int]  # The share and number of traces that make two activities concurrent.

    def branch(self, traces: Traces, activities: list[int], depth: int = 0) -> Branch:
        sections = self._sections(traces, activities) if depth < DEEPEST and len(activities) > 1 else []
        found = [
            [self.branch(each.runs.of_activities(group), group, depth + 1) for group in each.groups]
            for each in sections
            if len(each.groups) > 1 and not each.is_unstructured
        ]
        members = [[member for branch in section for member in branch.activities] for section in found]
        block_of = {member: block for block in members for member in block}
        ordered = (member for activity in activities for member in block_of.get(activity, [activity]))
        return Branch(list(dict.fromkeys(ordered)), found)

    def _sections(self, traces: Traces, activities: list[int]) -> list[ParallelSection]:
        """Find the parallel sections among some activities.

        A rare crossing is believed only if it yields a regular section. Otherwise it is likely noise.
        """

        def split(members: list[int], crossed: Flags, by_counts: bool) -> ParallelSection:
            runs = _runs(traces, _flagged(members, len(crossed)) - 1)
            return section_from(runs, members, crossed, self.declared, self.forbidden, by_counts=by_counts)

        regular: list[ParallelSection] = []
        evidence = PairCounts.of(traces, len(self.declared))
        if self.every_crossing:
            groups, crossed = self._linked(traces, evidence, activities, stragglers=True)
            for members in groups:
                if any(set(members) & set(each.members) for each in regular):
                    continue
                section = split(members, crossed, True)
                if section.completeness < 1 and (between := _interrupting(traces, section)):
                    # What breaks its runs up may be a part of one of its branches.
                    wider = split([each for each in activities if each in members + between], crossed, True)
                    if (
                        wider.completeness > section.completeness
                        and wider.is_regular
                        and wider.interleaves(between)
                    ):
                        section = wider
                if section.is_regular or (section := split(members, crossed, False)).presence >= REGULAR:
                    regular = [each for each in regular if not set(each.members) & set(section.members)]
                    regular.append(section)
        taken = {member for each in regular for member in each.members}
        if len(others := [each for each in activities if each not in taken]) < 2:
            return regular
        groups, firm = self._linked(traces, evidence, others, stragglers=False)
        return regular + [split(members, firm, False) for members in groups]

    def _linked(
        self, traces: Traces, evidence: PairCounts, activities: list[int], *, stragglers: bool
    ) -> tuple[list[list[int]], Flags]:
        """Link concurrent activities, then keep only the links that hold within unbroken stretches.

        Two activities on different rounds of a loop also come in both orders, but with other steps between.
        """
        size = len(self.declared)
        here = _flagged(activities, size)
        allowed = ~self.forbidden & here & here[:, None]
        section_of = np.full(size, size)
        while True:
            firm = (evidence.concurrent(*self.threshold) | self.declared) & allowed
            crossed = (evidence.ever_crossed & allowed) | firm if stragglers else firm
            found = _components(_with_stragglers(firm, crossed, evidence) if stragglers else firm)
            if (found == section_of).all() or (found < 0).all():
                return [
                    [a for a in activities if found[a] == each] for each in np.unique(found[found >= 0])
                ], crossed
            section_of = found
            allowed &= (section_of == section_of[:, None]) & (section_of >= 0)
            evidence = PairCounts.of(_runs(traces, section_of), size)


def _flagged(places: list[int], size: int) -> Flags:
    flags = np.zeros(size, bool)
    flags[places] = True
    return flags


def _interrupting(traces: Traces, section: ParallelSection) -> list[int]:
    """Return the other activities that come between a trace's first and last events of the section."""
    inside = section.branch_of[traces.activity] >= 0
    so_far = np.cumsum(inside)
    bounds = np.append(0, so_far)[traces.offsets]
    between = ~inside & (so_far > bounds[traces.trace]) & (so_far < bounds[traces.trace + 1])
    return value_counts(traces.activity[between])[0].tolist()


def _with_stragglers(firm: Flags, crossed: Flags, evidence: PairCounts) -> Flags:
    """Add steps to a section on one crossing, unless they cross every member, as noise would."""
    section_of = _components(firm)
    same = (section_of == section_of[:, None]) & (section_of >= 0)
    keeps_order = ((evidence.together > 0) & ~crossed).astype(np.float32) @ same.astype(np.float32) > 0
    joins = crossed & keeps_order
    return firm | joins | joins.T


def _components(linked: Flags) -> Ints:
    """Return each activity's connected component, named by its lowest member; -1 for one with no link."""
    size = len(linked)
    label = np.arange(size)
    while ((lower := np.where(linked, label, size).min(axis=1, initial=size)) < label).any():
        label = np.minimum(label, lower)
    return np.where(linked.any(axis=1), label, -1)


def _pairs(pairs: list[tuple[int, int]], codes: Ints) -> Flags:
    table = np.zeros((len(codes), len(codes)), bool)
    for pair in pairs:
        a, b = np.searchsorted(codes, pair)
        table[a, b] = table[b, a] = True
    return table


def _in_codes(branch: Branch, codes: Ints) -> Branch:
    sections = [[_in_codes(inner, codes) for inner in section] for section in branch.sections]
    return Branch(codes[branch.activities].tolist(), sections)
