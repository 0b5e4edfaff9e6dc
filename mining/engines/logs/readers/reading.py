"""From a file to an event log, and a look at how that would go."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.assembly import assemble
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.faults import Faults
from mining.engines.logs.readers.formats.standards import read_event_table
from mining.engines.logs.readers.guessing import check_columns, guess_columns
from mining.engines.logs.readers.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.readers.previewing import PREVIEW_CELL_LENGTH, PREVIEW_ROWS, Outcome, preview_table
from mining.engines.logs.readers.previews import Preview
from mining.engines.logs.readers.refusals import BadRow
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.writing import log_table
from mining.engines.parameters import InvalidParameter
from mining.engines.progress import Progress, part_of, silent


@dataclass(frozen=True, eq=False)
class Reading:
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
class Habit:
    """How a log's last file was read."""

    options: ReadOptions
    columns: list[str]


def read_log(
    path: Path,
    options: ReadOptions | None = None,
    progress: Progress = silent,
    *,
    event_attributes: bool = False,
    guard_dates: bool = False,
    habit: Habit | None = None,
) -> Reading:
    """With `guard_dates`, a placeholder date makes a bad row of a start, and an unknown of an end."""
    options = options or ReadOptions()
    table = read_event_table(path, options, part_of(progress, 0, 0.6), names=_names(options, habit))
    resolved = _resolved(table, options, habit)
    return _reading(table, options, resolved, part_of(progress, 0.6, 1), event_attributes, guard_dates)


def preview(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> Preview:
    """Whatever an option could mend comes back as `problem`. Only a file that is no table is refused."""
    return try_reading(path, options or ReadOptions(), progress)[0]


def try_reading(
    path: Path, options: ReadOptions, progress: Progress = silent, habit: Habit | None = None
) -> tuple[Preview, Reading | None]:
    """The preview, and the reading of the good rows if it got that far. `habit` goes before guesses."""
    readings = []

    def attempt(table: Table, resolved: ReadOptions) -> Outcome:
        readings.append(
            _reading(
                table, options, resolved, part_of(progress, 0.6, 1), event_attributes=True, guard_dates=True
            )
        )
        return _outcome(readings[0])

    names, guess = _names(options, habit), partial(_resolved, habit=habit)
    shown = preview_table(path, options, names, attempt, guess, part_of(progress, 0, 0.6), read_event_table)
    return shown, next(iter(readings), None)


def _resolved(table: Table, given: ReadOptions, habit: Habit | None) -> ReadOptions:
    return guess_columns(table, _as_before(table, given, habit) if habit else given)


def _as_before(table: Table, given: ReadOptions, habit: Habit) -> ReadOptions:
    """Columns that the file still has keep their part. One that is new to it may fill a part left empty."""
    before, column_of = habit.options, {key_of(column): column for column in table.columns}
    known = set(map(key_of, habit.columns))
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
    if chosen["start"]:
        chosen |= {field: getattr(before, field) for field in ("day_order", "time_unit", "decimal_mark")}
    return given.model_copy(
        update={field: value for field, value in chosen.items() if getattr(given, field) is None}
    )


def _names(options: ReadOptions, habit: Habit | None = None) -> list[str]:
    named = [name for field in COLUMN_FIELDS if (name := getattr(options, field))]
    return [*named, *(options.result or ()), *(_names(habit.options) if habit else synonyms.EVERY_NAME)]


def _reading(
    table: Table,
    given: ReadOptions,
    resolved: ReadOptions,
    progress: Progress,
    event_attributes: bool,
    guard_dates: bool,
) -> Reading:
    check_columns(table, given, resolved)
    if table.frame.is_empty():
        raise Refusal("The file has a header but no rows under it.")
    faults, notes = Faults(table), list(table.notes)
    log, resolved = assemble(table, resolved, faults, notes, progress, event_attributes, guard_dates)
    if log is None and faults.count:
        row, reason = faults.first_rows()[0]
        raise Refusal(
            f"No {table.row_word} can be read. The first is {table.row_word} {row}: {reason}. "
            "Correct the file, or choose other columns."
        )
    if log is None:
        raise InvalidParameter(
            "lifecycle", "No row starts or completes an activity. Choose no lifecycle column."
        )
    faults.refuse_unless(resolved.skip_bad_rows)
    cases = table.frame[resolved.case or ""].fill_null("")
    unreadable = ~faults.good & ~faults.reversed & ~faults.placeholders
    lost = [cases.filter(rows).to_list() for rows in (faults.reversed, unreadable, faults.placeholders)]
    lost.append(cases.gather(faults.listed).to_list())
    return Reading(
        log, resolved, faults.first_rows(), faults.count, notes, table.row_word, table.columns, *lost
    )


def _outcome(reading: Reading) -> Outcome:
    log = reading.log
    first_cases = log.take(range(min(log.case_count, PREVIEW_ROWS)))
    events = log_table(first_cases, resource=True).head(PREVIEW_ROWS).fill_null("").to_dicts()
    shown = {
        "events": [{key: text[:PREVIEW_CELL_LENGTH] for key, text in event.items()} for event in events],
        "case_count": log.case_count,
        "event_count": log.event_count,
        "activity_count": len(log.activity.names),
        "case_attributes": list(log.case_attributes),
        "notes": reading.notes,
    }
    return Outcome(reading.options, reading.skipped, reading.skipped_count, shown)
