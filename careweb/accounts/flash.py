"""Flash messages, and secrets that the next page shows once.

Both travel in cookies, so that a repeated answer brings them again, and are encrypted, since a message can
name a patient.
"""

import json
from contextlib import suppress
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.contrib import auth
from django.contrib.messages.storage import cookie, fallback, session
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from careweb.accounts.encryption import cipher

SECRET_COOKIE = "secret"
MAX_SECRET_SECONDS = 5 * 60


class _EncryptingSigner(signing.Signer):
    """A signer that encrypts for the signed-in user, so the next person at the computer reads nothing."""

    def __init__(self, request: HttpRequest) -> None:
        super().__init__()
        self.request = request

    def sign(self, value: str) -> str:
        return self._cipher().encrypt(value.encode()).decode()

    def unsign(self, signed_value: str) -> str:
        try:
            return self._cipher().decrypt(signed_value.encode()).decode()
        except InvalidToken:
            raise signing.BadSignature from None

    def _cipher(self) -> Fernet:
        return cipher("messages", self.request.session.get(auth.SESSION_KEY, ""))


class _EncryptedCookieStorage(cookie.CookieStorage):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.signer = _EncryptingSigner(request)


class MessageStorage(fallback.FallbackStorage):
    """Message storage in an encrypted cookie, or in the session for what is too long."""

    storage_classes = (_EncryptedCookieStorage, session.SessionStorage)


def redirect_with_secret(request: HttpRequest, url: str, *, value: str, advice: str) -> HttpResponse:
    """Redirect to a page that calls `render_with_secret`, so that a reload makes no second secret."""
    secret = json.dumps({"value": value, "advice": advice})
    response = redirect(url)
    response.set_cookie(
        SECRET_COOKIE,
        _page_cipher(request, url).encrypt(secret.encode()).decode(),
        max_age=MAX_SECRET_SECONDS,
        path=url,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return response


def render_with_secret(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    """Render a template, giving it `secret` once if this session has just made one."""
    if not (sent := request.COOKIES.get(SECRET_COOKIE)):
        return render(request, template, context)
    with suppress(InvalidToken):
        secret = _page_cipher(request, request.path).decrypt(sent.encode(), MAX_SECRET_SECONDS)
        context = context | {"secret": json.loads(secret)}
    response = render(request, template, context)
    response.delete_cookie(SECRET_COOKIE, path=request.path)
    return response


def _page_cipher(request: HttpRequest, path: str) -> Fernet:
    return cipher("secrets shown once", f"{request.session.session_key} {path}")
