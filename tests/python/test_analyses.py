"""Each function gives what its command gives, and refuses in Python's terms."""

import argparse
import inspect
import io
import logging
import os
import pickle
import re
import subprocess
import sys
from datetime import date, timedelta
from importlib import import_module
from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pytest

import careweb
from tests.local.sites import CHECKOUT

pytestmark = pytest.mark.filterwarnings("ignore::careweb.InputWarning")
FUNCTIONS = ["read", "detect", "pathway", "conform", "indicator", "patterns"]
SMALL = pl.DataFrame(
    {
        "case": ["A", "A", "B", "B"],
        "activity": ["Triage", "ECG", "Triage", "ECG"],
        "start": ["01/02/2024 08:00", "01/02/2024 08:20", "01/03/2024 09:00", "01/03/2024 11:00"],
    }
)


def frame_of(name):
    frame = pd.read_csv(name)
    times = frame.columns.intersection(["start", "end", "date"])
    return frame.assign(**{it: pd.to_datetime(frame[it], format="ISO8601") for it in times})


def assert_same(table, written):
    """Compare a pandas table with a command's text, as pandas reads that."""
    assert isinstance(table, pd.DataFrame)
    assert len(table) > 1
    expected = pd.read_csv(io.StringIO(written.write_csv()), dtype=table.dtypes.to_dict())
    pd.testing.assert_frame_equal(table, expected)


def test_detect(command, tmp_path, caplog):
    log = frame_of("surgery.csv")
    with caplog.at_level(logging.INFO, "careweb"):
        scores = careweb.detect(log, cases=7, seed=3, theta=None)
    assert_same(scores, command("detect surgery.csv --cases 7 --seed 3"))
    assert len(scores[scores["flagged"]]) == 7
    assert "Flagged 7 of 400" in caplog.text
    verdicts = dict.fromkeys(scores["case"][scores["flagged"]], "data error")
    pd.Series(verdicts, name="verdict").rename_axis("case").to_csv(tmp_path / "verdicts.csv")
    learnt = careweb.detect(log, verdicts=verdicts, train=pl.scan_csv("surgery.csv"))
    assert_same(learnt, command(f"detect surgery.csv --train surgery.csv --verdicts {tmp_path}/verdicts.csv"))


def test_a_sweep_counts_what_single_runs_flag(command):
    log, labels = frame_of("surgery.csv"), pd.read_csv("surgery-labels.csv")
    sweep = careweb.detect(log, sweep=True, labels=labels)
    assert_same(sweep, command("detect surgery.csv --sweep --labels surgery-labels.csv"))
    assert len(sweep) == 2 * 8 * 101
    for method, k, theta in [("paper", 3, 0.8), ("edit", 9, 0.85)]:
        (row,) = sweep.query(f"method == '{method}' and k == {k} and theta == {theta}").itertuples()
        single = careweb.detect(log, method=method, k=k, theta=theta).merge(labels)
        assert 0 < row.flagged == single["flagged"].sum() < 400
        assert row.agreement == pytest.approx((single["flagged"] == single["anomalous"]).mean())


def test_a_pathway_draws_saves_and_is_checked(command, tmp_path):
    log = frame_of("heart-failure.csv")
    pathway = careweb.pathway(log, detail=3)
    labels = " ".join(ElementTree.fromstring(pathway._repr_svg_()).itertext())
    assert pathway.activities[0].split()[0] in labels
    assert pathway.svg("wait") != pathway.svg()
    checked = careweb.conform(pathway, log)
    assert 0 < checked["fits"].sum() < len(checked)
    for extension in ("json", "bpmn", "pnml"):
        pathway.save(path := tmp_path / f"saved.{extension}")
        assert careweb.Pathway.load(path).activities == pathway.activities
    assert_same(checked, command(f"conform {tmp_path}/saved.json heart-failure.csv"))
    assert careweb.Pathway.load(tmp_path / "saved.json")._repr_svg_().startswith("<svg")
    assert careweb.conform(careweb.pathway(log), log)["fits"].all()
    pickled = pickle.dumps(pathway)
    assert log["case"][0].encode() not in pickled
    pd.testing.assert_frame_equal(careweb.conform(pickle.loads(pickled), log), checked)


def test_match_gives_a_step_another_name():
    pathway = careweb.pathway(SMALL, day_first=True)
    other = SMALL.with_columns(pl.col("activity").replace("ECG", "Heart trace"))
    with pytest.warns(careweb.InputWarning, match=r'match=\{"STEP"'):
        assert not careweb.conform(pathway, other, day_first=True)["fits"].any()
    assert careweb.conform(pathway, other, day_first=True, match={"ECG": "Heart trace"})["fits"].all()


@pytest.mark.parametrize("within", ["30min", timedelta(minutes=30), pd.Timedelta("0.5h")])
def test_indicator(within):
    log = SMALL.rename({"activity": "what"})
    asked = {"after": "Triage", "activity": ["ECG"], "within": within, "change": date(2024, 3, 1)}
    chart = careweb.indicator(log, day_first=True, activity_column="what", **asked)
    assert chart[:, :3].rows() == [("2024-02", 1, 1), ("2024-03", 0, 1)]


