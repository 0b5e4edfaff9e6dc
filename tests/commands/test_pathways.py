import csv
import io
import json

import pytest
from lxml import etree

from mining.engines.pathways.document import from_json, to_json
from mining.engines.synthetic.heart_failure import heart_failure_pathway
from tests.engines.anomaly.paper.commands import careweb
from tests.engines.pathways.foreign_models import bpmn


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def output(*arguments):
        careweb(monkeypatch, *arguments)
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    (tmp_path / "truth.json").write_text(to_json(heart_failure_pathway()))
    (tmp_path / "log.csv").write_text(output("simulate", "truth.json", "--cases", 200, "--seed", 3))
    return output


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_a_simulated_log_fits_the_pathway_inferred_from_it(run):
    run("pathway", "log.csv", "--out", "model.json")
    checked = rows(run("conform", "model.json", "log.csv"))
    assert list(checked[0])[:4] == ["case", "fits", "fitness", "deviations"]
    assert [(row["fits"], float(row["fitness"]), row["deviations"]) for row in checked] == [
        ("1", 1, "")
    ] * 200


def test_lateness_is_reported_without_spoiling_the_fit(run, tmp_path):
    lines = (tmp_path / "log.csv").read_text().splitlines()
    (tmp_path / "log.csv").write_text("\n".join([lines[0], *lines[2:]]))
    first, *others = rows(run("conform", "truth.json", "log.csv"))
    assert (first["fits"], first["deviations"]) == ("0", "Skipped Triage")
    assert {row["fits"] for row in others if row["deviations"].startswith("Late IV diuretic")} == {"1"}


@pytest.mark.parametrize(("ending", "root"), [("svg", "svg"), ("pnml", "pnml"), ("BPMN", "definitions")])
def test_the_ending_chooses_the_format(run, tmp_path, ending, root):
    run("pathway", "log.csv", "--out", f"model.{ending}")
    assert etree.QName(etree.parse(tmp_path / f"model.{ending}").getroot()).localname == root


def test_detail_simplifies(run, tmp_path):
    run("pathway", "log.csv", "--out", "model.json", "--detail", 1)
    assert 0 < len(from_json((tmp_path / "model.json").read_bytes()).steps) < 10


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["pathway", "log.csv", "--out", "model.png"], "must end in"),
        (["pathway", "log.csv", "--out", "m.json", "--cuts", "BNP test"], "--cuts: .* cut points"),
        (["conform", "log.csv", "log.csv"], "log.csv: This is not a pathway"),
        (["simulate", "truth.json", "--cases", 0], "number of cases"),
    ],
)
def test_refusals_name_the_cause(run, arguments, said):
    with pytest.raises(SystemExit, match=said):
        run(*arguments)


def test_a_foreign_model_is_matched_to_the_log_checked_and_scored(run, monkeypatch, capsys, tmp_path):
    (tmp_path / "m.bpmn").write_text(bpmn("S triage; triage leukocytes; leukocytes home"))
    simulated = run("simulate", "m.bpmn", "--cases", 3)
    (tmp_path / "own.csv").write_text(simulated.replace("triage", "Triage").replace("leuk", "leuc"))
    careweb(monkeypatch, "conform", "m.bpmn", "own.csv")
    out, said = capsys.readouterr()
    assert "“triage” is taken to be the log's “Triage”" in said
    assert ("--match 'leukocytes=leucocytes'" in said, rows(out)[0]["cost"]) == (True, "2")
    match = ("--match", "leukocytes=leucocytes")
    assert {row["fits"] for row in rows(run("conform", "m.bpmn", "own.csv", *match))} == {"1"}
    run("pathway", "own.csv", "--out", "found.pnml")
    score = json.loads(run("score", "found.pnml", "m.bpmn", *match))
    assert (score["eff"], score["cfru"]) == (1, 1)


def test_detail_auto_leaves_the_noise_out_and_the_default_keeps_it(run, tmp_path):
    header, *lines = (tmp_path / "log.csv").read_text().splitlines()
    (tmp_path / "noisy.csv").write_text("\n".join([header, *(it for n, it in enumerate(lines) if n % 71)]))
    run("pathway", "noisy.csv", "--out", "full.json")
    run("pathway", "noisy.csv", "--out", "auto.json", "--detail", "auto")
    full, auto, truth = (
        [row["fits"] == "1" for row in rows(run("conform", f"{name}.json", "noisy.csv"))]
        for name in ("full", "auto", "truth")
    )
    assert all(full) and not all(truth)
    assert sum(ours != true for ours, true in zip(auto, truth, strict=True)) <= 2
