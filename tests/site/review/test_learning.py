"""Verdicts reorder the queue, and nothing else."""

import pytest

from mining.anomaly.services import thresholds
from mining.datasets.services.logs.storage import store_log
from mining.labels.services import labels
from mining.review.services import assigning, verdicts
from mining.review.services.queue import Queue
from mining.studies.services import studies
from tests.site.api.client import Api
from tests.site.emergency import LATE, NO_CONSENT, NO_SCAN, emergency_log
from tests.site.html_forms import form_with
from tests.site.reviewing import Reviewer
from tests.site.ward import client_of

FLAGGED = 12
TITLES = {"Antibiotics late": LATE, "No Consent": NO_CONSENT, "No Scan": NO_SCAN}


@pytest.fixture
def run(ward):
    return ward.study("anomaly", ward.add_log(emergency_log()), cases=FLAGGED, compare="never")


def queued(run, state="all"):
    return [it.trace.case.identifier for it in Queue(run).in_state(state)]


def ranked(run):
    return list(run.scores.order_by("rank").values_list("trace__case__identifier", flat=True))


def like(case):
    """The title of the case's planted fault, and the cases that have it."""
    return next((title, set(names)) for title, names in TITLES.items() if case.identifier in names)


def test_a_verdict_reorders_the_queue_at_once_and_undoing_it_restores_the_order(ward, run):
    before, reviewer = ranked(run), Reviewer(ward, run)
    first = reviewer.case
    title, alike = like(first)
    assert queued(run) == before[:FLAGGED] and len(alike & set(queued(run))) > 1

    reviewer.send(kind="justified")
    assert f"“{title}” moved down" in reviewer.page.text
    assert "11 of 12 cases waiting" in reviewer.page.text
    assert alike & set(queued(run)) == {first.identifier}
    assert reviewer.case.identifier == queued(run, "waiting")[0]
    assert ranked(run) == before

    overview = client_of(ward.researcher).get(ward.url("review:overview", run.pk))
    assert [it.trace.case.identifier for it in overview.context["page"]] == queued(run)
    assert f"{len(set(queued(run)) - set(before[:FLAGGED]))} cases have come in" in overview.text
    assert f"<li>{title}</li>" in overview.text

    reviewer.undo()
    assert queued(run) == before[:FLAGGED] and "Learnt from" not in reviewer.page.text


def test_a_verdict_on_an_indicators_miss_teaches_nothing_about_the_studys_reasons(ward, run):
    before, (first, second) = queued(run), (run.scores.get(rank=rank).trace.case for rank in (1, 2))

    def send(case):
        assigning.assign(actor=ward.admin, cases=[case], reviewer=ward.physician, reasons=["A long stay"])

    send(first)
    verdicts.give(actor=ward.physician, case=first, kind="justified")
    assert (queued(run), Queue(run).lessons, Queue(run).states) == (before, [], {1: "justified"})
    verdicts.give(actor=ward.physician, case=second, kind="justified")
    send(second)  # Its verdict was given on the study's reasons.
    assert like(second)[0] in [it.title for it in Queue(run).lessons]


def test_a_care_problem_brings_like_cases_in_and_the_switch_sets_that_aside(ward, run):
    before, last = queued(run), run.scores.get(rank=FLAGGED).trace.case
    title, alike = like(last)
    verdicts.give(actor=ward.physician, case=last, kind="care_problem")
    learnt, client = queued(run), client_of(ward.physician)
    assert len(alike & set(learnt)) > len(alike & set(before)) and len(learnt) == FLAGGED
    assert Api(ward.researcher)("get", "learning", run.pk)["lessons"][0]["title"] == title

    form_with(client.get(ward.url("review:overview", run.pk)), "Go back to the order without verdicts").send(
        client, {}
    )
    assert queued(run) == before
    Api(ward.physician)("put", "learning", run.pk, body={"learns": True})
    assert queued(run) == learnt


