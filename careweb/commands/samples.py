"""`careweb samples`: writes synthetic files to try the other commands on."""

import argparse
from pathlib import Path

import polars as pl

from careweb.analyses.messages import note
from careweb.errors import Refusal
from mining.engines.logs.writing import log_table
from mining.engines.synthetic.claims import synthetic_claims
from mining.engines.synthetic.heart_failure import heart_failure_practice
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log

CASES, PLANTED_SHARE, PATIENTS, SEED = 400, 0.05, 2000, 1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")


def run(args: argparse.Namespace) -> None:
    note(f"Wrote synthetic files to {args.folder}: {', '.join(write_samples(args.folder))}.")


def write_samples(folder: Path) -> list[str]:
    surgery = plant(surgical_log(CASES, SEED), PLANTED_SHARE, SEED)
    claims = synthetic_claims(PATIENTS, deliveries_each=40, drugs=96, seed=SEED)
    tables = {
        "surgery.csv": log_table(surgery.log, resource=True, attributes=True),
        "surgery-labels.csv": pl.DataFrame(
            {"case": surgery.log.case_ids, "anomalous": surgery.anomalous.astype(int)}
        ),
        "heart-failure.csv": log_table(heart_failure_practice(), attributes=True),
        **{name: table for name, (_, table) in claims.files().items()},
    }
    if taken := [name for name in tables if (folder / name).exists()]:
        raise Refusal(f"{folder / taken[0]} exists already. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.write_csv(folder / name)
    return list(tables)
