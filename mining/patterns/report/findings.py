"""The findings of a study of claims, in its report."""

from collections.abc import Mapping, Sequence

from mining.engines.stats.disclosure import Disclosure
from mining.engines.words import counted
from mining.patterns.report.odds import NO_ESTIMATE, published_estimate
from mining.patterns.results.runs import Pattern, PatternResults
from mining.studies.sections import Section

COUNTS = {"case_only": "Case window only", "control_only": "Control window only"}
_P_LEVELS = (0.001, 0.01, 0.05)


def estimate_of(pattern: Pattern, results: PatternResults, disclosure: Disclosure) -> tuple[str, str]:
    counts = [pattern.figures[name] for name in COUNTS]
    if not results.has_controls:
        return published_estimate(counts, pattern.estimate, disclosure, has_controls=False)
    estimate = [pattern.figures[f"adjusted_{name}"] for name in ("odds_ratio", "ci_low", "ci_high")]
    return published_estimate(counts, estimate, disclosure, has_controls=True)


def findings_sections(results: PatternResults, disclosure: Disclosure) -> list[Section]:
    if not (summary := results.summary.findings):
        return []
    if summary.obstacle:
        return [
            Section(
                "Findings", ["No finding can be made: the cases could not be compared with enough controls."]
            )
        ]
    # A pattern that few have is itself a fact about them, and their order would tell of exact counts.
    findings = [it for it in results.findings if it.patients > disclosure.limit]
    findings.sort(key=lambda it: (-disclosure.rounded(it.patients), it.words))
    paragraphs = (
        [] if summary.count else ["There is no finding: no pattern is significant and adds to its parts."]
    )
    if summary.never_stopped:
        drugs = counted(summary.never_stopped, "drug")
        paragraphs.append(f"The design cannot judge {drugs} that hardly anyone stops, even if harmful.")
    if len(findings) < summary.count:
        paragraphs.append("Findings that rest on too few patients to be published are left out.")
    if not findings:
        return [Section("Findings", paragraphs)]
    rows = [
        [
            it.words,
            *(disclosure.count(it.figures[name]) for name in COUNTS),
            *estimate_of(it, results, disclosure),
            next(f"<{level}" for level in _P_LEVELS if it.figures["p_adjusted"] < level),
            "Yes" if it.figures["rests_on_last_days"] else "No",
        ]
        for it in findings
    ]
    ratio = "Odds ratio against controls" if results.has_controls else "Odds ratio"
    last_days = f"Rests on the last {summary.last_days} days"
    paragraphs.append(
        "These are hypotheses: an association does not show a cause. A drug that is given for the outcome’s "
        "first symptoms, or for an illness that brings it on, looks the same as a harmful one."
    )
    header = ["Finding", *COUNTS.values(), ratio, "95% interval", "Adjusted p", last_days]
    return [
        Section("Findings", paragraphs, header=header, rows=rows),
        *_windows(findings, results, disclosure),
    ]


def _windows(findings: Sequence[Pattern], results: PatternResults, disclosure: Disclosure) -> list[Section]:
    def written(cell: Mapping[str, float] | None) -> str:
        if not cell:
            return NO_ESTIMATE
        counts, estimate = (
            [int(cell[name]) for name in COUNTS],
            [cell[it] for it in ("odds_ratio", "low", "high")],
        )
        ratio, interval = published_estimate(counts, estimate, disclosure, has_controls=results.has_controls)
        return f"{ratio} ({interval})" if interval[0].isdigit() else ratio

    rows, lags = [], list[float]()
    for finding in findings:
        cells = {(it["window"], it["lag"]): it for it in results.across_windows(finding)}
        windows, lags = (sorted({key[place] for key in cells}) for place in (0, 1))
        rows += [
            [
                "" if at else finding.words,
                f"{days:,} days",
                *(written(cells.get((days, lag))) for lag in lags),
            ]
            for at, days in enumerate(windows)
        ]
    header = ["Finding", "Window", *(f"Lag of {lag:,} days" if lag else "No lag" for lag in lags)]
    about = "Odds ratios with their 95% intervals. A lag leaves out the days just before the outcome."
    return [Section("Findings in other windows", [about], header=header, rows=rows)] if rows else []
