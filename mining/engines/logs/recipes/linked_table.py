"""One table while its steps run: which rows happened, which case each has, and which cannot be read."""

import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.statuses import not_done, not_yet_done
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.times import without_blanks
from mining.engines.logs.recipes.cases import Cases
from mining.engines.logs.recipes.keys import as_keys, matching
from mining.engines.logs.recipes.recipe import Recipe, RowFilter, TableRecipe
from mining.engines.logs.recipes.row_counts import UNREADABLE, RowCounts
from mining.engines.words import counted, listed, quoted


class LinkedTable:
    """A table whose rows are filtered, and linked by key. Those in `by_patient` have only their patient."""

    def __init__(self, recipe: Recipe, name: str, table: Table, cases: Cases) -> None:
        self.wanted, self.table, self.cases = recipe.table(name), table, cases
        self.errors, self.counts = RowErrors(table), RowCounts(table.frame.height)
        self.notes: list[str] = []
        self.counts.leave_out(table.overlong, UNREADABLE)
        self._leave_out_unwanted()
        keys = cases.keys(case_keys(recipe, self.wanted, table))
        patients = table.frame[self.wanted.patient] if self.wanted.patient else None
        if name == recipe.case_table:
            cases.list_only(keys, pl.Series(self.counts.used) | table.overlong, patients)
        self.lists_cases = name == recipe.case_table
        self.case = cases.by_key(keys, adds_cases=bool(self.wanted.events))
        self.by_patient = pl.Series(np.zeros(len(keys), bool))
        if patients is not None and name != recipe.case_table and keys.has_nulls():
            self.by_patient = keys.is_null() & without_blanks(patients).is_not_null()
        if len(cases.left_out):
            is_left_out = matching(keys, pl.concat([cases.ids, cases.left_out])) >= len(cases)
            self.counts.leave_out(is_left_out, "whose case is left out")

    def _leave_out_unwanted(self) -> None:
        frame, status = self.table.frame, self.wanted.status
        if self.table.files is not None and self.table.files.dtype == pl.Enum and not self.table.roles:
            self._leave_out_repeats(self.table.files.to_physical())
        if status and (rows := self._not_done(frame[status]) & ~self.table.overlong).any():
            marks = frame[status].filter(rows).unique().sort().to_list()
            self.counts.leave_out(rows, f"marked as not done in {quoted(status)}")
            self.notes.append(
                f"Left out {counted(int(rows.sum()), 'row')} that {quoted(status)} marks as not done: "
                f"{listed(marks, 5)}. To keep such rows, choose no status column."
            )
        for rule in self.wanted.filters:
            reason = f"{'without' if rule.keep else 'with'} {listed(rule.values, 3)} in {quoted(rule.column)}"
            self.counts.leave_out(_matches(frame[rule.column], rule) != rule.keep, reason)

    def _not_done(self, status: pl.Series) -> pl.Series:
        values, steps = status.unique(), self.wanted.events
        rows = status.is_in(not_done(values))
        if (planned := not_yet_done(values)) and not any(status.name in step.activity for step in steps):
            is_planned = status.is_in(planned)
            if len(times := {step.start_clock or step.start for step in steps}) > 1:
                # With the times of several steps, as of a referral and its booking, a row has begun.
                filled = pl.DataFrame(
                    [without_blanks(self.table.frame[name]).is_not_null() for name in times]
                )
                is_planned &= filled.sum_horizontal() < 2
            rows |= is_planned
        return rows

    def _leave_out_repeats(self, files: pl.Series) -> None:
        """Count once the rows that two exports of a table share, where their periods overlap."""
        if files.min() != files.max():
            rows = pl.DataFrame({"file": files, "cells": self.table.frame.hash_rows()})
            is_repeat = rows.select(pl.col("file") > pl.min("file").over("cells")).to_series()
            self.counts.leave_out(is_repeat, "that an earlier file has too")
            if count := int(is_repeat.sum()):
                self.notes.append(f"Left out {counted(count, 'row')} that an earlier file has too.")


def case_keys(recipe: Recipe, wanted: TableRecipe, table: Table) -> pl.Series:
    """Return each row's key. A table of cases that has none tells them by patient, or row, and start."""
    frame = table.frame
    if wanted.case:
        return frame[wanted.case]
    if wanted.name != recipe.case_table:
        return pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    if not recipe.stay:
        raise Refusal(f"Choose the column of {quoted(wanted.name)} that tells one case from another.")
    who = as_keys(frame[wanted.patient]) if wanted.patient else "row " + table.rows.cast(pl.String)
    when = (pl.lit(frame[name]) for name in (recipe.stay.start, recipe.stay.start_clock) if name)
    keys = pl.select(pl.concat_str(pl.lit(who), *when, separator=" ", ignore_nulls=True)).to_series()
    return keys.set(who.is_null(), None)


def _matches(column: pl.Series, rule: RowFilter) -> pl.Series:
    values = {value.casefold() for value in rule.values}
    found = [value for value in column.unique().drop_nulls() if value.casefold() in values]
    return column.is_in(pl.Series(found, dtype=pl.String).implode()).fill_null("" in values)
