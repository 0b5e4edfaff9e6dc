"""Turns a user's frame into one that the readers take, and a result into pandas. pyarrow is not needed."""

import sys
from contextlib import suppress
from datetime import date, datetime
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.event_log import TextColumn
from mining.engines.logs.readers.formats.grids import distinct_names
from mining.engines.logs.readers.typed_times import as_text
from mining.engines.logs.writing import Columns
from mining.engines.time_units import DAY, MINUTE

if TYPE_CHECKING:
    import pandas as pd

# A column of times cannot say which are only dates, so `read` adds these where the midnights do not show it.
DATE_MARKS = {"start": "start_is_date", "end": "end_is_date"}
_SAMPLE_ROWS = 1000
_PM4PY_COUNTERS = ("@@index", "@@case_index")  # They number its rows, and say nothing of the patient.


def is_pandas(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_frame(value: object) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or is_pandas(value)


def as_input(frame: "pl.DataFrame | pl.LazyFrame | pd.DataFrame") -> pl.DataFrame:
    """Return a frame as polars, with columns that a Parquet file could hold."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        try:
            table = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
            named = [(cells.name, _from_polars(cells)) for cells in table]
        except pl.exceptions.PolarsError as error:
            raise Refusal(f"The frame cannot be computed: {str(error).splitlines()[0]}") from error
    else:
        try:
            named = [(name, _from_pandas(cells)) for name, cells in _pandas_columns(frame)]
        except UnicodeError as error:
            raise Refusal(
                "The frame holds text that is not Unicode. Read it with its own encoding."
            ) from error
    named = [it for it in named if it[0] not in _PM4PY_COUNTERS]
    columns = dict(zip(distinct_names([name for name, _ in named]), (it for _, it in named), strict=True))
    for name, mark in DATE_MARKS.items():
        if name in columns and mark in columns:
            is_date = columns.pop(mark).cast(pl.String).str.to_lowercase().is_in(["true", "1"])
            texts = as_text(columns[name]).cast(pl.String)
            columns[name] = texts.str.head(10).zip_with(is_date.fill_null(False), texts)
    return pl.DataFrame(columns)


def to_pandas(table: pl.DataFrame | Columns) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise Refusal("pandas is not installed.") from error

    def column(cells: pl.Series | TextColumn) -> object:
        if isinstance(cells, TextColumn):  # Each text becomes one object, which its rows share.
            return pd.Series([*cells.names, None], dtype=str).array.take(cells.codes)
        if isinstance(cells.dtype, pl.Datetime):
            utc = pd.DatetimeIndex(cells.to_numpy(writable=True), tz="UTC", copy=False)
            return utc.array.tz_convert(cells.dtype.time_zone)
        if cells.dtype == pl.String:
            return pd.Series(cells.to_numpy(), dtype=str)
        if cells.has_nulls() and not cells.dtype.is_float():
            return pd.Series(cells.to_list(), dtype="boolean" if cells.dtype == pl.Boolean else "Int64")
        return cells.to_numpy(writable=True)

    columns = table.to_dict() if isinstance(table, pl.DataFrame) else table
    return pd.DataFrame({name: column(cells) for name, cells in columns.items()}, copy=False)


def _from_polars(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Object:
        return pl.Series([None if it is None else _text(it) for it in cells], dtype=pl.String)
    return cells


def _pandas_columns(frame: "pd.DataFrame") -> list[tuple[str, "pd.Series"]]:
    """Return the columns, then each level of the index that has a name of its own or holds times."""
    columns = [
        (" ".join(map(str, name)) if isinstance(name, tuple) else str(name), cells)
        for name, cells in frame.items()
    ]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name not in frame.columns if name is not None else values.dtype.kind == "M":
            columns.append(("time" if name is None else str(name), values.to_series()))
    return columns


def _from_pandas(cells: "pd.Series") -> pl.Series:
    import pandas as pd

    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _gathered(_from_pandas(dtype.categories.to_series()), cells.cat.codes.to_numpy())
    if dtype.kind == "M":
        return _from_pandas_times(pd.DatetimeIndex(cells))
    if dtype.kind in "iuf" and isinstance(dtype, np.dtype):
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    if dtype.kind in "iuf":
        missing = pl.Series(cells.isna().to_numpy(bool))
        plain = getattr(dtype, "numpy_dtype", None) or getattr(dtype, "subtype", dtype)
        return pl.Series(cells.fillna(0).to_numpy(plain)).set(missing, None)
    if isinstance(dtype, pd.StringDtype):
        return _from_pandas_texts(cells)
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):  # Lists and the like, which a file could not hold either.
        return pl.Series([[]], dtype=pl.List(pl.String)).new_from_index(0, len(cells))
    values, kind = distinct.to_numpy(object).tolist(), pd.api.types.infer_dtype(distinct)
    if kind == "integer" and max(map(abs, values)) < 2**63:
        return _gathered(pl.Series(values, dtype=pl.Int64), codes)
    return _gathered(
        pl.Series(values if kind == "string" else list(map(_text, values)), dtype=pl.String), codes
    )


def _from_pandas_texts(cells: "pd.Series") -> pl.Series:
    values = np.asarray(cells.array)
    if not cells.array[:_SAMPLE_ROWS].isna().any():  # Looking at them all takes as long as converting.
        with suppress(TypeError, ValueError):
            return pl.Series(values.tolist(), dtype=pl.String)
    known, codes = np.flatnonzero(cells.notna()), np.full(len(cells), -1)
    codes[known] = np.arange(len(known))
    return _gathered(pl.Series(values[known].tolist(), dtype=pl.String), codes)


def _from_pandas_times(times: "pd.DatetimeIndex") -> pl.Series:
    wall = pl.Series(times.tz_localize(None).as_unit("us").to_numpy())
    if times.tz is None:
        # pandas has no type for dates, and writes a column of midnights as dates.
        counts = wall.to_physical()
        return wall if (counts % DAY != 0).any() or (counts == 0).all() else wall.dt.date()
    if str(times.tz) == "UTC":
        return wall.cast(pl.Datetime("us", "UTC"))
    utc = pl.Series(times.tz_convert(None).as_unit("us").to_numpy())
    with suppress(pl.exceptions.ComputeError):
        zoned = utc.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(str(times.tz))
        if zoned.dt.replace_time_zone(None).equals(wall):
            return zoned
    # polars does not know this zone as pandas does, so each time is written with its offset.
    minutes = (wall - utc).dt.total_minutes()
    names = {
        it: f"{'+-'[it < 0]}{abs(it) // 60:02}:{abs(it) % 60:02}" for it in set(minutes.unique()) - {None}
    }
    clock = as_text(utc + (minutes * MINUTE).cast(pl.Duration("us")))
    return clock + minutes.replace_strict(names, default=None, return_dtype=pl.String)


def _gathered(values: pl.Series, codes: "np.ndarray") -> pl.Series:
    """Return the value of each code. The code -1 is no value."""
    return values.gather(pl.Series(codes.astype(np.uint32)).set(pl.Series(codes < 0), None))


def _text(value: object) -> str:
    if isinstance(value, date | datetime):
        return value.isoformat()
    if isinstance(value, bool | np.bool_):
        return str(value).lower()  # As polars and Parquet give it.
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return value.decode() if isinstance(value, bytes) else str(value)