def test_verdicts_on_others_move_a_strong_deviation_down_and_never_out(ward):
    run = ward.study("anomaly", ward.add_log(emergency_log()), share=None, compare="never")
    before, first = queued(run), run.scores.get(rank=1).trace.case
    alike = like(first)[1] & set(before[1:])
    verdicts.give(actor=ward.physician, case=first, kind="data_error")
    assert alike and sorted(queued(run)) == sorted(before)
    assert set(queued(run, "waiting")[-len(alike) :]) == alike


def test_assigned_and_reviewed_cases_stay_and_the_number_to_review_does_too(ward, run):
    before = queued(run)
    first, cases = run.scores.get(rank=1).trace.case, run.study.dataset.cases
    sibling = next(name for name in before[1:] if name in like(first)[1])
    assigning.assign(
        actor=ward.admin, cases=[cases.get(identifier=sibling)], reviewer=ward.add_member("physician")
    )
    given = verdicts.give(actor=ward.physician, case=first, kind="normal")
    newcomer = next(name for name in queued(run) if name not in before)
    verdicts.give(actor=ward.physician, case=cases.get(identifier=newcomer), kind="unsure")
    verdicts.give(actor=ward.physician, case=run.scores.get(rank=500).trace.case, kind="unsure")
    assert sibling in queued(run)
    verdicts.undo(actor=ward.physician, verdict=given)
    assert queued(run) == [*before[:-1], newcomer]

    reviewer, seen = Reviewer(ward, run), set()
    while reviewer.case:
        seen.add(reviewer.case)
        reviewer.send(kind="normal")
    assert len(seen) == FLAGGED - 2 and sum(Queue(run).counts().values()) == FLAGGED


def test_labels_teach_nothing_and_an_erased_patients_verdict_is_forgotten(ward, run):
    before, first = queued(run), run.scores.get(rank=1).trace.case
    labels.annotate(actor=ward.physician, case=first, anomalous=False)
    assert queued(run) == before
    verdicts.give(actor=ward.physician, case=first, kind="data_error")
    learnt = queued(run)
    ward.erase("P555")
    assert queued(studies.runs_of(ward.researcher).get(pk=run.pk)) == learnt != before
    ward.erase(first.identifier)
    assert queued(studies.runs_of(ward.researcher).get(pk=run.pk)) == before[1:]


def test_a_later_run_learns_from_earlier_verdicts_even_on_patients_that_it_lacks(ward, run):
    first, dataset = run.scores.get(rank=1).trace.case, run.study.dataset
    verdicts.give(actor=ward.physician, case=first, kind="justified")
    assert queued(ward.study("anomaly", dataset, cases=FLAGGED, compare="never")) == queued(run)
    store_log(dataset, emergency_log("Q"), {})
    later = ward.study("anomaly", dataset, cases=FLAGGED, compare="never")
    alike = {name.replace("P", "Q") for name in like(first)[1]}
    assert alike & set(ranked(later)[:FLAGGED]) and not alike & set(queued(later))
    assert len(queued(later, "waiting")) == FLAGGED


def test_only_cases_with_stored_reasons_teach_or_come_in(ward, monkeypatch):
    monkeypatch.setattr(thresholds, "MAX_EXPLAINED", FLAGGED + 2)
    run = ward.study("anomaly", ward.add_log(emergency_log()), cases=FLAGGED, compare="never")
    before = ranked(run)
    verdicts.give(actor=ward.physician, case=run.scores.get(rank=FLAGGED + 3).trace.case, kind="normal")
    assert queued(run) == before[:FLAGGED]
    verdicts.give(actor=ward.physician, case=run.scores.get(rank=1).trace.case, kind="normal")
    learnt = queued(run)
    assert len(learnt) == FLAGGED and set(before[FLAGGED : FLAGGED + 2]) >= set(learnt) - set(
        before[:FLAGGED]
    )
    ward.erase(before[-1])
    assert queued(studies.runs_of(ward.researcher).get(pk=run.pk)) == learnt != before[:FLAGGED]
