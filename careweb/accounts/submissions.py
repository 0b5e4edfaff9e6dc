"""Middleware that makes a form that is sent twice do its work once.

Django masks the CSRF token anew for each page that it renders, so the token, the URL and the values together
identify one submission. A view that changes something answers with a redirect. That answer is kept for a few
minutes and given again, with its cookies: a double click drops the first answer, and with it a new session, a
message or a secret. Any other answer, such as a filtered list or a form with errors, is worked out anew.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from django.conf import settings
from django.core.cache import cache
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from careweb.accounts.encryption import cipher
from careweb.accounts.sessions import Handler

MAX_AGE_SECONDS = 5 * 60


def handle_once(respond: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if not _is_rendered_form(request):
            return respond(request)
        submission = Submission(request)
        with submission.locked():
            if earlier := submission.stored_response():
                return earlier
            response = respond(request)
            if _is_success_redirect(request, response):
                submission.store(response)
            return response

    return middleware


class Submission:
    """One posted form. Its response is encrypted with a key made from the values, which are never stored."""

    def __init__(self, request: HttpRequest) -> None:
        fingerprint = _fingerprint(request)
        self.digest = hashlib.sha256(fingerprint.encode()).digest()
        self.key = f"submission:{self.digest.hex()}"
        self.cipher = cipher("answers to forms", fingerprint)
        names = (settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME)
        self.browser = {name: request.COOKIES.get(name, "") for name in names}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold a lock, so that a repeat waits for the first response, whichever web server has it."""
        lock = int.from_bytes(self.digest[:8], signed=True)
        _execute("SELECT pg_advisory_lock(%s)", lock)
        try:
            yield
        finally:
            with suppress(Error):  # A lost connection has let go of the lock.
                _execute("SELECT pg_advisory_unlock(%s)", lock)

    def store(self, response: HttpResponse) -> None:
        changed = {name: response.cookies[name].value for name in self.browser if name in response.cookies}
        answer = {
            "browsers": [self.browser, self.browser | changed],  # Without this answer's cookies, and with.
            "url": response["Location"],
            "cookies": {name: [cookie.value, dict(cookie)] for name, cookie in response.cookies.items()},
        }
        # Django's cache drops expired rows only when it is full.
        _execute("DELETE FROM cache WHERE expires < %s", timezone.now())
        cache.set(self.key, self.cipher.encrypt(json.dumps(answer).encode()), MAX_AGE_SECONDS)

    def stored_response(self) -> HttpResponse | None:
        """Return the first response, if this is its browser and nobody has signed in or out there since."""
        if not (kept := cache.get(self.key)):
            return None
        answer = json.loads(self.cipher.decrypt(kept))
        if self.browser not in answer["browsers"]:
            return None
        response = HttpResponseRedirect(answer["url"])
        for name, (value, attributes) in answer["cookies"].items():
            response.cookies[name] = value
            response.cookies[name].update(attributes)
        add_never_cache_headers(response)
        return response


def _is_rendered_form(request: HttpRequest) -> bool:
    """Return whether the request posts a form that a page rendered.

    The body is read only where the CSRF check is about to. A token copied from the cookie has no mask.
    """
    return (
        request.method == "POST"
        and settings.CSRF_COOKIE_NAME in request.COOKIES
        and not request.path_info.startswith("/api/")
        and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH
    )


def _fingerprint(request: HttpRequest) -> str:
    """Identify a submission by its URL and values. The body's multipart boundary differs each time."""
    files = []
    for field, uploads in request.FILES.lists():
        for upload in uploads:
            files.append([field, upload.name, hashlib.file_digest(upload, "sha256").hexdigest()])
            upload.seek(0)
    return json.dumps([request.get_full_path(), list(request.POST.lists()), files])


def _is_success_redirect(request: HttpRequest, response: HttpResponse) -> bool:
    """Return whether the response is a redirect, other than one to sign in and come back."""
    if response.status_code not in (302, 303):
        return False
    return parse_qs(urlsplit(response["Location"]).query).get("next") != [request.get_full_path()]


def _execute(statement: str, value: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, [value])  # type: ignore[list-item]
