"""A monitor on stays with frequent measurements."""

import random
from dataclasses import replace

import pytest

from careweb.errors import Refusal
from mining.datasets.services.logs.storage import load_log
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.stream import EventReport
from mining.engines.pathways.model import TimeLimit
from mining.engines.time_units import DAY, HOUR, MINUTE
from mining.models.monitors import Alert
from mining.monitors.services import clock, intake, joining, judging, setup
from mining.pathways.services import library
from tests.engines.anomaly.watched_stays import EVERY, stay, with_gap, with_results
from tests.engines.monitoring.test_limits import drawn
from tests.site.monitoring import START, at, configured, heart_monitor, send
from tests.site.ward import client_of, run_jobs


def past_stays(ward):
    draw = random.Random(0)
    past = {f"c{case}": stay(draw, draw.randint(6, 54), START - (case + 30) * DAY) for case in range(30)}
    return ward.add_log(EventLog.of(past), "Intensive care")


def published(ward, limit):
    pathway = drawn("start>Triage", "Triage>Transfer", "Transfer>Pulse", "Pulse>Leave", "Leave>end")
    pathway = replace(pathway, limits=(limit,))
    return library.create(actor=ward.researcher, name=limit.terms, pathway=pathway, note="").versions.get()


def watching(ward, rank_by):
    dataset = past_stays(ward)
    run = ward.study("anomaly", dataset, compare="never", rank_by=rank_by)
    monitor = configured(ward, dataset, run, closing=["Leave"])
    setup.switch(actor=ward.admin, monitor=monitor, on=True)
    return monitor


def in_care(hours: int) -> list[Event]:
    """Return a stay with steady signs, which has not ended."""
    steady = {"Pulse": "85", "Pressure": "80"}
    events = sorted(stay(random.Random(1), hours, START), key=lambda it: it.start)[:-1]
    return [it._replace(result=steady.get(it.activity, it.result)) for it in events]


