"""Times every route, and the usual filters and writes, on a log and claims of a given size. Prints JSON.

The routes are those that the access tests declare, so none can be left out. Run by the `pages` benchmark.
"""

import gc
import json
import os
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client, TestCase, override_settings
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver, reverse

from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.model import TimeLimit
from mining.engines.time_units import DAY

REPEATS, ENOUGH_SECONDS = 3, 1.0


class Timing(NamedTuple):
    seconds: float  # The least.
    first: float  # Before anything is cached or imported.
    queries: int
    is_download: bool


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
            import_module("mining.jobs.services.runner").__dict__["HEARTBEAT_SECONDS"] = 3600
            print(json.dumps(_measured(cases)))


def _measured(cases: int) -> dict[str, object]:
    helpers, claims = import_module("tests.site.ward"), import_module("tests.site.claims")
    ward = helpers.Ward("Test hospital")
    ward.log = ward.add_log(helpers.marked_log(cases, seed=7), shared=["group"])
    claims.__dict__["marked_claims"] = cache(partial(claims.marked_claims, cases))
    # Each area asks for the same default studies.
    ready = {kind: ward.study(kind) for kind in ("anomaly", "pathway")}
    study = ward.study
    ward.study = lambda kind, *data, **given: (
        study(kind, *data, **given) if data or given or kind not in ready else ready[kind]
    )
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")  # As PostgreSQL would within a minute, in the middle of the timing.

    routes = set(import_module("tests.site.test_access").route_names(get_resolver().url_patterns))
    gc.freeze()  # As the web server does, once it has loaded the pages.
    timings, reached = {}, set()
    for name, request, is_taken in _requests(ward):
        response, timing = _timed(request)
        if is_taken and not is_taken(response):
            raise RuntimeError(f"{name} was not taken: status {response.status_code}.")
        if is_taken or response.status_code < 400:
            timings[name] = timing
            reached.add(response.resolver_match.view_name)
    return {"timings": timings, "not_timed": sorted(routes - reached)}


def _requests(ward: Any) -> Iterator[tuple[str, Callable[[], Any], Callable[[Any], bool] | None]]:
    """Yield each request with a check of its response, where it must succeed."""
    helpers, api = import_module("tests.site.ward"), import_module("tests.site.api.client")
    access = import_module("tests.site.test_access")
    with access.undone():
        links = access.one_time_links(ward)
        for name in [*access.PUBLIC, *access.SIGNED_IN, "api:schema", "api:docs"]:
            client = helpers.client_of(ward.physician) if name in access.SIGNED_IN else Client()
            url = links.get(name) or reverse(name)
            yield name, partial(client.get, url), None
    for name, expect in _declared("tests.site.routes", ward):
        member, url = getattr(ward, min(expect.roles)), ward.url(name, *expect.arguments)
        with access.undone():
            client, body = helpers.client_of(member), expect.prepared_body(member)
            yield name, partial(client.get, url), None
            if expect.post:
                form = expect.form_on(client.get(url))
                yield f"{name}, sent", partial(_send_anew, form, client, body), None
    for name, call in _declared("tests.site.api.routes", ward):
        member = getattr(ward, min(call.roles))
        with access.undone():
            call.prepare(member)
            send = partial(api.Api(member).send, *name.split(), *call.arguments, body=call.body)
            yield f"API {name}", send, None
    with access.undone():
        yield from _second_factor(ward)
    with access.undone():
        yield from _single_sign_on(ward)
    with access.undone():
        yield from _with_own_setup(ward)
    with access.undone():
        yield from import_module("benchmarks.site.interactions").interactions(ward)


def _declared(package: str, ward: Any) -> Iterator[tuple[str, Any]]:
    for area in pkgutil.iter_modules(import_module(package).__path__):
        with transaction.atomic():
            with TestCase.captureOnCommitCallbacks(execute=True):  # Among them, the planner's statistics.
                routes = import_module(f"{package}.{area.name}").expectations(ward)
            yield from routes.items()
            transaction.set_rollback(True)


