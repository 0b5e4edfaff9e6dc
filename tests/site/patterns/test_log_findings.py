"""What precedes an event in a log, from the form and the API to the page."""

import json

import pytest

from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.stats.disclosure import Disclosure
from mining.patterns.report.sections import pattern_sections
from tests.engines.patterns.test_log_groups import stays
from tests.site.api.client import Api
from tests.site.patterns.test_patterns import exported, finished, submit
from tests.site.ward import client_of

ICU = [{"kind": "event", "activities": ["ICU"]}]


def test_an_activity_criteria_and_a_cohort_give_one_result_that_leads_with_its_finding(ward):
    log = ward.add_log(EventLog.of(stays(0, 300, by_lactate=0.6)))
    group = json.dumps({"outcome_activity": "ICU"})
    run = finished(ward, submit(ward, "log_patterns", log, task="emerging", group=group))
    assert run.headline == "Commoner before “ICU”: Lactate of 3 or more."
    table, client = exported(ward, run), client_of(ward.physician)
    page = client.get(ward.url("log_patterns:results", run.pk))
    (finding,) = page.context["findings"]
    assert finding.folded_count == (table["explained_by"] == "Lactate of 3 or more").sum() > 0
    assert f"{table['in_group'][0]} of {run.summary['sides'][0]} (" in page.text
    section = pattern_sections(run, Disclosure())[-1]
    published = dict(zip(section.header, section.rows[0], strict=True))["Matched odds ratio"]
    assert float(published) == float(f"{table['adjusted_odds_ratio'][0]:.2g}")
    listed = Api(ward.researcher)("get", "patterns", run.pk)["results"]
    assert [it["pattern"] for it in listed if it["finding"]] == ["Lactate of 3 or more"]
    assert [it["explained_by"] for it in listed] == table["explained_by"][: len(listed)].to_list()

    row = {"group": "criteria", "criteria": "a", "criteria-a-kind": "event", "criteria-a-activities": "ICU"}
    by_criteria = finished(ward, submit(ward, "log_patterns", log, task="emerging", **row))
    assert by_criteria.parameters["group_criteria"] == ICU
    form = client_of(ward.researcher).get(ward.url("log_patterns:again", by_criteria.pk)).context["form"]
    assert form["group"].value() == "criteria" and form.fields["criteria"].initial[0].activities == ("ICU",)
    cohort = log.cohorts.create(name="Intensive care", definition={"has_all": ["ICU"]})
    by_cohort = ward.study("log_patterns", log, task="emerging", group_cohort=cohort.pk, min_support=10)
    assert exported(ward, by_criteria).equals(table) and exported(ward, by_cohort).equals(table)


def test_criteria_for_a_group_tell_nothing_that_researchers_may_not_see(ward):
    for criterion, message in (
        ({"kind": "period", "first_day": "2024-03-05"}, "must not learn when"),
        ({"kind": "attribute", "name": "name", "values": ["anyone"]}, "no longer shared"),
    ):
        with pytest.raises(Refusal, match=message):
            ward.start("log_patterns", task="emerging", group_criteria=[criterion])


def test_rules_are_checked_against_the_logs_own_activities(ward):
    page = submit(ward, "log_patterns", ward.log, "pattern:check_rules", rules=':- pat(_,"Unheard of").')
    assert "The study has no activity" in page.text
