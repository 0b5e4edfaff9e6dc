"""Splits written times into a date, a time of day and an offset. Dates are left as text."""

import re

import polars as pl

from mining.engines.logs.readers.typed_times import YEAR_1000, YEAR_3000, UniformTimes
from mining.engines.time_units import HOUR, MINUTE, SECOND

# Abbreviations with one meaning, in hours east of UTC. CST, IST and BST have several.
_ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2,
    "EEST": 3, "EDT": -4, "EST": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8,
}  # fmt: skip

CLOCK = (  # A time of day alone.
    r"(?i)^(?:0 days )?(?:[01]?[0-9]|2[0-4])[:h][0-5][0-9](?:[:.,][0-9]+)*\s*(?:[ap]\.?m\.?)?"
    r"(?:Z|[-+][0-9:]+)?$"
)
_ISO = re.compile(
    r"[0-9-]{10}(?:(?P<joint>[T ])[0-9:]{5}(?:(?P<seconds>:[0-9]{2})(?P<fraction>\.[0-9]+)?)?"
    r"(?P<zone>Z|[-+][0-9]{2}:[0-9]{2})?)?"
)
# A date of ten characters is cut by position, which is ten times quicker than capturing groups.
_FIXED_WIDTH = r"^[0-9][0-9./-]{8}[0-9](?:[T ][0-9]{2}:[0-9]{2}|$)"
_ANY_WIDTH = (
    r"^(?<date>.*?)(?:(?:\s+(?:(?:at|à|um|om|alle|às|a las|kl\.?|T)\s+)?|\s*[,;@|_–—]\s*|\s+[-/]\s*|[Tt:])"
    r"(?<hour>[0-9]{1,2})(?:[:.hH](?<minute>[0-9]{2})|\s*(?<half>[AaPp]\.?[Mm]\.?))(?<rest>.*))?$"
)
_WHOLE_DATE = r"(?:[0-9]{1,4}[./-](?:[0-9]{1,2}|[A-Za-z]{3,9})[./-][0-9]{1,4}|[12][0-9]{7})"
_WORDED_DATE = r"[0-9]{1,2} ?[A-Za-z]{3,9} ?[0-9]{4}|[A-Za-z]{3,9} +[0-9]{1,2},? [0-9]{4}"
_DATE_BEFORE_CLOCK = rf"^(?:{_WHOLE_DATE}|{_WORDED_DATE})"
_ZEROS = r"[:.]00(?:[:.]00(?:[.,:]0+)?)?"
# SAS puts a colon after the year. One after an hour is no such mark.
_BEFORE_CLOCK = r"(?:[-T _]+|([0-9]{4}|[A-Z]{3}[0-9]{2}):)"
_PADDING = rf"(?i){_BEFORE_CLOCK}(?:0?0{_ZEROS}|12{_ZEROS} ?AM) ?(?:Z|UTC|[-+][0-9:]{{2,5}})?$"
_RESPELLINGS = {
    # Db2's 2024-01-31-09.30.00, and other marks that could also be part of a date.
    rf"^({_WHOLE_DATE})[-./]\s*([0-9]{{1,2}}[:.hH][0-9]{{2}}(?:[^0-9].*)?)$": "$1 $2",
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[-_ T]([0-9]{2})[-_]([0-9]{2})[-_]([0-9]{2})": "$1 $2:$3:$4",
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[-_ T]([0-9]{2})[-_]([0-9]{2})$": "$1 $2:$3",
    # HL7 and ISO 8601's basic form: 20240131, 202401310930, 20240131T093000Z.
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])[-_T ]?([0-9]{2})([0-9]{2})([0-9]{2})": "$1-$2-$3 $4:$5:$6",
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])[-_T ]?([0-9]{2})([0-9]{2})": "$1-$2-$3 $4:$5",
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])\b": "$1-$2-$3",
    # 31/01/2024 0930
    rf"^({_WHOLE_DATE})[-_T ]([0-9]{{2}})([0-9]{{2}})$": "$1 $2:$3",
    rf"^({_WHOLE_DATE})[-_T ]([0-9]{{2}})([0-9]{{2}})([0-9]{{2}})$": "$1 $2:$3:$4",
    # Unix and Java: Wed Jan 31 09:30:00 CET 2024.
    r"^([A-Za-z ]+ [0-9]{1,2}) ([0-9:]{8}(?: [A-Z]+)?) ([0-9]{4})$": "$1 $3 $2",
}
_AFTER_MINUTE = (
    r"^(?:[:.](?<second>[0-9]{2})(?:[.,:](?<fraction>[0-9]+))?)?\s*(?:(?<half>[AP])\.?\s?M\.?|UHR|H)?\s*"
    rf"(?<zone>{'|'.join(_ZONES)})?\s*(?:(?<sign>[-+−])(?<hours>[0-9]{{1,2}}):?(?<minutes>[0-5][0-9])?"
    r"(?:\s*\[.*\]|\s+\(.*\)|\s+[A-Z]{3,4})?)?$"
)


