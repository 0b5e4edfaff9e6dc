from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mining.charts.patterns import forest_plot
from mining.engines.patterns.parameters import ROUTES
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.studies import Run
from mining.reports.sections import Reporter, Section
from mining.services.patterns.results import Pattern, StoredResults

MOST_PATTERNS = 20
_HEADERS = {"paired": ["Case window only", "Control window only"], "groups": ["In the group", "In the rest"]}


def _sections(run: Run, disclosure: Disclosure) -> list[Section]:
    results = StoredResults(run)
    summary = results.summary
    cohort = Section(
        "Cohort", header=["Criterion", "Remaining"], rows=_attrition(summary["attrition"], disclosure)
    )
    if disclosure.is_small(*summary["sides"]) or not any(summary["sides"]):
        return [cohort, Section("Patterns", ["The cohort is too small for any pattern to be shown."])]
    # A pattern that few have is itself a fact about them, so it is left out, not only its count.
    patterns = [p for p in results.strongest(10 * MOST_PATTERNS) if not disclosure.is_small(p.patients)]
    patterns = patterns[:MOST_PATTERNS]
    facts = [
        ("Patterns kept", f"{summary['kept']:,}"),
        ("Plain frequent patterns", f"{summary['frequent']:,}"),
    ]
    facts.append(("Route", ROUTES[summary["route"]]))
    paragraphs = [f"The search is incomplete. {summary['cut_short']}"] if summary["cut_short"] else []
    if results.design == "single":
        rows = [[p.words, _share(p.patients, summary["attrition"], disclosure)] for p in patterns]
        return [cohort, Section("Patterns", paragraphs, facts, header=["Pattern", "Have it"], rows=rows)]
    facts.append(("Standing out (adjusted p under 0.05)", f"{summary['standing_out']:,}"))
    if placebo := summary["placebo"]:
        facts.append(("Standing out in the placebo run", f"{placebo['standing_out']:,}"))
    paragraphs.append("These patterns are hypotheses: an association does not show a cause.")
    whole = [pattern for pattern in patterns if not _has_small_counts(pattern, results, disclosure)]
    # The order goes by p, so it would hint at what is hidden.
    partial = sorted(
        (pattern for pattern in patterns if pattern not in whole), key=lambda pattern: pattern.words
    )
    whole = [replace(pattern, number=number) for number, pattern in enumerate(whole, 1)]
    rows = [
        [
            p.words,
            *(f"{count:,}" for count in _pair(p)),
            f"{p.shown['odds_ratio']} ({p.shown['interval']})",
            p.shown["p_adjusted"],
        ]
        for p in whole
    ] + [[pattern.words, *[HIDDEN] * 4] for pattern in partial]
    header = ["Pattern", *_HEADERS[results.design], "Odds ratio (95% interval)", "Adjusted p"]
    charts = [forest_plot(whole[:10], with_placebo=False)] if whole else []
    return [cohort, Section("Patterns", paragraphs, facts, charts, header=header, rows=rows)]


def _pair(pattern: Pattern) -> list[int]:
    names = ("case_only", "control_only", "in_group", "in_rest")
    return [pattern.figures[name] for name in names if name in pattern.figures]


def _has_small_counts(pattern: Pattern, results: StoredResults, disclosure: Disclosure) -> bool:
    (case, control), (cases, controls) = _pair(pattern), results.summary["sides"]
    rests = [cases - case - control] if results.design == "paired" else [cases - case, controls - control]
    return disclosure.is_small(case, control, *rests)


def _share(count: int, attrition: Sequence[Any], disclosure: Disclosure) -> str:
    """The cohort's size is given with it only if the attrition table shows that too."""
    size = attrition[-1][1]
    if _attrition(attrition, disclosure)[-1][1] == HIDDEN:
        return HIDDEN if disclosure.hides(count, size) else f"{count:,}"
    return disclosure.part_of_whole(count, size)


def _attrition(steps: Sequence[Any], disclosure: Disclosure) -> list[list[str]]:
    """A step is hidden if it, or its distance from the last one shown, is small."""
    rows, last = [], steps[0][1]
    for criterion, remaining in steps:
        hidden = disclosure.hides(remaining, last)
        rows.append([criterion, HIDDEN if hidden else f"{remaining:,}"])
        last = last if hidden else remaining
    return rows


REPORTERS: dict[str, Reporter] = {"patterns": _sections, "log_patterns": _sections}
