"""Short ways to join, to sign in and to turn on two-factor sign-in."""

from urllib.parse import urlsplit

from django.test import Client
from django.urls import reverse

from tests.site.authenticator import code_of

NEW = {"name": "New colleague", "password": "quite another phrase", "repeated": "quite another phrase"}


def shown_link(response):
    return urlsplit(response.client.get(response.url).context["secret"]["value"]).path


def signs_in(email, password):
    return Client().post(reverse("account_login"), {"login": email, "password": password}).status_code == 302


def enrol(client):
    """Gives the secret and the recovery codes."""
    secret = client.get(reverse("mfa_activate_totp")).context["form"].secret
    shown = client.post(reverse("mfa_activate_totp"), {"code": code_of(secret)}, follow=True)
    return secret, shown.context["unused_codes"]


def is_in(client, ward):
    return client.get(ward.url("home")).status_code == 200
