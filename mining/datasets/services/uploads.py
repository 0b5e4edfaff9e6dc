"""The steps of an upload: receive, preview, correct and import. A new dataset exists only after the last."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Member
from careweb.audit import trail
from careweb.errors import Refusal
from mining import features
from mining.datasets.services import datasets
from mining.datasets.services.upload_kinds import UPLOAD_KINDS, UploadKind
from mining.engines.logs.readers.refusals import BadRows
from mining.engines.parameters import InvalidParameter, Parameters
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.bulk import compress_quickly, copy_rows, read_bytes
from mining.models.datasets import Case, Dataset
from mining.models.jobs import Job
from mining.models.uploads import Chunk, Upload

CHUNK_BYTES = 8 << 20
RETENTION = timedelta(days=1)


def unfinished(member: Member) -> QuerySet[Upload]:
    return member.hospital.uploads.filter(Exists(Chunk.objects.filter(upload=OuterRef("pk")))).defer(
        "preview"
    )


def problem_with(upload: Upload) -> dict[str, Any]:
    """Return what stops the import: its `message`, and any `field`, `readings` and bad `rows`."""
    if upload.job.error:
        return {"message": upload.job.error, **upload.job.error_details}
    preview = upload.preview or {}
    return preview.get("problem") or {}


def bad_rows_of(upload: Upload) -> list[Any]:
    """Return the first rows that cannot be read with the upload's options, as numbers and causes."""
    return problem_with(upload).get("rows") or (upload.preview or {}).get("bad_rows") or []


def note_patients(member: Member, upload: Upload) -> None:
    """Note, for the request's audit entry, the patients whom the upload's preview and problem show."""
    if preview := upload.preview:
        member.patients_seen.update(
            preview["patients"] if "patients" in preview else _patients_in(upload, preview)
        )
    member.patients_seen.update(problem_with(upload).get("patients", ()))


@transaction.atomic
def receive(
    *,
    actor: Member,
    kind: str,
    file: IO[bytes],
    file_name: str,
    name: str,
    proposes_activities: bool = False,
    dataset: Dataset | None = None,
    replaces: bool = False,
) -> Upload:
    """Store a file and queue its preview, for a new dataset called `name` or for `dataset`."""
    declared = UPLOAD_KINDS[kind]
    actor.require(declared.permission)
    if not declared.takes_file:
        raise Refusal("That kind of change takes no file.")
    upload = Upload(hospital=actor.hospital, uploaded_by=actor.user, kind=kind, file_name=file_name, size=0)
    upload.name, upload.dataset, upload.replaces = name, dataset, replaces
    upload.proposes_activities = proposes_activities
    if "timezone" in declared.options.model_fields:
        upload.options = {"timezone": actor.hospital.timezone}
    if dataset and declared.appends:
        before = dataset.version.source.get("options", {})
        upload.options |= {field: before[field] for field in ("timezone", "encoding") if field in before}
    upload.job = jobs.enqueue(actor.hospital, Job.Kind.PREVIEW)
    upload.save()
    upload.size = _store_chunks(upload, file)
    upload.save(update_fields=["size"])
    trail.changed(actor, f"Uploaded a file {'to replace' if replaces else 'for'} “{name}”")
    return upload


@transaction.atomic
def start_edit(*, actor: Member, dataset: Dataset, kind: UploadKind, options: Parameters) -> Upload:
    """Queue a change that takes no file, such as a merge of names."""
    actor.require(kind.permission)
    trail.changed(actor, f"Asked for {kind.title} in “{dataset.name}”")
    return Upload.objects.create(
        hospital=actor.hospital,
        uploaded_by=actor.user,
        kind=kind.name,
        size=0,
        name=dataset.name,
        dataset=dataset,
        options=options.model_dump(mode="json"),
        job=jobs.enqueue(actor.hospital, Job.Kind.IMPORT),
    )


@transaction.atomic
def proceed(
    *, actor: Member, upload: Upload, options: Parameters, step: Job.Kind, then_study: bool = False
) -> None:
    """Preview again, or import, with corrected options."""
    actor.require(UPLOAD_KINDS[upload.kind].permission)
    upload.refresh_from_db(from_queryset=Upload.objects.select_for_update(no_key=True))
    previous = upload.job
    if previous.is_active or upload.is_imported:
        return  # A second click.
    upload.options = options.model_dump(mode="json")
    upload.studied_by = actor if then_study else None
    upload.job = jobs.enqueue(actor.hospital, step)
    upload.save()
    previous.delete()
    if step == Job.Kind.IMPORT:
        trail.changed(actor, f"Started an import into “{upload.name}”")


