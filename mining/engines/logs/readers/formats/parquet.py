"""Reads a Parquet file's columns as text."""

import sys

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.subprocesses import ProcessLimits, run_limited

_REFUSED = 3


def read_parquet(data: bytes) -> pl.DataFrame:
    """Return the columns as text, leaving out lists, structures and raw bytes.

    Damage can make polars print a panic, or abort, so the file is decoded in a process of its own.
    """
    done = run_limited(f"{__name__}._write_as_arrow", data, ProcessLimits())
    if done.returncode == _REFUSED:
        raise Refusal(done.stdout.decode())
    if done.returncode:
        raise Refusal("The Parquet file is cut short or damaged, or too large for memory. Export it again.")
    return pl.read_ipc_stream(done.stdout)


def _write_as_arrow(data: bytes) -> None:
    try:
        _frame_of(data).write_ipc_stream(sys.stdout.buffer)
    except Refusal as refusal:
        sys.stdout.buffer.write(str(refusal).encode())
        sys.exit(_REFUSED)


def _frame_of(data: bytes) -> pl.DataFrame:
    scan = pl.scan_parquet(data)
    schema = scan.collect_schema()
    limits.check_shape(scan.select(pl.len()).collect().item(), len(schema))
    columns = [
        _as_text(pl.nth(index), dtype)
        for index, dtype in enumerate(schema.dtypes())
        if not dtype.is_nested() and dtype != pl.Binary
    ]
    frame = scan.select(columns).collect()
    size = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in frame)
    limits.check(size, limits.UNPACKED_BYTES, "unpacked bytes")
    return frame


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_temporal():
        return column.dt.to_string()
    if dtype.is_float():
        # pandas stores whole numbers as floats once one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.replace_all("\0", "", literal=True)
