"""Reads the concepts in use from CONCEPT and CONCEPT_ANCESTOR, which may have a hundred million rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from mining.engines.logs.readers.input_files import InputFile
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.standards.omop.tables import (
    ANCESTOR,
    CONCEPT,
    HEADER_NAMES,
    cells_of,
    columns_of,
    naming_file,
)
from mining.engines.logs.readers.tables import Table, parse_table
from mining.engines.progress import Progress, silent

PART_BYTES = 32 << 20
# Exports often come without the vocabulary, and these few concepts are in most of them.
_WELL_KNOWN = {
    "8507": "Male",
    "8532": "Female",
    "9201": "Inpatient Visit",
    "9202": "Outpatient Visit",
    "9203": "Emergency Room Visit",
    "262": "Emergency Room and Inpatient Visit",
    "9191": "Positive",
    "9189": "Negative",
}


@dataclass(frozen=True)
class Vocabulary:
    """An export's vocabulary files, by the column that tells their table."""

    files: list[tuple[str, str, InputFile]] = field(default_factory=list)  # That column, a name, the file.
    options: TableOptions = field(default_factory=TableOptions)
    progress: Progress = silent

    @property
    def has_names(self) -> bool:
        return any(key == CONCEPT for key, _, _ in self.files)

    def concepts(self, ids: pl.Series) -> pl.DataFrame:
        """Return `code`, `label`, `vocabulary`, `own_code` and `class` for each concept that is known."""
        columns = {
            "code": "concept_id",
            "label": CONCEPT,
            "vocabulary": "vocabulary_id",
            "own_code": "concept_code",
            "class": "concept_class_id",
        }
        found = columns_of(self._rows(CONCEPT, "concept_id", ids), **columns)
        usual = pl.DataFrame({"code": list(_WELL_KNOWN), "label": list(_WELL_KNOWN.values())})
        return pl.concat([found, usual], how="diagonal").unique("code", keep="first", maintain_order=True)

    def ancestors(self, ids: pl.Series) -> pl.DataFrame:
        """Return a `code` and a `parent` for each concept above these."""
        tables = self._rows(ANCESTOR, "descendant_concept_id", ids, only=["descendant_concept_id", ANCESTOR])
        pairs = columns_of(tables, code="descendant_concept_id", parent=ANCESTOR)
        return pairs.filter(pl.col("code") != pl.col("parent"))

    def _rows(
        self, table: str, column: str, ids: pl.Series, only: list[str] | None = None
    ) -> Iterator[Table]:
        ids = ids.unique().drop_nulls()
        for name, source in ((name, source) for key, name, source in self.files if key == table):
            where = (column, ids.to_list()) if source.format == "parquet" else None
            for part in source.parts(PART_BYTES, column) if source.format == "csv" else [source]:
                self.progress(1, "Reading the vocabulary")
                with naming_file(name):
                    rows = parse_table(
                        part, self.options, silent, names=HEADER_NAMES, header=True, only=only, where=where
                    )
                yield rows.filter(cells_of(rows, column).is_in(ids.implode()).fill_null(False))
