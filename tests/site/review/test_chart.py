"""The review screen reads like a chart, and takes a verdict on any case."""

from dataclasses import replace

import pytest
from lxml import html

from mining.datasets.services.logs.storage import store_log
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.review.services import assigning
from mining.review.services.queue import Queue
from tests.site.reviewing import FLAGGED, Reviewer, case_at, flagging_run
from tests.site.ward import client_of


def unit():
    """Severe patients get treatment, but for the first, whose triage was also entered twice."""

    def events(number):
        steps = [
            ("Triage", 0, ""),
            *[("Triage", 0, "")] * (number == 0),
            ("Lactate", 20 * MINUTE, "5.1" if number == 0 else "1.5"),
        ]
        steps += [("Treatment", HOUR, "")] * (number > 0 and number % 2 == 0)
        steps += [("Lactate", 6 * HOUR, "1.2"), ("Discharge", DAY, "")]
        return [Event(name, number * 2 * DAY + at, result=result) for name, at, result in steps]

    severity = TextColumn.of(["mild" if number % 2 else "severe" for number in range(200)])
    log = EventLog.of({f"P{number:03}": events(number) for number in range(200)})
    return replace(log, case_attributes={"severity": severity})


def test_the_screen_leads_with_the_reason_and_marks_results_only_by_a_range(ward):
    log, physician = ward.add_log(unit()), ward.add_member("physician", "admin")

    def screen():
        return html.fromstring(Reviewer(ward, ward.study("anomaly", log), physician).page.text)

    page = screen()
    assert [line.text_content() for line in page.xpath("//*[contains(@class, 'reasons')]//li[1]/p")] == [
        "No Treatment.",
        "99 of 100 similar patients had it.",
        "Similar patients: severity: severe.",
    ]
    assert "Possible recording error: Triage in a duplicate row." in page.text_content()
    assert page.xpath("//*[@class='telling']/text()") == ["severity", "severe"]
    assert page.xpath("//svg[@role='img']/@aria-label") == ["Lactate: 5.1, then 1.2"]
    assert not page.find_class("abnormal") and "Erase this patient" not in page.text_content()

    store_log(log, unit(), {"activities": {"ranges": {"Lactate": {"high": 2}}}})
    page = screen()
    assert [point.text_content() for point in page.find_class("high")] == ["5.1, after 20 min"]


def marked_on_timeline(page):
    """The activities of the orange points, and of the study's numbered marks."""
    traces = [it for it in page.context["timeline"].traces if it["type"] == "scatter"]
    return [text.split("\n")[0] for it in traces[1:] for text in it["text"]]


@pytest.mark.parametrize("has_study", [True, False])
def test_the_timeline_of_a_miss_marks_its_activities_and_not_the_studys_reasons(ward, has_study):
    log, physician = ward.add_log(unit()), ward.add_member("physician", "admin")
    case = log.cases.get(identifier="P000")
    urls = [ward.url("review:assigned_case", log.pk, case.pseudonym)]
    if has_study:
        urls.append(ward.url("review:case", ward.study("anomaly", log).pk, case.pseudonym))
        assert "1  Not recorded" in marked_on_timeline(client_of(physician).get(urls[1]))
    miss = "Discharge 1 d after Triage; the limit is 4 h.\nA miss of the indicator “Lactate and home”."
    assigning.assign(actor=physician, cases=[case], reviewer=physician, reasons=[miss])
    for url in urls:
        page = client_of(physician).get(url)
        assert marked_on_timeline(page) == ["Triage", "Triage", "Discharge"]
        assert ("The anomaly study also notes" in page.text) == has_study


def test_a_case_that_is_not_flagged_takes_a_verdict_from_its_page(ward):
    run = flagging_run(ward)
    case, client = case_at(run, 50), client_of(ward.physician)

    def verdict_link(address):
        (link,) = html.fromstring(client.get(address).text).xpath("//a[.='Give a verdict']/@href")
        return link

    assert verdict_link(ward.url("anomaly:case", run.pk, case.pseudonym))
    reviewer = Reviewer(ward, url=verdict_link(ward.url("case:page", ward.log.pk, case.pseudonym)))
    reviewer.send(kind="care_problem")
    assert (reviewer.case, reviewer.page.context["last"].kind) == (case, "care_problem")

    overview = client.get(ward.url("review:overview", run.pk), {"state": "outside"})
    assert [score.rank for score in overview.context["page"]] == [50]
    assert "not counted above: care problem 1." in overview.text
    assert overview.context["counts"]["Not reviewed"] == sum(overview.context["counts"].values()) == FLAGGED
    reviewer.send(ward.url("review:assigned_undo", ward.log.pk, reviewer.page.context["last"].pk))
    assert not Queue(run).counts_outside()
