"""Times that are only dates, and logs with order alone, from the file to its export."""

from datetime import date, datetime, timedelta
from random import Random

import pytest

from careweb.errors import Refusal
from mining.engines.logs.appending import append
from mining.engines.logs.date_only import undated
from mining.engines.logs.editing import relabelled
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.readers.serialization import dump_read_result, load_read_result
from mining.engines.logs.summary import stays as lengths_of_stay
from mining.engines.logs.writing import log_table, xes_pieces
from mining.engines.time_units import DAY, HOUR
from tests.engines.dated_stays import ZONE, Row, as_csv, at_other_hours, day_of, is_date, log_of, stays
from tests.engines.event_logs import events_by_case

HEAD = "case,activity,start,end\n"


def with_ends(rows, seed):
    random = Random(seed)
    ends = (
        [None, day_of(it.start), day_of(it.start) + timedelta(2)]
        + ([] if is_date(it.start) else [it.start + timedelta(days=9, minutes=5)])
        for it in rows
    )
    return [row._replace(end=random.choice(choices)) for row, choices in zip(rows, ends, strict=True)]


@pytest.mark.parametrize("timezone", ["UTC", "Pacific/Auckland", "America/Los_Angeles"])
def test_a_date_among_times_stays_a_date_and_a_true_midnight_a_time(events, timezone):
    text = (
        HEAD + "A,Admission,2024-03-15 09:30,2024-03-15\nA,Abrasion,2024-03-15,\nA,Round,2024-03-16 00:00,\n"
    )
    admission, abrasion, midnight = events(text, timezone=timezone)
    assert admission.startswith("A|Admission|2024-03-1") and admission.endswith("Z|2024-03-15")
    assert abrasion == "A|Abrasion|2024-03-15"
    assert midnight.endswith(":00:00Z")


@pytest.mark.parametrize(
    ("winter", "summer", "days_early", "timezone"),
    [
        (" 00:00:00", " 00:00:00", 0, "America/New_York"),
        ("T00:00:00+01:00", "T00:00:00+02:00", 0, "UTC"),
        (" 00:00:00", " 01:00:00", 0, "Asia/Tokyo"),
        ("T23:00:00Z", "T22:00:00Z", 1, "UTC"),
    ],
)
def test_a_column_of_midnights_holds_dates_even_after_a_shift_of_zone(
    events, winter, summer, days_early, timezone
):
    days = [date(2024, 1, 1) + timedelta(11 * number) for number in range(30)]
    rows = (
        f"A,Visit,{day - timedelta(days_early)}{summer if 3 < day.month < 11 else winter},\n" for day in days
    )
    assert events(HEAD + "".join(rows), timezone=timezone) == [f"A|Visit|{day}" for day in days]


@pytest.mark.parametrize("hours", [(0, 1), (8, 8), (0, 12)])
def test_other_whole_hours_stay_times(read, hours):
    rows = (f"A,Dose,2024-01-{day:02} {hours[day % 2]:02}:00,\n" for day in range(1, 30))
    assert not read(HEAD + "".join(rows)).log.has_dates


def test_an_activity_with_nothing_but_midnights_holds_dates(read):
    rows = "".join(
        f"{n},In,2024-01-{n} 09:30,\n{n},Drug,2024-01-{n + n % 2} 00:00:00,\n" for n in range(10, 30)
    )
    log = read(HEAD + rows).log
    assert [log.activity[event] for event in range(40) if log.date_starts[event]] == ["Drug"] * 20
    same_day = "".join(f"{n},In,2024-01-{n} 09:30,\n{n},Drug,2024-01-{n} 00:00,\n" for n in range(10, 30))
    assert read(HEAD + same_day).log.date_starts.sum() == 20
    shifted = "".join(f"{n},In,2024-01-{n} 00:00,\n{n},Drug,2024-01-{n} 09:30,\n" for n in range(10, 30))
    assert not read(HEAD + shifted).log.has_dates


@pytest.mark.parametrize("end", ["2024-03-01", "2024-03-01 00:00:00"])
@pytest.mark.parametrize("start", ["10:00", "23:30-08:00", "00:30+13:00"])
def test_an_end_that_is_a_date_is_never_before_a_start_on_that_day(read, start, end):
    log = read(HEAD + f"A,Visit,2024-03-01 {start},{end}\nB,Visit,2024-03-01 10:00,2024-03-04 11:00\n").log
    assert log.date_ends.tolist() == [True, False] and log.end[0] >= log.start[0]


