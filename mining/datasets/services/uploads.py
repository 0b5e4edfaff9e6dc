"""The steps of an upload: receive, preview, correct and import. A new dataset exists only after the last."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from io import SEEK_END, BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Now

from careweb.accounts.models import Hospital, Member
from careweb.audit import trail
from careweb.errors import Refusal
from careweb.operations import disk
from mining import features
from mining.datasets.services import datasets, saved_recipes
from mining.datasets.services.upload_kinds import UPLOAD_KINDS, Draft, FirstLook, UploadKind
from mining.engines.logs.readers.refusals import BadRows
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.parameters import InvalidParameter, Parameters
from mining.engines.progress import Progress
from mining.jobs.services import jobs
from mining.jobs.services.jobs import Save
from mining.models.bulk import compress_quickly, copy_rows, read_bytes
from mining.models.datasets import Case, Dataset, of_hospital
from mining.models.jobs import Job
from mining.models.uploads import Chunk, Upload

CHUNK_BYTES = 8 << 20
MAX_NAME_LENGTH = 60  # A file system allows 255 bytes, and a letter can take four.
RETENTION = timedelta(days=1)
_FILE, _READING, _EXTRACT = Chunk.Content.FILE, Chunk.Content.READING, Chunk.Content.EXTRACT


def uploads_of(member: Member) -> QuerySet[Upload]:
    return member.hospital.uploads.filter(dataset__deletion=None)


def unfinished(member: Member) -> QuerySet[Upload]:
    return (
        uploads_of(member)
        .filter(Exists(Chunk.objects.filter(upload=OuterRef("pk"))))
        .defer("preview", "recipe", "proposal")
    )


def problem_with(upload: Upload) -> dict[str, Any]:
    """Return what stops the import: its `message`, and any `field`, `readings` and bad `rows`."""
    if upload.job.is_active:
        return {}  # The preview is of earlier options.
    if upload.job.error:
        return {"message": upload.job.error, **upload.job.error_details}
    preview = upload.preview or {}
    return preview.get("problem") or {}


def bad_rows_of(upload: Upload) -> list[Any]:
    """Return the first rows that cannot be read with the upload's options, as numbers and causes."""
    return problem_with(upload).get("rows") or current_preview(upload).get("bad_rows") or []


def current_preview(upload: Upload) -> dict[str, Any]:
    """Return the preview, unless it is of other options or another recipe than the upload now has."""
    return upload.preview if upload.preview and _is_as_previewed(upload) else {}


def is_partly_previewed(upload: Upload) -> bool:
    """Return whether the top of the file can be shown, while a job reads the rest."""
    is_previewing = upload.job.kind == Job.Kind.PREVIEW and upload.job.is_active
    return is_previewing and bool(current_preview(upload).get("is_partial"))


