"""Criteria give the same answers on a version's stored columns as a plain reading of its events."""

import random
from dataclasses import replace

import numpy as np
import pytest
from drf_spectacular.generators import SchemaGenerator

from careweb.errors import Refusal
from mining.cases.services import claims, criteria
from mining.datasets.services import datasets
from mining.datasets.services.claims import open_claims
from mining.datasets.services.logs.columns import VersionCases
from mining.datasets.services.logs.positions import traces_at
from mining.engines.criteria.base import KINDS, parse_criterion
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from tests.engines.criteria import reference
from tests.site.api.client import Api
from tests.site.claims import add_claims
from tests.site.ward import client_of


def test_stored_columns_answer_as_the_events_do(ward):
    draw = random.Random(7)
    log = reference.random_log(draw)
    version = ward.add_log(log).version
    traces = version.traces.order_by("case__pseudonym")
    order = [int(name) for name in traces.values_list("case__identifier", flat=True)]
    assert ward.hospital.timezone == reference.ZONE
    for _ in range(150):
        asked = reference.random_criterion(draw)
        expected = reference.expected(asked, log)
        chosen = criteria.evaluate(version, [parse_criterion(asked)])
        assert chosen.tolist() == [expected[it] for it in order], asked
    assert set(traces_at(version, np.arange(60) % 7 == 3)) == set(traces[3::7])
    tied = parse_criterion({"kind": "flaw", "flaws": ["ties"]}).evaluate(VersionCases(version))
    times = ([event.start for event in log.events(case)] for case in order)
    assert tied.any() and tied.tolist() == [len(it) >= 4 and 2 * len(set(it)) <= len(it) for it in times]


@pytest.fixture
def noted(ward):
    results = ["Mrs Smith", "12345678", *["4.5", "sinus"] * 5]
    log = EventLog.of({str(case): [Event("Lab", 0, result=text)] for case, text in enumerate(results)})
    return ward.add_log(replace(log, event_attributes={"note": TextColumn.of(["Mr Jones"] * 12)}))


def test_a_researcher_can_count_no_hidden_text_or_time(ward, noted):
    def counted(**asked):
        nested = {"kind": "any", "criteria": [{"kind": "event", "activities": ["Lab"], **asked}]}
        answer = Api(ward.researcher).send(
            "post", "count_cohort", noted.pk, body={"definition": {"criteria": [nested]}}
        )
        return answer.json()["rows"][-1]["left"] if answer.status_code == 200 else answer.status_code

    assert (counted(result={"minimum": 4}), counted(result={"values": ["sinus"]})) == (6, 5)
    # The refusal is the same for a right guess and a wrong one.
    for result in ({"values": ["Mrs Smith"]}, {"values": ["Mrs Brown"]}, {"minimum": 12345678}):
        assert counted(result=result) == 409
    assert counted(attribute={"name": "note"}) == 409
    assert counted(hours={"weekdays": ["monday"]}) == 403


def test_free_text_is_suggested_and_asked_about_only_by_those_who_see_it(ward, noted):
    def suggested(member, **query):
        return client_of(member).get(ward.url("criteria:suggestions", noted.pk), query).json()["values"]

    assert suggested(ward.researcher) == suggested(ward.physician, shared_only="on") == ["4.5", "sinus"]
    assert "Mrs Smith" in suggested(ward.physician)
    notes = [
        suggested(member, among="attribute", name="note") for member in (ward.physician, ward.researcher)
    ]
    assert notes == [["Mr Jones"], []]

    asked = [parse_criterion({"kind": "event", "result": {"values": ["Mrs Smith"]}})]
    criteria.check_allowed(ward.physician, noted, asked)
    with pytest.raises(Refusal, match="free text"):
        criteria.check_allowed(ward.researcher, noted, asked)
    datasets.change_dataset(actor=ward.admin, dataset=noted, shared_free_text=["result"])
    criteria.check_allowed(ward.researcher, noted, asked)
    with pytest.raises(Refusal, match="free text"):
        criteria.check_allowed(ward.physician, noted, asked, shared_only=True)


def test_claims_take_the_criteria_that_apply_to_them(ward):
    dataset = add_claims(ward)
    drug = next(name for name in claims.choices(dataset.version) if name.startswith("Drug"))
    opened = open_claims(dataset.version)
    days = [[] for _ in opened.patients]
    for patient, code, day in zip(
        opened.deliveries.patient, opened.deliveries.code, opened.deliveries.day, strict=True
    ):
        if drug.split()[1] in opened.drug_classes[code]:
            days[patient].append(int(day))

    def count(criterion):
        body = {"definition": {"criteria": [criterion]}}
        answer = Api(ward.researcher).send("post", "count_cohort", dataset.pk, body=body)
        return answer.json()["rows"][-1]["left"] if answer.status_code == 200 else answer.text

    events, often = {"activities": [drug]}, sorted(map(len, days))[len(days) // 2] + 1
    assert 0 < count({"kind": "count", **events, "minimum": often}) == sum(len(it) >= often for it in days)
    gap = {"kind": "between", "after": events, "then": events, "which": "any", "over": 40, "unit": "days"}
    expected = sum(bool((np.diff(sorted(it)) > 40).any()) for it in days)
    assert 0 < count(gap) == expected < len(days)
    assert "can ask only about" in count({"kind": "event", **events, "result": {"minimum": 1}})


def test_the_boxes_for_hours_name_the_time_zone_of_the_hospital(ward):
    for kind, boxes in (("start_time", 1), ("event", 1), ("between", 2)):
        row = client_of(ward.physician).get(ward.url("criteria:row", ward.log.pk), {"kind": kind}).text
        assert [row.count(f"{side} ({reference.ZONE} time)") for side in ("From", "Until")] == [boxes] * 2


def test_a_row_says_what_it_has_folded_away(ward):
    row = client_of(ward.physician).get(ward.url("criteria:row", ward.log.pk), {"kind": "between"}).text
    assert "<summary>More: when to start looking for the second event</summary>" in row
    assert row.count("<summary>More: result, done by, ") == 2


def test_the_schema_describes_every_kind():
    schemas = SchemaGenerator().get_schema(public=True)["components"]["schemas"]
    mapping = schemas["Criterion"]["discriminator"]["mapping"]
    assert {
        kind: schemas[it.split("/")[-1]]["properties"]["kind"]["const"] for kind, it in mapping.items()
    } == {kind: kind for kind in KINDS}
    assert schemas["Definition"]["properties"]["criteria"]["items"]["$ref"].endswith("/Criterion")
