from allauth.account.adapter import DefaultAccountAdapter


class Adapter(DefaultAccountAdapter):
    def add_message(self, *args: object, **kwargs: object) -> None:
        """No "You have signed in" banners: the next page already shows it."""
