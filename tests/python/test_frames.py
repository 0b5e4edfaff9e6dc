"""A frame, in any of the forms that people have, gives what its file gives."""

import io
from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pytest

import careweb

pytestmark = pytest.mark.filterwarnings("ignore::careweb.InputWarning")

CSV = """case,activity,start,end,result,resource,age,urgent
7,Triage,2024-03-30 23:15:00,,,A,81,true
7,CRP,2024-03-31 01:30:00.250,2024-03-31 02:00:00,112,,81,true
10,Triage,2024-07-01 22:00:00,2024-07-01 22:10:00,,B,,false
10,CRP,2024-07-02 09:00:00,,4.5,B,,false
"""
TIMES = ["start", "end"]
PM4PY = {
    "case": "case:concept:name",
    "activity": "concept:name",
    "start": "start_timestamp",
    "end": "time:timestamp",
    "resource": "org:resource",
    "age": "case:age",
}


def plain():
    return pd.read_csv(io.StringIO(CSV))


def timed(change=lambda times: times):
    frame = plain()
    return frame.assign(**{name: change(pd.to_datetime(frame[name], format="ISO8601")) for name in TIMES})


def zoned(zone):
    return timed(lambda times: times.dt.tz_localize("UTC").dt.tz_convert(zone))


def polars():
    return pl.read_csv(io.StringIO(CSV)).with_columns(pl.col(TIMES).str.to_datetime("%F %T%.f"))


FORMS = {
    "text": plain,
    "naive": timed,
    "nanoseconds": lambda: timed(lambda times: times.dt.as_unit("ns")),
    "UTC": lambda: zoned("UTC"),
    "a zone": lambda: zoned("America/New_York"),
    "a zone with a midnight": lambda: zoned("Europe/Paris"),
    "an offset": lambda: zoned(timezone(timedelta(hours=-3, minutes=-30))),
    "objects": lambda: zoned("Asia/Tokyo").astype(object),
    "categories": lambda: timed().astype("category"),
    "nullable": lambda: timed().convert_dtypes(),
    "float cases": lambda: timed().astype({"case": float, "result": "float32"}),
    "an odd index": lambda: timed().set_axis([9, 3, 3, -1]),
    "cases as the index": lambda: timed().set_index("case"),
    "two levels": lambda: timed().set_index(["case", "start"]),
    "an index that is a column too": lambda: timed().set_index("case", drop=False),
    "lists beside": lambda: timed().assign(codes=[[1], [2], [], None]),
    "pm4py": lambda: zoned("UTC").rename(columns=PM4PY).assign(**{"@@case_index": [0, 0, 1, 1]}),
    "polars": polars,
    "lazy": lambda: polars().lazy(),
    "polars categories": lambda: polars().cast({"activity": pl.Categorical, "resource": pl.Enum(["B", "A"])}),
    "polars NaN": lambda: polars().with_columns(pl.col("result").fill_null(float("nan"))),
    "polars zone": lambda: polars().with_columns(
        pl.col(TIMES).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris")
    ),
    "read": lambda: careweb.read(polars(), all_columns=True),
    "read as pandas": lambda: careweb.read(timed(), all_columns=True),
}


def rows(table):
    """Give a table of either kind as plain values, with its cases as text."""
    columns = {name: [None if pd.isna(it) else it for it in table[name].to_list()] for name in table.columns}
    return columns | {"case": [str(it).removesuffix(".0") for it in columns["case"]]}


def from_file(tmp_path, text, **options):
    (tmp_path / "log.csv").write_text(text)
    return careweb.read(tmp_path / "log.csv", all_columns=True, **options)


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_gives_the_events_of_its_file(form, tmp_path):
    frame = FORMS[form]()
    events = careweb.read(frame, all_columns=True)
    assert rows(events) == rows(from_file(tmp_path, CSV))
    assert rows(events)["start"][1] == datetime(2024, 3, 31, 1, 30, 0, 250_000, UTC)
    assert type(events) is (pd.DataFrame if isinstance(frame, pd.DataFrame) else pl.DataFrame)
    if isinstance(frame, pd.DataFrame):
        pd.testing.assert_frame_equal(frame, FORMS[form]())


def test_pm4pys_copy_of_the_times_is_no_end():
    frame = timed()[["case", "activity", "start"]].rename(columns={"start": "Complete Timestamp"})
    events = careweb.read(frame.assign(**{"time:timestamp": frame["Complete Timestamp"]}), all_columns=False)
    pd.testing.assert_frame_equal(events, careweb.read(frame))


def test_naive_times_are_in_the_zone_given(tmp_path):
    events = careweb.read(timed(), all_columns=True, timezone="America/New_York")
    assert rows(events) == rows(from_file(tmp_path, CSV, timezone="America/New_York"))
    assert events["start"][0].isoformat() == "2024-03-30T23:15:00-04:00"


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "America/Denver"])
@pytest.mark.parametrize("other", ["2024-03-16", "2024-03-15 00:00", "2024-03-15 23:30"])
def test_dates_stay_dates_through_read(zone, other, tmp_path):
    text = f"case,activity,start,end\nA,Drug,2024-03-15,2024-07-18\nA,Scan,{other},\nB,Scan,{other},\n"
    out = {name: tmp_path / f"{name}.csv" for name in ("file", "polars", "pandas")}
    events = from_file(tmp_path, text, timezone=zone, out=out["file"])
    careweb.read(events, all_columns=True, timezone=zone, out=out["polars"])
    as_pandas = from_file(tmp_path, text, timezone=zone, as_pandas=True)
    careweb.read(as_pandas, all_columns=True, timezone=zone, out=out["pandas"])
    assert out["file"].read_text() == out["polars"].read_text() == out["pandas"].read_text()
    assert events.filter(activity="Drug")["end"].dt.to_string("%F %R").to_list() == ["2024-07-18 00:00"]