def with_zone_of(recipe: Recipe, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options with the recipe's time zone, if it states one."""
    return {**options, **recipe.options.model_dump(include={"timezone"}, exclude_unset=True)}


def extract_of(upload: Upload) -> bytes:
    return b"".join(read_bytes(upload.chunks.filter(content=_EXTRACT).order_by("pk")))


def has_extract(upload: Upload) -> bool:
    return upload.chunks.filter(content=_EXTRACT).exists()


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
    recipe: Recipe | None = None,
) -> Upload:
    """Store a file and queue its preview, for a new dataset called `name` or for `dataset`."""
    declared = UPLOAD_KINDS[kind]
    actor.require(declared.permission)
    if not declared.takes_file:
        raise Refusal("That kind of change takes no file.")
    disk.check_room(file_bytes=file.seek(0, SEEK_END))
    file.seek(0)
    upload = Upload(hospital=actor.hospital, uploaded_by=actor.user, kind=kind, file_name=file_name, size=0)
    upload.name, upload.dataset, upload.replaces = name, dataset, replaces
    upload.proposes_activities = proposes_activities
    if "timezone" in declared.options.model_fields:
        upload.options = {"timezone": actor.hospital.timezone}
    if dataset and declared.appends:
        before = dataset.version.source.get("options", {})
        upload.options |= {"timezone": before["timezone"]} if "timezone" in before else {}
        recipe = recipe or saved_recipes.for_later_files(dataset.version)
    if recipe:
        upload.recipe, upload.options = _stored(declared, recipe), with_zone_of(recipe, upload.options)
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
    *,
    actor: Member,
    upload: Upload,
    options: Parameters,
    step: Job.Kind,
    recipe: Recipe | None = None,
    drops_recipe: bool = False,
    new_extract: bool = False,
    then_study: bool = False,
) -> None:
    """Preview again, or import, with corrected options and any corrected recipe. Any preview stops."""
    kind = UPLOAD_KINDS[upload.kind]
    actor.require(kind.permission)
    upload.refresh_from_db(from_queryset=Upload.objects.select_for_update(no_key=True))
    previous, values = upload.job, options.model_dump(mode="json")
    if (previous.is_active and previous.kind == Job.Kind.IMPORT) or upload.is_imported:
        return  # A second click.
    before = kind.options.checked(upload.options).model_dump(mode="json")
    changed = {name for name in values if values[name] != before[name]} - {"skip_bad_rows"}
    if recipe or drops_recipe:
        upload.recipe = recipe and _stored(kind, recipe)
    if not upload.recipe and (changed or drops_recipe):
        upload.proposal, new_extract = None, True
    if new_extract or changed & {"sheet", "encoding"}:
        upload.chunks.filter(content=_EXTRACT).delete()
    upload.options = values
    upload.studied_by = actor if then_study else None
    upload.job = jobs.enqueue(actor.hospital, step)
    upload.save()
    previous.delete()
    if step == Job.Kind.IMPORT:
        trail.changed(actor, f"Started an import into “{upload.name}”")


def _stored(kind: UploadKind, recipe: Recipe) -> dict[str, Any]:
    if not kind.draft:
        raise InvalidParameter("recipe", "Only an event log takes a recipe.")
    if "\\u0000" in recipe.to_json():  # PostgreSQL cannot store it.
        raise InvalidParameter("recipe", "The recipe holds a null character.")
    return recipe.model_dump(mode="json")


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
    of_uploads = Q(upload__isnull=False) | Q(kind=Job.Kind.PREVIEW)
    Job.objects.filter(of_uploads, finished_at__lt=Now() - RETENTION).delete()


def preview_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    progress(0, "Looking at the file")
    options, draft, is_drafted = kind.options.checked(upload.options), Draft(), has_extract(upload)
    if first := _first_look(upload, options):
        return partial(_save_first_look, upload, options, first)
    is_partial = bool(upload.preview and upload.preview.get("is_partial"))
    was_readable = (upload.preview and not is_partial) or upload.proposal or is_drafted
    with _temporary_copy(upload) as path:
        try:
            if kind.draft and not is_drafted:
                draft = kind.draft(upload, path, options, progress)
                upload.proposal = draft.proposal or upload.proposal
            preview, cached = (
                (None, b"") if draft.is_shown_first else _preview(upload, path, options, progress)
            )
        except Refusal as refusal:
            if not (was_readable or isinstance(refusal, InvalidParameter)):
                upload.chunks.all().delete()  # No option can fix it, so nothing of it is kept.
                Upload.objects.filter(pk=upload.pk).update(preview=None)
            raise

    def save() -> None:
        disk.check_room(file_bytes=len(cached) + len(draft.extract))
        # When another job takes over, this one's row stays, since a page is watching it.
        latest = jobs.enqueue(upload.hospital, Job.Kind.PREVIEW) if draft.is_shown_first else job
        Upload.objects.filter(pk=upload.pk).update(preview=preview, proposal=upload.proposal, job=latest)
        upload.chunks.filter(content=_READING).delete()
        _store_chunks(upload, BytesIO(cached), _READING)
        _store_chunks(upload, BytesIO(draft.extract), _EXTRACT)

    return save


def _first_look(upload: Upload, options: Parameters) -> FirstLook | None:
    look = UPLOAD_KINDS[upload.kind].first_look
    if not look or upload.size <= CHUNK_BYTES or upload.followed_recipe or current_preview(upload):
        return None
    with _temporary_copy(upload, chunks=1) as path:
        return look(upload, path, options)


def _save_first_look(upload: Upload, options: Parameters, first: FirstLook) -> None:
    preview = _stored_preview(upload, options, first.preview) if first.preview else None
    job = jobs.enqueue(upload.hospital, Job.Kind.PREVIEW)
    Upload.objects.filter(pk=upload.pk).update(preview=preview, proposal=first.proposal, job=job)


