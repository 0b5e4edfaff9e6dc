"""Signing in through the hospital's OpenID Connect provider. It opens invited accounts only."""

from typing import Any, NoReturn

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
from careweb.errors import Refusal


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        try:
            claims = _claims(sociallogin)
            if not sociallogin.is_existing:
                _link_account(request, sociallogin, claims)
        except Refusal as refusal:
            raise ImmediateHttpResponse(failure(request, str(refusal))) from None

    def on_authentication_error(self, request: HttpRequest, *args: object, **details: object) -> NoReturn:
        raise ImmediateHttpResponse(
            failure(request, "The sign-in was cancelled, or its answer was not valid.")
        )


class CallbackAdapter(OpenIDConnectOAuth2Adapter):
    def get_callback_url(self, request: HttpRequest, app: object) -> str:
        """Return the one URL to register with the provider, whatever a proxy does to the host."""
        return settings.SITE_URL + reverse("single_sign_on_answer")


def failure(request: HttpRequest, reason: str) -> HttpResponse:
    return render(request, "accounts/single_sign_on_failed.html", {"reason": reason}, status=403)


def _claims(login: SocialLogin) -> dict[str, Any]:
    """Return the claims of the ID token and userinfo together. AD FS gives only `sub` in userinfo."""
    token, userinfo = (
        {
            name: value
            for name, value in login.account.extra_data.get(part, {}).items()
            if value not in (None, "")
        }
        for part in ("id_token", "userinfo")
    )
    if token and str(token.get("sub")) != login.account.uid:
        raise Refusal("The provider's answers name two different people. Tell whoever runs the server.")
    if "email" in token and str(userinfo.get("email", token["email"])).lower() != str(token["email"]).lower():
        token.pop("email_verified", None)  # It is about another address.
    # Some providers send "true" and "false" as text.
    if any(str(part.get("email_verified", True)).lower() != "true" for part in (token, userinfo)):
        raise Refusal("The provider says that your email address is not verified. Have it verified there.")
    return token | userinfo


@transaction.atomic
def _link_account(request: HttpRequest, login: SocialLogin, claims: dict[str, Any]) -> None:
    """Link a first sign-in to an account by email address. Later ones go by the provider's `sub`."""
    if "email" not in claims:
        raise Refusal("The provider did not send your email address. Tell whoever runs the server.")
    if not ("email_verified" in claims or settings.OIDC_TRUST_EMAIL):
        raise Refusal("The provider did not vouch for your email address. Tell whoever runs the server.")
    email = str(claims["email"]).lower()
    user = User.objects.filter(email=email).first() or _join(email, str(claims.get("name", email))[:100])
    if SocialAccount.objects.filter(user=user, provider=login.account.provider).exists():
        raise Refusal(f"{email} is tied to another person at the provider. Ask an admin for a password link.")
    # Whoever chose the password never proved the address, and it would outlive the account at the provider.
    user.set_unusable_password()
    login.connect(request, user)
    trail.in_each_hospital(user, "Began to use single sign-on, in place of a password")


def _join(email: str, name: str) -> User:
    user = None
    for link in links.live(Link.Purpose.INVITATION).filter(email=email):
        user = links.accept_invitation(link=link, user=user, name=name).user
    if not user:
        raise Refusal(f"{email} has not been invited. Ask your hospital's admin for an invitation.")
    return user
