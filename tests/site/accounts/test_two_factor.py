import time
from unittest.mock import patch

import pytest
from allauth.mfa.models import Authenticator
from django.test import Client
from django.urls import reverse

from careweb.accounts import two_factor
from careweb.accounts.models import Member
from tests.site.authenticator import code_of
from tests.site.signing_in import NEW, enrol, is_in, shown_link
from tests.site.ward import PASSWORD, Ward, client_of


def after_password(member):
    client = Client()
    client.post(reverse("account_login"), {"login": member.user.email, "password": PASSWORD})
    return client


def give(client, code):
    return client.post(reverse("mfa_authenticate"), {"code": code})


def require(ward):
    form = {"hospital_name": "Test", "timezone": "UTC", "requires_two_factor": "on"}
    client_of(ward.admin).post(ward.url("hospital_settings"), form)


def test_signing_in_takes_a_code_that_works_once(ward):
    secret, recovery_codes = enrol(client_of(ward.physician))
    assert secret not in str(list(Authenticator.objects.values()))
    for code in (code_of(secret), recovery_codes[0]):
        first, second = after_password(ward.physician), after_password(ward.physician)
        assert not is_in(first, ward)
        give(first, code)
        give(second, code)
        assert (is_in(first, ward), is_in(second, ward)) == (True, False)
    assert ward.hospital.audit_entries.filter(what="Wrong two-factor code.").count() == 2
    assert ward.hospital.audit_entries.filter(what="Used a recovery code").count() == 1


def test_guessing_codes_is_throttled_across_sign_ins(ward):
    secret, _ = enrol(client_of(ward.physician))
    for _ in range(5):
        give(after_password(ward.physician), "guess")
    client = after_password(ward.physician)
    assert "Wait 5 minutes" in give(client, code_of(secret)).text
    assert not is_in(client, ward)
    two_factor.reset(actor=None, user=ward.physician.user)
    assert enrol(after_password(ward.physician))


def test_recovery_codes_are_shown_to_the_session_that_made_them_until_they_are_kept(ward):
    client, other, page = client_of(ward.admin), client_of(ward.admin), reverse("mfa_view_recovery_codes")
    _, codes = enrol(client)
    assert codes[0] in client.get(page).text
    assert codes[0] not in other.get(page).text
    renewed = other.post(reverse("mfa_generate_recovery_codes"), follow=True).context["unused_codes"]
    assert renewed[0] not in client.get(page).text
    with patch("careweb.accounts.views.recovery_codes.time", time=lambda: time.time() + 301):
        assert renewed[0] not in other.get(page).text
    other.post(page)
    assert renewed[0] not in other.get(page).text


def test_rejoining_with_a_new_password_still_takes_the_code(ward, client):
    enrol(client_of(ward.physician))
    admin = client_of(ward.admin)
    admin.post(ward.url("remove_person", ward.physician.pk))
    invitation = {"email": ward.physician.user.email, "roles": ["physician"]}
    link = shown_link(admin.post(ward.url("people"), invitation))
    assert client.post(link, NEW).url == reverse("mfa_authenticate")
    assert not is_in(client, ward)


@pytest.mark.django_db(transaction=True)  # allauth tells of a new authenticator on commit.
def test_a_hospital_can_require_it(ward):
    client, older = client_of(ward.physician), client_of(ward.physician)
    require(ward)
    assert client.get(ward.url("home")).url == reverse("mfa_index")
    secret, _ = enrol(client)
    assert is_in(client, ward)
    assert older.get(ward.url("home")).url.startswith(reverse("mfa_reauthenticate"))
    older.post(reverse("mfa_reauthenticate"), {"code": code_of(secret)})
    assert is_in(older, ward)
    client.post(reverse("mfa_deactivate_totp"))
    assert Authenticator.objects.filter(type="totp").exists()


def test_no_link_gets_past_it(ward, client):
    enrol(client_of(ward.physician))
    admin = client_of(ward.admin)
    reset = shown_link(admin.post(ward.url("password_link", ward.physician.pk)))
    invitation = shown_link(admin.post(ward.url("people"), {"email": "new@test.example", "roles": ["admin"]}))
    assert client.post(reset, NEW).url == reverse("mfa_authenticate")
    assert not is_in(client, ward)
    require(ward)
    assert Client().post(invitation, NEW, follow=True).request["PATH_INFO"] == reverse("mfa_index")


def test_turning_it_off_takes_the_password_again(ward):
    client = client_of(ward.physician)
    enrol(client)
    session = client.session
    session["signed_in_at"] -= 600
    session.save()
    assert client.post(reverse("mfa_deactivate_totp")).url.startswith(reverse("account_reauthenticate"))
    client.post(reverse("account_reauthenticate"), {"password": PASSWORD})
    client.post(reverse("mfa_deactivate_totp"))
    assert not Authenticator.objects.exists()


@pytest.mark.parametrize("by_admin", [True, False])
def test_a_way_back_after_losing_the_device(ward, by_admin):
    lost = client_of(ward.physician)
    enrol(lost)
    if by_admin:
        client_of(ward.admin).post(ward.url("reset_two_factor", ward.physician.pk))
    else:
        two_factor.reset(actor=None, user=ward.physician.user)
    assert not is_in(lost, ward)
    assert is_in(after_password(ward.physician), ward)


def test_an_admin_resets_neither_their_own_nor_that_of_another_hospitals_member(ward):
    admin = client_of(ward.admin)
    Member.objects.create(user=ward.physician.user, hospital=Ward("Other").hospital, roles=["physician"])
    for member in (ward.admin, ward.physician):
        assert admin.post(ward.url("reset_two_factor", member.pk)).status_code == 409


def test_a_changed_secret_key_is_named_and_lets_nobody_in(ward, settings):
    secret, _ = enrol(client_of(ward.physician))
    settings.SECRET_KEY = "another key"
    client = after_password(ward.physician)
    assert "secret key has changed" in give(client, code_of(secret)).text
    assert not is_in(client, ward)
