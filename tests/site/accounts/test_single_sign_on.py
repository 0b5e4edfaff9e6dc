import os
import runpy
from contextlib import contextmanager
from unittest.mock import patch

import pytest
import requests
from django.test import Client
from django.urls import reverse

import careweb.settings
from careweb.accounts import links
from careweb.accounts.models import User
from tests.local.provider import Provider
from tests.site.signing_in import enrol, is_in, signs_in
from tests.site.ward import PASSWORD, client_of


@contextmanager
def running_provider():
    """A provider, and the settings with which the site uses it."""
    with Provider() as running, patch.dict(os.environ, running.environment, no_proxy="127.0.0.1"):
        every = runpy.run_path(careweb.settings.__file__)
        yield running, {name: every[name] for name in every if name.startswith(("OIDC_", "SOCIALACCOUNT_"))}


@pytest.fixture
def provider(settings):
    with running_provider() as (running, wanted):
        for name, value in wanted.items():
            setattr(settings, name, value)
        yield running


def way_back(client, provider, email, **claims):
    """Goes to the provider, and gives the address that it sends the browser back to."""
    provider.person = {"sub": f"id of {email}", "email": email, "email_verified": True} | claims
    there = client.get(reverse("single_sign_on")).url
    return requests.get(there, allow_redirects=False, timeout=30).headers["Location"]


def sign_on(provider, email, **claims):
    client = Client()
    client.answer = client.get(way_back(client, provider, email, **claims), follow=True)
    return client


def test_it_opens_a_members_account_and_replaces_the_password(ward, provider):
    assert reverse("single_sign_on") in Client().get(reverse("account_login")).text
    email, by_password = ward.physician.user.email, client_of(ward.physician)
    client = sign_on(provider, email.upper(), sub="7")
    assert client.answer.context["member"] == ward.physician
    assert not signs_in(email, PASSWORD)
    assert not is_in(by_password, ward)
    assert "no password" in client.get(reverse("account_change_password"), follow=True).text
    assert sign_on(provider, "renamed@test.example", sub="7").answer.context["member"] == ward.physician
    assert "tied to another person" in sign_on(provider, email, sub="8").answer.text


def test_only_an_invitation_makes_an_account(ward, provider):
    assert "has not been invited" in sign_on(provider, "new@test.example").answer.text
    assert not User.objects.filter(email="new@test.example").exists()
    links.invite(actor=ward.admin, email="new@test.example", roles=["researcher"])
    member = sign_on(provider, "new@test.example", name="New colleague").answer.context["member"]
    assert (member.user.name, member.roles) == ("New colleague", ["researcher"])
    assert not links.invitations_to(ward.hospital)


def test_an_address_counts_only_if_the_provider_vouches_for_it(ward, provider, settings):
    assert not is_in(sign_on(provider, ward.admin.user.email, email_verified=False), ward)
    settings.OIDC_TRUST_EMAIL = True
    assert is_in(sign_on(provider, ward.admin.user.email, email_verified=None), ward)


@pytest.mark.parametrize("no", [False, "false"])
def test_an_address_that_is_said_to_be_unverified_is_never_trusted(ward, provider, settings, no):
    settings.OIDC_TRUST_EMAIL, email = True, ward.admin.user.email
    assert "not verified" in sign_on(provider, email, email_verified=no).answer.text
    provider.userinfo = {"sub": "7", "email": email}
    assert not is_in(sign_on(provider, email, sub="7", email_verified=no), ward)
    assert signs_in(email, PASSWORD)
    assert is_in(sign_on(provider, email, sub="7", email_verified="true"), ward)
    assert not is_in(sign_on(provider, email, sub="7", email_verified=no), ward)


def test_the_id_token_says_what_userinfo_leaves_out(ward, provider, settings):
    provider.userinfo, email = {"sub": "7"}, "new@test.example"
    links.invite(actor=ward.admin, email=email, roles=["researcher"])
    assert "did not vouch" in sign_on(provider, email, sub="7", email_verified=None).answer.text
    settings.OIDC_TRUST_EMAIL = True
    assert "did not send" in sign_on(provider, None, sub="7").answer.text
    assert "two different people" in sign_on(provider, email, sub="8").answer.text
    user = sign_on(provider, email, sub="7", email_verified=None, name="New colleague").answer.context["user"]
    assert (user.email, user.name) == (email, "New colleague")


def test_a_verified_address_vouches_for_no_other(ward, provider):
    provider.userinfo = {"sub": "7", "email": ward.admin.user.email}
    assert "did not vouch" in sign_on(provider, "own@test.example", sub="7").answer.text


@pytest.mark.parametrize("wrong", [{"aud": "another client"}, {"iss": "another issuer"}, {"exp": 1}])
def test_a_token_that_is_not_for_this_site_now_is_refused(ward, provider, wrong):
    provider.wrong_claims = wrong
    client = sign_on(provider, ward.admin.user.email)
    assert (client.answer.status_code, is_in(client, ward)) == (403, False)


def test_an_answer_works_only_in_the_browser_that_asked(ward, provider, client):
    assert client.get(way_back(Client(), provider, ward.admin.user.email)).status_code == 403


def test_it_does_not_get_past_two_factor(ward, provider):
    enrol(sign_on(provider, ward.admin.user.email))
    assert sign_on(provider, ward.admin.user.email).answer.request["PATH_INFO"] == reverse("mfa_authenticate")


def test_a_provider_that_is_down(ward, provider, client):
    provider.__exit__()
    assert "does not answer" in client.get(reverse("single_sign_on")).text
