"""`careweb conform`: checks a log's cases against a pathway."""

import argparse
from pathlib import Path

import polars as pl

from careweb.commands.log_input import add_log_options, load_log
from careweb.commands.output import add_out_option, note, write_table
from careweb.commands.pathway_input import MODEL_HELP, add_match_option, load_pathway, with_names_of
from careweb.errors import Refusal
from mining.engines import words
from mining.engines.pathways.conformance.alignment import EFFORT, align
from mining.engines.pathways.conformance.deviations import deviations, ranked
from mining.engines.pathways.conformance.in_care import still_in_care
from mining.engines.pathways.conformance.limits import LATE, NEVER_CAME, delays

CAPPED = "The search reached its cap, so there may be fewer deviations than these"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument(
        "--effort",
        type=int,
        default=EFFORT,
        help="Positions that the search may visit for a case (default: %(default)s)",
    )
    add_match_option(parser)
    add_out_option(parser)
    add_log_options(parser)
    parser.set_defaults(draws_map=True)


def run(args: argparse.Namespace) -> None:
    if not 1 <= args.effort <= 10**9:
        raise Refusal("--effort: give a number from 1 to 1000000000.")
    pathway, log = load_pathway(args.model), load_log(args.log, args)
    pathway = with_names_of(pathway, log.activity.names, args.match)
    alignments = align(pathway, log, effort=args.effort)
    log_end = int(log.finish.max())
    alignments = alignments.so_far(still_in_care(alignments, log_end))
    found = deviations(alignments)
    said = [
        "; ".join([*([] if optimal else [CAPPED]), *map(str, found.get(case, ()))]) or None
        for case, optimal in enumerate(alignments.optimal.tolist())
    ]
    table = {
        "case": list(log.case_ids),
        "fits": alignments.fits.astype(int),
        "fitness": alignments.fitness.round(6),
        "deviations": pl.Series(said, dtype=pl.String),
        "cost": alignments.cost,
        "optimal": alignments.optimal.astype(int),
        "in_care": alignments.in_care.astype(int),
    }
    write_table(pl.DataFrame(table), args.out)
    note(f"{words.part_of_whole(int(alignments.fits.sum()), log.case_count)} cases fit.")
    for row in ranked(found)[:5]:
        note(f"  {len(row.cases):,}: {row.deviation}")
    for limit in pathway.limits:
        outcomes = delays(pathway, log, limit, alignments.in_care, log_end).by_case(log.case_count)
        late, never, due = (int(it.sum()) for it in (outcomes == LATE, outcomes == NEVER_CAME, outcomes > 0))
        note(
            f"{limit}: {words.part_of_whole(late + never, due)} missed it, {late:,} late and {never:,} never."
        )
    if in_care := int(alignments.in_care.sum()):
        note(f"Probably still in care (in_care = 1): {in_care:,}. Their remaining steps are not yet due.")
    if capped := int((~alignments.optimal).sum()):
        note(f"The search reached its cap for {capped:,} cases (optimal = 0). Raise --effort to go on.")
