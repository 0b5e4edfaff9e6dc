"""The part of `careweb patterns` that is for an event log."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from careweb.commands.log_input import add_log_options, load_log, read_options, refusals_about
from careweb.commands.options import add_options, parameters_from
from careweb.commands.output import note
from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.formats.delimited import to_utf8
from mining.engines.patterns.files.case_lists import read_case_list
from mining.engines.patterns.parameters import LogQuery, Query
from mining.engines.words import counted, listed

if TYPE_CHECKING:  # They are imported where they are used, so that a study of claims loads none of them.
    from mining.engines.patterns.mining_input import MiningInput
    from mining.engines.patterns.on_logs.groups import Group
    from mining.engines.patterns.study import MiningResult

OPTIONS = ("group", "group_criteria", "findings", "outcomes")
_MAX_CRITERIA_BYTES = 1_000_000


def add_log_study_options(parser: argparse.ArgumentParser) -> None:
    logs = parser.add_argument_group("for a log", "The task is frequent, and the length 3, unless given.")
    add_options(logs, LogQuery, leave_out=[*Query.model_fields, "outcome_activity", "other_outcomes"])
    logs.add_argument(
        "--outcome-activity",
        dest="outcomes",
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


def read_input(args: argparse.Namespace, rules: str) -> "MiningInput":
    from mining.engines.patterns.event_log_input import EventLogInput

    first, *others = args.outcomes or [""]
    file = args.group or args.group_criteria
    task = {"task": "emerging"} if "task" not in args and (file or first or "group_attribute" in args) else {}
    query = parameters_from(
        args, LogQuery, rules=rules, outcome_activity=first, other_outcomes=others, **task
    )
    if file and query.task != "emerging":
        raise Refusal(f"{'--group' if args.group else '--group-criteria'} is for --task emerging.")
    log = load_log(args.log, args, event_attributes=bool(args.group_criteria))
    with refusals_about(file):
        group = _group(log, args) if file else None
    return EventLogInput(log, query, group, getattr(args, "activity_settings", None))


def _group(log: EventLog, args: argparse.Namespace) -> "Group":
    from mining.engines.criteria.cases import LogCases
    from mining.engines.criteria.cohorts import Definition
    from mining.engines.patterns.on_logs.groups import Group, spelled

    if args.group:
        cases = read_case_list(args.group, read_options(args))
        if missing := sorted(cases - set(log.case_ids)):
            raise Refusal(f"These cases are not in the log: {listed(missing, 5)}.")
        return Group(np.array([case in cases for case in log.case_ids], np.bool_))
    with args.group_criteria.open("rb") as file:
        text = to_utf8(file.read(_MAX_CRITERIA_BYTES), read_options(args).encoding)[0]
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"This is not JSON of up to {_MAX_CRITERIA_BYTES:,} bytes: {error}.") from error
    definition = Definition.checked({"criteria": given if isinstance(given, list) else [given]})
    names = {it: spelled(log.activity.names, it, "activity", "") for it in sorted(definition.activities)}
    return Group.meeting(definition.following(names).all_criteria, LogCases(log, log.timezone))


def table_of(result: "MiningResult", args: argparse.Namespace) -> pl.DataFrame:
    """Return the table to write, and name its findings on standard error."""
    from mining.engines.patterns.log_findings import log_findings

    found = log_findings(result)
    table = found.table()
    findings = table[found.leading].filter(finding=1)
    if result.mining_input.in_group is not None:
        cut = ", each cut at the group’s defining event or a like time" * bool(
            result.mining_input.matched_sets
        )
        note("In the group: {:,}; in the rest: {:,}{}.".format(*result.mining_input.sides, cut))
    if result.mining_input.query.task != "rare":
        note(counted(len(findings), "finding") + (":" if len(findings) else "."))
    for pattern in findings["pattern"]:
        note(f"  {pattern}")
    return findings if args.findings else table
