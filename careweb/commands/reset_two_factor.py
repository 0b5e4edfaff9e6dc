"""`careweb reset-two-factor`: lets a person who lost their device sign in without a code."""

import argparse

from careweb.commands import password_link

configure = password_link.configure


def run(args: argparse.Namespace) -> None:
    password_link.act_on_account("reset_two_factor", args)
