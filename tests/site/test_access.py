"""Every route, by every role, from inside and outside the hospital."""

import io
import pkgutil
import re
import zipfile
from base64 import b64decode
from contextlib import contextmanager
from importlib import import_module

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from careweb.audit.models import Entry
from tests.site import routes
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, YEAR, Ward, client_of

AREAS = [module.name for module in pkgutil.iter_modules(routes.__path__)]
PUBLIC = {"healthz": [], "account_login": [], "account_reset_password": [], "session": []}
PUBLIC |= {name: ["no-such-token"] for name in ("first_account", "invitation", "password_reset")}
SIGNED_IN = {"start", "hospitals", "account_logout", "account_change_password", "account_set_password"}
SIGNED_IN |= {"account_reauthenticate", "mfa_index", "mfa_activate_totp", "mfa_generate_recovery_codes"}
# These exist only with an authenticator, halfway through signing in, or with a provider.
SOMETIMES = {"mfa_authenticate", "mfa_reauthenticate", "mfa_deactivate_totp", "mfa_view_recovery_codes"}
SOMETIMES |= {"single_sign_on", "single_sign_on_answer"}
A_DATE = re.compile(rf"\b({YEAR}|{YEAR + 1})[-/]\d\d|[A-Z][a-z]{{2}} ({YEAR}|{YEAR + 1})\b")


def expectations(area, ward):
    return import_module(f"tests.site.routes.{area}").expectations(ward)


def route_names(patterns, namespace=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            inner = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from route_names(pattern.url_patterns, inner)
        else:
            yield f"{namespace}{pattern.name}"


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def answers(client, address):
    """The responses to GET and POST, where the route takes them, with the audit entries that each left."""
    found = []
    for send in (client.get, client.post):
        with undone():
            last = Entry.objects.latest("pk").pk
            response = send(address)
            if response.status_code != 405:
                found.append((response, list(Entry.objects.filter(pk__gt=last))))
    assert found
    return found


def all_text(response):
    """With charts' data downloads and archives unpacked."""
    body = response.getvalue()
    if zipfile.is_zipfile(io.BytesIO(body)):
        archive = zipfile.ZipFile(io.BytesIO(body))
        body = b"".join(map(archive.read, archive.namelist()))
    body += b"".join(map(b64decode, re.findall(rb"text/csv;base64,([\w+/=]+)", body)))
    return body.decode(errors="replace") + str(response.headers)


def test_every_route_has_an_expectation(ward):
    declared = [
        *PUBLIC,
        *SIGNED_IN,
        *SOMETIMES,
        *(name for area in AREAS for name in expectations(area, ward)),
    ]
    pages = [name for name in route_names(get_resolver().url_patterns) if not name.startswith("api:")]
    assert sorted(pages) == sorted(declared)  # tests/site/api does the same for the API.


def test_routes_outside_hospitals(ward):
    for name, arguments in PUBLIC.items():
        assert Client().get(reverse(name, args=arguments)).status_code in (200, 410), name
    for name in SOMETIMES:
        assert Client().get(reverse(name)).status_code in (302, 404), name
    for name in SIGNED_IN:
        assert Client().get(reverse(name), follow=True).request["PATH_INFO"] == reverse("account_login"), name
        assert client_of(ward.physician).get(reverse(name), follow=True).status_code == 200, name


@pytest.mark.parametrize("area", AREAS)
def test_routes_within_a_hospital(area, ward, subtests):
    other = Ward("Other hospital")
    outsider = client_of(other.add_member("admin", "researcher", "physician"))
    clients = {role: client_of(getattr(ward, role)) for role in routes.EVERY_ROLE}
    for name, expect in expectations(area, ward).items():
        address = ward.url(name, *expect.arguments)
        with subtests.test(name):
            for response, _ in answers(Client(), address):
                assert response.url.startswith(reverse("account_login"))
            for response, entries in answers(outsider, address):
                assert (response.status_code, [entry.kind for entry in entries]) == (404, ["refusal"])
            if any(isinstance(argument, int) for argument in expect.arguments):
                borrowed = other.url(name, *expect.arguments)
                assert {response.status_code for response, _ in answers(outsider, borrowed)} == {404}
            for role, client in clients.items():
                if role in expect.roles:
                    check_allowed(role, expect, answers(client, address))
                else:
                    for response, entries in answers(client, address):
                        assert (response.status_code, [entry.kind for entry in entries]) == (403, ["refusal"])


def check_allowed(role, expect, answered):
    for response, entries in answered:
        assert response.status_code in (200, 204, 302, 409)
        assert "no-store" in response["Cache-Control"]
        text = all_text(response)
        if response.get("Content-Type", "").startswith(("text/html", "image/svg")):
            assert MARKUP.encode() not in response.getvalue()
        if role == "researcher":
            assert IDENTIFIER not in text
            assert PRIVATE not in text
            assert not A_DATE.search(text)
        if expect.shows_patients and response.status_code == 200:
            assert any(entry.patients for entry in entries)
