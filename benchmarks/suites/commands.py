"""Every analysis command from start to finish, on a small input and a large one.

The log is simulated from a random pathway, and has anomalies planted in it. No method was tuned to it.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.costs import command_cost
from benchmarks.harness import Bench, report
from benchmarks.random_pathways import random_pathway
from mining.engines.logs.writing import log_table
from mining.engines.pathways.simulation import simulate
from mining.engines.synthetic.claims import synthetic_claims
from mining.engines.synthetic.planting import PlantedLog, plant

SMALL, LARGE, LARGEST_MATRIX = 1000, 100_000, 10_000
SEED = 2027
# In order: later commands read what earlier ones wrote.
COMMANDS = {
    "read": "read {0}/log.csv --out {0}/out.csv",
    "similarity": "similarity {0}/matrix-log.csv --out {0}/out.npy",
    "detect": "detect {0}/log.csv --out {0}/scores.csv",
    "evaluate": "evaluate {0}/scores.csv {0}/labels.csv",
    "pathway": "pathway {0}/log.csv --out {0}/whole.json",
    "pathway --detail 3": "pathway {0}/log.csv --detail 3 --out {0}/model.json",
    "pathway to .svg": "pathway {0}/log.csv --out {0}/out.svg",
    "conform": "conform {0}/model.json {0}/log.csv --out {0}/out.csv",
    "simulate": "simulate {0}/model.json --cases {1} --out {0}/out.csv",
    "patterns --log": "patterns --log {0}/log.csv --out {0}/out.csv",
    "patterns": "patterns --deliveries {0}/deliveries.csv --diagnoses {0}/diagnoses.csv "
    "--drugs {0}/drugs.csv --outcome G40,G41 --atc N03A --switches 1 --out {0}/out.csv",
}


def run(bench: Bench) -> None:
    _time_commands(SMALL, repeats=1 if bench.quick else 3)
    _time_commands(5000 if bench.quick else LARGE, repeats=1)


def _time_commands(cases: int, repeats: int) -> None:
    with TemporaryDirectory() as folder:
        print(write_inputs(Path(folder), cases))
        for name, line in COMMANDS.items():
            cost = command_cost(*(word.format(folder, cases) for word in line.split()), repeats=repeats)
            size = min(cases, LARGEST_MATRIX) if name == "similarity" else cases
            what = f"{name}, {size:,} cases ({cost.wall_seconds:.2f} s wall, {cost.megabytes:,.0f} MB)"
            report(what, cost.seconds, "s", at_most=1 if cases == SMALL else None)


def planted_log(cases: int) -> PlantedLog:
    return plant(simulate(random_pathway(SEED, 20), cases, SEED), 0.05, SEED)


def write_inputs(folder: Path, cases: int) -> str:
    planted = planted_log(cases)
    log, claims = planted.log, synthetic_claims(cases, deliveries_each=80, drugs=2000, seed=SEED)
    tables = {
        "log.csv": log_table(log),
        "matrix-log.csv": log_table(log.take(list(range(min(cases, LARGEST_MATRIX))))),
        "labels.csv": pl.DataFrame({"case": log.case_ids, "anomalous": planted.anomalous.astype(int)}),
        **{name: table for name, (_, table) in claims.files().items()},
    }
    for name, table in tables.items():
        table.write_csv(folder / name)
    return (
        f"{cases:,} cases with {log.event_count:,} events; "
        f"{cases:,} patients with {claims.deliveries.height:,} deliveries"
    )