def uniform_iso_times(texts: pl.Series) -> UniformTimes | None:
    """Return the times, if all are valid ISO 8601 of one shape, but for fractions of a second and offsets.

    Most exports are, and polars reads them several times quicker than they can be cut up.
    """
    if not texts.count():
        return UniformTimes(texts.cast(pl.Int64), None, False)
    first = str(texts.first(ignore_nulls=True))
    if not (shape := _ISO.fullmatch(first)):
        return None
    joint, seconds, fraction, zone = shape.groups("")
    layout, width = "%Y-%m-%d" + f"{joint}%H:%M" * bool(joint) + ":%S" * bool(seconds), len(first) - len(zone)
    widths = texts.str.len_bytes().cast(pl.Int32) - len(zone)
    fractions = None
    if len(fraction) not in (0, 4, 7) or not (widths == width).all():
        width -= len(fraction)
        if not seconds or (fractions := _fractions(texts, widths - width)) is None:
            return None
    elif fraction:
        layout += f".%{len(fraction) - 1}f"  # polars reads ".%6f" five times as fast as "%.6f".
    wall = texts.str.head(width) if zone or fractions is not None else texts
    wall = wall.str.to_datetime(layout, time_unit="us", strict=False, cache=False).cast(pl.Int64).rechunk()
    if wall.null_count() > texts.null_count() or not wall.is_between(YEAR_1000, YEAR_3000).all():
        return None
    wall = wall if fractions is None else wall + fractions
    if not zone:
        return UniformTimes(wall, None, not joint)
    offsets = _offsets(texts, zone)
    return None if offsets is None else UniformTimes(wall, wall - offsets, False)


def _fractions(texts: pl.Series, widths: pl.Series) -> pl.Series | None:
    """Return as microseconds what follows the seconds in so many bytes, or None if any is not a fraction."""
    if (widths < 0).any():
        return None
    rows = (widths > 0).arg_true()
    written = texts.gather(rows).str.slice(len("2024-01-31 09:30:00"), widths.gather(rows))
    if not written.str.contains(r"^\.[0-9]+$").all():
        return None
    microseconds = written.str.slice(1, 6).str.pad_end(6, "0").cast(pl.Int64)
    return pl.zeros(len(texts), pl.Int64, eager=True).scatter(rows, microseconds)


def _offsets(texts: pl.Series, first: str) -> pl.Series | int | None:
    """Return the offsets with which the times end, or None unless all are written as the first is."""
    if first in ("Z", "+00:00") and texts.str.ends_with(first).all():
        return 0
    written = texts.str.tail(len(first))
    distinct = written.unique().drop_nulls().rename("rest")
    if not distinct.str.contains("^[-+][0-9]{2}:[0-9]{2}$").all():
        return None
    known = _after_minute(distinct)
    if known["within_minute"].has_nulls():
        return None
    return written.replace_strict(distinct, known["offset"], return_dtype=pl.Int64)


def split_times(texts: pl.Series) -> pl.DataFrame:
    """Split each time into `date`, as text, and `clock` and `offset`, in microseconds.

    `clock` is null if it is unreadable, and `offset` if none is given. `is_date` says that no time of day is.
    """
    text = pl.col("text")
    frame = texts.rename("text").to_frame()
    if texts.str.contains(_FIXED_WIDTH).all():
        pieces = frame.select(
            date=text.str.head(10),
            hour=text.str.slice(11, 2),
            minute=text.str.slice(14, 2),
            rest=text.str.slice(16),
        )
    else:
        for pattern, spelling in _RESPELLINGS.items():
            if texts.str.contains(pattern).any():
                frame = frame.select(text.str.replace(pattern, spelling))
        pieces = frame.select(text.str.extract_groups(_ANY_WIDTH).struct.unnest()).with_columns(
            rest=pl.concat_str("half", "rest", ignore_nulls=True)
        )
    hour, minute = (pl.col(name).cast(pl.Int64, strict=False).fill_null(0) for name in ("hour", "minute"))
    pieces = pieces.select(
        "date", "rest", hour=hour, minute=minute, is_date=pl.col("hour").fill_null("") == ""
    )
    pieces = pieces.join(_after_minute(pieces["rest"].unique()), on="rest", how="left", maintain_order="left")
    hour, minute, afternoon = pl.col("hour"), pl.col("minute"), pl.col("afternoon")
    hour_of_day = (
        pl.when(afternoon.is_null()).then(hour)
        .when(hour <= 12).then(hour % 12 + 12 * afternoon)
        .when(afternoon == 1).then(hour)
    )  # fmt: skip
    clock = hour_of_day * HOUR + minute * MINUTE + pl.col("within_minute")
    return pieces.select(
        "date", "offset", "is_date", clock=pl.when(minute < 60, clock <= 24 * HOUR).then(clock)
    )


def without_midnight(dates: pl.Series) -> pl.Series:
    """Remove the midnight with which databases pad a date."""
    return dates.str.replace(_PADDING, "$1")


def without_date(clocks: pl.Series) -> pl.Series:
    """Remove the dummy date with which databases pad a time of day. That date alone is midnight."""
    return clocks.str.replace(rf"{_DATE_BEFORE_CLOCK}$", "00:00").str.replace(
        rf"{_DATE_BEFORE_CLOCK}[-T _:]+|^0 days ", ""
    )


def _after_minute(distinct: pl.Series) -> pl.DataFrame:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    rest = pl.col("rest").str.to_uppercase()
    parts = distinct.to_frame().with_columns(
        rest.str.extract_groups(_AFTER_MINUTE).struct.unnest(), readable=rest.str.contains(_AFTER_MINUTE)
    )
    microseconds = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    shift = number("hours") * HOUR + number("minutes") * MINUTE
    return parts.select(
        "rest",
        within_minute=pl.when("readable", number("second") <= 60, shift <= 18 * HOUR).then(
            number("second") * SECOND + microseconds
        ),
        afternoon=(pl.col("half") == "P").cast(pl.Int64),
        offset=pl.when(pl.col("sign") == "+").then(shift)
        .when(pl.col("sign").is_not_null()).then(-shift)
        .otherwise(pl.col("zone").replace_strict(_ZONES, return_dtype=pl.Int64) * HOUR),
    )  # fmt: skip
