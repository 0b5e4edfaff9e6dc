"""Starts the site's processes in order, keeps them running, and stops them in the reverse order."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from careweb.errors import Refusal
from careweb.local.child_setup import STANDBY
from careweb.local.cluster import Cluster
from careweb.local.files import emptied, scratch_folder
from careweb.local.folder import DataFolder
from careweb.local.port import HOST, Port
from careweb.local.processes import Child, Service, note, stop, supervise, wait_until

# A worker each. With two quick ones, a preview need not wait for a long import.
WORKER_QUEUES = ["quick", "studies", "quick", "studies"]
WEB_STOP_SECONDS = 6
WORKER_STOP_SECONDS = 3  # A job that needs longer is cut off, and runs again after the next start.
HEALTHY_SECONDS = 120


def launch(folder: DataFolder, port_number: int, *, demo: bool) -> NoReturn:
    with ExitStack() as stack:
        stack.enter_context(folder.claimed())
        port = Port(port_number)
        cluster = None if os.environ.get("DATABASE_URL") else stack.enter_context(Cluster(folder))
        settings = _settings(folder, port, cluster)
        folder.announce(settings)

        python = partial(_python, environment=settings, scratch=folder.scratch)
        workers: list[Service] = []
        stack.callback(lambda: stop([worker.child for worker in workers], WORKER_STOP_SECONDS))
        # These two load their code while the database starts, and then wait for their turn.
        arguments = ["--demo"] if demo else []
        preparation = python("prepare", *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.callback(preparation.kill)
        descriptor = port.socket.fileno()
        start_web: Callable[..., Child] = partial(python, "web", str(descriptor), pass_fds=[descriptor])
        web = Service("web server", start_web, start_web(stdin=subprocess.PIPE))
        stack.callback(lambda: stop([web.child], WEB_STOP_SECONDS))

        database = [Service("database", cluster.start, cluster.start())] if cluster else []
        how_to_sign_in = _prepare(preparation)
        _open_port(web.child, port)
        for slot, role in enumerate(_with_standbys(WORKER_QUEUES)):
            workers.append(_start_worker(partial(python, slot=slot), role))

        # So that nobody's first study waits for the compiler. It ends soon where all is compiled.
        compiler = python("compiler", stderr=subprocess.DEVNULL)
        stack.callback(compiler.kill)

        note(f"Data folder: {folder.path}\nCtrl-C stops the site.")
        print(f"Careweb is running at {settings['CAREWEB_URL']}\n{how_to_sign_in}", flush=True)
        supervise([*database, web, *workers])


def launch_worker(queues: str) -> NoReturn:
    """Keep one worker's processes running, so that a job that hangs or is killed costs only a child."""
    with scratch_folder() as scratch:
        python = partial(_python, environment={}, scratch=scratch)
        roles = enumerate(_with_standbys([queues]))
        workers = [_start_worker(partial(python, slot=slot), role) for slot, role in roles]
        try:
            supervise(workers)
        finally:
            stop([worker.child for worker in workers], WORKER_STOP_SECONDS)


def _with_standbys(workers: list[str]) -> list[str]:
    return workers + [STANDBY for queues in workers if "studies" in queues]


def _start_worker(python: Callable[..., Child], role: str) -> Service:
    start = partial(python, "worker", role, stdout=subprocess.DEVNULL)
    return Service(f"{role} worker", start, start())


def _settings(folder: DataFolder, port: Port, cluster: Cluster | None) -> dict[str, str]:
    return {
        "DATABASE_URL": cluster.url if cluster else os.environ["DATABASE_URL"],
        "CAREWEB_DATABASE_DISK": str(cluster.path)
        if cluster
        else os.environ.get("CAREWEB_DATABASE_DISK", ""),
        "CELERY_BROKER_URL": os.environ.get("CELERY_BROKER_URL", ""),
        "CAREWEB_SECRET_KEY": os.environ.get("CAREWEB_SECRET_KEY") or folder.secret(folder.key_file.name),
        "CAREWEB_URL": os.environ.get("CAREWEB_URL") or f"http://{HOST}:{port.number}",
    }


def _python(
    module: str, *arguments: str, environment: dict[str, str], scratch: Path, slot: int = 0, **options: Any
) -> Child:
    """Run a module of this package. Standard output is kept for the URL and how to sign in."""
    search_path = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    ours = {
        "DJANGO_SETTINGS_MODULE": "careweb.settings",  # Not that of another project in the same shell.
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
        "TMPDIR": str(emptied(scratch / f"{module}-{slot}")),
    }
    options.setdefault("stdout", sys.stderr)
    command = [sys.executable, "-P", "-m", f"careweb.local.{module}", *arguments]
    return Child(command, env=os.environ | environment | ours, **options)


def _prepare(preparation: Child) -> str:
    printed, _ = preparation.process.communicate()
    preparation.kill()
    if preparation.process.returncode:
        raise Refusal("The site did not start, for the reason above.")
    return printed.decode().rstrip()


def _open_port(web: Child, port: Port) -> None:
    port.listen()
    assert web.process.stdin
    web.process.stdin.close()
    if not wait_until(lambda: not web.alive or port.is_healthy(), HEALTHY_SECONDS) or not web.alive:
        raise Refusal("The web server did not start. Any reason it gave is above.")
