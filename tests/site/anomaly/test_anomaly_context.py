import json

import numpy as np
import pytest

from careweb.errors import Refusal
from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import thresholds
from mining.datasets.services.logs.positions import position_of
from mining.engines.anomaly import detection
from mining.engines.anomaly.context.scoring import apply, fit
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log
from mining.models.bulk import load_arrays
from tests.site.read_back import exported
from tests.site.ward import client_of, run_jobs

PLANTED = plant(surgical_log(200, 5), 0.05, seed=1, kinds=["skip", "late", "swap"])


@pytest.fixture
def run(ward):
    return ward.study("anomaly", ward.add_log(PLANTED.log))


def page(ward, route, run, *arguments, **query):
    return client_of(ward.physician).get(ward.url(f"anomaly:{route}", run.pk, *arguments), query)


def test_a_study_by_score_gives_the_engines_scores_and_reasons(ward):
    run = ward.study("anomaly", ward.add_log(PLANTED.log), rank_by="score")
    scored, rows = fit(PLANTED.log), exported(ward, run)
    cases = [PLANTED.log.case_ids.index(row["case"]) for row in rows]
    assert cases == np.argsort(-scored.score)[:10].tolist()
    assert [float(row["score"]) for row in rows] == pytest.approx(scored.score[cases])
    assert [row["reason"] for row in rows] == [
        " | ".join(reason.text for reason in reasons) for reasons in scored.reasons(cases)
    ]


def test_a_share_or_a_number_is_flagged_with_no_new_run(ward, run):
    client = client_of(ward.researcher)
    for sent, flagged in (
        ({"count": 17}, 17),
        ({"percent": 2}, 4),
        ({"theta": 0.9}, 4),
        ({"count": 999}, 200),
    ):
        assert (
            f"{flagged} of 200" in client.post(ward.url("anomaly:threshold", run.pk), sent, follow=True).text
        )
    assert "most similar normal" not in page(ward, "case", run, run.scores.first().trace.case.pseudonym).text
    assert ward.study("anomaly", cases=7).threshold.flagged == 7


def test_groups_share_out_the_flagged_cases_and_link_to_them(ward, run):
    seen = []
    for group, example, _ in page(ward, "reasons", run).context["rows"]:
        listed = list(page(ward, "results", run, reason=group.key).context["page"])
        assert len(listed) == group.cases
        assert listed[0] == example.score
        assert {score.reasons.first().title for score in listed} == {group.title}
        seen += [score.rank for score in listed]
    assert sorted(seen) == list(range(1, 11))


def test_a_case_has_its_reasons_on_its_timeline_and_a_normal_case_beside_it(ward, run):
    for score in run.scores.filter(rank__lte=run.threshold.flagged):
        shown = page(ward, "case", run, score.trace.case.pseudonym).context
        figure = json.loads(shown["timeline"].figure)
        rows = figure["layout"]["yaxis"]["ticktext"]
        marks = sorted(
            (int(text.split()[0]), rows[row])
            for trace in figure["data"][-2:]
            for text, row in zip(trace["text"], trace["y"], strict=True)
        )
        assert marks == [(reason.place, reason.activity) for reason in score.reasons.all()] != []
        other = shown["comparison"].other
        assert run.scores.get(trace=other).rank > run.threshold.flagged
        if PLANTED.anomalous[
            position_of(run.version, score.trace)
        ]:  # A complication can make it like another procedure.
            assert other.attributes["procedure"] == score.trace.attributes["procedure"]


def test_the_methods_side_by_side_are_those_of_separate_studies(ward, run):
    rows = page(ward, "methods", run).context["rows"]
    for column, settings in enumerate([{}, {"rank_by": "score"}, {"method": "paper"}, {"method": "edit"}]):
        alone = ward.study("anomaly", run.study.dataset, **settings, compare="never")
        flagged = alone.scores.filter(rank__lte=alone.threshold.flagged)
        assert {score.trace_id for score, ranks in rows if ranks[column][1]} == {
            it.trace_id for it in flagged
        }


def test_slow_methods_run_only_on_request(ward, monkeypatch):
    monkeypatch.setattr(detection, "QUICK_CASES", 50)
    run = ward.study("anomaly")
    assert "only on request" in page(ward, "methods", run).text
    assert page(ward, "results", run).status_code == 200
    urls = [ward.url(route, run.pk) for route in ("anomaly:clusters", "labels:sweeps")]
    assert {client_of(ward.physician).get(url).status_code for url in urls} == {404}
    scores = load_arrays(ward.study("anomaly", compare="always"), "scores")
    assert set(scores) == {"priority", "context", "paper", "edit"}


def test_the_stored_model_scores_new_cases(ward, run):
    new = surgical_log(20, 6)
    expected = apply(fit(PLANTED.log).model, new).score
    assert apply(AnomalyResults(run).model(), new).score.tolist() == expected.tolist()
    with pytest.raises(Refusal, match="did not fit"):
        AnomalyResults(ward.study("anomaly", method="paper", compare="never")).model()


def test_a_log_too_small_says_so(ward):
    small = ward.add_log(surgical_log(6))
    started = ward.start("anomaly", small)
    run_jobs()
    assert (
        "too small to judge" in client_of(ward.researcher).get(started.get_absolute_url(), follow=True).text
    )
    assert "too small to judge" in page(ward, "methods", ward.study("anomaly", small, method="paper")).text


def test_no_case_is_flagged_without_a_reason(ward, monkeypatch):
    monkeypatch.setattr(thresholds, "MAX_EXPLAINED", 20)
    run = ward.study("anomaly")
    thresholds.flag_count(actor=ward.researcher, run=run, count=20)
    assert all(row["reason"] for row in exported(ward, run))
    response = client_of(ward.researcher).post(
        ward.url("anomaly:threshold", run.pk), {"count": 21}, follow=True
    )
    assert "kept no reasons" in response.text
    assert len(exported(ward, run)) == 20
