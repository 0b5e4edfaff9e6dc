"""CPU seconds from a frame to each answer by the peers: `frames.py LOG PNML SUPPORT A B TASK...`."""

import json
import sys
import time
import warnings
from collections.abc import Callable

import pandas as pd
import pm4py
from pm4py.util import constants
from prefixspan import PrefixSpan

warnings.simplefilter("ignore")
constants.SHOW_PROGRESS_BAR = False
path, model, support, after, activity, *tasks = sys.argv[1:]
frame = pd.read_csv(path, parse_dates=["start", "end"], date_format="ISO8601")


def read() -> pd.DataFrame:
    return pm4py.format_dataframe(
        frame.copy(), case_id="case", activity_key="activity", timestamp_key="start"
    )


def indicator() -> object:
    """Return the monthly share alone: no limits, no signals, and no allowance for patients still in care."""
    begun = frame[frame["activity"] == after].groupby("case")["start"].min()
    later = frame[frame["activity"] == activity].join(begun.rename("begun"), on="case")
    done = later[later["start"] >= later["begun"]].groupby("case")["start"].min()
    in_time = done.reindex(begun.index) - begun <= pd.Timedelta("1D")
    return in_time.groupby(begun.dt.to_period("M")).mean()


def patterns() -> object:
    miner = PrefixSpan(frame.sort_values("start").groupby("case")["activity"].agg(list).tolist())
    miner.maxlen = 3
    return miner.frequent(int(support))


def seconds(work: Callable[[], object]) -> float:
    """Return the least of ten times, or of as many as begin within three seconds."""
    times: list[float] = []
    while len(times) < 10 and sum(times) < 3:
        before = time.process_time()
        work()
        times.append(time.process_time() - before)
    return min(times)


WORK: dict[str, Callable[[], object]] = {
    "read": read,
    "pathway": lambda: pm4py.discover_petri_net_inductive(read()),
    "conform": lambda: pm4py.conformance_diagnostics_alignments(read(), *pm4py.read_pnml(model)),
    "indicator": indicator,
    "patterns": patterns,
}
print(json.dumps({task: seconds(WORK[task]) for task in tasks}))
