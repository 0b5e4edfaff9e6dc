"""No page is over 500 kB, however long a stay is and however many activities a log has."""

from dataclasses import replace

import numpy as np

from benchmarks import shapes
from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.monitoring.stream import EventReport
from mining.models.datasets import Case
from mining.monitors.services import intake, setup
from tests.engines.event_logs import events_by_case
from tests.site.every_route import addresses
from tests.site.monitoring import configured
from tests.site.ward import client_of

MAX_BYTES = 500_000


def oversized(ward, dataset, case, runs, monitor=None):
    """Return the size of each page about these that is too large. Downloads and the API are no pages."""
    member, found = ward.add_member("admin", "physician", "researcher"), {}
    client, more = client_of(member), {"monitor": [monitor.pk] if monitor else []}
    for route, address, _ in addresses(member, runs, case, **more):
        if not route.startswith("api:") and not address.endswith((".csv", ".xes", ".json")):
            response = client.get(address, follow=True)
            if "text/html" in response.get("Content-Type", ""):
                found[route] = max(found.get(route, 0), len(response.content))
    assert found["case:page"] and found["anomaly:case"] > 10_000
    assert not monitor or found["monitor:patient"] > 50_000
    return {route: size for route, size in found.items() if size > MAX_BYTES}


def long_stays() -> EventLog:
    short = shapes.intensive_care(9_000, lengths=(150, 400))
    long = shapes.intensive_care(1, lengths=(6_000, 6_000), resuscitated=1)
    return EventLog.of(events_by_case(short) | {"long": long.events(0)})


def test_pages_about_a_long_stay(ward):
    log = long_stays()
    dataset = ward.add_log(log, "Intensive care")
    run = ward.study("anomaly", dataset)
    monitor = configured(ward, dataset, run, closing=["Discharge"])
    setup.switch(actor=ward.admin, monitor=monitor, on=True)
    events = [("long", EventReport(*it[:5])) for it in log.events(log.case_count - 1)[:5_000]]
    intake.receive(actor=ward.admin, monitor=monitor, events=events)
    assert not oversized(ward, dataset, Case.objects.get(identifier="long"), [run], monitor)


def test_pages_about_a_log_of_many_activities(ward):
    log = shapes.many_activities(30_000)
    names = [f"Order {number:05} from the catalogue" for number in np.arange(log.event_count) % 27_000]
    dataset = ward.add_log(replace(log, activity=TextColumn.of(names)), "Orders")
    run = ward.study("anomaly", dataset, compare="never")
    assert not oversized(ward, dataset, dataset.cases.first(), [run])
