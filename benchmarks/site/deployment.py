"""The separate entry points on PostgreSQL and perhaps Redis, started again when they die, as under Docker."""

import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

from benchmarks.harness import CHECKOUT
from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from careweb.local.port import HOST, Port
from careweb.local.processes import Child, Service, wait_until

TIMEOUT_SECONDS = 240  # The first study compiles its analysis.


def until(condition: Callable[[], object], what: str) -> None:
    if not wait_until(condition, TIMEOUT_SECONDS):
        raise TimeoutError(f"Waited in vain for {what}.")


class Deployment:
    """A site's processes. Everything listens on loopback or on a private socket."""

    def __init__(self, folder: DataFolder, cluster: Cluster, settings: dict[str, str]) -> None:
        self.folder, self.cluster = folder, cluster
        port = Port(0)
        port.socket.close()
        self.port, self.url = port.number, f"http://{HOST}:{port.number}"
        self.redis_socket = cluster.sockets.with_name(f"{cluster.sockets.name}-redis") / "socket"
        self.log = folder.path / "site.log"
        self.disk = folder.path / "disk"  # The site measures whichever disk this link points to.
        self.disk.symlink_to(folder.path)
        self.services: dict[str, Service] = {}
        ours = ("CAREWEB_", "CELERY_", "DJANGO_")
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(ours)
        } | {
            "DATABASE_URL": cluster.url,
            "CAREWEB_SECRET_KEY": secrets.token_hex(32),
            "CAREWEB_URL": self.url,
            "CAREWEB_DATABASE_DISK": str(self.disk),
            "TMPDIR": str(folder.scratch),
            **settings,
        }

    def start_redis(self) -> None:
        self.redis_socket.parent.mkdir(mode=0o700)
        self._keep(
            "redis", ["redis-server", "--port", "0", "--unixsocket", str(self.redis_socket), "--save", ""]
        )
        until(self.redis_socket.exists, "Redis")
        self.environment["CELERY_BROKER_URL"] = f"redis+socket://{self.redis_socket}"

    def start(self, queues: Sequence[str]) -> str:
        """Migrate, start the web server and workers, and return what `migrate` printed."""
        printed = self.python("-m", "careweb", "migrate")
        careweb = [sys.executable, "-m", "careweb"]
        self._keep("web", [*careweb, "web", "--port", str(self.port)])
        for number, queue in enumerate(queues):
            self._keep(f"{queue} worker {number}", [*careweb, "worker", "--queue", queue])
        until(lambda: re.search("^Listening", self.log.read_text(), re.MULTILINE), "the web server")
        return printed

    def workers(self, queue: str = "") -> list[Child]:
        return [service.child for name, service in self.services.items() if f"{queue} worker" in name]

    def worker_processes(self, queue: str) -> list[int]:
        """Return the ids of the workers' children, which run the jobs."""
        parents = ",".join(str(worker.process.pid) for worker in self.workers(queue))
        found = subprocess.run(["pgrep", "-P", parents, "-f", "careweb.local.worker"], capture_output=True)
        return [int(pid) for pid in found.stdout.split()]

    def python(self, *arguments: str) -> str:
        return subprocess.check_output(
            [sys.executable, *arguments], env=self.environment, cwd=CHECKOUT, text=True
        )

    def sql(self, statement: Any, *values: object) -> list[Any]:
        """Run a statement, as soon as the database answers."""
        rows: list[Any] = []

        def answered() -> bool:
            try:
                with psycopg.connect(self.cluster.url, autocommit=True) as database:
                    cursor = database.execute(statement, values or None)
                    rows.extend(cursor.fetchall() if cursor.description else [])
            except psycopg.OperationalError:
                return False
            return True

        until(answered, "the database")
        return rows

    def _keep(self, name: str, command: list[str]) -> None:
        def start() -> Child:
            with self.log.open("a") as log:
                return Child(command, env=self.environment, cwd=CHECKOUT, stdout=log, stderr=log)

        self.services[name] = Service(name, start, start())

    def kill(self) -> None:
        for service in self.services.values():
            if service.name != "database":  # The cluster stops that itself.
                service.child.kill()

    def restart_until(self, ended: threading.Event) -> None:
        while not ended.wait(0.05):
            for service in list(self.services.values()):
                if not service.child.alive:
                    service.child.kill()
                    service.child = service.start()


@contextmanager
def deployed(*, redis: bool = False, **settings: str) -> Iterator[Deployment]:
    """Start the database and broker. `start` does the rest."""
    with ExitStack() as stack:
        folder = DataFolder(Path(stack.enter_context(TemporaryDirectory())))
        stack.enter_context(folder.claimed())
        cluster = stack.enter_context(Cluster(folder))
        site = Deployment(folder, cluster, settings)
        stack.callback(shutil.rmtree, site.redis_socket.parent, ignore_errors=True)
        stack.callback(site.kill)
        site.services["database"] = Service("database", cluster.start, cluster.start())
        if redis:
            site.start_redis()
        ended = threading.Event()
        keeper = threading.Thread(target=site.restart_until, args=[ended])
        keeper.start()
        stack.callback(keeper.join)
        stack.callback(ended.set)
        yield site
