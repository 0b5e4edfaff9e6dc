"""The data folder: everything that a site on one machine keeps."""

import argparse
import fcntl
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from platformdirs import user_data_path

from careweb.errors import Refusal
from careweb.local.files import write_private
from careweb.local.processes import wait_until


def default_path() -> Path:
    return Path(os.environ.get("CAREWEB_DATA") or user_data_path("careweb"))


def add_data_option(parser: argparse.ArgumentParser) -> None:
    described = "The site's data folder (default: %(default)s)"
    parser.add_argument("--data", type=Path, default=default_path(), metavar="DIR", help=described)


def try_lock(file: IO[str] | int, kind: int = fcntl.LOCK_EX) -> bool:
    """Lock a file if it is free. The system drops the lock with its last holder, so it is never stale."""
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        # Uploads wait here on their way to the database, out of the machine's shared temporary folder.
        self.scratch = self.path / "uploads-in-transit"
        self.key_file = self.path / "secret-key"
        self.database = self.path / "postgres"
        self._lock = self.path / "careweb.lock"
        self._running = self.path / "running.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for one launcher, free of what an earlier one left behind."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = self._lock.open("a")
        except OSError as error:
            cause = "it is a file" if self.path.is_file() else error.strerror
            raise Refusal(f"Cannot keep data in {self.path}: {cause}. Choose another with --data.") from None
        with lock:
            if not wait_until(lambda: try_lock(lock), 0.5):
                url = self.running_environment().get("CAREWEB_URL")
                raise Refusal(
                    f"Careweb is already running on {self.path}{f', at {url}' if url else ''}. "
                    "Stop it first, or choose another folder with --data."
                )
            self._clean_up()
            self.scratch.mkdir(mode=0o700)
            try:
                yield
            finally:
                self._clean_up()

    def secret(self, name: str) -> str:
        path = self.path / name
        if not path.exists():
            write_private(path, secrets.token_hex(32))
        return path.read_text().strip()

    def announce(self, environment: dict[str, str]) -> None:
        """Let other commands find the running site."""
        write_private(self._running, json.dumps(environment))

    def running_environment(self) -> dict[str, str]:
        """Return the settings of the site that runs on this folder, if one does."""
        try:
            with self._lock.open() as lock:
                return {} if try_lock(lock, fcntl.LOCK_SH) else json.loads(self._running.read_text())
        except FileNotFoundError:
            return {}

    def _clean_up(self) -> None:
        self._running.unlink(missing_ok=True)
        shutil.rmtree(self.scratch, ignore_errors=True)
