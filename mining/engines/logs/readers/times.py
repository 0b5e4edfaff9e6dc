"""Parses columns of times into microseconds since 1970 in UTC."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import cast

import polars as pl

from mining.engines.logs.readers.dates import ANY_ORDER, in_words, possible_dates
from mining.engines.logs.readers.options import DAY_ORDERS, DayOrder, ReadOptions
from mining.engines.logs.readers.refusals import Ambiguous, UnitNeeded
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.time_of_day import split_times, uniform_iso_times
from mining.engines.logs.readers.typed_times import as_text, typed_times
from mining.engines.parameters import InvalidParameter
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from mining.engines.words import counted, quoted

# How databases, R and pandas write an empty cell. In a column of names, they are names.
BLANKS = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaT", "NaN", "nan", "\\N", "-"]
_BLANKS = pl.Series([BLANKS])

_EPOCH = date(1970, 1, 1)
_EARLIEST, _LATEST = ((day - _EPOCH).days * DAY for day in (date(1000, 1, 1), date.max))
_EXCEL_EPOCH = (date(1899, 12, 30) - _EPOCH).days * DAY
UNIT_LENGTHS = {
    "milliseconds": SECOND // 1000, "seconds": SECOND, "minutes": MINUTE, "hours": HOUR, "days": DAY,
    "weeks": 7 * DAY, "excel": DAY,
}  # fmt: skip
_NUMBER = r"^[-+]?[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?$"
_EXCEL_DATE = r"^[345][0-9]{4}(?:[.,]|$)"  # From 1982 to 2064.
_COMPACT_DATE = r"^(?:19|2[0-2])[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-9]{4}|[0-9]{6}(?:\.[0-9]+)?)?$"

PossibleDates = Mapping[str, Mapping[str, date]]


@dataclass(frozen=True, eq=False)
class ParsedTimes:
    """Each list of series has one for each column given."""

    day_order: DayOrder | None
    notes: list[str]
    values: list[pl.Series] = field(default_factory=list)  # Null where the cell is empty or unreadable.
    # The same, but with an hour that the clocks repeat taken on its second pass.
    latest: list[pl.Series] = field(default_factory=list)
    walls: list[pl.Series] = field(default_factory=list)  # The date and the time of day, as written.
    is_date: list[pl.Series] = field(default_factory=list)  # Whether the cell has no time of day.


def read_times(
    table: Table, columns: Sequence[pl.Series], options: ReadOptions, row_errors: RowErrors
) -> ParsedTimes:
    """Parse columns of times with one order of day and month. Unreadable cells go to `row_errors`.

    For calendar dates, leave the time zone at UTC and divide by DAY.
    """
    columns = [without_blanks(column) for column in columns]
    times = ParsedTimes(options.day_order, [])
    for column in columns:
        uniform = uniform_iso_times(column) if column.dtype == pl.String else typed_times(column)
        if uniform is None:
            return _read_any_times(table, list(map(as_text, columns)), options, row_errors)
        value = latest = uniform.utc
        if value is None or latest is None:
            no_offset = uniform.wall.clear(len(column))
            value, latest = _in_utc(uniform.wall, no_offset, options.timezone, column.name, times.notes)
        times.values.append(value)
        times.latest.append(latest)
        times.walls.append(uniform.wall)
        times.is_date.append(column.is_not_null() & uniform.are_dates)
    return times


def _read_any_times(
    table: Table, columns: Sequence[pl.Series], options: ReadOptions, row_errors: RowErrors
) -> ParsedTimes:
    numbers = [_plain_numbers(table, column, options) for column in columns]
    pieces = [
        split_times(column.set(plain.is_not_null(), None) if plain.count() else column)
        for column, plain in zip(columns, numbers, strict=True)
    ]
    dates = pl.concat([piece["date"].unique(maintain_order=True) for piece in pieces]).drop_nulls()
    possible = {text: possible_dates(text, options.day_order) for text in dates}

    def place_of(text: str) -> str:
        return table.place(
            min(index for piece in pieces for index in (piece["date"] == text).arg_true().head(1))
        )

    order = options.day_order or _day_order(possible, place_of)
    midnights = {
        text: (day - _EPOCH).days * DAY
        for text, days in possible.items()
        if (day := days.get(ANY_ORDER) or days.get(order or "day"))
    }
    times = ParsedTimes(order, _swapped_by_excel(possible) if table.format == "excel" else [])
    for column, piece, plain in zip(columns, pieces, numbers, strict=True):
        midnight = piece["date"].replace_strict(midnights, default=None, return_dtype=pl.Int64)
        wall, offset = midnight + piece["clock"], piece["offset"]
        if plain.count():
            wall = wall.fill_null(plain)
            if options.time_unit != "excel":
                offset = offset.set(plain.is_not_null(), 0)
        value, latest = _in_utc(wall, offset, options.timezone, column.name, times.notes)
        unreadable = column.is_not_null() & ~value.is_between(_EARLIEST, _LATEST + DAY - 1).fill_null(False)
        row_errors.add(unreadable, _why_unreadable(column, piece["date"], possible, order))
        times.values.append(value.set(unreadable, None))
        times.latest.append(latest.set(unreadable, None))
        times.walls.append(wall.set(unreadable, None))
        times.is_date.append(piece["is_date"] & piece["date"].is_not_null() & ~unreadable)
    return times


def without_blanks(column: pl.Series) -> pl.Series:
    if column.dtype.is_temporal() or cast(int, column.str.len_bytes().min() or 0) > max(map(len, BLANKS)):
        return column
    is_blank = column.is_in(_BLANKS)
    return column.set(is_blank, None) if is_blank.any() else column


def share_of_dates(sample: pl.Series) -> float:
    """Return the share of the sample's values that can be read as dates."""
    dates = split_times(sample).drop_nulls("clock")["date"].drop_nulls()
    return sum(bool(possible_dates(text)) for text in dates) / max(len(sample), 1)


