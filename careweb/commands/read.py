"""`careweb read LOG`: prints a log's events, as every analysis will see them."""

import argparse
from pathlib import Path

from careweb.analyses.logs import read_and_write
from careweb.commands.log_input import add_log_options
from careweb.commands.options import keywords
from careweb.commands.output import add_out_option


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log",
        type=Path,
        nargs="+",
        metavar="LOG",
        help="CSV, TSV, Excel, XES or Parquet, packed or not; or the files or folder of several tables",
    )
    add_out_option(parser)
    parser.add_argument("--all-columns", action="store_true", help="Add the resource and the attributes")
    parser.epilog = "The output is CSV, or XES when --out ends in .xes."
    add_log_options(parser)


def run(args: argparse.Namespace) -> None:
    read_and_write(args.log, keywords(args))
