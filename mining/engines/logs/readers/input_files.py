"""Unpacks gzip and zip, and tells each file's format by its content."""

import gzip
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, TYPE_CHECKING, Literal, cast

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.progress import Progress, silent
from mining.engines.words import listed

if TYPE_CHECKING:
    import polars as pl

Format = Literal["csv", "excel", "xes", "parquet", "json", "omop", "fhir"]
Opener = Callable[[], AbstractContextManager[IO[bytes]]]

CHUNK = 1 << 20
USUAL_PACKING_RATIO = 5
FORMATS = "Save the table as CSV, Excel (.xlsx), XES or Parquet."
# Athena's vocabulary for OMOP is past the limits. Two of its tables are read in parts, and these three never.
_VOCABULARY = re.compile(r"concept(?:_ancestor|_cpt4)?(?:[-_.]?\d+)*\.(?!zip|xls)", re.IGNORECASE)
_UNUSED_VOCABULARY = re.compile(r"(?:concept_relationship|concept_synonym|drug_strength)\.", re.IGNORECASE)
# What Python's gzip and zipfile raise for a damaged archive.
_ARCHIVE_ERRORS = (
    EOFError,
    zlib.error,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    NotImplementedError,
    UnicodeError,
)
_OTHER_FORMATS = {
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
    b"BZh9": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"SQLite format": "an SQLite database",
}


class OtherFormat(Refusal):
    """A refusal of a file that is intact, but of no kind that holds a table."""


@dataclass(frozen=True)
class InputFile:
    """One unpacked file, which can be opened more than once."""

    format: Format
    size: int  # Unpacked.
    open: Opener
    frame: "pl.DataFrame | None" = None  # A table in memory, which is read as its Parquet file would be.

    @classmethod
    def of_frame(cls, frame: "pl.DataFrame") -> "InputFile":
        return cls("parquet", max(int(frame.estimated_size()), 1), BytesIO, frame)

    def read(self) -> bytes:
        limits.check(self.size, limits.UNPACKED_BYTES, "unpacked bytes")
        with self.open() as stream:
            return stream.read()

    def first_lines(self, maximum: int) -> tuple["InputFile", bool]:
        """Return the whole rows in a text's first bytes as a file, and whether that is all of it."""
        with _refusing_damage(), self.open() as stream:
            data = stream.read(maximum + 1)
        is_whole = len(data) <= maximum
        if not is_whole:
            data = data[: _last_row_end(data)]
        return InputFile(self.format, len(data), partial(BytesIO, data)), is_whole

    def parts(self, maximum: int, column: str) -> Iterator["InputFile"]:
        """Yield a text in parts of whole rows, each under its header: the first line that names `column`."""
        with _refusing_damage(), self.open() as stream:
            data = stream.read(maximum)
            header = re.match(rb"(?is).*?%s[^\n]*\n" % column.encode(), data[:CHUNK])
            if not header:  # UTF-16, or old line ends.
                yield self
                return
            while more := stream.read(maximum):
                end = _last_row_end(data)
                yield InputFile(self.format, end, partial(BytesIO, data[:end]))
                data = header[0] + data[end:] + more
            yield InputFile(self.format, len(data), partial(BytesIO, data))


# A file, zip or folder; or several, among which some may be open already, with their names.
Files = Path | Sequence[Path | tuple[str, InputFile]]


def _last_row_end(data: bytes) -> int:
    """Return where the last row ends: at a line break outside quotes, if there is one near the end."""
    line_break = b"\n" if b"\n" in data else b"\r"
    last = end = data.rfind(line_break)
    quotes = data.count(b'"', 0, end) if b'"' in data else 0  # Finding none is far quicker than counting.
    while quotes % 2 and end > 0 and last - end < limits.CELL_LENGTH:
        end, later = data.rfind(line_break, 0, end), end
        quotes -= data.count(b'"', max(end, 0), later)
    end = last if quotes % 2 or end <= 0 else end
    if end <= 0:
        return len(data)
    return end - end % 2 if b"\0" in data[:100] else end + 1  # UTF-16 has two bytes a letter.


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except _ARCHIVE_ERRORS as error:
        raise Refusal(
            "The file is packed (gzip, zip or .xlsx), but is cut short or damaged. Save or copy it again."
        ) from error


