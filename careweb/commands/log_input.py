"""Reads a command's files by its options, and names in each refusal the option to use."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from careweb.commands import activity_input
from careweb.commands.options import flag_of
from careweb.commands.output import note
from careweb.errors import Refusal
from careweb.local.files import scratch_folder
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.input_files import zip_files
from mining.engines.logs.readers.options import COLUMN_FIELDS, DAY_ORDERS, TIME_UNITS, ReadOptions
from mining.engines.logs.readers.reading import ReadResult, read_log
from mining.engines.logs.readers.refusals import Ambiguous
from mining.engines.logs.recipes.description import describe
from mining.engines.logs.recipes.inputs import recipe_for
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import StepCount
from mining.engines.parameters import InvalidParameter
from mining.engines.words import counted, listed, quoted

# Keeps these options apart from an engine's parameters of the same names.
_PREFIX = "read_"
_SKIPPED_ROWS_SHOWN = 10
_VALUES = {
    "timezone": "ZONE",
    "time_unit": "|".join(TIME_UNITS),
    "decimal_mark": "point|comma",
    "encoding": "NAME",
    "sheet": "NAME",
}


def add_log_options(
    parser: argparse.ArgumentParser, *, with_activities: bool = True, activity_flag: str = "--activity"
) -> None:
    """Add the options of any LOG. The command adds the LOG argument itself."""
    parser.set_defaults(activity_flag=activity_flag)
    group = parser.add_argument_group(
        "columns", 'Guessed from their names. Give "" for one that is not wanted.'
    )
    for field in COLUMN_FIELDS:
        _add(group, field, flag=activity_flag if field == "activity" else "")
    _add(group, "result", action="append")
    _add_switch(group, "file_order")
    group = parser.add_argument_group("recipes", "How tables become a log. With none, Careweb proposes one.")
    group.add_argument("--recipe", type=Path, metavar="FILE", help="Follow this recipe")
    group.add_argument("--save-recipe", type=Path, metavar="FILE", help="Write the recipe that is followed")
    add_table_options(parser)
    if with_activities:
        activity_input.add_activities_option(parser)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options of any table, for commands whose files are not logs."""
    group = parser.add_argument_group("reading files")
    orders = group.add_mutually_exclusive_group()
    for order, example in DAY_ORDERS.items():
        orders.add_argument(
            f"--{order}-first", dest=_PREFIX + "day_order", action="store_const", const=order, help=example
        )
    for field in _VALUES:
        _add(group, field)
    _add_switch(group, "skip_bad_rows")


def read_options(args: argparse.Namespace) -> ReadOptions:
    given = {field: getattr(args, _PREFIX + field, None) for field in ReadOptions.model_fields}
    if given["result"] is not None:
        given["result"] = [
            name.strip() for names in given["result"] for name in names.split(",") if name.strip()
        ]
    try:
        return ReadOptions.checked({field: value for field, value in given.items() if value is not None})
    except InvalidParameter as error:
        raise Refusal(f"{flag_of(error.field)}: {error}") from error


def load_log(
    path: Path | list[Path], args: argparse.Namespace, *, event_attributes: bool = False
) -> EventLog:
    options, paths = read_options(args), path if isinstance(path, list) else [Path(path)]
    groups = bool(getattr(args, "activities", None))
    with refusals_about(args.recipe):
        recipe = Recipe.from_json(args.recipe.read_bytes()) if args.recipe else None
    with (
        refusals_about(paths[0] if len(paths) == 1 else None, args.activity_flag),
        as_one_file(*paths) as file,
    ):
        try:
            read = read_log(file, options, event_attributes=event_attributes or groups, recipe=recipe)
        except Refusal:
            if args.save_recipe and not recipe:  # So that it can be corrected by hand.
                with suppress(Refusal):
                    _save(recipe_for(file, options), args)
            raise
    _save(read.recipe, args)
    args.resource_column = read.options.resource
    for message in _notes(read, options, is_proposed=not recipe):
        note(message)
    return (
        activity_input.with_activities(read.log, args, with_members=event_attributes) if groups else read.log
    )


