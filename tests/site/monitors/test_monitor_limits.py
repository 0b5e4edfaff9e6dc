"""A missed time limit stays on record, however the case goes on."""

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from mining.datasets.services.logs import versions
from mining.models.monitors import Alert
from mining.monitors.services import alerts, clock, intake, setup
from tests.site.monitoring import SEVERE, at, heart_monitor, report, send
from tests.site.ward import client_of

# In these stays IV diuretic is due by minute 128.


def limits():
    found = Alert.objects.filter(source="limit").order_by("stay__case__identifier")
    return {it.stay.case.identifier: (it.state, it.outcome) for it in found}


def test_it_stands_after_any_kind_of_close_and_stays_in_review(ward):
    monitor = heart_monitor(ward)
    for case in ("activity", "close", "hand", "left in time", "moved on"):
        send(ward, monitor, case, SEVERE, now=130)
    send(ward, monitor, "activity", [("Discharge", 140)], now=140)
    send(ward, monitor, "close", [], now=140, close=True)
    intake.close_by_hand(
        actor=ward.admin, monitor=monitor, stays=monitor.stays.filter(case__identifier="hand")
    )
    send(ward, monitor, "left in time", [("Discharge", 120)], now=140)
    send(ward, monitor, "moved on", [("Ward round", 135), ("Medication review", 140)], now=140)
    send(ward, monitor, "closed in time", SEVERE, now=100, close=True)
    send(ward, monitor, "closed in time", [("Letter", 200)], now=200)
    never = ("standing", "Missed: never recorded")
    assert limits() == {
        **dict.fromkeys(("activity", "close", "hand"), never),
        "left in time": ("withdrawn", ""),
        "moved on": ("standing", ""),
    }
    waiting = {stay.case.identifier for stay in alerts.to_review(ward.physician, monitor)}
    assert waiting >= {"activity", "close", "hand", "moved on"}
    send(ward, monitor, "activity", [("IV diuretic", 158)], now=160)
    text = client_of(ward.physician).get(ward.url("monitor:alerts", monitor.pk)).text
    assert (text.count("Missed: never recorded"), text.count("Missed: given 30 min late")) == (2, 1)


def test_one_missed_between_two_ticks_or_while_the_monitor_was_off_is_recorded(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "between", SEVERE, now=80)
    (raised,) = send(ward, monitor, "between", [("IV diuretic", 129)], now=129).alerts
    assert raised.since == at(128)
    setup.switch(actor=ward.admin, monitor=monitor, on=False)
    receipt = send(ward, monitor, "off", [*SEVERE, ("IV diuretic", 188), ("Discharge", 200)], now=200)
    assert (receipt.new, receipt.judged, receipt.alerts) == (5, False, [])
    physician = client_of(ward.physician)
    assert physician.get(ward.url("home")).context["next_steps"][0].title.endswith("is not watching")
    assert "Not watched" in physician.get(ward.url("monitor:board", monitor.pk)).text
    setup.switch(actor=ward.admin, monitor=monitor, on=True)
    clock.tick(at(201))
    assert limits() == {
        "between": ("resolved", "Missed: given 1 min late"),
        "off": ("resolved", "Missed: given 1 h late"),
    }
    assert alerts.to_review(ward.physician, monitor).count() == 2


def test_a_corrected_result_withdraws_it_or_raises_it(ward):
    monitor = heart_monitor(ward)
    for revision, (result, state) in enumerate(
        [("", "standing"), ("mild", "withdrawn"), ("severe", "standing")]
    ):
        assessment = report("Clinical assessment", 25, 45, result, id="a", revision=revision)
        send(ward, monitor, "P", [SEVERE[0], assessment], now=130 + revision)
        assert limits() == {"P": (state, "")}


def test_an_event_that_lies_ahead_counts_only_when_its_time_comes(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", SEVERE, now=700)
    standing = set(Alert.objects.filter(state="standing"))
    assert {alert.source for alert in standing} == {"limit", "silence"}
    send(ward, monitor, "P", [("IV diuretic", 728), ("Discharge", 800)], now=701)
    assert send(ward, monitor, "expected", [("Triage", 750)], now=701).judged
    clock.tick(at(727))
    assert set(Alert.objects.filter(state="standing")) == standing
    assert [it.latest_activity for it in alerts.in_care(ward.physician, monitor)] == ["Admission"]
    assert "starts in the future" in Alert.objects.get(source="limit").text
    clock.tick(at(728))
    assert limits() == {"P": ("resolved", "Missed: given 10 h late")}
    assert Alert.objects.get(source="silence").state == "resolved"
    clock.tick(at(800))
    assert [it.case.identifier for it in alerts.in_care(ward.physician, monitor)] == ["expected"]
    assert monitor.stays.get(is_closed=True).unlogged_since == at(800)


@pytest.mark.parametrize("names", [{"Furosemide": "IV diuretic"}, {"IV diuretic": "Furosemide"}])
def test_a_spelling_that_is_merged_later_meets_it(ward, names):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", [*SEVERE, ("Furosemide", 100)], now=130)
    send(ward, monitor, "Q", [*SEVERE, ("IV diuretic", 100)], now=130)
    versions.merge_names(monitor.dataset, names)
    clock.tick(at(131))
    assert limits() == {"P": ("withdrawn", "")}


def test_an_upgrade_restores_one_that_a_close_had_withdrawn(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", SEVERE, now=130)
    send(ward, monitor, "P", [], now=140, close=True)
    Alert.objects.update(state="withdrawn", outcome="")
    basis = Alert.objects.values_list("basis", "report_count").get()
    connection.check_constraints()
    loader = MigrationExecutor(connection).loader
    (key,) = (key for key in loader.disk_migrations if key[1].endswith("_missed_limits"))
    for change in (loader.disk_migrations[key].unapply, loader.disk_migrations[key].apply):
        with connection.schema_editor() as editor:
            change(loader.project_state(key, at_end=False), editor)
    assert Alert.objects.values_list("basis", "report_count").get() == basis
    clock.tick()
    assert limits() == {"P": ("standing", "Missed: never recorded")}
