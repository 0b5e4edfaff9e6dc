import csv
import statistics
from datetime import date
from io import StringIO

import pytest
from django.apps import apps

from careweb import paging
from careweb.errors import Refusal
from mining.cases.services import exporting
from mining.datasets.services import datasets
from mining.datasets.services.logs import columns
from mining.datasets.services.logs.positions import traces_at
from mining.datasets.services.logs.storage import events_of, load_log
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import DAY
from mining.models.jobs import Job
from mining.web.services.spreadsheets import spreadsheet_csv
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, YEAR, client_of, run_jobs


def listed(ward, member, dataset, **filters):
    page = client_of(member).post(ward.url("case:list", dataset.pk), filters).context["page"]
    return [trace.case.identifier for trace in page]


@pytest.fixture
def small(ward):
    cases = {
        "early": [Event("Admit", 0), Event("Scan", DAY, 3 * DAY), Event("Leave", 2 * DAY)],
        "late": [Event("Admit", 9 * DAY), Event("Leave", 10 * DAY)],
        "latest": [Event("Admit", 20 * DAY)],
    }
    return ward.add_log(EventLog.of(cases))


def test_the_overview_has_the_papers_figures(ward, small):
    summary = client_of(ward.physician).get(small.get_absolute_url()).context["summary"]
    days = {name: value / DAY for name, value in summary["stay"].items()}
    assert days == pytest.approx(
        {"mean": 4 / 3, "median": 1, "least": 0, "most": 3, "deviation": statistics.stdev([3, 1, 0])}
    )
    assert summary["activities"] == [["Admit", 3, 3], ["Leave", 2, 2], ["Scan", 1, 1]]
    assert {label: cases for label, cases in summary["stay_bins"] if cases} == {
        "under 5 min": 1,
        "1–2 d": 1,
        "2–4 d": 1,
    }


def test_cases_are_searched_filtered_and_ordered(ward, small):
    assert listed(ward, ward.physician, small) == ["latest", "late", "early"]
    assert listed(ward, ward.physician, small, search="LATE", order="-stay") == ["late", "latest"]
    assert listed(ward, ward.physician, small, activity="Scan") == ["early"]
    assert listed(ward, ward.physician, small, search="%") == []


def test_a_researcher_can_neither_search_by_identifier_nor_order_by_date(ward, small):
    assert listed(ward, ward.researcher, small, search="early") == []
    assert listed(ward, ward.researcher, small, search=ward.hospital.pseudonym("early").lower()) == ["early"]
    by_pseudonym = sorted(["early", "late", "latest"], key=ward.hospital.pseudonym)
    for order in ("started_at", "-started_at"):
        assert listed(ward, ward.researcher, small, order=order) == by_pseudonym


def test_a_physician_sees_what_a_researcher_does_not(ward):
    address = ward.url("case:page", ward.log.pk, ward.hospital.pseudonym(f"{IDENTIFIER}-3"))
    for member, sees in ((ward.physician, True), (ward.researcher, False)):
        page = client_of(member).get(address)
        assert [text in page.text for text in (f"{IDENTIFIER}-3", f" {YEAR}", f"{PRIVATE} 3")] == [sees] * 3
        assert ("group", f"{MARKUP} 1") in page.context["attributes"]


def test_the_audit_trail_says_who_has_seen_a_patient(ward, small):
    client_of(ward.researcher).get(ward.url("case:page", small.pk, ward.hospital.pseudonym("late")))
    client_of(ward.physician).get(ward.url("case:page", small.pk, ward.hospital.pseudonym("early")))
    page = client_of(ward.admin).post(ward.url("audit"), {"patient": "late"}).context["page"]
    assert [(entry.actor, entry.kind) for entry in page] == [(ward.researcher.user.email, "read")]


def test_the_hash_follows_the_events_not_their_order(ward):
    log = surgical_log(10, 1)
    hashes = [
        ward.add_log(it).version.content_hash for it in (log, log.take(range(9, -1, -1)), log.take(range(9)))
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_attributes_load_under_any_name(ward):
    log = ward.log.version
    assert set(load_log(log, ["group"]).case_attributes["group"].names) == {f"{MARKUP} 0", f"{MARKUP} 1"}
    assert load_log(log, ["a__b'; --"]).case_attributes["a__b'; --"].names == []


def test_deleting_a_log_leaves_nothing_of_it(ward):
    ward.study("anomaly")
    ward.start("anomaly")
    assert "verdicts, notes" in client_of(ward.admin).get(ward.url("dataset_settings", ward.log.pk)).text
    client_of(ward.admin).post(ward.url("delete_dataset", ward.log.pk))
    run_jobs()
    Job.objects.get(kind="delete", state="done").delete()
    assert [
        model.__name__ for model in apps.get_app_config("mining").get_models() if model.objects.exists()
    ] == []


def test_the_columns_say_what_the_traces_do(ward):
    version, traces = ward.log.version, list(ward.log.version.traces.order_by("case__pseudonym"))
    assert columns.load_case_keys(version).tolist() == [trace.case_id for trace in traces]
    assert columns.load_stays(version).tolist() == [trace.stay for trace in traces]
    for name in version.vocabulary.activities:
        having = set(columns.VersionCases(version).events([name]).case.tolist())
        assert having == {
            at
            for at, it in enumerate(traces)
            if name in {e.activity for e in events_of(it, version.vocabulary)}
        }
    names = columns.load_attribute(version, "name")
    assert [names[at] for at in range(len(traces))] == [trace.attributes["name"] for trace in traces]


def test_a_far_page_is_as_any_other(ward, monkeypatch):
    near = listed(ward, ward.physician, ward.log, page=2, order="-stay")
    monkeypatch.setattr(paging, "FAR", 1)
    assert listed(ward, ward.physician, ward.log, page=2, order="-stay") == near != []


def test_a_rename_does_not_share_again_what_a_colleague_has_just_withdrawn(ward):
    colleagues = ward.hospital.datasets.get(pk=ward.log.pk)
    datasets.change_dataset(actor=ward.admin, dataset=colleagues, shared_attributes=[])
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, name="Renamed")
    assert ward.hospital.datasets.values_list("name", "shared_attributes").get() == ("Renamed", [])


def test_a_download_breaks_off_when_an_erasure_renumbers_the_log(ward, monkeypatch):
    monkeypatch.setattr(exporting, "EVENTS_PER_PART", 200)
    parts = exporting.export(ward.admin, ward.log, Definition(), "csv")
    next(parts)
    ward.erase(traces_at(ward.log.version, [0]).get().case.identifier)
    with pytest.raises(Refusal, match="changed during the download"):
        next(parts)


def test_a_table_is_written_as_the_csv_module_would_with_its_formulas_escaped():
    formulas = ["=1+1", " @x", "-1+1", "\r1", "'=1"]
    others = ["x\r=1", "-2.5", "a=b", 'a "b", c', "a\nb", "", None, -1, 1e-7, 0.0, True, date(2020, 1, 2)]
    cells, file = formulas + others, StringIO()
    escaped = [f"'{it}" for it in formulas] + others
    csv.writer(file).writerows([("'=a", "b, c"), *zip(escaped, escaped[::-1], strict=True)])
    assert spreadsheet_csv({"=a": cells, "b, c": cells[::-1]}) == file.getvalue().encode("utf-8-sig")
    assert spreadsheet_csv({"a": [], "b": []}).decode("utf-8-sig") == "a,b\r\n"
