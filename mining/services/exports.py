from collections.abc import Mapping, Sequence

import polars as pl

from mining.engines.logs.writing import inert


def spreadsheet_csv(table: Mapping[str, Sequence[object]]) -> bytes:
    """No cell runs as a formula, and the byte-order mark tells Excel that the text is UTF-8."""
    return inert(pl.DataFrame(table, strict=False)).write_csv(include_bom=True).encode()
