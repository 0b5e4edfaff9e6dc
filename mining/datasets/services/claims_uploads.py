"""A kind of upload for each kind of file that makes up claims."""

from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import create_model

from mining.datasets.services.claims import add_files
from mining.datasets.services.upload_kinds import PreviewResult, Store, UploadKind
from mining.engines import words
from mining.engines.logs.readers.options import ReadOptions, TableOptions
from mining.engines.logs.readers.row_errors import RowErrors
from mining.engines.logs.readers.table_preview import TrialImport, preview_table
from mining.engines.logs.readers.tables import Table
from mining.engines.parameters import parameter
from mining.engines.patterns.claims import SEXES
from mining.engines.patterns.files import french, parts
from mining.engines.patterns.files.cells import ColumnParser
from mining.engines.patterns.files.claims_builder import subject_of
from mining.engines.patterns.files.roles import COLUMNS, ROLES
from mining.engines.progress import Progress
from mining.engines.words import counted
from mining.models.datasets import Dataset
from mining.models.uploads import Upload

_DATES = ("day_order", "time_unit")
_READ_OPTIONS = {
    "deliveries": (*_DATES, "decimal_mark"),
    "diagnoses": _DATES,
    "periods": _DATES,
    "patients": _DATES,
    "stays": _DATES,
    "drugs": ("decimal_mark",),
}
_TITLES = {
    "deliveries": "claims (drug deliveries)",
    "diagnoses": "diagnoses",
    "periods": "observation periods",
    "patients": "a table of patients",
    "stays": "hospital stays",
    "drugs": "a drug table",
    "codes": "a code list",
}
_SUBJECTS = {"drugs": "drug classes", "diagnoses": "diagnoses", "both": "both drugs and diagnoses"}


def _options_class(role: str) -> type[TableOptions]:
    fields: dict[str, Any] = {
        name: (str | None, parameter(None, *COLUMNS[name])) for name in ROLES[role].columns
    }
    for name in _READ_OPTIONS.get(role, ()):
        fields[name] = (ReadOptions.model_fields[name].annotation, ReadOptions.model_fields[name])
    return create_model(f"{role.capitalize()}Options", __base__=TableOptions, **fields)


def _split(role: str, options: TableOptions) -> tuple[ReadOptions, parts.Columns]:
    values = options.model_dump()
    columns = {name: values.pop(name) for name in ROLES[role].columns}
    return ReadOptions.checked(values), columns


def _preview(
    role: str, upload: Upload, path: Path, options: TableOptions, progress: Progress
) -> PreviewResult:
    def guess(table: Table, options: TableOptions) -> TableOptions:
        return options.model_copy(update=parts.guessed_columns(table, role, _split(role, options)[1]))

    def attempt(table: Table, options: TableOptions) -> TrialImport:
        part = parts.part_from(table, role, *_split(role, options))
        return TrialImport(options, part.skipped, part.skipped_count, {"notes": [_description(part)]})

    def patients(table: Table, options: TableOptions) -> pl.Series | None:
        reading, columns = _split(role, options)
        if "patient" not in columns:
            return pl.Series(dtype=pl.String)
        if columns["patient"] not in table.columns:
            return None
        return ColumnParser(table, {"patient": str(columns["patient"])}, reading, RowErrors(table)).patients()

    names, read = parts.column_names(role), parts.reader_of(role)
    shown = preview_table(path, options, names, attempt, guess, read=read, cases_of=patients)
    return shown.model_dump(mode="json"), b""


def _description(part: parts.ClaimsPart) -> str:
    frame = part.frame
    if part.kind in french.TITLES:
        return f"Recognised as {french.TITLES[part.kind]}. Its columns are known, so leave them unset."
    if part.kind == "codes":
        found = f"{counted(frame['code'].n_unique(), 'code')}, for {_SUBJECTS[subject_of(frame)]}"
    elif part.kind == "drugs":
        found = counted(frame["drug"].n_unique(), "drug code")
    elif part.kind == "patients":
        patients = frame.group_by("patient").agg(pl.all().max())
        sexes = " and ".join(f"{(patients['sex'] == code).sum():,} {name}" for name, code in SEXES.items())
        found = (
            f"{counted(patients.height, 'patient')}: {sexes}, and {patients['born'].count():,} with an age"
        )
    else:
        days = frame.select(first=pl.nth(1).min(), last=pl.nth(1).max()).cast(pl.Date).row(0)
        first, last = map(words.day, days)
        found = f"{counted(frame.height, 'row')} of {counted(frame['patient'].n_unique(), 'patient')}"
        found += f", dated from {first} to {last}"
    return f"Read this way, it has {found}."


def _read(role: str, upload: Upload, path: Path, options: TableOptions, progress: Progress) -> Store:
    part = parts.read_part(path, role, *_split(role, options), progress)
    notes = [f"Left out {counted(part.skipped_count, 'row')} that could not be read."] if part.skipped else []
    source = {"file_name": upload.file_name, "options": options.model_dump(mode="json"), "notes": notes}
    return lambda dataset: add_files(dataset, {upload.file_name: (part.kind, part.frame)}, source)


UPLOADS = [
    UploadKind(
        name=name,
        title=_TITLES[name],
        explanation=role.explanation,
        dataset_kind=Dataset.Kind.CLAIMS,
        options=_options_class(name),
        column_options=tuple(role.columns),
        preview=partial(_preview, name),
        read=partial(_read, name),
        takes_many_files=name == "diagnoses",
        starts_dataset=name == "deliveries",
    )
    for name, role in ROLES.items()
]
