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

    def __init__(self, table: Table) -> None:
        self._table = table
        self._reasons: list[Reason] = [""]
        self._reversals: list[int] = []
        self._reason_of_row = np.zeros(table.frame.height, np.uint8)
        self.placeholders = np.zeros(table.frame.height, bool)  # Rows with one, whether left out or not.
        self.add(
            table.overlong, "it has more cells than the header; a cell that holds the separator needs quotes"
        )

    def add(self, bad: pl.Series | NDArray[np.bool_], reason: Reason, *, is_reversal: bool = False) -> None:
        """Mark the rows where `bad` is true. `reason` is text, or a function of a row's index."""
        if bad.any():
            if is_reversal:
                self._reversals.append(len(self._reasons))
            mask = bad.fill_null(False).to_numpy() if isinstance(bad, pl.Series) else bad
            self._reason_of_row[mask & self.good] = len(self._reasons)
            self._reasons.append(reason)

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
            reason = self._reasons[self._reason_of_row[index]]
            text = reason if isinstance(reason, str) else reason(index)
            if self._table.files is not None:
                text += f" (in {quoted(self._table.files[index])})"
            rows.append(BadRow(self._table.rows[index], text))
        return rows

    def refuse_unless(self, skip_bad_rows: bool) -> None:
        if self.count and not skip_bad_rows:
            raise BadRows(self.first_rows(), self.count, self._table.row_word)
