from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from careweb.accounts.models import User


class AccountCommand(BaseCommand):
    """The base of management commands that act on one account."""

    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> str:
        if not (user := User.objects.filter(email=email.strip().lower()).first()):
            raise CommandError(f"No account has the address {email}.")
        return self.act_on(user)

    def act_on(self, user: User) -> str:
        raise NotImplementedError
