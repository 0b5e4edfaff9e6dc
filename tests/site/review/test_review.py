from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from statistics import median

import pytest
from django.db import connection
from django.utils import timezone

from mining.anomaly.services import outcomes, thresholds
from mining.cases.services import saved
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Condition, Definition
from mining.engines.stats.outcomes import MIN_GROUP_SIZE
from mining.engines.time_units import DAY
from mining.models.anomaly import Reason
from mining.models.datasets import Cohort
from mining.models.review import Assignment, Verdict
from mining.review.services import verdicts
from mining.review.services.assigning import assign, take_next
from mining.review.services.queue import STATES, Queue
from mining.studies.services import studies
from tests.site.api.client import Api
from tests.site.reviewing import FLAGGED, Reviewer, case_at, flagging_run
from tests.site.ward import MARKUP, client_of, marked_log, run_jobs


@pytest.fixture
def run(ward):
    return flagging_run(ward)


def waiting(run):
    return list(Queue(run).in_state("waiting").values_list("rank", flat=True))


def test_the_queue_is_one_click_from_home_advances_resumes_and_ends(ward, run):
    home = client_of(ward.physician).get(ward.url("home"))
    assert home.context["next_steps"][0].url == ward.url("review:next", run.pk)
    reviewer = Reviewer(ward, run)
    assert [reviewer.rank, reviewer.send(kind="normal"), reviewer.send(kind="unsure")] == [1, 2, 3]
    resumed = Reviewer(ward, run)
    assert [resumed.send(kind="justified") for _ in range(6)] == [4, 5, 6, 7, 8, None]
    assert "Your queue is clear" in resumed.page.text


def test_a_study_of_a_cohort_adds_a_queue_and_leaves_the_logs_own(ward, run):
    half = Definition(conditions=[Condition(name="group", values=[f"{MARKUP} 0"])])
    cohort = saved.save_cohort(
        actor=ward.researcher, cohort=Cohort(dataset=ward.log), name="Half", definition=half
    )
    chosen = {"actor": ward.researcher, "name": "Half", "parameters": studies.parameters_of(run)}
    later = studies.start_study(dataset=ward.log, kind="anomaly", cohort=saved.frozen(cohort), **chosen)
    run_jobs()
    steps = client_of(ward.physician).get(ward.url("home")).context["next_steps"]
    assert [step.url for step in steps] == [ward.url("review:next", it.pk) for it in (run, later)]


def test_a_new_round_says_who_has_seen_the_flags(ward, run):
    Reviewer(ward, run).send(kind="normal")
    page = client_of(ward.admin).get(ward.url("labels:new_round", run.pk))
    names = {name for _, name in page.context["form"].fields["raters"].choices}
    assert names == {"Test admin", "Test physician (has reviewed 1 of the flagged)"}


def test_a_skipped_case_comes_round_again(ward, run):
    reviewer = Reviewer(ward, run)
    assert reviewer.send(skip="") == 2
    assert [reviewer.send(kind="normal") for _ in range(7)][-2:] == [8, 1]


def test_skipping_goes_past_assigned_cases_and_round_in_the_order_skipped(ward, run):
    assign(actor=ward.admin, cases=[case_at(run, 5), case_at(run, 7)], reviewer=ward.physician)
    reviewer = Reviewer(ward, run)
    assert [reviewer.rank, *(reviewer.send(skip="") for _ in range(9))] == [5, 7, 8, 1, 2, 3, 4, 6, 5, 7]
    reviewer = Reviewer(ward, run)
    answered = [reviewer.send(skip=""), *(reviewer.send(kind="normal") for _ in range(8))]
    assert answered == [7, 8, 1, 2, 3, 4, 6, 5, None]


def test_a_verdict_sent_twice_is_stored_once_but_can_be_given_again_after_undoing(ward, run):
    reviewer = Reviewer(ward, run)
    first, kept = reviewer.page.request["PATH_INFO"], Verdict.objects.filter(undone_at=None)
    assert [reviewer.send(first, kind="normal", note="Fine") for _ in range(2)] == [2, 2]
    body = {"pseudonym": case_at(run, 1).pseudonym, "kind": "normal", "note": "Fine"}
    assert Api(ward.physician)("post", "verdicts", ward.log.pk, body=body)["id"] == kept.get().pk
    assert (reviewer.undo(), kept.count()) == (1, 0)
    assert (reviewer.send(kind="normal"), kept.count()) == (2, 1)
    store_log(ward.log, marked_log(seed=2), {})  # The case may now have other events.
    reviewer.send(first, kind="normal", note="Fine")
    assert kept.count() == 2


