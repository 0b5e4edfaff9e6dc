from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from careweb.accounts import links
from careweb.accounts.models import Hospital


class Command(BaseCommand):
    help = "Print how to sign in: a one-time link while no hospital exists, or the demo's accounts."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="Create the demo hospital if it is missing")

    def handle(self, *args: Any, demo: bool, **options: Any) -> None:
        if Hospital.objects.filter(is_demo=False).exists():
            self.stdout.write("Sign in with your account.")
        else:
            self.stdout.write(
                f"Create the first account with this one-time link:\n  {links.first_account_link()}"
            )
