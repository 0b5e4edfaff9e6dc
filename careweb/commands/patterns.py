"""`careweb patterns`: finds treatment sequences that precede an outcome, in claims or in a log."""

import argparse
from pathlib import Path

from careweb.analyses.patterns import patterns
from careweb.commands.log_input import add_log_options
from careweb.commands.options import add_options, keywords
from careweb.commands.output import add_out_option
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.files.roles import ROLES
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.parameters import Query

_TABLES = {
    "baseline": "Also write Table 1, which describes the cases",
    "checks": "Also write the findings' estimates in subgroups, and before the negative controls",
}


def configure(parser: argparse.ArgumentParser) -> None:
    files = parser.add_argument_group("files", "Give claims, or --log. An option for claims may be repeated.")
    files.add_argument(
        "export",
        type=Path,
        nargs="*",
        metavar="EXPORT",
        help="OMOP or FHIR as claims: a folder, zip or files",
    )
    for name, role in ROLES.items():
        files.add_argument(
            f"--{name}",
            type=Path,
            nargs="+",
            action="extend",
            metavar="FILE",
            help=role.explanation,
        )
    files.add_argument("--log", type=Path, metavar="LOG", help="An event log, whose activities are the items")
    files.add_argument("--rules", type=Path, metavar="FILE", help="Your own ASP rules")
    files.add_argument("--bundle", type=Path, metavar="ZIP", help="Also write the study as ASP, for clingo")
    add_out_option(parser)
    add_options(parser.add_argument_group("patterns"), Query, leave_out=["rules"])
    claims = parser.add_argument_group("for claims")
    add_options(claims, ClaimsQuery, leave_out=[*Query.model_fields, "placebo"])
    next(option for option in claims._group_actions if option.dest == "outcome").required = False
    claims.add_argument(
        "--placebo", action="store_true", help="Add the columns of a run with an earlier index"
    )
    claims.add_argument(
        "--sensitivity",
        type=Path,
        metavar="FILE",
        help="Also write each finding's estimate by window and lag",
    )
    for name, explanation in _TABLES.items():
        claims.add_argument(f"--{name}", type=Path, metavar="FILE", help=explanation)
    _add_log_study_options(parser)


def run(args: argparse.Namespace) -> None:
    patterns(**keywords(args))


def _add_log_study_options(parser: argparse.ArgumentParser) -> None:
    logs = parser.add_argument_group("for a log", "The task is frequent, and the length 3, unless given.")
    add_options(logs, LogQuery, leave_out=[*Query.model_fields, "outcome_activity", "other_outcomes"])
    logs.add_argument(
        "--outcome-activity",
        action="append",
        metavar="ACTIVITY",
        help="Patterns are sought before it. Repeat it for several activities that count as one outcome",
    )
    group = logs.add_mutually_exclusive_group()
    group.add_argument(
        "--group", type=Path, metavar="FILE", help="For emerging: cases, or the output of detect"
    )
    group.add_argument(
        "--group-criteria",
        type=Path,
        metavar="FILE",
        help="For emerging: a JSON list of criteria for the group",
    )
    logs.add_argument("--findings", action="store_true", help="Write only the findings, the strongest first")
    add_log_options(parser)
