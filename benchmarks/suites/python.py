"""Each call of the Python interface, from a frame to its answer, against what a data scientist would use.

The log is that of the suite `commands`. Times are of CPU, after imports: the least of several.
"""

import warnings
from collections.abc import Callable
from contextvars import Context
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.ensemble import IsolationForest

import careweb
from benchmarks.harness import Bench, cpu_seconds, peer, report
from benchmarks.suites.commands import LARGE, SMALL, planted_log
from mining.engines.logs.writing import log_table

MOST_ALIGNED = 5000  # pm4py takes minutes to align more.
PEERS = {
    "read": "pm4py's format_dataframe",
    "detect": "an isolation forest",
    "pathway": "pm4py's inductive miner",
    "conform": "pm4py's alignments",
    "indicator": "a pandas group-by, with no limits",
    "patterns": "prefixspan",
}


def run(bench: Bench) -> None:
    for cases in (SMALL, 5000 if bench.quick else LARGE):
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            Context().run(_time_calls, Path(folder), cases)  # As a script would, with no command's notes.


def _time_calls(folder: Path, cases: int) -> None:
    path, model, support = folder / "log.csv", folder / "model.pnml", cases // 20
    log_table(planted_log(cases).log).write_csv(path)
    frame = pd.read_csv(path, parse_dates=["start", "end"], date_format="ISO8601")
    pathway = careweb.pathway(frame, detail=3)
    pathway.save(model)
    after, activity = (
        frame["activity"].iloc[0],
        frame["activity"].value_counts().drop(frame["activity"].iloc[0]).idxmax(),
    )
    calls: dict[str, Callable[[Any], object]] = {
        "read": careweb.read,
        "detect": careweb.detect,
        "pathway": careweb.pathway,
        "conform": partial(careweb.conform, pathway),
        "indicator": partial(careweb.indicator, after=after, activity=activity, within="1d"),
        "patterns": partial(careweb.patterns, min_support=support),
    }
    repeats = 10 if cases == SMALL else 3
    tasks = PEERS.keys() - {"detect"} - ({"conform"} if cases > MOST_ALIGNED else set())
    theirs = peer("frames.py", path, model, support, after, activity, *tasks)
    theirs["detect"] = cpu_seconds(lambda: _isolation_forest(frame), repeats)
    print(f"{cases:,} cases with {len(frame):,} events")
    for kind, log in {"polars": pl.read_csv(path, try_parse_dates=True), "a path": path}.items():
        report(f"read, from {kind}", cpu_seconds(partial(careweb.read, log), repeats), "s")
    for name, call in calls.items():
        call(frame.head(2000))
        report(f"{name}, from pandas", ours := cpu_seconds(partial(call, frame), repeats), "s")
        if name in theirs:
            what = f"  times as fast as {PEERS[name]} ({theirs[name]:.3g} s)"
            report(what, theirs[name] / ours, "×", at_least=2)


def _isolation_forest(frame: pd.DataFrame) -> object:
    """Score cases by how often, and how soon, they had each activity. It gives no reasons."""
    minutes = (frame["start"] - frame.groupby("case")["start"].transform("min")).dt.total_seconds() / 60
    features = np.log1p(minutes.groupby([frame["case"], frame["activity"]]).agg(["size", "min"]).unstack())
    values = features.fillna(-1).to_numpy()
    return IsolationForest(n_estimators=200, random_state=0).fit(values).score_samples(values)
