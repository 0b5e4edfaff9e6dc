import pkgutil
from datetime import timedelta
from importlib import import_module
from io import StringIO

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.management import call_command
from django.urls import reverse
from django.utils import timezone

from careweb.accounts import links, members, two_factor
from careweb.accounts.models import Link, Member
from mining import migrations
from mining.models.tokens import Token
from mining.web.services import tokens
from tests.site.api.client import Api
from tests.site.ward import IDENTIFIER, client_of


def status(api):
    return api.send("get", "hospitals").status_code


def test_a_token_from_the_page_is_shown_once_stored_hashed_and_revocable(ward, client):
    pages = client_of(ward.researcher)
    made = pages.post(ward.url("tokens"), {"name": "Notebook", "role": "researcher", "days": 30}, follow=True)
    secret = made.context["secret"]["value"]
    assert secret not in str(list(Token.objects.values())) + pages.get(ward.url("tokens")).text
    headers = {"Authorization": f"Bearer {secret}"}
    assert (
        client.get(reverse("api:hospitals"), headers=headers).json()["results"][0]["id"] == ward.hospital.pk
    )
    client_of(ward.admin).post(ward.url("revoke_token", Token.objects.get().pk))
    assert client.get(reverse("api:hospitals"), headers=headers).status_code == 401


def test_nobody_makes_a_token_for_a_role_that_they_lack(ward):
    page = client_of(ward.researcher).post(ward.url("tokens"), {"name": "x", "role": "admin", "days": 1})
    assert list(page.context["form"].errors) == ["role"]


def test_a_token_has_one_role_and_ends_with_time_role_or_membership(ward):
    member = ward.add_member("admin", "researcher", "physician")
    as_researcher, as_admin, as_physician = (
        Api(member, role) for role in ("researcher", "admin", "physician")
    )
    assert IDENTIFIER not in str(as_researcher("get", "cases", ward.log.pk))
    Token.objects.filter(role="researcher").update(expires_at=timezone.now() - timedelta(seconds=1))
    Api(ward.admin)("put", "member", member.pk, body={"roles": ["physician", "researcher"]})
    assert [status(api) for api in (as_researcher, as_admin, as_physician)] == [401, 401, 200]
    Api(ward.admin)("delete", "member", member.pk)
    assert status(as_physician) == 401


def test_a_token_stays_dead_when_its_role_is_given_back(ward):
    member, admin = ward.add_member("researcher", "physician"), client_of(ward.admin)
    lost, kept = Api(member, "researcher"), Api(member, "physician")
    assert "“Test” (researcher)" in admin.get(ward.url("person", member.pk)).text
    saved = admin.post(ward.url("person", member.pk), {"roles": ["physician"]}, follow=True)
    assert saved.text.count("the API token “Test”") == 1
    admin.post(ward.url("person", member.pk), {"roles": ["physician", "researcher"]})
    assert [status(lost), status(kept)] == [401, 200]
    assert [token.role for token in admin.get(ward.url("tokens")).context["tokens"]] == ["physician"]
    assert ward.hospital.audit_entries.filter(what__startswith="Revoked the API token").count() == 1


def test_upgrading_revokes_the_tokens_whose_role_is_gone(ward):
    member = ward.add_member("admin", "researcher", "physician")
    for role in member.roles:
        Api(member, role)
    Api(ward.admin)
    Member.objects.filter(pk=member.pk).update(roles=["researcher"])
    (name,) = [it.name for it in pkgutil.iter_modules(migrations.__path__) if "revoke_tokens" in it.name]
    import_module(f"mining.migrations.{name}").revoke_tokens_without_role(apps, None)
    assert set(Token.objects.values_list("member", "role")) == {
        (member.pk, "researcher"),
        (ward.admin.pk, "admin"),
    }


def test_a_token_cannot_become_an_account_or_give_a_role(ward):
    api = Api(ward.admin)
    invitation = {"email": "new@test.example", "roles": ["admin"]}
    assert api.send("post", "invitations", body=invitation).status_code == 405
    for member in (ward.admin, ward.researcher):
        assert api.send("put", "member", member.pk, body={"roles": ["admin", "physician"]}).status_code == 403
        assert Member.objects.get(pk=member.pk).roles == member.roles
    assert ward.hospital.audit_entries.filter(kind="refusal").count() == 2

    actor, colleague = tokens.use(api.secret).member, ward.physician.user
    for service, values in [
        (links.invite, invitation),
        (links.password_reset_link, {"user": colleague}),
        (two_factor.reset, {"user": colleague}),
        (members.require_two_factor, {"required": False}),
        (tokens.create_token, {"name": "Another", "role": "admin", "days": 365}),
    ]:
        with pytest.raises(PermissionDenied, match="API token"):
            service(actor=actor, **values)
    assert not Link.objects.exists()


def test_a_signed_in_browser_is_not_a_token(ward):
    assert client_of(ward.admin).get(reverse("api:hospitals")).status_code == 401


def test_each_token_has_its_own_rate(ward, monkeypatch):
    monkeypatch.setattr(tokens, "MAX_REQUESTS_PER_MINUTE", 2)
    busy = Api(ward.admin)
    assert [status(busy), status(busy), status(busy), status(Api(ward.admin))] == [200, 200, 429, 200]
    refused = busy.send("get", "hospitals")
    assert (refused.json()["error"]["code"], int(refused["Retry-After"]) > 0) == ("throttled", True)
    token = Token.objects.get(requests__len=2)
    Token.objects.filter(pk=token.pk).update(requests=[token.requests[0] - 60, token.requests[1]])
    assert [status(busy), status(busy)] == [200, 429]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("[" * 100_000, 400),
        ('{"name": "a\\u0000"}', 400),
        ('{"name": "\\ud800"}', 400),
        ('{"a": 1e999}', 400),
        ("[1]", 400),
        (" " * (3 << 20), 413),
    ],
    ids=["nested", "nul", "surrogate", "infinite", "list", "large"],
)
def test_a_bad_body_gets_the_one_error_format(ward, body, expected):
    response = Api(ward.researcher).send("post", "studies", body=body)
    assert (response.status_code, set(response.json()["error"])) == (expected, {"code", "message", "fields"})


def test_a_bad_parameter_is_named(ward):
    body = {"dataset": ward.log.pk, "kind": "anomaly", "parameters": {"folds": 1}}
    assert list(Api(ward.researcher).send("post", "studies", body=body).json()["error"]["fields"]) == [
        "folds"
    ]


def test_a_wrong_address_gets_the_one_error_format(ward, client):
    assert client.post("/api/nothing").json()["error"]["code"] == "not_found"


def test_pages_cover_every_row_once(ward):
    api = Api(ward.physician)
    pages = [api("get", "cases", ward.log.pk, page=page, page_size=25) for page in (1, 2, 3)]
    assert [bool(page["next"]) for page in pages] == [True, True, False]
    assert len({row["case"] for page in pages for row in page["results"]}) == pages[0]["count"] == 60


def test_the_schema_needs_no_login_holds_no_data_and_has_no_gaps(ward, client):
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=StringIO())
    assert ward.log.name not in client.get(reverse("api:schema")).text
    assert "/api/studies/" in client.get(reverse("api:schema")).json()["paths"]
