"""`careweb password-link`: prints a one-time link for choosing a new password."""

import argparse

from django.db import OperationalError

from careweb.errors import Refusal
from careweb.local.folder import add_data_option
from careweb.local.management import adopt_running_site, manage


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("email", metavar="EMAIL", help="The address with which the person signs in")
    add_data_option(parser)


def run(args: argparse.Namespace) -> None:
    act_on_account("password_link", args)


def act_on_account(command: str, args: argparse.Namespace) -> None:
    if not adopt_running_site(args.data):
        raise Refusal(
            f"No site is running on {args.data}. Start it with `careweb up`, name its folder with --data, "
            "or set DATABASE_URL."
        )
    try:
        manage(["careweb", command, "--", args.email])
    except OperationalError as error:
        raise Refusal(f"Cannot reach the database. Check DATABASE_URL.\n  {str(error).strip()}") from None
