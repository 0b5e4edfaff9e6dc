"""The Table 1, subgroups and negative controls of a study of claims, as sections of its report or pages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from careweb.accounts.models import Member
from careweb.accounts.roles import Permission
from mining.engines.patterns.baseline import DIAGNOSES, DRUGS, PARTITIONS, Characteristic
from mining.engines.patterns.checks import NEGATIVE_CONTROL, Check, verdict
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.engines.words import percent
from mining.patterns import formatting
from mining.patterns.report.odds import NO_ESTIMATE, published_estimate
from mining.patterns.results.design import DesignResults
from mining.studies.sections import Section

_FIGURES = ["Cases", "Case window only", "Control window only", "Odds ratio", "95% interval"]


@dataclass(frozen=True)
class Unrounded(Disclosure):
    """What a page shows: exact counts, apart from those up to the limit."""

    @classmethod
    def to(cls, member: Member) -> "Unrounded":
        return cls(0) if member.can(Permission.SEE_IDENTITY) else cls()

    def count(self, count: int) -> str:
        return HIDDEN if self.is_small(count) else f"{count:,}"

    def rounded(self, count: int) -> int:
        return 0 if self.is_small(count) else count


def hidden_parts(parts: Sequence[int], disclosure: Disclosure) -> list[bool]:
    """Return which parts of a known whole to hide. Among exact counts, a lone small one is the remainder."""
    hidden = [disclosure.is_small(part) for part in parts]
    others = [(part, place) for place, part in enumerate(parts) if part > disclosure.limit]
    if isinstance(disclosure, Unrounded) and sum(hidden) == 1 and others:
        hidden[min(others)[1]] = True
    return hidden


def shown_baseline(
    rows: Sequence[Characteristic], total: int, disclosure: Disclosure
) -> Iterator[tuple[Characteristic, bool]]:
    """Yield the rows that may be named, each with whether its figures are hidden."""
    for group, grouped in groupby(rows, lambda row: row.group):
        own = list(grouped)
        if group in (DIAGNOSES, DRUGS):
            own = [row for row in own if disclosure.rounded(row.cases)]
            own.sort(key=lambda row: (-disclosure.rounded(row.cases), row.name))
        counts = [row for row in own if not row.quartiles]
        yield from ((row, disclosure.is_small(row.cases)) for row in own if row.quartiles)
        if group in PARTITIONS:
            yield from zip(counts, hidden_parts([row.cases for row in counts], disclosure), strict=True)
        else:
            yield from ((row, hidden_parts([row.cases, total - row.cases], disclosure)[0]) for row in counts)


def baseline_sections(design: DesignResults, total: int, disclosure: Disclosure) -> list[Section]:
    def figure(row: Characteristic) -> str:
        if row.quartiles:
            return "{1:g} ({0:g}–{2:g})".format(*row.quartiles)
        if isinstance(disclosure, Unrounded):
            return f"{row.cases:,} ({percent(row.cases / total)})"
        return disclosure.part_of_whole(row.cases, total).replace(f" of {disclosure.count(total)}", "")

    if not design.baseline or disclosure.is_small(total):
        return []
    rows = [
        [
            row.group,
            row.name + ": median (quartiles)" * bool(row.quartiles),
            HIDDEN if hidden else figure(row),
        ]
        for row, hidden in shown_baseline(design.baseline, total, disclosure)
    ]
    header = ["Characteristic", "Of the cases", f"N = {disclosure.count(total)}"]
    return [Section("Table 1: the cases on their index dates", header=header, rows=_without_repeats(rows))]


def shown_checks(checks: Sequence[Check], disclosure: Disclosure) -> Iterator[tuple[Check, bool]]:
    """Yield each check with whether a page hides its figures. A report hides figure by figure."""
    for (_, group), grouped in groupby(sorted(checks, key=lambda it: it.pattern), lambda it: it[:2]):
        own, hidden = list(grouped), []
        if isinstance(disclosure, Unrounded) and group != NEGATIVE_CONTROL:
            columns = zip(*((it.cases, it.case_only, it.control_only) for it in own), strict=True)
            hidden = [hidden_parts(column, disclosure) for column in columns]
        yield from ((it, any(column[place] for column in hidden)) for place, it in enumerate(own))


def check_sections(design: DesignResults, disclosure: Disclosure) -> list[Section]:
    is_page = isinstance(disclosure, Unrounded)
    checks = [it for it in design.checks if is_page or design.patterns[it.pattern][1] > disclosure.limit]
    shown = list(shown_checks(checks, disclosure))
    if not is_page:  # The order of the findings follows from exact counts.
        shown.sort(key=lambda pair: design.patterns[pair[0].pattern][0])

    def row(it: Check, hidden: bool, last: str) -> list[str]:
        figures = (
            [HIDDEN] * len(_FIGURES) if hidden else _figures(it, design, None if is_page else disclosure)
        )
        return [design.patterns[it.pattern][0], it.name, *figures, last]

    sections, what = [], "Finding" if design.are_findings else "Pattern"
    if rows := [row(it, False, _in_words(it)) for it, _ in shown if it.group == NEGATIVE_CONTROL]:
        about = (
            f"The {'findings' if design.are_findings else 'strongest patterns'} were estimated in the same "
            "way before diagnoses that they should not cause, made in any setting."
        )
        header = [what, "Negative control", *_FIGURES, "Association"]
        sections.append(
            Section("Negative controls", [verdict(checks), about], header=header, rows=_without_repeats(rows))
        )
    rows = []
    for _, grouped in groupby((it for it in shown if it[0].group != NEGATIVE_CONTROL), lambda it: it[0][:2]):
        rows += [
            row(it, hidden, "" if place else formatting.p_value(it.p_difference))
            for place, (it, hidden) in enumerate(grouped)
        ]
    if rows:
        about = (
            "Each finding is estimated again within each subgroup. Judge a difference by its own p, which is "
            "not adjusted for the number of comparisons, and not by which intervals exclude 1."
            + " The windows’ counts are of the cases that have controls."
            * design.has_controls
        )
        header = [what, "Subgroup", *_FIGURES, "p for a difference"]
        sections.append(Section("Subgroups", [about], header=header, rows=_without_repeats(rows)))
    return sections


def _figures(check: Check, design: DesignResults, disclosure: Disclosure | None) -> list[str]:
    counts, estimate = (check.case_only, check.control_only), (check.odds_ratio, check.ci_low, check.ci_high)
    if disclosure:
        written = published_estimate(counts, estimate, disclosure, has_controls=design.has_controls)
        return [*map(disclosure.count, (check.cases, *counts)), *written]
    ratio, low, high = map(formatting.ratio, estimate)
    return [
        *(f"{it:,}" for it in (check.cases, *counts)),
        ratio,
        low if low == NO_ESTIMATE else f"{low}–{high}",
    ]


def _in_words(check: Check) -> str:
    if check.excludes_one:
        return "Yes: raised" if check.ci_low > 1 else "Yes: lowered"
    return "None shown" if check.is_telling else "Too few to tell"


def _without_repeats(rows: Sequence[list[str]]) -> list[list[str]]:
    """Leave the first cell empty where it is that of the row above."""
    return [["" if at and row[0] == rows[at - 1][0] else row[0], *row[1:]] for at, row in enumerate(rows)]