def only_date(sample: pl.Series) -> str | None:
    """Return the date, as written, if the sample has times of day and all are on that one date."""
    pieces = split_times(sample.head(200))
    dates = pieces["date"].drop_nulls().unique()
    return dates[0] if len(dates) == 1 and not pieces["is_date"].all() else None


def _plain_numbers(table: Table, column: pl.Series, options: ReadOptions) -> pl.Series:
    """Return the cells that are plain numbers, as microseconds."""
    is_number = column.str.contains(_NUMBER).fill_null(False)
    if options.time_unit is None and is_number.any():
        is_number &= ~column.str.contains(_COMPACT_DATE)
        if is_number.sum() > column.count() / 2:
            index = is_number.arg_true()[0]
            like_excel = column.filter(is_number).str.contains(_EXCEL_DATE).all()
            hint = " They look like Excel’s date numbers." if like_excel else ""
            raise UnitNeeded(
                f"The times in {quoted(column.name)} are plain numbers, such as {quoted(column[index])} in "
                f"{table.place(index)}.{hint} Give their unit."
            )
    if options.time_unit is None or not is_number.any():
        return pl.repeat(None, len(column), dtype=pl.Int64, eager=True)
    number = column.set(~is_number, None).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    value = (number * float(UNIT_LENGTHS[options.time_unit])).clip(-4e18, 4e18)
    if options.time_unit == "excel":  # Its fractions of a day are seldom written to better than a second.
        return (value / SECOND).round().cast(pl.Int64) * SECOND + _EXCEL_EPOCH
    return value.round().cast(pl.Int64)


