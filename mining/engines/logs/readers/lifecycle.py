"""Joins the row that starts an activity to the row that completes it."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.event_log import Precision
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.words import counted, listed, quoted

START, COMPLETE, ABORT, OTHER = range(4)
# The standard and BPAF models of XES, and the words that people use for them.
_WORDS = {
    START: "start started starts starting begin began begun inprogress openrunning debut beginn "
    "openrunninginprogress",
    COMPLETE: "complete completed completes completion end ended finish finished stop stopped done closed "
    "closedcompleted closedcompletedsuccess unknown fin ende",
    ABORT: "ateabort piabort abort aborted abortactivity abortcase cancel cancelled canceled failed",
    OTHER: "schedule scheduled assign assigned reassign reassigned suspend suspended resume resumed withdraw "
    "withdrawn autoskip manualskip skip skipped planned ordered queued",
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_MAX_WORDS = 1000


def holds_transitions(column: pl.Series) -> bool:
    """Return whether a column of any name holds starts and completions, and only lifecycle words."""
    if any(key_of(text) not in _KIND_OF_WORD for text in column.head(20).drop_nulls()):
        return False
    kinds = {_KIND_OF_WORD.get(key_of(text)) for text in column.unique().drop_nulls().head(_MAX_WORDS)}
    return None not in kinds and {START, COMPLETE} <= kinds


def read_transitions(column: pl.Series, row_errors: RowErrors, notes: list[str]) -> pl.Series:
    """Return each row's kind of transition. A row that names none completes its activity."""
    kind_of = {
        text: _KIND_OF_WORD.get(key_of(text)) for text in column.unique().drop_nulls().head(_MAX_WORDS)
    }
    kinds = column.replace_strict(kind_of, default=None, return_dtype=pl.Int8)
    row_errors.add(
        column.is_not_null() & kinds.is_null(),
        lambda index: (
            f"{quoted(column[index])} in {quoted(column.name)} is not a step such as start or complete"
        ),
    )
    if others := sorted(text for text, kind in kind_of.items() if kind == OTHER):
        count = counted(int((kinds == OTHER).sum()), "row")
        notes.append(
            f"Left out {count} marked {listed(others)}: such a step neither starts nor ends an activity."
        )
    return kinds.fill_null(COMPLETE)


def pair_rows(rows: pl.DataFrame, row_errors: RowErrors, notes: list[str]) -> pl.DataFrame:
    """Turn rows with a `kind` and an `instance` into events. Within an instance: first in, first out."""
    kind = pl.col("kind")
    rows = rows.filter(kind != OTHER)
    if (rows["kind"] == COMPLETE).all():
        return rows
    whole = rows.filter(pl.col("end").is_not_null())
    rows, starts, ends = _paired(rows.filter(pl.col("end").is_null()))
    # An end with nothing open, in the hour that the clocks repeat, may belong to that hour's second pass.
    # One that is only a date may belong to the end of its day.
    is_early = (
        _alone(rows, ends)
        & ((rows["kind"] != START) & (rows["latest"] > rows["start"])).fill_null(False).to_numpy()
    )
    if is_early.any():
        moved = rows["latest"].zip_with(pl.Series(is_early), rows["start"])
        rows, starts, ends = _paired(rows.with_columns(first_pass="start", start=moved))
        times = rows["first_pass"].zip_with(pl.Series(_alone(rows, ends)), rows["start"])
        rows = rows.with_columns(start=times).drop("first_pass")
    opened, closed = rows[starts], rows[ends]
    paired = opened.with_columns(
        end=closed["start"],
        end_index=closed["index"],
        precision=opened["precision"]
        | (closed["precision"] & Precision.DATE_START.value) * Precision.DATE_END.value,
        result=closed["result"].fill_null(opened["result"]),
        resource=opened["resource"].fill_null(closed["resource"]),
    )
    alone = _without_reversed_pairs(rows.filter(_alone(rows, starts, ends)), row_errors)
    if unended := int((alone["kind"] == START).sum()):
        notes.append(f"Kept {counted(unended, 'start')} with no completion, with no end.")
    if aborted := int((closed["kind"] == ABORT).sum()):
        notes.append(f"Ended {counted(aborted, 'event')} at the time of an abort.")
    if unstarted := int((alone["kind"] == ABORT).sum()):
        notes.append(f"Left out {counted(unstarted, 'abort')} of activities that had not started.")
    alone = alone.filter(kind != ABORT).with_columns(is_open=kind == START)
    return pl.concat([whole, paired, alone], how="diagonal")


def _paired(rows: pl.DataFrame) -> tuple[pl.DataFrame, NDArray[np.int64], NDArray[np.int64]]:
    """Return the rows in order, and the positions of matching starts and ends."""
    group = ["case", "activity", "instance"]
    rows = rows.sort(*group, "start", "kind", "result", "resource")
    opens_group = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in group)
    groups = rows.select(opens_group.cum_sum().cast(pl.Int64) - 1).to_series().to_numpy()
    return rows, *_first_in_first_out(groups, (rows["kind"] == START).to_numpy())


def _alone(rows: pl.DataFrame, *taken: NDArray[np.int64]) -> NDArray[np.bool_]:
    is_alone = np.ones(rows.height, bool)
    is_alone[np.concatenate(taken)] = False
    return is_alone


def _first_in_first_out(
    groups: NDArray[np.int64], is_start: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the positions of matching starts and ends, among rows in order of group and time."""
    first = np.flatnonzero(np.diff(groups, prepend=-1))[groups]

    def so_far(values: NDArray[np.bool_]) -> NDArray[np.int64]:
        totals = np.cumsum(values)
        return totals - (totals - values)[first]

    # An end finds nothing open just when it takes its group's balance to a new low below zero. Each group
    # is set far below the last, so that one running minimum serves them all.
    floor = -2 * (len(groups) + 1) * groups
    balance = so_far(is_start) - so_far(~is_start) + floor
    lowest_before = np.minimum(np.roll(np.minimum.accumulate(balance), 1), floor)
    lowest_before[:1] = 0
    closes = ~is_start & (balance >= lowest_before)
    ends = np.flatnonzero(closes)
    earlier_starts: NDArray[np.int64] = (np.cumsum(is_start) - is_start)[first]
    return np.flatnonzero(is_start)[(earlier_starts + so_far(closes) - 1)[ends]], ends


def _without_reversed_pairs(alone: pl.DataFrame, row_errors: RowErrors) -> pl.DataFrame:
    """Reject each instance left with both a start and a completion: it was completed before it started."""
    if not alone["instance"].count():
        return alone
    kind = pl.col("kind")
    has_both = ((kind == START).any() & (kind == COMPLETE).any()).over("case", "activity", "instance")
    is_reversed = alone.select(has_both & pl.col("instance").is_not_null()).to_series()
    bad = np.zeros_like(row_errors.good)
    bad[alone["index"].filter(is_reversed).to_numpy()] = True
    row_errors.add(bad, "its activity instance is completed before it starts", is_reversal=True)
    return alone.filter(~is_reversed)
