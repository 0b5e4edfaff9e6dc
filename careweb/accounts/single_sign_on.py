"""Signing in through the hospital's OpenID Connect provider. It opens invited accounts only."""

from typing import NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from careweb.accounts import links
from careweb.accounts.models import Link, User
from careweb.audit import trail
from mining.engines.errors import Refusal


class Adapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        if not sociallogin.is_existing:
            try:
                _tie_to_an_account(request, sociallogin)
            except Refusal as refusal:
                raise ImmediateHttpResponse(failure(request, str(refusal))) from None

    def on_authentication_error(self, request: HttpRequest, *args: object, **details: object) -> NoReturn:
        raise ImmediateHttpResponse(
            failure(request, "The sign-in was cancelled, or its answer was not valid.")
        )


class Exchange(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: object) -> str:
        """One address to register with the provider, whatever a proxy does to the request's host."""
        return settings.SITE_URL + reverse("single_sign_on_answer")


def failure(request: HttpRequest, reason: str) -> HttpResponse:
    return render(request, "accounts/single_sign_on_failed.html", {"reason": reason}, status=403)


@transaction.atomic
def _tie_to_an_account(request: HttpRequest, login: SocialLogin) -> None:
    """By address the first time. From then on the provider's own name for the person counts."""
    address = next(iter(login.email_addresses), None)
    if not address or not (address.verified or settings.OIDC_TRUST_EMAIL):
        raise Refusal("The provider did not vouch for your email address. Tell whoever runs the server.")
    email = address.email.lower()
    user = User.objects.filter(email=email).first() or _join(email, login)
    if SocialAccount.objects.filter(user=user, provider=login.account.provider).exists():
        raise Refusal(f"{email} is tied to another person at the provider. Ask an admin for a password link.")
    # Whoever chose the password never proved the address, and it would outlive the account at the provider.
    user.set_unusable_password()
    login.connect(request, user)
    trail.in_each_hospital(user, "Began to use single sign-on, in place of a password")


def _join(email: str, login: SocialLogin) -> User:
    name = str(login.account.get_provider_account().get_user_data().get("name") or email)[:100]
    user = None
    for link in links.live(Link.Purpose.INVITATION).filter(email=email):
        user = links.accept_invitation(link=link, user=user, name=name).user
    if not user:
        raise Refusal(f"{email} has not been invited. Ask your hospital's admin for an invitation.")
    return user