def test_an_end_on_an_earlier_date_is_refused(read):
    with pytest.raises(Refusal, match="before its start"):
        read(HEAD + "A,Visit,2024-03-02 00:10,2024-03-01\n")


def test_a_complete_row_with_only_a_date_ends_that_days_start(events):
    text = "case,activity,time,lifecycle\nA,Scan,2024-03-01,complete\nA,Scan,2024-03-01 10:00,start\n"
    assert events(text) == ["A|Scan|2024-03-01T10:00:00Z|2024-03-01"]


def test_a_stay_that_ends_on_a_date_is_whole_days(read):
    text = HEAD + "A,In,2024-03-30 22:00,\nA,Out,2024-04-01,\n"
    text += "B,In,2024-03-01 10:00,2024-03-01 15:00\nB,Death,2024-03-01,\n"
    assert lengths_of_stay(read(text, timezone=ZONE).log).tolist() == [2 * DAY, 5 * HOUR]


@pytest.mark.parametrize("seed", range(3))
def test_dates_come_through_edits_appending_and_exports(tmp_path, read, file, seed):
    rows = with_ends(stays(25, seed), seed)
    log = log_of(rows, tmp_path)
    whole = events_by_case(log)
    written = {(case, activity): times for case, activity, *times, _ in log_table(log).rows()}
    for row in rows:
        for time, text in zip(row[2:], written[row[:2]], strict=True):
            assert time == (text and (date if len(text) == 10 else datetime).fromisoformat(text))

    assert events_by_case(at_other_hours(log, seed)) == whole
    assert events_by_case(log.take([7, 3])) == {name: whole[name] for name in ("c7", "c3")}
    without = log_of([row for row in rows if row.activity != "Admission"], tmp_path)
    assert events_by_case(relabelled(log, {}, ["Admission"])) == events_by_case(without)
    shuffled = Random(seed).sample(rows, len(rows))
    both, changes = append(log_of(shuffled[:80], tmp_path), log_of(shuffled[50:], tmp_path))
    assert events_by_case(both) == whole and (changes.known, changes.corrected) == (30, 0)
    for export in (log_table(log).write_csv(), b"".join(xes_pieces(log))):
        assert events_by_case(read(export, timezone=ZONE).log) == whole
    saved = dump_read_result(read(as_csv(rows), timezone=ZONE))
    assert events_by_case(load_read_result(file(saved)).log) == whole


def test_dates_that_were_stored_as_times_are_not_doubled(read):
    times = [day * DAY + (day > 19_820) * HOUR for day in range(19_800, 19_840)]
    rows = (f"A,Visit,{date(1970, 1, 1) + timedelta(time // DAY)},\n" for time in times)
    stored = EventLog.of({"A": [Event("Visit", time) for time in times]})
    assert append(stored, read(HEAD + "".join(rows)).log)[1].known == 40


def test_an_undated_log_tells_no_date_or_hour_and_keeps_which_events_share_a_day(tmp_path):
    def exported(admitted):
        day = admitted.date()
        rows = [("Admission", admitted), ("Drug", day), ("Surgery", day + timedelta(3))]
        return log_table(undated(log_of([Row("A", *row) for row in rows], tmp_path)))["start"].to_list()

    expected = ["1970-01-01T00:00:00Z", "1970-01-01", "1970-01-04"]
    assert exported(datetime(2024, 3, 30, 9, 30)) == exported(datetime(2021, 7, 2, 23, 5)) == expected

    rows = stays(40, 1, year=2021, dated={"Surgery": 1})
    shifted = {row[:2]: row[2][:10] for row in log_table(undated(log_of(rows, tmp_path))).rows()}
    surgery = {row.case: row.start for row in rows if row.activity == "Surgery"}
    for case, activity, start, _ in rows:
        ours, theirs = shifted[case, activity], shifted[case, "Surgery"]
        assert (ours < theirs, ours > theirs) == (
            day_of(start) < surgery[case],
            day_of(start) > surgery[case],
        )


def xes(*steps, time=""):
    stamp = f'<date key="time:timestamp" value="{time}"/>' * bool(time)
    events = "".join(f'<event><string key="concept:name" value="{step}"/>{stamp}</event>' for step in steps)
    return f'<log><trace><string key="concept:name" value="A"/>{events}</trace></log>'


