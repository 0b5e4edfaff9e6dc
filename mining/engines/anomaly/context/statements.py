"""What can be said of the order of a case's events, each with a count from the reference log."""

from math import log
from typing import NamedTuple

from mining.engines.anomaly.context.habits import MOST_REPEATS
from mining.engines.anomaly.context.reasons import Kind, Reason, few_of, of
from mining.engines.words import duration


class Form(NamedTuple):
    kind: Kind
    title: str
    fact: str
    counts: str  # {few} is how many share the oddity, and {most} how many do not.
    # How much rarer it must be to be preferred. There are many ways to be next to something, so each is rare.
    handicap: float


FORMS = {
    "rare": Form("unexpected", "{a}, which is rare", "{a}{when}", "{few} patients had it", 0),
    "both": Form(
        "unexpected", "{a} as well as {b}", "{a} as well as {b}", "{few} patients with {b} had both", 1
    ),
    "repeats": Form("repeated", "{a} repeated", "{a} {times}", "{few} patients with it had it that often", 0),
    "at_once": Form(
        "repeated", "{a} repeated at once", "{a} {times} at once{when}", "that happened {few} times", 0
    ),
    "first_before": Form(
        "order", "{a} before {b}", "{a} before {any}{b}", "{few} patients with both had that order", 0
    ),
    "last_after": Form(
        "order", "{b} before {a}", "{a} after {last}{b}", "{few} patients with both had that order", 0.2
    ),
    "begins": Form("order", "Begins with {a}", "The record begins with {a}", "{few} patients’ records do", 1),
    "ends": Form(
        "missing",
        "Nothing after {a}",
        "The record ends with {a}{when}",
        "{few} patients with it had nothing later",
        0.5,
    ),
    "after": Form(
        "unexpected",
        "{a} straight after {b}",
        "{a} straight after {b}{when}",
        "it followed {b} {few} times",
        1.5,
    ),
    "again": Form(
        "repeated", "{a} repeated", "{a} twice in a row{when}", "it followed itself {few} times", 1
    ),
    "before": Form(
        "unexpected",
        "{b} straight after {a}",
        "{a} straight before {b}{when}",
        "it led up to {b} {few} times",
        1.5,
    ),
    "with": Form(
        "unexpected",
        "{a} together with {b}",
        "{a} at the same time as {b}{when}",
        "it came with {b} {few} times",
        2.5,
    ),
    "absent": Form("missing", "No {a}", "No {a}", "{most} patients had it", -1),
    "absent_despite": Form("missing", "No {a}", "No {a}", "{most} patients with {b} had it", -0.5),
    "not_first": Form(
        "missing", "No {a} before {b}", "No {a} before {b}", "{most} patients with {b} had it first", 0.5
    ),
    "not_with": Form(
        "missing", "No {a} with {b}", "No {a} with {b}{when}", "it came with {b} {most} times", 0
    ),
    "not_after": Form(
        "missing", "No {a} after {b}", "No {a} straight after {b}{when}", "it followed {b} {most} times", 0.5
    ),
    "not_before": Form(
        "missing",
        "No {a} before {b}",
        "No {a} straight before {b}{when}",
        "it led up to {b} {most} times",
        0.5,
    ),
}
_QUOTE_THE_OTHERS = {basis for basis, form in FORMS.items() if "{most}" in form.counts}
NEED_THE_END = {"ends", "absent", "absent_despite", "last_after"}


class Statement(NamedTuple):
    basis: str
    quoted: int
    total: int
    activity: str
    events: tuple[int, ...]  # The first is where it happens.
    other: str = ""
    times: int | None = None

    @property
    def odd_share(self) -> float:
        """Of the reference log, how much is as odd. Small counts are given the benefit of the doubt."""
        odd = self.total - self.quoted if self.basis in _QUOTE_THE_OTHERS else self.quoted
        return (odd + 0.5) / (self.total + 1)

    @property
    def strength(self) -> float:
        """What many patients share explains little, whatever the network suspects."""
        share = self.odd_share
        return -log(share) - FORMS[self.basis].handicap - 12 * share

    def worded(self, elapsed: int, other_is_repeated: bool) -> Reason:
        form = FORMS[self.basis]
        times = {2: "twice", MOST_REPEATS: f"{MOST_REPEATS} times or more"}
        words = {
            "a": self.activity,
            "b": self.other,
            "most": of(self.quoted, self.total),
            "few": few_of(self.quoted, self.total),
            "when": f", {duration(elapsed)} into the case" if elapsed else "",
            "times": times.get(self.times or 0, f"{self.times} times"),
            "any": "any " * other_is_repeated,
            "last": "the last " * other_is_repeated,
        }
        return Reason(
            kind=form.kind,
            activity=self.activity,
            events=self.events,
            title=form.title.format(**words),
            text=f"{form.fact}; {form.counts}".format(**words),
            basis=self.basis,
            count=self.quoted,
            total=self.total,
            other=self.other,
            bound=self.times,
        )
