"""Opens the tables in a file, workbook, zip or folder, each with a bounded sample of its first rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import InputFile
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.tables import Table, parse_sheets, parse_table
from mining.engines.progress import silent
from mining.engines.words import listed

SAMPLE_BYTES = 12_000_000  # Of all files together.
MAX_FILE_SAMPLE_BYTES = 2_000_000
MIN_FILE_SAMPLE_BYTES = 20_000
SAMPLE_ROWS = 40_000
MAX_TITLE_WORDS = 8
_PACKED_EXTENSIONS = (".gz", ".zip")
_DOCUMENT_EXTENSIONS = ("", "txt", "md", "rst", "log", "sql", "json", "xml", "html", "yml", "yaml")


@dataclass(frozen=True, eq=False)
class TableFile:
    """A file or a sheet that holds a table, or a part of one."""

    name: str
    stem: str  # The sheet's name, or the file's without extensions.
    sample: Table
    share: float  # Roughly how much of it the sample holds. It is 1 only for the whole.
    # It may leave out the columns that are not named, and keep times typed.
    read: Callable[[Collection[str] | None], Table]

    @property
    def is_document(self) -> bool:
        """Return whether it is prose that came with the tables, such as a README."""
        if self.sample.format != "csv" or _split(self.name)[1] not in _DOCUMENT_EXTENSIONS:
            return False
        frame = self.sample.frame
        filled = sorted(cells.count() for cells in frame)
        is_ragged = (
            len(filled) < 2
            or filled[-2] < 0.7 * frame.height
            or self.sample.overlong.sum() > frame.height / 5
        )
        return is_ragged or any(len(name.split()) > MAX_TITLE_WORDS for name in frame.columns)


def open_table_files(
    sources: Sequence[tuple[str, InputFile]], options: TableOptions, names: Collection[str] = ()
) -> list[TableFile]:
    """Return a table for each file or sheet. Among several files, documents that hold none are left out."""
    budget = min(max(SAMPLE_BYTES // len(sources), MIN_FILE_SAMPLE_BYTES), MAX_FILE_SAMPLE_BYTES)
    files = []
    for name, source in sources:
        try:
            with naming([name] if len(sources) > 1 else []):
                files += _tables_in(name, source, options, names, budget, len(sources) == 1)
        except Refusal:
            if len(sources) == 1 or _split(name)[1] not in _DOCUMENT_EXTENSIONS:
                raise
    if not files:
        raise Refusal(f"No table can be read in {listed(name for name, _ in sources)}.")
    return files


def whole_file(name: str, table: Table) -> TableFile:
    """Return a table that has been read already."""
    sample = first_rows(table, SAMPLE_ROWS)
    share = sample.frame.height / table.frame.height if table.frame.height else 1
    return TableFile(name, table.sheet or _split(name)[0], sample, share, lambda only: table)


def first_rows(table: Table, count: int) -> Table:
    files = None if table.files is None else table.files[:count]
    return replace(
        table,
        frame=table.frame[:count],
        rows=table.rows[:count],
        overlong=table.overlong[:count],
        files=files,
    )


def joined_parts(parts: Sequence[tuple[str, Table]], name_files: bool) -> Table:
    """Return the parts of a table as one. With `name_files`, or several parts, each row knows its file."""
    first = parts[0][1]
    if len(parts) == 1 and not name_files:
        return first
    limits.check(sum(table.frame.height for _, table in parts), limits.ROWS, "rows in one table")
    files = pl.Enum(list(dict.fromkeys(name for name, _ in parts)))
    return replace(
        first,
        frame=pl.concat([table.frame for _, table in parts], how="diagonal"),
        rows=pl.concat([table.rows for _, table in parts]),
        overlong=pl.concat([table.overlong for _, table in parts]),
        typed_numbers=frozenset().union(*(table.typed_numbers for _, table in parts)),
        notes=[f"In {listed([name])}: {note}" for name, table in parts for note in table.notes],
        files=pl.concat(
            [pl.Series([name], dtype=files).new_from_index(0, table.frame.height) for name, table in parts]
        ),
    )


@contextmanager
def naming(files: Collection[str]) -> Iterator[None]:
    """Put the names of the files, if there are any, before a refusal."""
    try:
        yield
    except Refusal as refusal:
        if len(files):
            refusal.args = (f"In {listed(files, 3)}: {refusal}",)
        raise


def _tables_in(
    name: str, source: InputFile, options: TableOptions, names: Collection[str], budget: int, is_alone: bool
) -> list[TableFile]:
    if source.format == "excel":
        sheets = parse_sheets(source, options, names=names)
        if len(sheets) == 1:
            return [whole_file(name, replace(sheets[0], sheet=None))]
        return [whole_file(str(each.sheet) if is_alone else f"{name}, {each.sheet}", each) for each in sheets]
    read = partial(parse_table, options=options, progress=silent, names=names)
    if source.format == "parquet":
        sample = read(source, maximum_rows=SAMPLE_ROWS)
        is_whole, size = sample.frame.height < SAMPLE_ROWS, sample.frame.estimated_size() / 10
    elif source.format == "csv":
        head, is_whole = source.first_lines(budget)
        sample, size = read(head), head.size
    else:
        return [whole_file(name, read(source))]
    if is_whole:
        return [TableFile(name, _split(name)[0], sample, 1, lambda only: sample)]
    share, whole = min(size / source.size, 0.9), partial(read, source, keeps_times=True)
    return [TableFile(name, _split(name)[0], sample, share, lambda only: whole(only=only))]


def _split(name: str) -> tuple[str, str]:
    """Return a file's stem and extension, as they are when it is unpacked."""
    while name.lower().endswith(_PACKED_EXTENSIONS):
        name = name.rpartition(".")[0]
    stem, _, extension = name.rpartition(".")
    return (stem, extension.lower()) if stem else (name, "")