def test_an_xes_file_with_no_times_keeps_its_order(read, events):
    steps = ["Triage", "X-ray", "Cast", "X-ray"]
    log = read(xes(*steps)).log
    assert not log.has_times
    for text in (xes(*steps), log_table(log).write_csv(), b"".join(xes_pieces(log))):
        assert events(text) == [f"A|{step}" for step in steps]
    assert append(log, log)[1].known == 4
    with pytest.raises(Refusal, match="The file has times and the log has none"):
        append(log, read(xes("Triage", time="2024-03-01T09:00:00Z")).log)


@pytest.mark.parametrize("time", ["2024-03-01T00:00:00.000+01:00", "2024-03-01T09:00:00Z"])
def test_the_files_order_counts_among_ties_when_asked(read, time):
    steps = ["Triage", "Surgery", "Discharge"]
    assert len(set(read(xes(*steps, time=time)).log.start)) == 1
    log = read(xes(*steps, time=time), file_order=True).log
    for each in (log, relabelled(log, {}), append(log, log)[0], undated(log)):
        assert [event.activity for event in each.events(0)] == steps and len(set(each.start)) == 3


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-15-09.30.00.000000", "2024-03-15_09:30", "2024-03-15_09-30-00", "2024-03-15-09:30",
        "2024/03/15/09:30", "15.03.2024-09:30", "15.03.2024,09:30", "15/03/2024 @ 09:30",
        "15/03/2024 / 09:30", "15/03/2024 – 09h30", "2024-03-15.09:30:00", "15MAR2024:09:30:00",
        "15-MAR-24 09.30.00.000000 AM", "20240315-093000", "20240315_0930", "2024-03-15T0930",
        "Mar 15 2024  9:30:00:000AM", "2024-03-15 T 09:30", "15.03.2024 kl. 09.30",
    ],
)  # fmt: skip
def test_any_usual_mark_may_part_date_and_time(events, time):
    assert events(f'case,activity,time\nA,X-ray,"{time}"\n') == ["A|X-ray|2024-03-15T09:30:00Z"]


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("2024-03-15 00:00:00", "1899-12-30 13:24:02"),
        ("2024-03-15 00:00:00.000", "1900-01-01 13:24:02.000"),
        ("3/15/2024 12:00:00 AM", "12/30/1899 1:24:02 PM"),
        ("15.03.2024 0:00", "01.01.1904 13:24:02"),
        ("2024-03-15T00:00:00Z", "1970-01-01T13:24:02Z"),
        ("15MAR2024:00:00:00", "01JAN1960:13:24:02"),
        ("2024-03-15-00.00.00.000000", "0001-01-01-13.24.02.000000"),
    ],
)
def test_a_padded_date_and_a_padded_time_of_day_are_joined(events, day, clock):
    text = f"case,activity,date,time\nA,X-ray,{day},{clock}\n"
    assert events(text) == ["A|X-ray|2024-03-15T13:24:02Z"]


@pytest.mark.parametrize(
    ("days", "clocks"),
    [
        (
            ("15-MAR-24 12.00.00.000 AM", "16-MAR-24 12.00.00.000 AM"),
            ("01-JAN-70 01.30.00.000 PM", "01-JAN-70 09.00.00.000 AM"),
        ),
        (("2024-03-15", "2024-03-16"), ("2025-06-01 13:30:00", "2025-06-01 09:00:00")),
        (("2024-03-15 00:00:00", "2024-03-16 00:00:00"), ("2024-03-15 13:30:00", "2024-03-16 09:00:00")),
        (("2024-03-15", "2024-03-16"), ("0 days 13:30:00", "0 days 09:00:00")),
        (("2024-03-15", "2024-03-16"), ("0.5625", "0.375")),
    ],
)
def test_a_time_of_day_beside_its_date_is_never_dropped(events, days, clocks):
    rows = "".join(f"A,Scan,{day},{clock}\n" for day, clock in zip(days, clocks, strict=True))
    assert events("case,activity,date,time\n" + rows) == [
        "A|Scan|2024-03-15T13:30:00Z",
        "A|Scan|2024-03-16T09:00:00Z",
    ]


def test_xes_gets_a_whole_timestamp_for_a_date(read):
    xes = b"".join(xes_pieces(read(HEAD + "A,In,2024-03-15 09:30,\nA,Drug,2024-03-15,\n").log))
    assert b'value="2024-03-15T00:00:00Z"/><boolean key="careweb:date_only" value="true"/>' in xes
    again = read(xes, timezone="America/New_York").log
    assert log_table(again)["start"].to_list() == ["2024-03-15T09:30:00Z", "2024-03-15"]
