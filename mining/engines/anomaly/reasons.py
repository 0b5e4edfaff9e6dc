"""A reason why a case is unusual."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple

MAX_REASONS = 3  # Of one case.

Kind = Literal[
    "unexpected", "missing", "repeated", "order", "early", "late", "duration", "result", "resource"
]

# What a key is hashed from: by what was counted, or else by kind. These are never shown and never reworded,
# since acceptances, cohorts and API clients store keys. Reasons that mean the same are spelled the same.
_KEY_BY_BASIS = {
    "rare": "{a}, which is rare",
    "both": "{a} as well as {b}",
    "at_once": "{a} repeated at once",
    "last_after": "{b} before {a}",
    "begins": "Begins with {a}",
    "ends": "Nothing after {a}",
    "after": "{a} straight after {b}",
    "before": "{b} straight after {a}",
    "with": "{a} together with {b}",
    "not_first": "No {a} before {b}",
    "not_before": "No {a} before {b}",
    "not_with": "No {a} with {b}",
    "not_after": "No {a} after {b}",
    "gap": "Gap in {a}",
}
_KEY_BY_KIND = {
    "unexpected": "{a} not expected",
    "missing": "No {a}",
    "repeated": "{a} repeated",
    "order": "{a} before {b}",
    "early": "{a} early",
    "late": "{a} late",
    "duration": "{a} of unusual length",
    "result": "{a} with an unusual result",
    "resource": "{a} by an unusual resource",
}


def key_of(kind: Kind, activity: str, other: str, basis: str = "", direction: str = "") -> str:
    """Return a hash that is the same for one kind of deviation in every case, run and log."""
    if basis in _KEY_BY_BASIS:
        spelling = _KEY_BY_BASIS[basis]
    elif direction:
        spelling = "{a} unusually " + direction
    elif basis == "apart":
        spelling = "{a} apart from {b}" if other else "{a} on its own"
    elif kind == "missing" and (basis in ("repeats", "count") or other == activity):
        spelling = "{a} not repeated"
    else:
        spelling = _KEY_BY_KIND[kind]
    return blake2b(f"{kind} {spelling.format(a=activity, b=other)}".encode(), digest_size=16).hexdigest()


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
    direction: str = ""  # "high" or "low" for a number, and "long" or "short" for a duration.

    @property
    def key(self) -> str:
        return key_of(self.kind, self.activity, self.other, self.basis, self.direction)
