import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from mining.engines.logs.readers.refusals import Ambiguous, BadRows, UnitNeeded
from mining.engines.parameters import InvalidParameter


def log_of(*times):
    return "case\tactivity\ttime\n" + "".join(f"{case}\tA\t{time}\n" for case, time in enumerate(times))


@pytest.fixture
def starts(events):
    return lambda *times, **options: [event.split("|")[2] for event in events(log_of(*times), **options)]


@pytest.mark.parametrize(
    "spelling",
    [
        "2023-03-25T14:05:00Z", "2023-03-25 14:05", "2023/3/25 14:05:00.000", "25/03/2023 14:05",
        "3/25/23 2:05 PM", "3/25/2023 2:05:00 p.m.", "25.03.2023 14.05", "25. 3. 2023, 14:05 Uhr",
        "25-03-2023 14h05", "25 Mar 2023 14:05", "March 25th, 2023 at 2:05pm", "25-MAR-23 02.05.00.000000 PM",
        "25MAR2023:14:05:00", "samedi 25 mars 2023 à 14:05", "25. März 2023 14:05", "20230325140500",
        "202303251405", "20230325T150500+0100", "25/03/2023 1405", "Sat, 25 Mar 2023 09:05:00 -0500",
        "Sat Mar 25 15:05:00 CET 2023", "2023-03-25 19:35:00+05:30", "2023-03-25 16:05:00+02",
        "2023-03-25 14:05:00 UTC", "2023-03-25T15:05+01:00[Europe/Paris]", "2023-03-25 14:05:00,000",
        "Mar 25 2023  2:05PM", "2023-03-25 14:05:00.0000000 +00:00",
    ],
)  # fmt: skip
def test_spellings_of_one_moment(starts, spelling):
    assert starts(spelling) == ["2023-03-25T14:05:00Z"]
    assert starts("1 Jan 2020", spelling)[1] == "2023-03-25T14:05:00Z"


@pytest.mark.parametrize(
    ("spelling", "meant"),
    [
        ("2023-03-25 12:10 AM", "2023-03-25T00:10:00Z"),
        ("2023-03-25 12 PM", "2023-03-25T12:00:00Z"),
        ("2023-03-25 24:00", "2023-03-26T00:00:00Z"),
        ("2023-03-25 08:00:01.25", "2023-03-25T08:00:01.250Z"),
        ("20230325", "2023-03-25"),
        ("25/03/85", "1985-03-25"),
        ("2190-03-25", "2190-03-25"),
    ],
)
def test_edges_of_the_clock_and_calendar(starts, spelling, meant):
    assert starts(spelling) == [meant]


@pytest.mark.parametrize(
    "spelling",
    ["2023-02-30", "2023-03-25 25:00", "2023-03-25 10:61", "2023-03-25 14:05 AM", "soon",
     "2023-03-25 14:05 IST",
     "2023-03", "0000-00-00", "2023-03-25 09", "14:05:00", "17", "2023-03-25 10:00+99:00", "٢٠٢٣"],
)  # fmt: skip
def test_what_is_no_time_is_a_bad_row(read, spelling):
    with pytest.raises(BadRows, match="Row 3"):
        read(log_of("2023-01-01", spelling))


@pytest.mark.parametrize("odd", ["2023-02-30 10:00:00", "2023-02-01 25:00:00", "2023-13-01 10:00:00"])
def test_a_column_of_one_shape_is_still_checked(read, odd):
    with pytest.raises(BadRows, match="Row 3"):
        read(log_of("2023-01-01 10:00:00", odd))


@pytest.mark.parametrize("ending", ["", ".250", ".000250", "Z", ".250Z"])
def test_a_column_of_one_shape_reads_as_a_mixed_one(starts, ending):
    time = f"2023-07-01T10:00:59{ending}"
    assert starts(time, timezone="Europe/Paris") == starts(time, "1 Jan 2020", timezone="Europe/Paris")[:1]


def test_one_late_date_settles_the_whole_column(starts):
    assert starts(*["02/03/2023"] * 3000, "13/03/2023")[0] == "2023-03-02"
    assert starts(*["02/03/2023"] * 3000, "03/13/2023")[0] == "2023-02-03"


