"""A file's way in: received, previewed, corrected, imported. Until the import commits, no dataset exists."""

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
from mining.datasets.services.upload_kinds import UPLOAD_KINDS, LivingKind, Revision
from mining.engines.logs.readers.refusals import BadRows
from mining.engines.parameters import InvalidParameter, Parameters
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.runner import Save
from mining.models.bulk import compress_quickly, copy_rows, read_bytes
from mining.models.datasets import Case, Dataset
from mining.models.jobs import Job
from mining.models.uploads import Chunk, Upload

CHUNK_BYTES = 8 << 20
KEPT_FOR = timedelta(days=1)


def unfinished(member: Member) -> QuerySet[Upload]:
    return member.hospital.uploads.filter(Exists(Chunk.objects.filter(upload=OuterRef("pk")))).defer(
        "preview"
    )


def problem_with(upload: Upload) -> dict[str, Any]:
    """What stops the import: its `message`, and the `field`, `readings` and bad `rows` where it has them."""
    if upload.job.error:
        return {"message": upload.job.error, **upload.job.error_details}
    preview = upload.preview or {}
    return preview.get("problem") or {}


def note_patients(member: Member, upload: Upload) -> None:
    """Notes, for the request's audit entry, the patients whom the upload's preview and problem show."""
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
    dataset: Dataset | None = None,
    replaces: bool = False,
) -> Upload:
    """For a new dataset called `name`, or for the next version of `dataset`."""
    declared = UPLOAD_KINDS[kind]
    actor.require(declared.permission)
    if isinstance(declared, Revision):
        raise Refusal("That kind of change takes no file.")
    upload = Upload(hospital=actor.hospital, uploaded_by=actor.user, kind=kind, file_name=file_name, size=0)
    upload.name, upload.dataset, upload.replaces = name, dataset, replaces
    if "timezone" in declared.options.model_fields:
        upload.options = {"timezone": actor.hospital.timezone}
    if dataset and isinstance(declared, LivingKind):
        before = dataset.version.source.get("options", {})
        upload.options |= {field: before[field] for field in ("timezone", "encoding") if field in before}
    upload.job = jobs.enqueue(actor.hospital, Job.Kind.PREVIEW)
    upload.save()
    upload.size = _keep(upload, file)
    upload.save(update_fields=["size"])
    trail.changed(actor, f"Uploaded a file {'to replace' if replaces else 'for'} “{name}”")
    return upload


@transaction.atomic
def revise(*, actor: Member, dataset: Dataset, kind: Revision, options: Parameters) -> Upload:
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
    Job.objects.filter(upload__isnull=False, finished_at__lt=Now() - KEPT_FOR).delete()


def preview_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    progress(0, "Looking at the file")
    with _on_disk(upload) as path:
        try:
            preview, reading = _look(upload, path, kind.options.checked(upload.options), progress)
        except Refusal as refusal:
            if upload.preview is None and not isinstance(refusal, InvalidParameter):
                upload.chunks.all().delete()  # No option can mend it, so nothing of it is kept.
            raise

    def save() -> None:
        upload.chunks.filter(is_reading=True).delete()
        _keep(upload, BytesIO(reading), is_reading=True)
        Upload.objects.filter(pk=upload.pk).update(preview=preview)

    return save


def import_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    options = kind.options.checked(upload.options)
    if isinstance(kind, LivingKind) and _is_as_previewed(upload):
        with _on_disk(upload, is_reading=True) as path:
            store = kind.resume(upload, path, progress)
    else:
        with _on_disk(upload) as path:
            try:
                store = kind.read(upload, path, options, progress)
            except BadRows as refusal:
                # The job keeps this with the rows, which are then shown in place of the preview's.
                vars(refusal)["patients"] = _look(upload, path, options, progress)[0]["patients"]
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


def _look(
    upload: Upload, path: Path, options: Parameters, progress: Progress
) -> tuple[dict[str, Any], bytes]:
    kind = UPLOAD_KINDS[upload.kind]
    shown, reading = (
        kind.look(upload, path, options, progress) if kind.look else (kind.preview(path, options), b"")
    )
    preview = {**shown, "asked": options.model_dump(mode="json"), "patients": _patients_in(upload, shown)}
    del preview["cases"]
    return preview, reading


def _patients_in(upload: Upload, preview: Mapping[str, Any]) -> list[str]:
    """The pseudonyms of those whom a preview shows. A file may name them by identifier or by pseudonym."""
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


def _is_as_previewed(upload: Upload) -> bool:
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


def _keep(upload: Upload, file: IO[bytes], *, is_reading: bool = False) -> int:
    """Gives the number of bytes."""
    size = 0
    compress_quickly()
    while data := file.read(CHUNK_BYTES):
        size += len(data)
        copy_rows(Chunk, ["upload", "is_reading", "data"], [(upload.pk, is_reading, data)])
    return size


@contextmanager
def _on_disk(upload: Upload, *, is_reading: bool = False) -> Iterator[Path]:
    with NamedTemporaryFile(prefix="careweb-upload-") as file:
        file.writelines(read_bytes(upload.chunks.filter(is_reading=is_reading).order_by("pk")))
        file.flush()
        yield Path(file.name)
