"""The options for reading a file. Imports no polars, so the web process can use it."""

from functools import cache
from typing import Literal
from zoneinfo import available_timezones

from pydantic import field_validator

from mining.engines.parameters import Parameters, parameter

DayOrder = Literal["day", "month", "year"]
TimeUnit = Literal["milliseconds", "seconds", "minutes", "hours", "days", "weeks", "excel"]
DecimalMark = Literal["point", "comma"]

DAY_ORDERS = {
    "day": "Day first (31/12/2024)",
    "month": "Month first (12/31/2024)",
    "year": "Year first (24-12-31)",
}
TIME_UNITS = {
    "days": "Days",
    "hours": "Hours",
    "minutes": "Minutes",
    "seconds": "Seconds (also Unix time)",
    "milliseconds": "Milliseconds",
    "weeks": "Weeks",
    "excel": "Excel's date numbers (45292.5)",
}
DECIMAL_MARKS = {"point": "Point (1,234.5)", "comma": "Comma (1.234,5)"}
_SHORT_UNITS = {"ms": "milliseconds", "s": "seconds", "min": "minutes", "h": "hours", "d": "days"}

# The fields that name one column each.
COLUMN_FIELDS = (
    "case", "activity", "start", "end", "start_clock", "end_clock", "resource", "lifecycle", "instance",
    "status",
)  # fmt: skip


@cache
def _zones() -> dict[str, str]:
    """Return the time zones by their names in lower case. Listing them opens hundreds of files."""
    return {zone.lower(): zone for zone in available_timezones() - {"localtime", "Factory"}}


class TableOptions(Parameters):
    """The options for reading any table, whatever it holds."""

    skip_bad_rows: bool = parameter(False, "Leave out bad rows", "Leave out the rows that cannot be read")
    encoding: str | None = parameter(
        None, "Encoding", "The text's encoding, if not UTF-8, UTF-16 or Windows-1252", advanced=True
    )
    sheet: str | None = parameter(None, "Sheet", "The workbook's sheet to read")

    @field_validator("encoding", "sheet", mode="before")
    @classmethod
    def _blank_is_unset(cls, value: object) -> object:
        return value or None

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"No encoding is called “{name}”. Use a name such as cp1250.") from None
        return name


class ReadOptions(TableOptions):
    """The options for reading a log. For a column, None asks for a guess, and "" or () means none."""

    case: str | None = parameter(None, "Case", "The column that tells one stay or patient from another")
    activity: str | None = parameter(None, "Activity", "The column that says what was done")
    start: str | None = parameter(None, "Start", "The column with each event's time, or its start")
    end: str | None = parameter(None, "End", "The column with the time at which each event ended")
    result: tuple[str, ...] | None = parameter(None, "Result", "The column or columns with results")
    resource: str | None = parameter(None, "Resource", "The column that says who or which unit did it")
    lifecycle: str | None = parameter(
        None, "Lifecycle", "The column that says whether a row starts or completes its activity"
    )
    status: str | None = parameter(
        None, "Status", "The column that marks rows as cancelled, not given or missed, which are left out"
    )
    instance: str | None = parameter(
        None, "Activity instance", "The column that ties a start row to its complete row", advanced=True
    )
    start_clock: str | None = parameter(
        None,
        "Start time of day",
        "The start's time of day, if in a column apart from its date",
        advanced=True,
    )
    end_clock: str | None = parameter(
        None, "End time of day", "The end's time of day, if in a column apart from its date", advanced=True
    )
    timezone: str = parameter("UTC", "Time zone", "The zone of times with no offset, such as Europe/Paris")
    day_order: DayOrder | None = parameter(
        None, "Date order", "How to read a date such as 01/02/2024", choices=DAY_ORDERS
    )
    time_unit: TimeUnit | None = parameter(
        None, "Time unit", "The unit of times that are plain numbers", choices=TIME_UNITS
    )
    decimal_mark: DecimalMark | None = parameter(
        None, "Decimal mark", "How to read a result such as 1,234", choices=DECIMAL_MARKS, advanced=True
    )
    file_order: bool = parameter(
        False,
        "Keep the file’s order",
        "Events of a case with the same time, or with no times at all, happened in the order of their rows",
        advanced=True,
    )

    @field_validator("day_order", "decimal_mark", mode="before")
    @classmethod
    def _no_choice_is_unset(cls, value: object) -> object:
        return value or None

    @field_validator("time_unit", mode="before")
    @classmethod
    def _unit_in_full(cls, value: object) -> str | None:
        if not value:
            return None
        word = str(value).strip().lower()
        for unit in (word, word + "s", _SHORT_UNITS.get(word)):
            if unit in TIME_UNITS:
                return unit
        raise ValueError(f"The unit must be one of: {', '.join(TIME_UNITS)}.")

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name.upper() == "UTC":
            return "UTC"
        if zone := _zones().get(name.strip().lower()):
            return zone
        raise ValueError(f"No time zone is called “{name}”. Use a name such as Europe/Paris.")