def test_an_end_settles_the_starts(events):
    assert events("case,activity,start,end\n1,A,02/03/2023,14/03/2023")[0].startswith("1|A|2023-03-02")


def test_an_open_order_is_asked_with_both_readings(starts):
    with pytest.raises(Ambiguous, match="row 3") as refusal:
        starts("01/01/2023", "02/03/2023 10:00")
    assert refusal.value.readings == {"day": "2 March 2023", "month": "3 February 2023"}
    assert starts("02/03/2023", day_order="month") == ["2023-02-03"]
    assert starts("01/01/2023") == ["2023-01-01"]


def test_a_short_year_may_come_first(starts):
    with pytest.raises(Ambiguous, match="year first"):
        starts("23-03-25")
    assert starts("23-03-25", day_order="year") == ["2023-03-25"]


def test_mixed_orders_are_never_read_row_by_row(starts):
    with pytest.raises(InvalidParameter, match=r"mix.*row 2.*row 3"):
        starts("13/03/2023", "03/14/2023", skip_bad_rows=True)
    with pytest.raises(BadRows, match=r"Row 3.*day first"):
        starts("13/03/2023", "03/14/2023", day_order="day")


def test_plain_numbers_need_a_unit(starts):
    with pytest.raises(UnitNeeded):
        starts("0", "3")
    assert starts("0", "1,5", time_unit="d", timezone="Asia/Tokyo") == [
        "1970-01-01T00:00:00Z",
        "1970-01-02T12:00:00Z",
    ]
    assert starts("1679753100", time_unit="seconds") == ["2023-03-25T14:05:00Z"]
    assert starts("45010.586806", time_unit="excel", timezone="Europe/Paris") == ["2023-03-25T13:05:00Z"]
    with pytest.raises(BadRows):
        starts("1", "1e400", time_unit="days")


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe"])
def test_local_times_agree_with_zoneinfo(starts, zone):
    draw = random.Random(1)
    walls = [datetime(2017, 1, 1) + timedelta(hours=hour, minutes=draw.randrange(60)) for hour in range(8760)]
    expected = [f"{wall.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" for wall in walls]
    assert starts(*walls, timezone=zone) == expected


def test_an_offset_outranks_the_zone(starts):
    assert starts("2023-07-01 12:00Z", "2023-07-01 12:00", timezone="europe/paris") == [
        "2023-07-01T12:00:00Z",
        "2023-07-01T10:00:00Z",
    ]


def test_an_event_may_span_the_repeated_hour(events, read):
    text = "case,activity,start,end\n1,A,2023-10-29 02:50,2023-10-29 02:10"
    assert events(text, timezone="Europe/Paris") == ["1|A|2023-10-29T00:50:00Z|2023-10-29T01:10:00Z"]
    assert "clocks go back" in read(text, timezone="Europe/Paris").notes[0]


@pytest.mark.parametrize(
    ("columns", "cells", "times"),
    [
        ("Date,Time", "25/03/2023,9:05", "2023-03-25T09:05:00Z"),
        ("date,time", "20230325,905", "2023-03-25T09:05:00Z"),
        ("date,time", "2023-03-25,2023-03-25 09:05", "2023-03-25T09:05:00Z"),
        ("Visit date,Visit time", "2023-03-25,09:05", "2023-03-25T09:05:00Z"),
        ("date,start,end", "2023-03-25,23:30,01:00", "2023-03-25T23:30:00Z|2023-03-26T01:00:00Z"),
        ("start date,start time,end date,end time", "2023-03-25,09:05,2023-03-27,08:00",
         "2023-03-25T09:05:00Z|2023-03-27T08:00:00Z"),
        ("start,end", "2023-03-25,NULL", "2023-03-25"),
        ("start,end", ",2023-03-25", "2023-03-25"),
        ("time,completed", "2023-03-25,yes", "2023-03-25"),
        ("birth date,seen on", "1950-01-01,2023-03-25", "2023-03-25"),
        ("time:timestamp,start_timestamp", "2023-03-26,2023-03-25",
         "2023-03-25|2023-03-26"),
    ],
)  # fmt: skip
def test_layouts_of_time_columns(events, columns, cells, times):
    assert events(f"case,activity,{columns}\n1,A,{cells}") == [f"1|A|{times}"]
