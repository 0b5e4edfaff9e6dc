"""Requests are answered while a job holds all its locks, on a connection of its own."""

import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from django.db import connection, transaction
from django.test import Client
from django.urls import reverse

import mining
from careweb import locks
from mining.anomaly.services import thresholds
from mining.datasets.services import deletion
from mining.erasure.services import patients, removal, requests
from mining.jobs.services import runner
from mining.models.anomaly import CaseScore
from mining.models.datasets import Dataset, Trace
from mining.models.jobs import Job
from mining.models.monitors import Monitor
from mining.models.review import Verdict
from mining.models.studies import Run, Study
from mining.review.services import assigning
from mining.studies.services import studies
from tests.site import every_route
from tests.site.api.client import Api
from tests.site.database import undone
from tests.site.full_hospital import tables_with
from tests.site.leaks import all_text
from tests.site.monitoring import SEVERE, heart_monitor, send
from tests.site.routes import all_expectations
from tests.site.ward import IDENTIFIER, PASSWORD, client_of, run_jobs

pytestmark = pytest.mark.django_db(transaction=True)

HAS_WRITTEN = """SELECT FROM pg_locks
    WHERE pid = pg_backend_pid() AND relation = %s::regclass AND mode = 'RowExclusiveLock'"""
SETTING_UP = {
    *("labels:apply_threshold", "labels:new_round", "labels:delete_round"),
    *("monitor:new", "monitor:change", "monitor:delete"),
}
BUSY = "Try again in a moment"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """Any wait at all shows as a refusal."""
    monkeypatch.setattr(locks, "BRIEF_MILLISECONDS", 1)
    monkeypatch.setattr(locks, "TURN_MILLISECONDS", 1000)


@contextmanager
def paused(job_id, table="mining_version"):
    """Run a job up to the commit of the transaction that writes to this table, and on after the block."""
    has_paused, may_go_on = threading.Event(), threading.Event()

    def work():
        commit = connection.commit

        def pause_and_commit():
            if connection.connection.execute(HAS_WRITTEN, [table]).rowcount:
                connection.check_constraints()  # Foreign keys take their locks only now.
                has_paused.set()
                may_go_on.wait()
            commit()

        connection.commit = pause_and_commit
        runner.run(job_id)
        connection.close()

    (worker := threading.Thread(target=work)).start()
    try:
        assert has_paused.wait(60)
        yield
    finally:
        may_go_on.set()
        worker.join()
    assert Job.objects.filter(pk=job_id).exclude(state="done").first() is None


def erasure_of(ward, identifier):
    return requests.ask_to_erase(actor=ward.admin, pseudonym=ward.hospital.pseudonym(identifier)).job_id


def import_into(ward, log, *cases):
    rows = "".join(f"{case},Triage,2024-03-18 09:00\n" for case in cases)
    upload = ward.upload(f"case,activity,time\n{rows}", into=log)
    Api(ward.admin)("post", "import", upload.pk, body={})
    upload.refresh_from_db()
    return upload.job_id


def post_event(api, monitor, case):
    event = {"case": case, "activity": "Triage", "start": "2024-03-18T10:00:00Z"}
    return api("post", "monitor_events", monitor.pk, body={"events": [event]})


def refused_routes(ward, declared):
    """The routes that a lock refuses, by method. No route may fail in any other way."""
    member = ward.add_member("admin", "researcher", "physician")
    client, refused = client_of(member), {"get": set(), "post": set()}
    for name, expect in declared.items():
        url, method = ward.url(name, *expect.arguments), "get"
        with undone():
            try:
                if BUSY in all_text(page := client.get(url)):
                    refused["get"].add(name)
                elif expect.writes:
                    method, body = "post", expect.body
                    # What sets the scene may be refused, as moving a threshold is. The route is still tried.
                    with suppress(locks.Busy), locks.refusing_to_wait(), transaction.atomic():
                        body = expect.prepared_body(member)
                    if BUSY in all_text(expect.form_on(page).send(client, body)):
                        refused["post"].add(name)
                with locks.refusing_to_wait():
                    connection.check_constraints()  # As the request's commit would.
            except locks.Busy:
                refused[method].add(name)
    return refused


