"""The limits on what a file may hold. docs/input-formats.md states the same figures."""

from careweb.errors import Refusal

FILE_BYTES = 2_000_000_000  # For commands and the site alike.
UNPACKED_BYTES = 4_000_000_000
VOCABULARY_BYTES = 10_000_000_000  # For OMOP's CONCEPT and CONCEPT_ANCESTOR, which are read in parts.
# Real logs pack up to about 100 times. Past the allowance, a far higher ratio marks a file made to swell.
PACKING_RATIO = 400
PACKING_ALLOWANCE = 100_000_000
PACKING_LAYERS = 2
FILES = 1_000
# A workbook may take this much memory, plus PACKING_RATIO times its size: enough for CELL_ALLOWANCE cells.
WORKBOOK_ALLOWANCE = 800_000_000
WORKBOOK_MEMORY = 10_000_000_000
ROWS = 20_000_000
COLUMNS = 2_000
CELLS = 400_000_000
# An empty cell takes as much memory as a short one, so a small file may not describe a vast, empty table.
CELLS_PER_BYTE = 4
CELL_ALLOWANCE = 20_000_000
CELL_LENGTH = 100_000
NAME_LENGTH = 500
EVENTS_PER_CASE = 100_000
ACTIVITIES = 100_000
JSON_BYTES = 200_000_000  # In a line of NDJSON, or in a file that is one Bundle.
XML_DEPTH = 256  # libxml2's own limit.
XML_BYTES_PER_EVENT = 20_000_000


def check(amount: int, limit: int, what: str, fix: str = "Split it, or export less.") -> None:
    if amount > limit:
        raise Refusal(f"The file is past the limit of {limit:,} {what}. {fix}")


def check_shape(rows: int, columns: int, file_bytes: int | None = None) -> None:
    """Refuse a table with too many rows, columns or cells. Call it before the table is built."""
    check(rows, ROWS, "rows or events")
    check(columns, COLUMNS, "columns", "Export fewer columns.")
    check(rows * columns, CELLS, "cells", "Export fewer columns or rows.")
    if file_bytes is not None:
        maximum = max(CELL_ALLOWANCE, CELLS_PER_BYTE * file_bytes)
        check(rows * columns, maximum, "cells for its size", "Delete its empty rows and columns.")
