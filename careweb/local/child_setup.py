"""The first steps of each of the site's processes."""

import os
import sys

import django

STANDBY = "standby"  # In place of a worker's queues, for the process that runs the jobs that would starve.


def load_site() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "careweb.settings"  # Not that of another project in the shell.
    django.setup()


def wait_for_turn() -> None:
    """Wait until the launcher closes standard input. Until then a child may only load its code."""
    sys.stdin.read()
