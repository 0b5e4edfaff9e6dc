import csv
import io
import json
import sys

import pytest

from careweb.cli import main
from mining.engines.logs.writing import log_table
from tests.engines.wards import DEPARTMENTS, PANEL, billed_rows, emergency_rows, log_of


@pytest.fixture
def careweb(monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(tmp_path)
    log_table(log_of(emergency_rows(60))).write_csv("ward.csv")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["careweb", *line.split()])
        main()
        return list(csv.DictReader(io.StringIO(capfd.readouterr().out)))

    return run


def test_the_written_proposal_groups_as_the_proposed_one_does(careweb):
    assert set(PANEL) <= {row["activity"] for row in careweb("read ward.csv")}
    careweb("activities ward.csv --out settings.json")
    rows = careweb("read ward.csv --activities settings.json --all-columns")
    assert rows == careweb("read ward.csv --activities proposed --all-columns")
    first = {row.activity: row.result for row in emergency_rows(1) if row.result}
    (panel,) = (row for row in rows if row["case"] == "E0" and row["members"])
    assert dict(part.split(": ") for part in panel["members"].split("; ")) == first
    assert panel["result"] == first["Lactate"]


def test_a_pathway_and_its_check_see_the_same_steps(careweb, tmp_path):
    log_table(log_of(billed_rows(40), "resource", dates=True), resource=True).write_csv("bill.csv")
    careweb("pathway bill.csv --activities proposed --out map.json")
    assert all(json.dumps(name) in (tmp_path / "map.json").read_text() for name in DEPARTMENTS)
    assert {float(row["fitness"]) for row in careweb("conform map.json bill.csv --activities proposed")} == {
        1
    }


def test_settings_for_another_log_are_refused(careweb, tmp_path):
    (tmp_path / "other.json").write_text('{"column": "unit"}')
    with pytest.raises(SystemExit, match="no column “unit”"):
        careweb("read ward.csv --activities other.json")
