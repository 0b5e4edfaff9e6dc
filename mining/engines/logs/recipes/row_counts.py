"""Keeps, for each row of a table, whether a step uses it, leaves it out or cannot link it."""

from copy import copy
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.recipes.reports import StepCount

Rows = pl.Series | NDArray[Any]  # A mask, or positions.

UNREADABLE = "that cannot be read"
_UNLINKED = "unlinked"


class RowCounts:
    """Each row's first reason for not being used. So the counts always add up to the table's rows."""

    def __init__(self, rows: int) -> None:
        self._reasons = [""]
        self._reason_of_row = np.zeros(rows, np.uint16)

    def copy(self) -> "RowCounts":
        other = copy(self)
        other._reasons, other._reason_of_row = self._reasons.copy(), self._reason_of_row.copy()
        return other

    @property
    def used(self) -> NDArray[np.bool_]:
        return self._reason_of_row == 0

    def leave_out(self, rows: Rows, reason: str) -> None:
        if isinstance(rows, pl.Series):
            rows = (rows.fill_null(False) if rows.has_nulls() else rows).to_numpy()
        positions = np.flatnonzero(rows) if rows.dtype == bool else rows
        if len(positions):
            if reason not in self._reasons:
                self._reasons.append(reason)
            self._reason_of_row[positions[self._reason_of_row[positions] == 0]] = self._reasons.index(reason)

    def unlink(self, rows: Rows) -> None:
        self.leave_out(rows, _UNLINKED)

    def report(self, **about: Any) -> StepCount:
        unused = self._reason_of_row[self._reason_of_row > 0]
        counts = np.bincount(unused, minlength=len(self._reasons)).tolist()
        left_out = {reason: count for reason, count in zip(self._reasons, counts, strict=True) if count}
        unlinked, rows = left_out.pop(_UNLINKED, 0), len(self._reason_of_row)
        return StepCount(**about, rows=rows, used=rows - len(unused), left_out=left_out, unlinked=unlinked)
