"""Tells an OMOP or FHIR export from a plain table, and reads whichever it is given."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import InputFile, open_files
from mining.engines.logs.readers.options import COLUMN_FIELDS, TableOptions
from mining.engines.logs.readers.standards import omop
from mining.engines.logs.readers.standards.clinical_records import COLUMNS, ClinicalRecords
from mining.engines.logs.readers.tables import Table, parse_table
from mining.engines.progress import Progress, part_of, silent
from mining.engines.words import listed

_HEAD_BYTES = 1 << 16
_NEITHER = "Give the tables of an OMOP database, or the NDJSON files of a FHIR bulk export."


def read_event_table(
    path: Path, options: TableOptions, progress: Progress = silent, *, names: Collection[str] = ()
) -> Table:
    """Read a file as `read_table` does, or an OMOP or FHIR export as the table of its events."""
    sources = open_files(path, progress)
    name, only = sources[0]
    if len(sources) > 1 or only.format == "json":
        return _clinical_records(sources, options, progress).events
    table = parse_table(only, options, progress, names=names)
    named = {getattr(options, field, None) for field in COLUMN_FIELDS} - set(COLUMNS)
    # Whoever names one of an OMOP table's own columns wants it read as it stands.
    if omop.holds_events(table) and named.isdisjoint(table.columns):
        return omop.read_omop([(name, table)]).events
    return table


def read_clinical_records(path: Path, options: TableOptions, progress: Progress = silent) -> ClinicalRecords:
    """Read an OMOP or FHIR export, in one file or several."""
    return _clinical_records(open_files(path, progress), options, progress)


def is_standard_export(sources: list[tuple[str, InputFile]]) -> bool:
    """Tell from the files' first rows whether they are an OMOP or FHIR export."""
    from mining.engines.logs.readers.standards import fhir

    return any(
        fhir.holds_resources(source) if source.format == "json" else omop.is_event_key(_omop_key(source))
        for _, source in sources
    )


def _omop_key(source: InputFile) -> str | None:
    """Return the column that tells which OMOP table a file is, from its first rows."""
    if source.format == "csv":
        with source.open() as stream:
            words = re.findall(r"\w+", stream.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore"))
        return omop.key_column_of(words)
    if source.format not in ("parquet", "excel"):
        return None
    table = parse_table(source, TableOptions(), silent, names=omop.HEADER_NAMES, header=True, maximum_rows=1)
    return omop.key_column_of(table.columns)


def _clinical_records(
    sources: list[tuple[str, InputFile]], options: TableOptions, progress: Progress
) -> ClinicalRecords:
    from mining.engines.logs.readers.standards import fhir

    if resources := [
        (name, source) for name, source in sources if source.format == "json" and fhir.holds_resources(source)
    ]:
        export, used = fhir.read_fhir(resources, progress), {name for name, _ in resources}
    elif tables := _omop_tables(sources, options, progress):
        export, used = omop.read_omop(tables), {name for name, _ in tables}
    elif len(sources) > 1:
        raise Refusal(
            f"These files are not an OMOP or FHIR export: {listed((name for name, _ in sources), 5)}. "
            "Give one of them alone; on the site, the others can then be added to its log."
        )
    else:
        raise Refusal(
            f"The file is {'JSON, but ' * (sources[0][1].format == 'json')}neither OMOP nor FHIR. {_NEITHER}"
        )
    unused = [name for name, _ in sources if name not in used]
    notes = [*export.events.notes, *([f"Passed over {listed(unused, 10)}."] if unused else [])]
    return replace(export, events=replace(export.events, notes=notes))


def _omop_tables(
    sources: list[tuple[str, InputFile]], options: TableOptions, progress: Progress
) -> list[tuple[str, Table]]:
    tables, cells = [], 0
    for done, (name, source) in enumerate(sources):
        if not _may_be_omop(source):
            continue
        share = part_of(progress, done / len(sources), (done + 1) / len(sources))
        try:
            table = parse_table(source, options, share, names=[*omop.KEY_COLUMNS, "person_id"], header=True)
        except Refusal as refusal:
            refusal.args = (f"In {listed([name])}: {refusal}",)
            raise
        if omop.key_column_of(table.columns):
            cells += table.frame.height * table.frame.width
            limits.check(cells, limits.CELLS, "cells", "Export fewer tables.")
            tables.append((name, table))
    return tables


def _may_be_omop(source: InputFile) -> bool:
    """Tell by its header whether a file may be needed, so that a vocabulary's largest are not read."""
    if source.format != "csv":
        return source.format in ("parquet", "excel")
    with source.open() as stream:
        head = stream.read(_HEAD_BYTES).replace(b"\0", b"").lower()
    return any(column.encode() in head for column in omop.KEY_COLUMNS)
