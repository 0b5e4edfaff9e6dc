"""`careweb migrate`: brings an outside database up to date."""

import argparse

from careweb import safe_settings
from careweb.local.child_setup import load_site
from careweb.local.prepare import prepare


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--demo", action="store_true", help="Add a synthetic hospital to look around in")


def run(args: argparse.Namespace) -> None:
    safe_settings.check(own_process=True)
    load_site()
    prepare(*["--demo"] * args.demo)
