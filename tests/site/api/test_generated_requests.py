"""Requests generated from the OpenAPI document get no server error, and answers that match it."""

import os
import re
from contextlib import contextmanager

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from careweb.wsgi import application
from mining import urls
from tests.site.api.client import Api
from tests.site.api.routes import AREAS, expectations
from tests.site.database import undone

EXAMPLES = int(os.environ.get("CAREWEB_API_EXAMPLES", 6))  # An operation. Raise it for a longer hunt.
seeded = settings(
    derandomize=True,
    max_examples=EXAMPLES,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@contextmanager
def connection_kept():
    """As Django's own test client does: closing the connection would end the test's transaction."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    try:
        yield
    finally:
        for signal in (request_started, request_finished):
            signal.connect(close_old_connections)


def exercise(operation, arguments, secret):
    @seeded
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode))
    def check(case):
        # Real ids, or nearly every request would end at a 404.
        case.path_parameters = dict(zip(re.findall(r"{(\w+)}", case.path), arguments, strict=True))
        checks = [not_a_server_error, response_schema_conformance]
        with undone():
            case.call_and_validate(headers={"Authorization": f"Bearer {secret}"}, checks=checks)

    check()


@pytest.fixture(scope="module")
def schema():
    with connection_kept():
        return schemathesis.openapi.from_wsgi("/api/schema/", application)


@pytest.mark.parametrize("area", AREAS)
def test_generated_requests(area, ward, schema, subtests):
    paths = {it.name: "/api/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(it.pattern)) for it in urls.api}
    calls = expectations(area, ward)
    with connection_kept():
        for name, call in calls.items():
            method, route = name.split()
            with subtests.test(name):
                exercise(
                    schema[paths[route]][method], call.arguments, Api(getattr(ward, min(call.roles))).secret
                )
