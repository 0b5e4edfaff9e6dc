from datetime import timedelta
from io import StringIO
from urllib.parse import urlsplit

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from careweb.accounts import links, members, timezones
from careweb.accounts.models import Hospital, Link, Member, User
from tests.site.api.client import Api
from tests.site.html_forms import form_with
from tests.site.signing_in import NEW, shown_link, signs_in
from tests.site.ward import PASSWORD, Ward, client_of


def printed_link(*command):
    out = StringIO()
    call_command(*command, stdout=out)
    return urlsplit(out.getvalue().split()[-1]).path


def password_link(email):
    """As the server's command line makes it."""
    return urlsplit(links.password_reset_link(actor=None, user=User.objects.get(email=email))).path


def invitation(ward, email, roles=("physician",)):
    return shown_link(client_of(ward.admin).post(ward.url("people"), {"email": email, "roles": roles}))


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
    assert "hospital that you already belong to" in Client().get(link).text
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
    assert client.post(password_link(ward.physician.user.email), NEW).status_code == 302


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


def test_the_page_says_beforehand_which_links_end_with_an_admin(ward, client):
    link, other = invitation(ward, "a@test.example"), client_of(ward.add_member("admin"))
    client_of(ward.admin).post(ward.url("password_link", ward.physician.pk))
    before = other.get(ward.url("person", ward.admin.pk))
    after = form_with(before, "Remove").send(other, follow=True)
    for name in ("invitation for a@test.example", f"password link for {ward.physician.user.email}"):
        assert (before.text.count(name), after.text.count(name)) == (2, 1)  # At Save roles, and at Remove.
        assert ward.hospital.audit_entries.filter(what__startswith=f"Withdrew the {name}").exists()
    assert client.get(link).status_code == 410


@pytest.mark.parametrize("remembers_password", [True, False])
def test_a_removed_member_is_invited_again(ward, client, remembers_password):
    user, old_session = ward.physician.user, client_of(ward.physician)
    members.remove_member(actor=ward.admin, member=ward.physician)
    page = client.get(link := invitation(ward, user.email, ["researcher"]))
    assert "Test hospital" in page.text and f'href="{reverse("account_login")}?next={link}"' in page.text
    if remembers_password:
        credentials = {"login": user.email, "password": PASSWORD, "next": link}
        page = client.post(reverse("account_login"), credentials, follow=True)
        page = form_with(page, "Join").send(client, follow=True)
    else:
        page = form_with(page, "Set password and join").send(client, NEW, follow=True)
    assert (page.context["member"].user, page.context["member"].roles) == (user, ["researcher"])
    assert "You have joined Test hospital." in page.text
    assert signs_in(user.email, PASSWORD) == remembers_password
    assert (old_session.get(ward.url("home")).status_code == 200) == remembers_password


@pytest.mark.parametrize("also_worked_there", [False, True])
def test_another_hospital_cannot_take_over_the_account_of_someone_who_left(ward, client, also_worked_there):
    user, other = ward.physician.user, Ward("Other")
    client_of(ward.physician).get(other.url("home"))  # A refusal in its trail is no membership.
    if also_worked_there:
        there = Member.objects.create(user=user, hospital=other.hospital, roles=["physician"])
        members.remove_member(actor=other.admin, member=there)
    members.remove_member(actor=ward.admin, member=ward.physician)
    page = client.get(link := invitation(other, user.email))
    assert "Set password" not in page.text and "whoever runs the server" in page.text
    assert client.post(link, NEW).url.startswith(reverse("account_login"))
    assert signs_in(user.email, PASSWORD) and not user.memberships.exists()

    client.post(password_link(user.email), NEW)
    joined = form_with(client.get(link), "Join").send(client, follow=True).context["member"]
    assert (joined.user, joined.hospital) == (user, other.hospital)


def test_an_invitation_sets_no_password_once_the_account_belongs_elsewhere(ward, client):
    user = ward.physician.user
    members.remove_member(actor=ward.admin, member=ward.physician)
    form = form_with(client.get(invitation(ward, user.email)), "Set password and join")
    Member.objects.create(user=user, hospital=Ward("Other").hospital, roles=["physician"])
    assert form.send(client, NEW).url.startswith(reverse("account_login"))
    assert signs_in(user.email, PASSWORD)


@pytest.mark.parametrize("zone", ["CET", "Etc/GMT+5", "America/Port_of_Spain", "UTC"])
def test_an_untouched_save_keeps_the_time_zone(ward, zone, monkeypatch):
    Api(ward.admin)("patch", "hospital", ward.hospital.pk, body={"timezone": zone})
    admin = client_of(ward.admin)
    for listed in (timezones.names(), ["UTC"]):  # As if a later zone database had dropped it.
        monkeypatch.setattr(timezones, "names", lambda listed=listed: listed)
        page = admin.get(ward.url("hospital_settings"))
        assert page.text.count("<option") == len({*listed, zone})
        assert form_with(page, "Save").send(admin).status_code == 302
        assert Hospital.objects.get().timezone == zone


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


def test_a_lock_out_gives_its_time_and_ends_with_a_new_password(ward, client):
    email = ward.physician.user.email
    for _ in range(6):
        page = client.post(reverse("account_login"), {"login": email.upper(), "password": "a guess"})
    assert "Wait 5 minutes" in page.text
    client.post(password_link(email), NEW)
    assert signs_in(email, NEW["password"])


@pytest.mark.parametrize(
    ("guesser", "same", "neighbour"),
    [
        ("::ffff:10.1.2.3", "10.1.2.3", "::ffff:10.1.2.4"),
        ("10.1.2.3:5001", "[::ffff:10.1.2.3]:5002", "10.1.2.4:5001"),
        ("::ffff:10.1.2.3:5001", "::ffff:a01:203", "::ffff:10.1.2.4:5001"),
        ("2001:db8:0:1::7", "[2001:db8:0:1::8]:443", "[2001:db8:0:2::7]"),
        ("64:ff9b::10.1.2.3", "10.1.2.3", "64:ff9b::10.1.2.4"),
        ("unknown", " ", "10.1.2.3"),
        ("10.9.9.9, 10.1.2.3", "10.1.2.3", "10.1.2.3, 10.1.2.4"),
    ],
)
def test_each_forwarded_address_has_its_own_limit(ward, settings, guesser, same, neighbour):
    settings.PROXY_COUNT, settings.ACCOUNT_RATE_LIMITS = 1, {"login_failed": "1/h/ip"}

    def status(address, password):
        credentials = {"login": ward.admin.user.email, "password": password}
        client = Client(headers={"X-Forwarded-For": address})
        return client.post(reverse("account_login"), credentials).status_code

    assert [status(guesser, "a guess"), status(same, PASSWORD), status(neighbour, PASSWORD)] == [
        200,
        200,
        302,
    ]
    settings.PROXY_COUNT = 0  # The header is then anyone's to write.
    assert [status(guesser, "a guess"), status(neighbour, PASSWORD)] == [200, 200]


def test_pseudonyms_differ_between_hospitals(ward):
    assert ward.hospital.pseudonym("007") == Hospital.objects.get(pk=ward.hospital.pk).pseudonym("007")
    assert ward.hospital.pseudonym("007") not in (
        ward.hospital.pseudonym("7"),
        Ward("B").hospital.pseudonym("007"),
    )