def post(ward, monitor, case, events, now=None):
    now = now or max(it.start for it in events)
    return send(ward, monitor, case, [EventReport(*it[:5]) for it in events], (now - START) // MINUTE)


def between(events, since, until):
    return [it for it in events if START + since * HOUR <= it.start < START + until * HOUR]


def alerts(case, source="series"):
    found = Alert.objects.filter(stay__case__identifier=case, source=source).order_by("since")
    return list(found.values_list("title", "state"))


def test_a_long_stay_is_judged_on_as_few_events_as_a_short_one_and_joins_the_log_whole(ward, monkeypatch):
    monitor, events, sizes = watching(ward, "score"), in_care(240), []
    assess = judging._assess
    monkeypatch.setattr(judging, "_assess", lambda *it: sizes.append(len(it[1][0].readings)) or assess(*it))
    for since, until in (0, 24), (24, 24.1), (24.1, 239), (239, 239.1), (239.1, 241):
        assert post(ward, monitor, "P", between(events, since, until)).judged
    assert 0 < sizes[1] <= sizes[3] < 45  # By then the doses are readings too.
    assert post(ward, monitor, "P", between(events, 100, 110), now=events[-1].start).new == 0
    followed = monitor.stays.get()
    assert len(followed.reports) < 100 and followed.report_count == len(events) > 2_000
    assert followed.latest_at == at(240 * 60)
    assert list(Alert.objects.values_list("text", flat=True)) == []

    joining.join_now(actor=ward.admin, monitor=monitor, close_all=True)
    run_jobs()
    monitor.dataset.refresh_from_db()
    log = load_log(monitor.dataset.version, with_text=("result",))
    assert sorted(log.events(log.case_ids.index(ward.admin.hospital.pseudonym("P")))) == sorted(events)


def test_episodes_alert_once_however_the_readings_arrive_and_corrections_withdraw_them(ward):
    monitor = watching(ward, "priority")
    events = with_results(in_care(60), "Pulse", START + 20 * HOUR, ["170"] * 24)
    events = with_results(events, "Pressure", START + 59 * HOUR, ["30"] * 5)
    events = with_gap(events, START + 40 * HOUR, START + 46 * HOUR)
    post(ward, monitor, "live", between(events, 0, 20))
    for hour in range(20, 26):
        post(ward, monitor, "live", between(events, hour, hour + 1))
        assert alerts("live") == [("Pulse unusually high", "standing")]
    post(ward, monitor, "live", between(events, 26, 40))
    clock.tick(at(45 * 60))
    assert alerts("live") == [("Pulse unusually high", "resolved"), ("Gap in Pressure", "standing")]
    for since, until in (40, 46.1), (46.1, 55), (55, 61):
        post(ward, monitor, "live", between(events, since, until))
    expected = [
        ("Pulse unusually high", "resolved"),
        ("Gap in Pressure", "resolved"),
        ("Pressure unusually low", "standing"),
    ]
    assert alerts("live") == expected and [state for _, state in alerts("live", "silence")] == ["resolved"]
    text = Alert.objects.get(title="Pulse unusually high").text
    assert text.startswith("Pulse stayed at 170 or more for 15 min, from 20 h into the case. Of 30 patients")

    shuffled = random.Random(2).sample(events, len(events))
    for part in range(4):
        post(ward, monitor, "shuffled", shuffled[part::4], now=events[-1].start)
    assert [it for it in alerts("shuffled") if it[1] != "withdrawn"] == expected

    post(ward, monitor, "live", between(in_care(60), 40, 46), now=events[-1].start)
    assert alerts("live")[:2] == [expected[0], ("Gap in Pressure", "withdrawn")]
    assert [state for _, state in alerts("live", "silence")] == ["withdrawn"]
    address = ward.url("monitor:patient", monitor.pk, ward.admin.hospital.pseudonym("live"))
    page = client_of(ward.physician).get(address)
    assert "Pressure unusually low" in page.text
    (marked,) = (it for it in page.context["events"] if it.index in page.context["marked"])
    assert (marked.activity, marked.result, marked.elapsed) == ("Pressure", "30", 59 * HOUR + EVERY)

    post(ward, monitor, "P", [it for it in in_care(30) if it[:2] != ("Rhythm", START + 25 * HOUR)])
    wrong = EventReport("Rhythm", START + 25 * HOUR, result="Asystole", id="r")
    send(ward, monitor, "P", [wrong], 30 * 60)
    assert alerts("P") == [("Rhythm with an unusual result", "resolved")]
    assert send(ward, monitor, "P", [wrong._replace(result="Sinus", revision=1), wrong], 30 * 60).new == 1
    assert alerts("P") == [("Rhythm with an unusual result", "withdrawn")]


def test_a_time_limit_is_met_by_a_reading_and_new_settings_get_what_they_need_in_full(ward):
    monitor = configured(
        ward, past_stays(ward), None, published(ward, TimeLimit("Transfer", "Pulse", 10 * MINUTE))
    )
    setup.switch(actor=ward.admin, monitor=monitor, on=True)
    pulses = [("Pulse", minute, None, "80") for minute in range(5, 15_000, 5)]
    assert send(ward, monitor, "P", [("Triage", 0), ("Transfer", 7_001), *pulses], 15_000).new == 3_001
    assert not alerts("P", "limit")
    configured(ward, monitor.dataset, None, published(ward, TimeLimit("Pulse", "Leave", HOUR)), monitor)
    judging.lock_and_judge(monitor, [monitor.stays.get().pk], at(15_000))
    assert monitor.stays.get().trouble == judging.TOO_LONG


def test_a_case_with_too_many_readings_costs_no_other_its_events(ward, monkeypatch):
    monitor = heart_monitor(ward)
    monkeypatch.setattr(intake, "EVENTS_PER_CASE", 50)
    events = [
        (case, EventReport("Pulse", START + n * MINUTE)) for case in "AB" for n in range(51 - (case == "B"))
    ]
    with pytest.raises(Refusal, match=r"1 case were not stored: A\..*50 with the readings"):
        intake.receive(actor=ward.admin, monitor=monitor, events=events, now=at(60))
    assert [(it.case.identifier, it.report_count) for it in monitor.stays.all()] == [("B", 50)]
