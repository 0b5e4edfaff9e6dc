import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any, get_args, get_origin

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict

from careweb.errors import Refusal
from mining.datasets.services import uploads
from mining.datasets.services.upload_kinds import UPLOAD_KINDS, UploadKind
from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import zip_files
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.recipes.plain import COLUMN_OPTIONS
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.names import table_name
from mining.engines.logs.recipes.recipe import MAX_BYTES as MAX_RECIPE_BYTES
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.words import listed
from mining.models.datasets import Dataset
from mining.models.uploads import Upload
from mining.web.forms import ParametersForm

MAX_BYTES = limits.FILE_BYTES
TOO_LARGE = (
    f"The upload is larger than {MAX_BYTES / 1e9:g} GB. Compress it with zip or gzip, or split it by period."
)
_ASKED_WHEN_NEEDED = {"day_order", "time_unit", "skip_bad_rows"}


def recipe_in(file: UploadedFile) -> Recipe:
    return Recipe.from_json(file.read(MAX_RECIPE_BYTES + 1 + len(BOM_UTF8)).removeprefix(BOM_UTF8))


def name_of(files: Sequence[UploadedFile]) -> str:
    """Name files after the largest, since the first may be a README."""
    first, *others = sorted(files, key=lambda file: -(file.size or 0))
    return f"{first.name} and {len(others)} more" if others else str(first.name)


@contextmanager
def as_one_file(files: Sequence[UploadedFile]) -> Iterator[IO[bytes]]:
    """Yield the file, or a zip of them where there are several."""
    if len(files) == 1:
        yield files[0]
        return
    with zip_files([(str(file.name), file) for file in files]) as archive:
        yield archive


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        one = super().clean
        if (
            empty := [file.name for file in data if not file.size]
            if isinstance(data, list) and data[1:]
            else []
        ):
            raise forms.ValidationError(f"Choose the files again without the empty {listed(empty)}.")
        files = [one(file, initial) for file in (data if isinstance(data, list) and data else [data or None])]
        if sum(file.size for file in files) > MAX_BYTES:
            raise forms.ValidationError(TOO_LARGE)
        return files


class FileForm(forms.Form):
    file = _FilesField(widget=forms.FileInput({"data-max-bytes": MAX_BYTES, "data-too-large": TOO_LARGE}))
    name = forms.CharField(
        max_length=100, required=False, help_text="As colleagues will see it. If left empty, the file’s name."
    )
    recipe = forms.FileField(
        label="Saved recipe",
        required=False,
        help_text="One that was downloaded from another log, or made by careweb read. It says how the "
        "tables become events.",
    )
    way = forms.ChoiceField(
        label="What to do with it",
        choices={
            "add": "Add it to the log. Events that the log already has are not doubled",
            "replace": "Replace the log’s content with it. Cases that it lacks leave the log",
        },
        initial="add",
        required=False,
        widget=forms.RadioSelect,
        help_text="Either way it makes a new version. Earlier results and all labels are kept.",
    )

    def __init__(self, *args: Any, kind: UploadKind, into: Dataset | None) -> None:
        super().__init__(*args)
        self.is_for_claims = kind.dataset_kind == Dataset.Kind.CLAIMS
        if kind.takes_many_files:
            self.fields["file"].widget = _FilesInput(self.fields["file"].widget.attrs)
        if into:
            del self.fields["name"]
        if not (into and kind.appends):
            del self.fields["way"]
        self.fields["recipe"].folded = True  # type: ignore[attr-defined]
        if not kind.draft:
            del self.fields["recipe"]

    def clean_recipe(self) -> Recipe | None:
        try:
            return recipe_in(file) if (file := self.cleaned_data["recipe"]) else None
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal

    def dataset_name(self) -> str:
        """Return the name that was typed, or else the file's. Of several, a table of stays gives it."""
        files = self.cleaned_data["file"]
        main = max(files, key=lambda file: (hints.STAY(file.name), file.size))
        stem = re.sub(r"(?<=.)(\.[a-z]+)+$", "", main.name, flags=re.IGNORECASE)
        fallback = table_name(stem) if len(files) > 1 else stem
        if self.is_for_claims and len(files) > 1:
            fallback = "Claims"  # No one table says what they are.
        return self.cleaned_data["name"] or fallback[:100]