@transaction.atomic
def discard(*, actor: Member, upload: Upload) -> None:
    actor.require(UPLOAD_KINDS[upload.kind].permission)
    # An import that is committing holds this row.
    if not (latest := Upload.objects.select_for_update(no_key=True).filter(pk=upload.pk).first()):
        return
    if latest.is_imported:
        raise Refusal("This file has already been imported.")
    trail.changed(actor, f"Discarded the file for “{upload.name}”")
    latest.job.delete()


def drop_abandoned() -> None:
    Job.objects.filter(upload__isnull=False, finished_at__lt=Now() - RETENTION).delete()


def preview_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    progress(0, "Looking at the file")
    with _temporary_copy(upload) as path:
        try:
            preview, cached = _preview(upload, path, kind.options.checked(upload.options), progress)
        except Refusal as refusal:
            if upload.preview is None and not isinstance(refusal, InvalidParameter):
                upload.chunks.all().delete()  # No option can fix it, so nothing of it is kept.
            raise

    def save() -> None:
        upload.chunks.filter(is_reading=True).delete()
        _store_chunks(upload, BytesIO(cached), is_reading=True)
        Upload.objects.filter(pk=upload.pk).update(preview=preview)

    return save


def import_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    options = kind.options.checked(upload.options)
    if kind.read_cached and _can_reuse_preview(upload):
        with _temporary_copy(upload, is_reading=True) as path:
            store = kind.read_cached(upload, path, progress)
    else:
        with _temporary_copy(upload) as path:
            try:
                store = kind.read(upload, path, options, progress)
            except BadRows as refusal:
                # The job keeps this with the rows, which are then shown in place of the preview's.
                vars(refusal)["patients"] = _preview(upload, path, options, progress)[0]["patients"]
                raise

    def save() -> None:
        dataset = upload.dataset or upload.hospital.datasets.create(kind=kind.dataset_kind, name=upload.name)
        datasets.lock(dataset)
        store(dataset)
        for hook in features.hooks("after_import"):
            hook(upload, dataset)
        upload.chunks.all().delete()
        Upload.objects.filter(pk=upload.pk).update(dataset=dataset, preview=None)

    return save


def _preview(
    upload: Upload, path: Path, options: Parameters, progress: Progress
) -> tuple[dict[str, Any], bytes]:
    shown, cached = UPLOAD_KINDS[upload.kind].preview(upload, path, options, progress)
    preview = {**shown, "asked": options.model_dump(mode="json"), "patients": _patients_in(upload, shown)}
    del preview["cases"]
    return preview, cached


def _patients_in(upload: Upload, preview: Mapping[str, Any]) -> list[str]:
    """Return the pseudonyms of the patients in a preview, which has identifiers or pseudonyms."""
    named = preview.get("cases")
    # While the column of cases is unknown, any cell counts that names a patient whom the hospital knows.
    names = {cell for row in preview["rows"] for cell in row} if named is None else set(named)
    names |= {event["case"] for event in preview["events"]}
    pseudonym_of = {name: upload.hospital.pseudonym(name) for name in names}
    cases = Case.objects.filter(
        dataset__hospital=upload.hospital, pseudonym__in=[*names, *pseudonym_of.values()]
    )
    known = set(cases.values_list("pseudonym", flat=True))
    patients = {name if name in known else pseudonym for name, pseudonym in pseudonym_of.items()}
    return sorted(patients & known if named is None else patients)


def _can_reuse_preview(upload: Upload) -> bool:
    preview = upload.preview or {}
    if not upload.chunks.filter(is_reading=True).exists():
        return False
    if preview["bad_row_count"] and not upload.options["skip_bad_rows"]:
        return False
    # The form does not ask for the only sheet, and sends several columns in an order of its own.
    same_anyway = {"skip_bad_rows"} | ({"sheet"} if len(preview["sheets"]) < 2 else set())
    asked, resolved, now = (
        {
            name: set(value) if isinstance(value, list) else value
            for name, value in options.items()
            if name not in same_anyway
        }
        for options in (preview["asked"], preview["options"], upload.options)
    )
    return now in (asked, resolved)


def _store_chunks(upload: Upload, file: IO[bytes], *, is_reading: bool = False) -> int:
    """Store a file in chunks, and return its number of bytes."""
    size = 0
    compress_quickly()
    while data := file.read(CHUNK_BYTES):
        size += len(data)
        copy_rows(Chunk, ["upload", "is_reading", "data"], [(upload.pk, is_reading, data)])
    return size


@contextmanager
def _temporary_copy(upload: Upload, *, is_reading: bool = False) -> Iterator[Path]:
    with NamedTemporaryFile(prefix="careweb-upload-") as file:
        file.writelines(read_bytes(upload.chunks.filter(is_reading=is_reading).order_by("pk")))
        file.flush()
        yield Path(file.name)
