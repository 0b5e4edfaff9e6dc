"""`careweb detect`: writes a score, a flag and a reason for each case."""

import argparse
from pathlib import Path

import polars as pl

from careweb.commands.log_input import add_log_options, load_log
from careweb.commands.options import add_options, parameters_from
from careweb.commands.output import add_out_option, note, write_table
from careweb.errors import Refusal
from mining.engines.anomaly.detection import detect
from mining.engines.anomaly.parameters import PAPER_THETA, AnomalyParameters
from mining.engines.words import part_of_whole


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
    add_out_option(parser)
    add_options(parser, AnomalyParameters, leave_out=["compare"])
    add_log_options(parser)


def run(args: argparse.Namespace) -> None:
    parameters = _parameters(args)
    log = load_log(args.log, args)
    train = load_log(args.train, args) if args.train else None
    findings = detect(log, parameters, train)
    columns = {
        "case": log.case_ids,
        "score": findings.score,
        "flagged": findings.flagged.astype(int),
        "reason": [reason or None for reason in findings.reasons],
    }
    write_table(pl.DataFrame(columns, schema_overrides={"reason": pl.String}), args.out)
    note(f"Flagged {part_of_whole(int(findings.flagged.sum()), log.case_count)}: {findings.rule}.")


def _parameters(args: argparse.Namespace) -> AnomalyParameters:
    parameters = parameters_from(args, AnomalyParameters)
    thresholds = [f"--{name}" for name in ("theta", "share", "cases") if name in args]
    if len(thresholds) > 1:
        raise Refusal(f"{' and '.join(thresholds)} each say how many cases to flag. Give one of them.")
    if parameters.method != "context":
        return parameters if thresholds else parameters_from(args, AnomalyParameters, theta=PAPER_THETA)
    if "theta" in args:
        raise Refusal("--theta is for the similarity methods. Add --method paper, or use --share or --cases.")
    if unused := [f"--{name}" for name in ("k", "resolution") if name in args]:
        note(f"Not used, as only --method paper and edit have a use for it: {', '.join(unused)}.")
    return parameters
