import json
import sys

import pytest

from careweb.cli import main

SCORES = "case,score,flagged,reason\n007,0.9,1,Late\n7,0.8,1,\nNA,0.4,0,\nd,0.3,0,\ne,0.95,1,\n"
LABELS = "case,anomalous\n007,1\n7,0\nNA,1\nd,0\n"


@pytest.fixture
def evaluate(monkeypatch, capsys, tmp_path):
    def figures(scores=SCORES, labels=LABELS):
        (tmp_path / "scores.csv").write_text(scores)
        (tmp_path / "labels.csv").write_text(labels)
        monkeypatch.setattr(
            sys, "argv", ["careweb", "evaluate", str(tmp_path / "scores.csv"), str(tmp_path / "labels.csv")]
        )
        main()
        return json.loads(capsys.readouterr().out)

    return figures


def test_only_labelled_cases_count(evaluate):
    figures = evaluate()
    expected = {
        "agreement": 0.5,
        "sensitivity": 0.5,
        "specificity": 0.5,
        "precision": 0.5,
        "average_precision": 5 / 6,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert (figures["labelled"], figures["unlabelled"]) == (4, 1)


def test_files_as_people_save_them_give_the_same_figures(evaluate):
    labels = "Ward 4 labels;\r\n;\r\nCase ID;Anomalous\r\n"
    labels += "007;Yes\r\n7; no\r\n;\r\nNA;TRUE\r\nd;Normal\r\ne;\r\nd;0\r\n"
    assert evaluate(SCORES.replace(",", ";").replace(".", ","), labels) == evaluate()


def test_what_cannot_be_measured_is_null(evaluate):
    figures = evaluate(labels="case,anomalous\nd,0\nelsewhere,1\n")
    assert [figures[name] for name in ("sensitivity", "precision", "average_precision")] == [None] * 3
    assert figures["labels_without_score"] == 1


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        (SCORES, LABELS + "e,maybe\n", "labels.csv: Row 6 .*“maybe”"),
        (SCORES, LABELS + "d,1\n", "Row 5 .*both normal and anomalous"),
        (SCORES + "f,high,1,\n", LABELS, "scores.csv: Row 7 .*not a number"),
        (SCORES + "d,0.1,0,\n", LABELS, "Row 7 .*earlier row"),
        (SCORES, "case,anomalous\nx,1\n", "same identifiers"),
        (SCORES, "case,anomalous\nd,\n", "labels no case"),
        ("case,score,flagged\n", LABELS, "no scores"),
        (SCORES, "case,colour\nd,red\n", "anomalous"),
    ],
)
def test_refusals_name_the_file_row_and_cause(evaluate, scores, labels, message):
    with pytest.raises(SystemExit, match=message):
        evaluate(scores, labels)


def test_a_priority_and_kinds_add_figures_and_change_none(evaluate):
    scores = "case,score,flagged,priority\na,4,0,1\nb,3,0,2\nc,2,1,9\nd,1,1,5\n"
    labels = "case,anomalous,kind\na,1,data error\nb,0,\nc,1,Care problem\nd,1,swapped\n"
    plain = evaluate(scores.replace("priority", "other"), labels.replace("kind", "other"))
    figures = evaluate(scores, labels)
    assert {key: figures[key] for key in plain} == plain
    assert figures["care_average_precision"] == pytest.approx(1 / 3)
    assert figures["priority"] == pytest.approx(
        {"average_precision": 11 / 12, "best_f1": 6 / 7, "roc_area": 2 / 3, "care_average_precision": 1}
    )
    assert figures["kinds"] == {
        "care_problem": {"labelled": 1, "flagged": 1},
        "data_error": {"labelled": 1, "flagged": 0},
    }
    assert "priority" not in evaluate(scores.replace(",9", ",high"), labels)
