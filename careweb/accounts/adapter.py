"""The settings of allauth's password sign-in."""

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest
from django.urls import reverse

from careweb.accounts import sessions, throttling

# allauth's other messages, such as that one has signed in, say what the next page shows anyway.
MESSAGES = {
    "account/messages/logged_out.txt": "You have signed out.",
    "account/messages/password_changed.txt": "Your password is changed. You are signed out everywhere else.",
    "account/messages/process_expired.txt": "That took too long. Please start again.",
    "mfa/messages/totp_activated.txt": "Two-factor sign-in is on.",
    "mfa/messages/totp_deactivated.txt": "Two-factor sign-in is off.",
}


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | dict.fromkeys(
        ["too_many_login_attempts", "rate_limited"],
        f"Too many wrong tries. Wait {settings.LOCK_OUT_MINUTES} minutes, then try again.",
    )

    def get_client_ip(self, request: HttpRequest) -> str:
        return throttling.client_ip(request)

    def add_message(
        self, request: HttpRequest, level: int, message_template: str = "", *args: object, **kwargs: object
    ) -> None:
        if text := MESSAGES.get(message_template):
            messages.add_message(request, level, text)

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("start")

    def is_reauthentication_required(self, *, app: str, **kwargs: object) -> bool:
        """Ask for proof again, unless the user has just signed in or has only single sign-on."""
        return (
            super().is_reauthentication_required(app=app, **kwargs)
            and sessions.age(self.request) > app_settings.REAUTHENTICATION_TIMEOUT
            and bool(self.get_reauthentication_methods(self.request.user))
        )
