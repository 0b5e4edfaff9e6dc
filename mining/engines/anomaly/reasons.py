"""A reason why a case is unusual."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple

Kind = Literal[
    "unexpected", "missing", "repeated", "order", "early", "late", "duration", "result", "resource"
]


class Condition(NamedTuple):
    """One thing that similar patients have in common."""

    about: Literal["attribute", "calendar", "result", "step"]
    name: str  # Of the attribute or the activity.
    text: str


@dataclass(frozen=True)
class CaseReason:
    kind: Kind
    activity: str
    events: tuple[int, ...]  # Places in the case. For what is missing, the events around the spot.
    title: str  # What it shares with like reasons of other cases: "No Consent".
    text: str  # The fact and the counts behind it. It holds no date and no identifier.
    # The text quotes `count` of `total` in the reference log; `basis` says what was counted.
    basis: str
    count: int
    total: int
    other: str = ""  # The activity that the count is about, if there is a second one.
    bound: float | None = None  # The limit that the count is about: seconds, a result, or a number of times.
    surprise: float = 0  # Its evidence in the score, as a natural logarithm: 7 is one in a thousand.
    # Who the similar patients are. Unlike the text, this can tell an attribute or the time of day.
    similar: tuple[Condition, ...] = ()

    @property
    def key(self) -> str:
        """Return a hash that is the same for one kind of deviation in every case, run and log."""
        return blake2b(f"{self.kind} {self.title}".encode(), digest_size=16).hexdigest()
