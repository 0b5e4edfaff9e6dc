"""pm4py's side of the pathway benchmarks. Prints one line of JSON."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd
import pm4py
from pm4py.util import constants

warnings.simplefilter("ignore")
constants.SHOW_PROGRESS_BAR = False
MINERS: dict[str, Callable[[Any], Any]] = {
    "alpha": pm4py.discover_petri_net_alpha,
    "heuristics": pm4py.discover_petri_net_heuristics,
    "inductive": pm4py.discover_petri_net_inductive,
    "split": lambda log: pm4py.convert_to_petri_net(pm4py.discover_bpmn_split_miner(log)),
}


def read(path: str) -> pd.DataFrame:
    """Read a log, keeping the file's order among events that tie."""
    if ".xes" in path:
        return pm4py.read_xes(path)[["case:concept:name", "concept:name", "time:timestamp"]]
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    times = pd.to_datetime(table["start"], format="ISO8601")
    return pd.DataFrame(
        {"case:concept:name": table["case"], "concept:name": table["activity"], "time:timestamp": times}
    )


def timed(work: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    before = time.process_time()
    return work(*arguments), time.process_time() - before


def net_as_json(net: Any, initial: Any, final: Any) -> dict[str, object]:
    number = {place: index for index, place in enumerate(net.places)}
    transitions = [
        [
            each.label,
            [number[arc.source] for arc in each.in_arcs],
            [number[arc.target] for arc in each.out_arcs],
        ]
        for each in net.transitions
    ]
    return {
        "places": len(number),
        "initial": [number[place] for place in initial],
        "final": [number[place] for place in final],
        "transitions": transitions,
    }


def discover(miners: str, *paths: str) -> list[dict[str, object]]:
    found: list[dict[str, object]] = []
    for path in paths:
        log = read(path)
        for miner in miners.split(","):
            found.append({"miner": miner, "net": net_as_json(*MINERS[miner](log))})
    return found


def speeds(miners: str, path: str) -> dict[str, float]:
    """Return each miner's least CPU seconds."""
    log = read(path)
    return {miner: min(timed(MINERS[miner], log)[1] for _ in range(3)) for miner in miners.split(",")}


def score(path: str, model: str, measures: str) -> dict[str, float]:
    """Measure a model's fitness, and precision if asked. `model` is a PNML file or a miner's name."""
    log = read(path)
    net = MINERS[model](log) if model in MINERS else pm4py.read_pnml(model)
    fitness, seconds = timed(pm4py.fitness_alignments, log, *net)
    scores = {
        "fitness": fitness["average_trace_fitness"],
        "fit": fitness["percentage_of_fitting_traces"] / 100,
    }
    if measures == "f1":
        scores["precision"] = pm4py.precision_alignments(log, *net)
        scores["f1"] = 2 / (1 / scores["fitness"] + 1 / scores["precision"])
    return scores | {"seconds": seconds}


if __name__ == "__main__":
    tasks: dict[str, Callable[..., object]] = {"discover": discover, "speeds": speeds, "score": score}
    print(json.dumps(tasks[sys.argv[1]](*sys.argv[2:])))
