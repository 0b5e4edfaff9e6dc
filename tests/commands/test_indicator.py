import csv
import json
import re

import pytest

from mining.engines.logs.writing import log_table
from mining.engines.synthetic.emergency import emergency_log
from tests.engines.anomaly.paper.commands import careweb
from tests.local.sites import CHECKOUT

LOG = """case,step,time
1,Discharge,2024-01-31 23:30
1,Return,2024-02-01 01:00
2,Discharge,2024-01-05 10:00
2,Return,2024-01-05 11:31
3,Discharge,2024-03-05 10:00
4,Death,2024-08-05 10:00
"""
PAIR = ("--after", "Discharge", "--activity", "Return")


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def output(*arguments):
        careweb(monkeypatch, "indicator", "log.csv", "--activity-column", "step", *arguments)
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(LOG)
    return output


def test_a_share_by_the_month_of_the_first_event(run):
    printed = run(*PAIR, "--within", "90min")
    assert printed.out.splitlines() == [
        "period,numerator,denominator,value,centre,lower,upper,signal",
        "2024-01,1,2,0.5,0.333333,0.0,1.0,",
        "2024-03,0,1,0.0,0.333333,0.0,1.0,",
    ]
    assert "Never had it: 1 (counted as no)" in printed.err
    assert run(*PAIR, "--by", "year").out.splitlines()[1].startswith("2024,,2,1.508333,1.508333,")


def test_the_manuals_definition_runs(run, tmp_path):
    text = re.search(r"```json\n(.*?)```", (CHECKOUT / "docs/indicator-methods.md").read_text(), re.DOTALL)[1]
    (tmp_path / "returns.json").write_text(text, encoding="utf-8-sig")
    assert run("--definition", "returns.json").out.splitlines()[1].startswith("2024-Q1,2,3,")
    (tmp_path / "returns.json").write_text(json.dumps(json.loads(text) | {"target": 80}))
    with pytest.raises(SystemExit, match="is a fraction"):
        run("--definition", "returns.json")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((*PAIR, "--within", "60"), "not a time such as"),
        (("--after", "Triage", "--activity", "Return"), "has no “Triage”"),
        (("--after", "Discharge"), "Name the two activities"),
    ],
)
def test_a_mistake_is_named(run, arguments, cause):
    with pytest.raises(SystemExit, match=cause):
        run(*arguments)


def test_drivers_are_named_after_their_columns(run, tmp_path):
    table = log_table(
        emergency_log(800, 1, lambda it: 1 + 2 * (it.team == 0)), resource=True, attributes=True
    )
    table.rename({"activity": "step", "resource": "Team"}).write_csv(tmp_path / "log.csv")
    printed = run("--after", "Triage", "--activity", "Antibiotics", "--within", "1h", "--drivers")
    first, *others = csv.DictReader(printed.out.splitlines())
    assert (first["factor"], first["worst_level"], float(first["p_adjusted"]) < 0.001) == (
        "Team",
        "Blue",
        True,
    )
    assert {"hour", "weekday", "age"} <= {it["factor"] for it in others}
