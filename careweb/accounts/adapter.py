from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter

from careweb.accounts import sessions


class Adapter(DefaultAccountAdapter):
    def add_message(self, *args: object, **kwargs: object) -> None:
        """No "You have signed in" banners: the next page already shows it."""

    def is_reauthentication_required(self, *, app: str, **kwargs: object) -> bool:
        """Not just after signing in, nor of someone who has only single sign-on to prove themselves with."""
        return (
            super().is_reauthentication_required(app=app, **kwargs)
            and sessions.age(self.request) > app_settings.REAUTHENTICATION_TIMEOUT
            and bool(self.get_reauthentication_methods(self.request.user))
        )
