from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from careweb.accounts import links
from careweb.accounts.models import User


class Command(BaseCommand):
    help = "Print a one-time link with which a person chooses a new password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        if not (user := User.objects.filter(email=email.strip().lower()).first()):
            raise CommandError(f"No account has the address {email}.")
        self.stdout.write(links.password_reset_link(actor=None, user=user))
