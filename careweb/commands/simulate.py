"""`careweb simulate`: generates a synthetic log from a pathway."""

import argparse
from pathlib import Path

from careweb.commands.output import add_out_option, note, write_table
from careweb.commands.pathway_input import MODEL_HELP, load_pathway
from mining.engines.logs.writing import log_table
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--cases", type=int, default=100, metavar="N", help="How many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="The same seed gives the same log")
    add_out_option(parser)


def run(args: argparse.Namespace) -> None:
    pathway = load_pathway(args.model)
    for problem in check_soundness(pathway).problems:
        note(f"Only patients who reach the end are written. {problem}")
    write_table(log_table(simulate(pathway, args.cases, args.seed)), args.out)
