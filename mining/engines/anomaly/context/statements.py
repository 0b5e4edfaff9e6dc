"""Statements about the order of a case's events, each with a count from the reference log."""

from math import log
from typing import NamedTuple

from mining.engines.anomaly.context.cooccurrences import MAX_REPEATS
from mining.engines.anomaly.context.wording import few, few_of, of, sentences
from mining.engines.anomaly.reasons import CaseReason, Kind
from mining.engines.words import duration


class ReasonTemplate(NamedTuple):
    kind: Kind
    title: str
    fact: str
    # {few} and {few_of} are how many share the oddity, and {many} and {many_of} how many do not.
    counts: str
    # How much rarer it must be to be preferred. There are many ways to be next to something, so each is rare.
    penalty: float


TEMPLATES = {
    "rare": ReasonTemplate("unexpected", "{a}, which is rare", "{a}{when}", "{few_of} patients had it", 0),
    "both": ReasonTemplate(
        "unexpected", "{a} as well as {b}", "{a} as well as {b}", "{few_of} patients with {b} had both", 1
    ),
    "repeats": ReasonTemplate(
        "repeated", "{a} repeated", "{a} {times}", "{few_of} patients with it had it {or_more}", 0
    ),
    "at_once": ReasonTemplate(
        "repeated",
        "{a} repeated at once",
        "{a} {times} {at_once}{when}",
        "Of {total} occasions with {a}, {few} had it {or_more}",
        0,
    ),
    "first_before": ReasonTemplate(
        "order", "{a} before {b}", "{a} before {any}{b}", "{few_of} patients with both had {a} first", 0
    ),
    "last_after": ReasonTemplate(
        "order",
        "{b} before {a}",
        "{a} after {last}{b}",
        "{few_of} patients with both had it after {their_last}{b}",
        0.2,
    ),
    "begins": ReasonTemplate(
        "order", "Begins with {a}", "The record begins with {a}", "{few_of} patients’ records do", 1
    ),
    "ends": ReasonTemplate(
        "missing",
        "Nothing after {a}",
        "The record ends with {a}{when}",
        "It came last for {few_of} patients who had it",
        0.5,
    ),
    "after": ReasonTemplate(
        "unexpected",
        "{a} straight after {b}",
        "{a} straight after {b}{when}",
        "Of {total} occasions with {b}, {few} had {a} next",
        1.5,
    ),
    "again": ReasonTemplate(
        "repeated",
        "{a} repeated",
        "{a} twice in a row{when}",
        "Of {total} occasions with {a}, {few} had it again next",
        1,
    ),
    "before": ReasonTemplate(
        "unexpected",
        "{b} straight after {a}",
        "{a} straight before {b}{when}",
        "Of {total} occasions with {b}, {few} had {a} straight before",
        1.5,
    ),
    "with": ReasonTemplate(
        "unexpected",
        "{a} together with {b}",
        "{a} {same_time} as {b}{when}",
        "Of {total} occasions with {b}, {few} had {a} too",
        2.5,
    ),
    "absent": ReasonTemplate("missing", "No {a}", "No {a}", "{many_of} patients had it", -1),
    "absent_despite": ReasonTemplate(
        "missing", "No {a}", "No {a}", "{many_of} patients with {b} had {a}", -0.5
    ),
    "not_first": ReasonTemplate(
        "missing", "No {a} before {b}", "No {a} before {b}", "{many_of} patients with {b} had {a} first", 0.5
    ),
    "not_with": ReasonTemplate(
        "missing",
        "No {a} with {b}",
        "No {a} with {b}{when}",
        "Of {total} occasions with {b}, {many} had {a} too",
        0,
    ),
    "not_after": ReasonTemplate(
        "missing",
        "No {a} after {b}",
        "No {a} straight after {b}{when}",
        "Of {total} occasions with {b}, {many} had {a} next",
        0.5,
    ),
    "not_before": ReasonTemplate(
        "missing",
        "No {a} before {b}",
        "No {a} straight before {b}{when}",
        "Of {total} occasions with {b}, {many} had {a} straight before",
        0.5,
    ),
}
_QUOTE_THE_OTHERS = {basis for basis, template in TEMPLATES.items() if "{many" in template.counts}
NEED_THE_END = {"ends", "absent", "absent_despite", "last_after"}
COMMON_SHARE, COMMON_COUNT = 0.2, 10  # What so many share must not read as a fault.


class OrderStatement(NamedTuple):
    basis: str
    quoted: int
    total: int
    activity: str
    events: tuple[int, ...]  # The first is where it happens.
    other: str = ""
    times: int | None = None

    @property
    def odd_share(self) -> float:
        """Return the share of the reference log that is as odd, smoothed for small counts."""
        odd = self.total - self.quoted if self.basis in _QUOTE_THE_OTHERS else self.quoted
        return (odd + 0.5) / (self.total + 1)

    @property
    def strength(self) -> float:
        """Return how much it explains. What many patients share explains little."""
        share = self.odd_share
        return -log(share) - TEMPLATES[self.basis].penalty - 12 * share

    def as_reason(
        self, elapsed: int, other_is_repeated: bool, others_repeat_it: bool, is_date: bool
    ) -> CaseReason:
        """Word it. The other activity may be repeated in this case, and in those that are counted."""
        template = TEMPLATES[self.basis]
        times = {2: "twice", MAX_REPEATS: f"{MAX_REPEATS} times or more"}
        words = {
            "a": self.activity,
            "b": self.other,
            "total": f"{self.total:,}",
            "many": f"{self.quoted:,}",
            "many_of": of(self.quoted, self.total),
            "few": few(self.quoted, self.total),
            "few_of": few_of(self.quoted, self.total),
            "when": f", {duration(elapsed)} into the case" if elapsed else "",
            "times": times.get(self.times or 0, f"{self.times} times"),
            "or_more": "more than once" if self.times == 2 else f"{self.times} times or more",
            "at_once": "on one day" if is_date else "at once",
            "same_time": "on the same day" if is_date else "at the same time",
            "any": "any " * other_is_repeated,
            "last": "the last " * other_is_repeated,
            "their_last": "their last " * others_repeat_it,
        }
        counts = template.counts.format(**words)
        if self.odd_share >= max(COMMON_SHARE, COMMON_COUNT / (self.total + 1)):
            counts += ", so this alone is not unusual"
        return CaseReason(
            kind=template.kind,
            activity=self.activity,
            events=self.events,
            title=template.title.format(**words),
            text=sentences(template.fact.format(**words), counts),
            basis=self.basis,
            count=self.quoted,
            total=self.total,
            other=self.other,
            bound=self.times,
        )
