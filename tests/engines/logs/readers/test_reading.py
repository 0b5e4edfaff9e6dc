import json
import random
import subprocess
import sys

import pytest

from careweb.errors import Refusal
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import preview, read_log
from mining.engines.logs.readers.refusals import MAX_LISTED_ROWS, Ambiguous, BadRows, ColumnNeeded
from mining.engines.parameters import InvalidParameter
from mining.engines.time_units import HOUR

DIRTY = (
    "case,activity,start,end\n"
    "1,Admit,2023-01-01,\n,Admit,2023-01-01,\n2,,2023-01-01,\n2,Drip,2023-01-05,2023-01-04\n2,Exit,,\n"
)


def test_row_order_leaves_no_trace_within_a_case(read):
    draw = random.Random(0)
    cases, lines = {}, []
    for _ in range(400):
        case, activity, result = (
            draw.choice(["7", "007", "NA", "null"]),
            draw.choice("abÉZ"),
            draw.choice(["", "x"]),
        )
        start, length = draw.randrange(9), draw.choice([None, 0, 2])
        end = None if length is None else start + length
        cases.setdefault(case, []).append(Event(activity, start * HOUR, end and end * HOUR, result))
        lines.append(f"{case},{activity},{start},{'' if end is None else end},{result}")
    log = read("case,activity,start,end,result\n" + "\n".join(lines), time_unit="hours").log
    expected = EventLog.of(cases)
    assert (log.case_ids, log.activity.names) == (expected.case_ids, expected.activity.names)
    assert [log.events(case) for case in range(4)] == [expected.events(case) for case in range(4)]


def test_bad_rows_refuse_the_file_with_every_reason(read):
    with pytest.raises(BadRows, match=r"Row 3 cannot be read: it has no case.*4 rows") as refusal:
        read(DIRTY)
    causes = {3: "no case", 4: "no activity", 5: "before its start", 6: "no time"}
    assert [row for row, reason in refusal.value.rows if causes[row] in reason] == [3, 4, 5, 6]


def test_skipped_rows_leave_no_names_behind(read):
    reading = read(DIRTY, skip_bad_rows=True)
    assert (reading.log.case_ids, reading.log.activity.names, reading.skipped_count) == (["1"], ["Admit"], 4)


def test_the_list_of_bad_rows_is_capped(read):
    reading = read(DIRTY + "3,A,never,\n" * 2000, skip_bad_rows=True)
    assert (len(reading.skipped), reading.skipped_count) == (MAX_LISTED_ROWS, 2004)


def test_skipping_every_row_is_refused(read):
    with pytest.raises(Refusal, match="No row can be read"):
        read("case,activity,time\n1,A,never\n", skip_bad_rows=True)


def test_named_columns_outrank_guesses_and_find_the_header(read):
    text = "Report,of,May,2023\nwho,what,at,resource\n1,A,2023-01-01,Lab\n"
    log = read(text, case="WHO", activity="what", start="at", resource="").log
    assert log.events(0)[0].resource == ""
    assert log.case_attributes["resource"][0] == "Lab"


@pytest.mark.parametrize(
    ("text", "options", "field"),
    [
        ("case,thing,time\n1,A,2023-01-01", {}, "activity"),
        ("case,activity,time\n1,A,2023-01-01", {"end": "stop"}, "end"),
        ("case,activity,time\n1,A,2023-01-01", {"start": ""}, "start"),
        ("case,activity,time,time\n1,A,2023-01-01,2023-01-02", {}, "start"),
    ],
)
def test_a_missing_or_doubled_column_names_its_field(read, text, options, field):
    with pytest.raises(ColumnNeeded) as refusal:
        read(text, **options)
    assert refusal.value.field == field


def test_case_attributes_have_one_value_a_case(read):
    text = "patient,visit no,activity,time,age,room\n"
    text += "p,1,A,2023-01-01,,a\np,1,B,2023-01-02,61,b\np,2,A,2023-01-03,,a"
    attributes = read(text).log.case_attributes
    assert {name: [column[0], column[1]] for name, column in attributes.items()} == {
        "patient": ["p", "p"],
        "age": ["61", ""],
    }


