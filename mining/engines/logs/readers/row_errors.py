"""Collects the rows of a table that cannot be read, each with its first cause."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.readers.refusals import MAX_LISTED_ROWS, BadRow, BadRows
from mining.engines.logs.readers.tables import Table
from mining.engines.words import quoted

Reason = str | Callable[[int], str]


class RowErrors:
    """The unreadable rows of a table, and why each is so."""

    def __init__(self, table: Table, *, keeps_reversed: bool = False) -> None:
        """With `keeps_reversed`, a row that ends before it starts is no error: the caller mends it."""
        self._table, self._keeps_reversed = table, keeps_reversed
        self._reasons: list[Reason] = [""]
        self._reversals: list[int] = []
        self._reason_of_row = np.zeros(table.frame.height, np.uint16)
        self.placeholders = np.zeros(table.frame.height, bool)  # Rows with one, whether left out or not.
        self.add(
            table.overlong, "it has more cells than the header; a cell that holds the separator needs quotes"
        )

    def add(self, bad: pl.Series | NDArray[np.bool_], reason: Reason, *, is_reversal: bool = False) -> None:
        """Mark the rows where `bad` is true. `reason` is text, or a function of a row's index."""
        if bad.any() and not (is_reversal and self._keeps_reversed):
            if is_reversal:
                self._reversals.append(len(self._reasons))
            mask = bad.fill_null(False).to_numpy() if isinstance(bad, pl.Series) else bad
            self._reason_of_row[mask & self.good] = len(self._reasons)
            self._reasons.append(reason)

    def take_over(self, part: "RowErrors", positions: NDArray[np.int64]) -> None:
        """Add the errors found in a part of the table, whose rows are at `positions`."""
        self.placeholders[positions[part.placeholders]] = True
        for is_reversal in (False, True) if part.count else ():
            bad = np.zeros(len(self._reason_of_row), bool)
            bad[positions[~part.good & (part.reversed == is_reversal)]] = True
            self.add(
                bad, lambda index: part._reason(int(positions.searchsorted(index))), is_reversal=is_reversal
            )

    @property
    def good(self) -> NDArray[np.bool_]:
        return self._reason_of_row == 0

    @property
    def reversed(self) -> NDArray[np.bool_]:
        """Return which rows end before they start."""
        return np.isin(self._reason_of_row, self._reversals)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self._reason_of_row))

    @property
    def listed(self) -> NDArray[np.int64]:
        """Return the indices of `first_rows`."""
        return np.flatnonzero(self._reason_of_row)[:MAX_LISTED_ROWS]

    def first_rows(self) -> list[BadRow]:
        rows = []
        for index in self.listed.tolist():
            text = self._reason(index)
            if self._table.files is not None:
                text += f" (in {quoted(self._table.files[index])})"
            rows.append(BadRow(self._table.rows[index], text))
        return rows

    def refuse_unless(self, skip_bad_rows: bool) -> None:
        if self.count and not skip_bad_rows:
            raise BadRows(self.first_rows(), self.count, self._table.row_word)

    def _reason(self, index: int) -> str:
        reason = self._reasons[self._reason_of_row[index]]
        return reason if isinstance(reason, str) else reason(index)