def test_undo_returns_to_the_case_with_its_note_and_keeps_the_history(ward, run):
    reviewer = Reviewer(ward, run)
    reviewer.send(kind="care_problem", note="Ask the pharmacy")
    assert reviewer.undo() == 1
    assert (reviewer.page.context["note"], waiting(run)[0]) == ("Ask the pharmacy", 1)
    reviewer.send(kind="data_error")
    assert [(it.kind, bool(it.undone_at)) for it in Verdict.objects.order_by("pk")] == [
        ("care_problem", True),
        ("data_error", False),
    ]


def test_two_physicians_get_different_cases_and_lose_nothing_on_the_same_one(ward, run):
    first, second = Reviewer(ward, run), Reviewer(ward, run, ward.add_member("physician"))
    assert (first.rank, second.rank) == (1, 2)
    same = first.page.request["PATH_INFO"]
    assert first.send(kind="normal", note="One view") == 3
    second.send(same, kind="care_problem", note="Another view")
    page = client_of(ward.admin).get(ward.url("review:overview", run.pk))
    assert "One view" in page.text
    assert "Another view" in page.text
    assert "One view" not in client_of(ward.researcher).get(ward.url("review:overview", run.pk)).text


@pytest.mark.django_db(transaction=True)
def test_physicians_who_race_through_the_queue_each_get_other_cases(ward, run):
    thresholds.flag_count(actor=ward.researcher, run=run, count=50)

    def review(member):
        with closing(connection):
            while case := take_next(actor=member, run=run):
                verdicts.give(actor=member, case=case, kind="normal")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(review, [ward.add_member("physician") for _ in range(6)]))
    reviewed = list(Verdict.objects.values_list("case", flat=True))
    assert len(reviewed) == len(set(reviewed)) == run.threshold.flagged


def test_a_case_left_open_goes_back_to_the_others(ward, run):
    Reviewer(ward, run)
    Assignment.objects.update(until=timezone.now() - timedelta(seconds=1))
    assert Reviewer(ward, run, ward.add_member("physician")).rank == 1


def test_assigned_cases_go_first_to_their_physician_and_to_nobody_else(ward, run):
    colleague, admin = ward.add_member("physician"), client_of(ward.admin)
    admin.post(ward.url("review:assign_next", run.pk), {"count": 2, "reviewer": colleague.pk})
    seventh = ward.url("review:assign", run.pk, run.scores.get(rank=7).trace.case.pseudonym)
    admin.post(seventh, {"reviewer": ward.physician.pk})
    reviewer = Reviewer(ward, run)
    assert [reviewer.rank, *(reviewer.send(kind="normal") for _ in range(6))] == [7, 8, 3, 4, 5, 6, None]
    colleague.roles = ["researcher"]
    colleague.save()
    assert Reviewer(ward, run).rank == 1


def test_reviewed_cases_stay_reviewed_after_a_new_upload_and_run(ward, run):
    reviewer = Reviewer(ward, run)
    reviewed = reviewer.page.context["trace"].case
    reviewer.send(kind="normal")
    store_log(ward.log, marked_log(), {})
    again = ward.study("anomaly", rank_by="score")
    assert [score.trace.case for score in Queue(again).in_state("reviewed")] == [reviewed]
    assert Reviewer(ward, again).rank == 2


def test_accepting_a_kind_moves_out_only_cases_with_nothing_else_of_note(ward, run):
    Reason.objects.all().delete()
    planned = {1: [("a", 9)], 2: [("a", 9), ("b", 8)], 3: [("a", 7), ("b", 1)], 4: [("b", 6), ("a", 5)]}
    for rank, reasons in planned.items():
        for place, (key, surprise) in enumerate(reasons, 1):
            run.scores.get(rank=rank).reasons.create(
                place=place,
                key=key,
                title=f"Kind {key}",
                surprise=surprise,
                events=[0],
                activity=run.version.vocabulary.activities[0],
                kind="missing",
            )
    reviewer = Reviewer(ward, run)
    assert reviewer.send(ward.url("review:accept", run.pk, Reason.objects.get(score__rank=1).pk)) == 2
    assert waiting(run) == [2, 4, 5, 6, 7, 8]
    overview = reviewer.client.post(ward.url("review:overview", run.pk), {"state": "harmless"})
    assert [score.rank for score in overview.context["page"]] == [1, 3]
    reviewer.client.post(ward.url("review:revoke", run.pk, ward.log.acceptances.get().pk))
    assert len(waiting(run)) == FLAGGED


