"""A pattern study's report. Its order follows from rounded counts alone."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.engines.stats.paired import paired_evidence
from mining.engines.stats.unpaired import unpaired_evidence
from mining.models.studies import Run
from mining.patterns.report.design import baseline_sections, check_sections
from mining.patterns.report.findings import COUNTS, estimate_of, findings_sections
from mining.patterns.report.methods import methods_section
from mining.patterns.report.odds import OddsRange, matched_estimate, odds_chart, odds_range
from mining.patterns.results.design import DesignResults
from mining.patterns.results.logs import LogResults
from mining.patterns.results.runs import MAIN_COUNT, Pattern, PatternResults
from mining.studies.sections import RANGES, Section

MAX_PATTERNS, MAX_DRAWN = 20, 10
_PAIRS = {
    "paired": COUNTS,
    "groups": {"in_group": "In the group", "in_rest": "In the rest"},
}


def pattern_sections(run: Run, disclosure: Disclosure) -> list[Section]:
    results = PatternResults(run)
    summary = results.summary
    steps = [[criterion, disclosure.count(remaining)] for criterion, remaining in summary.attrition]
    on_claims = results.noun == "patient"
    cohort = Section(
        "Cohort", [] if on_claims else [summary.question], header=["Criterion", "Remaining"], rows=steps
    )
    leading = [methods_section(results, disclosure), cohort] if on_claims else [cohort]
    if not all(map(disclosure.rounded, summary.sides)):
        return [*leading, Section("Patterns", ["The cohort is too small for any pattern to be shown."])]
    design = DesignResults.of(run)
    leading += baseline_sections(design, results.patient_count, disclosure)
    leading += [*findings_sections(results, disclosure), *check_sections(design, disclosure)]
    # A pattern that few have is itself a fact about them, so it is left out, not only its count.
    rows = np.flatnonzero(results.columns[MAIN_COUNT[results.design]] > disclosure.limit)
    section = (_frequent if results.design == "single" else _compared)(rows, results, disclosure)
    cut_short = [f"The search is incomplete. {summary.cut_short}"] if summary.cut_short else []
    facts = [("Patterns found", f"{summary.kept:,}"), *section.facts]
    return [*leading, replace(section, paragraphs=[*cut_short, *section.paragraphs], facts=facts)]


def _rounded(counts: NDArray[np.int64], disclosure: Disclosure) -> NDArray[np.int64]:
    return np.array([*map(disclosure.rounded, counts.tolist())], np.int64)


def _frequent(rows: NDArray[np.int64], results: PatternResults, disclosure: Disclosure) -> Section:
    supports = _rounded(results.columns["support"][rows], disclosure)
    order = np.lexsort((*results.codes[rows].T, -supports, ~results.is_finding[rows]))
    patterns = map(results.pattern, rows[order[:MAX_PATTERNS]].tolist())
    table = [[it.words, disclosure.part_of_whole(it.patients, results.patient_count)] for it in patterns]
    return Section("Patterns", header=["Pattern", "Have it"], rows=table)


def _compared(rows: NDArray[np.int64], results: PatternResults, disclosure: Disclosure) -> Section:
    summary, pair = results.summary, _PAIRS[results.design]
    counts = [_rounded(results.columns[name][rows], disclosure) for name in pair]
    if results.design == "paired":
        evidence = paired_evidence(counts[0], counts[1])
    else:
        group, rest = map(disclosure.rounded, summary.sides)
        evidence = unpaired_evidence(counts[0], counts[1], group, rest)
    order = np.lexsort(
        (*results.codes[rows].T, evidence.p, ~(evidence.odds_ratio > 1), ~results.is_finding[rows])
    )
    on_log = LogResults(results.run)
    is_matched = results.design == "groups" and on_log.is_matched
    table, drawn = [], dict[str, OddsRange]()
    for number, at in enumerate(order[:MAX_PATTERNS], 1):
        pattern = results.pattern(rows[at])
        name, exact = f"{number}. {pattern.words}", [pattern.figures[column] for column in pair]
        odds = odds_range(exact, summary.sides if results.design == "groups" else None, disclosure)
        ratio = odds.texts if odds else (HIDDEN, HIDDEN)
        adjusted = estimate_of(pattern, results, disclosure) if results.has_controls else ()
        adjusted = matched_estimate(pattern.figures, odds) if is_matched else adjusted
        if (leading := OddsRange.as_written(*adjusted) if adjusted else odds) and len(drawn) < MAX_DRAWN:
            drawn[name] = leading
        table.append([name, *map(disclosure.count, exact), *ratio, *adjusted, _standing(pattern)])
    facts = [("Statistically significant patterns (adjusted p under 0.05)", f"{summary.standing_out:,}")]
    if results.design == "groups":
        facts += zip(("Cases in the group", "In the rest"), map(disclosure.count, summary.sides), strict=True)
    if (placebo := summary.placebo) and placebo.sides[0]:
        facts.append(("Patterns standing out in the placebo run", f"{placebo.standing_out:,}"))
    paragraph = f"These patterns are hypotheses: an association does not show a cause. {RANGES}"
    charts = [odds_chart(drawn)] if drawn else []
    ratios = ["Odds ratio", "95% interval lies within"]
    if results.has_controls:
        ratios = ["Crude odds ratio", ratios[1], "Against controls", "95% interval"]
        charts = [replace(it, title=f"{it.title}, against controls") for it in charts]
    if is_matched:
        ratios = ["Crude odds ratio", ratios[1], "Matched odds ratio", "95% interval"]
        charts = [replace(it, title=f"{it.title}, within matched sets") for it in charts]
    header = ["Pattern", *pair.values(), *ratios, "Significant"]
    return Section("Patterns", [paragraph], facts, charts, header=header, rows=table)


def _standing(pattern: Pattern) -> str:
    if not pattern.stands_out:
        return "No"
    return "Yes, but a finding explains it" if pattern.explainer else "Yes"