@contextmanager
def refusals_about(path: Path | None = None, activity_flag: str = "--activity") -> Iterator[None]:
    """Add the file's name to a refusal, and the option that fixes it."""
    about = f"{path}: " if path else ""
    try:
        yield
    except Refusal as error:
        raise Refusal(f"{about}{error}{_option_hint(error, activity_flag)}") from error
    except OSError as error:
        raise Refusal(f"{error.filename or path} cannot be read: {error.strerror or error}.") from error


@contextmanager
def as_one_file(path: Path, *others: Path) -> Iterator[Path]:
    """Yield one path for the files. Several are zipped, and a pipe is copied, since it is read twice."""
    if others:
        with scratch_folder(), ExitStack() as stack:
            files = [(each.name, stack.enter_context(each.open("rb"))) for each in (path, *others)]
            yield Path(stack.enter_context(zip_files(files)).name)
    elif path.is_fifo():
        with scratch_folder(), path.open("rb") as pipe, tempfile.NamedTemporaryFile() as copy:
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            yield Path(copy.name)
    else:
        yield path


def _add(group: argparse._ArgumentGroup, field: str, action: str = "store", flag: str = "") -> None:
    about = ReadOptions.model_fields[field]
    explanation = f"{about.description} (default: {about.default})" if about.default else about.description
    metavar = _VALUES.get(field, "COLUMN")
    group.add_argument(
        flag or flag_of(field), dest=_PREFIX + field, action=action, metavar=metavar, help=explanation
    )


def _add_switch(group: argparse._ArgumentGroup, field: str) -> None:
    explanation = ReadOptions.model_fields[field].description
    group.add_argument(flag_of(field), dest=_PREFIX + field, action="store_true", help=explanation)


def _option_hint(error: Refusal, activity_flag: str) -> str:
    if not isinstance(error, InvalidParameter) or error.field not in ReadOptions.model_fields:
        return ""
    if error.field == "day_order":
        orders = error.readings if isinstance(error, Ambiguous) else ["day", "month"]
        return f" Use {' or '.join(f'--{order}-first' for order in orders)}."
    if error.field == "skip_bad_rows":
        return " To do that, add --skip-bad-rows."
    flag = activity_flag if error.field == "activity" else flag_of(error.field)
    return f" Use {flag} {_VALUES.get(error.field, 'COLUMN')}."


def _save(recipe: Recipe | None, args: argparse.Namespace) -> None:
    """Write the recipe, if asked. Of a command's two logs, it is that of the first."""
    path, args.save_recipe = args.save_recipe, None
    if path and recipe:
        try:
            path.write_text(recipe.to_json(), encoding="utf-8")
        except OSError as error:
            raise Refusal(f"{path} cannot be written: {error.strerror or error}.") from error


def _recipe_notes(recipe: Recipe, steps: Sequence[StepCount], is_proposed: bool) -> Iterator[str]:
    if is_proposed:
        yield "Careweb proposed this recipe. To correct it, write it out with --save-recipe FILE."
    for table, sentences in describe(recipe).items():
        own = [step for step in steps if step.table == table]
        if own:
            yield f"{quoted(table)}, {counted(own[0].rows, 'row')}. {' '.join(sentences)}"
            yield from (f"  {quoted(step.title)}: {step.summary}" for step in own)


def _notes(read: ReadResult, given: ReadOptions, is_proposed: bool) -> Iterator[str]:
    guesses = [
        f"{field.replace('_', ' ')} {listed([found] if isinstance(found, str) else found)}"
        for field in (*COLUMN_FIELDS, "result")
        if getattr(given, field) is None
        and (found := getattr(read.options, field))
        and found not in (field, (field,))
    ]
    if read.recipe and not (read.recipe.is_plain and is_proposed):
        yield from _recipe_notes(read.recipe, read.steps, is_proposed)
    elif guesses:
        yield f"Columns guessed: {'; '.join(guesses)}."
    yield from read.notes
    if read.skipped:
        yield f"Left out {counted(read.skipped_count, read.row_word)} that could not be read:"
        for row, reason in read.skipped[:_SKIPPED_ROWS_SHOWN]:
            yield f"  {read.row_word} {row}: {reason}"
        if read.skipped_count > _SKIPPED_ROWS_SHOWN:
            yield f"  and {read.skipped_count - _SKIPPED_ROWS_SHOWN:,} more"
