"""`careweb patterns`: finds treatment sequences that precede an outcome, in claims or in a log."""

import os

from careweb.commands.output import write_bytes

# polars' allocator keeps freed pages for a second, which is the whole of this command. Read when it loads.
# Not only as a default: a parent process that imported polars has already set it, to keep memory.
os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:0,muzzy_decay_ms:0"

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from careweb.commands import claims_tables, log_patterns
from careweb.commands.claims_input import exports_in, load_claims
from careweb.commands.log_input import read_options, refusals_about
from careweb.commands.options import add_options, flag_of, parameters_from
from careweb.commands.output import add_out_option, note, write_table
from careweb.errors import Refusal
from mining.engines.logs.readers.formats.delimited import to_utf8
from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.asp.bundle import bundle_files, zipped
from mining.engines.patterns.asp.rules import read_rules
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.files.roles import ROLES
from mining.engines.patterns.mining_input import MiningInput
from mining.engines.patterns.parameters import (
    MAX_RULES_LENGTH,
    ROUTES,
    RULES_TOO_LONG,
    ClaimsQuery,
    LogQuery,
    Query,
)
from mining.engines.words import counted

if TYPE_CHECKING:
    from mining.engines.patterns.study import MiningResult

_MAX_RULES_FILE_BYTES = 4 * MAX_RULES_LENGTH
_SHARED = Query.model_fields.keys()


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
            default=[],
            metavar="FILE",
            help=role.explanation,
        )
    files.add_argument("--log", type=Path, metavar="LOG", help="An event log, whose activities are the items")
    files.add_argument("--rules", dest="rules_file", type=Path, metavar="FILE", help="Your own ASP rules")
    files.add_argument("--bundle", type=Path, metavar="ZIP", help="Also write the study as ASP, for clingo")
    add_out_option(parser)
    add_options(parser.add_argument_group("patterns"), Query, leave_out=["rules"])
    claims = parser.add_argument_group("for claims")
    add_options(claims, ClaimsQuery, leave_out=[*_SHARED, "placebo"])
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
    claims_tables.add_table_options(claims)
    log_patterns.add_log_study_options(parser)


def run(args: argparse.Namespace) -> None:
    _check_the_choice_of_input(args)
    mining_input = log_patterns.read_input(args, _rules(args)) if args.log else _claims_input(args)
    # Only now, so that numba and scipy add nothing to the memory that reading takes.
    from mining.engines.patterns.study import find_patterns
    from mining.engines.patterns.table import pattern_table, windows_table

    with refusals_about(args.rules_file):
        findings = find_patterns(mining_input)
        placebo = None
        if isinstance(mining_input, ClaimsInput) and args.placebo and mining_input.query.compares:
            placebo = find_patterns(ClaimsInput(mining_input.claims, mining_input.query, placebo=True))
    table = log_patterns.table_of(findings, args) if args.log else pattern_table(findings, placebo)
    write_table(table, args.out)
    if args.sensitivity:
        write_table(windows_table(findings), args.sensitivity)
    if args.bundle:
        write_bytes(zipped(bundle_files(mining_input, findings.rules, findings.sequences)), args.bundle)
    for line in _summary_lines(findings):
        note(line)
    claims_tables.write_tables(findings, args)
    for line in _summary_lines(placebo) if placebo else ():
        note(f"Placebo run. {line}")


def _check_the_choice_of_input(args: argparse.Namespace) -> None:
    given = {name for name, value in vars(args).items() if value}
    for_claims = {"sensitivity", *claims_tables.OPTIONS, *ROLES, *ClaimsQuery.model_fields} - _SHARED
    for_logs = {*log_patterns.OPTIONS, *LogQuery.model_fields} - _SHARED
    if stray := given & (for_claims if args.log else for_logs):
        flag = flag_of(min(stray))
        raise Refusal(f"{flag} is for {'claims, not for --log' if args.log else 'an event log. Give --log'}.")
    if args.log and args.export:
        raise Refusal("Give an OMOP or FHIR export as claims, or --log, but not both.")
    needed = ("outcome",) if exports_in(args) else ("deliveries", "diagnoses", "outcome")
    if not args.log and (missing := [name for name in needed if name not in given]):
        raise Refusal(f"Give {' and '.join(f'--{name}' for name in missing)}, or an event log with --log.")


def _rules(args: argparse.Namespace) -> str:
    if not args.rules_file:
        return ""
    with refusals_about(args.rules_file), args.rules_file.open("rb") as file:
        data = file.read(_MAX_RULES_FILE_BYTES + 1)
        if len(data) > _MAX_RULES_FILE_BYTES:
            raise Refusal(RULES_TOO_LONG)
        # As a log's text is read, so that an activity with an accent has the same name in both.
        text, notes = to_utf8(data, read_options(args).encoding)
    for message in notes:
        note(f"{args.rules_file}: {message}")
    return text.decode()


def _claims_input(args: argparse.Namespace) -> MiningInput:
    query = parameters_from(args, ClaimsQuery, rules=_rules(args))
    with refusals_about(args.rules_file):  # Before the wait for large files.
        threshold = read_rules(query.rules, Predicates.of_claims(query.compares)).constants.get("th", "")
    if threshold.isdecimal() and "min_support" not in args:
        query = parameters_from(args, ClaimsQuery, rules=query.rules, min_support=threshold)
    claims = load_claims(args)
    try:
        return ClaimsInput(claims, query)
    except InvalidParameter as error:
        raise Refusal(f"{flag_of(error.field)}: {error}") from error


def _summary_lines(findings: "MiningResult") -> Iterator[str]:
    yield (
        "; ".join(f"{criterion}: {remaining:,}" for criterion, remaining in findings.mining_input.attrition)
        + "."
    )
    tested = f", {len(findings.family):,} tested" if findings.mining_input.query.compares else ""
    yield (
        f"{counted(len(findings.patterns), 'pattern')} kept{tested}; {findings.frequent:,} plain frequent. "
        f"Route: {findings.route} ({ROUTES[findings.route][0].lower()}{ROUTES[findings.route][1:]})."
    )
    yield from findings.assessment.lines if findings.assessment else ()
    yield from findings.notes
    if findings.cut_short:
        yield f"INCOMPLETE: {findings.cut_short}"
