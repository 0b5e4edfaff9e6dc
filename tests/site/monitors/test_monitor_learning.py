"""A monitor goes on watching while what it has learnt, or its settings, are replaced."""

from dataclasses import replace

from mining.anomaly.results import AnomalyResults
from mining.datasets.services.logs.storage import load_log
from mining.engines.monitoring.assessment import AlertThresholds
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.pathways.model import TimeLimit
from mining.engines.synthetic.heart_failure import heart_failure_pathway
from mining.engines.time_units import HOUR
from mining.models.monitors import Alert, Monitor, Tuning
from mining.monitors.services import clock, judging, learning, replays, setup, status
from mining.pathways.services import library
from tests.site.monitoring import SEVERE, at, configured, heart_monitor, report, send, states
from tests.site.ward import as_shown, client_of, run_jobs


def relearn(monitor, cases):
    log = load_log(learning.version_of(monitor)).take(range(cases))
    replays.swap_learning(monitor, learning.learn(monitor, log, None))


def raised(ward, monitor, case):
    return {alert.source for alert in send(ward, monitor, case, SEVERE[:1], now=9000).alerts}


def test_it_stays_on_with_new_learning_and_watches_time_limits_with_none(ward):
    monitor = heart_monitor(ward)
    relearn(monitor, 79)
    assert (monitor.is_on, monitor.summary["cases"]) == (True, 79)
    assert raised(ward, monitor, "P") == {"limit", "silence"}
    relearn(monitor, 29)
    assert (monitor.is_on, monitor.summary, Tuning.objects.exists()) == (True, None, False)
    assert raised(ward, monitor, "Q") == {"limit"}
    assert "only the time limits" in client_of(ward.physician).get(ward.url("home")).text
    for on in (False, True):
        setup.switch(actor=ward.admin, monitor=monitor, on=on)
    assert raised(ward, monitor, "R") == {"limit"}


def test_new_learning_changes_no_alert_until_the_events_are_corrected(ward):
    monitor = heart_monitor(ward, detector=True)
    configured(ward, monitor.dataset, monitor.run, monitor.pathway, monitor, share=0.5)
    odd = report("Intensive care", 50, 55, id="odd")
    send(ward, monitor, "P", [*SEVERE[:2], odd, ("Haircut", 60), SEVERE[2]], now=9000)
    send(ward, monitor, "Q", [("Triage", 0, 8), ("Clinical assessment", 2000, 2020, "mild")], now=2030)
    before = list(Alert.objects.order_by("pk").values_list("source", "state", "text", "since", "changed_at"))
    assert {source for source, *_ in before} == set(Alert.Source.values) - {"overdue", "series"}
    learnt = learning.learn(
        monitor, load_log(monitor.run.version).take(range(60)), AnomalyResults(monitor.run).model()
    )
    deaf = AlertThresholds(dict.fromkeys(learnt.assessor.thresholds.detector, 1e9))
    for new in (learnt, learnt._replace(assessor=replace(learnt.assessor, thresholds=deaf)), None):
        replays.swap_learning(monitor, new)
        for case, now in (("P", 9001), ("Q", 2031)):
            judging.lock_and_judge(monitor, [monitor.stays.get(case__identifier=case).pk], at(now))
        after = Alert.objects.order_by("pk").values_list("source", "state", "text", "since", "changed_at")
        assert list(after)[: len(before)] == before
    doubted = Alert.objects.filter(stay__case__identifier="Q", source="detector")
    send(
        ward,
        monitor,
        "Q",
        [
            (
                "Clinical assessment",
                2000,
                2020,
                "mild",
            ),
            ("Lifestyle advice", 2040),
        ],
        now=2040,
    )
    assert {alert.state for alert in doubted.all()} == {"standing"}
    send(ward, monitor, "Q", [("Clinical assessment", 25, 45, "mild")], now=2041)
    assert {alert.state for alert in doubted.all()} == {"withdrawn"}


def test_a_deviation_that_later_care_makes_good_is_resolved_and_one_reported_late_is_withdrawn(ward):
    monitor = heart_monitor(ward)
    configured(ward, monitor.dataset, None, monitor.pathway, monitor, every_departure=True)
    for case, minute in (("later", 80), ("reported late", 50)):
        steps = [SEVERE[0], ("Clinical assessment", 25, 45, "moderate"), ("BNP test", 60, 70, "90")]
        send(ward, monitor, case, steps, now=70)
        send(ward, monitor, case, [("ECG", minute), ("Lifestyle advice", 90)], now=90)
    skipped = Alert.objects.filter(title="Skipped ECG").order_by("pk")
    assert [alert.state for alert in skipped] == ["resolved", "withdrawn"]


def test_saving_the_form_untouched_or_with_a_new_name_changes_nothing_else(ward):
    monitor, admin = heart_monitor(ward), client_of(ward.admin)
    configured(
        ward, monitor.dataset, None, monitor.pathway, monitor, share=0.07, closing=["Triage", "Discharge"]
    )
    address, before = ward.url("monitor:change", monitor.pk), Monitor.objects.values().get()
    page = admin.get(address)
    assert 'name="share" value="7"' in page.text
    for change in ({}, {"name": "Ward 3"}):
        assert admin.post(
            address, as_shown(page.context["form"]) | {"closing": ["Discharge", "Triage"]} | change
        ).url
        assert Monitor.objects.values().get() == before | change


def test_it_goes_on_watching_under_new_settings_and_keeps_what_was_missed(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", SEVERE, now=130)
    pathway = replace(heart_failure_pathway(), limits=(TimeLimit("Admission", "Sedation", HOUR),))
    version = library.create(actor=ward.researcher, name="New", pathway=pathway, note="").versions.get()
    setup.configure(
        actor=ward.admin, monitor=monitor, name="M", run=None, pathway=version, parameters=MonitorParameters()
    )
    assert send(ward, monitor, "P", [("Transfer to imaging", 145)], now=150).judged
    assert states(monitor) == [("IV diuretic overdue", "resolved"), ("Sedation overdue", "standing")]
    run_jobs()
    clock.tick()
    monitor.refresh_from_db()
    assert (monitor.is_on, monitor.summary["cases"], status.shortfall_of(monitor)) == (True, 80, "")
    assert Alert.objects.get(title="IV diuretic overdue").outcome.startswith("Missed")
