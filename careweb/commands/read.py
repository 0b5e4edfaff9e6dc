"""`careweb read LOG`: prints a log's events, as every analysis will see them."""

import argparse
from pathlib import Path

from careweb.commands.log_input import add_log_options, load_log
from careweb.commands.output import add_out_option, write_table
from careweb.local.files import output_file
from mining.engines.logs.date_only import as_midnights
from mining.engines.logs.writing import log_table, xes_pieces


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
    as_xes = bool(args.out and args.out.suffix.lower() == ".xes")
    log = load_log(args.log, args, event_attributes=args.all_columns or as_xes)
    if log.has_dates_alone:
        log = as_midnights(log)
    if as_xes:
        with output_file(args.out) as file:
            file.writelines(xes_pieces(log))
    else:
        write_table(log_table(log, resource=args.all_columns, attributes=args.all_columns), args.out)
