"""Kinds of upload that ask more of the wizard than one file and one reading."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mining.engines.progress import Progress
from mining.models.datasets import Dataset
from mining.models.uploads import Upload
from mining.services.declarations import UploadKind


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
