"""`careweb conform`: checks a log's cases against a pathway."""

import argparse
from pathlib import Path

from careweb.analyses.conformance import conform
from careweb.commands.log_input import add_log_options
from careweb.commands.options import keywords
from careweb.commands.output import add_out_option
from careweb.commands.pathway_input import MODEL_HELP, add_match_option
from mining.engines.pathways.conformance.alignment import EFFORT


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


def run(args: argparse.Namespace) -> None:
    conform(**keywords(args))
