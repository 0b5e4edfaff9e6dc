"""Review rules, and their cases in the queue, recounted from the raw events."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from careweb.audit.models import Entry
from mining.datasets.services import datasets
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.event_log import EventLog
from mining.review.services import verdicts
from mining.review.services.queue import Queue
from tests.site import labelling
from tests.site.api.client import Api
from tests.site.cohorts import on_cohort, save
from tests.site.listing import Reader
from tests.site.reviewing import Reviewer
from tests.site.untidy import untidy_cases
from tests.site.ward import client_of

FLAGGED = 6
NO_INTENSIVE_CARE = {"kind": "not", "criteria": [{"kind": "event", "activities": ["Intensive care"]}]}


def lactate_rule(minimum, name="High lactate"):
    high = {"kind": "event", "activities": ["Lactate"], "result": {"minimum": minimum}}
    return {"name": name, "criteria": [high, NO_INTENSIVE_CARE]}


def meeting(cases, minimum):
    return {
        name
        for name, events in cases.items()
        if any(it.activity == "Lactate" and int(it.result) >= minimum for it in events)
        and all(it.activity != "Intensive care" for it in events)
    }


def flagged(run):
    return set(Queue(run).flagged.values_list("trace__case__identifier", flat=True))


@pytest.fixture
def cases():
    return untidy_cases(80)


@pytest.fixture
def log(ward, cases):
    return ward.add_log(EventLog.of(cases))


@pytest.fixture
def run(ward, log):
    return labelling.flagging(ward, FLAGGED, log, compare="never")


def test_the_queue_follows_rules_erasures_versions_and_cohorts(ward, cases, log, run):
    api, read = Api(ward.physician), Reader(ward, ward.physician)

    def check(run, met, rule=None):
        run.refresh_from_db()
        listed, expected = read.page("review:overview", run.pk), flagged(run) | met
        assert sorted(listed) == sorted(expected)
        assert listed == read.api("queue", run.pk)
        (page, *_) = read.pages("review:overview", run.pk)
        assert page.context["waiting"] == sum(page.context["counts"].values()) == len(expected)
        if rule:
            assert f"They add {len(met - flagged(run))} case" in page.text
            assert set(read.page("review:overview", run.pk, rule=rule)) == met
            assert set(read.api("queue", run.pk, rule=rule)) == met
            rows = read.results("queue", run.pk)
            assert {it["case"] for it in rows if it["rules"] == ["High lactate"]} == met

    rule = api("post", "rules", log.pk, body=lactate_rule(4))
    assert rule["cases"] == len(meeting(cases, 4))
    check(run, meeting(cases, 4), rule["id"])
    api("put", "rule", rule["id"], body=lactate_rule(6))
    check(run, meeting(cases, 6), rule["id"])

    ward.erase(gone := min(meeting(cases, 6)))
    del cases[gone]
    check(run, meeting(cases, 6), rule["id"])

    log.refresh_from_db()
    later = {name: events for name, events in untidy_cases(60, seed=2).items() if name != gone}
    store_log(log, EventLog.of(later), {})
    assert api("get", "rule", rule["id"])["cases"] == len(meeting(later, 6))
    check(run, meeting(cases, 6), rule["id"])
    # The cohort hides intensive care from the study, but a rule reads the recorded events.
    part = on_cohort(
        ward,
        save(ward, log, "Part", Definition(ignored=("Intensive care",), least_days=0.5)),
        "anomaly",
        compare="never",
    )
    studied = set(part.scores.values_list("trace__case__identifier", flat=True))
    assert len(studied) < len(later)
    check(part, meeting(later, 6) & studied, rule["id"])

    api("delete", "rule", rule["id"])
    check(run, set())
    assert Entry.objects.filter(what__contains="the review rule “High lactate”").count() == 3


def test_a_broad_rule_buries_neither_the_study_nor_a_narrow_rule(ward, cases, log, run):
    api, narrow = Api(ward.physician), meeting(cases, 6)
    api("post", "rules", log.pk, body=lactate_rule(1, "Broad"))
    api("post", "rules", log.pk, body=lactate_rule(6))
    api("put", "learning", run.pk, body={"learns": False})
    reviewer, seen = Reviewer(ward, run), []
    for turn in range(2 * FLAGGED):
        seen.append(name := reviewer.case.identifier)
        assert (f"{len(narrow)} of 80" in reviewer.page.text and "High lactate" in reviewer.page.text) == (
            name in narrow
        )
        reviewer.send(**({"skip": ""} if turn == 0 else {"kind": "normal"}))
    assert len(set(seen)) == len(seen)
    assert flagged(run) <= set(seen)
    assert len(narrow & set(seen)) >= min(len(narrow), FLAGGED // 2)
    assert any(name not in flagged(run) for name in seen[:4])


def test_accepting_a_reason_as_harmless_leaves_a_rules_case_waiting(ward, log, run):
    for reason in run.scores.get(rank=1).reasons.all():
        verdicts.accept(actor=ward.physician, dataset=log, key=reason.key, title=reason.title)
    assert Queue(run).states[1] == "harmless"
    Api(ward.admin)(
        "post", "rules", log.pk, body={"name": "All", "criteria": [{"kind": "count", "minimum": 1}]}
    )
    assert Queue(run).count_waiting() == 80
    assigned = ward.url("review:assigned_case", log.pk, run.scores.get(rank=80).trace.case.pseudonym)
    assert "80 of 80" in client_of(ward.physician).get(assigned).text


def test_a_researcher_learns_no_hour_from_a_rule(ward, cases, log, run):
    night = {
        "name": "At night",
        "criteria": [{"kind": "start_time", "from_time": "00:00", "to_time": "06:00"}],
    }
    rule = Api(ward.admin)("post", "rules", log.pk, body=night)
    zone = ZoneInfo(ward.hospital.timezone)
    assert rule["cases"] == sum(
        datetime.fromtimestamp(it[0].start / 1e6, zone).hour < 6 for it in cases.values()
    )
    read = Reader(ward, ward.researcher)
    assert read.results("rules", log.pk) == []
    assert read.token.send("get", "rule", rule["id"]).status_code == 404
    assert read.token.send("get", "queue", run.pk, rule=rule["id"]).status_code == 400
    assert len(read.api("queue", run.pk)) == len(read.page("review:overview", run.pk)) == FLAGGED
    for route, key in [("review:overview", run.pk), ("rule:list", log.pk)]:
        assert "At night" not in read.client.get(ward.url(route, key)).text


def test_a_rule_on_an_attribute_is_paused_while_that_is_not_shared(ward):
    run, api = labelling.flagging(ward, FLAGGED, compare="never"), Api(ward.admin)
    value = ward.log.version.traces.first().attributes["group"]
    body = {"name": "Group", "criteria": [{"kind": "attribute", "name": "group", "values": [value]}]}
    rule = api("post", "rules", ward.log.pk, body=body)
    assert rule["cases"] == 30
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, shared_attributes=[])
    paused = Api(ward.researcher)("get", "rule", rule["id"])
    assert (paused["cases"], paused["criteria"]) == (None, [{"kind": "hidden"}])
    assert value not in paused["text"]
    assert api("get", "queue", run.pk)["count"] == FLAGGED
    assert "Paused" in client_of(ward.admin).get(ward.url("review:overview", run.pk)).text
    assert api.send("post", "rules", ward.log.pk, body=body | {"name": "Again"}).status_code == 409


def test_a_bad_rule_is_refused_with_its_cause(ward, log):
    api = Api(ward.physician)
    api("post", "rules", log.pk, body=lactate_rule(4, "Taken"))
    for name, criteria, cause in [
        ("Taken", [NO_INTENSIVE_CARE], "has that name"),
        ("Empty", [], "at least one"),
        ("Typo", [{"kind": "event", "activities": ["Lactat"]}], "Did you mean"),
        ("Finding", [{"kind": "verdict", "verdicts": ["normal"]}], "recorded care"),
    ]:
        response = api.send("post", "rules", log.pk, body={"name": name, "criteria": criteria})
        assert 400 <= response.status_code < 500
        assert cause in response.text
    assert log.review_rules.count() == 1


def test_the_form_counts_as_it_is_typed_and_saves(ward, cases, log):
    client, url = client_of(ward.physician), ward.url("rule:new", log.pk)
    row = {
        "criteria": "a",
        "criteria-a-kind": "event",
        "criteria-a-activities": "Intensive care",
        "criteria-a-negated": "on",
    }
    counted = client.post(url, row | {"count": "on"})
    assert counted.context["attrition"].size == len(meeting(cases, 0))
    assert not log.review_rules.exists()
    assert f"{len(meeting(cases, 0))} of 80" in client.post(url, row | {"name": "Ward"}, follow=True).text
