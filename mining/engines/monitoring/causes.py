"""The cause of an alert."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal

CauseSource = Literal["detector", "departure", "limit", "overdue", "series", "silence"]
OVERDUE = " overdue"  # After its activity, this makes the title of an overdue step.


@dataclass(frozen=True)
class Cause:
    source: CauseSource
    title: str  # The same for like causes in other cases.
    text: str  # It holds no date and no identifier.
    anchor: int  # The start of the event that it concerns, or that began the wait.
    since: int  # When it came to hold.
    events: tuple[int, ...]  # Places in the case.
    of_order: bool = False  # The detector's doubt about an event's place, which a pathway may state better.
    outcome: str = ""  # How a missed time limit or an overdue step ended.

    @property
    def key(self) -> str:
        """Return a hash that stays the same for as long as the cause holds, however the case grows."""
        return blake2b(f"{self.source} {self.title} {self.anchor}".encode(), digest_size=16).hexdigest()
