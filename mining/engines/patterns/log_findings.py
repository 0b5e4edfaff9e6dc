"""Picks the few patterns with which a log's result leads, and folds the others beneath them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.familywise import LEVEL
from mining.engines.patterns.on_logs.contrasts import Contrasts
from mining.engines.patterns.on_logs.frequent import choose_frequent
from mining.engines.patterns.on_logs.matched_sets import MatchedSets
from mining.engines.patterns.study import MiningResult
from mining.engines.patterns.table import Columns, build_pattern_table, format_patterns, measures

MAX_LEADING = 12


@dataclass(frozen=True, eq=False)
class LogFindings:
    """A log's patterns with their columns. All but `order` is in the order of the table."""

    result: MiningResult
    order: NDArray[np.int64]
    columns: Columns
    leading: list[int]  # The findings, and then the strongest other patterns that differ from them.
    folded_under: NDArray[np.int64]  # The row of a finding, or -1.

    def table(self) -> pl.DataFrame:
        names = [item.text for item in self.result.sequences.items]
        rows, which = np.unique(self.folded_under, return_inverse=True)
        texts = format_patterns(self.result.patterns.items[self.order[rows]], names)
        explained_by = texts.set(pl.Series(rows < 0), None).gather(which)
        return build_pattern_table(self.result, self.order, self.columns).with_columns(
            explained_by=explained_by
        )

    def leading_first(self) -> "LogFindings":
        others = np.delete(np.arange(len(self.order)), self.leading)
        rows = np.concatenate([np.array(self.leading, np.int64), others])
        columns = {name: column[rows] for name, column in self.columns.items()}
        folded_under = np.append(np.argsort(rows), -1)[self.folded_under[rows]]
        return LogFindings(
            self.result, self.order[rows], columns, list(range(len(self.leading))), folded_under
        )


def log_findings(result: MiningResult) -> LogFindings:
    query = result.mining_input.query
    order, columns = measures(result)
    if query.compares:
        return _compared(result, order, columns)
    leading: list[int] = []
    folded_under = np.full(len(order), -1)
    if query.task != "rare" and len(order):
        patterns = replace(result.patterns, members=None).take(order)
        assert isinstance(result.mining_input, EventLogInput)
        is_eligible = result.mining_input.orders_steps(patterns, result.sequences.items)
        leading, folded_under = choose_frequent(
            result.family, patterns, is_eligible, result.sequences, query.floor, LEVEL, MAX_LEADING
        )
    folded_under[leading] = -1
    return LogFindings(result, order, columns | _marks(len(order), leading), leading, folded_under)


def _compared(result: MiningResult, order: NDArray[np.int64], columns: Columns) -> LogFindings:
    mining_input = result.mining_input
    assert isinstance(mining_input, EventLogInput)
    sets = mining_input.matched_sets or _unmatched(mining_input)
    evidence = sets.evidence(result.patterns)
    names = {"adjusted_odds_ratio": "odds_ratio", "adjusted_ci_low": "ci_low", "adjusted_ci_high": "ci_high"}
    for adjusted, crude in names.items():
        columns[adjusted] = getattr(evidence, crude)[order] if mining_input.matched_sets else columns[crude]
    folded_under = np.full(len(order), -1)
    if not len(order):
        return LogFindings(result, order, columns | _marks(0, []), [], folded_under)
    z = ((result.patterns.case - evidence.expected) / np.sqrt(np.maximum(evidence.variance, 1e-9)))[order]
    rows = np.lexsort((result.patterns.lengths[order], -z))
    stands_out = (columns["p_adjusted"] < LEVEL) & (z > 0)
    in_family = result.family.rows_of(result.patterns)[order]
    contrasts = Contrasts(result.family, in_family, result.sequences.items, sets)
    # Any pattern could add by chance, so those of one length share the level.
    of_length = np.bincount(result.patterns.lengths)
    contrasts.extend(rows[stands_out[rows]], LEVEL / np.maximum(of_length, 2), MAX_LEADING)
    findings = list(contrasts.chosen)
    contrasts.extend(rows[(~stands_out & (z > 2))[rows]], np.full(len(of_length), LEVEL / 5), MAX_LEADING)
    folded_under[stands_out] = contrasts.nearest(np.flatnonzero(stands_out), findings)
    folded_under[findings] = -1
    return LogFindings(result, order, columns | _marks(len(order), findings), contrasts.chosen, folded_under)


def _unmatched(mining_input: EventLogInput) -> MatchedSets:
    if mining_input.in_group is None:
        return MatchedSets.of_windows(len(mining_input.patients))
    return MatchedSets(np.zeros(len(mining_input.patients), np.int64), mining_input.in_group)


def _marks(count: int, findings: list[int]) -> Columns:
    return {"finding": np.bincount(np.array(findings, np.int64), minlength=count)}
