from datetime import timedelta
from io import StringIO
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from careweb.accounts.models import Hospital, Link, Member, User
from tests.site.ward import PASSWORD, Ward, client_of

NEW = {"name": "New colleague", "password": "quite another phrase", "repeated": "quite another phrase"}


def printed_link(*command):
    out = StringIO()
    call_command(*command, stdout=out)
    return urlsplit(out.getvalue().split()[-1]).path


def shown_link(response):
    return urlsplit(response.client.get(response.url).context["secret"]["value"]).path


def invitation(ward, email, roles=("physician",)):
    return shown_link(client_of(ward.admin).post(ward.url("people"), {"email": email, "roles": roles}))


def signs_in(email, password):
    return Client().post(reverse("account_login"), {"login": email, "password": password}).status_code == 302


@pytest.mark.django_db
def test_the_first_account_gets_every_role_and_its_link_works_once(client):
    stale, link = printed_link("welcome"), printed_link("welcome")
    assert client.get(stale).status_code == 410
    form = NEW | {"email": "First@Test.example", "hospital_name": "General", "timezone": "Europe/Paris"}
    assert client.post(link, form, follow=True).context["member"].roles == [
        "physician",
        "researcher",
        "admin",
    ]
    assert Client().post(link, form | {"email": "second@test.example"}).status_code == 410
    assert "welcome" not in printed_link("welcome")
    assert signs_in("FIRST@test.example", NEW["password"])


def test_an_invitation_makes_an_account_with_its_roles(ward, client):
    link = invitation(ward, "New@test.example", ["researcher", "physician"])
    assert link.split("/")[-2] not in str(list(Link.objects.values()))
    member = client.post(link, NEW, follow=True).context["member"]
    assert (member.user.email, member.hospital) == ("new@test.example", ward.hospital)
    assert set(member.roles) == {"researcher", "physician"}
    assert Client().get(link).status_code == 410


@pytest.mark.parametrize(
    "change", [{"password": "short", "repeated": "short"}, {"repeated": "something else"}]
)
def test_a_weak_or_mistyped_password_does_not_use_up_the_link(ward, client, change):
    link = invitation(ward, "new@test.example")
    assert client.post(link, NEW | change).context["form"].errors
    assert client.post(link, NEW).status_code == 302


def test_an_invitation_does_not_open_an_account_that_exists(ward):
    elsewhere = Ward("Other hospital").physician
    link = invitation(ward, elsewhere.user.email)
    assert Client().post(link, NEW).url.startswith(reverse("account_login"))
    assert client_of(ward.admin).post(link).status_code == 409
    assert signs_in(elsewhere.user.email, PASSWORD)
    assert client_of(elsewhere).post(link).url == ward.url("home")


def test_links_die_with_time_and_with_their_makers_role(ward, client):
    expired, orphaned = invitation(ward, "a@test.example"), invitation(ward, "b@test.example")
    Link.objects.filter(email="a@test.example").update(expires_at=timezone.now() - timedelta(seconds=1))
    assert [client.get(link).status_code for link in (expired, orphaned)] == [410, 200]
    client_of(ward.add_member("admin")).post(ward.url("person", ward.admin.pk), {"roles": ["physician"]})
    assert client.get(orphaned).status_code == 410


def test_a_password_link_sets_the_password_and_ends_other_sessions(ward, client):
    old_session = client_of(ward.physician)
    link = shown_link(client_of(ward.admin).post(ward.url("password_link", ward.physician.pk)))
    assert client.post(link, NEW, follow=True).context["member"] == ward.physician
    assert old_session.get(ward.url("home")).status_code == 302
    assert signs_in(ward.physician.user.email, NEW["password"])
    assert not signs_in(ward.physician.user.email, PASSWORD)


def test_an_admin_cannot_take_over_an_account_that_opens_another_hospital(ward, client):
    admin, ask = client_of(ward.admin), ward.url("password_link", ward.physician.pk)
    made_earlier = shown_link(admin.post(ask))
    Member.objects.create(user=ward.physician.user, hospital=Ward("Other").hospital, roles=["physician"])
    assert admin.post(ask).status_code == 409
    assert client.post(made_earlier, NEW).status_code == 409
    assert signs_in(ward.physician.user.email, PASSWORD)
    assert client.post(printed_link("password_link", ward.physician.user.email), NEW).status_code == 302


def test_the_last_admin_stays(ward):
    admin = client_of(ward.admin)
    assert admin.post(ward.url("remove_person", ward.admin.pk)).status_code == 409
    assert admin.post(ward.url("person", ward.admin.pk), {"roles": ["physician"]}).context["form"].errors
    assert Member.objects.get(pk=ward.admin.pk).roles == ["admin"]


def test_a_removed_member_loses_access_at_once(ward):
    session = client_of(ward.physician)
    client_of(ward.admin).post(ward.url("remove_person", ward.physician.pk))
    assert session.get(ward.url("home")).status_code == 404
    assert User.objects.filter(pk=ward.physician.user_id).exists()


def test_only_an_admin_adds_a_hospital(ward):
    form = {"hospital_name": "Annex", "timezone": "UTC"}
    assert client_of(ward.researcher).post(reverse("hospitals"), form).status_code == 403
    client_of(ward.admin).post(reverse("hospitals"), form)
    assert Hospital.objects.get(name="Annex").members.get().user == ward.admin.user


def test_guessing_passwords_is_throttled_and_audited(ward):
    email = ward.physician.user.email
    assert not any(signs_in(email, f"guess {number}") for number in range(5))
    assert not signs_in(email, PASSWORD)
    assert ward.hospital.audit_entries.filter(actor=email, kind="refusal").count() == 5


def test_pseudonyms_differ_between_hospitals(ward):
    assert ward.hospital.pseudonym("007") == Hospital.objects.get(pk=ward.hospital.pk).pseudonym("007")
    assert ward.hospital.pseudonym("007") not in (
        ward.hospital.pseudonym("7"),
        Ward("B").hospital.pseudonym("007"),
    )
