"""Reads a Parquet file's columns as text."""

import json
import sys
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.columns import key_of
from mining.engines.subprocesses import ProcessLimits, run_limited

_REFUSED = 3


class Selection(NamedTuple):
    """The part of a file to read. Columns go by `key_of` their names."""

    maximum_rows: int | None = None
    columns: Sequence[str] | None = None
    where: tuple[str, Sequence[str]] | None = None  # A column, and the values that its rows must have.


def read_parquet(data: bytes, selection: Selection) -> tuple[pl.DataFrame, list[str]]:
    """Return the columns as text, leaving out lists, structures and raw bytes; and those of numbers.

    Damage can make polars print a panic, or abort, so the file is decoded in a process of its own.
    """
    done = run_limited(f"{__name__}._write_as_arrow", data, ProcessLimits(), [json.dumps(selection)])
    if done.returncode == _REFUSED:
        raise Refusal(done.stdout.decode())
    if done.returncode:
        raise Refusal("The Parquet file is cut short or damaged, or too large for memory. Export it again.")
    return pl.read_ipc_stream(done.stdout), json.loads(done.stderr.splitlines()[-1])


def _write_as_arrow(data: bytes, selection: str) -> None:
    try:
        frame, numeric = text_columns(pl.scan_parquet(data), Selection(*json.loads(selection)))
    except Refusal as refusal:
        sys.stdout.buffer.write(str(refusal).encode())
        sys.exit(_REFUSED)
    frame.write_ipc_stream(sys.stdout.buffer)
    sys.stderr.write(f"\n{json.dumps(numeric)}\n")


def text_columns(scan: pl.LazyFrame, selection: Selection) -> tuple[pl.DataFrame, list[str]]:
    """Return what `read_parquet` does, of a table that is safe to decode in this process."""
    scan = scan if selection.maximum_rows is None else scan.head(selection.maximum_rows)
    schema = scan.collect_schema()
    columns = {
        name: _as_text(pl.nth(index), dtype)
        for index, (name, dtype) in enumerate(schema.items())
        if not dtype.is_nested() and dtype != pl.Binary
        if selection.columns is None or key_of(name) in selection.columns
    }
    if selection.where:
        key, values = selection.where
        scan = scan.filter(text.is_in(values) for name, text in columns.items() if key_of(name) == key)
    limits.check_shape(scan.select(pl.len()).collect().item(), len(columns))
    frame = scan.select(columns.values()).collect()
    size = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in frame)
    limits.check(size, limits.UNPACKED_BYTES, "unpacked bytes")
    return frame, [name for name in columns if schema[name].is_float() or schema[name].is_decimal()]


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_temporal():
        return column.dt.to_string()
    if dtype.is_float():
        # pandas stores whole numbers as floats once one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.replace_all("\0", "", literal=True)
