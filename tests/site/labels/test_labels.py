import numpy as np
import pytest
from sklearn import metrics

from mining.anomaly.services import thresholds
from mining.datasets.services.logs.storage import store_log
from mining.labels.services import labels
from mining.models.labels import Label, Round
from mining.review.services import verdicts
from tests.site.ward import IDENTIFIER, YEAR, client_of, marked_log

FLAGGED = 10


@pytest.fixture
def run(ward):
    run = ward.study("anomaly")
    thresholds.flag_count(actor=ward.researcher, run=run, count=FLAGGED)
    run.refresh_from_db()
    return run


@pytest.fixture
def cases(run):
    """By rank, from 1."""
    return {score.rank: score.trace.case for score in run.scores.all()}


def accuracy(ward, run, member=None, **query):
    return client_of(member or ward.researcher).get(ward.url("labels:accuracy", run.pk), query).context


def label_all(ward, cases, anomalous_ranks):
    answers = {case.pk: rank in anomalous_ranks for rank, case in cases.items()}
    labels.annotate_many(ward.admin.user, answers, Label.Origin.FILE)


def new_round(ward, run, *raters):
    form = {"name": "Spring", "flagged": 4, "unflagged": 5, "raters": [rater.pk for rater in raters]}
    client_of(ward.admin).post(ward.url("labels:new_round", run.pk), form)
    return Round.objects.latest("pk")


def rate(ward, round, member, judge, finish=True):
    """Through the pages. Gives the cases in the order in which they came."""
    client, address, seen = client_of(member), ward.url("labels:label", round.pk), []
    page = client.post(address, {"start": ""}, follow=True)
    while "trace" in page.context:
        seen.append(page.context["trace"].case)
        answer = "anomalous" if judge(seen[-1]) else "normal"
        page = client.post(page.request["PATH_INFO"], {"answer": answer}, follow=True)
    if finish:
        client.post(address, {"finish": ""})
    return seen


def test_a_label_counts_at_once_keeps_its_history_and_outlives_the_run(ward, run, cases):
    client, address = client_of(ward.physician), ward.url("labels:annotate", ward.log.pk, cases[1].pseudonym)
    for answer, counted in (("anomalous", [1, 0]), ("none", [0, 0]), ("normal", [0, 1])):
        page = client.post(address, {"answer": answer}, follow=True)
        assert list(accuracy(ward, run)["labelled"].counts.values()) == [*counted, 0, 0]
    assert [str(label) for label in page.context["history"]] == ["Normal", "No label", "Anomalous"]
    store_log(ward.log, marked_log(), {})
    assert accuracy(ward, ward.study("anomaly"))["labelled"].counts["false_positives"] == 1


def test_a_physician_uploads_labels_and_an_unknown_case_is_named(ward, run):
    rows = f"Case ID;Anomalous\n{IDENTIFIER}-1;yes\n{IDENTIFIER}-2;no\n{IDENTIFIER}-3;\nstranger;yes\n"
    upload = ward.upload(rows, "labels", into=ward.log, member=ward.physician)
    assert "Row 5" in ward.confirm(upload).text
    assert not Label.objects.exists()
    page = ward.confirm(upload, skip_bad_rows="on")
    assert (page.context["labelled"], page.context["anomalous"]) == (2, 1)
    assert {label.author for label in Label.objects.all()} == {ward.physician.user}


def test_figures_match_scikit_learn_and_cells_lead_to_their_cases(ward, run, cases):
    anomalous = {1, 2, 3, 5, 8, 14, 40}
    label_all(ward, cases, anomalous)
    labelled = accuracy(ward, run)["labelled"]
    truth, flagged = [rank in anomalous for rank in range(1, 61)], np.arange(60) < FLAGGED
    assert labelled.measures["f1"].value == pytest.approx(metrics.f1_score(truth, flagged))
    assert labelled.measures["baseline"].value == pytest.approx(53 / 60)
    assert set(labelled.curves) == {"priority", "context", "paper", "edit"}
    scores = list(run.scores.order_by("rank").values_list("score", flat=True))
    assert labelled.curves["context"].average_precision == pytest.approx(
        metrics.average_precision_score(truth, scores)
    )
    missed = client_of(ward.physician).get(ward.url("labels:cell", run.pk, "false_negatives"))
    assert [score.rank for score in missed.context["scores"]] == [14, 40]