def _day_order(possible: PossibleDates, place_of: Callable[[str], str]) -> DayOrder | None:
    """Return the one order that suits every date, or None if the order makes no difference."""
    open_dates = {text: days for text, days in possible.items() if days and ANY_ORDER not in days}
    if not open_dates:
        return None
    orders = [order for order in DAY_ORDERS if all(order in days for days in open_dates.values())]
    if not orders:
        one = min(open_dates, key=lambda text: len(open_dates[text]))
        order = next(iter(open_dates[one]))
        other = next(text for text, days in open_dates.items() if order not in days)
        raise InvalidParameter(
            "day_order",
            f"The dates mix orders of day and month: {quoted(one)} in {place_of(one)} has the {order} first, "
            f"but {quoted(other)} in {place_of(other)} cannot. Correct the file, or say which order holds.",
        )
    for text, days in open_dates.items():
        if len({days[order] for order in orders}) > 1:
            meanings = {order: in_words(days[order]) for order in orders}
            either = " or ".join(f"{meaning} ({order} first)" for order, meaning in meanings.items())
            message = f"{quoted(text)} in {place_of(text)} could be {either}, and no other date settles it."
            raise Ambiguous("day_order", f"{message} Say which comes first.", text, meanings)
    return cast(DayOrder, orders[0]) if len(orders) == 1 else None


def _swapped_by_excel(possible: PossibleDates) -> list[str]:
    """Return a note if Excel may have swapped day and month.

    Opening a day-first file, an American Excel swaps the days up to 12 and leaves the rest as text.
    """
    converted = [days[ANY_ORDER].day for days in possible.values() if ANY_ORDER in days]
    left = [day.day for days in possible.values() for order, day in days.items() if order != ANY_ORDER]
    if not (converted and left and max(converted) <= 12 < min(left)):
        return []
    return [
        "Dates up to the 12th are Excel dates and later ones are text, so Excel may have swapped day and "
        "month in the former. Check them, or use the file from which the workbook was made."
    ]


def _in_utc(
    wall: pl.Series, offset: pl.Series, zone: str, name: str, notes: list[str]
) -> tuple[pl.Series, pl.Series]:
    """Return each time in UTC twice: with a repeated hour on its first pass, and on its second."""
    if zone == "UTC" or not offset.has_nulls():
        value = wall - offset.fill_null(0) if offset.count() else wall
        return value, value

    def local(times: pl.Series, ambiguous: str) -> pl.Series:
        moments = times.clip(_EARLIEST - 2 * DAY, _LATEST + 2 * DAY).cast(pl.Datetime("us"))
        choice = pl.Series([ambiguous])
        return moments.dt.replace_time_zone(zone, ambiguous=choice, non_existent="null").cast(pl.Int64)

    stated = wall - offset
    first = second = stated.fill_null(local(wall, "null"))
    if first.count() < wall.count():  # Only the few times around a change of the clocks are read twice.
        doubtful = (first.is_null() & wall.is_not_null()).arg_true()
        first, second = (
            first.clone().scatter(doubtful, local(wall[doubtful], choice))
            for choice in ("earliest", "latest")
        )
    if repeated := int((first != second).sum()):
        notes.append(
            f"{quoted(name)} has {counted(repeated, 'time')} in the hour repeated when clocks go back. "
            "The earlier of the two is taken, unless that would put an end before its start."
        )
    if skipped := wall.count() - first.count():
        notes.append(
            f"{quoted(name)} has {counted(skipped, 'time')} in the hour skipped when clocks go forward "
            f"in {zone}, read as from a clock not yet changed."
        )
        unchanged = local(wall - DAY, "earliest") + DAY
        first, second = first.fill_null(unchanged), second.fill_null(unchanged)
    return first, second


def _why_unreadable(
    column: pl.Series, dates: pl.Series, possible: PossibleDates, order: DayOrder | None
) -> Callable[[int], str]:
    def reason(index: int) -> str:
        days = possible.get(dates[index], {})
        cell = f"{quoted(column[index])} in {quoted(column.name)}"
        if order and days and ANY_ORDER not in days and order not in days:
            return f"{cell} is not a date with the {order} first"
        return f"{cell} is not a date or time (write it as 2024-01-31 09:30)"

    return reason
