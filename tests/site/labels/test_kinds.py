"""Care problems apart from data errors, for each ranking, recounted with scikit-learn."""

from random import Random

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from mining.labels.services import labels, rounds
from mining.models.labels import Label
from mining.review.services import verdicts
from tests.site import labelling
from tests.site.api.client import Api
from tests.site.ward import client_of

FLAGGED = 10
CELLS = {
    "care": "1,Care problem",
    "error": "1,data_error",
    "tidied": "0,recording",
    "odd": "1,swap",
    "": "0,",
}


def accuracy(ward, run, key):
    return Api(ward.researcher)("get", "accuracy", run.pk, labels=key)


def kinds_of(answer):
    return {it["kind"]: (it["flagged"], it["unflagged"]) for it in answer["kinds"]}


def test_a_files_kinds_are_counted_apart_for_every_ranking(ward):
    run, random = labelling.flagging(ward, FLAGGED), Random(3)
    scores = list(run.scores.select_related("trace__case").order_by("trace__case__pseudonym"))
    given = np.array(random.choices(list(CELLS), [2, 2, 1, 1, 6], k=len(scores)))
    rows = "".join(
        f"{it.trace.case.identifier},{CELLS[kind]}\n" for it, kind in zip(scores, given, strict=True)
    )
    ward.confirm(ward.upload(f"case,anomalous,Kind\n{rows}".encode(), "labels", into=ward.log))
    answer, flagged = accuracy(ward, run, "annotations"), np.array([it.rank <= FLAGGED for it in scores])
    care, error, odd = given == "care", np.isin(given, ["error", "tidied"]), given == "odd"
    assert kinds_of(answer) == {
        kind: (sum(it & flagged), sum(it & ~flagged))
        for kind, it in {"care_problem": care, "data_error": error, "unnamed": odd}.items()
    }
    by_ranking = {it["ranking"]: it for it in answer["rankings"]}
    assert by_ranking.keys() == run.results.scores().keys()
    assert len(by_ranking) == 4
    for ranking, values in run.results.scores().items():
        cut = sorted(values)[-FLAGGED]
        chance = (values > cut) + (values == cut) * (FLAGGED - sum(values > cut)) / sum(values == cut)
        assert by_ranking[ranking] == pytest.approx(
            {
                "ranking": ranking,
                "average_precision": average_precision_score(care | odd | (given == "error"), values),
                "care_average_precision": average_precision_score(care[~odd], values[~odd]),
                "care_problems": chance[care].mean(),
                "data_errors": chance[error].mean(),
            }
        )
    page = labelling.accuracy_page(ward, run).text
    assert all(f">{it['care_average_precision']:.2f}<" in page for it in answer["rankings"])

    # Verdicts teach the queue, and so must move no figure, in this run or the next.
    for it in scores[::3]:
        verdicts.give(
            actor=ward.physician, case=it.trace.case, kind=random.choice(["care_problem", "normal"])
        )
    assert accuracy(ward, run, "annotations") == answer
    assert accuracy(ward, labelling.flagging(ward, FLAGGED), "annotations") == answer
    assert accuracy(ward, run, "verdicts")["rankings"] == []


def test_a_blind_rater_can_name_a_kind_and_weights_hold(ward):
    run = labelling.flagging(ward, FLAGGED, compare="never")
    round, client = (
        labelling.draw(ward, run, ward.physician, flagged=8, unflagged=8),
        client_of(ward.physician),
    )
    rater, ranks = round.raters.get(), labelling.ranks_of(run)
    rounds.start(actor=ward.physician, rater=rater)
    said = np.array(["care_problem", "data_error", "anomalous", "normal"] * 4)
    for number, answer in zip(rater.cases, said, strict=True):
        client.post(ward.url("labels:blind_case", round.pk, number), {"answer": answer})
    assert "anomalous: care problem" in client.get(ward.url("labels:blind_case", round.pk, 1)).text
    rounds.finish(actor=ward.physician, rater=rater)
    flagged = np.array([ranks[case] <= FLAGGED for case in rater.order])
    priority = np.array([run.scores.get(trace__case=case).priority for case in rater.order])
    weight, kept = np.where(flagged, FLAGGED / 8, (60 - FLAGGED) / 8), said != "anomalous"
    (found,) = (
        it for it in accuracy(ward, run, f"round-{round.pk}")["rankings"] if it["ranking"] == "priority"
    )
    expected = average_precision_score(
        said[kept] == "care_problem", priority[kept], sample_weight=weight[kept]
    )
    assert found["care_average_precision"] == pytest.approx(expected)


def test_a_kind_is_the_adjudicators_or_the_majoritys_latest(ward):
    run = labelling.flagging(ward, FLAGGED, compare="never")
    case = run.scores.get(rank=1).trace.case

    def kinds_after(member, kind, anomalous=True, **more):
        labels.annotate(actor=member, case=case, anomalous=anomalous, kind=kind, **more)
        return kinds_of(accuracy(ward, run, "annotations"))

    assert kinds_after(ward.admin, "care_problem") == {"care_problem": (1, 0)}
    assert kinds_after(ward.physician, "data_error") == {}
    assert kinds_after(ward.admin, "") == {"data_error": (1, 0)}
    assert kinds_after(ward.admin, "care_problem", origin=Label.Origin.ADJUDICATION) == {
        "care_problem": (1, 0)
    }
    assert kinds_after(ward.admin, "", anomalous=False, origin=Label.Origin.ADJUDICATION) == {}