def open_single_file(path: Files, progress: Progress = silent) -> InputFile:
    sources = open_files(path, progress)
    if len(sources) > 1:
        raise Refusal(
            f"One file is needed, and this holds {listed(name for name, _ in sources)}. Unpack it first."
        )
    return sources[0][1]


def open_files(
    path: Files, progress: Progress = silent, *, for_samples: bool = False
) -> list[tuple[str, InputFile]]:
    """Return the file, or those in a zip or folder, by name. Among several, non-tables are left out.

    With `for_samples`, packed CSV is not unpacked and checked. Its size is a guess: read only `first_lines`.
    """
    given = [path] if isinstance(path, Path) else path
    opened, paths = (
        [it for it in given if not isinstance(it, Path)],
        [it for it in given if isinstance(it, Path)],
    )
    if not paths:
        return opened
    files = [file for each in paths for file in (_files_in(each) if each.is_dir() else [each])]
    if files != [path]:
        files = [file for file in files if not _UNUSED_VOCABULARY.match(file.name)]
    limits.check(len(files), limits.FILES, "files")
    size = sum(file.stat().st_size for file in files)
    in_parts = sum(file.stat().st_size for file in files if _VOCABULARY.match(file.name) and len(files) > 1)
    limits.check(size - in_parts, limits.FILE_BYTES, "bytes")
    limits.check(in_parts, limits.VOCABULARY_BYTES, "bytes of vocabulary")
    members = [(file.name, cast(Opener, partial(file.open, "rb")), file.stat().st_size) for file in files]
    with _refusing_damage():
        found = _Unpacker(size, progress, for_samples).every(members, limits.PACKING_LAYERS, is_packed=False)
    return [*found, *opened]


def _files_in(folder: Path) -> list[Path]:
    return sorted(it for it in folder.rglob("*") if it.is_file() and _is_visible(str(it.relative_to(folder))))


@contextmanager
def zip_files(files: Iterable[tuple[str, IO[bytes]]]) -> Iterator[IO[bytes]]:
    """Zip several named files into a temporary file, which the reader takes as it would any zip."""
    with NamedTemporaryFile(prefix="careweb-files-") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for number, (name, content) in enumerate(files):
                with archive.open(f"{number}/{name}", "w", force_zip64=True) as member:
                    shutil.copyfileobj(content, member, CHUNK)
        file.seek(0)
        yield file


