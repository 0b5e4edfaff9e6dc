"""Django's management commands, pointed at the site that runs on this machine."""

import os
from pathlib import Path

from django.core.management import execute_from_command_line

from careweb.local.folder import DataFolder


def adopt_running_site(data: Path) -> bool:
    """Take the settings that the environment lacks from the site. Returns whether a database is known."""
    running = DataFolder(data).running_environment()
    # Another database is another site, whose key and address these are not.
    if (os.environ.get("DATABASE_URL") or None) in (None, running.get("DATABASE_URL")):
        os.environ.update({name: value for name, value in running.items() if not os.environ.get(name)})
    return bool(os.environ.get("DATABASE_URL"))


def manage(arguments: list[str]) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "careweb.settings")
    execute_from_command_line(arguments)
