from collections.abc import Mapping, Sequence

import polars as pl


def spreadsheet_csv(table: Mapping[str, Sequence[object]]) -> bytes:
    return pl.DataFrame(table, strict=False).write_csv(include_bom=True).encode()
