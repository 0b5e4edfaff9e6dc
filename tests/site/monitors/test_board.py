"""What the ward board and a patient's page say."""

from datetime import timedelta

import pytest
from django.utils import timezone

from mining.engines.monitoring.stream import EventReport
from mining.models.monitors import Alert, Stay
from mining.models.review import Verdict
from mining.monitors.services import intake
from mining.monitors.services.timelines import microseconds
from tests.site.api.client import Api
from tests.site.monitoring import SEVERE, heart_monitor, send
from tests.site.reviewing import AlertReviewer
from tests.site.ward import client_of


def page_of(ward, route, monitor, patient=None):
    named = [ward.hospital.pseudonym(patient)] if patient else []
    return client_of(ward.physician).get(ward.url(route, monitor.pk, *named))


@pytest.mark.parametrize("by", ["page", "api"])
def test_undo_takes_back_only_the_acknowledgement_that_the_verdict_made(ward, by):
    reviewer = AlertReviewer(ward, "P")
    reviewer.answer("monitor:acknowledge")
    (later,) = send(ward, reviewer.monitor, "P", [("Haircut", 131)], now=131).alerts
    reviewer.page = page_of(ward, "monitor:patient", reviewer.monitor, "P")
    reviewer.answer(kind="normal")
    assert Stay.objects.get().concern == Stay.Concern.ACKNOWLEDGED
    verdict = Verdict.objects.get().pk
    if by == "page":
        reviewer.client.post(ward.url("monitor:undo", reviewer.monitor.pk, verdict))
    else:
        assert Api(ward.physician).send("delete", "verdict", verdict).status_code == 204
    assert list(Alert.objects.filter(acknowledged_at=None, acknowledged_by=None)) == [later]
    assert (Alert.objects.count(), Stay.objects.get().concern) == (2, Stay.Concern.NEW)


def test_a_step_that_came_late_stays_on_the_board(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", [*SEVERE, ("IV diuretic", 8 + 120 + 30)], now=160)
    text = page_of(ward, "monitor:board", monitor).text
    assert "Missed: given 30 min late" in text
    assert ">No alert<" not in text


def test_a_withdrawn_alert_no_longer_says_that_the_step_is_missing(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", SEVERE, now=130)
    assert "has not been recorded" in page_of(ward, "monitor:patient", monitor, "P").text
    send(ward, monitor, "P", [("IV diuretic", 100)], now=131)
    for page in page_of(ward, "monitor:patient", monitor, "P"), page_of(ward, "monitor:alerts", monitor):
        assert "has not been recorded" not in page.text
        assert "this time limit was not missed" in page.text
    assert ">No alert<" in page_of(ward, "monitor:board", monitor).text


@pytest.mark.parametrize(("minute", "word"), [(0, "with"), (9, "then")])
def test_events_of_one_instant_are_given_no_order(ward, minute, word):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", [("Triage", 0), ("Weighing", minute)], now=10)
    assert f"{word} Weighing" in page_of(ward, "monitor:board", monitor).text


def test_an_event_in_the_future_is_marked(ward):
    monitor, now = heart_monitor(ward), timezone.now()
    for activity, minutes, marks in ("Triage", -30, 0), ("IV diuretic", 30, 1):
        report = EventReport(activity, microseconds(now + timedelta(minutes=minutes)))
        intake.receive(actor=ward.admin, monitor=monitor, events=[("P", report)])
        page = page_of(ward, "monitor:patient", monitor, "P")
        assert page.text.count("In the future") == page.text.count("Shaded: the future") == marks
    (shaded,) = page.context["timeline"].layout["shapes"]
    assert 30 <= shaded["x0"] < 60 < shaded["x1"]


def test_erasing_a_patient_in_care_says_that_they_leave_the_board(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", SEVERE, now=80)
    in_care, past = (
        client_of(ward.admin).get(ward.url("erase_patient", pseudonym)).text
        for pseudonym in (ward.hospital.pseudonym("P"), monitor.dataset.cases.earliest("pk").pseudonym)
    )
    assert ("leave its ward board" in in_care, "Every version of" in in_care) == (True, False)
    assert ("leave its ward board" in past, "Every version of" in past) == (False, True)
