"""`careweb indicator`: charts a quality indicator by period."""

import argparse
import re
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from careweb.commands.log_input import add_log_options, load_log, refusals_about
from careweb.commands.output import add_out_option, note, write_table
from careweb.errors import Refusal
from mining.engines import words
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.indicators.factors import Known
from mining.engines.indicators.measures import Status, unit_of
from mining.engines.indicators.periods import By, period_code
from mining.engines.indicators.reading import Reading, read_chart
from mining.engines.indicators.series import series_of
from mining.engines.indicators.statuses import statuses_in_words
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.quality import check_quality, last_activities
from mining.engines.logs.summary import distinct_activities, summarise

_LIMIT = re.compile(
    r"(\d+(?:[.,]\d+)?) *(?:(?P<minutes>m|mins?|minutes?)|(?P<hours>h|hours?)|(?P<days>d|days?))"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", type=Path, metavar="LOG")
    parser.add_argument("--after", action="append", metavar="A", help="The activity that starts the clock")
    parser.add_argument(
        "--activity", action="append", dest="then", metavar="B", help="The one that should follow"
    )
    parser.add_argument(
        "--within", metavar="TIME", help="The limit: 90min, 1h or 28d. With none, the median time"
    )
    parser.add_argument(
        "--definition", type=Path, metavar="FILE", help="Any indicator, as JSON, in their place"
    )
    parser.add_argument("--by", choices=get_args(By), help="The period of each point (default: month)")
    parser.add_argument("--better", choices=["higher", "lower"], help="By default, higher only for a share")
    parser.add_argument("--target", help="A fraction for a share, and hours for a time")
    parser.add_argument(
        "--change", action="append", dest="changes", metavar="DATE", help="A change in practice"
    )
    parser.add_argument(
        "--drivers", action="store_true", help="Write the factors associated with misses instead"
    )
    add_out_option(parser)
    add_log_options(parser, activity_flag="--activity-column")


def run(args: argparse.Namespace) -> None:
    indicator = _indicator(args)
    log = load_log(args.log, args, event_attributes=bool(args.definition) or args.drivers)
    _check_names(indicator, log)
    flaws = None
    if args.definition:  # Only a definition can ask about them.
        flaws = check_quality(log, distinct_activities(log), last_activities(log), {}).flaws
    evaluation = indicator.evaluate(cases := LogCases(log, log.timezone, flaws))
    if args.drivers:
        _write_drivers(indicator, evaluation, cases, log, args)
        return
    reading = read_chart(indicator, series_of(evaluation, indicator.measure.scale, indicator.by))
    write_table(_table(indicator, reading), args.out)
    note(f"{indicator.measure.describe(Visibility())}.")
    counts = np.bincount(evaluation.measured.status, minlength=len(Status)).tolist()
    for row in statuses_in_words(indicator, counts):
        note(f"  {row.title}: {row.patients:,} ({row.effect})")
    note(f"{reading.sentence} {reading.on_target}".strip())


def _indicator(args: argparse.Namespace) -> Indicator:
    given = {name: value for name in ("by", "better", "target", "changes") if (value := getattr(args, name))}
    if not args.definition:
        return Indicator.checked({"measure": _measure(args)} | given)
    if args.after or args.then or args.within:
        raise Refusal("Give either --definition, or --after and --activity.")
    with refusals_about(args.definition):
        return Indicator.checked(dict(Indicator.from_json(args.definition.read_bytes())) | given)


def _measure(args: argparse.Namespace) -> dict[str, Any]:
    if not (args.after and args.then):
        raise Refusal("Name the two activities with --after and --activity, or give --definition FILE.")
    pair = {"after": {"activities": args.after}, "then": {"activities": args.then}}
    if args.within is None:
        return {"kind": "time"} | pair
    if not (limit := _LIMIT.fullmatch(args.within.strip().lower())):
        raise Refusal(f"--within: {words.quoted(args.within)} is not a time such as 90min, 1h or 28d.")
    return {"kind": "in_time", "within": limit[1].replace(",", "."), "unit": limit.lastgroup} | pair


def _check_names(indicator: Indicator, log: EventLog) -> None:
    if missing := sorted(indicator.named_activities.difference(log.activity.names)):
        raise Refusal(f"The log has no {words.listed(missing)}. It has {words.listed(log.activity.names)}.")
    if missing := sorted(indicator.reveals.attributes - {*log.case_attributes, *log.event_attributes}):
        raise Refusal(f"The log has no attribute {words.listed(missing)}.")


def _write_drivers(
    indicator: Indicator, evaluation: Evaluation, cases: LogCases, log: EventLog, args: argparse.Namespace
) -> None:
    from mining.engines.indicators.drivers import find_drivers  # It loads scipy, which a chart does without.

    activities = [name for name, _, _ in summarise(log).activities]
    known = Known(activities, list(log.case_attributes), list(log.event_attributes))
    found = find_drivers(indicator, evaluation, cases, known)
    rows = []
    for it in found.tested:
        best, *_, worst = sorted(it.levels, key=lambda level: level.misses / level.patients)
        name = (it.factor.kind == "resource" and args.resource_column) or it.factor.name
        rows.append((name, it.p_adjusted, it.factor.kind, it.p_alone, *worst[:3], *best[:3]))
    ends = [f"{end}_{column}" for end in ("worst", "best") for column in ("level", "patients", "misses")]
    write_table(
        pl.DataFrame(rows, ["factor", "p_adjusted", "kind", "p_alone", *ends], orient="row"), args.out
    )
    note(f"Misses: {words.part_of_whole(int(found.is_miss.sum()), len(found.rows))} cases.")
    if found.hindsight:
        note(f"Left out, since they seem to be filled in afterwards: {words.listed(found.hindsight)}.")


def _table(indicator: Indicator, reading: Reading) -> pl.DataFrame:
    points, unit, has_sum = reading.points, unit_of(indicator.measure), indicator.measure.scale != "time"
    figures = {"value": [it.period.value for it in points]}
    figures |= {name: [getattr(it, name) for it in points] for name in ("centre", "lower", "upper")}
    return pl.DataFrame(
        [
            pl.Series("period", [period_code(it.period.first_day, indicator.by) for it in points], pl.String),
            pl.Series(
                "numerator", [round(it.period.numerator) if has_sum else None for it in points], pl.Int64
            ),
            pl.Series("denominator", [it.period.denominator for it in points], pl.Int64),
            *((pl.Series(name, values, pl.Float64) / unit).round(6) for name, values in figures.items()),
            pl.Series("signal", [it.signal or None for it in points], pl.String),
        ]
    )
