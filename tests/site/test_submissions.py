"""A form that is sent twice does its work once, and says what happened."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlsplit

import lxml.html
import pytest
from django.contrib import messages
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from careweb.accounts import links
from careweb.accounts.models import Link, Member
from careweb.local.processes import wait_until
from mining.studies.services.kinds import STUDY_KINDS
from mining.web.services import tokens
from tests.site import routes
from tests.site.authenticator import code_of
from tests.site.database import rows, undone
from tests.site.full_hospital import tables_with
from tests.site.html_forms import form_with, forms_of, posting_forms
from tests.site.ward import IDENTIFIER, PASSWORD, twin_of

pytestmark = pytest.mark.usefixtures("compact_tables")
NEW_PASSWORD = "quite another phrase"
NEW_ACCOUNT = {"name": "New colleague", "password": NEW_PASSWORD, "repeated": NEW_PASSWORD}
LOG = f"case,activity,time\n{IDENTIFIER},Triage,2024-01-01\n".encode()
TYPED = {"email": "typed@test.example", "number": "1", "date": "2024-01-01", "password": NEW_PASSWORD}
# These need no message: they lead to the thing made, or to a page that shows the change.
SHOWN_BY_THE_PAGE = {
    *(f"{kind}:{form}" for kind in STUDY_KINDS for form in ("new", "again")),
    *("review:assigned_case", "review:assigned_undo", "anomaly:threshold", "cancel_run", "retry_run"),
    *("erase_patient", "library:editor", "library:new", "map:save"),
    *("log:edit_activities", "log:merge", "start_standard_studies"),
    *("new_upload", "upload", "upload_into", "upload_recipe"),
    *("monitor:join", "monitor:new", "monitor:switch", "monitor:undo"),
    *("review:case", "review:undo"),
    *("action:change", "action:page", "indicator:change", "indicator:mark", "indicator:new"),
    *("labels:annotate", "labels:blind_case", "labels:label", "labels:new_round"),
}


def browser_of(member=None):
    client = Client(enforce_csrf_checks=True)
    if member:
        client.force_login(member.user)
    return client


def arrive(client, response):
    return client.get(response.url, follow=True) if response.status_code == 302 else response


def notices(page):
    if not page.get("Content-Type", "").startswith("text/html"):
        return []
    found = lxml.html.fromstring(page.text or "<p>").xpath("//main/p[@role='status'] | //*[@id='secret']")
    return [element.get("value") or element.text for element in found]


def send_twice(client, form, changes=()):
    """Gives the page that the browser ends on, and whether the form changed anything.

    The first answer is followed, and then dropped with its cookies, as in a double click. A third sending
    comes with those cookies, as after a slow page.
    """
    before, first = rows(), twin_of(client)
    answer = form.send(first, changes)
    worked = rows() != before
    first_page, after = arrive(first, answer), rows()
    for repeating in (first, client):
        page = arrive(repeating, form.send(repeating, changes))
        assert rows() == after
        assert page.status_code == first_page.status_code
        assert page.wsgi_request.path == first_page.wsgi_request.path
        assert notices(page) == notices(first_page)
    assert answer.status_code == 302 or not worked
    assert page.status_code < 400 or (page.status_code, worked) == (409, False)
    return page, worked


def required_values(form):
    """Something for each required field that is empty, and the first of each empty group of choices."""
    typed = {}
    for control in form.controls:
        name, kind = control.get("name"), control.get("type", control.tag)
        if name in typed or any(form.values.get(name, [])):
            continue
        if kind == "file" and "required" in control.attrib:
            typed[name] = SimpleUploadedFile("ward.csv", LOG)
        elif kind == "radio" or (kind == "checkbox" and control.get("value")):
            typed[name] = control.get("value")
        elif "required" in control.attrib and kind == "select":
            typed[name] = next(filter(None, control.value_options), "")
        elif "required" in control.attrib:
            typed[name] = control.get("min") or TYPED.get(kind, "Typed")
    return typed


def test_every_form_of_a_hospital(ward, subtests):
    """Each route's own, the others on its page, and those that follow, such as Publish after an edit."""
    declared = routes.all_expectations(ward)
    ward.add_member("admin")
    ward.physician.roles = sorted(routes.EVERY_ROLE)
    ward.physician.save()
    member = Member.objects.get(pk=ward.physician.pk)
    client = browser_of(member)
    token = form_with(client.get(reverse("account_logout")), "Sign out").values
    sent, silent = {("account_logout", "Sign")}, set()

    def key_of(form):
        return form.match.view_name, form.button.partition(" ")[0]

    def send_each(forms):
        for form in forms:
            if (key := key_of(form)) in sent:
                continue
            sent.add(key)
            with subtests.test(": ".join(key)), undone():
                typed = required_values(form)
                known = declared[key[0]].body if key[0] in declared else {}
                typed |= {name: value for name, value in known.items() if name in typed}
                page, worked = send_twice(twin_of(client), form, typed)
                if worked:
                    send_each(posting_forms(page))

    for name, expect in declared.items():
        url = ward.url(name, *expect.arguments)
        if expect.writes and expect.post == 302:
            with subtests.test(name), undone():
                body = expect.prepared_body(member)
                form = expect.form_on(client.get(url))
                sent.add(key_of(form))
                page, worked = send_twice(twin_of(client), form, token | body)
                assert worked
                if not notices(page):
                    silent.add(name)
                send_each(posting_forms(page))
    for name, expect in declared.items():
        send_each(posting_forms(client.get(ward.url(name, *expect.arguments), follow=True)))
    assert silent <= SHOWN_BY_THE_PAGE, " ".join(sorted(silent))


