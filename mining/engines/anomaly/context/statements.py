"""What can be said of the order of a case's events, each with a count from the reference log."""

from dataclasses import dataclass
from math import log

from mining.engines.anomaly.context.habits import MOST_REPEATS
from mining.engines.anomaly.context.reasons import Kind, Reason, of
from mining.engines.words import duration

# By its basis, each statement's kind, its title, its words and how much rarer it must be to be preferred:
# there are many ways to be next to something, so each of them is rare.
STATEMENTS: dict[str, tuple[Kind, str, str, float]] = {
    "rare": ("unexpected", "{a}, which is rare", "{a}{when}; {of} patients had it", 0),
    "both": ("unexpected", "{a} as well as {b}", "{a} as well as {b}; {of} patients with {b} had both", 1),
    "repeats": ("repeated", "{a} repeated", "{a} {times}; {of} patients with it had it that often", -0.5),
    "twice": (
        "repeated",
        "{a} repeated",
        "{a} more than once at the same time{when}; that happened {of} times",
        0,
    ),
    "first_before": (
        "order",
        "{a} before {b}",
        "{a} before {any}{b}; {of} patients with both had it first",
        0,
    ),
    "last_after": (
        "order",
        "{b} before {a}",
        "{a} after {last}{b}; {of} patients with both had it later",
        0.2,
    ),
    "begins": ("order", "Begins with {a}", "The record begins with {a}; {of} patients’ records do", 1),
    "ends": (
        "missing",
        "Nothing after {a}",
        "The record ends with {a}{when}; {of} patients with it had nothing later",
        0.5,
    ),
    "after": (
        "unexpected",
        "{a} straight after {b}",
        "{a} straight after {b}{when}; it followed {b} {of} times",
        2,
    ),
    "before": (
        "unexpected",
        "{a} straight before {b}",
        "{a} straight before {b}{when}; it led up to {b} {of} times",
        2,
    ),
    "with": (
        "unexpected",
        "{a} together with {b}",
        "{a} at the same time as {b}{when}; it came with {b} {of} times",
        2,
    ),
    "absent": ("missing", "No {a}", "No {a}; {of} patients had it", -1),
    "absent_despite": ("missing", "No {a}", "No {a}; {of} patients with {b} had it", -0.5),
    "not_first": (
        "missing",
        "No {a} before {b}",
        "No {a} before {b}; {of} patients with {b} had it first",
        0.5,
    ),
    "not_with": ("missing", "No {a} with {b}", "No {a} with {b}{when}; it came with {b} {of} times", 0),
    "not_after": (
        "missing",
        "No {a} after {b}",
        "No {a} straight after {b}{when}; it followed {b} {of} times",
        0.5,
    ),
    "not_before": (
        "missing",
        "No {a} before {b}",
        "No {a} straight before {b}{when}; it led up to {b} {of} times",
        0.5,
    ),
}
COUNT_THE_USUAL = {"absent", "absent_despite", "not_first", "not_with", "not_after", "not_before"}
NEED_THE_END = {"ends", "absent", "absent_despite", "last_after"}


@dataclass(frozen=True)
class Statement:
    basis: str
    count: int
    total: int
    activity: str
    events: tuple[int, ...]  # The first is where it happens.
    other: str = ""
    times: int | None = None

    @property
    def strength(self) -> float:
        odd = self.total - self.count if self.basis in COUNT_THE_USUAL else self.count
        # What most patients share explains nothing, whatever the networks suspect.
        return log((self.total + 1) / (odd + 0.5)) - STATEMENTS[self.basis][3] - 20 * (2 * odd > self.total)

    def worded(self, elapsed: int, other_is_repeated: bool) -> Reason:
        kind, title, text, _ = STATEMENTS[self.basis]
        times = {2: "twice", MOST_REPEATS: f"{MOST_REPEATS} times or more"}
        words = {
            "a": self.activity,
            "b": self.other,
            "of": of(self.count, self.total),
            "when": f", {duration(elapsed)} into the case" if elapsed else "",
            "times": times.get(self.times or 0, f"{self.times} times"),
            "any": "any " * other_is_repeated,
            "last": "the last " * other_is_repeated,
        }
        return Reason(
            kind=kind,
            activity=self.activity,
            events=tuple(map(int, self.events)),
            title=title.format(**words),
            text=text.format(**words),
            basis=self.basis,
            count=int(self.count),
            total=int(self.total),
            other=self.other,
            bound=self.times,
        )
