"""An extract of large tables that holds some cases whole, so that a preview is quick and still true."""

import json
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.table_preview import PREVIEW_CELL_LENGTH, PREVIEW_ROWS
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.recipes.case_rows import CaseRows, Needs, first_cases, rows_with
from mining.engines.logs.recipes.inputs import open_input
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import TablePreview
from mining.engines.progress import Progress, part_of, silent

WHOLE_ROWS = 25_000  # A table up to this size is kept whole.
CASES = 20
MAX_CASE_ROWS = 200_000
SPREAD_ROWS = 1000  # From all over a table. They show how its dates and numbers are written.
MAX_VALUES = 50
_OWN = ("row", "overlong", "file", "drawn")


@dataclass(frozen=True, eq=False)
class Extract:
    tables: dict[str, Table]
    facts: list[TablePreview]
    drawn: dict[str, pl.Series]  # For each table that is not whole, which rows were drawn for their case.
    complete: Needs  # The values of a column for which every row is here.
    cases: list[str]

    @property
    def is_whole(self) -> bool:
        return not self.drawn

    def covers(self, needs: Needs) -> bool:
        return all(
            values <= self.complete.get((table, column), set())
            for (table, column), values in needs.items()
            if table in self.drawn
        )


def draw_extract(
    path: Path, recipe: Recipe, progress: Progress = silent, options: ReadOptions | None = None
) -> Extract:
    """Read the files once, and keep the small tables and the rows of some cases."""
    files = open_input(path, options or ReadOptions(), part_of(progress, 0, 0.1), recipe=recipe).files
    tables, facts = {}, []
    for done, (name, parts) in enumerate(files.parts.items()):
        progress(0.1 + 0.7 * done / len(files.parts), "Reading the tables")
        if parts:
            tables[name] = files.read(name, whole=True)
            facts.append(_facts(name, [part.name for part in parts], tables[name]))
    large = [name for name, table in tables.items() if table.frame.height > WHOLE_ROWS]
    if not large:
        return Extract(tables, facts, {}, {}, [])
    progress(0.8, "Choosing some cases")
    cases = first_cases(recipe, tables, CASES)
    while True:
        needs = CaseRows(recipe, tables).needs(cases)
        drawn = {name: _rows_needed(name, tables[name], needs) for name in large}
        if len(cases) < 2 or sum(int(rows.sum()) for rows in drawn.values()) <= MAX_CASE_ROWS:
            break
        cases = cases[::2]
    patient = recipe.table(recipe.case_table).patient if recipe.case_table else ""
    keys = {*cases, *needs.get((recipe.case_table, patient), ())}
    for name in large:
        kept = drawn[name] | _other_rows(name, tables[name], keys, needs)
        tables[name], drawn[name] = tables[name].filter(kept), drawn[name].filter(kept)
    return Extract(tables, facts, drawn, needs, cases)


def dump_extract(extract: Extract) -> bytes:
    """Return the extract as a zip of Arrow tables and JSON."""
    file, about = BytesIO(), {}
    with zipfile.ZipFile(file, "w") as archive:
        for place, (name, table) in enumerate(extract.tables.items()):
            own = zip(_OWN, (table.rows, table.overlong, table.files, extract.drawn.get(name)), strict=True)
            rows = pl.DataFrame({field: column for field, column in own if column is not None})
            for kind, frame in (("cells", table.frame), ("rows", rows)):
                archive.writestr(f"{place}.{kind}", frame.write_ipc(None, compression="zstd").getvalue())
            about[name] = {"format": table.format, "notes": list(table.notes), "roles": dict(table.roles)}
            about[name]["typed_numbers"] = sorted(table.typed_numbers)
        facts = [each.model_dump() for each in extract.facts]
        complete = [[*place, sorted(values)] for place, values in extract.complete.items()]
        archive.writestr(
            "about",
            json.dumps({"tables": about, "facts": facts, "complete": complete, "cases": extract.cases}),
        )
    return file.getvalue()


def load_extract(data: bytes) -> Extract:
    tables, drawn = {}, {}
    with zipfile.ZipFile(BytesIO(data)) as archive:
        about = json.loads(archive.read("about"))
        for place, (name, facts) in enumerate(about["tables"].items()):
            cells, own = (pl.read_ipc(archive.read(f"{place}.{kind}")) for kind in ("cells", "rows"))
            facts |= {"typed_numbers": frozenset(facts["typed_numbers"])}
            tables[name] = Table(
                cells, own["row"], own["overlong"], files=own.get_column("file", default=None), **facts
            )
            if "drawn" in own:
                drawn[name] = own["drawn"]
    complete = {(table, column): set(values) for table, column, values in about["complete"]}
    return Extract(tables, [TablePreview(**each) for each in about["facts"]], drawn, complete, about["cases"])


def _rows_needed(name: str, table: Table, needs: Mapping[tuple[str, str], Collection[str]]) -> pl.Series:
    rows = pl.repeat(False, table.frame.height, eager=True)
    for (owner, column), values in needs.items():
        if owner == name:
            rows |= rows_with(table.frame[column], values)
    return rows


def _other_rows(name: str, table: Table, keys: set[str], needs: Needs) -> pl.Series:
    """Return the first rows, a spread of all, and those with the keys in any column that may link."""
    spread = np.zeros(table.frame.height, bool)
    spread[:PREVIEW_ROWS] = spread[:: table.frame.height // SPREAD_ROWS + 1] = True
    rows = pl.Series(spread)
    for cells in table.frame:
        column = Column(cells.filter(spread))
        if column.may_be_key and column.distinct > MAX_VALUES:
            found = rows_with(cells, keys)
            if found.sum() <= WHOLE_ROWS:
                rows |= found
                needs.setdefault((name, cells.name), set()).update(keys)
    return rows


def _facts(name: str, files: list[str], table: Table) -> TablePreview:
    frame = table.frame
    sample = [Column(cells) for cells in frame.gather_every(frame.height // SPREAD_ROWS + 1)]
    few = (frame[column.name] for column in sample if column.distinct <= MAX_VALUES and not column.is_time)
    counts = {cells.name: cells.rename("value").fill_null("").value_counts(sort=True) for cells in few}
    return TablePreview(
        name=name,
        files=files,
        row_count=frame.height,
        columns=frame.columns,
        rows=[
            [(cell or "")[:PREVIEW_CELL_LENGTH] for cell in row] for row in frame.head(PREVIEW_ROWS).rows()
        ],
        time_columns=[column.name for column in sample if column.is_time],
        value_counts={
            column: dict(each.rows()) for column, each in counts.items() if each.height <= MAX_VALUES
        },
    )