def path_of(link):
    return urlsplit(link).path


def press_twice(client, address, button, **changes):
    page, worked = send_twice(client, form_with(client.get(address), button), changes)
    assert worked
    return page


@pytest.mark.django_db
def test_creating_the_first_account():
    typed = NEW_ACCOUNT | {"email": "first@test.example", "hospital_name": "General"}
    page = press_twice(browser_of(), path_of(links.first_account_link()), "Create account", **typed)
    assert page.context["member"].user.email == "first@test.example"


def test_joining_and_every_change_of_password(ward):
    client, email = browser_of(), "new@test.example"
    invitation = path_of(links.invite(actor=ward.admin, email=email, roles=["admin"]))
    user = press_twice(client, invitation, "Join", **NEW_ACCOUNT).context["member"].user
    assert user.email == email

    typed = {"oldpassword": NEW_PASSWORD, "password1": PASSWORD, "password2": PASSWORD}
    page = press_twice(client, reverse("account_change_password"), "Change password", **typed)
    assert notices(page) == ["Your password is changed. You are signed out everywhere else."]
    assert page.context["member"].user == user

    client, link = browser_of(), path_of(links.password_reset_link(actor=ward.admin, user=user))
    page = press_twice(client, link, "Set password", **NEW_ACCOUNT)
    assert (notices(page), page.context["member"].user) == (["Your new password is set."], user)

    page = press_twice(client, reverse("hospitals"), "Add hospital", hospital_name="Annex")
    assert notices(page) == ["Added Annex."]


@pytest.mark.django_db(transaction=True)  # allauth tells of a new authenticator on commit.
def test_two_factor_from_turning_it_on_to_turning_it_off(ward):
    client, setup = browser_of(ward.physician), reverse("mfa_activate_totp")
    key = client.get(setup).context["form"].secret
    page = press_twice(client, setup, "Turn on", code=code_of(key))  # Which loads the page again.
    codes = page.context["unused_codes"]
    assert (notices(page), len(codes)) == (["Two-factor sign-in is on."], 10)
    renewed = press_twice(client, reverse("mfa_generate_recovery_codes"), "Make new codes")
    assert len({*codes, *renewed.context["unused_codes"]}) == 20

    page, _ = send_twice(client, form_with(renewed, "Sign out"))
    assert notices(page) == ["You have signed out."]
    typed = {"login": ward.physician.user.email, "password": PASSWORD}
    page, _ = send_twice(client, form_with(page, "Sign in"), typed)
    page, _ = send_twice(client, form_with(page, "Sign in"), {"code": code_of(key)})
    assert page.context["member"] == ward.physician
    page = press_twice(client, reverse("mfa_deactivate_totp"), "Turn off")
    assert notices(page) == ["Two-factor sign-in is off."]


def test_a_secret_is_shown_once_lives_through_a_reload_and_is_not_stored(ward):
    client = browser_of(ward.admin)
    pages = [
        press_twice(client, ward.url("tokens"), "Make a token", name="Notebook"),
        press_twice(
            client, ward.url("people"), "Make an invitation link", email="a@b.example", roles="admin"
        ),
        press_twice(client, ward.url("person", ward.physician.pk), "Make a password link"),
    ]
    secrets = [page.context["secret"]["value"].rstrip("/").rpartition("/")[2] for page in pages]
    for page, secret in zip(pages, secrets, strict=True):
        assert page.wsgi_request.method == "GET"
        assert secret not in client.get(page.wsgi_request.path).text
    assert tokens.use(secrets[0])
    assert links.find(Link.Purpose.INVITATION, secrets[1])
    assert links.find(Link.Purpose.PASSWORD_RESET, secrets[2])
    assert not tables_with(*secrets)


def test_the_next_person_at_the_computer_gets_no_secret_or_message(ward):
    client = browser_of(ward.admin)
    form = form_with(client.get(ward.url("tokens")), "Make a token")
    form.send(client, {"name": "Notebook"})
    form_with(client.get(ward.url("hospital_settings")), "Save").send(client)
    client.force_login(ward.add_member("admin").user)
    assert client.cookies["secret"].value and client.cookies["messages"].value
    assert notices(client.get(ward.url("tokens"))) == []


