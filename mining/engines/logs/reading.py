"""From a file to an event log, and a look at how that would go."""

from dataclasses import dataclass
from pathlib import Path

from mining.engines.errors import Refusal
from mining.engines.logs import synonyms
from mining.engines.logs.assembly import assemble
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.faults import Faults
from mining.engines.logs.guessing import check_columns, guess_columns
from mining.engines.logs.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.previews import Preview, Problem
from mining.engines.logs.refusals import BadRow, BadRows, SheetNeeded
from mining.engines.logs.tables import Table, read_table
from mining.engines.logs.writing import log_table
from mining.engines.parameters import InvalidParameter
from mining.engines.progress import Progress, part_of, silent

PREVIEW_ROWS = 15
PREVIEW_CELL_LENGTH = 200


@dataclass(frozen=True, eq=False)
class Reading:
    log: EventLog
    options: ReadOptions  # With every guess filled in: they read the same file in the same way.
    skipped: list[BadRow]  # The first of `skipped_count`.
    skipped_count: int
    notes: list[str]
    row_word: str  # What the numbers of skipped rows count: "row", or "event" in XES.


def read_log(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> Reading:
    options = options or ReadOptions()
    table = _table(path, options, part_of(progress, 0, 0.6))
    return _reading(table, options, guess_columns(table, options), part_of(progress, 0.6, 1))


def preview(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> Preview:
    """Whatever an option could mend comes back as `problem`. Only a file that is no table is refused."""
    options = options or ReadOptions()
    problem: Refusal | None = None
    try:
        table = _table(path, options, part_of(progress, 0, 0.6))
    except SheetNeeded as refusal:
        problem = refusal
        table = _table(path, options.model_copy(update={"sheet": refusal.sheets[0]}), silent)
    resolved, reading = options, None
    try:
        resolved = guess_columns(table, options)
        lenient = resolved.model_copy(update={"skip_bad_rows": True})
        reading = _reading(table, options, lenient, part_of(progress, 0.6, 1))
        resolved = reading.options.model_copy(update={"skip_bad_rows": options.skip_bad_rows})
        if reading.skipped and not options.skip_bad_rows:
            problem = problem or BadRows(reading.skipped, reading.skipped_count, table.row_word)
    except Refusal as refusal:
        problem = problem or refusal
    first_rows = table.frame.head(PREVIEW_ROWS).rows()
    shown = Preview(
        format=table.format,
        columns=table.columns,
        sheets=list(table.sheets),
        row_count=table.frame.height,
        row_word=table.row_word,
        row_numbers=table.rows.head(PREVIEW_ROWS).to_list(),
        rows=[[(cell or "")[:PREVIEW_CELL_LENGTH] for cell in row] for row in first_rows],
        options=resolved,
        problem=Problem.of(problem) if problem else None,
    )
    return shown.model_copy(update=_outcome(reading)) if reading else shown


def _table(path: Path, options: ReadOptions, progress: Progress) -> Table:
    named = [name for field in COLUMN_FIELDS if (name := getattr(options, field))]
    return read_table(path, options, progress, names=[*named, *(options.result or ()), *synonyms.EVERY_NAME])


def _reading(table: Table, given: ReadOptions, resolved: ReadOptions, progress: Progress) -> Reading:
    check_columns(table, given, resolved)
    if table.frame.is_empty():
        raise Refusal("The file has a header but no rows under it.")
    faults, notes = Faults(table), list(table.notes)
    log, resolved = assemble(table, resolved, faults, notes, progress)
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
    return Reading(log, resolved, faults.first_rows(), faults.count, notes, table.row_word)


def _outcome(reading: Reading) -> dict[str, object]:
    log = reading.log
    first_cases = log.take(range(min(log.case_count, PREVIEW_ROWS)))
    events = log_table(first_cases, resource=True).head(PREVIEW_ROWS).fill_null("").to_dicts()
    return {
        "events": [{key: text[:PREVIEW_CELL_LENGTH] for key, text in event.items()} for event in events],
        "case_count": log.case_count,
        "event_count": log.event_count,
        "activity_count": len(log.activity.names),
        "case_attributes": list(log.case_attributes),
        "bad_rows": reading.skipped,
        "bad_row_count": reading.skipped_count,
        "notes": reading.notes,
    }