def test_totals_filters_and_the_api_put_each_flagged_case_in_one_state(ward, run):
    colleague = ward.add_member("physician")
    given = {
        1: [(ward.physician, "care_problem"), (colleague, "normal")],
        2: [(ward.physician, "care_problem"), (colleague, "unsure")],
        3: [(ward.physician, "care_problem"), (ward.physician, "normal"), (colleague, "normal")],
        4: [(colleague, "unsure")],
        FLAGGED + 1: [(colleague, "normal")],
    }
    for rank, its in given.items():
        for actor, kind in its:
            verdicts.give(actor=actor, case=case_at(run, rank), kind=kind)
    Reason.objects.filter(score__rank__in=[4, 5]).update(key="common")
    verdicts.accept(actor=colleague, dataset=ward.log, key="common", title="Common")
    expected = {"disputed": [1], "care_problem": [2], "normal": [3], "unsure": [4], "harmless": [5]}
    expected |= {"waiting": [6, 7, 8], "justified": [], "data_error": []}
    client, api = client_of(ward.researcher), Api(ward.researcher)
    for state, ranks in (expected | {"reviewed": [1, 2, 3, 4]}).items():
        page = client.post(ward.url("review:overview", run.pk), {"state": state})
        assert [score.rank for score in page.context["page"]] == ranks
        assert [it["rank"] for it in api("get", "queue", run.pk, state=state)["results"]] == ranks
    totals = {STATES[state]: len(ranks) for state, ranks in expected.items()}
    assert page.context["counts"] == verdicts.counts(run) == totals


def test_each_kind_of_deviation_has_the_flagged_cases_with_that_reason(ward, run):
    thresholds.flag_count(actor=ward.researcher, run=run, count=50)
    stays = defaultdict(dict)
    for reason in Reason.objects.filter(score__rank__lte=run.threshold.flagged):
        stays[reason.title][reason.score_id] = reason.score.trace.stay / DAY
    expected = {title: median(its.values()) for title, its in stays.items() if len(its) >= MIN_GROUP_SIZE}
    _, *kinds = outcomes.by_deviation(run, outcomes.outcome_of(ward.admin, run, "stay"))
    assert {title: it.group.value for title, it in kinds} == pytest.approx(expected)
    assert kinds


def test_outcomes_compare_flagged_cases_with_the_rest(ward, run):
    def first_row(**query):
        return client_of(ward.researcher).get(ward.url("anomaly:outcomes", run.pk), query).context

    flagged = [score.trace for score in run.scores.filter(rank__lte=FLAGGED)]
    stays = sorted(trace.stay / DAY for trace in flagged)
    rest = sorted(score.trace.stay / DAY for score in run.scores.filter(rank__gt=FLAGGED))
    expected = (stays[3] + stays[4] - rest[25] - rest[26]) / 2
    assert first_row()["forest"].traces[0]["x"][0] == pytest.approx(expected)

    by_group = first_row(outcome="attribute:group")
    having = sum(trace.attributes["group"] == by_group["outcome"].category for trace in flagged)
    assert by_group["rows"][0][:3] == ["Any flagged case", "8", f"{having / 8 * 100:g}% ({having} of 8)"]
    assert first_row(outcome="attribute:name")["outcome"].title == "Median length of stay"


def test_a_reason_of_a_deleted_study_cannot_be_accepted(ward):
    run = flagging_run(ward)
    body = {"key": run.scores.get(rank=1).reasons.get(place=1).key}
    studies.delete_study(actor=ward.researcher, study=run.study)
    answer = Api(ward.physician).send("post", "acceptances", ward.log.pk, body=body)
    assert answer.status_code == 400 and "No study of this log" in answer.text
