"""A log's chosen studies follow its data by themselves."""

from datetime import timedelta

import pytest
from django.db.models import F

from mining.cases.services import saved
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Cohort
from mining.models.jobs import Job
from mining.models.monitors import Monitor
from mining.review.services import under_review, verdicts
from mining.review.services.queue import Queue
from mining.studies.services import refreshing, studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.engines.anomaly.priority import wards
from tests.site.api.client import Api
from tests.site.html_forms import form_with
from tests.site.ward import client_of, marked_log, run_jobs

QUICK = {"compare": "never", "rank_by": "score"}


@pytest.fixture
def study(ward):
    study = ward.study("anomaly", **QUICK, cases=7).study
    client = client_of(ward.admin)
    page = client.get(ward.url("dataset_settings", ward.log.pk))
    form_with(page, "Save this choice").send(client, {"studies": study.pk})
    return study


def new_data(ward):
    store_log(ward.log, marked_log(ward.log.version.case_count + 1), {})


def next_morning(ward):
    Job.objects.update(finished_at=F("finished_at") - timedelta(days=1))
    new_data(ward)
    refreshing.start_due()
    run_jobs()


def numbers(study):
    return list(study.runs.order_by("number").values_list("number", flat=True))


def test_the_queue_follows_new_data_and_keeps_its_verdicts(ward, study):
    unchosen = ward.study("anomaly", **QUICK).study
    case = study.latest.scores.get(rank=1).trace.case
    verdicts.give(actor=ward.physician, case=case, kind="care_problem")
    refreshing.start_due()
    assert numbers(study) == [1]

    next_morning(ward)
    [run] = under_review.runs(ward.physician)
    assert (run.study, run.number, run.version.case_count, run.threshold.flagged) == (study, 2, 61, 7)
    line = Queue(run)
    assert line.counts()["care_problem"] + line.counts_outside().get("Care problem", 0) == 1
    assert ward.url("review:next", run.pk) in client_of(ward.physician).get(ward.url("home")).text
    assert Api(ward.admin)("get", "run", run.pk)["is_automatic"]
    assert ward.hospital.audit_entries.filter(actor="Careweb", what__contains="run 2").exists()
    assert numbers(unchosen) == [1]

    Api(ward.admin)("put", "refresh", ward.log.pk, body={"studies": []})
    next_morning(ward)
    assert numbers(study) == [1, 2]


def test_a_waiting_case_stays_in_the_queue_until_it_has_a_verdict(ward):
    def refreshed(log):
        store_log(ward.log, log, {})
        page = client_of(ward.admin).get(ward.log.get_absolute_url()).text
        assert "by itself" in page and "Run on the current data" not in page
        refreshing.start_due()
        run_jobs()
        [run] = under_review.runs(ward.physician)
        waiting = Queue(run).in_state("waiting").values_list("trace__case__identifier", flat=True)
        return run, set(waiting), client_of(ward.physician).get(ward.url("review:overview", run.pk)).text

    proper, untreated = wards.ward(150), wards.without("Antibiotics")
    ward.log = ward.add_log(wards.edited(proper, {0: untreated, 2: untreated, 4: untreated}))
    first = ward.study("anomaly", ward.log, compare="never", share=None)
    refreshing.choose(actor=ward.admin, log=ward.log, keys=[first.study_id])
    cases = {it.identifier: it for it in ward.log.cases.all()}
    verdicts.give(actor=ward.physician, case=cases["case 4"], kind="unsure")

    run, waiting, page = refreshed(wards.edited(proper, {6: untreated}))
    assert (run.threshold.flagged, waiting) == (1, {"case 0", "case 2", "case 6"})
    assert "2 cases were waiting when the study was run again" in page
    verdicts.give(actor=ward.physician, case=cases["case 0"], kind="data_error")

    run, waiting, page = refreshed(proper.take([it for it in range(150) if it != 6]))
    assert (run.threshold.flagged, waiting) == (0, {"case 2"})
    assert "1 case that was waiting in the previous run is not in this run’s data" in page

    for changes, size in ({}, 1), ({"cases": 0}, 0):
        parameters = studies.revised_parameters(run, changes)
        studies.start_run(actor=ward.researcher, study=run.study, parameters=parameters, earlier=run)
        run_jobs()
        [run] = under_review.runs(ward.physician)
        assert Queue(run).size == size


def test_files_in_quick_succession_do_not_pile_up_runs(ward, study):
    for _ in range(3):
        new_data(ward)
        refreshing.start_due()
    assert numbers(study) == [1, 2]
    run_jobs()
    upload = ward.upload("case,activity,time\nNew,Triage,1987-03-01 09:00\n", into=ward.log)
    Api(ward.admin)("post", "import", upload.pk, body={})
    refreshing.start_due()
    assert numbers(study) == [1, 2]
    for _ in range(2):
        run_jobs()
        refreshing.start_due()
    assert numbers(study) == [1, 2, 3] and study.runs.get(number=3).version.case_count == 64


def test_superseded_runs_go_unless_something_rests_on_them(ward, study):
    for _ in range(3):
        next_morning(ward)
        if (newest := study.runs.latest("number")).number == 2:
            Monitor.objects.create(dataset=ward.log, parameters={}, run=newest)
        elif newest.number == 3:
            ward.study("log_patterns", task="emerging", flagged_run=newest.pk, flagged_count=10, max_length=1)
    for _ in range(3):
        next_morning(ward)
    assert numbers(study) == [1, 2, 3, 6, 7]  # The first is a person's, and the sixth may still be open.
    assert Job.objects.filter(kind="run").count() == 6


def test_the_admin_is_told_why_a_study_cannot_run_again(ward):
    criteria = [{"kind": "attribute", "name": "group"}]
    cohort = saved.save_cohort(
        actor=ward.researcher,
        cohort=Cohort(dataset=ward.log),
        name="With a group",
        definition=Definition.checked({"criteria": criteria}),
    )
    parameters, admin = STUDY_KINDS["anomaly"].parameters.checked(QUICK), Api(ward.admin)
    study = studies.start_study(
        actor=ward.researcher,
        dataset=ward.log,
        kind="anomaly",
        parameters=parameters,
        cohort=saved.frozen(cohort),
    ).study
    run_jobs()
    admin("put", "refresh", ward.log.pk, body={"studies": [study.pk]})
    admin("patch", "dataset", ward.log.pk, body={"shared_attributes": []})
    next_morning(ward)
    assert "group" in admin("get", "refresh", ward.log.pk)["problems"][str(study.pk)]
    assert "could not be started" in client_of(ward.admin).get(ward.url("dataset_settings", ward.log.pk)).text

    admin("patch", "dataset", ward.log.pk, body={"shared_attributes": ["group"]})
    refreshing.start_due()
    assert admin("get", "refresh", ward.log.pk) == {"studies": [study.pk], "problems": {}}
    assert study.runs.get(number=2).cohort["name"] == "With a group"
    assert admin.send("put", "refresh", ward.log.pk, body={"studies": [study.pk + 1]}).status_code == 400
