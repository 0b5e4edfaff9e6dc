"""Counts that may be published: none so small as to point at a patient, and none that give one away."""

from collections.abc import Sequence
from dataclasses import dataclass

from mining.engines import words

HIDDEN = "hidden"


@dataclass(frozen=True)
class Disclosure:
    limit: int = 10  # Counts from 1 up to this are small.

    def is_small(self, *counts: int) -> bool:
        return any(0 < count <= self.limit for count in counts)

    def hides(self, part: int, whole: int) -> bool:
        """A part gives away the rest of a known whole."""
        return self.is_small(part, whole - part)

    def count(self, count: int) -> str:
        return HIDDEN if self.is_small(count) else f"{count:,}"

    def part_of_whole(self, part: int, whole: int) -> str:
        return HIDDEN if self.hides(part, whole) else words.part_of_whole(part, whole)

    def roughly(self, part: int, whole: int) -> str:
        """For groups that overlap in unknown ways, whose exact sizes might add up to all but a few cases."""
        step = 2 * self.limit
        return (
            HIDDEN
            if self.hides(part, whole)
            else f"{whole if part == whole else round(part / step) * step:,}"
        )

    def partition(self, counts: Sequence[int]) -> list[int | None]:
        """For counts whose total is known. Larger ones are hidden too, until subtraction tells nothing."""
        hidden = {index for index, count in enumerate(counts) if self.is_small(count)}
        others = sorted(
            (index for index, count in enumerate(counts) if count > self.limit), key=counts.__getitem__
        )
        if hidden and others and sum(counts[index] for index in hidden) <= self.limit:
            hidden.add(others[0])
        return [None if index in hidden else count for index, count in enumerate(counts)]

    def cuts(self, counts: Sequence[int]) -> list[int]:
        """Where to cut a row of bins, from 0 to their number, so that no merged bin is small.

        A cumulative curve, or an attrition table, may be shown at just these places.
        """
        cuts, gathered, left = [0], 0, sum(counts)
        if self.is_small(left):
            return []
        for end, count in enumerate(counts, 1):
            gathered, left = gathered + count, left - count
            if not self.is_small(gathered, left):
                cuts.append(end)
                gathered = 0
        return cuts
