"""The quick reader of ISO 8601 agrees with Python, and leaves all else to the general reader."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from mining.engines.logs.readers.time_of_day import uniform_iso_times

FRACTIONS = [[""], [".250"], [".000001"], [".5"], ["", ".25", ".123456", ".123456789"]]
ZONES = [[""], ["Z"], ["+00:00"], ["+01:00"], ["+00:00", "+02:00", "-03:30"]]


def microseconds(moment):
    return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)


@pytest.mark.parametrize("zones", ZONES)
@pytest.mark.parametrize("fractions", [*FRACTIONS, None])
def test_times_of_one_shape_are_read_as_python_reads_them(fractions, zones):
    draw = random.Random(1)
    moments = [datetime(1960, 1, 1) + timedelta(seconds=draw.randrange(2**31)) for _ in range(30)]
    clocks = [f"{it:%F %T}{draw.choice(fractions)}" if fractions else f"{it:%FT%R}" for it in moments]
    texts = [clock + draw.choice(zones) for clock in clocks]
    times = uniform_iso_times(pl.Series([None, *texts]))
    expected = [datetime.fromisoformat(text) for text in texts]
    assert times.wall.to_list() == [None, *(microseconds(it.replace(tzinfo=UTC)) for it in expected)]
    if zones == [""]:
        assert times.utc is None
    else:
        assert times.utc.to_list() == [None, *map(microseconds, expected)]


@pytest.mark.parametrize(
    ("first", "other"),
    [
        ("09:30:00", "09:30:00 PM"),
        ("09:30:00", "09:30:00Z"),
        ("09:30:00", "09:30"),
        ("09:30:00", "09:30:00."),
        ("09:30:00", "09:30:00.5é"),
        ("09:30:00.123", "09:30:00 CET"),
        ("09:30", "09:30:15"),
        ("09:30", "24:00"),
        ("09:30:00Z", "09:30:00.50"),
        ("09:30:00Z", "09:30:00+01:00"),
        ("09:30:00+01:00", "09:30:00.12345"),
        ("09:30:00+01:00", "09:30:00+19:00"),
        ("09:30:00+01:00", "09:30:00+01:75"),
    ],
)
def test_any_other_column_is_left_to_the_general_reader(first, other):
    assert uniform_iso_times(pl.Series([f"2024-01-31 {first}", f"2024-01-31 {other}"])) is None
