"""What a kind of upload declares, and the kinds that the features have declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from django.utils.functional import SimpleLazyObject

from careweb.accounts.roles import Permission
from mining import features
from mining.engines.parameters import Parameters
from mining.engines.progress import Progress
from mining.models.datasets import Dataset
from mining.models.uploads import Upload


@dataclass(frozen=True, kw_only=True)
class UploadKind:
    name: str
    title: str
    explanation: str
    dataset_kind: Dataset.Kind
    options: type[Parameters]
    column_options: tuple[str, ...]  # The options whose values are names of the file's columns.
    # Gives the `Preview` of the file, as JSON.
    preview: Callable[[Path, Any], Mapping[str, object]] = lambda path, options: {}
    # In its place, for a preview that needs the upload. Also gives any bytes that `LivingKind.resume` takes.
    look: Callable[[Upload, Path, Any, Progress], tuple[Mapping[str, object], bytes]] | None = None
    # Reads the file, and returns what stores it as a dataset's new version.
    read: Callable[[Upload, Path, Any, Progress], Callable[[Dataset], object]]
    starts_dataset: bool = True  # Otherwise it can only be added to a dataset that exists.
    permission: Permission = Permission.MANAGE_DATA
    next_route: str = ""  # Shown after the import, given the dataset. By default the dataset's own page.


@dataclass(frozen=True)
class BundleKind(UploadKind):
    """Takes several files at once, which reach it as one zip."""


@dataclass(frozen=True, kw_only=True)
class LivingKind(BundleKind):
    """Its later files are added to what the dataset holds, unless they are said to replace it."""

    # In place of `read` while the options are those of the preview. It gets the bytes of `look` as a file.
    resume: Callable[[Upload, Path, Progress], Callable[[Dataset], object]]


@dataclass(frozen=True)
class Revision(UploadKind):
    """Makes a version from the current one and its options, with no file and no preview."""


# Found on first use, since the features that declare them import this module.
UPLOAD_KINDS = cast(
    Mapping[str, UploadKind],
    SimpleLazyObject(
        lambda: {kind.name: kind for kinds in features.declared("kinds", "UPLOADS") for kind in kinds}
    ),
)
