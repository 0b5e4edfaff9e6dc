"""Codes from an authenticator app. allauth has the pages; this says when a code is needed."""

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added, authenticator_used
from cryptography.fernet import Fernet, InvalidToken
from django.contrib.auth.views import redirect_to_login
from django.db import transaction
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from careweb.accounts import members, sessions, throttling
from careweb.accounts.encryption import cipher
from careweb.accounts.models import Member, User
from careweb.audit import trail
from careweb.errors import Refusal

CODE_GIVEN_KEY = "gave_a_code"


class TwoFactorAdapter(DefaultMFAAdapter):
    """Encrypts secrets with the site's key, so that a copy of the database alone cannot make codes."""

    def encrypt(self, text: str) -> str:
        return _cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return _cipher().decrypt(encrypted_text).decode()
        except InvalidToken:
            refusal = (
                "Your codes cannot be checked, because the site's secret key has changed. Whoever runs the "
                "server can put the old key back, or use `careweb reset-two-factor`."
            )
            page = render(self.request, "refused.html", {"refusal": refusal}, status=409)
            raise ImmediateHttpResponse(page) from None

    def can_delete_authenticator(self, authenticator: Authenticator) -> bool:
        return not authenticator.user.memberships.filter(hospital__requires_two_factor=True).exists()


def _cipher() -> Fernet:
    return cipher("two-factor secrets")


def is_on(user: User) -> bool:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists()


@receiver([authenticator_used, authenticator_added])
def record_code_given(request: HttpRequest, user: User, **details: object) -> None:
    request.session[CODE_GIVEN_KEY] = user.pk


def redirect_if_needed(request: HttpRequest, member: Member) -> HttpResponse | None:
    """Return a redirect if the member must first set up two-factor sign-in or give a code.

    Each session must give a code of its own, so an older session gains nothing.
    """
    if not member.hospital.requires_two_factor:
        return None
    if not is_on(member.user):
        return redirect("mfa_index")
    if request.session.get(CODE_GIVEN_KEY) != member.user_id:
        return redirect_to_login(request.get_full_path(), "mfa_reauthenticate")
    return None


@transaction.atomic
def reset(*, actor: Member | None, user: User) -> None:
    """Turn off a user's two-factor sign-in after a lost device. The server's command line has no actor."""
    if actor:
        members.check_may_recover(actor, user, "reset-two-factor")
        if actor.user == user:
            raise Refusal("Another admin must do this for you, or whoever runs the server.")
        trail.changed(actor, f"Reset the two-factor sign-in of {user.email}")
    Authenticator.objects.filter(user=user).delete()
    sessions.sign_out_everywhere(user)
    throttling.forget_wrong_codes(user)
    maker = actor.user.email if actor else "the server's command line"
    trail.in_each_hospital(user, f"Had their two-factor sign-in reset by {maker}")
