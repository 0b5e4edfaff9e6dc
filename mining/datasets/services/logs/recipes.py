"""An upload's recipe: proposing it, and trying a change of it on an extract of the files."""

from contextlib import suppress
from pathlib import Path

from careweb.accounts.models import Member
from careweb.errors import Refusal
from mining.datasets.services import uploads
from mining.datasets.services.logs import versions
from mining.datasets.services.upload_kinds import Draft
from mining.engines.logs.readers.input_files import open_files
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.standards.event_tables import is_standard_export
from mining.engines.logs.recipes.extract import Extract, draw_extract, dump_extract, load_extract
from mining.engines.logs.recipes.inputs import open_input
from mining.engines.logs.recipes.plain import COLUMN_OPTIONS, plain_recipe, with_options
from mining.engines.logs.recipes.preview import preview_recipe
from mining.engines.logs.recipes.proposing.names import table_name
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import RecipePreview
from mining.engines.progress import Progress
from mining.models.jobs import Job
from mining.models.uploads import Upload

QUICK_BYTES = 2_000_000  # Files up to this size are read whole before anything is shown.
_OF_ONE_RECIPE = (*COLUMN_OPTIONS, "skip_bad_rows")
_TABLE_FORMATS = ("csv", "excel", "parquet")


def followed(upload: Upload) -> Recipe | None:
    """Return the upload's recipe, or None for an event log, which its options describe."""
    recipe = upload.followed_recipe
    return _in_zone(Recipe.checked(recipe), upload.options["timezone"]) if recipe else None


def _in_zone(recipe: Recipe, zone: str) -> Recipe:
    return recipe.model_copy(update={"options": recipe.options.model_copy(update={"timezone": zone})})


def settled(recipe: Recipe, options: ReadOptions) -> Recipe:
    """Return the recipe with the time zone, date order and so on that the options give."""
    return _in_zone(with_options(recipe, options), options.timezone)


def options_for(upload: Upload, recipe: Recipe | None) -> ReadOptions:
    """Return the upload's options as they are for another recipe: with no columns, and no rows left out."""
    kept = {name: value for name, value in upload.options.items() if name not in _OF_ONE_RECIPE}
    return ReadOptions.checked(uploads.with_zone_of(recipe, kept) if recipe else kept)


def is_editable(upload: Upload) -> bool:
    is_importing = upload.job.kind == Job.Kind.IMPORT and upload.job.is_active
    return bool(upload.followed_recipe) and not is_importing and upload.chunks.exists()


def draft(upload: Upload, path: Path, options: ReadOptions, progress: Progress) -> Draft:
    """Propose a recipe and draw its extract. Large files take a job for each, so that neither waits."""
    recipe, proposal = followed(upload), None
    if not recipe:
        if not (recipe := proposal_for(upload, path, options)):
            return Draft()
        proposal = recipe.model_dump(mode="json")
        if upload.size > QUICK_BYTES:
            return Draft(proposal, is_shown_first=True)
    extract = draw_extract(path, recipe, progress, options)
    return Draft(proposal, dump_extract(extract), is_shown_first=upload.size > QUICK_BYTES)


def proposal_for(upload: Upload, path: Path, options: ReadOptions) -> Recipe | None:
    if options.activity is not None or options.start is not None:
        return None
    with suppress(Refusal):  # The preview meets it again, and says which option would mend it.
        sources = open_files(path, for_samples=True)
        if is_standard_export(sources) or not any(file.format in _TABLE_FORMATS for _, file in sources):
            return None
        previous = versions.previous_import(upload.dataset)
        opened = open_input(path, options, previous=previous, for_samples=True)
        return None if opened.guessed or opened.recipe.is_plain else opened.recipe
    return None


def can_start_from(upload: Upload) -> bool:
    """Return whether the upload is a table that is read as an event log, but could follow a recipe."""
    return upload.kind == "log" and (upload.preview or {}).get("format") in _TABLE_FORMATS


def start_from_columns(*, actor: Member, upload: Upload, options: ReadOptions) -> None:
    """Turn the columns that were chosen for an event log into a recipe."""
    assert upload.preview
    name = table_name(upload.file_name.partition(".")[0]) or "Table"
    recipe = plain_recipe(name, upload.preview["columns"], options)
    others = options.model_copy(update=dict.fromkeys(COLUMN_OPTIONS) | {"skip_bad_rows": False})
    uploads.proceed(actor=actor, upload=upload, options=others, step=Job.Kind.PREVIEW, recipe=recipe)


def extract_of(upload: Upload) -> Extract | None:
    data = uploads.extract_of(upload)
    return load_extract(data) if data else None


def trial(member: Member, extract: Extract, recipe: Recipe, options: ReadOptions, case: str) -> RecipePreview:
    """Try a recipe on an extract, and note the patient whom it shows for the audit trail."""
    preview = preview_recipe(extract, settled(recipe, options), case)
    note_cases(member, [preview.shown.case] if preview.shown else [])
    return preview


def note_cases(member: Member, cases: list[str]) -> None:
    member.patients_seen.update(uploads.patients_among(member.hospital, cases))


def note_cells(member: Member, recipe: Recipe, name: str, columns: dict[str, list[str]]) -> None:
    """Note the patients whom some cells of a table name."""
    keys = [it for table in recipe.tables if table.name == name for it in (table.case, table.patient)]
    cases = [cell for key in keys for cell in columns.get(key, ())]
    cells = (cell for column in columns.values() for cell in column)
    member.patients_seen.update(uploads.patients_among(member.hospital, cases, cells))