def test_every_page_during_an_erasure_and_after_a_deletion(ward, subtests):
    with transaction.atomic():
        declared, patient = all_expectations(ward), f"{IDENTIFIER}-41"
    with subtests.test("an erasure"), paused(erasure_of(ward, patient)):
        refused = refused_routes(ward, declared)
        assert not refused["get"]
        assert "dataset_settings" in refused["post"]
        daily = {name for name in refused["post"] if name.startswith(("review:", "labels:", "monitor:"))}
        assert daily <= SETTING_UP

    member = ward.add_member("admin", "researcher", "physician")
    runs, case = list(Run.objects.filter(study__dataset=ward.log)), ward.log.cases.first()

    def check_none_shows(name):
        client = client_of(member)
        texts = {
            route: all_text(client.get(ward.url(route, *it.arguments))) for route, it in declared.items()
        }
        texts |= {address: text for address, _, _, text in every_route.answers(member, runs[:1], case)}
        shown = {route for route, text in texts.items() if name in text or BUSY in text}
        assert all("audit" in route for route in shown), shown

    Monitor.objects.update(is_on=False)
    for named in (Study, Run):
        named.objects.update(name="Discarded")
    for study in Study.objects.all():
        studies.delete_study(actor=ward.researcher, study=study)
    with subtests.test("deleted studies"):
        check_none_shows("Discarded")
    Study.with_deleted.update(deletion=None, name="Doomed")
    run_jobs()

    ward.hospital.datasets.update(name="Doomed")
    Run.objects.update(name="Doomed")
    for dataset in ward.hospital.datasets.all():
        dataset.monitors.update(name="Doomed")
        deletion.delete_dataset(actor=ward.admin, dataset=dataset)
    with subtests.test("a deletion"), paused(Dataset.with_deleted.get(pk=ward.log.pk).deletion_id):
        check_none_shows("Doomed")


def test_review_and_live_events_go_on_and_keep_no_erased_patient(ward):
    monitor, other_log = heart_monitor(ward, detector=True), ward.log
    run, admin, physician = monitor.run, Api(ward.admin), client_of(ward.physician)
    thresholds.set_count(actor=ward.researcher, run=run, count=20)
    first = assigning.take_next(actor=ward.physician, run=run)  # The patient heads the queue, and is held.
    for case in (first.identifier, "In care"):
        send(ward, monitor, case, SEVERE, now=200)
    colleague = client_of(ward.add_member("physician"))

    def review(client):
        screen = client.get(ward.url("review:next", run.pk)).url
        assert first.pseudonym not in screen
        assert client.post(screen, {"kind": "normal"}).status_code == 302

    def work_as_usual(newcomer):
        credentials = {"login": ward.physician.user.email, "password": PASSWORD}
        assert Client().post(reverse("account_login"), credentials).status_code == 302
        assert Client().get(reverse("healthz")).status_code == 200
        review(physician)
        review(colleague)
        assert post_event(admin, monitor, newcomer)["new"] == 1
        Api(ward.researcher)("post", "studies", body={"dataset": other_log.pk, "kind": "pathway"})

    with paused(job := erasure_of(ward, first.identifier)):
        work_as_usual("In care")
        assert post_event(admin, monitor, first.identifier)["erased"] == 1
        late = physician.post(
            ward.url("review:case", run.pk, first.pseudonym), {"kind": "normal", "note": "A late note"}
        )
        assert late.status_code == 409
        with locks.refusing_to_wait(), undone():
            assert assigning.assign_next(actor=ward.admin, run=run, count=2, reviewer=ward.physician) == 2
            connection.check_constraints()
        assert erasure_of(ward, first.identifier) == job
        busy = admin.send("patch", "dataset", monitor.dataset_id, body={"name": "Renamed"})
        assert (busy.status_code, busy.json()["error"]["code"], busy["Retry-After"]) == (409, "busy", "2")
    assert tables_with(first.pseudonym, "A late note") == {"audit_entry", "mining_erasedpatient"}

    with paused(import_into(ward, monitor.dataset, "In the file and on the ward")):
        work_as_usual("In the file and on the ward")

    doomed = ward.import_tables("Episode,Arrival,Departure\n1,2024-03-01 09:00,2024-03-01 12:00\n")
    admin("delete", "dataset", doomed.pk)
    with paused(Dataset.with_deleted.get(pk=doomed.pk).deletion_id):
        work_as_usual("Another")

    trial = ward.study("anomaly", monitor.dataset).study
    Api(ward.researcher)("delete", "study", trial.pk)
    with paused(Study.with_deleted.get(pk=trial.pk).deletion_id, "mining_casescore"):
        work_as_usual("A third")
    assert not Run.with_deleted.filter(study=trial).exists()
    assert Verdict.objects.values("case").distinct().count() == 8
    assert monitor.stays.count() == 4


