import csv
from collections.abc import Mapping, Sequence
from io import StringIO

from mining.engines.logs.writing import escape_formula


def spreadsheet_csv(table: Mapping[str, Sequence[object]]) -> bytes:
    """No cell runs as a formula, and the byte-order mark tells Excel that the text is UTF-8.

    Not by polars, which takes milliseconds over the few rows that every chart offers.
    """
    rows = [table, *zip(*table.values(), strict=True)]
    csv.writer(file := StringIO()).writerows(map(escape_formula, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")
