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
from mining.engines.logs.previewing import PREVIEW_CELL_LENGTH, PREVIEW_ROWS, Outcome, preview_table
from mining.engines.logs.previews import Preview
from mining.engines.logs.refusals import BadRow
from mining.engines.logs.tables import Table, read_table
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


def read_log(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> Reading:
    options = options or ReadOptions()
    table = read_table(path, options, part_of(progress, 0, 0.6), names=_names(options))
    return _reading(table, options, guess_columns(table, options), part_of(progress, 0.6, 1))


def preview(path: Path, options: ReadOptions | None = None, progress: Progress = silent) -> Preview:
    """Whatever an option could mend comes back as `problem`. Only a file that is no table is refused."""
    options = options or ReadOptions()

    def attempt(table: Table, resolved: ReadOptions) -> Outcome:
        return _outcome(_reading(table, options, resolved, part_of(progress, 0.6, 1)))

    return preview_table(path, options, _names(options), attempt, guess_columns, part_of(progress, 0, 0.6))


def _names(options: ReadOptions) -> list[str]:
    named = [name for field in COLUMN_FIELDS if (name := getattr(options, field))]
    return [*named, *(options.result or ()), *synonyms.EVERY_NAME]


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
