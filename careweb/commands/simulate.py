"""`careweb simulate`: generates a synthetic log from a pathway."""

import argparse
import sys
from pathlib import Path

from careweb.analyses.messages import note
from careweb.analyses.outputs import write_table
from careweb.analyses.pathways import model_of
from careweb.commands.output import add_out_option
from careweb.commands.pathway_input import MODEL_HELP
from mining.engines.logs.writing import log_table
from mining.engines.pathways.simulation import simulate
from mining.engines.pathways.soundness import check_soundness


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("--cases", type=int, default=100, metavar="N", help="How many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="The same seed gives the same log")
    add_out_option(parser)


def run(args: argparse.Namespace) -> None:
    pathway = model_of(args.model)
    for problem in check_soundness(pathway).problems:
        note(f"Only patients who reach the end are written. {problem}")
    write_table(log_table(simulate(pathway, args.cases, args.seed)), args.out or sys.stdout.buffer)
