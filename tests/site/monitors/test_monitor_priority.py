"""A monitor whose run ranks by priority."""

import pytest

from mining.datasets.services.logs.storage import load_log
from mining.models.monitors import Alert, Tuning
from mining.monitors.services import clock, joining, judging, learning, replays, setup
from tests.engines.monitoring.emergency import emergency_log
from tests.site.api.client import Api
from tests.site.monitoring import at, configured, report, send
from tests.site.ward import client_of, run_jobs

ARRIVAL = report("Arrival", 0, attributes='{"Infection": "suspected"}')
TRIAGED = [ARRIVAL, ("Triage", 10), ("Lactate", 80, None, "1")]


def emergency_monitor(ward, **study):
    dataset = ward.add_log(emergency_log(150), "Emergency")
    run = ward.study("anomaly", dataset, compare="never", **study)
    monitor = configured(ward, dataset, run, closing=["Discharge"])
    setup.switch(actor=ward.admin, monitor=monitor, on=True)
    return monitor


def overdue():
    alerts = Alert.objects.filter(title="Antibiotics overdue")
    return dict(alerts.values_list("stay__case__identifier", "state"))


@pytest.mark.parametrize("relearns", [False, True])
def test_the_clock_raises_an_overdue_step_and_later_reports_settle_it(ward, relearns):
    monitor = emergency_monitor(ward)
    for case in ("late", "reported late", "never"):
        assert not send(ward, monitor, case, TRIAGED[:2], now=10).alerts
    clock.tick(at(200))
    assert list(overdue().values()) == ["standing"] * 3
    before = list(Alert.objects.order_by("pk").values_list("text", "since", "state"))
    if relearns:
        log = learning.past_cases(monitor).take(range(100))
        replays.swap_learning(monitor, learning.learn(monitor, log, learning.source_of(monitor, log)))
        judging.lock_and_judge(monitor, list(monitor.stays.values_list("pk", flat=True)), at(200))
        assert (
            list(Alert.objects.order_by("pk").values_list("text", "since", "state"))[: len(before)] == before
        )
    send(ward, monitor, "late", [("Antibiotics", 210)], now=210)
    send(ward, monitor, "reported late", [("Antibiotics", 40)], now=210)
    send(ward, monitor, "never", [("Discharge", 210)], now=300)
    assert overdue() == {"late": "resolved", "reported late": "withdrawn", "never": "standing"}
    assert Alert.objects.filter(title__contains="Antibiotics").exclude(source="silence").count() == 3

    address = ward.url("monitor:alerts", monitor.pk)
    assert "Infection: suspected" in client_of(ward.physician).get(address).text
    assert client_of(ward.researcher).get(address).status_code == 403


def test_a_corrected_attribute_withdraws_the_alert_and_joins_the_log(ward):
    monitor = emergency_monitor(ward)
    send(ward, monitor, "P", [ARRIVAL._replace(id="a"), *TRIAGED[1:]], now=200)
    assert overdue() == {"P": "standing"}
    corrected = ARRIVAL._replace(id="a", revision=1, attributes='{"infection": "unlikely", "Bed": "7"}')
    send(ward, monitor, "P", [corrected], now=201)
    assert overdue() == {"P": "withdrawn"}
    joining.join_now(actor=ward.admin, monitor=monitor, close_all=True)
    run_jobs()
    monitor.dataset.refresh_from_db()
    version = monitor.dataset.version
    log = load_log(version, version.vocabulary.attributes)
    case = log.case_ids.index(ward.admin.hospital.pseudonym("P"))
    assert {name: it[case] for name, it in log.case_attributes.items()} == {
        "Infection": "unlikely",
        "Bed": "7",
    }
    assert not monitor.dataset.shared_attributes


def test_the_api_takes_attributes_and_names_bad_ones(ward):
    monitor, admin = emergency_monitor(ward), Api(ward.admin)
    arrival = {"case": "P", "activity": "Arrival", "start": "2024-07-01T10:00"}
    for bad in (
        "text",
        {"Infection": ["a"]},
        {"": "a"},
        dict.fromkeys(map(str, range(101)), "a"),
    ):
        response = admin.send("post", "monitor_events", monitor.pk, body=arrival | {"attributes": bad})
        assert (response.status_code, "events.0.attributes" in response.text) == (400, True)
    events = [
        arrival | {"attributes": {"Infection": "suspected", "Age": 71, "Ward": None}},
        arrival | {"activity": "Triage", "start": "2024-07-01T10:10"},
    ]
    raised = admin("post", "monitor_events", monitor.pk, body=events)["alerts"]
    assert ("overdue", "Antibiotics overdue") in {(alert["kind"], alert["title"]) for alert in raised}
    assert admin("post", "monitor_events", monitor.pk, body=events)["new"] == 0


def test_a_run_ranked_by_score_keeps_the_context_detector(ward):
    monitor = emergency_monitor(ward, rank_by="score")
    assert "order" in Tuning.objects.get().thresholds["detector"]
    assert send(ward, monitor, "P", TRIAGED, now=200).judged
    assert not Alert.objects.filter(source="overdue").exists()


def test_it_learns_again_without_an_erased_patient_and_keeps_its_alerts(ward):
    monitor = emergency_monitor(ward)
    send(ward, monitor, "P", TRIAGED, now=200)
    alerts = list(Alert.objects.order_by("pk").values())
    ward.erase("E0")
    monitor.refresh_from_db()
    assert (monitor.is_on, monitor.summary["cases"]) == (True, 149)
    assert list(Alert.objects.order_by("pk").values()) == alerts
    send(ward, monitor, "Q", TRIAGED, now=200)
    assert overdue() == {"P": "standing", "Q": "standing"}
