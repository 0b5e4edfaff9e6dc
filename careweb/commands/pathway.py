"""`careweb pathway`: infers the pathway that a log follows."""

import argparse
from pathlib import Path

from careweb.analyses.discovery import AUTOMATIC, DETAILS, infer_and_write
from careweb.commands.log_input import add_log_options
from careweb.commands.options import add_options, keywords
from mining.engines.pathways.discovery.inference import PathwayParameters
from mining.engines.pathways.discovery.simplification import FULL_DETAIL
from mining.engines.pathways.drawing.heat import MEASURES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", required=True, help="Ends in .json, .svg, .pnml or .bpmn"
    )
    parser.add_argument(
        "--detail",
        choices=DETAILS,
        help=f"{AUTOMATIC} is the pathway without its noise. Levels go from 1, the main route, to "
        f"{FULL_DETAIL}, which every case fits (default: {FULL_DETAIL}; for .svg, as a study opens)",
    )
    parser.add_argument("--heat", choices=MEASURES, default="patients", help="The figures on an .svg")
    add_options(parser, PathwayParameters)
    add_log_options(parser)


def run(args: argparse.Namespace) -> None:
    infer_and_write(args.log, keywords(args))
