"""Setting a monitor up, its board, the review of its alerts, and the demo's."""

from datetime import timedelta

import pytest
from django.utils import timezone

from careweb.accounts.models import Member
from careweb.audit.models import Entry
from careweb.errors import Refusal
from mining.datasets.services import deletion
from mining.demo import hospital as demo
from mining.demo import monitor as demo_monitor
from mining.labels.services import rounds
from mining.models.monitors import Alert, Monitor, Stay, Tuning
from mining.models.review import Verdict
from mining.monitors.services import alerts, choices, clock, joining, setup
from mining.pathways.services import library
from mining.studies.services import studies
from tests.site.api.client import Api
from tests.site.monitoring import MILD, SEVERE, at, configured, heart_monitor, send, states
from tests.site.ward import as_shown, client_of, run_jobs


def test_the_form_works_with_its_defaults_and_a_replay_comes_before_switching_on(ward):
    run, admin = ward.study("anomaly", compare="never"), client_of(ward.admin)
    address = ward.url("monitor:new", ward.log.pk)
    page = admin.post(address, as_shown(admin.get(address).context["form"]), follow=True)
    monitor = Monitor.objects.get()
    assert "Replaying past cases" in page.text
    assert (monitor.run, len(monitor.parameters["closing"])) == (run, 2)
    assert admin.post(ward.url("monitor:switch", monitor.pk), {"on": ""}).status_code == 409
    run_jobs()
    assert "past cases would have had an alert" in admin.get(ward.url("monitor:setup", monitor.pk)).text
    assert "switched off" in send(ward, monitor, "Q", SEVERE, now=80).not_watching
    admin.post(ward.url("monitor:switch", monitor.pk), {"on": ""})
    assert send(ward, monitor, "P", SEVERE, now=80).new == 3


def test_it_needs_a_detector_or_a_pathway_that_fits_the_log(ward):
    with pytest.raises(Refusal, match="a detector, a pathway or both"):
        configured(ward, ward.log)
    with pytest.raises(Refusal, match="None of this pathway’s steps"):
        configured(ward, ward.log, pathway=heart_monitor(ward).pathway)


def test_the_board_is_by_concern_and_polling_does_not_flood_the_audit_trail(ward):
    monitor, physician = heart_monitor(ward), client_of(ward.physician)
    send(ward, monitor, "calm-one", MILD[:3], now=80)
    send(ward, monitor, "overdue-one", SEVERE, now=130)
    send(ward, monitor, "gone-one", MILD, now=200)
    address, reads = ward.url("monitor:board", monitor.pk), Entry.objects.filter(kind="read")
    text = physician.get(address).text
    assert text.index("overdue-one") < text.index("calm-one")
    assert "gone-one" not in text
    assert "has not been clinically validated" in text
    assert "clock is behind" in text
    for _ in range(3):
        physician.get(address, headers={"HX-Request": "true"})
    send(ward, monitor, "new-one", MILD[:1], now=10)
    physician.get(address, headers={"HX-Request": "true"})
    assert [len(entry.patients) for entry in reads.order_by("pk")] == [2, 1]


def test_acknowledging_covers_only_the_alerts_that_were_seen(ward):
    monitor, physician = heart_monitor(ward), client_of(ward.physician)
    (seen,) = send(ward, monitor, "P", SEVERE, now=130).alerts
    (unseen,) = send(ward, monitor, "P", [("Haircut", 131)], now=131).alerts
    address = ward.url("monitor:acknowledge", monitor.pk, ward.hospital.pseudonym("P"))
    for alert, concern in ((seen, Stay.Concern.NEW), (unseen, Stay.Concern.ACKNOWLEDGED)):
        physician.post(address, {"newest": alert.pk})
        assert monitor.stays.get().concern == concern
    send(ward, monitor, "P", [("Sedation", 132)], now=132)
    assert monitor.stays.get().concern == Stay.Concern.ACKNOWLEDGED


def test_alerts_are_reviewed_from_home_with_the_usual_verdicts(ward):
    monitor, physician = heart_monitor(ward), client_of(ward.physician)
    send(ward, monitor, "P", SEVERE, now=130)
    send(ward, monitor, "only reported late", SEVERE, now=130)
    send(ward, monitor, "only reported late", [("IV diuretic", 100)], now=131)
    warning, step = physician.get(ward.url("home")).context["next_steps"][:2]
    assert warning.title.endswith("is behind")  # No clock has run since these stays' deadlines.
    assert step.title == "Alerts on 1 patient to review"
    screen = physician.get(step.url, follow=True)
    address = ward.url("monitor:review", monitor.pk, ward.hospital.pseudonym("P"))
    done = physician.post(address, {"kind": "care_problem", "newest": screen.context["newest"]}, follow=True)
    assert "Every alert has been reviewed" in done.text
    assert (Verdict.objects.get().case.identifier, Verdict.objects.get().kind) == ("P", "care_problem")
    physician.post(ward.url("monitor:undo", monitor.pk, Verdict.objects.get().pk))
    assert alerts.to_review(ward.physician, monitor).count() == 1


