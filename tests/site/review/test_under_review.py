"""Which cases a physician's home page leads to."""

from importlib import import_module
from pkgutil import iter_modules

import pytest
from django.apps import apps

from mining import migrations
from mining.anomaly.services import thresholds
from mining.cases.services import saved
from mining.engines.criteria.cohorts import Definition
from mining.labels.services import rounds
from mining.models.datasets import Cohort
from mining.models.studies import Run
from mining.review.services import assigning, under_review, verdicts
from mining.studies.services import studies
from tests.site.api.client import Api
from tests.site.reviewing import Reviewer, case_at, flagging_run
from tests.site.ward import client_of, marked_log, run_jobs


@pytest.fixture
def run(ward):
    return flagging_run(ward)


def home(ward):
    steps = client_of(ward.physician).get(ward.url("home")).context["next_steps"]
    return [(step.title, step.url) for step in steps]


def queues(ward):
    return [int(url.split("/")[-4]) for _, url in home(ward) if url.endswith("/review/next/")]


def again(ward, run, cohort=None, study=None):
    chosen = {"actor": ward.researcher, "name": "Again", "parameters": studies.parameters_of(run)}
    if study:
        return studies.start_run(study=study, cohort=cohort, **chosen)
    return studies.start_study(dataset=ward.log, kind="anomaly", cohort=cohort, **chosen)


def cohort_named(ward, name):
    made = saved.save_cohort(
        actor=ward.researcher, cohort=Cohort(dataset=ward.log), name=name, definition=Definition(lacks=[name])
    )
    return saved.frozen(made)


def test_waiting_cases_stay_through_a_cancelled_run_and_a_trial_study(ward, run):
    before = [("8 cases to review", ward.url("review:next", run.pk))]
    started = again(ward, run, study=run.study)
    assert home(ward) == before
    studies.cancel_run(actor=ward.researcher, run=started)
    flagging_run(ward, 40)
    assert home(ward) == before
    newer = again(ward, run, study=run.study)
    run_jobs()
    assert queues(ward) == [newer.pk]


def test_the_log_that_was_studied_last_comes_first(ward, run):
    other = ward.study("anomaly", ward.add_log(marked_log(), "Newer log"), rank_by="score")
    assert queues(ward) == [other.pk, run.pk]
    newer = again(ward, run, study=run.study)
    run_jobs()
    assert queues(ward) == [newer.pk, other.pk]


def test_another_study_is_sent_on_purpose_by_page_or_api(ward, run):
    trial, client, api = flagging_run(ward, 40), client_of(ward.researcher), Api(ward.admin)
    assert "Send these cases for review" in client.get(ward.url("review:overview", trial.pk)).text
    assert "Under review" in client.post(ward.url("review:send", trial.pk), follow=True).text
    assert queues(ward) == [trial.pk]
    api("put", "under_review", run.pk)
    api("delete", "under_review", trial.pk)
    listed = api("get", "runs_under_review", ward.log.pk)["results"]
    assert (listed, queues(ward)) == ([{"run": run.pk, "study": run.study_id, "cohort": None}], [run.pk])
    client.post(ward.url("review:send", run.pk), {"withdraw": ""})
    assert queues(ward) == []


def test_cohorts_have_queues_of_their_own_and_displace_none(ward, run):
    cohorts = [cohort_named(ward, name) for name in "ABC"]
    first, second = again(ward, run, cohorts[0]), again(ward, run, cohorts[1], study=run.study)
    again(ward, run, cohorts[0])
    third = again(ward, run, cohorts[2])
    run_jobs()
    assert queues(ward) == [run.pk, first.pk, second.pk]
    assert ward.url("review:overview", third.pk) in client_of(ward.physician).get(ward.url("home")).text
    listed = Api(ward.researcher)("get", "runs_under_review", ward.log.pk)["results"]
    assert [it["cohort"] for it in listed] == [None, *(it["id"] for it in cohorts)]


@pytest.mark.parametrize("change", ["threshold", "deleted"])
def test_assigned_cases_stay_and_can_be_reviewed_whatever_becomes_of_their_study(ward, run, change):
    first, second = cases = [case_at(run, 5), case_at(run, 7)]
    assigning.assign(actor=ward.admin, cases=cases, reviewer=ward.physician)
    if change == "threshold":
        thresholds.flag_count(actor=ward.researcher, run=run, count=0)
    else:
        studies.delete_study(actor=ward.researcher, study=run.study)
    assert home(ward) == [("2 cases assigned to you", ward.url("review:assigned"))]
    reviewer = Reviewer(ward, url=ward.url("review:assigned"))
    shown = [reviewer.case]
    for answer in ({"skip": ""}, {"kind": "normal"}, {"kind": "normal"}):
        reviewer.send(**answer)
        shown.append(reviewer.case)
    assert shown == [first, second, first, None]
    assert home(ward) == [("Nothing to review", "")]


def test_a_reviewed_case_that_is_handed_over_reaches_the_colleague(ward, run):
    colleague, case = ward.add_member("physician"), case_at(run, 1)
    verdicts.give(actor=colleague, case=case, kind="unsure")
    assigning.assign(actor=colleague, cases=[case], reviewer=ward.physician)
    assert Reviewer(ward, url=ward.url("review:assigned")).case == case


def test_the_migration_keeps_the_queues_that_the_newest_studies_gave(ward, run):
    newest = flagging_run(ward)
    kept, left = cohort_named(ward, "Kept"), cohort_named(ward, "Left")
    moved = again(ward, run, left)
    again(ward, run, kept)
    run_jobs()
    on_cohort = again(ward, run, kept, study=moved.study)
    run_jobs()
    (name,) = (it.name for it in iter_modules(migrations.__path__) if it.name.endswith("_review_drafts"))
    import_module(f"mining.migrations.{name}").keep_queues(apps, None)
    assert queues(ward) == [newest.pk, on_cohort.pk]


def test_a_rater_in_a_blind_round_is_offered_no_queue_of_its_log(ward, run):
    round = rounds.create_round(
        actor=ward.admin, run=run, name="R", flagged=1, unflagged=1, raters=[ward.physician]
    )
    assert queues(ward) == [run.pk]
    rounds.start(actor=ward.physician, rater=round.raters.get())
    assert [title for title, _ in home(ward)] == ["Label cases blind"]
    rounds.finish(actor=ward.physician, rater=round.raters.get())
    assert queues(ward) == [run.pk]


def test_the_overview_keeps_the_study_under_review_and_shows_a_running_one_beside_it(ward, run):
    def card():
        page = client_of(ward.researcher).get(ward.log.get_absolute_url())
        (shown,) = page.context["cards"]
        assert shown.run.headline in page.text
        assert "Cancelled" not in page.text
        return shown.run, shown.pending, "Under review" in page.text

    started = again(ward, run, study=run.study)
    assert card() == (run, run.study, True)
    studies.cancel_run(actor=ward.researcher, run=started)
    trial = flagging_run(ward, 40)
    again(ward, run, cohort=cohort_named(ward, "Some"))
    run_jobs()
    assert card() == (run, None, True)
    under_review.withdraw(actor=ward.researcher, run=run)
    assert card() == (trial, None, False)
    Run.objects.filter(pk=trial.pk).update(attributes=["not shared"])
    assert card() == (run, None, False)
