import csv
import io
import random

import pytest

from mining.engines.anomaly.paper.study import run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from tests.engines.anomaly.paper import reference
from tests.engines.anomaly.paper.commands import careweb, saved

LOG = reference.random_log(random.Random(0), 80, "abcdefg", times=50)


@pytest.fixture
def detect(monkeypatch, capsys, tmp_path):
    def rows(*options, log=LOG):
        careweb(monkeypatch, "detect", saved(log, tmp_path / "log.csv"), *options)
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    return rows


@pytest.mark.parametrize("method", ["paper", "edit"])
def test_scores_are_one_minus_normality_and_theta_is_the_papers(detect, method):
    rows = detect("--method", method, "--k", 3, "--folds", 4, "--seed", 7)
    normality = run_study(LOG, AnomalyParameters(method=method, k=3, folds=4, seed=7)).normality
    assert list(rows[0]) == ["case", "score", "flagged", "reason"]
    assert [row["case"] for row in rows] == LOG.case_ids
    assert [float(row["score"]) for row in rows] == pytest.approx(1 - normality)
    assert [row["flagged"] for row in rows] == [str(int(value < 0.3)) for value in normality]
    assert {(row["flagged"], bool(row["reason"])) for row in rows} == {("0", False), ("1", True)}


@pytest.mark.parametrize(("options", "flagged"), [(["--share", 0.1], 8), (["--theta", 0], 0)])
def test_the_threshold_can_be_set(detect, options, flagged):
    assert sum(int(row["flagged"]) for row in detect("--method", "paper", *options)) == flagged


def test_one_case_can_be_scored_against_a_training_log(detect, tmp_path):
    train = saved(reference.log_of([[("b", 0), ("c", 4)]] * 9), tmp_path / "train.csv")
    (row,) = detect("--method", "paper", "--train", train, log=reference.log_of([[("a", 0), ("c", 2)]]))
    assert (row["score"], row["flagged"]) == ("0.75", "1")
    assert row["reason"].endswith("(25% similar): extra a; lacks b")


@pytest.mark.parametrize("option", [("--k", 0), ("--theta", 2), ("--theta", "nan"), ("--folds", "ten")])
def test_a_bad_option_is_named(detect, option):
    with pytest.raises(SystemExit, match=f"{option[0]}: "):
        detect("--method", "paper", *option)


def test_the_default_is_the_context_detector(detect):
    usual, skipped = [("a", 0), ("b", 2), ("c", 4)], [("a", 0), ("c", 4)]
    rows = detect(log=reference.log_of([usual] * 30 + [skipped]))
    assert [row["flagged"] for row in rows] == ["0"] * 30 + ["1"]
    assert rows[30]["reason"] == "No b. 30 of 31 patients had it."


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--theta", 0.3], "--method paper"), (["--share", 0.1, "--cases", 3], "one of them")],
)
def test_a_threshold_that_would_be_ignored_is_refused(detect, options, message):
    with pytest.raises(SystemExit, match=message):
        detect(*options)
