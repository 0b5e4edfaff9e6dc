import csv
import io
import random

import pytest

from mining.engines.anomaly.paper.study import run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.time_units import MINUTE
from tests.engines.anomaly.paper import reference
from tests.engines.anomaly.paper.commands import careweb, saved
from tests.engines.anomaly.priority.wards import edited, ward, without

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


def test_strong_flags_what_was_found_and_not_a_share(detect):
    log = edited(ward(200), {4: without("Antibiotics")})
    assert [row["case"] for row in detect("--strong", log=log) if row["flagged"] == "1"] == ["case 4"]
    assert sum(int(row["flagged"]) for row in detect(log=log)) == 10
    for other in ("--share", 0.1), ("--rank-by", "score"), ("--method", "paper"), ("--sweep",):
        with pytest.raises(SystemExit, match="--strong"):
            detect("--strong", *other)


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


NO_REVIEW, NO_ANTIBIOTICS, UNTIDY = [0, 1, 2], [3, 4, 5], 6
WARD = edited(
    ward(200),
    dict.fromkeys(NO_REVIEW, without("Review"))
    | dict.fromkeys(NO_ANTIBIOTICS, without("Antibiotics"))
    | {UNTIDY: lambda trace: [*trace, trace[1]._replace(start=trace[1].start + MINUTE)]},
)


def column(rows, name):
    return [float(row[name]) for row in rows]


def flagged(rows):
    return {case for case, row in enumerate(rows) if row["flagged"] == "1"}


def highest(rows, name, count):
    return set(sorted(range(len(rows)), key=column(rows, name).__getitem__)[-count:])


def test_flags_follow_the_priority_and_an_untidy_record_is_set_apart(detect):
    rows = detect("--cases", 6, log=WARD)
    assert list(rows[0]) == ["case", "score", "flagged", "reason", "priority", "category"]
    assert flagged(rows) == highest(rows, "priority", 6) == {*NO_REVIEW, *NO_ANTIBIOTICS}
    assert [row["category"] for row in rows[:8]] == ["care"] * 6 + ["recording", ""]


def test_ranking_by_score_changes_the_flags_and_no_figure(detect):
    usual, rows = detect("--cases", 6, log=WARD), detect("--cases", 6, "--rank-by", "score", log=WARD)
    assert flagged(rows) == highest(rows, "score", 6)
    assert UNTIDY in flagged(rows) - flagged(usual)
    for name in ("score", "priority"):
        assert column(rows, name) == column(usual, name)


def test_verdicts_move_the_cases_of_their_kind_and_leave_the_score(detect, tmp_path):
    (file := tmp_path / "verdicts.csv").write_text("case,verdict\ncase 0,normal\ncase 3,care problem\n")
    before, after = detect(log=WARD), detect("--verdicts", file, log=WARD)
    assert column(after, "priority")[1] < column(before, "priority")[1]
    assert column(after, "priority")[4] > column(before, "priority")[4]
    assert column(after, "score") == column(before, "score")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffCase ID;Verdict;Note\r\ncase 0;Data error;\r\ncase 3;Care Problem;a, b\r\n;;\r\n".encode(),
        "case\tverdict\r\ncase 0\tJUSTIFIED\r\ncase 3\tcare_problem\r\ncase 9\t\r\n".encode("utf-16"),
        b'verdict, case\n"normal", case 0\n\n care problem ,case 3\nunsure,case 4\nnormal,case 0',
    ],
    ids=["spreadsheet", "unicode text", "typed"],
)
def test_verdicts_are_read_as_people_save_them(detect, tmp_path, content):
    (clean := tmp_path / "clean.csv").write_text("case,verdict\ncase 0,normal\ncase 3,care problem\n")
    (file := tmp_path / "verdicts.csv").write_bytes(content)
    assert detect("--verdicts", file, log=WARD) == detect("--verdicts", clean, log=WARD)


def test_a_table_with_no_verdict_yet_changes_nothing(detect, tmp_path):
    (file := tmp_path / "verdicts.csv").write_text("case,verdict\ncase 0,\n")
    assert detect("--verdicts", file, log=WARD) == detect(log=WARD)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("case,verdict\ncase 0,bad\n", [], "verdicts.csv.*“bad” is none of"),
        ("case,verdict\nnobody,normal\n", [], "no case “nobody”"),
        ("case,note\ncase 0,normal\n", [], "verdict"),
        ("case,verdict\ncase 0,normal\n", ["--method", "paper"], "Only the default method"),
    ],
)
def test_verdicts_that_cannot_be_used_are_refused(detect, tmp_path, content, options, message):
    (file := tmp_path / "verdicts.csv").write_text(content)
    with pytest.raises(SystemExit, match=message):
        detect("--verdicts", file, *options, log=WARD)


def test_against_a_training_log_every_faulty_case_is_flagged(detect, tmp_path):
    rows = detect("--train", saved(ward(200, seed=1), tmp_path / "train.csv"), log=WARD.take(range(7)))
    assert flagged(rows) == {*NO_REVIEW, *NO_ANTIBIOTICS}
    assert rows[0]["reason"].startswith("No Review. 200 of 200 patients had it.")
    assert rows[UNTIDY]["category"] == "recording"
