"""A private PostgreSQL cluster in the data folder, reached by password through a socket and by no port."""

import hashlib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from careweb.errors import Refusal
from careweb.local.files import write_private
from careweb.local.folder import DataFolder, try_lock
from careweb.local.postgres_programs import programs_folder, server_account, server_options
from careweb.local.processes import Child, stop, wait_until

# A socket's path holds about 100 bytes, which rules out the data folder and TMPDIR.
SOCKETS = "/tmp/careweb-"
SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "jit": "off",
    "max_wal_size": "4GB",
    # A failed statement and its error can quote a patient's row.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
THROWAWAY_SETTINGS = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}
# Lines of postmaster.pid.
PID, SOCKET_FOLDER, STATUS = 0, 4, 7
STOP_SECONDS = 60
RECOVERY_SECONDS = 3600


class Cluster:
    """The server of a claimed data folder. As a context, it owns the socket's folder and stops the server."""

    def __init__(self, folder: DataFolder, *, throwaway: bool = False) -> None:
        self.path = folder.database
        self.log = folder.path / "postgres.log"
        self.password = folder.secret("database-password")
        self.throwaway = throwaway
        # PostgreSQL records its major version there, and only that version can open the files.
        version = int((self.path / "PG_VERSION").read_text()) if self.path.exists() else None
        self.programs = programs_folder(version)
        self.server: Child | None = None

    def __enter__(self) -> "Cluster":
        prefix = Path(f"{SOCKETS}{hashlib.sha256(bytes(self.path)).hexdigest()[:12]}-")
        for leftover in prefix.parent.glob(f"{prefix.name}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        self.sockets = Path(tempfile.mkdtemp(prefix=prefix.name, dir=prefix.parent))
        _chown_to_server(self.sockets)
        return self

    def __exit__(self, *_: object) -> None:
        if self.server:
            stop([self.server], STOP_SECONDS)
        shutil.rmtree(self.sockets, ignore_errors=True)

    @property
    def url(self) -> str:
        return f"postgres://careweb:{self.password}@/postgres?host={self.sockets}&port={SETTINGS['port']}"

    def start(self) -> Child:
        """Start the server, and return once it takes connections."""
        if not self.path.exists():
            self._create()
        settings = SETTINGS | (THROWAWAY_SETTINGS if self.throwaway else {})
        options = [f"--{name}={value}" for name, value in settings.items()]
        with _locked(self.path) as descriptor:
            # After a crash, the old process id may belong to anything, and PostgreSQL would not start.
            # The file of a server that someone started by hand stays, and guards that server.
            sockets = _pid_file_line(self.path, SOCKET_FOLDER)
            if sockets.startswith(SOCKETS) or not _pid_file_line(self.path, STATUS):
                (self.path / "postmaster.pid").unlink(missing_ok=True)
            for stale in self.sockets.iterdir():
                stale.unlink()
            server = self._run("postgres", self.path, descriptor, ["-k", str(self.sockets), *options])
            self.server = server

        def ready() -> bool:
            ours = _pid_file_line(self.path, PID) == str(server.process.pid)
            return ours and _pid_file_line(self.path, STATUS) == "ready"

        if not wait_until(lambda: ready() or not server.alive, RECOVERY_SECONDS) or not server.alive:
            server.kill()
            raise self._failure("start")
        return server

    def _create(self) -> None:
        """Create the cluster aside and rename it, so that an interrupted start leaves no half of one."""
        draft = self.path.with_suffix(".new")
        if draft.exists():
            with _locked(draft):
                shutil.rmtree(draft)
        draft.mkdir(mode=0o700)
        password_file = self.sockets / "password"
        write_private(password_file, self.password)
        _chown_to_server(password_file)
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        options = ["--username=careweb", f"--pwfile={password_file}", "--auth=scram-sha-256"]
        options += ["--encoding=UTF8", f"--locale={locale}"]
        options.append("--no-sync" if self.throwaway else "--data-checksums")
        with _locked(draft) as descriptor:
            self.server = self._run("initdb", draft, descriptor, options)
        failed = self.server.process.wait()
        self.server.kill()
        if failed:
            raise self._failure("create its files")
        draft.rename(self.path)

    def _run(self, program: str, folder: Path, descriptor: int, options: list[str]) -> Child:
        _chown_to_server(folder)
        # Through an open descriptor, the server's account reaches its folder even below one that is closed
        # to it, such as /root, and however long the path is.
        shortcut = Path(f"/proc/self/fd/{descriptor}")
        command = [str(self.programs / program), "-D", str(shortcut if shortcut.exists() else folder)]
        with os.fdopen(os.open(self.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w") as log:
            return Child(
                [*command, *options],
                stop_signal=signal.SIGINT,  # PostgreSQL's "fast" shutdown: clean, and waits for no client.
                if_orphaned=signal.SIGINT,
                pass_fds=[descriptor],
                stdout=log,
                stderr=log,
                **server_options(),
            )

    def _failure(self, action: str) -> Refusal:
        last_lines = "\n  ".join(self.log.read_text(errors="replace").splitlines()[-4:])
        return Refusal(f"PostgreSQL could not {action}. The end of {self.log} says:\n  {last_lines}")


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """Yield a locked descriptor of the folder. Servers inherit it, so a free lock proves none is left."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if not wait_until(lambda: try_lock(descriptor), 3):
            with suppress(ValueError, ProcessLookupError):
                os.kill(abs(int(_pid_file_line(folder, PID))), signal.SIGINT)
            if not wait_until(lambda: try_lock(descriptor), STOP_SECONDS):
                raise Refusal(f"An earlier PostgreSQL is still at work in {folder}. Try again when it ends.")
        yield descriptor
    finally:
        os.close(descriptor)


def _pid_file_line(folder: Path, line: int) -> str:
    try:
        return (folder / "postmaster.pid").read_text().splitlines()[line].strip()
    except (FileNotFoundError, IndexError):
        return ""


def _chown_to_server(path: Path) -> None:
    """As root, give the server's account its files, also those of a data folder that was copied here."""
    account = server_account()
    if account and path.stat().st_uid != account.pw_uid:
        for each in [*path.rglob("*"), path]:
            os.chown(each, account.pw_uid, account.pw_gid, follow_symlinks=False)
