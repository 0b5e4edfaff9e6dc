"""A monitor on a small ward, and short ways to send it events."""

from mining.datasets.services.logs.storage import moment
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.stream import EventReport
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.engines.time_units import HOUR, MINUTE
from mining.models.monitors import Alert, Monitor
from mining.monitors.services import intake, setup
from mining.pathways.services import library
from tests.site.ward import IDENTIFIER, MARKUP, run_jobs

START = 19_800 * 24 * HOUR  # 18 March 2024, at midnight in UTC.
SEVERE = [("Triage", 0, 8), ("Clinical assessment", 25, 45, "severe"), ("Admission", 65, 80)]
MILD = [
    ("Triage", 0, 8),
    ("Clinical assessment", 25, 45, "mild"),
    ("Lifestyle advice", 65, 80),
    ("Discharge", 140, 155),
]


def at(minutes):
    return moment(START + minutes * MINUTE)


def report(activity, start, end=None, result="", **more):
    return EventReport(activity, START + start * MINUTE, end and START + end * MINUTE, result, **more)


def configured(ward, dataset, run=None, pathway=None, monitor=None, **parameters):
    monitor = setup.configure(
        actor=ward.admin,
        monitor=monitor or Monitor(dataset=dataset),
        name=f"Monitor {MARKUP}",
        run=run,
        pathway=pathway,
        parameters=MonitorParameters(**parameters),
    )
    run_jobs()
    monitor.refresh_from_db()
    return monitor


def heart_monitor(ward, detector=False):
    dataset = ward.add_log(heart_failure_log(80), "Heart failure")
    saved = library.create(actor=ward.researcher, name="Monitored", pathway=heart_failure_pathway(), note="")
    run = ward.study("anomaly", dataset, compare="never", rank_by="score") if detector else None
    monitor = configured(ward, dataset, run, saved.versions.get(), closing=["Discharge"])
    setup.switch(actor=ward.admin, monitor=monitor, on=True)
    return monitor


def send(ward, monitor, case, steps, now, close=False):
    events = [(case, step if isinstance(step, EventReport) else report(*step)) for step in steps]
    return intake.receive(actor=ward.admin, monitor=monitor, events=events, close=[case] * close, now=at(now))


def states(monitor):
    return sorted(Alert.objects.filter(stay__monitor=monitor).values_list("title", "state"))


def alerting_stay(ward):
    """A patient in care with an alert, whose events hold markup."""
    monitor = heart_monitor(ward)
    send(ward, monitor, f"{IDENTIFIER}-{MARKUP}", [*SEVERE, (MARKUP, 90, 95, MARKUP)], now=200)
    return monitor.stays.get()
