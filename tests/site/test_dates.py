"""Dates among times, and logs with order alone, as they are stored and shown."""

import re
from dataclasses import replace
from datetime import date, datetime

from lxml import html

from mining.cases.services import criteria
from mining.datasets.services.logs.storage import load_log
from mining.engines.criteria.base import parse_criterion
from mining.engines.criteria.cases import LogCases
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.engines.time_units import SECOND
from mining.engines.words import duration
from mining.monitors.services.timelines import events_of
from mining.patterns.results.runs import PatternResults
from mining.patterns.services.case_patterns import rows_of_patient
from mining.patterns.services.timelines import Supporters
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.engines.dated_stays import STEPS, ZONE, Row, log_of, stays
from tests.site.api.client import Api
from tests.site.every_route import answers
from tests.site.monitoring import heart_monitor
from tests.site.ward import client_of, run_jobs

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


def said_on_pages(ward, log, pattern):
    """Run each kind of study, and return what matches on any page of the log, the runs or a case."""
    dataset = ward.add_log(log)
    runs = [ward.study(kind, dataset) for kind in ("anomaly", "pathway", "log_patterns")]
    found, pages = {}, 0
    for address, _, status, text in answers(ward.physician, runs, dataset.cases.get(identifier="30")):
        if status == 200 and "</html>" in text:
            page, pages = html.fromstring(text[text.index("<html") :]), pages + 1
            # Not how long a study took, nor a form's examples.
            shown = "//main//text()[not(ancestor::dd[preceding-sibling::dt[1]='Took'] or ancestor::form)]"
            if said := re.findall(f".{{0,30}}(?:{pattern})", " ".join(page.xpath(shown))):
                found[address] = said[:3]
    assert pages > 20
    return found


ORDERS = [STEPS] * 30 + [STEPS[::-1], STEPS[:2] + STEPS[3:]]


def test_no_page_of_a_log_with_order_alone_gives_a_duration_or_a_date(ward):
    events = {
        str(case): [Event(name, at * SECOND, precision=Precision.NO_TIME) for at, name in enumerate(order)]
        for case, order in enumerate(ORDERS)
    }
    log = replace(EventLog.of(events), timezone=ZONE)
    found = said_on_pages(ward, log, r"\b\d+ (?:s|min|h|d)\b|\b1970\b|(?i:length of stay|(?<!s )first event)")
    assert not found, found


def test_no_page_of_a_log_of_dates_gives_less_than_a_day_and_its_export_has_midnights(ward, tmp_path):
    rows = [
        Row(str(case), name, date(2024, 3, 1 + at // 2 * (case % 3 // 2)))
        for case, order in enumerate(ORDERS)
        for at, name in enumerate(order)
    ]
    found = said_on_pages(ward, log_of(rows, tmp_path), r"(?<! d )\b\d+ (?:s|min|h)\b|2024, \d\d:")
    assert not found, found
    address = ward.url("case:export", ward.hospital.datasets.get().pk, "csv")
    for member, first in (
        (ward.physician, "2024-02-29T23:00:00Z"),
        (ward.researcher, "1970-01-01T00:00:00Z"),
    ):
        lines = b"".join(client_of(member).get(address).streaming_content).decode().splitlines()
        assert lines[1].split(",")[2] == first


def test_a_pattern_within_a_day_is_shown_beside_a_date(ward, tmp_path):
    rows = [*ROWS[:3], Row("A", "Surgery", datetime(2024, 3, 30, 11, 30))]
    dataset = ward.add_log(log_of(rows, tmp_path))
    asked = {"task": "frequent", "min_support": 1, "min_length": 2, "max_length": 2}
    parameters = STUDY_KINDS["log_patterns"].parameters_for(dataset, asked)
    run = studies.start_study(
        actor=ward.researcher, dataset=dataset, kind="log_patterns", parameters=parameters
    )
    run_jobs()
    run.refresh_from_db()
    results = PatternResults(run)
    patterns = {it.text: it for it in results.strongest(10)}
    assert set(patterns) == {
        "Admission > Surgery",
        *(f"{it} > Discharge" for it in ("Admission", "Drug", "Surgery")),
    }
    assert len(rows_of_patient(results, run.mined_patients.get())) == 4
    (timeline,) = Supporters(results, patterns["Admission > Surgery"]).timelines(ward.researcher, [0])
    assert [(mark.item.text, duration(mark.time), mark.place) for mark in timeline.marks] == [
        ("Drug", "0 d", 0),
        ("Admission", "0 s", 1),
        ("Surgery", "2 h", 2),
        ("Discharge", "3 d", 0),
    ]
