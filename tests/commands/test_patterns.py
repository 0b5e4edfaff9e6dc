import subprocess
import sys
import zipfile

import pytest

from mining.engines.patterns.claims_parameters import ClaimsQuery
from tests.commands.claims_files import FILES
from tests.engines.logs.standards import OMOP
from tests.engines.patterns import raw_study


def patterns(*arguments):
    command = [sys.executable, "-m", "careweb", "patterns", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def study(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return [*(f"--{name}={tmp_path / name}" for name in FILES), "--outcome", "G40,G41", "--atc", "N03A"]


def test_the_table_goes_to_output_and_the_account_to_error(study, tmp_path):
    done = patterns(*study, "--min-support", 2, "--switches", 1, "--bundle", tmp_path / "study.zip")
    header, row = done.stdout.splitlines()
    assert header == (
        "pattern,case_only,control_only,both,neither,odds_ratio,ci_low,ci_high,p,p_adjusted,"
        "adjusted_odds_ratio,adjusted_ci_low,adjusted_ci_high,finding,explained_by,rests_on_last_days,label"
    )
    # Patient d has no earlier record, and every outcome is on one day.
    assert row.startswith("N03AX14/1023/brand > N03AG01/438/generic,2,0,1,0,inf,0.18")
    assert row.endswith(',0.5,,,,,0,,0,"N03AX14, group 1023 > N03AG01, group 438"')
    assert "No finding can be made. Only 0 of 3 cases" in done.stderr
    assert "or code list has: 1, in 3 rows" in done.stderr and "Route: counts" in done.stderr
    assert "run.sh" in zipfile.ZipFile(tmp_path / "study.zip").namelist()


@pytest.mark.parametrize("flags", [[""], ["--deliveries=", "--diagnoses="]])
def test_an_omop_folder_is_read_as_claims(tmp_path, flags):
    for name, text in OMOP.items():
        (tmp_path / name).write_text(text.replace("20,2024-01-02", "20,2023-12-02"))
    done = patterns(
        *(f"{flag}{tmp_path}" for flag in flags),
        "--outcome",
        30,
        "--min-support",
        1,
        "--design",
        "case-crossover",
    )
    assert done.stdout.splitlines()[1].startswith("N03AG01/unknown/unknown,1,0,0,0")
    assert "Read as OMOP: Condition 1, Drug 2." in done.stderr


def test_rules_may_set_the_threshold_and_their_mistakes_name_the_line(study, tmp_path):
    rules = tmp_path / "own.lp"
    rules.write_text("#const th=2.\n:- patlen(1).\n")
    assert len(patterns(*study, "--rules", rules).stdout.splitlines()) == 2
    rules.write_text("a.\n:- patlength(1).\n")
    done = patterns(*study, "--rules", rules)
    assert done.returncode and not done.stdout
    assert done.stderr == f"careweb: {rules}: Line 2: Nothing defines patlength/1. Did you mean patlen/1?\n"


def test_flagged_cases_of_a_log_against_the_rest(tmp_path):
    (tmp_path / "log.csv").write_text("case,activity,start\n1,a,2021-01-01\n1,b,2021-01-02\n2,a,2021-01-01\n")
    (tmp_path / "scores.csv").write_text("case,score,flagged,reason\n1,0.9,1,odd\n2,0.1,0,\n")
    done = patterns("--log", tmp_path / "log.csv", "--group", tmp_path / "scores.csv", "--min-support", 1)
    assert [line.split(",")[:3] for line in done.stdout.splitlines()[1:]] == [
        ["a > b", "1", "0"],
        ["b", "1", "0"],
    ]


def test_a_whole_design_with_its_tables(tmp_path):
    raw_study.write_files(tmp_path, seed=1, patients=400, harm=0.6)
    files = [f"--{path.stem}={path}" for path in tmp_path.iterdir()]
    tables = {name: tmp_path / name for name in ("baseline", "checks")}
    design = "--outcome K92 --window 15 --max-length 1 --item ingredient --min-age 18 --negative-controls M15"
    done = patterns(*files, *design.split(), *(f"--{name}={path}" for name, path in tables.items()))
    left, _ = raw_study.recount(tmp_path, ClaimsQuery(outcome=["K92"], window=15, min_age=18))
    assert f"Aged 18 or over: {left[-1]}." in done.stderr and "control “M15”, Ibuprofen: odds" in done.stderr
    assert f"Cases,All,{left[-1]}," in tables["baseline"].read_text()
    names = [line.split(",")[2] for line in tables["checks"].read_text().splitlines()]
    assert names == ["name", "Female", "Male", "18 to 64", "65 or over", "M15"]


def test_missing_files_are_named():
    assert "Give --deliveries and --diagnoses" in patterns("--outcome", "G40").stderr


def test_rules_and_a_group_as_windows_saves_them(tmp_path):
    log, rules, group = (tmp_path / name for name in ("log.csv", "rules.lp", "group.csv"))
    log.write_text("case,activity,start\n1,a,2021-01-01\n1,Écho,2021-01-02\n2,b,2021-01-01\n")
    rules.write_bytes(':- pat(_,"Écho").\r\n'.encode("cp1252"))
    group.write_text("case;flagged\n1;1,0\n2;0,0\nTotal;x\n")
    done = patterns("--log", log, "--group", group, "--rules", rules, "--min-support", 1, "--skip-bad-rows")
    assert [line.split(",")[0] for line in done.stdout.splitlines()[1:]] == ["a"]


def test_the_order_of_a_file_counts_when_asked_and_costs_no_time(tmp_path):
    (tmp_path / "log.csv").write_text(
        "case,activity,start\n1,b,2021-01-01\n1,a,2021-01-01\n1,d,2021-01-02\n1,c,2021-01-02\n"
    )
    shape = "--min-support", 1, "--min-length", 2, "--max-length", 2, "--max-gap-hours", 24
    done = patterns("--log", tmp_path / "log.csv", "--file-order", *shape)
    found = {line.split(",")[0].replace(" > ", "") for line in done.stdout.splitlines()[1:]}
    assert found == {"ba", "bd", "bc", "ad", "ac", "dc"}


def test_the_findings_before_a_group_given_by_criteria(tmp_path):
    rows = ["case,activity,start"]
    for case in range(60):
        names = ["Arrival", "Fall" if case < 18 else "Walk", "XY"[case % 2] if case < 20 else "Home", "Scan"]
        rows += [f"{case},{name},2021-01-01 1{hour}:00" for hour, name in enumerate(names)]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    (tmp_path / "group.json").write_text('[{"kind": "event", "activities": ["x", "Y"]}]')
    done = patterns("--log", tmp_path / "log.csv", "--group-criteria", tmp_path / "group.json", "--findings")
    assert [line.split(",")[:3] for line in done.stdout.splitlines()[1:]] == [["Fall", "18", "0"]]
