"""The kinds of upload that change a log: a file of events, and a merge of activity names."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from django.db import transaction

from careweb.errors import Refusal
from careweb.operations import disk
from mining.datasets.services import datasets, erased_patients
from mining.datasets.services.logs import lost_rows, recipes, versions
from mining.datasets.services.upload_kinds import FirstLook, PreviewResult, Store, UploadKind
from mining.engines.logs.readers import reading
from mining.engines.logs.readers.input_files import open_files
from mining.engines.logs.readers.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.readers.serialization import dump_read_result, load_read_result
from mining.engines.logs.recipes.table_files import MAX_FILE_SAMPLE_BYTES
from mining.engines.progress import Progress, part_of
from mining.models.datasets import Case, Dataset
from mining.models.uploads import Upload

CASES_AT_A_TIME = 2000


def _first_look(upload: Upload, path: Path, options: ReadOptions) -> FirstLook | None:
    """Propose a recipe from the top of a CSV file, or else preview that top if the log is a new one."""
    with suppress(Refusal):  # As of a zip that is cut short. The whole file is judged next.
        (_, top), *others = open_files(path, for_samples=True)
        if others or top.format != "csv":
            return None
        path.write_bytes(top.first_lines(min(MAX_FILE_SAMPLE_BYTES, path.stat().st_size - 1))[0].read())
        if recipe := recipes.proposal_for(upload, path, options):
            return FirstLook(proposal=recipe.model_dump(mode="json"))
        if not upload.dataset:  # Otherwise it matters most what the whole file would do to the log.
            # Later rows may settle what these leave open, and leave to drop bad rows must be for all of them.
            unsaid: dict[str, object] = {"problem": None, "bad_rows": [], "bad_row_count": 0, "notes": []}
            shown = reading.preview(path, options).model_dump(mode="json")
            return FirstLook(preview=shown | unsaid | {"is_partial": True})
    return None


def _preview(upload: Upload, path: Path, options: ReadOptions, progress: Progress) -> PreviewResult:
    previous, recipe = versions.previous_import(upload.dataset), recipes.followed(upload)
    preview, read = reading.preview_and_read(path, options, part_of(progress, 0, 0.9), previous, recipe)
    shown = preview.model_dump(mode="json")
    if read:
        kept = versions.without_erased(upload.hospital, read, upload.dataset)
        shown |= {"notes": kept.notes, "case_count": kept.log.case_count, "event_count": kept.log.event_count}
        shown["activity_count"] = len(kept.log.activity.names)
        shown["steps"] = [step.model_dump() for step in read.steps]
        lost = lost_rows.cases_lost(kept)
        known = versions.traces_named(upload.dataset, lost) if upload.dataset and not upload.replaces else ()
        shown["cases_lost"] = len(lost) - len(known)
        if upload.dataset:
            progress(0.9, "Comparing it with the log")
            shown["changes"] = versions.preview_append(upload.dataset, kept, replaces=upload.replaces)
    return shown, dump_read_result(read) if read else b""


def _read(upload: Upload, path: Path, options: ReadOptions, progress: Progress) -> Store:
    previous, recipe = versions.previous_import(upload.dataset), recipes.followed(upload)
    read = reading.read_log(path, options, progress, event_attributes=True, previous=previous, recipe=recipe)
    return _store(upload, read)


def _store(upload: Upload, read: reading.ReadResult) -> Store:
    disk.check_room(events=read.log.event_count)  # The size of a compressed file says little.
    if upload.dataset and upload.dataset.monitors.exists():
        kept = versions.without_erased(upload.hospital, read, upload.dataset)
        _add_cases_ahead(upload.dataset, kept.log.case_ids)
    return lambda dataset: versions.append_upload(
        dataset, read, upload.file_name, replaces=upload.replaces, propose=upload.proposes_activities
    )


def _add_cases_ahead(log: Dataset, identifiers: Sequence[str]) -> None:
    """Commit the new cases before the import. A live event on one would otherwise wait for all of that."""
    hospital = log.hospital
    for begin in range(0, len(identifiers), CASES_AT_A_TIME):
        names = set(identifiers[begin : begin + CASES_AT_A_TIME])
        with transaction.atomic():
            datasets.lock(log)  # An erasure may have been asked for meanwhile.
            names -= erased_patients.erased_among(hospital, names)
            cases = [Case(dataset=log, identifier=it, pseudonym=hospital.pseudonym(it)) for it in names]
            # In one order, so that this and a batch of live events never wait for each other.
            Case.objects.bulk_create(sorted(cases, key=lambda it: it.identifier), ignore_conflicts=True)


LOG = UploadKind(
    name="log",
    title="an event log",
    explanation=(
        "Choose a finished event log, or the tables that you have: an audit sheet with a row for each "
        "patient, or admissions, transfers, results and prescriptions, all at once. They can be CSV, Excel, "
        "XES or Parquet, OMOP tables or a FHIR export, zipped or not."
    ),
    dataset_kind=Dataset.Kind.LOG,
    options=ReadOptions,
    column_options=(*COLUMN_FIELDS, "result"),
    first_look=_first_look,
    draft=recipes.draft,
    preview=_preview,
    read=_read,
    read_cached=lambda upload, path, progress: _store(upload, load_read_result(path)),
    takes_many_files=True,
    appends=True,
)
MERGE = UploadKind(
    name="merge",
    title="a merge of activity names",
    explanation="",
    dataset_kind=Dataset.Kind.LOG,
    options=versions.Merge,
    column_options=(),
    read=lambda upload, path, options, progress: lambda dataset: versions.merge_names(dataset, options.names),
    takes_file=False,
    starts_dataset=False,
    next_route="log:quality",
)
