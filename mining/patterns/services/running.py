"""Computes a pattern study, and stores what its pages and exports need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.datasets.services.claims import load_claims
from mining.engines.logs.writing import escape_formulas
from mining.engines.patterns.asp.bundle import bundle_files, generated_asp, zipped
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.log_findings import LogFindings, log_findings
from mining.engines.patterns.mining_input import MiningInput
from mining.engines.patterns.sequences import Item, PatternSet
from mining.engines.patterns.study import MiningResult, find_patterns
from mining.engines.patterns.table import Columns, build_pattern_table, format_patterns, measures
from mining.engines.progress import Progress, part_of
from mining.engines.words import counted, percent
from mining.models.studies import Run
from mining.patterns import formatting
from mining.patterns.results.design import DesignResults
from mining.patterns.results.logs import stored_columns, with_findings
from mining.patterns.results.runs import (
    PatternResults,
    PatternSummary,
    PatternTiming,
    SearchSummary,
    calendar_arrays,
    item_arrays,
    member_arrays,
    result_arrays,
)
from mining.patterns.services import findings as claims_findings
from mining.patterns.services import questions
from mining.patterns.services.log_studies import LogStudy, log_input
from mining.patterns.services.sequences import save_by_patient
from mining.studies.results import Computed

MAX_LISTED = 10_000  # The export has them all.
TELLING_LENGTH = 3


class Asked(NamedTuple):
    question: str
    outcome: str  # Empty if times do not count from one.


def compute_on_claims(run: Run, parameters: ClaimsQuery, progress: Progress) -> Computed:
    progress(0, "Loading the claims")
    claims = load_claims(run.version)
    mining_input = ClaimsInput(claims, parameters)
    result = find_patterns(mining_input, part_of(progress, 0.1, 0.5))
    placebo = None
    if parameters.placebo and parameters.compares:
        try:
            placebo = find_patterns(
                ClaimsInput(claims, parameters, placebo=True),
                lambda share, stage: progress(0.5 + 0.4 * share, f"Placebo run: {stage.lower()}"),
            )
        except Refusal as refusal:
            result.notes.append(f"The placebo run did not finish. {refusal}")
    asked = Asked(questions.on_claims(mining_input), questions.outcome_of(mining_input))
    index_days = mining_input.cohort.index_day.tolist()
    design = DesignResults.computed(mining_input, result, lambda _, stage: progress(0.9, stage))
    return design.added_to(_results(run, asked, result, placebo, claims.patients, index_days, progress), run)


def compute_on_log(run: Run, parameters: LogStudy, progress: Progress) -> Computed:
    progress(0, "Loading the log")
    mining_input = log_input(run.version, parameters, with_text=run.free_text)
    outcome = questions.outcome_on_log(parameters) if mining_input.window else ""
    asked = Asked(questions.on_log(parameters, mining_input), outcome)
    result = find_patterns(mining_input, part_of(progress, 0.1, 0.85))
    progress(0.85, "Choosing the findings")
    on_log = log_findings(result).leading_first()
    computed = _results(run, asked, result, None, mining_input.log.case_ids, None, progress, on_log)
    outcome = "" if parameters.group_definition else questions.outcome_on_log(parameters)
    return with_findings(computed, run, on_log, outcome, names_patterns=not parameters.flagged_run)


def _results(
    run: Run,
    asked: Asked,
    result: MiningResult,
    placebo: MiningResult | None,
    pseudonyms: Sequence[str],
    index_days: Sequence[int] | None,
    progress: Progress,
    on_log: LogFindings | None = None,
) -> Computed:
    progress(0.9, "Saving the results")
    mining_input, sequences = result.mining_input, result.sequences
    order, columns = (on_log.order, stored_columns(on_log)) if on_log else measures(result, placebo)
    listed = result.patterns.take(order[:MAX_LISTED])
    items = formatting.distinctly_named(sequences.items)
    bundle = zipped(bundle_files(mining_input, result.rules, sequences, part_of(progress, 0.9, 1)))
    table = on_log.table() if on_log else build_pattern_table(result, order, columns)
    arrays = result_arrays(listed, columns, _csv(result, order, table, items), bundle)
    shows_matches = result.rules.route == "counts" or listed.members is None  # Else only clingo can tell.
    arrays |= item_arrays(sequences, listed) if shows_matches else member_arrays(listed)
    if calendar := mining_input.calendar_of(sequences):
        arrays |= calendar_arrays(calendar)
    if assessment := result.assessment:
        arrays |= claims_findings.arrays_of(result, assessment, listed, columns, part_of(progress, 0.92, 1))
    summary = PatternSummary(
        **dict(_search_summary(result, columns)),
        question=asked.question,
        outcome=asked.outcome,
        design=_design(mining_input),
        route=result.route,
        notes=result.notes,
        shows_matches=shows_matches,
        has_calendar=bool(calendar),
        items=[(item.text, item.label, item.generic) for item in items],
        timing=PatternTiming.model_validate(mining_input, from_attributes=True),
        asp=generated_asp(mining_input, result.rules),
        placebo=_search_summary(placebo, measures(placebo)[1]) if placebo else None,
        findings=claims_findings.summary_of(result, assessment) if assessment else None,
    )

    def save() -> None:
        PatternResults(run).save_all(arrays)
        save_by_patient(run, sequences, [pseudonyms[at] for at in mining_input.patients.tolist()], index_days)

    # Lists show the headline to raters in a blind round, who must not learn what gets flagged.
    is_secret = (
        mining_input.in_group is not None
        and isinstance(mining_input.query, LogStudy)
        and bool(mining_input.query.flagged_run)
    )
    named = assessment and claims_findings.headline(assessment, asked.outcome, listed, columns, items)
    headline = named or _headline(summary, listed, columns, None if is_secret else items)
    return Computed(summary, save, "Incomplete. " * bool(summary.cut_short) + headline)


def _design(mining_input: MiningInput) -> str:
    if not mining_input.query.compares:
        return "single"
    return "paired" if mining_input.in_group is None else "groups"


def _search_summary(result: MiningResult, columns: Columns) -> SearchSummary:
    sequences = result.sequences
    return SearchSummary(
        attrition=result.mining_input.attrition,
        sides=result.mining_input.sides,
        with_events=int(np.count_nonzero(np.diff(sequences.sequence >> 1, prepend=-1))),
        frequent=result.frequent,
        tested=len(result.family),
        kept=len(result.patterns),
        standing_out=int(formatting.stands_out(columns).sum()) if "p" in columns else None,
        cut_short=result.cut_short,
    )


def _csv(result: MiningResult, order: NDArray[np.int64], table: pl.DataFrame, items: Sequence[Item]) -> bytes:
    names = format_patterns(result.patterns.items[order], [formatting.in_words([item]) for item in items])
    return escape_formulas(table.with_columns(names=names)).write_csv(include_bom=True).encode()


def _headline(
    summary: PatternSummary, listed: PatternSet, columns: Columns, items: Sequence[Item] | None
) -> str:
    """Put the finding in a line. Without `items`, it names no pattern."""
    kept, standing_out = summary.kept, summary.standing_out
    patterns = counted(kept, "pattern") + (f" before “{summary.outcome}”" if summary.outcome else "")

    def named(title: str, row: int) -> str:
        return f" {title}: {formatting.codes_in_words(listed.items[row], items)}." if items else ""

    if not summary.attrition[-1][1]:
        text = "No patient is left in the cohort."
    elif not kept:
        text = "No pattern meets the settings."
    elif standing_out is None:
        # A single activity that every case has would say nothing.
        row = int(np.argmax(listed.lengths >= min(listed.lengths.max(), TELLING_LENGTH)))
        length = int(listed.lengths[row])
        title = f"The commonest{f' of {length} steps' * (length > 1)}, in {percent(columns['share'][row])}"
        text = f"{patterns}.{named(title, row)}"
    elif np.isnan(columns["p_adjusted"]).any():
        text = f"{patterns} so far, not adjusted for chance."
    elif standing_out:
        verb = "is" if standing_out == 1 else "are"
        strongest = named("The strongest", int(np.argmax(formatting.stands_out(columns)[: len(listed)])))
        text = f"{standing_out:,} of {patterns} {verb} statistically significant.{strongest}"
    else:
        text = f"{patterns}, and none is statistically significant."
    return text