def test_with_labels_the_sweeps_show_the_papers_figures(ward, cases):
    label_all(ward, cases, {1, 2, 3, 30})
    run = ward.study("anomaly", method="paper")
    _, by_k, by_theta = client_of(ward.researcher).get(ward.url("labels:sweeps", run.pk)).context["agreement"]
    agreement = accuracy(ward, run)["labelled"].measures["agreement"].value
    assert by_k.traces[0]["y"][3] == pytest.approx(agreement, abs=1e-4)
    assert (by_theta.traces[1]["y"][0], by_theta.traces[2]["y"][0]) == pytest.approx(
        (56 / 60, 56 / 60), abs=1e-4
    )


def test_a_picked_threshold_is_measured_on_labels_that_did_not_pick_it(ward, run, cases):
    label_all(ward, cases, set(range(1, 21)))
    before = accuracy(ward, run)
    picking = {case.pk for case in cases.values()} - set(before["labelled"].half(picking=False).case)
    assert before["best_count"] == max(
        rank for rank, case in cases.items() if rank <= 20 and case.pk in picking
    )
    client_of(ward.researcher).post(
        ward.url("labels:apply_threshold", run.pk), {"count": before["best_count"]}
    )
    after = accuracy(ward, run)["labelled"]
    assert after.run.threshold.flagged == before["best_count"]
    assert (len(after.case), picking & set(after.case)) == (30, set())


def test_verdicts_are_kept_apart_and_give_only_precision(ward, run, cases):
    for rank, kind in enumerate(["care_problem", "justified", "normal", "unsure"], 1):
        verdicts.give(actor=ward.physician, case=cases[rank], kind=kind)
    labels.annotate(actor=ward.admin, case=cases[9], anomalous=True)
    assert len(accuracy(ward, run, labels="annotations")["labelled"].case) == 1
    measures = accuracy(ward, run)["labelled"].measures
    assert (list(measures), measures["precision"].value) == (["precision"], pytest.approx(2 / 3))
    verdicts.give(actor=ward.physician, case=cases[FLAGGED + 1], kind="care_problem")
    page = client_of(ward.admin).get(ward.url("labels:accuracy", run.pk), {"labels": "verdicts"}).text
    assert "Judging by 3 labelled cases" in page
    assert "Verdicts measure only precision" in page
    assert "until both flagged and unflagged" not in page


def test_a_rounds_estimates_are_weighted_by_how_it_was_drawn(ward, run, cases):
    round = new_round(ward, run, ward.physician)
    missed = round.sample.filter(stratum=1).first().case
    flagged = {cases[rank] for rank in range(1, FLAGGED + 1)}
    seen = rate(ward, round, ward.physician, lambda case: case in flagged or case == missed)
    assert (len(flagged & set(seen)), len(set(seen))) == (4, 9)
    # One of five unflagged cases stands for 10 of the 50: as many as the flagged ones hold.
    assert accuracy(ward, run)["labelled"].measures["sensitivity"].value == pytest.approx(0.5)


