"""`careweb password-link`: prints a one-time link for choosing a new password."""

import argparse
from importlib import import_module
from typing import TYPE_CHECKING

from django.contrib.auth import get_user_model

from careweb.errors import Refusal
from careweb.local.child_setup import load_site
from careweb.local.folder import add_data_option
from careweb.local.management import adopt_running_site
from careweb.operations import schema

if TYPE_CHECKING:
    from careweb.accounts.models import User


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("email", metavar="EMAIL", help="The address with which the person signs in")
    add_data_option(parser)


def run(args: argparse.Namespace) -> None:
    user = find_account(args)
    print(import_module("careweb.accounts.links").password_reset_link(actor=None, user=user))


def find_account(args: argparse.Namespace) -> "User":
    """Load the running site, and find the account in it. Only then can its services be imported."""
    if not adopt_running_site(args.data):
        raise Refusal(
            f"No site is running on {args.data}. Start it with `careweb up`, name its folder with --data, "
            "or set DATABASE_URL."
        )
    load_site()
    schema.migrations()
    if user := get_user_model().objects.filter(email=args.email.strip().lower()).first():
        return user
    raise Refusal(f"No account has the address {args.email}.")
