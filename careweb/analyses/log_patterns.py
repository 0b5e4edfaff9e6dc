"""The part of `patterns` that is for an event log."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from careweb.analyses.calls import Options, parameters_from, several, texts
from careweb.analyses.frames import is_frame
from careweb.analyses.logs import load_log, read_options
from careweb.analyses.messages import note, option
from careweb.analyses.outputs import as_path
from careweb.analyses.sources import file_of, refusals_about
from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.formats.delimited import to_utf8
from mining.engines.patterns.files.case_lists import read_case_list
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.words import counted, listed

if TYPE_CHECKING:  # They are imported where they are used, so that a study of claims loads none of them.
    from mining.engines.patterns.mining_input import MiningInput
    from mining.engines.patterns.on_logs.groups import Group
    from mining.engines.patterns.study import MiningResult

_MAX_CRITERIA_BYTES = 1_000_000


def read_input(options: Options, rules: str) -> "MiningInput":
    from mining.engines.patterns.event_log_input import EventLogInput

    first, *others = texts(options.get("outcome_activity")) or [""]
    given = [name for name in ("group", "group_criteria") if name in options]
    if len(given) > 1:
        raise Refusal(f"Give {option('group')} or {option('group_criteria')}, but not both.")
    task = {"task": "emerging"} if given or first or "group_attribute" in options else {}
    query = parameters_from(
        {**task, **options}, LogQuery, rules=rules, outcome_activity=first, other_outcomes=others
    )
    if given and query.task != "emerging":
        raise Refusal(f"{option(given[0])} is for {option('task', 'emerging')}.")
    loaded = load_log(options["log"], options, event_attributes="group_criteria" in options)
    group = (_listed if "group" in options else _meeting)(loaded.log, options) if given else None
    return EventLogInput(loaded.log, query, group, loaded.settings)


def _listed(log: EventLog, options: Options) -> "Group":
    from mining.engines.patterns.on_logs.groups import Group

    source = options["group"]
    if not (isinstance(source, str | PathLike) or is_frame(source)):
        source = pl.DataFrame({"case": texts(source)}, {"case": pl.String})
    with refusals_about(file := file_of(source, "group")):
        cases = read_case_list(file, read_options(options))
        if missing := sorted(cases - set(log.case_ids)):
            raise Refusal(f"These cases are not in the log: {listed(missing, 5)}.")
    return Group(np.array([case in cases for case in log.case_ids], np.bool_))


def _meeting(log: EventLog, options: Options) -> "Group":
    from mining.engines.criteria.cases import LogCases
    from mining.engines.criteria.cohorts import Definition
    from mining.engines.patterns.on_logs.groups import Group, spelled

    source = options["group_criteria"]
    path = None if isinstance(source, list | tuple | Mapping) else as_path(source, "group_criteria")
    with refusals_about(path or option("group_criteria")):
        criteria = _json_in(path, read_options(options).encoding) if path else source
        definition = Definition.checked({"criteria": several(criteria) if criteria is not None else [None]})
        names = {it: spelled(log.activity.names, it, "activity", "") for it in sorted(definition.activities)}
        return Group.meeting(definition.following(names).all_criteria, LogCases(log, log.timezone))


def _json_in(path: Path, encoding: str | None) -> object:
    with path.open("rb") as file:
        text = to_utf8(file.read(_MAX_CRITERIA_BYTES), encoding)[0]
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"This is not JSON of up to {_MAX_CRITERIA_BYTES:,} bytes: {error}.") from error


def pattern_table(result: "MiningResult", options: Options) -> pl.DataFrame:
    """Return the table of patterns, and name its findings in notes."""
    from mining.engines.patterns.log_findings import log_findings

    found = log_findings(result)
    table = found.table()
    findings = table[found.leading].filter(finding=1)
    if result.mining_input.in_group is not None:
        cut = ", each cut at the group’s defining event or a like time" * result.mining_input.is_cut
        note("In the group: {:,}; in the rest: {:,}{}.".format(*result.mining_input.sides, cut))
    if result.mining_input.query.task != "rare":
        note(counted(len(findings), "finding") + (":" if len(findings) else "."))
    for pattern in findings["pattern"]:
        note(f"  {pattern}")
    return findings if options.get("findings") else table
