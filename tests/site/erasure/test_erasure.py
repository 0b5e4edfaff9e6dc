"""Erasure leaves nothing of the patient. test_erasure_keeps_others.py has what it must leave alone."""

from importlib import import_module
from io import StringIO
from unittest.mock import Mock

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from careweb.accounts.models import Member, User
from careweb.audit import trail
from mining.anomaly.results import AnomalyResults
from mining.datasets.services import deletion
from mining.datasets.services.logs import archive, storage
from mining.engines.anomaly.context import scoring
from mining.engines.logs.event_log import Event, EventLog
from mining.erasure.services import requests
from mining.models.datasets import Case, Trace, Version
from mining.models.erasures import Refit
from mining.models.jobs import Job
from mining.models.labels import Label, Rater
from mining.models.monitors import Monitor
from mining.models.studies import Run
from tests.site.api.client import Api
from tests.site.database import undone
from tests.site.full_hospital import PATIENT, THEIR_ACTIVITY, THEIRS, fill, full_log, stored, tables_with
from tests.site.monitoring import send
from tests.site.ward import IDENTIFIER, PRIVATE, Ward, client_of, marked_log, run_jobs

# They hold a job's blocks only while it runs.
FLEETING = {"mining_step", "mining_block"}
OF_THE_SITE = {"auth_permission", "cache", "django_content_type", "django_migrations", "django_session"}


def filled_tables():
    return {table for table, rows in stored().items() if rows}


def test_nothing_is_left_in_any_table(ward, subtests):
    fill(ward)
    send(ward, Monitor.objects.get(), PATIENT, [("Pulse", at, at + 1, THEIRS) for at in range(25)], now=200)
    admin, pseudonym = client_of(ward.admin), ward.hospital.pseudonym(PATIENT)
    every_table = {model._meta.db_table for model in apps.get_app_config("mining").get_models()}
    assert every_table - filled_tables() == FLEETING, "Give each table a row in tests/site/routes."

    with subtests.test("a patient"), undone():
        marks = [PATIENT, THEIRS, pseudonym]
        assert tables_with(*marks) >= {
            "mining_chunk",
            "mining_claimsfile",
            "mining_reading",
            "mining_resultarrays",
            "mining_trace",
        }
        their_events = [bytes(trace.events) for trace in Trace.objects.filter(case__pseudonym=pseudonym)]
        others_labels = Label.objects.exclude(case__pseudonym=pseudonym).count()
        address = admin.post(ward.url("erase"), {"identifier": PATIENT}).url
        assert admin.post(address, {"typed": "someone else"}).context["form"].errors
        asked = admin.post(address, {"typed": PATIENT}).url
        run_jobs()
        assert "The patient is erased" in admin.get(asked).text
        connection.check_constraints()

        assert tables_with(*marks) == {"audit_entry", "mining_erasedpatient"}
        assert not tables_with(PATIENT, THEIRS)
        assert tables_with(THEIR_ACTIVITY) <= {
            "audit_entry",
            "mining_acceptance",
        }  # Decisions about an activity.
        assert not Trace.objects.filter(events__in=their_events)
        assert Label.objects.count() == others_labels
        assert all(
            Case.objects.filter(pk__in=rater.order).count() == len(rater.cases)
            for rater in Rater.objects.all()
        )
        assert not Run.objects.exclude(job__state=Job.State.DONE).values_list("job__error")
        assert Run.objects.earliest("pk").scores.count() == 59

    with subtests.test("every dataset"), undone():
        for dataset in ward.hospital.datasets.all():
            deletion.delete_dataset(actor=ward.admin, dataset=dataset)
        run_jobs()
        Job.objects.filter(upload__dataset=None, upload__isnull=False).delete()  # Files that are in none yet.
        connection.check_constraints()
        assert tables_with(IDENTIFIER, PRIVATE, THEIRS, pseudonym) == {"audit_entry"}
        assert not tables_with(IDENTIFIER, PRIVATE, THEIRS)
        hospitals_own = {
            "erasedpatient",
            "erasure",
            "refit",
            "hospitalpathway",
            "job",
            "pathwayversion",
            "token",
        }
        assert filled_tables() & every_table <= {f"mining_{name}" for name in hospitals_own}

    with subtests.test("the hospital"):
        assert admin.post(ward.url("erase_hospital"), {"typed": "Another"}).context["form"].errors
        assert (
            "being erased"
            in admin.post(ward.url("erase_hospital"), {"typed": ward.hospital.name}, follow=True).text
        )
        run_jobs()
        connection.check_constraints()
        assert filled_tables() <= OF_THE_SITE


def test_a_version_becomes_what_a_file_without_the_patient_gives(ward):
    log = full_log()
    rest = log.take([case for case, name in enumerate(log.case_ids) if name != PATIENT])
    erased, never = ward.add_log(log), ward.add_log(rest.compact())
    ward.erase(PATIENT)
    figures = Version.objects.values_list("content_hash", "case_count", "event_count", "summary")
    assert figures.get(dataset=erased) == figures.get(dataset=never)


