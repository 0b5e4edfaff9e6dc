"""The refusals that an option can fix. Each names its field, and suits both page and command line."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mining.engines.parameters import InvalidParameter
from mining.engines.words import counted, listed

MAX_LISTED_ROWS = 1000


class BadRow(NamedTuple):
    row: int
    reason: str


class ColumnNeeded(InvalidParameter):
    """A refusal because a column could not be guessed, or the one named is not in the file."""


class EncodingNeeded(InvalidParameter):
    def __init__(self, message: str) -> None:
        super().__init__("encoding", message)


class SheetNeeded(InvalidParameter):
    def __init__(self, cause: str, sheets: Sequence[str]) -> None:
        super().__init__("sheet", f"{cause} Choose one of: {listed(sheets)}.")
        self.sheets = list(sheets)


class UnitNeeded(InvalidParameter):
    def __init__(self, message: str) -> None:
        super().__init__("time_unit", message)


class Ambiguous(InvalidParameter):
    """A refusal of a value with several meanings. `readings` has what `example` means under each choice."""

    def __init__(self, field: str, message: str, example: str, readings: Mapping[str, str]) -> None:
        super().__init__(field, message)
        self.example = example
        self.readings = dict(readings)


class BadRows(InvalidParameter):
    """A refusal because `count` rows cannot be read. `rows` lists the first of them."""

    def __init__(self, rows: Sequence[BadRow], count: int, row_word: str = "row") -> None:
        message = f"{row_word.capitalize()} {rows[0].row} cannot be read: {rows[0].reason}."
        if count > 1:
            message += f" In all, {counted(count, row_word)} cannot be read."
        fix = f" Correct the file, or choose to leave {'them' if count > 1 else 'it'} out."
        super().__init__("skip_bad_rows", message + fix)
        self.rows = list(rows)
        self.count = count
