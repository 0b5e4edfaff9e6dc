"""Reads the columns of a Parquet file, or of a frame, as text and times."""

import json
import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.formats.grids import trimmed_column
from mining.engines.logs.readers.typed_times import as_text, holds_times
from mining.engines.subprocesses import ProcessLimits, run_limited

_REFUSED = 3
_TIME_BYTES = 32  # Of a time, if it is written out.


class Selection(NamedTuple):
    """The part of a file to read. Columns go by `key_of` their names."""

    maximum_rows: int | None = None
    columns: Sequence[str] | None = None
    where: tuple[str, Sequence[str]] | None = None  # A column, and the values that its rows must have.


def read_parquet(data: bytes, selection: Selection) -> tuple[pl.DataFrame, list[str]]:
    """Return the columns, leaving out lists, structures and raw bytes; and the names of those of fractions.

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
        frame, numeric = read_columns(pl.scan_parquet(data), Selection(*json.loads(selection)))
        for cells in frame.head(1):
            as_text(cells)  # A damaged time zone must fail in this process.
    except Refusal as refusal:
        sys.stdout.buffer.write(str(refusal).encode())
        sys.exit(_REFUSED)
    frame.write_ipc_stream(sys.stdout.buffer)
    sys.stderr.write(f"\n{json.dumps(numeric)}\n")


def read_columns(table: pl.DataFrame | pl.LazyFrame, selection: Selection) -> tuple[pl.DataFrame, list[str]]:
    """Return what `read_parquet` does, of a table that is safe to decode in this process."""
    engine: Literal["in-memory", "auto"] = "in-memory" if isinstance(table, pl.DataFrame) else "auto"
    scan = table.lazy() if selection.maximum_rows is None else table.lazy().head(selection.maximum_rows)
    schema = scan.collect_schema()
    columns = {
        name: pl.nth(index)
        for index, (name, dtype) in enumerate(schema.items())
        if not dtype.is_nested() and dtype != pl.Binary
        if selection.columns is None or key_of(name) in selection.columns
    }
    if selection.where:
        key, values = selection.where
        scan = scan.filter(
            _written(column, schema[name]).is_in(values)
            for name, column in columns.items()
            if key_of(name) == key
        )
    limits.check_shape(scan.select(pl.len()).collect(engine=engine).item(), len(columns))
    typed = scan.select(columns.values()).collect(engine=engine)
    frame = pl.DataFrame({cells.name: _table_column(cells) for cells in typed})
    limits.check(sum(map(_size_as_text, frame)), limits.UNPACKED_BYTES, "unpacked bytes")
    return frame, [name for name in columns if schema[name].is_float() or schema[name].is_decimal()]


def _table_column(cells: pl.Series) -> pl.Series:
    """Return a column as a `Table` holds it."""
    if holds_times(cells):
        return cells
    if cells.dtype == pl.String:
        return trimmed_column(cells)
    texts = cells.rename("cells").to_frame().select(_written(pl.first(), cells.dtype)).to_series()
    return texts if cells.dtype.is_numeric() else trimmed_column(texts)


def _size_as_text(cells: pl.Series) -> int:
    # A sum of lengths could overflow, and widening them takes longer than their mean.
    each = cast(float, cells.str.len_bytes().mean() or 0) if cells.dtype == pl.String else _TIME_BYTES
    return round(each * cells.count())


def _written(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_temporal():
        return column.dt.to_string()
    if dtype.is_float():
        # pandas stores whole numbers as floats once one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)
