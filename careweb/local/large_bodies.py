"""Keeps a large request off the disk unless it has a session or a token.

waitress stores a whole body before Django sees the request, so no middleware can do this.
"""

import json
from importlib import import_module
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth import get_user
from django.db import connection
from django.http import HttpRequest, parse_cookie
from django.urls import reverse
from rest_framework.exceptions import AuthenticationFailed
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import Error

from mining.web.api.guards import TokenAuthentication

MAX_ANONYMOUS_BYTES = 2**19


class SignInFirst(Error):
    """What the site would have answered: the API's error, or the way to the sign-in page."""

    def __init__(self, path: str) -> None:
        self.path = path

    def to_response(self, ident: str | None = None) -> Any:
        if not self.path.startswith("/api/"):
            location = f"{reverse(settings.LOGIN_URL)}?{urlencode({'next': self.path}, encoding='latin-1')}"
            return "302 Found", [("Location", location)], b""
        message = "The token is missing, unknown, expired or revoked."
        body = json.dumps({"error": {"code": "authentication_failed", "message": message, "fields": {}}})
        headers = [("Content-Type", "application/json"), ("WWW-Authenticate", "Bearer")]
        return "401 Unauthorized", headers, body.encode()


class SignedInParser(HTTPRequestParser):
    """A parser that asks who is sending just before the body would go from memory to a file."""

    is_allowed: bool | None = None

    def received(self, data: bytes) -> int:
        if self.body_rcv is None or self.body_bytes_received + len(data) < MAX_ANONYMOUS_BYTES:
            return super().received(data)
        if self.is_allowed is None:
            self.is_allowed = _is_signed_in(self.headers)
        if self.is_allowed:
            return super().received(data)
        # The rest is read and dropped, since most clients hear no answer until they have sent it all.
        # A chunked body states no length, and is answered at once.
        self.body_bytes_received += len(data)
        if self.body_bytes_received >= self.content_length:
            self.error, self.completed = SignInFirst(self.path), True
        return len(data)


class SignedInChannel(HTTPChannel):
    parser_class = SignedInParser


def _is_signed_in(headers: Any) -> bool:
    request = HttpRequest()
    request.META["HTTP_AUTHORIZATION"] = headers.get("AUTHORIZATION", "")
    key = parse_cookie(headers.get("COOKIE", "")).get(settings.SESSION_COOKIE_NAME)
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(key)
    try:
        return get_user(request).is_authenticated or bool(TokenAuthentication().authenticate(request))
    except AuthenticationFailed:
        return False
    finally:
        connection.close()  # This thread serves no request, so nothing else would notice it going stale.
