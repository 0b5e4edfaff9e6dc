"""An indicator's figures, recounted from raw events, and how they follow the data."""

import csv
import random
import re
from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from statistics import median
from zoneinfo import ZoneInfo

import pytest

from careweb.accounts import members
from careweb.errors import Refusal
from mining.datasets.services.logs import versions
from mining.engines import words
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.pathways.model import TimeLimit
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.indicators.charts.control import control_chart
from mining.indicators.services import readings, stored, suggestions
from mining.indicators.services.measuring import Patients
from mining.pathways.services import library
from mining.review.services import assigned
from tests.site.api.client import Api
from tests.site.html_forms import form_with
from tests.site.monitoring import heart_monitor
from tests.site.ward import client_of, run_jobs

START = int(datetime(2021, 1, 1, tzinfo=UTC).timestamp() * 1e6)


def in_time(after="Triage", then="Drug"):
    return {"kind": "in_time", "after": {"activities": [after]}, "then": {"activities": [then]}, "within": 1}


def raw_cases():
    rng, cases = random.Random(1), {}
    for number in range(400):
        at, wait = START + number * 22 * HOUR, rng.choice([None, -5, 20, 60, 61, 90, 200, 45])
        drug = [] if wait is None else [Event("Drug", at + wait * MINUTE)]
        cases[f"P{number}"] = [Event("Triage", at), *drug, Event("Discharge", at + 20 * HOUR)]
    return cases | {"open": [Event("Triage", START + 400 * 22 * HOUR)]}


def recount(cases, zone):
    """Each case's month, status and wait."""
    end, found = max(it.start for events in cases.values() for it in events), {}
    for name, events in cases.items():
        at = {it.activity: it.start for it in events}
        wait = at["Drug"] - at["Triage"] if "Drug" in at else None
        if wait is None:
            status = "not_yet_due" if at["Triage"] + HOUR > end else "never"
        else:
            status = "early" if wait < 0 else "measured" if wait <= HOUR else "late"
        found[name] = f"{datetime.fromtimestamp(at['Triage'] / 1e6, ZoneInfo(zone)):%Y-%m}", status, wait
    return found


def check(answer, cases, zone="Europe/Amsterdam"):
    rows = recount(cases, zone).values()
    due = Counter(month for month, status, _ in rows if status != "not_yet_due")
    met = Counter(month for month, status, _ in rows if status == "measured")
    points = {it["period"]: (it["numerator"], it["denominator"]) for it in answer["points"]}
    assert points == {month: (met[month], count) for month, count in due.items()}
    statuses = {it["status"]: it["patients"] for it in answer["statuses"] if it["status"] != "placeholder"}
    assert statuses == Counter(status for _, status, _ in rows)


@pytest.fixture
def made(ward):
    """The raw cases, their log, and the key of an indicator that was defined in the form."""
    cases = raw_cases()
    log, client = ward.add_log(EventLog.of(cases)), client_of(ward.physician)
    form = form_with(client.get(ward.url("indicator:new", log.pk)), "Save indicator")
    chosen = {"pair-after-activities": ["Triage"], "pair-then-activities": ["Drug"], "percent": "80"}
    assert client.post(form.url, form.values | chosen).status_code == 302
    return cases, log, log.indicators.get().pk


def test_the_page_the_list_the_export_and_the_api_agree_with_raw_events(ward, made):
    (cases, _, pk), client, api = made, client_of(ward.physician), Api(ward.physician)
    answer, rows = api("get", "indicator", pk), recount(made[0], "Europe/Amsterdam")
    assert (answer["name"], answer["by"]) == ("Drug within 1 h of Triage", "month")
    check(answer, cases)
    page = client.get(ward.url("indicator:page", pk)).text
    met = sum(status == "measured" for _, status, _ in rows.values())
    assert words.part_of_whole(met, 400) in page and "The target of 80" in page
    for statuses in (["late"], ["late", "measured"]):
        wait = median(wait for _, status, wait in rows.values() if status in statuses)
        assert f"<dd>{words.duration(wait)}</dd>" in page
    misses = {
        name for name, (month, status, _) in rows.items() if month == "2021-05" and status != "measured"
    }
    asked = {"period": "2021-05", "which": "misses"}
    listed = client.get(ward.url("indicator:patients", pk), asked).context["page"]
    exported = csv.DictReader(
        client.get(ward.url("indicator:export", pk), asked).content.decode("utf-8-sig").splitlines()
    )
    assert {it.case.identifier for it in listed} == {it["case"] for it in exported} == misses
    assert {it["case"] for it in api("get", "indicator_patients", pk, **asked)["results"]} == misses
    sent = [api("post", "indicator_review", pk, body={"period": "2021-05"})["sent"] for _ in range(2)]
    assert sent == [len(misses), 0]
    assert {it.identifier for it in assigned.waiting(ward.physician)} == misses
    for case in assigned.waiting(ward.physician):
        _, status, wait = rows[case.identifier]
        others = {"never": "No Drug after Triage;", "early": "Drug only before Triage;"}
        late = wait and f"Drug {words.duration(wait)} after Triage; the limit is 1 h."
        assert case.assignment.reason.startswith(others.get(status) or late)
    screen = client.get(ward.url("review:assigned"), follow=True)
    assert re.search('class="fact">(.*?)</p>', screen.text)[1] == screen.context["sent_for"][0]


