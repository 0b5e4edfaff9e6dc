"""What a file is, told by its content, with any gzip or zip taken off."""

import gzip
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, Literal, cast

from mining.engines.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.refusals import listed
from mining.engines.progress import Progress, silent

Format = Literal["csv", "excel", "xes", "parquet"]
Opener = Callable[[], AbstractContextManager[IO[bytes]]]

CHUNK = 1 << 20
FORMATS = "Save the table as CSV, Excel (.xlsx), XES or Parquet."
# What Python's gzip and zipfile raise for a damaged archive.
ARCHIVE_ERRORS = (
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


@dataclass(frozen=True)
class Source:
    format: Format
    size: int  # Unpacked.
    open: Opener

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()


def source_of(path: Path, progress: Progress = silent) -> Source:
    size = path.stat().st_size
    limits.check(size, limits.FILE_BYTES, "bytes")
    try:
        return _unpacked(lambda: path.open("rb"), size, progress)
    except ARCHIVE_ERRORS as error:
        raise Refusal(
            "The file is packed (gzip, zip or .xlsx), but is cut short or damaged. Save or copy it again."
        ) from error


@contextmanager
def zipped(files: Iterable[tuple[str, IO[bytes]]]) -> Iterator[IO[bytes]]:
    """Several named files as one temporary file, which the reader takes as it would any zip."""
    with NamedTemporaryFile(prefix="careweb-files-") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for number, (name, content) in enumerate(files):
                with archive.open(f"{number}/{name}", "w", force_zip64=True) as member:
                    shutil.copyfileobj(content, member, CHUNK)
        file.seek(0)
        yield file


def _unpacked(opener: Opener, packed_size: int, progress: Progress) -> Source:
    size = packed_size
    for _ in range(limits.PACKING_LAYERS + 1):
        with opener() as stream:
            head = stream.read(1024)
        if head.startswith(b"\x1f\x8b"):
            opener = _in_gzip(opener)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with opener() as stream, zipfile.ZipFile(stream) as archive:
                members = archive.infolist()
            _check_members(members)
            _check_unpacked(sum(member.file_size for member in members), packed_size)
            if any(member.filename.startswith("xl/workbook.") for member in members):
                return Source("excel", size, opener)
            opener = _in_zip(opener, _only_file(members))
        else:
            return Source(_format_of(head), size, opener)
        size = _measure(opener, packed_size, progress)
    raise Refusal(f"The file is packed more than {limits.PACKING_LAYERS} times over. Unpack it first.")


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


def _only_file(members: list[zipfile.ZipInfo]) -> str:
    # macOS adds hidden files of its own to an archive.
    names = [
        member.filename
        for member in members
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if "mimetype" in names or "[Content_Types].xml" in names:
        raise Refusal(f"The file is an office document, but not an Excel workbook. {FORMATS}")
    if len(names) != 1:
        raise Refusal(f"A zip must hold one file, and this holds {listed(names) or 'none'}. Unpack it first.")
    return names[0]


def _measure(opener: Opener, packed_size: int, progress: Progress) -> int:
    """Unpack once, keeping nothing: damage and excess are found before any memory is spent."""
    size = 0
    with opener() as stream:
        while chunk := stream.read(8 * CHUNK):
            size += len(chunk)
            _check_unpacked(size, packed_size)
            progress(0, "Unpacking the file")
    return size


def _check_unpacked(size: int, packed_size: int) -> None:
    limits.check(size, limits.UNPACKED_BYTES, "unpacked bytes")
    if size > limits.PACKING_ALLOWANCE:
        limits.check(size // packed_size, limits.PACKING_RATIO, "unpacked bytes a byte", "Unpack it first.")


def _format_of(head: bytes) -> Format:
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return "excel"
    for signature, name in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise Refusal(f"The file is {name}. {FORMATS}")
    if head[257:262] == b"ustar":
        raise Refusal("The file is a tar archive. Unpack it first.")
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if text.startswith((b'{"', b"[{", b"{\n", b"[\n", b"{\r", b"[\r")):
        raise Refusal(f"The file is JSON. {FORMATS}")
    return "xes" if text.startswith(b"<") else "csv"
