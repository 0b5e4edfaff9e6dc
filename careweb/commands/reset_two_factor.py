"""`careweb reset-two-factor`: lets a person who lost their device sign in without a code."""

import argparse
from importlib import import_module

from careweb.commands import password_link

configure = password_link.configure


def run(args: argparse.Namespace) -> None:
    user = password_link.find_account(args)
    import_module("careweb.accounts.two_factor").reset(actor=None, user=user)
    print(f"{user.email} is signed out everywhere, and can now sign in without a code.")
