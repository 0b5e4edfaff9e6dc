"""`careweb detect`: writes a score, a priority, a flag and a reason for each case."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from careweb.commands.log_input import add_log_options, load_log, read_options, refusals_about
from careweb.commands.options import add_options, parameters_from
from careweb.commands.output import add_out_option, note, write_table
from careweb.errors import Refusal
from mining.engines.anomaly.detection import detect
from mining.engines.anomaly.parameters import PAPER_THETA, AnomalyParameters
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.options import TableOptions
from mining.engines.words import part_of_whole

if TYPE_CHECKING:
    from mining.engines.anomaly.priority.detector import Review


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"For the similarity methods, with none of --theta, --share and --cases, θ is {PAPER_THETA}."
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
    add_out_option(parser)
    add_options(parser, AnomalyParameters, leave_out=["compare"])
    add_log_options(parser)


def run(args: argparse.Namespace) -> None:
    parameters = _parameters(args)
    log = load_log(args.log, args)
    train = load_log(args.train, args) if args.train else None
    findings = detect(log, parameters, train, _review(log, args) if parameters.method == "context" else None)
    columns = {
        "case": log.case_ids,
        "score": findings.score,
        "flagged": findings.flagged.astype(int),
        "reason": [reason or None for reason in findings.reasons],
    }
    if findings.priority is not None and findings.category:
        columns |= {"priority": findings.priority, "category": [it or None for it in findings.category]}
    texts = dict.fromkeys(columns.keys() & {"reason", "category"}, pl.String)
    write_table(pl.DataFrame(columns, schema_overrides=texts), args.out)
    note(f"Flagged {part_of_whole(int(findings.flagged.sum()), log.case_count)}: {findings.rule}.")


def _review(log: EventLog, args: argparse.Namespace) -> "Review":
    from mining.engines.anomaly.priority.detector import Review
    from mining.engines.anomaly.priority.model import Stakes

    place, verdicts = {case: place for place, case in enumerate(log.case_ids)} if args.verdicts else {}, {}
    if args.verdicts:
        from mining.engines.anomaly.labels import read_verdicts

        with refusals_about(args.verdicts):
            verdicts = read_verdicts(
                args.verdicts, TableOptions(skip_bad_rows=read_options(args).skip_bad_rows), place
            )
    stakes = Stakes.of(args.activity_settings) if args.activities else Stakes()
    return Review(stakes, {place[case]: it for case, it in verdicts.items()})


def _parameters(args: argparse.Namespace) -> AnomalyParameters:
    parameters = parameters_from(args, AnomalyParameters)
    thresholds = [f"--{name}" for name in ("theta", "share", "cases") if name in args]
    if len(thresholds) > 1:
        raise Refusal(f"{' and '.join(thresholds)} each say how many cases to flag. Give one of them.")
    if parameters.method != "context":
        if args.verdicts or ("rank_by" in args and parameters.rank_by == "priority"):
            raise Refusal(
                "Only the default method has a priority, and learns from verdicts. Leave out --method."
            )
        return parameters if thresholds else parameters_from(args, AnomalyParameters, theta=PAPER_THETA)
    if "theta" in args:
        raise Refusal("--theta is for the similarity methods. Add --method paper, or use --share or --cases.")
    if unused := [f"--{name}" for name in ("k", "resolution") if name in args]:
        note(f"Not used, as only --method paper and edit have a use for it: {', '.join(unused)}.")
    return parameters
