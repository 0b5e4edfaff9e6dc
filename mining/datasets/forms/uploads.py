import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any, get_args, get_origin

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone
from django.utils.formats import date_format

from mining.datasets.services import uploads
from mining.datasets.services.upload_kinds import UPLOAD_KINDS, UploadKind
from mining.engines.logs import limits
from mining.engines.logs.readers.input_files import zip_files
from mining.models.datasets import Dataset
from mining.models.uploads import Upload
from mining.web.forms import ParametersForm

MAX_BYTES = limits.FILE_BYTES
TOO_LARGE = (
    f"The upload is larger than {MAX_BYTES / 1e9:g} GB. Compress it with zip or gzip, or split it by period."
)
_ASKED_WHEN_NEEDED = {"day_order", "time_unit", "skip_bad_rows"}


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        one = super().clean
        files = [one(file, initial) for file in (data if isinstance(data, list) and data else [data or None])]
        if sum(file.size for file in files) > MAX_BYTES:
            raise forms.ValidationError(TOO_LARGE)
        return files


class FileForm(forms.Form):
    file = _FilesField(widget=forms.FileInput({"data-max-bytes": MAX_BYTES, "data-too-large": TOO_LARGE}))
    name = forms.CharField(
        max_length=100, required=False, help_text="As colleagues will see it. If left empty, the file’s name."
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
        if kind.takes_many_files:
            self.fields["file"].widget = _FilesInput(self.fields["file"].widget.attrs)
        if into:
            del self.fields["name"]
        if not (into and kind.appends):
            del self.fields["way"]

    def file_name(self) -> str:
        first, *others = self.cleaned_data["file"]
        return f"{first.name} and {len(others)} more" if others else first.name

    def dataset_name(self) -> str:
        first, *others = self.cleaned_data["file"]
        stem = re.sub(r"(?<=.)(\.[a-z]+)+$", "", first.name, flags=re.IGNORECASE)
        fallback = f"Export of {date_format(timezone.localdate(), 'j M Y')}" if others else stem
        return self.cleaned_data["name"] or fallback[:100]

    @contextmanager
    def as_one_file(self) -> Iterator[IO[bytes]]:
        """Yield the file, or a zip of them where there are several."""
        files = self.cleaned_data["file"]
        if len(files) == 1:
            yield files[0]
            return
        with zip_files([(file.name, file) for file in files]) as archive:
            yield archive


class MappingForm(ParametersForm):
    """The options with which an uploaded file is read, starting from the guesses."""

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