def test_a_session_goes_only_to_the_browser_that_signed_in(ward):
    client, stranger = browser_of(), browser_of()
    form = form_with(client.get(reverse("account_login")), "Sign in")
    stranger.get(reverse("account_login"))
    typed = {"login": ward.admin.user.email, "password": PASSWORD}
    assert "sessionid" not in form.send(twin_of(client), typed | {"password": "wrong"}).cookies
    session = form.send(client, typed).cookies["sessionid"].value
    assert tables_with(session, PASSWORD) == {"django_session"}
    del client.cookies["sessionid"]  # As closing the browser does.
    for other in (stranger, client):
        answer = form.send(other, typed)
        assert answer.status_code == 403 and "sessionid" not in answer.cookies


def test_only_the_same_values_from_the_same_page_are_a_repeat(ward):
    client, address = browser_of(ward.admin), ward.url("new_upload", "log")
    form, reloaded = (form_with(client.get(address), "Upload") for _ in range(2))
    sendings = [(form, LOG), (form, LOG), (form, LOG.replace(b"Triage", b"Trials")), (reloaded, LOG)]
    urls = [form.send(client, {"file": SimpleUploadedFile("ward.csv", log)}).url for form, log in sendings]
    assert [urls.index(url) for url in urls] == [0, 0, 2, 3]
    assert bytes(ward.hospital.uploads.earliest("pk").chunks.get().data) == LOG
    unmasked = {
        "csrfmiddlewaretoken": client.cookies["csrftoken"].value,
        "name": "A",
        "role": "admin",
        "days": 1,
    }
    for _ in range(2):
        client.post(ward.url("tokens"), unmasked)
    assert ward.admin.tokens.count() == 2


def test_lists_refusals_and_detours_are_answered_anew(ward):
    client = browser_of(ward.admin)
    search = next(form for form in forms_of(client.get(ward.url("audit"))) if "text" in form.values)
    counts = [search.send(client).context["page"].paginator.count for _ in range(2)]
    assert counts[1] == counts[0] + 1  # The first search is in the trail.

    leave = form_with(client.get(ward.url("person", ward.admin.pk)), "Remove")
    assert leave.send(client).status_code == 409
    ward.add_member("admin")
    assert leave.send(client).status_code == 302

    page = client.get(reverse("mfa_activate_totp"))
    turn_on, code = form_with(page, "Turn on"), {"code": code_of(page.context["form"].secret)}
    for seconds, following in [(-600, "account_reauthenticate"), (600, "mfa_view_recovery_codes")]:
        session = client.session
        session["signed_in_at"] += seconds
        session.save()
        assert path_of(turn_on.send(client, code).url) == reverse(following)


def test_old_answers_are_swept(ward):
    client = browser_of(ward.admin)
    with connection.cursor() as cursor:
        for _ in range(2):
            cursor.execute("UPDATE cache SET expires = %s", [timezone.now() - timedelta(seconds=1)])
            form_with(client.get(ward.url("hospital_settings")), "Save").send(client)
        cursor.execute("SELECT count(*) FROM cache")
        assert cursor.fetchone() == (1,)


@pytest.mark.django_db(transaction=True)
def test_a_repeat_waits_for_the_first(ward, monkeypatch):
    client, create, may_go_on = browser_of(ward.admin), tokens.create_token, threading.Event()
    form = form_with(client.get(ward.url("tokens")), "Make a token")
    monkeypatch.setattr(tokens, "create_token", lambda **values: may_go_on.wait(60) and create(**values))

    def send(client):
        try:
            return form.send(client, {"name": "Notebook"}).cookies["secret"].value
        finally:
            connection.close()

    def one_waits():
        with connection.cursor() as cursor:
            cursor.execute("SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
            return cursor.rowcount

    with ThreadPoolExecutor() as pool:
        answers = pool.map(send, [twin_of(client), client])
        waited = wait_until(one_waits, 30)
        may_go_on.set()
    assert (bool(waited), len(set(answers)), ward.admin.tokens.count()) == (True, 1, 1)


def test_a_message_is_not_readable_in_its_cookie_and_a_long_one_is_not_lost(ward, monkeypatch):
    client, success = browser_of(ward.admin), messages.success
    for text in (IDENTIFIER, " ".join(ward.hospital.pseudonym(str(number)) for number in range(400))):
        monkeypatch.setattr(messages, "success", lambda request, _, text=text: success(request, text))
        answer = form_with(client.get(ward.url("hospital_settings")), "Save").send(client)
        assert answer.cookies["messages"].value.startswith("gAAAA")  # As all that Fernet encrypts.
        assert notices(arrive(client, answer)) == [text]
