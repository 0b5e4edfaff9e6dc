"""Keeps a large request off the disk unless it has a session or a token, and the disk has room for it.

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
from django.template.loader import render_to_string
from django.urls import reverse
from rest_framework.exceptions import AuthenticationFailed
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import Error

from careweb.errors import Refusal
from careweb.operations import disk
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
        body = _api_error("authentication_failed", "The token is missing, unknown, expired or revoked.")
        headers = [("Content-Type", "application/json"), ("WWW-Authenticate", "Bearer")]
        return "401 Unauthorized", headers, body


class Refused(Error):
    """A refusal, as the API or a page would have given it."""

    def __init__(self, path: str, refusal: Refusal) -> None:
        self.path, self.refusal = path, refusal

    def to_response(self, ident: str | None = None) -> Any:
        if self.path.startswith("/api/"):
            kind, body = "application/json", _api_error("refused", str(self.refusal))
        else:
            kind = "text/html; charset=utf-8"
            body = render_to_string("refused.html", {"refusal": self.refusal}).encode()
        return "409 Conflict", [("Content-Type", kind)], body


class SignedInParser(HTTPRequestParser):
    """A parser that asks who is sending just before the body would go from memory to a file."""

    is_checked = False
    objection: Error | None = None

    def received(self, data: bytes) -> int:
        if self.body_rcv is None or self.body_bytes_received + len(data) < MAX_ANONYMOUS_BYTES:
            return super().received(data)
        if not self.is_checked:
            self.is_checked, self.objection = True, self._objection()
        if not self.objection:
            return super().received(data)
        # The rest is read and dropped, since most clients hear no answer until they have sent it all.
        # A chunked body states no length, and is answered at once.
        self.body_bytes_received += len(data)
        if self.body_bytes_received >= self.content_length:
            self.error, self.completed = self.objection, True
        return len(data)

    def _objection(self) -> Error | None:
        try:
            if not _is_signed_in(self.headers):
                return SignInFirst(self.path)
            if "multipart/" in self.headers.get("CONTENT_TYPE", ""):  # Live events may use the reserve.
                disk.check_room_in_transit(self.content_length)
        except Refusal as refusal:
            return Refused(self.path, refusal)
        finally:
            connection.close()  # This thread serves no request, so nothing else would notice it going stale.
        return None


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


def _api_error(code: str, message: str) -> bytes:
    return json.dumps({"error": {"code": code, "message": message, "fields": {}}}).encode()