def test_a_column_of_dates(tmp_path):
    text = "case,activity,date\nA,Drug,2024-03-15\nA,Scan,2024-03-16\n"
    frame = pd.read_csv(io.StringIO(text), parse_dates=["date"])
    forms = [
        frame,
        frame.assign(date=frame["date"].dt.date),
        frame.assign(date=frame["date"].dt.tz_localize("Asia/Tokyo")),
        frame.set_index("date").rename_axis(None),
        pl.read_csv(io.StringIO(text), try_parse_dates=True),
    ]
    assert [rows(careweb.read(it, all_columns=True)) for it in forms] == [rows(from_file(tmp_path, text))] * 5


def test_a_log_with_order_alone_comes_back():
    frame = pl.DataFrame({"case": ["A", "A"], "activity": ["Scan", "Drug"]})
    events = careweb.read(careweb.read(frame, file_order=True, as_pandas=True))
    assert events["activity"].to_list() == ["Scan", "Drug"]
    assert events["start"].isna().all()


def test_a_result_joins_on_cases_that_are_numbers():
    frame, lazy = timed(), polars().lazy()
    assert len(frame.merge(careweb.conform(careweb.pathway(frame), frame), on="case")) == 4
    assert lazy.join(careweb.conform(careweb.pathway(lazy), lazy).lazy(), on="case").collect().height == 4


def test_related_frames_are_read_as_their_files_are(tmp_path):
    texts = {
        "admissions": "hadm_id,admittime,dischtime\n1,2024-01-01 08:00,2024-01-03 10:00\n"
        "2,2024-02-01 09:00,2024-02-02 11:00\n",
        "labs": "hadm_id,charttime,label,value\n1,2024-01-01 09:00,CRP,80\n1,2024-01-02 09:00,Urea,5\n"
        "2,2024-02-01 10:00,CRP,12\n",
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.csv").write_text(text)
    frames = {name: pd.read_csv(tmp_path / f"{name}.csv") for name in texts}
    expected = rows(careweb.read(tmp_path))
    assert len(expected["case"]) == 7
    assert rows(careweb.read(frames)) == expected
    assert rows(careweb.read(frames | {"labs": tmp_path / "labs.csv"})) == expected


def test_bad_rows_are_named_by_position_and_left_out_with_a_warning(capfd):
    frame = timed().set_axis([5, 6, 7, 8])
    frame.loc[6, "case"] = None
    with pytest.raises(careweb.InputError, match=r"log: Row 1 cannot be read.*add skip_bad_rows=True"):
        careweb.read(frame)
    with pytest.warns(careweb.InputWarning, match="Left out 1 row") as caught:
        assert len(careweb.read(frame, skip_bad_rows=True, all_columns=True)) == 3
    assert [it.filename for it in caught] == [__file__]
    assert capfd.readouterr() == ("", "")


def test_read_keeps_what_an_analysis_uses_after_the_commands_columns(command, samples):
    five = command("read surgery.csv").columns
    events = careweb.read("surgery.csv")
    assert five == ["case", "activity", "start", "end", "result"]
    assert events.columns == command("read surgery.csv --all-columns").columns
    assert events.columns[:6] == [*five, "resource"]
    assert careweb.detect(events).equals(careweb.detect("surgery.csv"))
    assert careweb.read("surgery.csv", all_columns=False).columns == five
    assert careweb.read(events.select(five)).columns == five


def visits(hours_east, *, is_local=False):
    """Give visits at every hour, each with a diagnosis on its local date."""
    rows = []
    for case in range(96):
        begins = datetime(2024, 1, 1, 0, 20) + case * timedelta(hours=25)
        day = (begins + timedelta(hours=hours_east)).date().isoformat()
        rows += [(case, "Visit", begins.isoformat() + "Z" * (not is_local)), (case, "Diagnosis", day)]
    return pl.DataFrame(rows, ["case", "activity", "start"], orient="row")


@pytest.mark.parametrize("hours", [-8, -5, 0, 9])
def test_local_dates_beside_times_in_utc_stay_on_the_day_of_their_visit(hours):
    for events in (careweb.read(visits(hours)), careweb.read(careweb.read(visits(hours)))):
        assert events["activity"].to_list() == ["Visit", "Diagnosis"] * 96
        assert events.select(pl.col("start").dt.date().n_unique().over("case"))["start"].max() == 1
        assert events["start"][0] == datetime(2024, 1, 1, 0, 20, tzinfo=UTC)
        assert events["start"][0].utcoffset() == timedelta(hours=hours)


def test_dates_that_miss_their_visit_on_either_side_give_no_zone():
    parts = [visits(hours).with_columns(pl.col("case") + 100 * n) for n, hours in enumerate([4, 4, -9, -12])]
    assert careweb.read(pl.concat(parts))["start"].dtype.time_zone == "UTC"


def test_a_case_attribute_and_an_event_attribute_of_one_name_both_come_back():
    events = careweb.read(timed().assign(**{"case:ward": ["A", "A", "B", "B"], "ward": list("CDEE")}))
    assert events["case:ward"].to_list() == ["A", "A", "B", "B"]
    assert events["ward"].to_list() == list("CDEE")


def test_no_zone_is_guessed_if_one_is_given_or_the_times_have_none():
    with pytest.warns(careweb.InputWarning, match="best in UTC-5"):
        careweb.read(visits(-5))
    assert careweb.read(visits(-5), timezone="UTC")["start"].dtype.time_zone == "UTC"
    assert careweb.read(visits(-5, is_local=True))["start"].dtype.time_zone == "UTC"
