"""`conform`: checks a log's cases against a pathway."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Unpack, overload

import polars as pl

from careweb.analyses.calls import analysis
from careweb.analyses.keywords import ConformKeywords, FilePath, PandasTables, PolarsTables, Tables
from careweb.analyses.logs import load_log
from careweb.analyses.messages import note, option, warn
from careweb.analyses.outputs import write_table
from careweb.analyses.pathways import Pathway, model_of, with_names_of
from careweb.errors import Refusal
from mining.engines import words
from mining.engines.pathways.conformance.alignment import EFFORT, Alignments, align
from mining.engines.pathways.conformance.background import with_measurements
from mining.engines.pathways.conformance.deviations import Occurrence, deviations, ranked
from mining.engines.pathways.conformance.in_care import still_in_care
from mining.engines.pathways.conformance.limits import LATE, NEVER_CAME, delays

if TYPE_CHECKING:
    import pandas as pd

CAPPED = "The search reached its limit, so there may be fewer deviations than these"


@overload
def conform(
    model: Pathway | FilePath, log: PolarsTables, **options: Unpack[ConformKeywords]
) -> pl.DataFrame: ...
@overload
def conform(
    model: Pathway | FilePath, log: PandasTables, **options: Unpack[ConformKeywords]
) -> pd.DataFrame: ...
@analysis(ConformKeywords)
def conform(
    model: Pathway | FilePath, log: Tables, **options: Unpack[ConformKeywords]
) -> pl.DataFrame | pd.DataFrame:
    """Check cases against a pathway: `case`, `fits`, `fitness`, `deviations`, `cost`, `optimal`, `in_care`.

    `model` is a `Pathway`, or a .json, .bpmn or .pnml file. `match` gives steps the log's names, as in
    {"ECG": "Electrocardiogram"}. The log is read as by `read`.
    """
    effort = options.get("effort", EFFORT)
    if not (isinstance(effort, Integral) and 1 <= effort <= 10**9):
        raise Refusal(f"{option('effort')}: give a number from 1 to 1000000000.")
    pathway, loaded = model_of(model), load_log(log, options, for_map=True)
    events = loaded.log
    pathway = with_names_of(pathway, events.activity.names, options.get("match"))
    pathway, series = with_measurements(pathway, events)
    if series:
        note(f"Measured all through a stay, so further readings are no deviation: {words.listed(series)}.")
    alignments = align(pathway, events, effort=int(effort))
    log_end = int(events.finish.max())
    alignments = alignments.so_far(still_in_care(alignments, log_end))
    found = deviations(alignments)
    said: list[str | None] = [None if optimal else CAPPED for optimal in alignments.optimal.tolist()]
    for case, occurrences in found.items():
        said[case] = "; ".join(filter(None, [said[case], *map(str, occurrences)])) or None
    columns = {
        "case": list(events.case_ids),
        "fits": alignments.fits,
        "fitness": alignments.fitness.round(6),
        "deviations": pl.Series(said, dtype=pl.String),
        "cost": alignments.cost,
        "optimal": alignments.optimal,
        "in_care": alignments.in_care,
    }
    write_table(table := pl.DataFrame(columns), options.get("out"))
    _report(alignments, found, log_end)
    return loaded.result(table)


def _report(alignments: Alignments, found: dict[int, list[Occurrence]], log_end: int) -> None:
    pathway, events = alignments.pathway, alignments.log
    note(f"{words.part_of_whole(int(alignments.fits.sum()), events.case_count)} cases fit.")
    for row in ranked(found)[:5]:
        note(f"  {len(row.cases):,}: {row.deviation}")
    for limit in pathway.limits:
        outcomes = delays(pathway, events, limit, alignments.in_care, log_end).by_case(events.case_count)
        late, never, due = (int(it.sum()) for it in (outcomes == LATE, outcomes == NEVER_CAME, outcomes > 0))
        note(
            f"{limit}: {words.part_of_whole(late + never, due)} missed it, {late:,} late and {never:,} never."
        )
    if in_care := int(alignments.in_care.sum()):
        note(f"Probably still in care (in_care = 1): {in_care:,}. Their remaining steps are not yet due.")
    if capped := int((~alignments.optimal).sum()):
        warn(
            f"The search reached its limit for {capped:,} cases (optimal = 0). "
            f"Raise {option('effort')} to go on."
        )