def test_patterns_in_claims(command):
    claims = {name: frame_of(f"{name}.csv") for name in ("deliveries", "diagnoses", "drugs")}
    found = careweb.patterns(**claims, outcome=["G40", "G41"], atc="N03A", switches=1, permutations=99)
    files = " ".join(f"--{name} {name}.csv" for name in claims)
    written = command(f"patterns {files} --outcome G40,G41 --atc N03A --switches 1 --permutations 99")
    assert_same(found, written)


def test_patterns_in_a_log(command):
    log, labels = frame_of("surgery.csv"), pd.read_csv("surgery-labels.csv")
    written = command("patterns --log surgery.csv --group surgery-labels.csv --min-support 2 --max-length 2")
    for group in (labels, labels["case"][labels["anomalous"] == 1]):
        assert_same(careweb.patterns(log, group=group, min_support=2, max_length=2), written)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: careweb.read(SMALL), "Use day_first=True or month_first=True"),
        (lambda: careweb.read(SMALL, case="stay"), 'Use case="COLUMN"'),
        (lambda: careweb.read(SMALL.clear()), "log: The frame has a header but no rows"),
        (lambda: careweb.read(pd.DataFrame()), "log: The frame is empty"),
        (lambda: careweb.read(SMALL.lazy().select("ward")), "log: The frame cannot be computed"),
        (lambda: careweb.read(SMALL["case"]), "`log`: give a path, or a pandas or polars frame"),
        (lambda: careweb.read(None), "`log`: give a path"),
        (lambda: careweb.read(""), "is not a path"),
        (lambda: careweb.read("missing.csv"), "missing.csv cannot be read"),
        (lambda: careweb.read(SMALL, timezone="Paris"), "`timezone`: No time zone"),
        (lambda: careweb.read(__file__, out=__file__), "`out` would overwrite"),
        (lambda: careweb.detect(SMALL, shar=0.1), "no keyword `shar`. Did you mean `share`?"),
        (lambda: careweb.detect(SMALL, share=5), "`share`: Input should be less than 1"),
        (lambda: careweb.detect(SMALL, theta=0.3), 'Add method="paper"'),
        (lambda: careweb.detect(SMALL, sweep=True, share=0.1), "Leave out `share`"),
        (lambda: careweb.pathway(SMALL, detail=0), "`detail`: give"),
        (lambda: careweb.pathway(SMALL, day_first=True, cuts="CRP = 5"), "`cuts`: The log has no activity"),
        (lambda: careweb.pathway(SMALL, day_first=True).save("x.png"), "must end in .json"),
        (lambda: careweb.conform(SMALL, SMALL), "`model`: give a path"),
        (lambda: careweb.indicator(SMALL, after="Triage"), "with `after` and `activity`"),
        (lambda: careweb.indicator(SMALL, after="A", activity="B", within=3), "`within`: “3” is not a time"),
        (lambda: careweb.indicator(SMALL, after="A", activity="B", by="hour"), "`by`: Input should be"),
        (lambda: careweb.patterns(deliveries=SMALL), "Give `diagnoses` and `outcome`"),
        (lambda: careweb.patterns(SMALL, lag=3), "`lag` is for claims"),
    ],
)
def test_refusals_name_keywords(call, message):
    with pytest.raises(careweb.InputError, match=re.escape(message)) as refusal:
        call()
    assert isinstance(refusal.value, ValueError)
    assert "--" not in str(refusal.value)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_keywords_are_the_commands_options(name):
    import_module(f"careweb.commands.{name}").configure(parser := argparse.ArgumentParser(add_help=False))
    keywords = set(inspect.signature(getattr(careweb, name)).parameters) - {"as_pandas", "data"}
    assert keywords == {action.dest for action in parser._actions}


def test_the_manuals_page_runs_without_the_site_or_pyarrow(tmp_path):
    page = (CHECKOUT / "docs/python.md").read_text()
    script = [
        "import sys, careweb",
        "assert not {'numpy', 'polars', 'pydantic'} & sys.modules.keys()",
        "sys.modules.update(django=None, pyarrow=None)",
        "import careweb.commands.samples, pathlib; careweb.commands.samples.write_samples(pathlib.Path())",
        *re.findall(r"```python\n(.*?)```", page, re.DOTALL),
    ]
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "InputWarning" not in done.stderr
    assert all(f"careweb.{name}(" in "".join(script) for name in FUNCTIONS)


def test_a_stay_ends_with_the_whole_group_that_is_named_like_one_of_its_activities(tmp_path):
    days = [("In", 1), ("Died", 2), ("Out", 3)]
    rows = [("a", name, f"2024-01-0{day} 10:00") for name, day in days] + [("b", "Death", "2024-01-01 10:00")]
    (path := tmp_path / "activities.json").write_text(
        '{"groups": [{"name": "Death", "activities": ["Death", "Died"]}], "stay_ends": ["Death", "Out"],'
        ' "outcomes": {"Death": "death"}, "death_is_only_end": true}'
    )
    log = pl.DataFrame(rows, ["case", "activity", "start"], orient="row")
    assert careweb.read(log, activities=path)["activity"].to_list() == ["In", "Death", "Death"]
