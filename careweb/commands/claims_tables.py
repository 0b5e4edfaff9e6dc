"""The tables that go with a study of claims: its Table 1, subgroups and negative controls."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from careweb.commands.output import note, write_table
from mining.engines.patterns.claims_input import ClaimsInput

if TYPE_CHECKING:
    from mining.engines.patterns.study import MiningResult

OPTIONS = {
    "baseline": "Also write Table 1, which describes the cases",
    "checks": "Also write the findings' estimates in subgroups, and before the negative controls",
}


def add_table_options(parser: argparse._ActionsContainer) -> None:
    for name, explanation in OPTIONS.items():
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=explanation)


def write_tables(result: "MiningResult", args: argparse.Namespace) -> None:
    """Write the tables that were asked for, and note what the negative controls show."""
    study = result.mining_input
    if not isinstance(study, ClaimsInput):
        return
    if args.baseline:
        write_table(_baseline(study), args.baseline)
    if not (args.checks or study.query.negative_controls):
        return
    from mining.engines.patterns.checks import NEGATIVE_CONTROL, Check, check, verdict

    checked, items = check(result, with_subgroups=bool(args.checks)), result.sequences.items
    texts = [
        " > ".join(items[at].text for at in result.patterns.items[row] if at >= 0) for row in checked.rows
    ]
    if args.checks:
        rows = [(texts[it.pattern], *it[1:]) for it in checked.checks]
        write_table(pl.DataFrame(rows, Check._fields, orient="row").fill_nan(None), args.checks)
    controls = [it for it in checked.checks if it.group == NEGATIVE_CONTROL]
    for it in controls:
        found = f"odds ratio {it.odds_ratio:.2f} ({it.ci_low:.2f} to {it.ci_high:.2f})"
        found = found if it.ci_low >= 0 else "no estimate"
        note(f"Negative control “{it.name}”, {texts[it.pattern]}: {found}.")
    for line in (*checked.notes, *[verdict(controls)] * bool(controls)):
        note(line)


def _baseline(study: ClaimsInput) -> pl.DataFrame:
    from mining.engines.patterns.baseline import baseline

    rows = [(*row[:3], *(row.quartiles or [None] * 3)) for row in baseline(study)]
    counts = {"group": pl.String, "name": pl.String, "cases": pl.Int64}
    quartiles = dict.fromkeys(("lower_quartile", "median", "upper_quartile"), pl.Float64)
    return pl.DataFrame(
        [("Cases", "All", len(study.patients), None, None, None), *rows], counts | quartiles, orient="row"
    )