def test_stored_figures_follow_a_merge_an_erasure_and_the_time_zone(ward, made, monkeypatch):
    (cases, log, pk), api = made, Api(ward.physician)
    versions.merge_names(log, {"Drug": "Medicine"})
    ward.erase("P7")
    del cases["P7"]
    with monkeypatch.context() as patch:
        patch.delattr(Patients, "figures")  # So that only stored ones can be shown.
        check(api("get", "indicator", pk), cases)
    members.change_hospital(actor=ward.admin, name="Moved", timezone="Pacific/Honolulu")
    monkeypatch.delattr(Patients, "figures")
    check(api("get", "indicator", pk), cases, "Pacific/Honolulu")


def test_a_placeholder_or_a_mistyped_year_does_not_end_the_data(ward):
    cases = raw_cases()
    strays = {"unknown": [Event("Triage", -25567 * DAY)], "typo": [Event("Triage", START + 1800 * DAY)]}
    log, api = ward.add_log(EventLog.of(cases | strays)), Api(ward.physician)
    answer = api("post", "indicator_preview", log.pk, body={"definition": {"measure": in_time()}})
    check(answer, cases)
    assert answer["data_end"] == "2022-01-02"


def test_live_events_count_and_a_dashboard_says_when_it_lags(ward):
    monitor, admin = heart_monitor(ward), Api(ward.admin)
    body = {"definition": {"measure": in_time(then="IV diuretic"), "by": "year"}}
    pk = admin("post", "indicators", monitor.dataset_id, body=body)["id"]
    before, now = admin("get", "indicator_patients", pk, which="all")["count"], datetime.now(UTC)
    sent = [("a", "Triage", 100), ("a", "IV diuretic", 70), ("b", "Triage", 90), ("c", "Triage", 10)]
    events = [
        {"case": c, "activity": a, "start": (now - timedelta(minutes=m)).isoformat()} for c, a, m in sent
    ]
    admin("post", "monitor_events", monitor.pk, body=events)
    listed = admin("get", "indicator_patients", pk, which="all")
    live = {it["case"]: it["status"] for it in listed["results"] if it["monitor"]}
    assert (listed["count"], live) == (before + 3, {"a": "measured", "b": "never", "c": "not_yet_due"})
    (lagging,), fresh = admin("get", "all_indicators")["results"], admin("get", "indicator", pk)
    assert lagging["is_behind"] and not fresh["is_behind"] and lagging["overall"] != fresh["overall"]
    stored.refresh_when_due()
    run_jobs()
    (caught_up,) = admin("get", "all_indicators")["results"]
    assert (caught_up["is_behind"], caught_up["overall"]) == (False, fresh["overall"])


def test_a_limit_is_offered_unless_a_result_can_rule_out_its_step(ward):
    log, pathway = ward.add_log(heart_failure_log(30)), heart_failure_pathway()
    (guarded,), plain = pathway.limits, TimeLimit("Triage", "Clinical assessment", 7 * MINUTE)
    both = replace(pathway, limits=(guarded, plain))
    saved = library.create(actor=ward.researcher, name="Limits", pathway=both, note="")
    page = client_of(ward.physician).get(ward.url("library:page", saved.pk))
    form = form_with(page, "Follow it as an indicator")
    assert page.text.count("Follow it as an indicator") == 1 and str(plain) in str(form.values["limit"])
    with pytest.raises(Refusal, match="A result can rule out"):
        suggestions.from_limit(actor=ward.admin, limit=str(guarded))
    (limit,) = [it for it in suggestions.suggested(log) if "pathway" in it.reason]
    made = [suggestions.from_limit(actor=ward.admin, limit=limit.name) for _ in range(2)]
    assert made[0] == made[1] and limit.name == str(plain)
    admin, before = client_of(ward.admin), made[0].definition["measure"]
    assert (
        form_with(admin.get(ward.url("indicator:change", made[0].pk)), "Save indicator")
        .send(admin)
        .status_code
        == 302
    )
    made[0].refresh_from_db()
    assert made[0].definition["measure"] == before and before["repeats"] == "judged"


def test_a_researcher_gets_rounded_quarters_and_no_indicator_on_the_hour(ward, made):
    (_, log, pk), api = made, Api(ward.researcher)
    answer = api("get", "indicator", pk)
    assert [it["period"] for it in answer["points"]] == [
        f"2021-Q{it}" for it in (1, 2, 3, 4)
    ]  # 2022 has two.
    assert not any(it[name] % 10 for it in answer["points"] for name in ("numerator", "denominator"))
    assert "%" not in answer["sentence"]
    assert {it["status"]: it["patients"] for it in answer["statuses"]}["not_yet_due"] is None
    mornings = [
        {"kind": "event", "activities": ["Triage"], "hours": {"from_time": "08:00", "to_time": "12:00"}}
    ]
    body = {"name": "Hours", "definition": {"measure": in_time(), "population": mornings}}
    hidden = Api(ward.physician)("post", "indicators", log.pk, body=body)["id"]
    assert api.send("get", "indicator", hidden).status_code == 404
    assert [it.indicator.pk for it in readings.all_shown_to(ward.researcher)] == [pk]


def test_a_researchers_chart_marks_only_the_quarter_of_a_change(ward, made):
    (shown,) = readings.all_shown_to(ward.researcher)

    def marks(day):
        changed = replace(shown, definition=shown.definition.model_copy(update={"changes": (day,)}))
        return control_chart(changed).layout["shapes"]

    assert marks(date(2021, 4, 3)) == marks(date(2021, 6, 20)) != marks(date(2021, 7, 3))
