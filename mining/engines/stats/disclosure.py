"""Counts that may be published: none so small as to point at a patient, and none exact.

Hiding small counts is not enough, since one is the difference of two large ones: a total and its other parts,
or the same figure for a slightly smaller cohort. So a count is rounded too, and any share or estimate is
worked out from rounded counts.
"""

from dataclasses import dataclass

from mining.engines import words

HIDDEN = "hidden"


@dataclass(frozen=True)
class Disclosure:
    limit: int = 10  # Counts from 1 up to this are small. Larger ones are rounded to a multiple of it.

    def is_small(self, *counts: int) -> bool:
        return any(0 < count <= self.limit for count in counts)

    def rounded(self, count: int) -> int:
        """Zero for a small count."""
        return 0 if self.is_small(count) else (count + self.limit // 2) // self.limit * self.limit

    def count(self, count: int) -> str:
        return HIDDEN if self.is_small(count) else f"{self.rounded(count):,}"

    def part_of_whole(self, part: int, whole: int) -> str:
        if self.is_small(part, whole):
            return HIDDEN
        return words.part_of_whole(self.rounded(part), self.rounded(whole))
