"""The tables that go with a study of claims: its Table 1, subgroups and negative controls."""

from typing import TYPE_CHECKING

import polars as pl

from careweb.analyses.calls import Options
from careweb.analyses.messages import note
from careweb.analyses.outputs import write_table
from mining.engines.patterns.claims_input import ClaimsInput

if TYPE_CHECKING:
    from mining.engines.patterns.study import MiningResult


def write_tables(result: "MiningResult", options: Options) -> None:
    """Write the tables that were asked for, and note what the negative controls show."""
    study = result.mining_input
    if not isinstance(study, ClaimsInput):
        return
    if options.get("baseline"):
        write_table(_baseline(study), options.get("baseline"))
    if not (options.get("checks") or study.query.negative_controls):
        return
    from mining.engines.patterns.checks import NEGATIVE_CONTROL, Check, check, verdict

    checked, items = check(result, with_subgroups=bool(options.get("checks"))), result.sequences.items
    texts = [
        " > ".join(items[at].text for at in result.patterns.items[row] if at >= 0) for row in checked.rows
    ]
    if options.get("checks"):
        rows = [(texts[it.pattern], *it[1:]) for it in checked.checks]
        write_table(pl.DataFrame(rows, Check._fields, orient="row").fill_nan(None), options.get("checks"))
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
