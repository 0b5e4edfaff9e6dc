"""Every route, by every role, from inside and outside the hospital."""

from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from careweb.accounts import links
from careweb.audit.models import Entry
from tests.site import routes
from tests.site.database import rows, undone
from tests.site.leaks import A_DATE, all_text
from tests.site.routes import AREAS, expectations
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, Ward, client_of, twin_of

pytestmark = pytest.mark.usefixtures("compact_tables")
# The statuses of GET, and of an empty POST.
PUBLIC = dict.fromkeys(["healthz", "account_login", "session"], (200, 200))
PUBLIC["account_reset_password"] = (200, 405)  # It has no form.
PUBLIC |= dict.fromkeys(["first_account", "invitation", "password_reset"], (200, 200))
SIGNED_IN = dict.fromkeys(["hospitals", "account_logout", "account_change_password", "mfa_index"], 200)
SIGNED_IN |= {"account_reauthenticate": 200, "mfa_activate_totp": 200, "mfa_generate_recovery_codes": 200}
SIGNED_IN |= {"start": 302, "account_set_password": 200}
# These exist only with an authenticator, halfway through signing in, or with a provider.
SOMETIMES = dict.fromkeys(["mfa_authenticate", "mfa_reauthenticate", "mfa_deactivate_totp"], 302)
SOMETIMES |= {"mfa_view_recovery_codes": 302, "single_sign_on": 404, "single_sign_on_answer": 404}


def route_names(patterns, namespace=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            inner = f"{namespace}{pattern.namespace}:" if pattern.namespace else namespace
            yield from route_names(pattern.url_patterns, inner)
        else:
            yield f"{namespace}{pattern.name}"


@pytest.fixture(scope="module")
def names_by_area():
    """Of the areas that have been tested, which the test of completeness then need not set up again."""
    return {}


def one_time_links(ward):
    urls = {
        "first_account": links.first_account_link(),
        "invitation": links.invite(actor=ward.admin, email="new@test.example", roles=["physician"]),
        "password_reset": links.password_reset_link(actor=ward.admin, user=ward.researcher.user),
    }
    return {name: urlsplit(url).path for name, url in urls.items()}


def test_routes_outside_hospitals(ward, subtests):
    tokens = one_time_links(ward)
    for name, statuses in PUBLIC.items():
        with subtests.test(name):
            url = tokens.get(name) or reverse(name)
            assert (Client().get(url).status_code, Client().post(url).status_code) == statuses
    for name in tokens:
        url = reverse(name, args=["no-such-token"])
        assert (Client().get(url).status_code, Client().post(url).status_code) == (410, 410), name
    for name, status in SOMETIMES.items():
        with subtests.test(name):
            assert Client().get(reverse(name)).status_code == status
    for name, status in SIGNED_IN.items():
        with subtests.test(name):
            assert Client().get(reverse(name), follow=True).wsgi_request.path == reverse("account_login")
            response = client_of(ward.physician).get(reverse(name))
            assert response.status_code == status
            assert arrival(response).status_code == 200


@pytest.mark.parametrize("area", AREAS)
def test_routes_within_a_hospital(area, ward, subtests, names_by_area):
    other = Ward("Other hospital")
    outsider = client_of(other.add_member("admin", "researcher", "physician"))
    clients = {role: client_of(getattr(ward, role)) for role in routes.EVERY_ROLE}
    declared = expectations(area, ward)
    names_by_area[area] = list(declared)
    for name, expect in declared.items():
        url = ward.url(name, *expect.arguments)
        with subtests.test(name):
            for response, _ in refusals(Client(), url, expect):
                assert response.url.startswith(reverse("account_login"))
            for response, kinds in refusals(outsider, url, expect):
                assert (response.status_code, kinds) == (404, ["refusal"])
            if any(isinstance(argument, int) for argument in expect.arguments):
                for response, _ in refusals(outsider, other.url(name, *expect.arguments), expect):
                    assert response.status_code == 404
            for role, client in clients.items():
                if role in expect.roles:
                    with undone():
                        check_allowed(getattr(ward, role), twin_of(client), url, expect)
                else:
                    for response, kinds in refusals(client, url, expect):
                        assert (response.status_code, kinds) == (403, ["refusal"])


def test_every_route_has_an_expectation(ward, names_by_area):
    within = {name for area in AREAS for name in names_by_area.get(area) or expectations(area, ward)}
    declared = [*PUBLIC, *SIGNED_IN, *SOMETIMES, *within]
    pages = [name for name in route_names(get_resolver().url_patterns) if not name.startswith("api:")]
    undeclared = sorted(set(pages) - set(declared))
    assert not undeclared, f"Say who may use {undeclared}, in a module of tests/site/routes/."
    assert sorted(pages) == sorted(declared)  # tests/site/api does the same for the API.


def audited(send, *arguments):
    """The response, and the audit entries that it left."""
    last = Entry.objects.latest("pk").pk
    return send(*arguments), list(Entry.objects.filter(pk__gt=last))


def refusals(client, url, expect):
    """The response to each method that the route takes, with the kinds of audit entry that it left."""
    found = []
    for send, body in [(client.get, {}), (client.post, expect.body)]:
        with undone():
            response, entries = audited(send, url, body)
        if response.status_code != 405:
            found.append((response, [entry.kind for entry in entries]))
    assert found
    return found


def arrival(response):
    """The page that a redirect ends on, which must be neither a refusal nor the sign-in page."""
    if response.status_code != 302:
        return response
    page = response.client.get(response.url, follow=True)
    assert page.status_code == 200 and page.wsgi_request.path != reverse("account_login")
    return page


def check_allowed(member, client, url, expect):
    body = expect.prepared_body(member)
    page, entries = audited(client.get, url)
    check_answer(member, expect, expect.get, page, entries)
    before = rows()
    response, entries = audited(expect.form_on(page).send, client, body)
    check_answer(member, expect, expect.post or expect.get, response, entries)
    assert (rows() != before) == expect.writes


def check_answer(member, expect, status, response, entries):
    assert response.status_code == status, response.context and response.context.get("refusal")
    assert "no-store" in response["Cache-Control"]
    if expect.shows_patients and status == 200:
        assert any(entry.patients for entry in entries)
    page = arrival(response)
    text = all_text(page) + str(response.headers)
    if page.get("Content-Type", "").startswith(("text/html", "image/svg")):
        assert MARKUP.encode() not in page.getvalue()
    if member.roles == ["researcher"]:
        assert IDENTIFIER not in text
        assert PRIVATE not in text
        assert not A_DATE.search(text)
