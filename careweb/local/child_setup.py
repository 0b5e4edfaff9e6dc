"""The first steps of a process that the launcher starts."""

import os
import sys

import django


def load_site() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "careweb.settings")
    django.setup()


def wait_for_turn() -> None:
    """A child loads its code while earlier steps run. The launcher closes its input when it may go on."""
    sys.stdin.read()
