"""`indicator`: a quality indicator by period, with its control limits."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np
import polars as pl

from careweb.analyses.calls import Options, analysis, several, texts
from careweb.analyses.keywords import IndicatorKeywords, PandasTables, PolarsTables, Tables
from careweb.analyses.logs import Loaded, load_log
from careweb.analyses.messages import note, option, warn
from careweb.analyses.outputs import as_path, write_table
from careweb.analyses.sources import refusals_about
from careweb.errors import Refusal
from mining.engines import words
from mining.engines.criteria.base import Visibility
from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.definition import Evaluation, Indicator
from mining.engines.indicators.factors import Known
from mining.engines.indicators.measures import Status, unit_of
from mining.engines.indicators.periods import period_code
from mining.engines.indicators.reading import Reading, read_chart
from mining.engines.indicators.series import series_of
from mining.engines.indicators.statuses import statuses_in_words
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.quality import check_quality, last_activities
from mining.engines.logs.summary import distinct_activities, summarise
from mining.engines.parameters import InvalidParameter

if TYPE_CHECKING:
    import pandas as pd

_LIMIT = re.compile(
    r"(\d+(?:[.,]\d+)?) *(?:(?P<minutes>m|mins?|minutes?)|(?P<hours>h|hours?)|(?P<days>d|days?))"
)


@overload
def indicator(log: PolarsTables, **options: Unpack[IndicatorKeywords]) -> pl.DataFrame: ...
@overload
def indicator(log: PandasTables, **options: Unpack[IndicatorKeywords]) -> pd.DataFrame: ...
@analysis(IndicatorKeywords)
def indicator(log: Tables, **options: Unpack[IndicatorKeywords]) -> pl.DataFrame | pd.DataFrame:
    """Return a chart: `period`, `numerator`, `denominator`, `value`, `centre`, `lower`, `upper`, `signal`.

    Of the cases with the activity `after`, it is the share with `activity` `within` a time such as "1h". With
    no `within` it is the median time, and `definition` gives any other indicator. `drivers` returns instead
    the factors associated with misses. The log is read as by `read`, with `activity_column` for `activity`.
    """
    chosen, is_defined = _indicator(options), "definition" in options
    with_attributes = is_defined or bool(options.get("drivers"))
    loaded = load_log(log, options, event_attributes=with_attributes, activity_option="activity_column")
    events, flaws = loaded.log, None
    _check_names(chosen, events)
    if is_defined:  # Only a definition can ask about them.
        flaws = check_quality(events, distinct_activities(events), last_activities(events), {}).flaws
    evaluation = chosen.evaluate(cases := LogCases(events, events.timezone, flaws))
    if options.get("drivers"):
        return loaded.result(_drivers(chosen, evaluation, cases, loaded, options))
    reading = read_chart(chosen, series_of(evaluation, chosen.measure.scale, chosen.by))
    write_table(table := _table(chosen, reading), options.get("out"))
    note(f"{chosen.measure.describe(Visibility())}.")
    counts = np.bincount(evaluation.measured.status, minlength=len(Status)).tolist()
    for row in statuses_in_words(chosen, counts):
        note(f"  {row.title}: {row.patients:,} ({row.effect})")
    note(f"{reading.sentence} {reading.on_target}".strip())
    return loaded.result(table)


def _indicator(options: Options) -> Indicator:
    given = {name: options[name] for name in ("by", "better", "target") if name in options}
    if changes := several(options.get("change")):
        given["changes"] = [date(it.year, it.month, it.day) if isinstance(it, date) else it for it in changes]
    if "definition" not in options:
        defined = {"measure": _measure(options)}
    elif options.keys() & {"after", "activity", "within"}:
        raise Refusal(f"Give either {option('definition')}, or {option('after')} and {option('activity')}.")
    else:
        defined = dict(_defined(options["definition"]))
    try:
        return Indicator.checked(defined | given)
    except InvalidParameter as error:
        name = {"changes": "change", "measure": ""}.get(error.field, error.field)
        raise InvalidParameter(name, str(error)) from error


def _defined(source: object) -> Indicator:
    if isinstance(source, Mapping):
        return Indicator.from_json(json.dumps(dict(source), default=str).encode())
    with refusals_about(path := as_path(source, "definition")):
        return Indicator.from_json(path.read_bytes())


def _measure(options: Options) -> dict[str, Any]:
    after, then, within = texts(options.get("after")), texts(options.get("activity")), options.get("within")
    if not (after and then):
        raise Refusal(
            f"Name the two activities with {option('after')} and {option('activity')}, "
            f"or give {option('definition', 'FILE')}."
        )
    pair = {"after": {"activities": after}, "then": {"activities": then}}
    if within is None:
        return {"kind": "time"} | pair
    if isinstance(within, timedelta):  # Whole days stay days, which is all that a log of dates knows.
        within = f"{within / timedelta(minutes=1):f}min" if within % timedelta(1) else f"{within.days}d"
    if not (limit := _LIMIT.fullmatch(str(within).strip().lower())):
        raise Refusal(
            f"{option('within')}: {words.quoted(str(within))} is not a time such as 90min, 1h or 28d."
        )
    return {"kind": "in_time", "within": limit[1].replace(",", "."), "unit": limit.lastgroup} | pair


def _check_names(indicator: Indicator, log: EventLog) -> None:
    if missing := sorted(indicator.named_activities.difference(log.activity.names)):
        raise Refusal(f"The log has no {words.listed(missing)}. It has {words.listed(log.activity.names)}.")
    if missing := sorted(indicator.reveals.attributes - {*log.case_attributes, *log.event_attributes}):
        raise Refusal(f"The log has no attribute {words.listed(missing)}.")


def _drivers(
    indicator: Indicator, evaluation: Evaluation, cases: LogCases, loaded: Loaded, options: Options
) -> pl.DataFrame:
    from mining.engines.indicators.drivers import find_drivers  # It loads scipy, which a chart does without.

    log = loaded.log
    activities = [name for name, _, _ in summarise(log).activities]
    known = Known(activities, list(log.case_attributes), list(log.event_attributes))
    found = find_drivers(indicator, evaluation, cases, known)
    rows = []
    for it in found.tested:
        best, *_, worst = sorted(it.levels, key=lambda level: level.misses / level.patients)
        name = (it.factor.kind == "resource" and loaded.columns.resource) or it.factor.name
        rows.append((name, it.p_adjusted, it.factor.kind, it.p_alone, *worst[:3], *best[:3]))
    schema = {"factor": pl.String, "p_adjusted": pl.Float64, "kind": pl.String, "p_alone": pl.Float64}
    for end in ("worst", "best"):
        schema |= {f"{end}_level": pl.String, f"{end}_patients": pl.Int64, f"{end}_misses": pl.Int64}
    write_table(table := pl.DataFrame(rows, schema, orient="row"), options.get("out"))
    note(f"Misses: {words.part_of_whole(int(found.is_miss.sum()), len(found.rows))} cases.")
    if found.hindsight:
        warn(f"Left out, since they seem to be filled in afterwards: {words.listed(found.hindsight)}.")
    return table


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