def import_work(job: Job, progress: Progress) -> Save:
    upload, kind = job.upload, UPLOAD_KINDS[job.upload.kind]
    options = kind.options.checked(upload.options)
    disk.check_room(file_bytes=upload.size)
    if kind.read_cached and _can_reuse_preview(upload):
        with _temporary_copy(upload, _READING) as path:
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
        Upload.objects.filter(pk=upload.pk).update(dataset=dataset, preview=None, recipe=None, proposal=None)

    return save


def _preview(
    upload: Upload, path: Path, options: Parameters, progress: Progress
) -> tuple[dict[str, Any], bytes]:
    shown, cached = UPLOAD_KINDS[upload.kind].preview(upload, path, options, progress)
    return _stored_preview(upload, options, shown), cached


def _stored_preview(upload: Upload, options: Parameters, shown: Mapping[str, object]) -> dict[str, Any]:
    preview = {**shown, "asked": options.model_dump(mode="json"), "patients": _patients_in(upload, shown)}
    del preview["cases"]
    if upload.followed_recipe:
        preview["asked_recipe"] = upload.followed_recipe
    return preview


def _patients_in(upload: Upload, preview: Mapping[str, Any]) -> list[str]:
    named = preview.get("cases")
    cells = (cell for row in preview["rows"] for cell in row) if named is None else ()
    cases = [*(named or ()), *(event["case"] for event in preview["events"])]
    return patients_among(upload.hospital, cases, cells)


def patients_among(hospital: Hospital, cases: Iterable[str], cells: Iterable[str] = ()) -> list[str]:
    """Return the pseudonyms of `cases`, and of the known patients whom any of the other `cells` name.

    Either can be identifiers or pseudonyms.
    """
    cases = set(cases) - {""}
    pseudonym_of = {name: hospital.pseudonym(name) for name in cases.union(cells)}
    found = Case.objects.filter(of_hospital(hospital), pseudonym__in=[*pseudonym_of, *pseudonym_of.values()])
    known = set(found.values_list("pseudonym", flat=True))
    patients = {name: name if name in known else pseudonym for name, pseudonym in pseudonym_of.items()}
    return sorted({patient for name, patient in patients.items() if name in cases or patient in known})


def _can_reuse_preview(upload: Upload) -> bool:
    preview = upload.preview or {}
    if not (preview and upload.chunks.filter(content=_READING).exists()):
        return False
    return (upload.options.get("skip_bad_rows") or not preview["bad_row_count"]) and _is_as_previewed(upload)


def _is_as_previewed(upload: Upload) -> bool:
    preview = upload.preview or {}
    if upload.followed_recipe != preview.get("asked_recipe"):
        return False
    # The form does not ask for the only sheet, and sends several columns in an order of its own.
    same_anyway = {"skip_bad_rows"} | ({"sheet"} if len(preview["sheets"]) < 2 else set())
    given = UPLOAD_KINDS[upload.kind].options.checked(upload.options)
    asked, resolved, now = (
        {
            name: set(value) if isinstance(value, list) else value
            for name, value in options.items()
            if name not in same_anyway
        }
        for options in (preview["asked"], preview["options"], given.model_dump(mode="json"))
    )
    return now in (asked, resolved)


def _store_chunks(upload: Upload, file: IO[bytes], content: Chunk.Content = _FILE) -> int:
    """Store a file in chunks, and return its number of bytes."""
    size = 0
    compress_quickly()
    while data := file.read(CHUNK_BYTES):
        size += len(data)
        copy_rows(Chunk, ["upload", "content", "data"], [(upload.pk, content.value, data)])
    return size


@contextmanager
def _temporary_copy(
    upload: Upload, content: Chunk.Content = _FILE, chunks: int | None = None
) -> Iterator[Path]:
    """Yield a copy, or one of the first `chunks`, under the name from which a recipe names its table."""
    with TemporaryDirectory(prefix="careweb-upload-") as folder:
        path = Path(folder, Path(upload.file_name).name[:MAX_NAME_LENGTH].strip(".") or "file")
        with path.open("wb") as file:
            file.writelines(read_bytes(upload.chunks.filter(content=content).order_by("pk")[:chunks]))
        yield path
