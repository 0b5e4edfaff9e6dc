"""The nestings that are one change away from a description's, for the search to try."""

from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from mining.engines.graphs import reachable
from mining.engines.pathways.discovery.denoising.coding import EXIT
from mining.engines.pathways.discovery.denoising.description import Description
from mining.engines.pathways.discovery.denoising.nesting import Nesting
from mining.engines.pathways.discovery.evidence import PairCounts
from mining.engines.pathways.grouping import Flags, Ints

Group = frozenset[int]  # Symbols of one lane.

USUAL = 0.04  # The share from which an arrow, a neighbour or an order suggests a move.
MAX_NEIGHBOURS = 8


class Neighbours:
    """Which steps come next to each other, and in either order. It does not depend on the nesting."""

    def __init__(self, description: Description) -> None:
        traces, size = description.as_traces, description.nesting.steps
        cells = (traces.activity[:-1] * size + traces.activity[1:])[traces.trace[:-1] == traces.trace[1:]]
        follows = np.bincount(cells, minlength=size * size).reshape(size, size) * ~np.eye(size, dtype=bool)
        pairs = PairCounts.of(traces, size)
        rarer = np.minimum(follows, follows.T) + pairs.overlapping
        self.near = [_commonest(row, USUAL * row.sum() / 4) for row in follows + follows.T]
        self.crossing = [
            _commonest(row, max(1, USUAL * own / 4))
            for row, own in zip(rarer, description.sizes, strict=True)
        ]
        self.together = pairs.together + np.diag(description.sizes)
        self.is_ordered: Flags = np.maximum(pairs.before, pairs.before.T) >= (1 - USUAL) * pairs.together


def _commonest(counts: Ints, least: float) -> list[int]:
    order = np.argsort(-counts, kind="stable")[:MAX_NEIGHBOURS]
    return [each for each in order.tolist() if counts[each] >= max(least, 1)]


class Moves:
    def __init__(self, description: Description, neighbours: Neighbours) -> None:
        self._nesting, self._neighbours, self._counts = description.nesting, neighbours, description.counts
        self._groups = cache(self._groups_around)

    def around(self, symbol: int) -> Iterator[Nesting]:
        """Yield the changes that move a symbol, alone or with those that belong with it."""
        nesting = self._nesting
        for group in self._groups(symbol):
            yield from self.placings(group, symbol)
        if symbol >= nesting.steps:
            lanes = nesting.lanes_of(symbol)
            inside = [each for lane in lanes for each in nesting.symbols_in[lane]]
            yield nesting.moved(inside, nesting.lane_of[symbol])
            for section in sorted(self._sections_near(frozenset([symbol]))):
                joined = np.where(nesting.section_of == symbol, section, nesting.section_of)
                yield Nesting(nesting.steps, nesting.lane_of, joined)

    def placings(self, group: Group, symbol: int) -> Iterator[Nesting]:
        """Yield a group in each other lane nearby, as a new branch, and beside each group that it crosses."""
        nesting, own = self._nesting, int(self._nesting.lane_of[symbol])
        sections = self._sections_near(group)
        lanes = {int(nesting.lane_of[each]) for each in self._near(group)}
        lanes |= {lane for section in sections for lane in nesting.lanes_of(section)}
        for lane in sorted(lanes - {own}):
            yield nesting.moved(group, lane)
        steps = [step for each in group for step in self._steps_of[each]]
        is_ordered = np.logical_and.reduce(self._neighbours.is_ordered[steps])
        for section in sorted(sections):
            apart = nesting.with_lane(group, section)
            yield apart
            # The group may come before or after only some of the branches.
            ordered = [
                lane
                for lane in nesting.lanes_of(section)
                if (others := [s for each in apart.symbols_in[lane] for s in self._steps_of[each]])
                and is_ordered[others].all()
            ]
            if 1 < len(ordered) < len(nesting.lanes_of(section)):
                yield apart.with_lanes_nested(ordered, len(nesting.section_of))
        partners = {
            other - group
            for step in self._steps_of[symbol]
            for crossed in self._neighbours.crossing[step]
            for each in self._outside(crossed, group)
            for other in self._groups(each)
        }
        for other in sorted(partners - {frozenset()}, key=sorted):
            yield nesting.with_section(nesting.lane_of[min(other)], [group, other])

    def _outside(self, step: int, group: Group) -> list[int]:
        chain = self._nesting.enclosing[step]
        return chain if group.isdisjoint(chain) else []

    def _near(self, group: Group) -> set[int]:
        steps = (step for symbol in group for step in self._steps_of[symbol])
        near = {other for step in steps for other in self._neighbours.near[step]}
        return {symbol for step in near for symbol in self._outside(step, group)}

    def _sections_near(self, group: Group) -> set[int]:
        return {symbol for symbol in self._near(group) if symbol >= self._nesting.steps}

    def _groups_around(self, symbol: int) -> list[Group]:
        """Return a symbol alone, and with those that follow it, lead to it, come with it or replace it."""
        nesting, lane = self._nesting, int(self._nesting.lane_of[symbol])
        members, (ahead, behind) = frozenset(nesting.symbols_in[lane]), self._arrows
        entry = len(nesting.lane_of) + lane

        def reached(start: int, arrows: dict[int, list[int]], without: int) -> set[int]:
            return set(reachable([start], lambda node: () if node == without else arrows.get(node, ())))

        after = members - reached(entry, ahead, symbol) | {symbol}
        before = members - reached(-1 - lane, behind, symbol) | {symbol}
        together = self._neighbours.together
        with_own, sizes = together[self._steps_of[symbol]].max(axis=0).tolist(), together.diagonal().tolist()
        shared = {each: max(with_own[step] for step in self._steps_of[each]) for each in members}
        size = {each: max(sizes[step] for step in self._steps_of[each]) for each in members}
        companions = {each for each in members if shared[each] >= 0.9 * max(size[each], size[symbol])}
        siblings = {each for source in behind.get(symbol, ()) for each in ahead[source] if each in members}
        alternatives = {each for each in siblings if shared[each] <= USUAL * min(size[each], size[symbol])}
        groups = [{symbol}, after, before, after | before, companions | {symbol}, alternatives | {symbol}]
        groups += [members & reached(symbol, arrows, -1 - len(self._counts)) for arrows in (ahead, behind)]
        if lane and symbol == min(members):
            groups.append(members)
        return [group for group in dict.fromkeys(map(frozenset, groups)) if lane or group != members]

    @cached_property
    def _arrows(self) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """The usual arrows, forwards and backwards. A lane's exit is -1 - lane."""
        nesting = self._nesting
        symbols, lanes = len(nesting.lane_of), len(nesting.section_of)
        counts = self._counts[: symbols + lanes, [*range(symbols), EXIT]]
        least = USUAL * np.minimum(counts.sum(axis=1, keepdims=True), counts.sum(axis=0))
        ahead: dict[int, list[int]] = {}
        behind: dict[int, list[int]] = {}
        for source, target in np.argwhere(counts > least).tolist():
            target = target if target < symbols else -1 - int(nesting.lane_of[source])
            ahead.setdefault(source, []).append(target)
            behind.setdefault(target, []).append(source)
        return ahead, behind

    @cached_property
    def _steps_of(self) -> list[list[int]]:
        steps: list[list[int]] = [[] for _ in self._nesting.lane_of]
        for step, chain in enumerate(self._nesting.enclosing):
            for symbol in chain:
                steps[symbol].append(step)
        return steps