def test_a_log_is_deleted_while_a_study_of_it_commits(ward):
    run, admin = ward.start("anomaly"), Api(ward.admin)
    with paused(run.job_id, "mining_casescore"):
        assert admin.send("delete", "dataset", ward.log.pk).status_code == 204
        assert admin.send("get", "run", run.pk).status_code == 404
        (remover := threading.Thread(target=lambda: (run_jobs(), connection.close()))).start()
    remover.join()
    assert list(Job.objects.values_list("kind", "state")) == [("delete", "done")]
    assert not any(rows.exists() for rows in (Dataset.with_deleted, Trace.objects, CaseScore.objects))


def test_a_patient_is_erased_while_a_study_of_them_commits(ward):
    run, before = ward.start("anomaly"), ward.log.version.case_count
    with paused(run.job_id, "mining_casescore"):
        job = erasure_of(ward, f"{IDENTIFIER}-41")
        (eraser := threading.Thread(target=lambda: (runner.run(job), connection.close()))).start()
        eraser.join(0.5)
    eraser.join()
    run = Run.objects.get(pk=run.pk)
    assert run.version.case_count == before - 1
    assert set(run.scores.values_list("trace", flat=True)) == set(
        run.version.traces.values_list("pk", flat=True)
    )


def test_a_hospital_closes_at_once_and_a_job_erases_it(ward):
    run, token, physician = ward.start("anomaly"), Api(ward.admin), client_of(ward.physician)
    with paused(run.job_id, "mining_casescore"):
        erased = client_of(ward.admin).post(ward.url("erase_hospital"), {"typed": ward.hospital.name})
        assert erased.status_code == 302
        assert token.send("get", "run", run.pk).status_code == 401
    job = Job.objects.get(kind="erase_hospital")
    with paused(job.pk, "accounts_hospital"):
        assert physician.get(ward.url("home")).status_code == 404
    assert not tables_with(IDENTIFIER, ward.physician.user.email)
    assert not Job.objects.exists()


def test_an_erasure_removes_a_study_that_was_deleted_after_it_began(ward, monkeypatch):
    study, stop_following = ward.study("anomaly").study, patients.stop_following

    def delete_meanwhile(erasure):
        stop_following(erasure)
        studies.delete_study(actor=ward.researcher, study=study)

    monkeypatch.setattr(patients, "stop_following", delete_meanwhile)
    runner.run(job := erasure_of(ward, f"{IDENTIFIER}-41"))
    assert Job.objects.get(pk=job).is_done
    assert not Run.with_deleted.exists()


def test_no_lookup_joins_past_a_deletion():
    sources = Path(mining.__file__).parent.rglob("*.py")
    joining = [path for path in sources if "dataset__hospital=" in path.read_text()]
    assert {path.parent.name for path in joining} <= {"migrations"}


def test_a_failed_deletion_is_tried_again_and_an_erasure_finishes_it(ward, monkeypatch):
    other = ward.import_tables(
        f"Episode,Arrival,Departure\n{IDENTIFIER}-1,2024-03-01 09:00,2024-03-01 12:00\n"
    )
    deletion.delete_dataset(actor=ward.admin, dataset=ward.log)
    job = Job.objects.filter(kind="delete")
    runner.run(job.get().pk, lambda *_: 1 / 0)
    monkeypatch.setattr(removal, "AFTER_A_FAILURE", removal.AFTER_A_FAILURE * 0)
    removal.retry_failed()
    assert job.get().state == "queued"
    assert other.cases.exists()
    ward.erase(f"{IDENTIFIER}-1")
    assert not tables_with(IDENTIFIER)
