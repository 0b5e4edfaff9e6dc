"""A Parquet file's columns, as text."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from mining.engines.errors import Refusal
from mining.engines.logs import limits

_STANDARD_ERROR = threading.Lock()


def read_parquet(data: bytes) -> pl.DataFrame:
    """Lists, structures and raw bytes are left out."""
    try:
        with _panics_unprinted():
            frame = _frame_of(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise Refusal("The Parquet file is cut short or damaged. Export it again.") from error
    size = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in frame)
    limits.check(size, limits.UNPACKED_BYTES, "unpacked bytes")
    return frame


def _frame_of(data: bytes) -> pl.DataFrame:
    scan = pl.scan_parquet(data)
    schema = scan.collect_schema()
    limits.check_shape(scan.select(pl.len()).collect().item(), len(schema))
    columns = [
        _as_text(pl.nth(index), dtype)
        for index, dtype in enumerate(schema.dtypes())
        if not dtype.is_nested() and dtype != pl.Binary
    ]
    return scan.select(columns).collect()


@contextmanager
def _panics_unprinted() -> Iterator[None]:
    """Rust writes a panic straight to standard error, before Python gets it as an exception."""
    with _STANDARD_ERROR, Path(os.devnull).open("wb") as nowhere:
        usual = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(usual, 2)
            os.close(usual)


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_temporal():
        return column.dt.to_string()
    if dtype.is_float():
        # pandas stores whole numbers as floats once one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.replace_all("\0", "", literal=True)