def test_it_outlasts_a_later_run_and_stops_clearly_when_its_own_is_deleted(ward):
    monitor = heart_monitor(ward, detector=True)
    study = monitor.run.study
    later = studies.start_run(
        actor=ward.researcher, study=study, name="Again", parameters=studies.parameters_of(monitor.run)
    )
    run_jobs()
    assert choices.successors_of(monitor) == [later]
    send(ward, monitor, "P", SEVERE, now=80)
    setup.switch(actor=ward.admin, monitor=monitor, on=False)
    studies.delete_study(actor=ward.researcher, study=study)
    assert "has stopped. Its detector" in send(ward, monitor, "P", [("Sedation", 90)], now=90).not_watching
    clock.tick(at(130))
    assert "has stopped" in client_of(ward.physician).get(ward.url("home")).text
    assert "has stopped" in client_of(ward.physician).get(ward.url("monitor:board", monitor.pk)).text

    configured(ward, monitor.dataset, pathway=monitor.pathway, monitor=monitor)
    setup.switch(actor=ward.admin, monitor=monitor, on=True)
    clock.tick()
    assert ("IV diuretic overdue", "standing") in states(monitor)


@pytest.mark.parametrize("lost", ["detector", "pathway"])
def test_it_stops_when_its_results_are_erased_or_its_pathway_is_deleted(ward, lost):
    monitor = heart_monitor(ward, detector=lost == "detector")
    setup.switch(actor=ward.admin, monitor=monitor, on=False)
    if lost == "detector":
        monitor.run.arrays.all().delete()
    else:
        library.delete(actor=ward.researcher, saved=monitor.pathway.pathway)
    clock.tick()
    assert not Tuning.objects.exists()
    with pytest.raises(Refusal, match=f"Its {lost}"):
        setup.switch(actor=ward.admin, monitor=monitor, on=True)


def test_deleting_it_loses_no_event_and_deleting_the_log_leaves_nothing(ward):
    monitor = heart_monitor(ward)
    send(ward, monitor, "P", SEVERE, now=130)
    with pytest.raises(Refusal, match="lacks the events of 1 case"):
        setup.delete(actor=ward.admin, monitor=monitor)
    joining.join_now(actor=ward.admin, monitor=monitor, close_all=True)
    run_jobs()
    other = configured(ward, monitor.dataset, pathway=monitor.pathway)
    setup.delete(actor=ward.admin, monitor=monitor)
    assert other.dataset.versions.latest("pk").traces.get(case__identifier="P").event_count == 3
    setup.switch(actor=ward.admin, monitor=other, on=True)
    send(ward, other, "Q", SEVERE, now=130)
    deletion.delete_dataset(actor=ward.admin, dataset=other.dataset)
    run_jobs()
    assert not any(model.objects.exists() for model in (Monitor, Tuning, Stay, Alert))


def test_a_rater_in_a_blind_round_sees_every_patient_in_care_but_no_past_stay_of_the_round(ward):
    monitor, rater = heart_monitor(ward, detector=True), ward.physician
    round = rounds.create_round(
        actor=ward.admin, run=monitor.run, name="R", flagged=1, unflagged=0, raters=[rater]
    )
    rated = round.sample.get().case
    raised = send(ward, monitor, rated.identifier, SEVERE, now=200).alerts
    send(ward, monitor, "Not in the round", SEVERE, now=200)
    api, client = Api(rater), client_of(rater)

    def seen():
        lists = [api("get", name, monitor.pk)["results"] for name in ("monitor_patients", "monitor_alerts")]
        board = client.get(ward.url("monitor:board", monitor.pk)).context
        answers = [
            client.get(ward.url("monitor:patient", monitor.pk, rated.pseudonym)),
            api.send("get", "monitor_patient", monitor.pk, rated.pseudonym),
        ]
        return [
            *(rated.identifier in {row["case"] for row in rows} for rows in lists),
            *(answer.status_code == 200 for answer in answers),
            len(board["page"]) == 2,
            board["counts"]["new"] == 2,
            alerts.to_review(rater, monitor).count() == 2,
        ]

    rounds.start(actor=rater, rater=round.raters.get())
    assert all(seen())
    api("post", "acknowledge_alert", raised[0].pk)
    for case in (rated.identifier, "Not in the round"):
        send(ward, monitor, case, [], now=210, close=True)
    assert {row["case"] for row in api("get", "monitor_alerts", monitor.pk)["results"]} == {
        "Not in the round"
    }
    assert api.send("get", "monitor_patient", monitor.pk, rated.pseudonym).status_code == 409


def test_the_demos_ward_looks_sensible_at_once_and_weeks_later(ward):
    demo.ensure_hospital().jobs.exclude(run__study__kind="anomaly").filter(kind="run").update(
        state="cancelled"
    )
    run_jobs()
    member = Member.objects.filter(hospital=demo.ensure_hospital()).first()
    for days in (0, 0.1, 23):
        now = timezone.now() + timedelta(days=days)
        clock.tick(now)
        demo_monitor.feed(now)
        in_care = alerts.in_care(member, Monitor.objects.get())
        assert 10 <= len(in_care) <= 50
        assert all(now - stay.started_at < timedelta(days=2) for stay in in_care)
        assert sum(bool(stay.standing_alerts) for stay in in_care) < len(in_care) / 2
