from mining.datasets.services.logs.storage import store_log
from mining.engines.logs.event_log import Event, EventLog
from mining.models.jobs import Job
from mining.models.studies import Run, Study
from mining.studies.services import studies
from tests.site.api.client import Api
from tests.site.ward import as_shown, client_of, marked_log, run_jobs


def submit(ward, address, **changes):
    client = client_of(ward.researcher)
    return client.post(address, as_shown(client.get(address).context["form"]) | changes)


def test_the_forms_defaults_give_results(ward):
    waiting = submit(ward, ward.url("anomaly:new", ward.log.pk)).url
    assert "Waiting for a worker" in client_of(ward.physician).get(waiting).text
    run_jobs()
    assert "flagged for review" in client_of(ward.physician).get(waiting, follow=True).text


def test_a_bad_parameter_is_refused_at_its_field(ward):
    assert list(submit(ward, ward.url("anomaly:new", ward.log.pk), folds=1).context["form"].errors) == [
        "folds"
    ]
    assert not Study.objects.exists()


def test_a_run_keeps_its_parameters_and_data_when_the_study_moves_on(ward):
    first = ward.study("anomaly", seed=4)
    store_log(ward.log, marked_log(30), {})
    submit(ward, ward.url("anomaly:again", first.pk), folds=5)
    run_jobs()
    runs = Run.objects.order_by("number")
    assert [(run.parameters["seed"], run.parameters["folds"], run.scores.count()) for run in runs] == [
        (4, None, 60),
        (4, 5, 30),
    ]
    assert "there is a later run" in client_of(ward.physician).get(first.get_absolute_url()).text


def test_a_cancelled_run_can_be_retried(ward):
    run, client = ward.start("anomaly"), client_of(ward.researcher)
    assert "was cancelled" in client.post(ward.url("cancel_run", run.pk), follow=True).text
    run_jobs()
    assert client.get(ward.url("anomaly:results", run.pk)).status_code == 404
    client.post(ward.url("retry_run", run.pk))
    run_jobs()
    assert client.get(ward.url("anomaly:results", run.pk)).status_code == 200


def test_an_engines_refusal_is_shown(ward):
    run = ward.start("anomaly", ward.add_log(EventLog.of({"only": [Event("Admit", 0)]})))
    run_jobs()
    error = Job.objects.get().error
    assert "cases" in error or "case " in error
    assert "The run failed" in client_of(ward.researcher).get(ward.url("run", run.pk)).text


def test_deleting_a_study_keeps_its_log(ward):
    client_of(ward.researcher).post(ward.url("delete_study", ward.study("anomaly").pk))
    assert not Study.objects.exists()
    run_jobs()
    assert (Study.with_deleted.count(), Job.objects.get().kind, ward.log.version.traces.count()) == (
        0,
        "delete",
        60,
    )


def test_the_standard_studies_and_the_api_take_defaults_that_suit_the_log(ward):
    studies.start_standard_studies(actor=ward.researcher, dataset=ward.log)
    assert ward.log.studies.get(kind="log_patterns").latest.parameters["min_support"] == 6
    started = Api(ward.researcher)("post", "studies", body={"dataset": ward.log.pk, "kind": "log_patterns"})
    assert started["parameters"]["min_support"] == 6


def test_a_log_too_small_to_judge_gets_no_anomaly_study_and_is_told_why(ward):
    small = ward.add_log(marked_log().take(range(9)))
    studies.start_standard_studies(actor=ward.researcher, dataset=small)
    assert set(small.studies.values_list("kind", flat=True)) == {"pathway", "log_patterns"}
    pages = [client_of(ward.researcher).get(log.get_absolute_url()).text for log in (small, ward.log)]
    assert "needs at least 10 cases, and the log has 9" in pages[0] and "Not studied" not in pages[1]
