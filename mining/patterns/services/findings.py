"""Works out what the pages of a study of claims say about its findings."""

from collections.abc import Sequence

import numpy as np

from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.findings import Assessment
from mining.engines.patterns.sensitivity import across_windows, exposure_by_day, last_days
from mining.engines.patterns.sequences import Item, PatternSet
from mining.engines.patterns.study import MiningResult
from mining.engines.patterns.table import Columns
from mining.engines.progress import Progress
from mining.engines.words import counted
from mining.patterns import formatting
from mining.patterns.results.runs import ESTIMATE, FindingsSummary, finding_arrays
from mining.studies.results import Stored

_IN_THE_HEADLINE = 3


def summary_of(result: MiningResult, assessment: Assessment) -> FindingsSummary:
    cases = result.mining_input
    assert isinstance(cases, ClaimsInput)
    return FindingsSummary(
        design=cases.query.design,
        comparison=assessment.design,
        count=int(assessment.columns["finding"].sum()),
        obstacle=assessment.obstacle,
        never_stopped=len(assessment.never_stopped),
        last_days=last_days(cases.query),
    )


def arrays_of(
    result: MiningResult, assessment: Assessment, listed: PatternSet, columns: Columns, progress: Progress
) -> Stored:
    """Pack what explains each pattern, and each finding's other windows and exposure by day."""
    cases, comparison, items = result.mining_input, assessment.comparison, result.sequences.items
    assert isinstance(cases, ClaimsInput)
    rows = np.flatnonzero(columns["finding"][: len(listed)])
    patterns = listed.take(rows).rows()
    if not (comparison and patterns):
        return finding_arrays(assessment.explainers, {}, {})
    terms = [[items[item].term for item in pattern] for pattern in patterns]
    used = sorted({item for pattern in patterns for item in pattern})
    shares = exposure_by_day(comparison, [items[item].term for item in used])
    return finding_arrays(
        assessment.explainers,
        {"rows": rows, **across_windows(cases, comparison, terms, progress)},
        {"items": np.array(used), "shares": shares},
    )


def headline(
    assessment: Assessment, outcome: str, listed: PatternSet, columns: Columns, items: Sequence[Item]
) -> str:
    """Name the findings in a line, or return "" where the count of patterns says it all."""

    def with_ratio(row: int) -> str:
        kind = "adjusted_" if assessment.comparison and assessment.comparison.controls else ""
        value, low, high = (formatting.ratio(columns[kind + name][row]) for name in ESTIMATE)
        ratio = f"over {low}" if value == "∞" else f"{value} ({low}–{high})"
        return f"{formatting.codes_in_words(listed.items[row], items)}, odds ratio {ratio}" + (
            ", resting on the last few days" if columns["rests_on_last_days"][row] else ""
        )

    if assessment.obstacle:
        why = "the data give too few controls"
        why = "the rules did not finish on the controls" if assessment.stopped_by_rules else why
        return f"No finding can be made about “{outcome}”: {why}."
    if not assessment.comparison:
        return ""
    count, rows = int(columns["finding"].sum()), np.flatnonzero(columns["finding"][: len(listed)])
    if named := [with_ratio(row) for row in rows[:_IN_THE_HEADLINE].tolist()]:
        more = f"; and {count - len(named):,} more" * (count > len(named))
        return f"{counted(count, 'finding')} before “{outcome}”: {'; '.join(named)}{more}."
    count = len(assessment.never_stopped)
    unjudged = f" {counted(count, 'drug')} that hardly anyone stops could not be judged." * bool(count)
    if len(assessment.explainers):
        return (
            f"No finding among the patterns asked for. What is significant before “{outcome}” is "
            f"explained by {formatting.codes_in_words(assessment.explainers[0], items)} alone.{unjudged}"
        )
    return f"No finding before “{outcome}”: no pattern is statistically significant.{unjudged}"
