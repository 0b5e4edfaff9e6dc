"""Session expiry: after a time without use, 12 hours after signing in, or when an admin says so."""

import time
from collections.abc import Callable

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.signals import user_logged_in
from django.contrib.sessions.models import Session
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.utils.cache import add_never_cache_headers

from careweb.accounts.models import User

Handler = Callable[[HttpRequest], HttpResponse]


@receiver(user_logged_in)
def record_sign_in_time(request: HttpRequest, **details: object) -> None:
    request.session["signed_in_at"] = request.session["used_at"] = time.time()
    request.session.clear_expired()


def age(request: HttpRequest) -> float:
    return time.time() - request.session.get("signed_in_at", 0)


def seconds_left(request: HttpRequest) -> float:
    return min(settings.IDLE_SECONDS - _idle_seconds(request), settings.SESSION_COOKIE_AGE - age(request))


def sign_out_when_idle(respond: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.user.is_authenticated:
            if seconds_left(request) <= 0:
                auth.logout(request)
                messages.info(request, "Your session has ended, to keep patient data safe. Sign in to go on.")
            # Not on every request, which would make each a write.
            elif not _is_background(request) and _idle_seconds(request) > settings.IDLE_SECONDS / 60:
                request.session["used_at"] = time.time()
        response = respond(request)
        if request.resolver_match and request.resolver_match.url_name == "session":
            # Lets an open page go on after its owner has signed in again, which changes the CSRF token.
            response["Careweb-Sign-In"], response["X-CSRFToken"] = _sign_in(request), get_token(request)
        add_never_cache_headers(response)  # Static files never get this far.
        return response

    return middleware


def sign_out_everywhere(user: User) -> None:
    for session in Session.objects.iterator():
        if session.get_decoded().get(auth.SESSION_KEY) == str(user.pk):
            session.delete()


def sign_in_context(request: HttpRequest) -> dict[str, object]:
    return {
        "single_sign_on": settings.OIDC_ISSUER and settings.OIDC_NAME,
        "idle_seconds": settings.IDLE_SECONDS,
        "sign_in": lambda: _sign_in(request),
    }


def _sign_in(request: HttpRequest) -> str:
    """Return a text that identifies the user and the time of their sign-in."""
    return f"{request.user.pk}:{request.session.get('signed_in_at', 0):.3f}"


def _idle_seconds(request: HttpRequest) -> float:
    return time.time() - request.session.get("used_at", 0)


def _is_background(request: HttpRequest) -> bool:
    """Return whether a page sent the request by itself, which is no sign that anyone is there."""
    by_script = (
        "HX-Request" in request.headers or request.headers.get("Sec-Fetch-Mode", "navigate") != "navigate"
    )
    return request.method == "GET" and by_script and "HX-Boosted" not in request.headers
