"""A file's way in: received, previewed, corrected, imported. Until the import commits, no dataset exists."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Member
from careweb.audit import trail
from mining.engines.errors import Refusal
from mining.engines.parameters import InvalidParameter, Parameters
from mining.engines.progress import Progress
from mining.models.datasets import Dataset
from mining.models.jobs import Job
from mining.models.uploads import Chunk, Upload
from mining.services import datasets, jobs
from mining.services.job_runner import Save
from mining.services.kinds import UPLOAD_KINDS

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


@transaction.atomic
def receive(
    *, actor: Member, kind: str, file: IO[bytes], file_name: str, name: str, dataset: Dataset | None = None
) -> Upload:
    """For a new dataset called `name`, or for the next version of `dataset`."""
    actor.require(UPLOAD_KINDS[kind].permission)
    upload = Upload(hospital=actor.hospital, uploaded_by=actor.user, kind=kind, file_name=file_name, size=0)
    upload.name, upload.dataset = name, dataset
    if "timezone" in UPLOAD_KINDS[kind].options.model_fields:
        upload.options = {"timezone": actor.hospital.timezone}
    upload.job = jobs.enqueue(actor.hospital, Job.Kind.PREVIEW)
    upload.save()
    while data := file.read(CHUNK_BYTES):
        upload.size += len(data)
        Chunk.objects.create(upload=upload, data=data)
    upload.save(update_fields=["size"])
    trail.changed(actor, f"Uploaded a file for “{name}”")
    return upload


@transaction.atomic
def proceed(*, actor: Member, upload: Upload, options: Parameters, step: Job.Kind) -> None:
    """Preview again, or import, with corrected options."""
    actor.require(UPLOAD_KINDS[upload.kind].permission)
    upload.refresh_from_db(from_queryset=Upload.objects.select_for_update(no_key=True))
    previous = upload.job
    if previous.is_active or upload.is_imported:
        return  # A second click.
    upload.options = options.model_dump(mode="json")
    upload.job = jobs.enqueue(actor.hospital, step)
    upload.save()
    previous.delete()
    if step == Job.Kind.IMPORT:
        trail.changed(actor, f"Started an import into “{upload.name}”")


@transaction.atomic
def discard(*, actor: Member, upload: Upload) -> None:
    actor.require(UPLOAD_KINDS[upload.kind].permission)
    if upload.is_imported:
        raise Refusal("This file has already been imported.")
    trail.changed(actor, f"Discarded the file for “{upload.name}”")
    upload.job.delete()


def drop_abandoned() -> None:
    Job.objects.filter(upload__isnull=False, finished_at__lt=Now() - KEPT_FOR).delete()


def preview_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    progress(0, "Looking at the file")
    with _on_disk(upload) as path:
        try:
            preview = kind.preview(path, kind.options.checked(upload.options))
        except Refusal as refusal:
            if upload.preview is None and not isinstance(refusal, InvalidParameter):
                upload.chunks.all().delete()  # No option can mend it, so nothing of it is kept.
            raise
    return lambda: Upload.objects.filter(pk=upload.pk).update(preview=preview)


def import_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    with _on_disk(upload) as path:
        store = kind.read(upload, path, kind.options.checked(upload.options), progress)

    def save() -> None:
        dataset = upload.dataset or upload.hospital.datasets.create(kind=kind.dataset_kind, name=upload.name)
        datasets.lock(dataset)
        store(dataset)
        upload.chunks.all().delete()
        Upload.objects.filter(pk=upload.pk).update(dataset=dataset, preview=None)

    return save


@contextmanager
def _on_disk(upload: Upload) -> Iterator[Path]:
    with NamedTemporaryFile(prefix="careweb-upload-") as file:
        for data in upload.chunks.order_by("pk").values_list("data", flat=True).iterator(chunk_size=1):
            file.write(data)
        file.flush()
        yield Path(file.name)
