from datetime import datetime
from types import SimpleNamespace

from mining.datasets.services.logs.storage import moment
from mining.models.monitors import Stay
from mining.monitors.services import intake, timelines
from tests.site.api.client import Api
from tests.site.monitoring import heart_monitor
from tests.site.ward import run_jobs

TRIAGE = {"case": "007", "activity": "Triage", "start": "2024-07-01T10:00"}


def test_from_setting_up_to_an_acknowledged_alert(ward):
    example, admin, physician = heart_monitor(ward), Api(ward.admin), Api(ward.physician)
    settings = {"name": "Unit", "log": example.dataset_id, "pathway": example.pathway.pathway_id}
    made = admin("post", "monitors", body=settings)
    assert (made["parameters"]["closing"], made["replay"]["state"]) == (["Discharge"], "queued")
    run_jobs()
    assert admin("get", "monitor", made["id"])["summary"]["cases"] == 80
    early = admin("post", "monitor_events", made["id"], body=TRIAGE)
    assert (early["new"], early["judged"], "switched off" in early["not_watching"]) == (1, False, True)
    admin("post", "monitor_switch", made["id"], body={"on": True})
    receipt = admin("post", "monitor_events", made["id"], body=TRIAGE | {"resource": "Nurse"})
    assert (receipt["judged"], receipt["not_watching"]) == (True, "")
    raised = receipt["alerts"]
    assert {alert["kind"] for alert in raised} == {"limit", "silence"}
    (patient,) = physician("get", "monitor_patients", made["id"])["results"]
    assert (patient["case"], patient["at"]) == ("007", ["Triage"])
    assert patient["due"][0] == {
        "activity": "IV diuretic",
        "by": "2024-07-01T12:00:00+02:00",
        "limit": "within 2 h of Triage",
    }
    physician("post", "acknowledge_alert", raised[0]["id"])
    listed = physician("get", "monitor_alerts", made["id"], state="standing")["results"]
    assert [alert["acknowledged_by"] for alert in listed] == [None, "Test physician"]
    admin("post", "monitor_events", made["id"], body={"close": ["007"]})
    assert physician("get", "monitor_patients", made["id"])["count"] == 0
    listed = physician("get", "monitor_alerts", made["id"])["results"]
    assert {alert["kind"]: (alert["state"], alert["outcome"]) for alert in listed} == {
        "limit": ("standing", "Missed: never recorded"),
        "silence": ("resolved", ""),
    }
    renamed = admin("patch", "monitor", made["id"], body={"name": "Ward 3"})
    assert (renamed["name"], renamed["replay"]["state"], renamed["not_watching"]) == ("Ward 3", "done", "")


def test_every_spelling_of_one_event_is_a_repeat(ward):
    monitor, admin = heart_monitor(ward), Api(ward.admin)
    spellings = [
        TRIAGE,
        [TRIAGE | {"start": "2024-07-01 08:00:00Z", "end": None, "result": ""}],
        {"events": [TRIAGE | {"case": " 007 ", "start": "2024-07-01T03:00-05:00"}]},
    ]
    assert [admin("post", "monitor_events", monitor.pk, body=body)["new"] for body in spellings] == [1, 0, 0]


def test_a_time_in_the_repeated_hour_is_read_by_when_it_arrives(ward, monkeypatch):
    monitor, admin = heart_monitor(ward), Api(ward.admin)

    def send(utc, case, start, **more):
        """The clocks go back at 01:00 UTC, so 02:30 is both 00:30 and 01:30 UTC."""
        now = datetime.fromisoformat(f"2024-10-27T{utc}Z")
        monkeypatch.setattr(intake, "timezone", SimpleNamespace(now=lambda: now))
        event = {"case": case, "activity": "Triage", "start": f"2024-10-27T{start}", **more}
        admin("post", "monitor_events", monitor.pk, body=event)
        events = timelines.events_of(Stay.objects.get(case__identifier=case), {})
        return [tuple(time and f"{moment(time):%H:%M}" for time in (it.start, it.end)) for it in events]

    assert send("00:31", "first", "02:30", result="90") == [("00:30", None)]
    assert send("01:31", "first", "02:30", result="90") == [("00:30", None)]  # Sent again.
    assert send("01:31", "first", "02:30", result="95") == [("00:30", None), ("01:30", None)]
    assert send("01:31", "second", "02:30") == [("01:30", None)]
    assert send("09:00", "second", "02:30", end="2024-10-27T02:45") == [("01:30", "01:45")]
    assert send("01:55", "across", "02:50", end="2024-10-27T02:10") == [("00:50", "01:10")]
    assert send("09:00", "backlog", "02:30") == [("00:30", None)]


def test_a_bad_event_is_named_and_nothing_of_its_batch_is_stored(ward, subtests):
    monitor, admin = heart_monitor(ward), Api(ward.admin)
    for change, field in [
        ({"start": "01/07/2024"}, "events.1.start"),
        ({"start": 1719820800}, "events.1.start"),
        ({"start": "0001-01-01T00:00+23:00"}, "events.1.start"),
        ({"start": "9999-12-31T23:59-23:00"}, "events.1.start"),
        ({"end": "2024-07-01T09:00"}, "events.1.end"),
        ({"activity": " "}, "events.1.activity"),
        ({"case": None}, "events.1.case"),
        ({"reslt": "9"}, "events.1"),
        ({"revision": 2}, "events.1.revision"),
    ]:
        with subtests.test(field):
            response = admin.send("post", "monitor_events", monitor.pk, body=[TRIAGE, TRIAGE | change])
            assert (response.status_code, list(response.json()["error"]["fields"])) == (400, [field])
    too_many = admin.send("post", "monitor_events", monitor.pk, body=[TRIAGE] * (intake.MAX_PER_BATCH + 1))
    assert "5000" in too_many.json()["error"]["message"]
    assert not Stay.objects.exists()