def _send_anew(form: Any, client: Client, body: dict[str, object]) -> Any:
    """Send a form from a copy of the browser, which an attempt may sign out."""
    return form.send(import_module("tests.site.ward").twin_of(client), body)


def _second_factor(ward: Any) -> Iterator[tuple[str, Callable[[], Any], None]]:
    """Turn on two-factor sign-in for a physician, and yield the pages that then exist."""
    helpers, code_of = import_module("tests.site.ward"), import_module("tests.site.authenticator").code_of
    client, halfway, setup = helpers.client_of(ward.physician), Client(), reverse("mfa_activate_totp")
    client.get(setup)
    client.post(setup, {"code": code_of(client.session["mfa.totp.secret"])})
    for name in ("mfa_view_recovery_codes", "mfa_reauthenticate", "mfa_deactivate_totp"):
        yield name, partial(client.get, reverse(name)), None
    halfway.post(reverse("account_login"), {"login": ward.physician.user.email, "password": helpers.PASSWORD})
    yield "mfa_authenticate", partial(halfway.get, reverse("mfa_authenticate")), None


def _single_sign_on(ward: Any) -> Iterator[tuple[str, Callable[[], Any], Callable[[Any], bool]]]:
    """Yield the way to the tests' provider, and a whole sign-in, which includes the provider's own time."""
    helpers = import_module("tests.site.accounts.test_single_sign_on")

    def sign_on() -> Any:
        return (client := Client()).get(helpers.way_back(client, provider, ward.physician.user.email))

    with helpers.running_provider() as (provider, wanted), override_settings(**wanted):
        yield "single_sign_on", lambda: Client().get(reverse("single_sign_on")), _has_status(302)
        yield "single_sign_on, there and back", sign_on, _has_status(302)


def _with_own_setup(ward: Any) -> Iterator[tuple[str, Callable[[], Any], Callable[[Any], bool]]]:
    """Yield the routes that only refuse as they are declared, or do so on a large log."""
    helpers = import_module("tests.site.ward")
    yield "api:unknown", partial(Client().get, "/api/no-such-address/"), _has_status(404)
    with TestCase.captureOnCommitCallbacks(execute=True):
        run = ward.study("anomaly", method="paper", compare="never")
    client = helpers.client_of(ward.researcher)  # Only now, since renewing a session adds queries.
    for name in ("anomaly:clusters", "labels:sweeps"):
        yield name, partial(client.get, ward.url(name, run.pk)), _has_status(200)
    log = helpers.marked_log(2)
    first, *_, last = log.events(0)
    limit = TimeLimit(first.activity, last.activity, DAY)
    import_module("mining.pathways.services.library").create(
        actor=ward.physician, name="With a limit", pathway=replace(infer(log), limits=(limit,))
    )
    follow = partial(client.post, ward.url("indicator:from_limit"), {"limit": str(limit)})
    yield "indicator:from_limit, sent", follow, _has_status(302)


def _has_status(code: int) -> Callable[[Any], bool]:
    return lambda response: response.status_code == code


def _timed(request: Callable[[], Any]) -> tuple[Any, Timing]:
    """Time a request. Each attempt is undone, so a write is timed without the wait for the disk."""
    seconds: list[float] = []
    connection.check_constraints()  # Those that the setting up has left.
    while len(seconds) < REPEATS and sum(seconds) < ENOUGH_SECONDS:
        connection.queries_log.clear()
        with transaction.atomic():
            started = time.perf_counter()
            with CaptureQueriesContext(connection) as queries:
                response = request()
                response.getvalue()
            connection.check_constraints()  # As a commit would.
            seconds.append(time.perf_counter() - started)
            transaction.set_rollback(True)
    is_download = response.get("Content-Disposition", "").startswith("attachment")
    return response, Timing(min(seconds), seconds[0], len(queries), is_download)


if __name__ == "__main__":
    main(int(sys.argv[1]))
