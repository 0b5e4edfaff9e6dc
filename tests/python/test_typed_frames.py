"""On random logs, a frame of any types gives what its CSV and Parquet files give."""

import random
import re
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest

import careweb

pytestmark = pytest.mark.filterwarnings("ignore::careweb.InputWarning")

ZONES = [None, UTC, ZoneInfo("Europe/Paris"), ZoneInfo("America/St_Johns"), timezone(timedelta(hours=-3.5))]
# The clocks change, times are negative, and polars knows no summer time.
FIRST_DAYS = [datetime(2024, 3, 30), datetime(2024, 10, 26), datetime(1969, 12, 30), datetime(2150, 7, 1)]
STEPS = [timedelta(days=1), timedelta(hours=6), timedelta(minutes=17), timedelta(seconds=4001.25)]
TIMES = ("start", "end")


def random_columns(draw, zone):
    """Give a log's columns as Python values, with blanks, padding, midnights and some bad rows."""
    rows, first, step = range(draw.choice([3, 40])), draw.choice(FIRST_DAYS), draw.choice(STEPS)

    def time(steps):
        moment = first + step * steps
        return moment.replace(tzinfo=zone).astimezone(UTC).astimezone(zone) if zone else moment

    def some(values, blanks=0.2):
        return [None if row > 1 and draw.random() < blanks else draw.choice(values) for row in rows]

    starts = [draw.randrange(60) for _ in rows]
    lengths = [1, 2, *some([0, 1, 2, 5, 9, -1], draw.choice([0, 0.5, 1]))[2:]]
    return {
        "case": some(draw.choice([[7, 10, 300], ["007", "7", " A", "NA"]]), 0.03),
        "activity": some(["Triage", "CRP ", "Scan", "\u00a0Scan", "Rö"], 0.03),
        "start": [None if row > 1 and draw.random() < 0.03 else time(it) for row, it in enumerate(starts)],
        "end": [None if it is None else time(start + it) for start, it in zip(starts, lengths, strict=True)],
        "result": some(draw.choice([[1.5, 112.0, -0.25], [3, 40], ["4,5", "high", "", " "]])),
        "resource": some(["A", "B", ""]),
        "urgent": some([True, False]),
    }


def as_csv(columns):
    def text(value):
        if isinstance(value, datetime):
            return value.isoformat()
        return str(value).lower().removesuffix(".0") if isinstance(value, bool | float) else str(value)

    texts = {name: [None if it is None else text(it) for it in cells] for name, cells in columns.items()}
    return pl.DataFrame(texts, dict.fromkeys(texts, pl.String)).write_csv()


def as_pandas(draw, columns):
    frame = pd.DataFrame({name: pd.Series(cells) for name, cells in columns.items()})
    for name in frame:
        if name in TIMES:
            frame[name] = frame[name].dt.as_unit(draw.choice(["ms", "us", "ns"]))
        elif draw.random() < 0.3:
            frame[name] = frame[name].convert_dtypes()
        if draw.random() < 0.3:
            frame[name] = frame[name].astype(draw.choice(["category", object]))
    return frame


def as_polars(draw, columns):
    frame = pl.DataFrame(columns)
    for name, dtype in frame.schema.items():
        if name in TIMES:
            frame = frame.cast({name: pl.Datetime(draw.choice(["ms", "us", "ns"]), dtype.time_zone)})
        elif dtype == pl.String and draw.random() < 0.5:
            names = frame[name].drop_nulls().unique().sort()
            frame = frame.cast({name: draw.choice([pl.Categorical, pl.Enum(names)])})
    return frame


def events(log, zone, tmp_path):
    """Give the events as the command writes them, which shows which times are only dates."""
    out = tmp_path / "events.csv"
    careweb.read(log, timezone=zone, skip_bad_rows=True, out=out)
    return out.read_text()


@pytest.mark.parametrize("seed", range(30))
def test_a_frame_gives_the_events_of_its_file(seed, tmp_path):
    draw = random.Random(seed)
    zone, log_zone = draw.choice(ZONES), draw.choice(["UTC", "Europe/Paris"])
    columns = random_columns(draw, zone)
    (path := tmp_path / "log.csv").write_text(as_csv(columns))
    expected = events(path, log_zone, tmp_path)
    assert expected.count("\n") > 1
    assert events(as_pandas(draw, columns), log_zone, tmp_path) == expected
    if isinstance(zone, timezone) and zone != UTC:  # polars has no such zone.
        return
    frame = as_polars(draw, columns)
    path.write_text(re.sub(r"\.0,", ",", frame.write_csv()))  # A whole float reads as a whole number.
    assert events(frame, log_zone, tmp_path) == events(path, log_zone, tmp_path)
    if seed < 3:  # Each starts a process.
        frame.write_parquet(tmp_path / "log.parquet")
        assert events(tmp_path / "log.parquet", log_zone, tmp_path) == events(path, log_zone, tmp_path)


def test_times_that_also_serve_as_text_or_are_out_of_range(tmp_path):
    times = [datetime(2024, 1, 1, 8), datetime(1, 1, 1), datetime(2024, 1, 2, 9)]
    frame = pl.DataFrame({"case": ["A", "A", "B"], "activity": "Scan", "start": times, "end": times[0]})
    with pytest.raises(careweb.InputError, match=r"“0001-01-01 00:00:00.000000” in “start” is not a date"):
        careweb.read(frame)
    with pytest.raises(careweb.InputError, match=r"its end, “2024-01-01 08:00:00.000000”, is before"):
        careweb.read(frame[[0, 2]])
    by_time = careweb.read(frame[[0, 2]].drop("end"), case="start", start="start")
    assert by_time["case"].str.head(10).to_list() == ["2024-01-01", "2024-01-02"]


def test_padding_is_found_however_late_it_comes():
    rows = 3000
    frame = pl.DataFrame(
        {
            "case": [f"P{row // 10}" for row in range(rows - 1)] + ["P0 "],
            "activity": [f"Step {row % 7}" for row in range(rows - 1)] + ["Step\0 1\u00a0"],
            "start": pl.Series(range(1, rows + 1)).cast(pl.Datetime("ms")),
        }
    )
    for log in (frame, pd.DataFrame(frame.to_dict(as_series=False))):
        found = careweb.read(log)
        assert set(found["case"]) == {f"P{case}" for case in range(rows // 10)}
        assert set(found["activity"]) == {f"Step {step}" for step in range(7)}


def test_a_placeholder_date_is_no_time():
    days = [datetime(2024, 1, day, 8) for day in (1, 2, 3)]
    starts, ends = [days[0], days[1], datetime(1900, 1, 1)], [days[1], datetime(2099, 12, 31), days[2]]
    frame = pl.DataFrame({"case": "A", "activity": ["Scan", "Ward", "Triage"], "start": starts, "end": ends})
    with pytest.raises(careweb.InputError, match=r"“1900-01-01 .*is a placeholder .*skip_bad_rows=True"):
        careweb.read(frame)
    events = careweb.read(frame, skip_bad_rows=True)
    assert events["activity"].to_list() == ["Scan", "Ward"]
    assert events["end"].is_null().to_list() == [False, True]
