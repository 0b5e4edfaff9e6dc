"""Reads a large CSV file of claims in parts, so that its text is never whole in memory."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import Files, InputFile, open_files
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.tables import Table, parse_table
from mining.engines.progress import Progress, silent

PART_BYTES = 16 << 20


def read_in_parts(
    path: Files,
    options: TableOptions,
    progress: Progress,
    names: Collection[str],
    choose: Callable[[Table], Mapping[str, str]],
) -> Table | None:
    """Return the chosen columns of a file, as categories.

    None if the file is small, is not CSV, or cannot be read so: reading it whole then names the cause.
    """
    sources = open_files(path, progress) if isinstance(path, Path) and path.is_file() else []
    if len(sources) != 1 or sources[0][1].format != "csv" or sources[0][1].size <= PART_BYTES:
        return None
    try:
        table = _joined(sources[0][1], options, progress, names, choose)
    except Refusal:
        return None
    if table:
        limits.check(table.frame.height, limits.ROWS, "rows or events")
    return table


def _joined(
    source: InputFile,
    options: TableOptions,
    progress: Progress,
    names: Collection[str],
    choose: Callable[[Table], Mapping[str, str]],
) -> Table | None:
    start = source.first_lines(1 << 16)[0]
    head = parse_table(start, options, silent, names=names)
    chosen = choose(head)
    if not (chosen["patient"] and chosen["date"] and head.frame.height):
        return None
    columns = list(dict.fromkeys(filter(None, chosen.values())))
    top = (
        start.read().lower().partition(chosen["patient"].encode().lower())[0].count(b"\n") + 1
    )  # Of each part.
    # Categories of its own, which go with the table: they hold patients' identifiers.
    categorical = pl.Categorical(pl.Categories.random())
    parts, count, done = list[Table](), 0, 0
    for part in source.parts(PART_BYTES, re.escape(chosen["patient"])):
        progress(min(done / source.size, 1), "Reading the file")
        table = parse_table(part, options, silent, names=names)
        if not set(columns) <= set(table.columns):
            return None
        rows = (table.rows + count).cast(pl.Int32)
        parts.append(replace(table, frame=table.frame.select(pl.col(columns).cast(categorical)), rows=rows))
        count, done = (rows[-1] - top if len(rows) else count) + _empty_rows_at_end(part), done + part.size
        if count > limits.ROWS:
            break
    # What looks like a footer at the end of a part is none, unless the file ends there.
    if any(note.startswith("Passed over rules") for it in parts[:-1] for note in it.notes):
        return None
    return Table(
        pl.concat([it.frame for it in parts]),
        pl.concat([it.rows for it in parts]),
        pl.concat([it.overlong for it in parts]),
    )


def _empty_rows_at_end(part: InputFile) -> int:
    end = part.read()[-4096:]
    return max(end.count(b"\n", len(end.rstrip(b" \t\r\n,;|"))) - 1, 0)
