"""What a kind of upload declares, and the kinds that the features have declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from django.utils.functional import SimpleLazyObject

from careweb.accounts.roles import Permission
from mining import features
from mining.engines.parameters import Parameters
from mining.engines.progress import Progress
from mining.models.datasets import Dataset
from mining.models.uploads import Upload

# Stores what was read as the dataset's next version.
Store = Callable[[Dataset], object]
# A `Preview` as JSON, and any bytes to cache for `read_cached`.
PreviewResult = tuple[Mapping[str, object], bytes]


class Draft(NamedTuple):
    """What an upload still lacked of a proposed recipe, and of an extract on which to try changes to it."""

    proposal: dict[str, Any] | None = None
    extract: bytes = b""
    is_shown_first: bool = False  # The admin can start on it while another job reads the whole files.


class FirstLook(NamedTuple):
    """What the top of a large file gives, to be shown while another job reads all of it."""

    proposal: dict[str, Any] | None = None
    preview: Mapping[str, object] | None = None


@dataclass(frozen=True, kw_only=True)
class UploadKind:
    """A kind of file that can be uploaded. The wizard is made from its options and its preview."""

    name: str
    title: str
    explanation: str
    dataset_kind: Dataset.Kind
    options: type[Parameters]
    column_options: tuple[str, ...]  # The options whose values are names of the file's columns.
    preview: Callable[[Upload, Path, Any, Progress], PreviewResult] = lambda *_: ({}, b"")
    # It gets only the first bytes of a large file, and gives None if they tell nothing.
    first_look: Callable[[Upload, Path, Any], FirstLook | None] | None = None
    # Of a kind that follows a recipe. It is called before `preview`, until the upload has an extract.
    draft: Callable[[Upload, Path, Any, Progress], Draft] | None = None
    read: Callable[[Upload, Path, Any, Progress], Store]
    # In place of `read` while the options are those of the preview. It gets the cached bytes as a file.
    read_cached: Callable[[Upload, Path, Progress], Store] | None = None
    takes_file: bool = True  # Otherwise it makes a version from the current one and its options.
    takes_many_files: bool = False  # They reach it as one zip.
    appends: bool = False  # A later file is added to what the dataset holds, unless it is said to replace it.
    starts_dataset: bool = True  # Otherwise it can only be added to a dataset that exists.
    permission: Permission = Permission.MANAGE_DATA
    next_route: str = ""  # Shown after the import, given the dataset. By default the dataset's own page.


# Found on first use, since the features that declare them import this module.
UPLOAD_KINDS = cast(
    Mapping[str, UploadKind],
    SimpleLazyObject(
        lambda: {kind.name: kind for kinds in features.declared("kinds", "UPLOADS") for kind in kinds}
    ),
)
