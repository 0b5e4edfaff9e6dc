"""Tabulates a study's patterns with their counts and evidence, strongest first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.sensitivity import FIGURES, across_windows
from mining.engines.patterns.sequences import PatternSet
from mining.engines.patterns.study import MiningResult
from mining.engines.stats.paired import paired_evidence
from mining.engines.stats.unpaired import unpaired_evidence

Columns = dict[str, NDArray[Any]]
_AS_WRITTEN = {"low": "ci_low", "high": "ci_high"}


def measures(result: MiningResult, placebo: MiningResult | None = None) -> tuple[NDArray[np.int64], Columns]:
    """Return the order of the patterns, and the columns in that order."""
    patterns = result.patterns
    columns = _counts_and_evidence(result, patterns)
    assessment = result.assessment
    if result.p_adjusted is None:
        order = np.argsort(-patterns.case, kind="stable")
    elif assessment and assessment.comparison and assessment.comparison.controls:
        columns["p_adjusted"] = result.p_adjusted
        order = np.lexsort((-patterns.case, -assessment.z, -assessment.columns["finding"]))
    else:
        # Chance can put an estimate from draws just under the exact p of the pattern alone.
        columns["p_adjusted"] = np.maximum(result.p_adjusted, columns["p"])
        order = np.lexsort((-patterns.case, columns["p"], ~(columns["odds_ratio"] > 1)))
    if placebo:
        columns |= _placebo_measures(result, placebo)
    if assessment:
        columns |= assessment.columns
    return order, {name: column[order] for name, column in columns.items()}


def _placebo_measures(result: MiningResult, placebo: MiningResult) -> Columns:
    """Return the placebo run's columns for each reported pattern; NaN if too few had it to be tested."""
    number = {item.term: number for number, item in enumerate(placebo.sequences.items)}
    # An item that the placebo run never met takes a number that none of its patterns has.
    renumbered = np.array([*(number.get(item.term, len(number)) for item in result.sequences.items), -1])
    rows = placebo.family.rows_of(PatternSet(renumbered[result.patterns.items], result.patterns.counts))
    columns = _counts_and_evidence(placebo, placebo.family)
    return {f"placebo_{name}": np.append(column, np.nan)[rows] for name, column in columns.items()}


def format_patterns(patterns: NDArray[np.int32], names: Sequence[str]) -> pl.Series:
    """Return each pattern as text, as in "N03AG01/438/generic > N03AX14/1023/brand"."""
    lookup = pl.Series([*names, None], dtype=pl.String)
    places = pl.DataFrame({str(place): lookup.gather(items) for place, items in enumerate(patterns.T)})
    return places.select(pattern=pl.concat_str(pl.all(), separator=" > ", ignore_nulls=True)).to_series()


def pattern_table(
    result: MiningResult, placebo: MiningResult | None = None, *, with_labels: bool = False
) -> pl.DataFrame:
    order, columns = measures(result, placebo)
    table = build_pattern_table(result, order, columns)
    if not with_labels:
        return table
    labels = [item.label for item in result.sequences.items]
    return table.with_columns(label=format_patterns(result.patterns.items[order], labels))


def build_pattern_table(result: MiningResult, order: NDArray[np.int64], columns: Columns) -> pl.DataFrame:
    names = [item.text for item in result.sequences.items]
    table = pl.DataFrame(
        {"pattern": format_patterns(result.patterns.items[order], names), **columns}
    ).fill_nan(None)
    if result.assessment:
        texts = format_patterns(result.assessment.explainers, names).extend_constant(None, 1)
        table = table.with_columns(explained_by=texts.gather(columns["explained_by"]))
    return table.with_columns(pl.col("^placebo_(.*_only|both|neither)$").cast(pl.Int64))


def windows_table(result: MiningResult) -> pl.DataFrame:
    """Return a row for each finding of a study of claims, in each window and lag."""
    cases, assessment, items = result.mining_input, result.assessment, result.sequences.items
    if assessment and assessment.comparison and isinstance(cases, ClaimsInput):
        order, ordered = measures(result)
        chosen = result.patterns.take(order[ordered["finding"] > 0])
        terms = [[items[item].term for item in pattern] for pattern in chosen.rows()]
        if found := across_windows(cases, assessment.comparison, terms):
            row, setting = np.indices(found["case_only"].shape).reshape(2, -1)
            table = {name: it[row, setting] if it.ndim > 1 else it[setting] for name, it in found.items()}
            texts = format_patterns(chosen.items[row], [item.text for item in items])
            return pl.DataFrame({"pattern": texts, **table}).rename(_AS_WRITTEN).fill_nan(None)
    return pl.DataFrame(schema=["pattern", "window", "lag", *(_AS_WRITTEN.get(it, it) for it in FIGURES)])


def _counts_and_evidence(result: MiningResult, patterns: PatternSet) -> Columns:
    mining_input = result.mining_input
    case, control = mining_input.sides
    if not mining_input.query.compares:
        return {"support": patterns.case, "share": patterns.case / max(case, 1)}
    if mining_input.in_group is not None:
        counts = {
            "in_group": patterns.case,
            "in_rest": patterns.control,
            "group_share": patterns.case / case,
            "rest_share": patterns.control / control,
        }
        return counts | unpaired_evidence(patterns.case, patterns.control, case, control)._asdict()
    case_only, control_only = patterns.case - patterns.both, patterns.control - patterns.both
    neither = case - case_only - control_only - patterns.both
    counts = {"case_only": case_only, "control_only": control_only, "both": patterns.both, "neither": neither}
    return counts | paired_evidence(case_only, control_only)._asdict()
