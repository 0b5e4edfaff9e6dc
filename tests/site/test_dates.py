"""Dates among times, and logs with order alone, as they are stored and shown."""

from datetime import date, datetime

from lxml import html

from mining.cases.services import criteria
from mining.datasets.services.logs.storage import load_log
from mining.engines.criteria.base import parse_criterion
from mining.engines.criteria.cases import LogCases
from mining.monitors.services.timelines import events_of
from tests.engines.dated_stays import ZONE, Row, log_of, stays
from tests.site.api.client import Api
from tests.site.monitoring import heart_monitor
from tests.site.ward import client_of

ROWS = [
    Row("A", "Admission", datetime(2024, 3, 30, 9, 30)),
    Row("A", "Drug", date(2024, 3, 30), date(2024, 4, 1)),
    Row("A", "Discharge", date(2024, 4, 2)),
    Row("B", "Visit", date(2024, 3, 30)),
    Row("C", "Visit", datetime(2024, 3, 30, 0, 0)),
]


def table_of(client, address):
    rows = html.fromstring(client.get(address).text).xpath("(//table)[last()]/tbody/tr")
    return [[" ".join(cell.text_content().split()) for cell in row] for row in rows]


def test_pages_and_the_api_show_a_date_and_tell_a_researcher_no_hour(ward, tmp_path):
    dataset, pseudonym = ward.add_log(log_of(ROWS, tmp_path)), ward.hospital.pseudonym("A")
    ward.erase("C")
    page = ward.url("case:page", dataset.pk, pseudonym)
    rows = [
        ["30 Mar 2024, 09:30", "0 s", "Admission", ""],
        ["30 Mar 2024", "0 d (date only)", "Drug", "2 d"],
        ["2 Apr 2024", "3 d (date only)", "Discharge", ""],
    ]
    assert table_of(client_of(ward.physician), page) == rows
    assert table_of(client_of(ward.researcher), page) == [row[1:] for row in rows]
    listed = table_of(client_of(ward.physician), ward.url("case:list", dataset.pk))
    assert sorted(row[:3] for row in listed) == [
        ["A", "30 Mar 2024, 09:30", "3 d"],
        ["B", "30 Mar 2024", "0 d"],
    ]

    for member, at in ((ward.physician, "2024-03-30T00:00:00+01:00"), (ward.researcher, None)):
        drug = Api(member)("get", "case", dataset.pk, pseudonym)["events"][1]
        assert [drug[name] for name in ("at", "date_only", "elapsed", "duration")] == [
            at,
            True,
            0,
            2 * 86_400,
        ]
    export = client_of(ward.researcher).get(ward.url("case:export", dataset.pk, "csv"))
    assert f"{pseudonym},Drug,1970-01-01,1970-01-03" in b"".join(export.streaming_content).decode()
    assert ["Drug", "1"] in table_of(client_of(ward.researcher), ward.url("log:quality", dataset.pk))


def test_stored_columns_answer_as_the_log_does(ward, tmp_path):
    rows = stays(60, 1, {"Arrival": 0.3, "Surgery": 0.5, "Discharge": 0.3})
    version = ward.add_log(log_of(rows, tmp_path)).version
    cases, surgery = LogCases(load_log(version), ZONE), {"activities": ["Surgery"]}
    for asked in (
        {"kind": "between", "after": {"activities": ["Admission"]}, "then": surgery, "within": 24},
        {"kind": "event", **surgery, "hours": {"from_time": "08:00", "to_time": "20:00"}},
        {"kind": "start_time", "from_time": "08:00", "to_time": "20:00"},
        {"kind": "starts_with", "activities": ["Arrival"]},
        {"kind": "ends_with", "activities": ["Surgery", "Ward"]},
    ):
        expected = parse_criterion(asked).evaluate(cases)
        assert 0 < expected.sum() < 60
        assert criteria.evaluate(version, [parse_criterion(asked)]).tolist() == expected.tolist()


def test_a_monitor_takes_a_date_as_a_date(ward):
    monitor = heart_monitor(ward)
    sent = [{"case": "A", "activity": "Triage", "start": "2024-03-01T09:30", "end": "2024-03-01"}]
    Api(ward.admin)("post", "monitor_events", monitor.pk, body=[*sent, sent[0] | {"start": "2024-03-01"}])
    assert [event.precision for event in events_of(monitor.stays.get(), {})] == [3, 2]
