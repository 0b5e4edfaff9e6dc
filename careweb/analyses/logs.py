"""Reads a log by a call's options, and `read`, which returns its events."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack, overload

import polars as pl

from careweb.analyses.calls import Options, analysis, parameters_from
from careweb.analyses.frames import DATE_MARKS, to_pandas
from careweb.analyses.keywords import PandasTables, PolarsTables, ReadKeywords, Tables
from careweb.analyses.messages import note, option, warn
from careweb.analyses.outputs import as_path, write_table
from careweb.analyses.sources import Source, files_in, holds_pandas, refusals_about, table_of, together
from careweb.errors import Refusal
from careweb.local.files import output_file
from mining.engines.logs.date_only import as_midnights, with_dates_at_midnight
from mining.engines.logs.editing import relabelled
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.likely_zone import dates_beside_times, likely_offset
from mining.engines.logs.readers.options import COLUMN_FIELDS, DAY_ORDERS, ReadOptions
from mining.engines.logs.readers.reading import ReadResult, read_log
from mining.engines.logs.recipes.description import describe
from mining.engines.logs.recipes.inputs import recipe_for
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import StepCount
from mining.engines.logs.writing import as_table, log_columns, xes_pieces
from mining.engines.words import counted, listed, quoted

if TYPE_CHECKING:
    import pandas as pd

    from mining.engines.logs.activities.settings import ActivitySettings

PROPOSED = "proposed"
_SKIPPED_ROWS_SHOWN = 10


@overload
def read(log: Tables, *, as_pandas: Literal[True], **options: Unpack[ReadKeywords]) -> pd.DataFrame: ...
@overload
def read(log: PolarsTables, **options: Unpack[ReadKeywords]) -> pl.DataFrame: ...
@overload
def read(log: PandasTables, **options: Unpack[ReadKeywords]) -> pd.DataFrame: ...
@analysis(ReadKeywords)
def read(
    log: Tables, *, as_pandas: bool = False, **options: Unpack[ReadKeywords]
) -> pl.DataFrame | pd.DataFrame:
    """Return a log's events as every analysis sees them: `case`, `activity`, `start`, `end` and `result`.

    `log` is a file, a folder or a frame, a list of them, or a dict of related frames by name. Columns are
    guessed from their names, unless `case`, `activity`, `start` and the like name them. The log's resource
    and attributes follow those five, unless `all_columns` is False. The table is polars, unless `log` was
    pandas or `as_pandas` is set.
    """
    loaded = read_and_write(log, options)
    events = with_dates_at_midnight(loaded.log, loaded.log.timezone) if loaded.log.has_dates else loaded.log
    columns = log_columns(events, as_text=False, **_other_columns(events, options))
    for name, is_date in (("start", events.date_starts), ("end", events.date_ends)):
        if is_date.sum() == 1 or (is_date.any() and not events.has_dates_alone):
            columns[DATE_MARKS[name]] = pl.Series(is_date)
    if (numbers := loaded.case_numbers(events.case_ids)) is not None:
        columns["case"] = numbers.gather(events.case_of_event)
    return to_pandas(columns) if loaded.is_pandas or as_pandas else as_table(columns)


def read_and_write(source: object, options: Options) -> Loaded:
    """Read a log, and write it to `out` if that is given: as CSV, or as XES if its name says so."""
    out, with_all = options.get("out"), options.get("all_columns", True)
    xes = isinstance(out, str | PathLike) and as_path(out, "out").suffix.lower() == ".xes"
    loaded = load_log(source, options, event_attributes=with_all or xes)
    log = as_midnights(loaded.log) if loaded.log.has_dates_alone else loaded.log
    if xes:
        with output_file(as_path(out, "out")) as file:
            file.writelines(xes_pieces(log))
    elif out is not None:
        write_table(as_table(log_columns(log, **_other_columns(log, options))), out)
    return loaded


def _other_columns(log: EventLog, options: Options) -> dict[str, bool]:
    """Return which columns follow the first five: those that the log has, unless `all_columns` says."""
    with_all = options.get("all_columns")
    if with_all is None:
        return {"resource": bool(log.resource.names), "attributes": True}
    return {"resource": bool(with_all), "attributes": bool(with_all)}


@dataclass(frozen=True, eq=False)
class Loaded:
    """A log, with what its results need to know of how it came."""

    log: EventLog
    columns: ReadOptions  # As guessed.
    is_pandas: bool
    case_type: pl.DataType | None  # Of a frame's cases, if they were numbers.
    settings: ActivitySettings | None = None

    def result(self, table: pl.DataFrame) -> pl.DataFrame | pd.DataFrame:
        """Return a table as the kind of frame that came in. Its cases keep their type, for joins."""
        if "case" in table.columns and (numbers := self.case_numbers(table["case"])) is not None:
            table = table.with_columns(case=numbers)
        return to_pandas(table) if self.is_pandas else table

    def case_numbers(self, cases: Sequence[str] | pl.Series) -> pl.Series | None:
        """Return the cases as numbers, if that is how they came."""
        if not self.case_type:
            return None
        numbers = pl.Series(cases, dtype=pl.String).cast(self.case_type, strict=False)
        return None if numbers.has_nulls() else numbers


def read_options(options: Options) -> ReadOptions:
    orders = [order for order in DAY_ORDERS if options.get(f"{order}_first")]
    if len(orders) > 1:
        raise Refusal(f"Give only one of {' and '.join(option(f'{it}_first') for it in orders)}.")
    return parameters_from(options, ReadOptions, day_order=next(iter(orders), None))


def load_log(
    source: object,
    options: Options,
    *,
    name: str = "log",
    event_attributes: bool = False,
    for_map: bool = False,
    settings: ActivitySettings | None = None,
    activity_option: str = "activity",
) -> Loaded:
    """Read a log, and group its activities by `settings` or as the options say.

    With `for_map`, it is seen as a pathway study would see it.
    """
    given = read_options({**options, "activity": options.get(activity_option)})
    if not (parts := files_in(source, name)):
        raise Refusal(f"{option(name)}: give a path, or a pandas or polars frame.")
    groups, recipe = options.get("activities") is not None, _recipe(options)
    with refusals_about(parts[0] if len(parts) == 1 else None, activity_option), together(*parts) as file:
        read_by = partial(read_log, file, event_attributes=event_attributes or groups, recipe=recipe)
        try:
            found = read_by(given)
        except Refusal:
            if options.get("save_recipe") and not recipe:  # So that it can be corrected by hand.
                with suppress(Refusal):
                    _save(recipe_for(file, given), options)
            raise
        if options.get("timezone") is None and found.log.timezone == "UTC":
            found = _in_zone_of_dates(found, given, read_by)
    _save(found.recipe, options)
    _report(found, given, is_proposed=not recipe)
    loaded = Loaded(found.log, found.options, holds_pandas(source), _case_type(parts, found.options.case))
    if not groups:
        return loaded
    settings = settings or _settings(found.log, options["activities"])
    return replace(loaded, log=_grouped(found.log, settings, event_attributes, for_map), settings=settings)


def _in_zone_of_dates(
    found: ReadResult, given: ReadOptions, read_by: Callable[[ReadOptions], ReadResult]
) -> ReadResult:
    """Read a log again if its dates show its zone. In UTC, some would miss the day of their visit."""
    if not (hours := likely_offset(found.log)):
        return found
    zone = f"Etc/GMT{-hours:+}"  # These names count hours to the west.
    try:
        again = read_by(given.model_copy(update={"timezone": zone}))
    except Refusal:
        return found
    if dates_beside_times(again.log) <= dates_beside_times(found.log):  # Its times were local already.
        return found
    said = (
        f"The dates fit the times best in UTC{hours:+}, so that is taken as the time zone. "
        f"To choose another, use {option('timezone', 'ZONE')}."
    )
    return replace(again, notes=[*again.notes, said])


def _case_type(parts: Sequence[Source], column: str | None) -> pl.DataType | None:
    frames = (it.frame for part in parts if not isinstance(part, Path) for _, it in part)
    types = (it.schema[column] for it in frames if it is not None and column and column in it.columns)
    return next((it for it in types if it.is_numeric()), None)


def _recipe(options: Options) -> Recipe | None:
    if options.get("recipe") is None:
        return None
    with refusals_about(path := as_path(options["recipe"], "recipe")):
        return Recipe.from_json(path.read_bytes())


def _save(recipe: Recipe | None, options: Options) -> None:
    if options.get("save_recipe") and recipe:
        path = as_path(options["save_recipe"], "save_recipe")
        try:
            path.write_text(recipe.to_json(), encoding="utf-8")
        except OSError as error:
            raise Refusal(f"{path} cannot be written: {error.strerror or error}.") from error


def _settings(log: EventLog, source: object) -> ActivitySettings:
    from mining.engines.logs.activities import proposal, tables
    from mining.engines.logs.activities.settings import ActivitySettings

    if isinstance(source, str) and source == PROPOSED:
        return proposal.propose(log)
    with refusals_about(file := table_of(source, "activities", "activity", "group")):
        return tables.read_settings(file, ActivitySettings())


def _grouped(log: EventLog, settings: ActivitySettings, with_members: bool, for_map: bool) -> EventLog:
    from mining.engines.logs.activities import grouping, naming, wording

    for line in wording.check_fit(settings, log):
        warn(line)
    for line in wording.in_words(settings, log):
        note(line)
    if settings.maps_show_firsts and for_map:
        settings = settings.at("first")
    # A stay's end or a death then means the whole group. Only steps are left, so they get their names back.
    settings, renamed = naming.with_distinct_names(settings, log)
    steps = grouping.grouped(grouping.with_stays(log, settings), settings, with_members=with_members)
    return relabelled(steps, {new: old for old, new in renamed.items()}) if renamed else steps


def _report(found: ReadResult, given: ReadOptions, is_proposed: bool) -> None:
    guesses = [
        f"{field.replace('_', ' ')} {listed([names] if isinstance(names, str) else names)}"
        for field in (*COLUMN_FIELDS, "result")
        if getattr(given, field) is None
        and (names := getattr(found.options, field))
        and names not in (field, (field,))
    ]
    lines = [*found.notes, *_skipped_lines(found)]
    if found.recipe and not is_proposed:
        note("\n".join(_recipe_lines(found.recipe, found.steps)))
    elif found.recipe and not found.recipe.is_plain:
        save = option("save_recipe", "FILE")
        heading = f"Careweb proposed this recipe. To correct it, write it out with {save}."
        lines = [heading, *_recipe_lines(found.recipe, found.steps), *lines]
    elif guesses:
        note(f"Columns guessed: {'; '.join(guesses)}.")
    if lines:
        warn("\n".join(lines))


def _recipe_lines(recipe: Recipe, steps: Sequence[StepCount]) -> Iterator[str]:
    for table, sentences in describe(recipe).items():
        own = [step for step in steps if step.table == table]
        if own:
            yield f"{quoted(table)}, {counted(own[0].rows, 'row')}. {' '.join(sentences)}"
            yield from (f"  {quoted(step.title)}: {step.summary}" for step in own)


def _skipped_lines(found: ReadResult) -> Iterator[str]:
    if found.skipped:
        yield f"Left out {counted(found.skipped_count, found.row_word)} that could not be read:"
    for row, reason in found.skipped[:_SKIPPED_ROWS_SHOWN]:
        yield f"  {found.row_word} {row}: {reason}"
    if found.skipped_count > _SKIPPED_ROWS_SHOWN:
        yield f"  and {found.skipped_count - _SKIPPED_ROWS_SHOWN:,} more"
