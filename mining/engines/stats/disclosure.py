"""Counts that may be published: none so small as to point at a patient, and none exact.

Hiding small counts is not enough, since one is the difference of two large ones: a total and its other parts,
or the same figure for a slightly smaller cohort. So a count is rounded too.

An exact share or ratio would undo the rounding, and one worked out from rounded counts would be wrong. So it
is given for all counts that round alike: as one figure where they agree, and otherwise as their range.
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
        """Return the rounded count, for putting counts in order. A small count gives zero."""
        return 0 if self.is_small(count) else (count + self.limit // 2) // self.limit * self.limit

    def bounds(self, count: int) -> tuple[int, int]:
        """Return the lowest and highest count that is published as this one is."""
        if count <= self.limit:
            return (1, self.limit) if count else (0, 0)
        lowest = self.rounded(count) - self.limit // 2
        return max(lowest, self.limit + 1), lowest + self.limit - 1

    def count(self, count: int) -> str:
        """Return the count as published. One that would round to the limit, and so look small, is a range."""
        if self.is_small(count):
            return HIDDEN
        if self.rounded(count) == self.limit:
            return span(*(f"{it:,}" for it in self.bounds(count)))
        return f"{self.rounded(count):,}"

    def bar(self, count: int) -> float | None:
        """Return the length of the count's bar in a chart. None and few look the same."""
        if count <= self.limit:
            return None
        return sum(self.bounds(count)) / 2 if self.rounded(count) == self.limit else self.rounded(count)

    def part_of_whole(self, part: int, whole: int) -> str:
        """Format a part of a whole, as in "50 of 1,050 (4–5%)"."""
        if self.is_small(part, whole):
            return HIDDEN
        if not whole:
            return "0 of 0"
        (part_low, part_high), (whole_low, whole_high) = self.bounds(part), self.bounds(whole)
        share = percent_span(part_low / whole_high, min(1, part_high / whole_low))
        return f"{self.count(part)} of {self.count(whole)} ({share})"


def span(low: str, high: str) -> str:
    """Format a range, as in "4–5%", or one figure if both ends are the same."""
    return low if low == high else f"{low.removesuffix('%')}–{high}"


def percent_span(low: float, high: float) -> str:
    """Format a range of shares, in whole percentages unless they agree on more or are near none or all."""
    if words.percent(low) == words.percent(high):
        return words.percent(low)
    return span(*(f"{it:.0%}" if 0.01 <= it <= 0.99 else words.percent(it) for it in (low, high)))
