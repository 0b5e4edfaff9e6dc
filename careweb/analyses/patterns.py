"""`patterns`: treatment sequences that precede an outcome, in claims or in a log."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Unpack, overload

import polars as pl

from careweb.analyses import claims_tables, log_patterns
from careweb.analyses.calls import Options, analysis, parameters_from
from careweb.analyses.claims import ClaimsFiles, load_claims
from careweb.analyses.frames import to_pandas
from careweb.analyses.keywords import (
    ClaimsKeywords,
    LogPatternKeywords,
    PandasTables,
    PatternKeywords,
    PolarsTables,
    Tables,
)
from careweb.analyses.logs import read_options
from careweb.analyses.messages import note, option, warn
from careweb.analyses.outputs import as_path, write_bytes, write_table
from careweb.analyses.sources import holds_pandas, refusals_about
from careweb.errors import Refusal
from mining.engines.logs.readers.formats.delimited import to_utf8
from mining.engines.patterns.asp.bundle import bundle_files, zipped
from mining.engines.patterns.asp.rules import read_rules
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.mining_input import MiningInput
from mining.engines.patterns.parameters import MAX_RULES_LENGTH, ROUTES, RULES_TOO_LONG
from mining.engines.words import counted

if TYPE_CHECKING:
    import pandas as pd

    from mining.engines.patterns.study import MiningResult

_MAX_RULES_FILE_BYTES = 4 * MAX_RULES_LENGTH


@overload
def patterns(
    data: PolarsTables | None = None,
    /,
    *,
    log: PolarsTables | None = None,
    deliveries: PolarsTables | None = None,
    **options: Unpack[PatternKeywords],
) -> pl.DataFrame: ...
@overload
def patterns(
    data: PandasTables | None = None,
    /,
    *,
    log: PandasTables | None = None,
    deliveries: PandasTables | None = None,
    **options: Unpack[PatternKeywords],
) -> pd.DataFrame: ...
@analysis(PatternKeywords)
def patterns(
    data: Tables | None = None,
    /,
    *,
    log: Tables | None = None,
    deliveries: Tables | None = None,
    **options: Unpack[PatternKeywords],
) -> pl.DataFrame | pd.DataFrame:
    """Find sequences of care that are common, that set a group apart, or that precede an outcome.

    For an event `log`, the default is the frequent patterns; `outcome_activity` or `group` finds those that
    set some cases apart. For claims, give `deliveries`, `diagnoses` and the `outcome` codes, and `drugs` if
    you have that table. The first argument is a log, or with `outcome` an OMOP or FHIR export.
    """
    tables = {"log": log, "deliveries": deliveries}
    given = {**options, **{name: it for name, it in tables.items() if it is not None}}
    if data is not None:
        if (name := "export" if "outcome" in given else "log") in given:
            raise Refusal(f"Give the first argument or {option(name)}, but not both.")
        given[name] = data
    table = _study(given)
    return to_pandas(table) if any(map(holds_pandas, (data, log, deliveries))) else table


def _study(options: Options) -> pl.DataFrame:
    is_log = "log" in options
    _check_the_choice_of_input(options)
    rules_file = as_path(options["rules"], "rules") if "rules" in options else None
    rules = _rules(rules_file, options) if rules_file else ""
    mining_input = (
        log_patterns.read_input(options, rules) if is_log else _claims_input(options, rules, rules_file)
    )
    # Only now, so that numba and scipy add nothing to the memory that reading takes.
    from mining.engines.patterns.study import find_patterns
    from mining.engines.patterns.table import pattern_table, windows_table

    with refusals_about(rules_file):
        findings = find_patterns(mining_input)
        placebo = None
        if isinstance(mining_input, ClaimsInput) and options.get("placebo") and mining_input.query.compares:
            placebo = find_patterns(ClaimsInput(mining_input.claims, mining_input.query, placebo=True))
    table = (
        log_patterns.pattern_table(findings, options)
        if is_log
        else pattern_table(findings, placebo, with_labels=True)
    )
    table = table.with_columns(pl.col("^(finding|rests_on_last_days)$").cast(pl.Boolean))
    write_table(table, options.get("out"))
    if "sensitivity" in options:
        write_table(windows_table(findings), options["sensitivity"])
    if "bundle" in options:
        files = bundle_files(mining_input, findings.rules, findings.sequences)
        write_bytes(zipped(files), options["bundle"])
    _report(findings)
    claims_tables.write_tables(findings, options)
    if placebo:
        _report(placebo, "Placebo run. ")
    return table


def _check_the_choice_of_input(options: Options) -> None:
    given, log = {name for name, value in options.items() if value is not False}, option("log")
    if "log" not in given:
        if stray := given & LogPatternKeywords.__annotations__.keys():
            raise Refusal(f"{option(min(stray))} is for an event log. Give {log}.")
    elif stray := given & {"deliveries", *ClaimsKeywords.__annotations__} - {"export"}:
        raise Refusal(f"{option(min(stray))} is for claims, not for {log}.")
    elif "export" in given:
        raise Refusal(f"Give an OMOP or FHIR export as claims, or {log}, but not both.")


def _rules(path: Path, options: Options) -> str:
    with refusals_about(path), path.open("rb") as file:
        data = file.read(_MAX_RULES_FILE_BYTES + 1)
        if len(data) > _MAX_RULES_FILE_BYTES:
            raise Refusal(RULES_TOO_LONG)
        # As a log's text is read, so that an activity with an accent has the same name in both.
        text, notes = to_utf8(data, read_options(options).encoding)
    for message in notes:
        warn(f"{path}: {message}")
    return text.decode()


def _claims_input(options: Options, rules: str, rules_file: Path | None) -> MiningInput:
    files = ClaimsFiles.of(options)
    needed = ("outcome",) if files.exports else ("deliveries", "diagnoses", "outcome")
    if missing := [option(name) for name in needed if name not in options]:
        raise Refusal(f"Give {' and '.join(missing)}, or an event log with {option('log')}.")
    options = {"placebo": False, **options}
    query = parameters_from(options, ClaimsQuery, rules=rules)
    with refusals_about(rules_file):  # Before the wait for large files.
        threshold = read_rules(query.rules, Predicates.of_claims(query.compares)).constants.get("th", "")
    if threshold.isdecimal() and "min_support" not in options:
        query = parameters_from(options, ClaimsQuery, rules=rules, min_support=threshold)
    return ClaimsInput(load_claims(files), query)


def _report(findings: MiningResult, heading: str = "") -> None:
    attrition = "; ".join(
        f"{criterion}: {remaining:,}" for criterion, remaining in findings.mining_input.attrition
    )
    tested = f", {len(findings.family):,} tested" if findings.mining_input.query.compares else ""
    route = ROUTES[findings.route]
    if len(findings.patterns) or heading:
        note(f"{heading}{attrition}.")
    else:
        warn(f"No pattern was found. {attrition}.")
    note(
        f"{heading}{counted(len(findings.patterns), 'pattern')} kept{tested}; "
        f"{findings.frequent:,} plain frequent. Route: {findings.route} ({route[0].lower()}{route[1:]})."
    )
    for line in findings.assessment.lines if findings.assessment else ():
        note(heading + line)
    for line in findings.notes:
        warn(heading + line)
    if findings.cut_short:
        warn(f"{heading}INCOMPLETE: {findings.cut_short}")
