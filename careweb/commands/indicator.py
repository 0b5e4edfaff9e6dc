"""`careweb indicator`: charts a quality indicator by period."""

import argparse
from pathlib import Path
from typing import get_args

from careweb.analyses.indicators import indicator
from careweb.commands.log_input import add_log_options
from careweb.commands.options import keywords
from careweb.commands.output import add_out_option
from mining.engines.indicators.periods import By


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument("--after", action="append", metavar="A", help="The activity that starts the clock")
    parser.add_argument("--activity", action="append", metavar="B", help="The one that should follow")
    parser.add_argument(
        "--within", metavar="TIME", help="The limit: 90min, 1h or 28d. With none, the median time"
    )
    parser.add_argument(
        "--definition", type=Path, metavar="FILE", help="Any indicator, as JSON, in their place"
    )
    parser.add_argument("--by", choices=get_args(By), help="The period of each point (default: month)")
    parser.add_argument("--better", choices=["higher", "lower"], help="By default, higher only for a share")
    parser.add_argument("--target", help="A fraction for a share, and hours for a time")
    parser.add_argument("--change", action="append", metavar="DATE", help="A change in practice")
    parser.add_argument(
        "--drivers", action="store_true", help="Write the factors associated with misses instead"
    )
    add_out_option(parser)
    add_log_options(parser, activity_option="activity_column")


def run(args: argparse.Namespace) -> None:
    indicator(**keywords(args))
