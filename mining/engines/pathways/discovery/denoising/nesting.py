"""Where each step lies among nested parallel sections, in a form that is cheap to change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mining.engines.pathways.discovery.concurrency import Branch
from mining.engines.pathways.grouping import Ints


@dataclass(frozen=True, eq=False)
class Nesting:
    """Symbols are the steps, numbered from 0, and then the sections. Lane 0 is the top level.

    A change may leave a lane empty, or a section with one lane. Both count as absent.
    """

    steps: int
    lane_of: Ints  # For each symbol.
    section_of: Ints  # For each lane: its section's symbol, or -1.

    @classmethod
    def of(cls, root: Branch, steps: int) -> "Nesting":
        lane_of, section_of, branches = [0] * steps, [-1], [root]
        for lane, branch in enumerate(branches):
            for step in branch.activities:
                lane_of[step] = lane
            for section in branch.sections:
                section_of += [len(lane_of)] * len(section)
                lane_of.append(lane)
                branches += section
        return cls(steps, np.array(lane_of), np.array(section_of))

    def branch(self, lane: int = 0) -> Branch:
        """Return a lane as a tree, without what counts as absent."""
        steps, sections = [], []
        for symbol in self.symbols_in[lane]:
            if symbol < self.steps:
                steps.append(symbol)
                continue
            inner = [each for each in map(self.branch, self.lanes_of(symbol)) if each.activities]
            steps += [step for each in inner for step in each.activities]
            sections += [inner] if len(inner) > 1 else inner[0].sections if inner else []
        return Branch(steps, sections)

    def tidied(self) -> "Nesting":
        return Nesting.of(self.branch(), self.steps)

    @cached_property
    def symbols_in(self) -> list[list[int]]:
        symbols: list[list[int]] = [[] for _ in self.section_of]
        for symbol, lane in enumerate(self.lane_of.tolist()):
            symbols[lane].append(symbol)
        return symbols

    def lanes_of(self, section: int) -> list[int]:
        return [lane for lane, own in enumerate(self.section_of.tolist()) if own == section]

    @cached_property
    def enclosing(self) -> list[list[int]]:
        """For each step, itself and the sections that hold it, from the innermost."""
        chains = [[step] for step in range(self.steps)]
        for chain in chains:
            while lane := self.lane_of[chain[-1]]:
                chain.append(int(self.section_of[lane]))
        return chains

    def are_parallel(self, one: int, other: int) -> bool:
        lanes = [set(self.lane_of[self.enclosing[step]].tolist()) for step in (one, other)]
        return not {self.section_of[lane] for lane in lanes[0] - lanes[1]}.isdisjoint(
            self.section_of[lane] for lane in lanes[1] - lanes[0]
        )

    def moved(self, symbols: Iterable[int], lane: int) -> "Nesting":
        lane_of = self.lane_of.copy()
        lane_of[list(symbols)] = lane
        return Nesting(self.steps, lane_of, self.section_of)

    def with_lane(self, symbols: Iterable[int], section: int) -> "Nesting":
        wider = Nesting(self.steps, self.lane_of, np.concatenate((self.section_of, (section,))))
        return wider.moved(symbols, len(self.section_of))

    def with_section(self, lane: int, branches: Iterable[Iterable[int]]) -> "Nesting":
        nesting = Nesting(self.steps, np.concatenate((self.lane_of, (lane,))), self.section_of)
        for symbols in branches:
            nesting = nesting.with_lane(symbols, len(self.lane_of))
        return nesting

    def with_lanes_nested(self, lanes: Sequence[int], lane: int) -> "Nesting":
        """Make these lanes a section of their own, within `lane`."""
        return self.with_section(lane, [self.symbols_in[each] for each in lanes])

    def with_graft(self, section: list[Branch], lane: int) -> "Nesting":
        """Take the steps of this section from wherever they are, and put it in a lane."""
        nesting = self.with_section(lane, [branch.activities for branch in section])
        for own, branch in enumerate(section, len(self.section_of)):
            for inner in branch.sections:
                nesting = nesting.with_graft(inner, own)
        return nesting

    def with_step(self, lane: int) -> "Nesting":
        section_of = self.section_of + (self.section_of >= 0)
        return Nesting(self.steps + 1, np.insert(self.lane_of, self.steps, lane), section_of)

    def with_steps(self, kept: Ints) -> "Nesting":
        """Keep only these steps, numbered anew."""
        section_of = self.section_of - (self.steps - len(kept)) * (self.section_of >= 0)
        lane_of = np.append(self.lane_of[kept], self.lane_of[self.steps :])
        return replace(self, steps=len(kept), lane_of=lane_of, section_of=section_of).tidied()
