"""What a monitor makes of a stream: any order, the clock, its limits, and what joins the log."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from careweb.errors import Refusal
from mining.datasets.services.logs.storage import events_of
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.stream import EventReport
from mining.engines.synthetic.heart_failure import heart_failure_log
from mining.engines.synthetic.planting import plant
from mining.engines.time_units import MINUTE
from mining.models.monitors import Alert, Stay
from mining.monitors.services import clock, intake, joining, judging
from tests.site.database import undone
from tests.site.monitoring import MILD, SEVERE, START, at, heart_monitor, report, send, states
from tests.site.ward import run_jobs


def join(ward, monitor):
    joining.join_now(actor=ward.admin, monitor=monitor)
    run_jobs()
    monitor.dataset.refresh_from_db()
    return monitor.dataset.version


def logged(version, case):
    return events_of(version.traces.get(case__identifier=case), version.vocabulary)


def messages():
    """Five patients, most with an anomaly: (case, a report or None for a close)."""
    log, sent = plant(heart_failure_log(5, 3), 0.8, 1).log, []
    for case, kept in enumerate([99, 99, 4, 3, 2]):
        events = log.events(case)[:kept]
        shift = START - events[0].start
        for number, it in enumerate(events):
            whole = EventReport(
                it.activity, it.start + shift, it.end + shift, it.result, id=str(number), revision=1
            )
            first = whole._replace(start=whole.start - MINUTE, result="mistyped", revision=0)
            sent += [(f"P{case}", it) for it in ([first, whole] if number == 1 else [whole])]
    return [*sent, ("P2", None), ("P0", report("Phone call", 9000))]


def test_any_order_repeats_and_timing_give_the_state_of_a_clean_stream(ward):
    monitor, clean = heart_monitor(ward, detector=True), messages()

    def outcome(batches):
        with undone():
            for number, (batch, pause) in enumerate(batches):
                events, close = [it for it in batch if it[1]], [case for case, it in batch if not it]
                now = at(10_000 + number)
                intake.receive(actor=ward.admin, monitor=monitor, events=events, close=close, now=now)
                if pause:
                    clock.tick(now)
                    join(ward, monitor)
            clock.tick(at(11_000))
            stays = Stay.objects.order_by("case__identifier")
            standing = Alert.objects.filter(state="standing").order_by("stay__case__identifier", "key")
            return (
                list(stays.values_list("case__identifier", "is_closed", "concern", "standing", "look_at")),
                list(standing.values_list("stay__case__identifier", "key", "text", "since", "events")),
                join(ward, monitor).content_hash,
            )

    expected = outcome([([message], False) for message in clean])
    assert [closed for _, closed, *_ in expected[0]] == [True, True, True, False, False]
    assert len(expected[1]) >= 3

    @settings(derandomize=True, max_examples=12, deadline=None, database=None)
    @given(st.randoms(use_true_random=True), st.integers(1, 8))
    def check(random, size):
        sent = clean + random.choices(clean, k=8)
        random.shuffle(sent)
        batches = [(sent[at : at + size], random.random() < 0.03 * size) for at in range(0, len(sent), size)]
        assert outcome(batches) == expected

    check()


def test_the_clock_raises_what_is_overdue_once_and_the_step_resolves_it(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", SEVERE, now=80)
    clock.tick(at(128))
    assert states(monitor) == []
    for minutes in (129, 130):
        clock.tick(at(minutes))
        assert states(monitor) == [("IV diuretic overdue", "standing")]
    assert Alert.objects.get().raised_at == at(129)
    assert send(ward, monitor, "P", [("IV diuretic", 131)], now=131).alerts == []
    assert states(monitor) == [("IV diuretic overdue", "resolved")]
    assert monitor.stays.get().concern == Stay.Concern.NONE


def test_an_event_that_was_only_reported_late_withdraws_the_alert(ward):
    monitor = heart_monitor(ward)
    assert [alert.title for alert in send(ward, monitor, "P", SEVERE, now=130).alerts] == [
        "IV diuretic overdue"
    ]
    send(ward, monitor, "P", [("IV diuretic", 100)], now=131)
    assert states(monitor) == [("IV diuretic overdue", "withdrawn")]


def test_the_clock_judges_only_the_stays_that_are_due(ward, monkeypatch):
    monitor, judged, look = heart_monitor(ward), [], judging.lock_and_judge
    send(ward, monitor, "due", SEVERE, now=80)
    send(ward, monitor, "not yet", [("Triage", 100, 108)], now=110)
    monkeypatch.setattr(
        judging, "lock_and_judge", lambda it, keys, now: judged.extend(keys) or look(it, keys, now)
    )
    clock.tick(at(129))
    assert judged == [monitor.stays.get(case__identifier="due").pk]


def test_events_are_kept_when_judging_fails_and_the_clock_catches_up(ward, monkeypatch):
    monitor = heart_monitor(ward)
    with monkeypatch.context() as patched:
        patched.setattr(judging, "judge", lambda *_: 1 / 0)
        assert send(ward, monitor, "P", SEVERE, now=130).new == 3
    clock.tick(at(131))
    assert states(monitor) == [("IV diuretic overdue", "standing")]


def test_a_batch_of_more_cases_than_are_judged_at_once_is_judged_in_full(ward, monkeypatch):
    monitor = heart_monitor(ward)
    monkeypatch.setattr(judging, "BATCH_SIZE", 2)
    events = [(case, report(*step)) for case in "ABCDE" for step in SEVERE]
    raised = intake.receive(actor=ward.admin, monitor=monitor, events=events, now=at(130)).alerts
    assert sorted(alert.stay.case.identifier for alert in raised) == list("ABCDE")


def test_a_case_that_cannot_be_judged_is_shown_as_such_and_holds_up_no_other(ward, monkeypatch):
    monitor, assess = heart_monitor(ward), Assessor.assess

    def choking(assessor, cases, now):
        if any(len(case.events) == 1 for case in cases):
            raise Refusal("Too tangled.")
        return assess(assessor, cases, now)

    monkeypatch.setattr(Assessor, "assess", choking)
    events = [("bad", report(*SEVERE[0])), *(("good", report(*step)) for step in SEVERE)]
    assert len(intake.receive(actor=ward.admin, monitor=monitor, events=events, now=at(130)).alerts) == 1
    bad = monitor.stays.get(case__identifier="bad")
    assert (bad.trouble, bad.concern) == ("Too tangled.", Stay.Concern.NEW)


def test_a_case_beyond_a_limit_is_named_and_the_others_are_stored_and_judged(ward, monkeypatch):
    monitor = heart_monitor(ward)
    monkeypatch.setattr(intake, "MAX_OPEN_CASES", 2)
    monkeypatch.setattr(intake, "MAX_REPORTS_PER_CASE", 4)
    send(ward, monitor, "full", [*SEVERE, ("IV diuretic", 90)], now=95)
    events = [("full", report("Sedation", 100)), *((case, report(*it)) for case in "AB" for it in SEVERE)]
    with pytest.raises(
        Refusal, match=r"2 cases were not stored: full, B.*4 events.*2 open.*rest .* was stored"
    ):
        intake.receive(actor=ward.admin, monitor=monitor, events=events, now=at(130))
    assert {it.case.identifier: len(it.reports) for it in Stay.objects.all()} == {"full": 4, "A": 3}
    assert states(monitor) == [("IV diuretic overdue", "standing")]
    assert not monitor.dataset.cases.filter(identifier="B").exists()
    assert send(ward, monitor, "closed at once", MILD, now=200).new == 4
    with pytest.raises(Refusal, match="not stored: full"):
        send(ward, monitor, "full", [("Sedation", 100)], now=200, close=True)
    assert send(ward, monitor, "B", SEVERE, now=200).new == 3


def test_closed_cases_join_the_log_together_after_a_day_and_late_events_follow(ward):
    monitor = heart_monitor(ward)
    for case in "AB":
        send(ward, monitor, case, MILD, now=200)
    send(ward, monitor, "open", SEVERE, now=80)
    for wait, versions in ((timedelta(hours=23), 1), (timedelta(hours=24), 2), (timedelta(days=9), 2)):
        clock.tick(at(200) + wait)
        run_jobs()
        assert monitor.dataset.versions.count() == versions
    send(ward, monitor, "A", [("Letter", 150)], now=300)
    version = join(ward, monitor)
    assert (version.case_count, len(logged(version, "A")), len(logged(version, "B"))) == (82, 5, 4)
    assert monitor.stays.get(case__identifier="A").is_closed


def test_joining_keeps_the_uploaded_events_of_a_case(ward):
    monitor = heart_monitor(ward)
    before = logged(monitor.dataset.version, "synthetic-1")
    send(ward, monitor, "synthetic-1", [EventReport(*before[0]), ("Letter", 150)], now=200, close=True)
    assert logged(join(ward, monitor), "synthetic-1") == [*before, report("Letter", 150).event]
