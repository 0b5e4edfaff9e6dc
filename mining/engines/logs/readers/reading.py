"""Reads files as an event log, by a recipe, or previews how that would go."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.input_files import Files
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.preview_schema import Preview
from mining.engines.logs.readers.refusals import BadRow, BadRows
from mining.engines.logs.readers.table_preview import (
    PREVIEW_CELL_LENGTH,
    PREVIEW_ROWS,
    TrialImport,
    preview_table,
)
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.building import build, refusal_of_nothing
from mining.engines.logs.recipes.cells import CellReader
from mining.engines.logs.recipes.inputs import Input, PreviousImport, open_input
from mining.engines.logs.recipes.plain import options_of
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import StepCount
from mining.engines.logs.writing import log_table
from mining.engines.progress import Progress, part_of, silent
from mining.engines.words import listed

__all__ = ["PreviousImport", "ReadResult", "preview", "preview_and_read", "read_log"]


@dataclass(frozen=True, eq=False)
class ReadResult:
    """A log as read, with the options and recipe used, the rows left out and notes for the user."""

    log: EventLog
    options: ReadOptions  # With every guess filled in: they read the same file in the same way.
    skipped: list[BadRow]  # The first of `skipped_count`.
    skipped_count: int
    notes: list[str]
    row_word: str  # What the numbers of skipped rows count: "row", or "event" in XES.
    columns: list[str]
    # The case of each row left out because it ends before it starts, and of each left out otherwise.
    reversed_rows: list[str]
    unreadable_rows: list[str]
    placeholder_rows: list[str]  # The case of each row with a placeholder date.
    skipped_cases: Sequence[str] = ()  # The case of each row of `skipped`.
    recipe: Recipe | None = None
    steps: Sequence[StepCount] = ()


def read_log(
    path: Files,
    options: ReadOptions | None = None,
    progress: Progress = silent,
    *,
    event_attributes: bool = False,
    previous: PreviousImport | None = None,
    recipe: Recipe | None = None,
) -> ReadResult:
    """Read a file, zip or folder as an event log: by `recipe`, or as `previous` was, or else as proposed."""
    options = options or ReadOptions()
    opened = open_input(path, options, part_of(progress, 0, 0.4), previous=previous, recipe=recipe)
    return _follow(opened, options, part_of(progress, 0.4, 1), event_attributes)


def preview(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> Preview:
    """Preview a file. What an option could fix comes back as `problem`; only a non-table is refused."""
    return preview_and_read(path, options or ReadOptions(), progress)[0]


def preview_and_read(
    path: Path,
    options: ReadOptions,
    progress: Progress = silent,
    previous: PreviousImport | None = None,
    recipe: Recipe | None = None,
) -> tuple[Preview, ReadResult | None]:
    """Return the preview, and the log of the good rows if reading got that far."""
    opened: list[Input] = []
    results: list[ReadResult] = []

    def read(path: Path, options: ReadOptions, progress: Progress = silent, **_: object) -> Table:
        opened.append(open_input(path, options, progress, previous=previous, recipe=recipe))
        return opened[-1].main_table()

    def attempt(table: Table, _: ReadOptions) -> TrialImport:
        skipping = options.model_copy(update={"skip_bad_rows": True})
        later = part_of(progress, 0.4, 1)
        results.append(_follow(opened[-1], skipping, later, event_attributes=True))
        return _trial_import(results[0])

    def guess(table: Table, given: ReadOptions) -> ReadOptions:
        return opened[-1].guessed or options_of(opened[-1].recipe)

    shown = preview_table(path, options, (), attempt, guess, part_of(progress, 0, 0.4), read)
    return shown, next(iter(results), None)


def _follow(opened: Input, given: ReadOptions, progress: Progress, event_attributes: bool) -> ReadResult:
    recipe, first = opened.recipe, opened.main_file.sample
    if opened.problem:
        raise opened.problem
    if len(recipe.tables) == 1 and not any(file.sample.frame.height for file in opened.main_files):
        raise Refusal("The file has a header but no rows under it.")
    reader = CellReader.of(recipe, given)
    built = build(recipe, opened.files.read, reader, progress, event_attributes=event_attributes)
    lost = built.lost
    if built.log is None:
        raise refusal_of_nothing(built, recipe, first.row_word)
    if lost.count and not given.skip_bad_rows:
        raise BadRows(lost.first, lost.count, first.row_word)
    found = {"day_order": next(iter(reader.day_orders), recipe.options.day_order)}
    recipe = recipe.model_copy(update={"options": recipe.options.model_copy(update=found)})
    own = {"skip_bad_rows": given.skip_bad_rows, "sheet": opened.sheet}
    options = options_of(recipe).model_copy(update=own)
    options = options.model_copy(update={"status": options.status or (opened.guessed or given).status})
    unused = [table.name for table in recipe.tables if recipe.role_of(table.name) == "unused"]
    notes = [*opened.notes, *([f"Nothing is taken from {listed(unused)}."] if unused else []), *built.notes]
    return ReadResult(
        built.log,
        options,
        lost.first,
        lost.count,
        notes,
        first.row_word,
        first.columns,
        lost.reversed,
        lost.unreadable,
        lost.placeholders,
        lost.first_cases,
        recipe,
        built.steps,
    )


def _trial_import(read: ReadResult) -> TrialImport:
    log = read.log
    first_cases = log.take(range(min(log.case_count, PREVIEW_ROWS)))
    events = log_table(first_cases, resource=True).head(PREVIEW_ROWS).fill_null("").to_dicts()
    shown = {
        "events": [{key: text[:PREVIEW_CELL_LENGTH] for key, text in event.items()} for event in events],
        "case_count": log.case_count,
        "event_count": log.event_count,
        "activity_count": len(log.activity.names),
        "case_attributes": list(log.case_attributes),
        "notes": read.notes,
    }
    if read.recipe and not read.recipe.is_plain:
        shown["cases"] = sorted({*first_cases.case_ids, *read.skipped_cases} - {""})
    return TrialImport(read.options, read.skipped, read.skipped_count, shown)
