from collections.abc import Mapping, Sequence
from io import BytesIO

import polars as pl

from mining.engines.logs.writing import escape_texts


def spreadsheet_csv(table: Mapping[str, Sequence[object]]) -> bytes:
    """Write a table as CSV in which no cell runs as a formula, with the byte-order mark that Excel needs."""
    (height,) = {len(column) + 1 for column in table.values()} or {1}
    # All cells are escaped in one call, since each takes longer than the few rows that a chart offers.
    texts = [None if it is None else str(it) or None for name in table for it in (name, *table[name])]
    cells, file = escape_texts(pl.Series(texts, dtype=pl.String)), BytesIO()
    rows = pl.DataFrame({str(at): cells.slice(at, height) for at in range(0, len(cells), height)})
    rows.write_csv(file, include_bom=True, include_header=False, line_terminator="\r\n")
    return file.getvalue()
