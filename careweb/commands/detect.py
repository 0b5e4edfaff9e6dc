"""`careweb detect`: writes a score, a priority, a flag and a reason for each case."""

import argparse
from pathlib import Path

from careweb.analyses.anomalies import detect
from careweb.commands.log_input import add_log_options
from careweb.commands.options import add_options, keywords
from careweb.commands.output import add_out_option
from mining.engines.anomaly.parameters import DEFAULT_SHARE, PAPER_THETA, AnomalyParameters


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"With none of --share, --cases, --strong and --theta, the share is {DEFAULT_SHARE}, "
        f"and for the similarity methods θ is {PAPER_THETA}."
    )
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument(
        "--train",
        type=Path,
        metavar="LOG",
        help="Learn what is normal from this log, not by cross-validation",
    )
    parser.add_argument(
        "--verdicts",
        type=Path,
        metavar="FILE",
        help="Learn from a table of case and verdict which deviations matter",
    )
    parser.add_argument(
        "--strong",
        action="store_true",
        help="Flag the cases with a strong deviation in care, as the site does",
    )
    parser.add_argument(
        "--sweep", action="store_true", help="Write instead what the similarity methods flag at each k and θ"
    )
    parser.add_argument(
        "--labels", type=Path, metavar="FILE", help="For --sweep: add the agreement with case,anomalous"
    )
    add_out_option(parser)
    add_options(parser, AnomalyParameters, leave_out=["compare"])
    add_log_options(parser)


def run(args: argparse.Namespace) -> None:
    detect(**keywords(args))
