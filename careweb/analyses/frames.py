"""Turns a user's frame into one that the readers take, and a result into pandas. pyarrow is not needed."""

import sys
from datetime import date, datetime
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.formats.grids import distinct_names
from mining.engines.time_units import DAY, MINUTE, SECOND

if TYPE_CHECKING:
    import pandas as pd

# A column of times cannot say which are only dates, so `read` adds these where the midnights do not show it.
DATE_MARKS = {"start": "start_is_date", "end": "end_is_date"}
_PM4PY_COUNTERS = ("@@index", "@@case_index")  # They number its rows, and say nothing of the patient.


def is_pandas(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_frame(value: object) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or is_pandas(value)


def as_input(frame: "pl.DataFrame | pl.LazyFrame | pd.DataFrame") -> pl.DataFrame:
    """Return a frame as polars, with its times written as a file would have them."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        try:
            named = [(cells.name, _from_polars(cells)) for cells in frame.lazy().collect()]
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
            texts = columns[name].cast(pl.String)
            columns[name] = texts.str.head(10).zip_with(is_date.fill_null(False), texts)
    return pl.DataFrame(columns)


def to_pandas(table: pl.DataFrame) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise Refusal("pandas is not installed.") from error

    def column(cells: pl.Series) -> "pd.Series":
        if isinstance(cells.dtype, pl.Datetime):
            return pd.Series(cells.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(cells.dtype.time_zone)
        if cells.dtype == pl.String:
            return pd.Series(cells.to_numpy(), dtype=str)
        if cells.has_nulls() and not cells.dtype.is_float():
            return pd.Series(cells.to_list(), dtype="boolean" if cells.dtype == pl.Boolean else "Int64")
        return pd.Series(cells.to_numpy(writable=True))

    return pd.DataFrame({cells.name: column(cells) for cells in table}, copy=False)


def _from_polars(cells: pl.Series) -> pl.Series:
    if isinstance(cells.dtype, pl.Datetime):
        moments = cells.dt.cast_time_unit("us")
        wall = moments.dt.replace_time_zone(None).cast(pl.Int64)
        return _time_texts(wall, moments.cast(pl.Int64) if cells.dtype.time_zone else None)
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
        times = pd.DatetimeIndex(cells).as_unit("us")
        wall = pl.Series(times.tz_localize(None).to_numpy()).cast(pl.Int64)
        return _time_texts(
            wall, pl.Series(times.tz_convert(None).to_numpy()).cast(pl.Int64) if times.tz else None
        )
    if dtype.kind in "iuf":
        missing = pl.Series(cells.isna().to_numpy(bool))
        plain = getattr(dtype, "numpy_dtype", None) or getattr(dtype, "subtype", dtype)
        return pl.Series(cells.fillna(0).to_numpy(plain)).set(missing, None)
    if isinstance(dtype, pd.StringDtype):
        return pl.Series(cells.to_numpy(object, na_value=None).tolist(), dtype=pl.String)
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


def _gathered(values: pl.Series, codes: "np.ndarray") -> pl.Series:
    """Return the value of each code. The code -1 is no value."""
    return values.extend_constant(None, 1).gather(codes.astype(np.int64))


def _text(value: object) -> str:
    if isinstance(value, date | datetime):
        return value.isoformat()
    if isinstance(value, bool | np.bool_):
        return str(value).lower()  # As polars and Parquet give it.
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return value.decode() if isinstance(value, bytes) else str(value)


def _time_texts(wall: pl.Series, utc: pl.Series | None) -> pl.Series:
    """Write times in ISO 8601, from their microseconds on the local clock and, if they have a zone, in UTC.

    They get one shape where they can, which is the quickest to read.
    """
    is_midnight = wall % DAY == 0
    if utc is None and is_midnight.all() and (wall != 0).any():
        return wall.cast(pl.Datetime("us")).dt.date().cast(pl.String)
    clock = "%Y-%m-%dT%H:%M:%S" + ("%.6f" if (wall % SECOND != 0).any() else "")
    if utc is None:
        return wall.cast(pl.Datetime("us")).dt.to_string(clock)
    offset = wall - utc
    # A local midnight may stand for a date, which the time in UTC would hide.
    if not (is_midnight & (offset != 0)).any() or (offset % MINUTE != 0).any():
        return utc.cast(pl.Datetime("us")).dt.to_string(clock + "Z")
    names = {
        it: "{}{:02}:{:02}".format("-" if it < 0 else "+", *divmod(abs(it) // MINUTE, 60))
        for it in offset.drop_nulls().unique()
    }
    suffix = offset.replace_strict(names, default=None, return_dtype=pl.String)
    return wall.cast(pl.Datetime("us")).dt.to_string(clock) + suffix
