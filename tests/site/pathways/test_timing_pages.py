"""Where time goes, and milestones, on pages and through the API."""

from mining.datasets.services.logs.activities import KEY
from mining.datasets.services.logs.storage import store_log
from mining.engines.logs.activities.grouping import with_stays
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.time_units import HOUR
from tests.site.api.client import Api
from tests.site.ward import client_of

HOURS = {
    "short": {"Referral": 0, "Triage": 100, "Test": 101, "Ward": 103, "Release": 113, "Return": 900},
    "long": {"Triage": 0, "Ward": 2, "Release": 32, "Return": 900},
    "tested late": {"Triage": 0, "Ward": 1, "Test": 3, "Release": 7},
}


def study(ward):
    settings = ActivitySettings(stay_starts=("Triage",), stay_ends=("Release",), key_steps=("Test", "Ward"))
    log = EventLog.of(
        {case: [Event(name, at * HOUR) for name, at in it.items()] for case, it in HOURS.items()}
    )
    dataset = ward.hospital.datasets.create(kind="log", name="Stays")
    store_log(dataset, with_stays(log, settings), {KEY: settings.as_json()})
    return ward.study("pathway", dataset)


def test_only_time_within_the_stay_is_ranked_and_each_wait_lists_its_patients(ward):
    run, api, client = study(ward), Api(ward.physician), client_of(ward.physician)
    waits = [(it["title"], it["patients"], it["hours"]) for it in api("get", "waits", run.pk)["results"]]
    assert waits[:3] == [("Ward → Release", 2, 40), ("Test → Release", 1, 4), ("Triage → Ward", 2, 3)]
    assert sum(hours for *_, hours in waits) == 13 + 32 + 7

    page = client.get(ward.url("timing:waits", run.pk))
    assert "Ward → Release takes 76.9% of all time in the stay" in page.text
    listed = client.get(ward.url("timing:wait", run.pk, *page.context["waits"][0][2:])).context["page"]
    through_api = api("get", "wait_patients", run.pk, origin="Ward", end="Release")["results"]
    assert [(it["case"], it["times"]) for it in through_api] == [
        ("long", [30 * 3600]),
        ("short", [10 * 3600]),
    ]
    assert [it.trace.case.pseudonym for it in listed] == [it["pseudonym"] for it in through_api]

    fewer = api("get", "waits", run.pk, step=["Ward"])["results"]
    assert [(it["title"], it["hours"]) for it in fewer] == [
        ("Ward → end of the stay", 46),
        ("Start of the stay → Ward", 6),
    ]
    assert "has no step “Nothing”" in api.send("get", "waits", run.pk, step=["Nothing"]).text


def test_milestones_open_on_the_order_of_two_key_steps(ward):
    run, api = study(ward), Api(ward.physician)
    page = client_of(ward.physician).get(ward.url("timing:milestones", run.pk))
    assert [(title, count) for title, count, _ in page.context["orders"] if count] == [
        ("Test before Ward", 1),
        ("Test after Ward", 1),
        ("Ward without Test", 1),
    ]
    late = api("get", "order_patients", run.pk, step="Test", other="Ward", order="after")["results"]
    assert [(it["case"], it["times"]) for it in late] == [("tested late", [3 * 3600, 3600])]
