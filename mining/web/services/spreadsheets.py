import csv
from collections.abc import Mapping, Sequence
from io import StringIO

from mining.engines.logs.writing import escape_formula


def spreadsheet_csv(table: Mapping[str, Sequence[object]]) -> bytes:
    """Write a table as CSV in which no cell runs as a formula, with the byte-order mark that Excel needs.

    Not by polars, which takes milliseconds over the few rows that every chart offers.
    """
    rows = [table, *zip(*table.values(), strict=True)]
    csv.writer(file := StringIO()).writerows(map(escape_formula, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")