def test_columns_named_as_activities_hold_their_results(read):
    rows = ["1;CRP;2023-01-01;21,5;NA", "1;Lactic acid;2023-01-02;21,5;1,250", "1;Exit;2023-01-03;21,5;"]
    reading = read("case;activity;time;crp;LacticAcid\n" + "\n".join(rows))
    assert [event.result for event in reading.log.events(0)] == ["21.5", "1.250", ""]


def test_several_results_in_a_row_are_all_kept(read):
    text = "case,activity,time,sys,dia\n1,BP,2023-01-01,120,80\n1,BP,2023-01-02,,70"
    assert [event.result for event in read(text, result=("sys", "dia")).log.events(0)] == [
        "sys=120; dia=80",
        "70",
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            ["1,234", "0,5", "1.234,5", "<0,01", "left, upper"],
            ["1.234", "0.5", "1234.5", "<0.01", "left, upper"],
        ),
        (["1,234", "0.5", "1 234.5", "007"], ["1234", "0.5", "1234.5", "007"]),
        (["1.234", "120/80"], ["1.234", "120/80"]),
    ],
)
def test_the_column_tells_its_decimal_mark(read, written, meant):
    text = "case;activity;time;result\n" + "".join(f"{n};A;2023-01-01;{x}\n" for n, x in enumerate(written))
    result = read(text).log.result
    assert [result[index] for index in range(len(meant))] == meant


def test_an_open_decimal_mark_is_asked(read):
    text = "case;activity;time;result\n1;A;2023-01-01;1,234\n"
    with pytest.raises(Ambiguous, match=r"1\.234.*1234"):
        read(text)
    assert read(text, decimal_mark="comma").log.result[0] == "1.234"


def test_activities_spelled_almost_alike_are_told(read):
    reading = read("case,activity,time\n1,Scan,2023-01-01\n1,SCAN,2023-01-02")
    assert len(reading.log.activity.names) == 2
    assert "“SCAN”, “Scan”" in reading.notes[0]


def test_resolved_options_read_the_file_the_same_way(file):
    path = file("Fall;Aktivität;Datum;Uhrzeit;CRP\n1;CRP;14.02.2023;08:05;3,5\n")
    first = read_log(path)
    again = read_log(path, ReadOptions.checked(json.loads(first.options.model_dump_json())))
    assert again.options == first.options
    assert again.log.events(0) == first.log.events(0) == [Event("CRP", 1676361900_000000, None, "3.5")]


def test_a_preview_shows_good_events_beside_bad_rows(file):
    shown = preview(file(DIRTY)).model_dump(mode="json")
    assert (shown["row_count"], shown["event_count"], shown["bad_row_count"]) == (5, 1, 4)
    assert shown["events"][0]["start"] == "2023-01-01"
    assert (shown["problem"]["field"], shown["options"]["skip_bad_rows"]) == ("skip_bad_rows", False)


@pytest.mark.parametrize(
    ("header", "field"), [("case,activity,time", "day_order"), ("case,x,time", "activity")]
)
def test_a_preview_shows_rows_whatever_the_problem(file, header, field):
    shown = preview(file(f"{header}\n1,A,02/03/2023\n"))
    assert (shown.rows, shown.options.start, shown.problem.field) == (
        [["1", "A", "02/03/2023"]],
        "time",
        field,
    )


def test_progress_rises_and_can_cancel(file):
    path, shares = file(DIRTY), []
    read_log(path, ReadOptions(skip_bad_rows=True), lambda share, stage: shares.append(share))
    assert len(shares) > 2
    assert shares == sorted(shares)
    with pytest.raises(ZeroDivisionError):
        read_log(path, progress=lambda share, stage: 1 / 0)


@pytest.mark.parametrize("field", ["timezone", "encoding", "time_unit"])
def test_unknown_option_values_name_their_field(field):
    with pytest.raises(InvalidParameter) as refusal:
        ReadOptions.checked({field: "../nonsense"})
    assert refusal.value.field == field


def test_what_the_web_process_needs_imports_no_polars():
    check = "import sys, mining.engines.logs.readers.preview_schema; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