class _OptionsForm(ParametersForm):
    """The options with which an upload is read."""

    def _highlight_problem(self, problem: Mapping[str, Any]) -> None:
        """Fold away the questions that this file does not raise, and put first the one that stops it."""
        for name in _ASKED_WHEN_NEEDED & self.fields.keys():
            self.fields[name].folded = not self.initial.get(name)  # type: ignore[attr-defined]
        if (name := problem.get("field", "")) not in self.fields:
            return
        if readings := problem.get("readings"):
            meanings = [(value, f"{problem['example']} is {reading}") for value, reading in readings.items()]
            self.put(name, forms.ChoiceField(choices=meanings, widget=forms.RadioSelect))
        self.fields[name].folded = False  # type: ignore[attr-defined]
        self.fields[name].widget.attrs["aria-invalid"] = "true"
        self.order_fields([name])


class RecipeOptionsForm(_OptionsForm):
    """The options that a recipe leaves open. It names the columns itself."""

    parameters = ReadOptions
    is_asking = False
    leave_out = (*COLUMN_OPTIONS, "sheet")

    def __init__(self, data: QueryDict | None, upload: Upload) -> None:
        super().__init__(data, initial=upload.options)
        self._sheet = upload.options.get("sheet")

    def values(self) -> dict[str, object]:
        return super().values() | {"sheet": self._sheet}

    def ask(self, problem: Mapping[str, Any], *, shows_bad_rows: bool) -> None:
        """Fold away all but the question that stops the import. Only rows on show can be left out."""
        self._highlight_problem(problem)
        if not shows_bad_rows:
            del self.fields["skip_bad_rows"]
        for name, field in self.fields.items():
            field.folded = name not in (problem.get("field"), "skip_bad_rows")  # type: ignore[attr-defined]
        self.is_asking = shows_bad_rows or problem.get("field") in self.fields
        self._bound_fields_cache.clear()  # type: ignore[attr-defined]


class MappingForm(_OptionsForm):
    """The options with which an event log or another table is read, starting from the guesses."""

    def __init__(self, *args: Any, upload: Upload) -> None:
        kind, preview = UPLOAD_KINDS[upload.kind], upload.preview or {}
        self.parameters, self.column_options = kind.options, kind.column_options
        chosen = {name: value for name, value in upload.options.items() if value is not None}
        super().__init__(*args, initial=preview.get("options", {}) | chosen)
        for name in kind.column_options:
            self._offer_columns(name, preview.get("columns", []))
        self.order_fields(kind.column_options)
        self._offer_sheets(preview.get("sheets", []))
        self._highlight_problem(uploads.problem_with(upload))
        self._shows_bad_rows = bool(uploads.bad_rows_of(upload))

    def _offer_columns(self, name: str, columns: list[str]) -> None:
        if not columns:
            del self.fields[name]
            return
        declared = self.parameters.model_fields[name]
        choices = [(column, column) for column in columns]
        marked = {"data-column-role": declared.title}
        if any(
            get_origin(option) is tuple for option in (declared.annotation, *get_args(declared.annotation))
        ):
            choices.sort(key=lambda choice: choice[0] not in (self.initial.get(name) or ()))
            boxes = forms.CheckboxSelectMultiple(marked)
            self.put(name, forms.MultipleChoiceField(choices=choices, widget=boxes, required=False))
        else:
            menu = forms.Select(marked)
            self.put(name, forms.ChoiceField(choices=[("", "None"), *choices], widget=menu, required=False))

    def _offer_sheets(self, sheets: list[str]) -> None:
        if len(sheets) > 1:
            self.put("sheet", forms.ChoiceField(choices=[(sheet, sheet) for sheet in sheets]))
            self.fields["sheet"].folded = False  # type: ignore[attr-defined]
        else:
            self.fields.pop("sheet", None)

    def values(self) -> dict[str, object]:
        """Return the options, without the columns if the sheet has changed: they are then guessed afresh."""
        values = super().values()
        if self._shows_bad_rows and set(self.changed_data) - {"skip_bad_rows"}:
            values["skip_bad_rows"] = False  # The tick was for the rows on show, and these may be others.
        if "sheet" in self.changed_data:
            return {name: value for name, value in values.items() if name not in self.column_options}
        return values
