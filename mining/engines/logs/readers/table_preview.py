"""Previews a table of any kind: tries it with its options, and tells how an import would go."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.preview_schema import Preview, PreviewProblem
from mining.engines.logs.readers.refusals import BadRow, BadRows, SheetNeeded
from mining.engines.logs.readers.tables import Table, read_table
from mining.engines.progress import Progress, silent
from mining.engines.words import quoted

PREVIEW_ROWS = 15
PREVIEW_CELL_LENGTH = 200

Options = TypeVar("Options", bound=TableOptions)


@dataclass(frozen=True)
class TrialImport:
    """What came of reading a table with some options."""

    options: TableOptions  # With whatever the reading itself settled.
    bad_rows: Sequence[BadRow] = ()
    bad_row_count: int = 0
    shown: Mapping[str, object] = field(default_factory=dict)  # Further fields of the Preview.


def case_column(table: Table, options: TableOptions) -> pl.Series | None:
    """Return each row's case, by the option `case`."""
    return table.frame.get_column(getattr(options, "case", None) or "", default=None)


def preview_table(
    path: Path,
    options: Options,
    names: Collection[str],
    attempt: Callable[[Table, Options], TrialImport],
    guess: Callable[[Table, Options], Options] = lambda table, options: options,
    progress: Progress = silent,
    read: Callable[..., Table] = read_table,
    cases_of: Callable[[Table, TableOptions], pl.Series | None] = case_column,
) -> Preview:
    """Preview a file: `guess` fills in the options, and `attempt` reads it, skipping bad rows.

    A refusal from either becomes the preview's `problem`. Only a file that is no table is refused.
    """
    problem: Refusal | None = None
    try:
        table = read(path, options, progress, names=names)
    except SheetNeeded as refusal:
        problem = refusal
        table = read(path, options.model_copy(update={"sheet": refusal.sheets[0]}), names=names)
    trial = TrialImport(options)
    try:
        guessed = guess(table, options)
        trial = TrialImport(guessed)
        trial = attempt(table, guessed.model_copy(update={"skip_bad_rows": True}))
    except Refusal as refusal:
        problem = problem or refusal
    if trial.bad_rows and not options.skip_bad_rows:
        problem = problem or BadRows(trial.bad_rows, trial.bad_row_count, table.row_word)
    first_rows = table.frame.head(PREVIEW_ROWS).rows()
    return Preview(
        format=table.format,
        columns=table.columns,
        sheets=list(table.sheets),
        row_count=table.frame.height,
        row_word=table.row_word,
        row_numbers=table.rows.head(PREVIEW_ROWS).to_list(),
        rows=[[(cell or "")[:PREVIEW_CELL_LENGTH] for cell in row] for row in first_rows],
        options=trial.options.model_copy(
            update={"skip_bad_rows": options.skip_bad_rows, "sheet": table.sheet}
        ),
        problem=PreviewProblem.of(problem) if problem else None,
        cases=_shown_cases(table, cases_of(table, trial.options), trial.bad_rows),
        bad_rows=list(trial.bad_rows),
        bad_row_count=trial.bad_row_count,
    ).model_copy(update=trial.shown)


def _shown_cases(table: Table, cases: pl.Series | None, bad_rows: Sequence[BadRow]) -> list[str] | None:
    if cases is None:
        return None
    reasons: dict[int, str] = {}
    for row, reason in bad_rows:
        reasons[row] = reasons.get(row, "") + reason
    # Several files have a row of the same number, and a reason then names its file.
    bad = [
        index
        for index in table.rows.is_in(list(reasons)).arg_true()
        if table.files is None or quoted(table.files[index]) in reasons[table.rows[index]]
    ]
    return sorted(
        {*cases.head(PREVIEW_ROWS).drop_nulls(), *cases.gather(bad).drop_nulls()} if len(cases) else ()
    )