def test_other_hospitals_and_runs_without_the_patient_are_left_alone(ward):
    other = Ward("Other hospital")
    Member.objects.create(user=ward.physician.user, hospital=other.hospital, roles=["physician"])
    elsewhere, without = other.study("anomaly"), ward.study("anomaly", ward.add_log(marked_log(10)))
    run = ward.study("anomaly")
    assert [refit.run for refit in ward.erase(PATIENT).refits.all()] == [run]
    assert (elsewhere.scores.count(), without.scores.count()) == (60, 10)
    client_of(ward.admin).post(ward.url("erase_hospital"), {"typed": ward.hospital.name})
    call_command("welcome", stdout=StringIO())  # A start finishes what a stop has left.
    assert elsewhere.scores.count() == 60
    assert set(User.objects.all()) == {member.user for member in other.hospital.members.all()}


def test_a_version_or_a_log_of_that_patient_alone_goes_too(ward):
    alone = EventLog.of({PATIENT: [Event("Triage", 0)]})
    ward.add_log(alone)
    storage.store_log(ward.log, alone, {})
    ward.erase(PATIENT)
    assert ward.hospital.datasets.get().version.case_count == 59


def test_an_erasure_that_fails_erases_nothing_and_can_be_asked_for_again(ward, monkeypatch):
    run, pseudonym = ward.study("anomaly"), ward.hospital.pseudonym(PATIENT)
    erasure = requests.ask_to_erase(actor=ward.admin, pseudonym=pseudonym)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "store_description", Mock(side_effect=MemoryError))
        run_jobs()
    admin = client_of(ward.admin)
    assert "Nothing was erased" in admin.get(erasure.get_absolute_url()).text
    assert "has failed" in admin.get(ward.url("erase")).text
    assert (run.scores.count(), ward.log.cases.count()) == (60, 60)

    assert requests.ask_to_erase(actor=ward.admin, pseudonym=pseudonym) == erasure
    ward.admin.delete()
    run_jobs()
    assert (run.scores.count(), ward.log.cases.count()) == (59, 59)
    assert ward.hospital.audit_entries.get(what="Erased a patient").actor == ward.admin.user.email


def test_an_erasure_that_fails_while_refitting_says_so_and_goes_on_from_there(ward, monkeypatch):
    run, admin = ward.study("anomaly", compare="never"), client_of(ward.admin)
    erasure = requests.ask_to_erase(actor=ward.admin, pseudonym=ward.hospital.pseudonym(PATIENT))
    with monkeypatch.context() as patch:
        patch.setattr(scoring, "fit", Mock(side_effect=MemoryError))
        run_jobs()
    assert "Some models have not been refitted" in admin.get(erasure.get_absolute_url()).text
    assert (run.scores.count(), len(AnomalyResults(run).model().scores)) == (59, 60)
    assert Api(ward.admin).send("post", "readmit", body={"identifier": PATIENT}).status_code == 409

    assert Api(ward.admin)("post", "erasures", body={"identifier": PATIENT})["id"] == erasure.pk
    run_jobs()
    assert (run.scores.count(), len(AnomalyResults(run).model().scores)) == (59, 59)
    assert ward.hospital.audit_entries.filter(what="Erased a patient").count() == 1


def test_a_model_fitted_before_a_second_erasure_is_never_stored(ward, monkeypatch):
    run, fit = ward.study("anomaly", compare="never"), scoring.fit

    def fit_while_another_is_removed(*args, **kwargs):
        monkeypatch.setattr(scoring, "fit", fit)
        ward.erase(f"{IDENTIFIER}-3")
        return fit(*args, **kwargs)

    monkeypatch.setattr(scoring, "fit", fit_while_another_is_removed)
    ward.erase(PATIENT)
    assert len(AnomalyResults(run).model().scores) == 58
    assert not Refit.objects.filter(is_done=False)


@pytest.mark.parametrize("method", ["context", "paper"])
def test_a_run_outlives_erasures_that_leave_too_few_cases_to_refit(ward, method):
    run = ward.study("anomaly", ward.add_log(marked_log(10)), method=method)
    for number in range(9):
        ward.erase(f"{IDENTIFIER}-{number}")
    assert not run.arrays.filter(name="model")
    assert client_of(ward.physician).get(run.get_absolute_url()).status_code == 200
    assert list(run.scores.values_list("rank", flat=True)) == [1]


def test_patients_whom_an_earlier_release_erased_are_left_out_too(ward):
    back_since = ward.log.cases.first().pseudonym
    for pseudonym in ("GONE", back_since):
        trail.changed(ward.admin, "Erased a patient", patients=[pseudonym])
    import_module("mining.migrations.0011_erased_patients_and_checked_pathways").list_erased_patients(
        apps, None
    )
    assert list(ward.hospital.erased_patients.values_list("pseudonym", flat=True)) == ["GONE"]


def test_a_file_sent_after_the_request_is_kept(ward):
    rows, pseudonym = "case,activity,time\nOther,Triage,2024-01-31\n", ward.log.cases.first().pseudonym
    ward.upload(rows)
    requests.ask_to_erase(actor=ward.admin, pseudonym=pseudonym)
    later = ward.upload(rows)
    assert (list(ward.hospital.uploads.all()), ward.log.cases.count()) == ([later], 59)