def test_a_rater_can_reach_no_score_reason_or_colleagues_answer(ward, run, cases):
    round, client = new_round(ward, run, ward.physician, ward.admin), client_of(ward.physician)
    case = rate(ward, round, ward.admin, lambda case: True)[0]
    case_page, disputed = (
        ward.url("case:page", ward.log.pk, case.pseudonym),
        ward.url("labels:disputed", round.pk, case.pseudonym),
    )
    assert not client.get(case_page).context["history"]
    assert not accuracy(ward, run, ward.physician)["label_sets"]
    assert client.get(disputed).status_code == 409

    page = client.post(ward.url("labels:label", round.pk), {"start": ""}, follow=True)
    shown = page.context["trace"].case
    assert not any(text in page.text for text in (IDENTIFIER, shown.pseudonym, f" {YEAR}", "lagged"))
    results = [
        "anomaly:results",
        "anomaly:export",
        "review:overview",
        "review:next",
        "labels:accuracy",
        "report",
    ]
    hidden = [
        *(ward.url(route, run.pk) for route in results),
        disputed,
        ward.url("labels:labels", ward.log.pk),
    ]
    assert {client.get(address).status_code for address in hidden} == {409}
    assert "findings" not in client.get(case_page).context

    client.post(ward.url("labels:label", round.pk), {"finish": ""})
    assert {client.get(address, follow=True).status_code for address in hidden} == {200}
    assert client.post(ward.url("labels:blind_case", round.pk, 1), {"answer": "normal"}).status_code == 409


def test_an_answer_on_a_case_already_reviewed_is_not_blind(ward, run):
    round = new_round(ward, run, ward.physician)
    verdicts.give(actor=ward.physician, case=round.sample.first().case, kind="normal")
    rate(ward, round, ward.physician, lambda case: False)
    page = client_of(ward.admin).get(round.get_absolute_url())
    assert (page.context["labelled"], page.context["not_blind"]) == (8, 1)


def test_raters_have_their_own_order_a_kappa_and_an_adjudicator(ward, run):
    round = new_round(ward, run, ward.physician, ward.admin)
    sample = [it.case for it in round.sample.order_by("pk")]
    orders = [
        rate(ward, round, member, sample[:size].__contains__)
        for member, size in ((ward.physician, 3), (ward.admin, 5))
    ]
    assert len({tuple(order) for order in (*orders, sample)}) > 1
    admin = client_of(ward.admin)
    page = admin.get(round.get_absolute_url()).context
    assert page["agreement"][0][1].kappa == pytest.approx(
        metrics.cohen_kappa_score(np.arange(9) < 3, np.arange(9) < 5)
    )
    assert (page["labelled"], page["tied"]) == (7, 2)
    page = admin.post(
        ward.url("labels:adjudicate", round.pk, sample[3].pseudonym), {"answer": "anomalous"}, follow=True
    ).context
    assert (page["labelled"], page["anomalous"], page["tied"]) == (8, 4, 1)


def test_a_run_on_part_of_the_log_keeps_each_cases_weight(ward, run, cases):
    round = new_round(ward, run, ward.physician)
    flagged, unflagged = ([it.case for it in round.sample.filter(stratum=stratum)] for stratum in (0, 1))
    rate(ward, round, ward.physician, lambda case: case in flagged)
    log, dropped = marked_log(), {case.identifier for case in unflagged[:3]}
    store_log(ward.log, log.take([at for at, name in enumerate(log.case_ids) if name not in dropped]), {})
    # Four cases stand for 10 anomalous ones, and the two that are left for 20 normal ones.
    weights = accuracy(ward, ward.study("anomaly"))["labelled"].sample.weights
    assert sorted(weights) == pytest.approx([2.5] * 4 + [10] * 2)


def test_answers_amount_to_the_latest_adjudication_or_else_the_majority():
    random = np.random.default_rng(0)
    rows = random.integers([1, 0, -1], [200, 4, 2], (700, 3)).tolist()
    answers, latest = labels.Answers.of(rows), {(case, author): answer for case, author, answer in rows}
    disputed = []
    for case, truth in zip(answers.cases.tolist(), answers.consensus.tolist(), strict=True):
        settled, *said = (latest.get((case, author), -1) for author in range(4))
        lead = said.count(1) - said.count(0)
        assert truth == (settled if settled >= 0 else int(lead > 0) if lead else -1)
        disputed += [(settled >= 0, case)] * ({0, 1} <= set(said))
    assert answers.disputed == [case for _, case in sorted(disputed)]
