"""Files that a killed process does not leave behind. Any of them can hold patient data."""

import fcntl
import os
import secrets
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

PRIVATE = 0o600
_DRAFT = "careweb-{}.partial"  # Not hidden, since a crash of the machine can leave one.
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def removed_afterwards(path: Path) -> Iterator[None]:
    """Remove a file or folder when the block ends, or when this process does, even by SIGKILL.

    A shell in a session of its own waits for the pipe from this process to close.
    """
    command = [
        "/bin/sh",
        "-c",
        'trap "" HUP INT TERM; read _; command -p rm -rf -- "$0"',
        str(path.absolute()),
    ]
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
    ):
        yield


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder, and make it this process's temporary folder meanwhile."""
    before, folder = tempfile.tempdir, tempfile.mkdtemp(prefix="careweb-scratch-")
    with removed_afterwards(Path(folder)):
        tempfile.tempdir = folder
        try:
            yield Path(folder)
        finally:
            tempfile.tempdir = before


def emptied(folder: Path) -> Path:
    """Return an empty temporary folder for one process. A killed one may have left an upload there."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


@contextmanager
def whole_file(path: Path, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """Open a file that is written whole or not at all. Where the system allows, it has no name until then."""
    draft = path.with_name(_DRAFT.format(secrets.token_hex(8)))
    with ExitStack() as stack:
        descriptor = nameless = _nameless_file(path.parent, mode)
        if descriptor is None:
            _remove_abandoned_drafts(path.parent)
            stack.enter_context(removed_afterwards(draft))
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            with suppress(OSError):  # Where a drive has no locks, no draft is taken for abandoned either.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file)
            if nameless is not None:
                with suppress(FileExistsError):
                    _link(descriptor, path)
                    return
                stack.enter_context(removed_afterwards(draft))  # A link cannot replace a file.
                _link(descriptor, draft)
        draft.replace(path)


@contextmanager
def output_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a command's output. A file is written whole or not at all, and keeps the mode of any it replaces.

    What cannot be replaced is written in place: a pipe, a device, a link, or a file in a closed folder.
    """
    is_replaceable = path.is_file() and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    if path.is_symlink() or path.is_mount() or (path.exists() and not is_replaceable):
        with path.open("wb") as file:
            yield file
    else:
        with whole_file(path) as file:
            if is_replaceable:
                os.fchmod(file.fileno(), path.stat().st_mode)
            yield file


def write_private(path: Path, text: str) -> None:
    with whole_file(path, PRIVATE) as file:
        file.write(text.encode())


def _nameless_file(folder: Path, mode: int) -> int | None:
    """Return the descriptor of a new file with no name. macOS and network drives have no such files."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _remove_abandoned_drafts(folder: Path) -> None:
    """Remove the drafts that no writer has locked. A fresh one may be just about to get its lock."""
    for draft in folder.glob(_DRAFT.format("[0-9a-f]" * 16)):
        with suppress(OSError):
            if stat.S_ISREG((status := draft.lstat()).st_mode) and status.st_mtime < time.time() - 60:
                with draft.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    draft.unlink()


def _link(descriptor: int, path: Path) -> None:
    # Python follows the link only if it is given a folder's descriptor, which an absolute path ignores.
    os.link(_OPEN_FILES / str(descriptor), path, src_dir_fd=descriptor)
