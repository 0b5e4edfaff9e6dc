"""Reads a file as an event log, or previews how that would go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.column_guessing import check_columns, guess_columns
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.log_builder import build_log
from mining.engines.logs.readers.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.readers.preview_schema import Preview
from mining.engines.logs.readers.refusals import BadRow
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.standards.event_tables import read_event_table
from mining.engines.logs.readers.table_preview import (
    PREVIEW_CELL_LENGTH,
    PREVIEW_ROWS,
    TrialImport,
    preview_table,
)
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.writing import log_table
from mining.engines.parameters import InvalidParameter
from mining.engines.progress import Progress, part_of, silent


@dataclass(frozen=True, eq=False)
class ReadResult:
    """A log as read from a file, with the options used, the rows left out and notes for the user."""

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
    placeholder_rows: list[str]  # The case of each row with a placeholder date, where dates were guarded.
    skipped_cases: Sequence[str] = ()  # The case of each row of `skipped`.


@dataclass(frozen=True)
class PreviousImport:
    """The options and columns with which a log's last file was read."""

    options: ReadOptions
    columns: list[str]


def read_log(
    path: Path,
    options: ReadOptions | None = None,
    progress: Progress = silent,
    *,
    event_attributes: bool = False,
    guard_dates: bool = False,
    previous: PreviousImport | None = None,
) -> ReadResult:
    """Read a file as an event log. The options of `previous` go before guesses.

    With `guard_dates`, a placeholder date makes a bad row of a start, and an unknown of an end.
    """
    options = options or ReadOptions()
    table = read_event_table(path, options, part_of(progress, 0, 0.6), names=_names(options, previous))
    resolved = _resolved(table, options, previous)
    return _read_result(table, options, resolved, part_of(progress, 0.6, 1), event_attributes, guard_dates)


def preview(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> Preview:
    """Preview a file. What an option could fix comes back as `problem`; only a non-table is refused."""
    return preview_and_read(path, options or ReadOptions(), progress)[0]


def preview_and_read(
    path: Path, options: ReadOptions, progress: Progress = silent, previous: PreviousImport | None = None
) -> tuple[Preview, ReadResult | None]:
    """Return the preview, and the log of the good rows if reading got that far."""
    results = []

    def attempt(table: Table, resolved: ReadOptions) -> TrialImport:
        results.append(
            _read_result(
                table, options, resolved, part_of(progress, 0.6, 1), event_attributes=True, guard_dates=True
            )
        )
        return _trial_import(results[0])

    names, guess = _names(options, previous), partial(_resolved, previous=previous)
    shown = preview_table(path, options, names, attempt, guess, part_of(progress, 0, 0.6), read_event_table)
    return shown, next(iter(results), None)


def _resolved(table: Table, given: ReadOptions, previous: PreviousImport | None) -> ReadOptions:
    return guess_columns(table, _with_previous_options(table, given, previous) if previous else given)


def _with_previous_options(table: Table, given: ReadOptions, previous: PreviousImport) -> ReadOptions:
    """Keep the role of each column that the file still has. A new column may fill a role left empty."""
    before, column_of = previous.options, {key_of(column): column for column in table.columns}
    known = set(map(key_of, previous.columns))
    guessed = guess_columns(table, given)
    chosen: dict[str, object] = {}
    for field in COLUMN_FIELDS:
        if name := getattr(before, field):
            chosen[field] = name if name in table.columns else column_of.get(key_of(name))
        elif key_of(getattr(guessed, field) or "") in known:
            chosen[field] = ""
    results = [column_of[key_of(name)] for name in before.result or () if key_of(name) in column_of]
    results += [name for name in guessed.result or () if key_of(name) not in known]
    chosen["result"] = tuple(results)
    if before.file_order and not given.file_order:
        given = given.model_copy(update={"file_order": True})
    if chosen["start"]:
        chosen |= {field: getattr(before, field) for field in ("day_order", "time_unit", "decimal_mark")}
    return given.model_copy(
        update={field: value for field, value in chosen.items() if getattr(given, field) is None}
    )


def _names(options: ReadOptions, previous: PreviousImport | None = None) -> list[str]:
    named = [name for field in COLUMN_FIELDS if (name := getattr(options, field))]
    return [*named, *(options.result or ()), *(_names(previous.options) if previous else synonyms.EVERY_NAME)]


def _read_result(
    table: Table,
    given: ReadOptions,
    resolved: ReadOptions,
    progress: Progress,
    event_attributes: bool,
    guard_dates: bool,
) -> ReadResult:
    check_columns(table, given, resolved)
    if table.frame.is_empty():
        raise Refusal("The file has a header but no rows under it.")
    row_errors, notes = RowErrors(table), list(table.notes)
    log, resolved = build_log(table, resolved, row_errors, notes, progress, event_attributes, guard_dates)
    if log is None and row_errors.count:
        row, reason = row_errors.first_rows()[0]
        raise Refusal(
            f"No {table.row_word} can be read. The first is {table.row_word} {row}: {reason}. "
            "Correct the file, or choose other columns."
        )
    if log is None:
        raise InvalidParameter(
            "lifecycle", "No row starts or completes an activity. Choose no lifecycle column."
        )
    row_errors.refuse_unless(resolved.skip_bad_rows)
    cases = table.frame[resolved.case or ""].fill_null("")
    unreadable = ~row_errors.good & ~row_errors.reversed & ~row_errors.placeholders
    lost = [
        cases.filter(rows).to_list() for rows in (row_errors.reversed, unreadable, row_errors.placeholders)
    ]
    lost.append(cases.gather(row_errors.listed).to_list())
    return ReadResult(
        log, resolved, row_errors.first_rows(), row_errors.count, notes, table.row_word, table.columns, *lost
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
    return TrialImport(read.options, read.skipped, read.skipped_count, shown)