class _Unpacker:
    """Unpacks nested archives, and holds all their files together to the limits."""

    def __init__(self, packed_size: int, progress: Progress, for_samples: bool) -> None:
        self.packed_size, self.progress, self.for_samples = packed_size, progress, for_samples
        self.size = self.vocabulary_size = self.count = 0  # Of the files found so far.

    def every(
        self, members: Sequence[tuple[str, Opener, int]], layers: int, is_packed: bool = True
    ) -> list[tuple[str, InputFile]]:
        """Open the members. The size of a packed one is a guess until it is measured."""
        sources = []
        for name, opener, size in members:
            try:
                is_trusted = not is_packed or (self.for_samples and _is_csv_or_gzip(opener))
                sources += self._one(
                    name, opener, size if is_trusted else self._measure(name, opener), layers
                )
            except OtherFormat:
                if len(members) == 1:
                    raise
        if not sources:
            raise OtherFormat(f"The zip or folder holds no table. {FORMATS}")
        return sources

    def _one(self, name: str, opener: Opener, size: int, layers: int) -> list[tuple[str, InputFile]]:
        if layers < 0:
            raise Refusal(
                f"The file is packed more than {limits.PACKING_LAYERS} times over. Unpack it first."
            )
        with opener() as stream:
            head = stream.read(1024)
        if head.startswith(b"\x1f\x8b"):
            return self.every([(name, _in_gzip(opener), size * USUAL_PACKING_RATIO)], layers - 1)
        self.count += 1
        limits.check(self.count, limits.FILES + 1, "files")
        if not head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            if _VOCABULARY.match(name):
                self.vocabulary_size += size
            else:
                self.size += size
            return [(name, InputFile(_format_of(head), size, opener))]
        with opener() as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
        _check_members(members)
        members = [it for it in members if len(members) == 1 or not _UNUSED_VOCABULARY.match(_name_of(it))]
        unpacked = sum(it.file_size for it in members if not _VOCABULARY.match(_name_of(it)))
        check_unpacked(self.size + unpacked, self.packed_size)
        names = [
            member.filename for member in members if not member.is_dir() and _is_visible(member.filename)
        ]
        if any(name.startswith("xl/workbook.") for name in names):
            with opener() as stream, zipfile.ZipFile(stream) as archive:
                if archive.testzip():  # The workbook's reader does not verify checksums.
                    raise zipfile.BadZipFile
            self.size += unpacked
            return [(name, InputFile("excel", size, opener))]
        if "mimetype" in names or "[Content_Types].xml" in names:
            raise OtherFormat(f"The file is an office document, but not an Excel workbook. {FORMATS}")
        limits.check(len(names), limits.FILES, "files")
        sizes = {member.filename: member.file_size for member in members}
        return self.every(
            [(PurePosixPath(name).name, _in_zip(opener, name), sizes[name]) for name in names], layers - 1
        )

    def _measure(self, name: str, opener: Opener) -> int:
        """Unpack once, keeping nothing: damage and excess are found before any memory is spent."""
        size = 0
        with opener() as stream:
            while chunk := stream.read(8 * CHUNK):
                size += len(chunk)
                self._check(name, size)
                self.progress(0, "Unpacking the file")
        return size

    def _check(self, name: str, size: int) -> None:
        if _VOCABULARY.match(name):
            limits.check(self.vocabulary_size + size, limits.VOCABULARY_BYTES, "bytes of vocabulary")
            _check_ratio(self.size + self.vocabulary_size + size, self.packed_size)
        else:
            check_unpacked(self.size + size, self.packed_size)


def _name_of(member: zipfile.ZipInfo) -> str:
    return PurePosixPath(member.filename).name


def _is_csv_or_gzip(opener: Opener) -> bool:
    with opener() as stream:
        head = stream.read(1024)
    return head.startswith(b"\x1f\x8b") or (not head.startswith(b"PK") and _format_of(head) == "csv")


def _in_gzip(opener: Opener) -> Opener:
    @contextmanager
    def inner() -> Iterator[IO[bytes]]:
        with opener() as stream, gzip.open(stream) as unpacked:
            yield cast(IO[bytes], unpacked)

    return inner


def _in_zip(opener: Opener, name: str) -> Opener:
    @contextmanager
    def inner() -> Iterator[IO[bytes]]:
        with opener() as stream, zipfile.ZipFile(stream) as archive, archive.open(name) as unpacked:
            yield unpacked

    return inner


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    for member in members:
        if member.header_offset < 0:
            raise zipfile.BadZipFile
        if member.flag_bits & 1:
            raise Refusal("The zip is locked with a password. Unpack it first.")
        # Python unpacks the other methods with no bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refusal("The zip is packed by an unusual method. Unpack it first.")


def _is_visible(name: str) -> bool:
    """Return whether a path has no hidden part. macOS adds hidden files of its own to an archive."""
    return not any(part.startswith(".") for part in PurePosixPath(name).parts)


def check_unpacked(size: int, packed_size: int, fix: str = "") -> None:
    limits.check(size, limits.UNPACKED_BYTES, "unpacked bytes", fix or "Split it, or export less.")
    _check_ratio(size, packed_size, fix)


def _check_ratio(size: int, packed_size: int, fix: str = "") -> None:
    if size > limits.PACKING_ALLOWANCE:
        limits.check(
            size // packed_size, limits.PACKING_RATIO, "unpacked bytes a byte", fix or "Unpack it first."
        )


def _format_of(head: bytes) -> Format:
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "excel"
    for signature, name in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise OtherFormat(f"The file is {name}. {FORMATS}")
    if head[257:262] == b"ustar":
        raise Refusal("The file is a tar archive. Unpack it first.")
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if re.match(rb'\{\s*"|\[\s*\{|[\[{][\r\n]', text):
        return "json"
    return "xes" if text.startswith(b"<") else "csv"
