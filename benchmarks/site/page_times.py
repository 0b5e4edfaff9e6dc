"""Times every page and API read on a log of a given size, and prints the figures as JSON.

The routes are those that the access tests declare, so none can be left out. Run by the `pages` benchmark.
"""

import json
import os
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder

REPEATS = 3


def main(cases: int) -> None:
    with TemporaryDirectory() as scratch:
        folder = DataFolder(Path(scratch))
        with folder.claimed(), Cluster(folder, throwaway=True) as cluster:
            cluster.start()
            os.environ.update(
                DATABASE_URL=cluster.url,
                CELERY_BROKER_URL="memory://localhost",
                DJANGO_SETTINGS_MODULE="tests.settings",
            )
            django.setup()
            settings.ALLOWED_HOSTS.append("testserver")
            call_command("migrate", verbosity=0)
            # A heartbeat cannot see into the transactions that keep the areas apart.
            import_module("mining.services.job_runner").__dict__["HEARTBEAT_SECONDS"] = 3600
            print(json.dumps(dict(_timings(cases))))


def _timings(cases: int) -> Iterator[tuple[str, tuple[float, int]]]:
    helpers, api = import_module("tests.site.ward"), import_module("tests.site.api.client")
    ward = helpers.Ward("Test hospital")
    ward.log = ward.add_log(helpers.marked_log(cases, seed=7), shared=["group"])
    # Each area asks for the same default studies.
    ready = {kind: ward.study(kind) for kind in ("anomaly", "pathway")}
    study = ward.study
    ward.study = lambda kind, *data, **given: (
        study(kind, *data, **given) if data or given or kind not in ready else ready[kind]
    )

    for name, expect in _routes("tests.site.routes", ward):
        client = helpers.client_of(getattr(ward, min(expect.roles)))
        if timing := _timed(partial(client.get, ward.url(name, *expect.arguments))):
            yield name, timing
    for name, call in _routes("tests.site.api.routes", ward):
        if name.startswith("get "):
            caller = api.Api(getattr(ward, min(call.roles)))
            if timing := _timed(partial(caller.send, *name.split(), *call.arguments)):
                yield f"API {name.split()[1]}", timing


def _routes(package: str, ward: Any) -> Iterator[tuple[str, Any]]:
    for area in pkgutil.iter_modules(import_module(package).__path__):
        with transaction.atomic():
            yield from import_module(f"{package}.{area.name}").expectations(ward).items()
            transaction.set_rollback(True)


def _timed(request: Callable[[], Any]) -> tuple[float, int] | None:
    """The least seconds, and the number of queries. None for what is no page, such as a file to download."""
    seconds: list[float] = []
    queries: list[None] = []

    def count(execute: Callable[..., object], *arguments: object) -> object:
        queries.append(None)
        return execute(*arguments)

    for _ in range(REPEATS):
        queries.clear()
        with connection.execute_wrapper(count):
            started = time.perf_counter()
            response = request()
            seconds.append(time.perf_counter() - started)
        if response.status_code != 200 or "attachment" in response.get("Content-Disposition", ""):
            return None
    return min(seconds), len(queries)


if __name__ == "__main__":
    main(int(sys.argv[1]))
