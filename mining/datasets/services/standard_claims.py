"""The upload of an OMOP or FHIR export as claims."""

from collections.abc import Collection
from pathlib import Path

from mining.datasets.services.claims import add_files
from mining.datasets.services.upload_kinds import PreviewResult, Store, UploadKind
from mining.engines.logs.readers.options import ReadOptions, TableOptions
from mining.engines.logs.readers.standards.clinical_records import ClinicalRecords
from mining.engines.logs.readers.standards.event_tables import read_clinical_records
from mining.engines.logs.readers.table_preview import TrialImport, preview_table
from mining.engines.logs.readers.tables import Table
from mining.engines.patterns.files.omop_fhir import parts_of, records_of
from mining.engines.patterns.files.roles import ROLES
from mining.engines.progress import Progress
from mining.engines.words import counted
from mining.models.datasets import Dataset
from mining.models.uploads import Upload


def _preview(upload: Upload, path: Path, options: TableOptions, progress: Progress) -> PreviewResult:
    exports: list[ClinicalRecords] = []

    def read(path: Path, options: TableOptions, progress: Progress, names: Collection[str]) -> Table:
        exports.append(read_clinical_records([path], options, progress))
        return records_of(exports[-1])

    def attempt(table: Table, options: TableOptions) -> TrialImport:
        parts, notes = parts_of(exports[-1], ReadOptions.checked(options.model_dump()))
        sizes = [f"{ROLES[part.kind].title}: {counted(part.frame.height, 'row')}." for part in parts]
        bad_rows = [row for part in parts for row in part.skipped]
        shown = {"notes": [*table.notes, *notes, " ".join(sizes)]}
        return TrialImport(options, bad_rows, sum(part.skipped_count for part in parts), shown)

    preview = preview_table(
        path, options, (), attempt, read=read, cases_of=lambda table, _: table.frame["patient"]
    )
    return preview.model_dump(mode="json"), b""


def _read(upload: Upload, path: Path, options: TableOptions, progress: Progress) -> Store:
    export = read_clinical_records([path], options, progress)
    parts, notes = parts_of(export, ReadOptions.checked(options.model_dump()))
    if skipped := sum(part.skipped_count for part in parts):
        notes.append(f"Left out {counted(skipped, 'row')} that could not be read.")
    tables = {f"{export.events.format.upper()} {part.kind}": (part.kind, part.frame) for part in parts}
    return lambda dataset: add_files(dataset, tables, {"file_name": upload.file_name, "notes": notes})


STANDARD_CLAIMS = UploadKind(
    name="standard-claims",
    title="OMOP or FHIR as claims",
    explanation=(
        "For studies of which drugs come before a diagnosis. Choose all the files at once, or a zip of "
        "them. From OMOP: DRUG_EXPOSURE and CONDITION_OCCURRENCE, "
        "with PERSON, VISIT_OCCURRENCE, OBSERVATION_PERIOD, CONCEPT and CONCEPT_ANCESTOR if you have them. "
        "From FHIR, as NDJSON or Bundles: Condition and the medication resources, with Patient and Encounter."
    ),
    dataset_kind=Dataset.Kind.CLAIMS,
    options=TableOptions,
    column_options=(),
    preview=_preview,
    read=_read,
    takes_many_files=True,
)
