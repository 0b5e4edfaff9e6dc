"""The first steps of each of the site's processes."""

import os
import sys

import django


def load_site() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "careweb.settings"  # Not that of another project in the shell.
    django.setup()


def wait_for_turn() -> None:
    """A child loads its code while earlier steps run. The launcher closes its input when it may go on."""
    sys.stdin.read()
