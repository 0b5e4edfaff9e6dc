"""Points a command at the site that runs on this machine, or at its database."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
from django.db import DatabaseError

from careweb.errors import Refusal
from careweb.local.child_setup import load_site
from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from careweb.operations import schema


def adopt_running_site(data: Path) -> bool:
    """Take the settings that the environment lacks from the site. Return whether a database is known."""
    running = DataFolder(data).running_environment()
    # Another database is another site, whose key and address these are not.
    if (os.environ.get("DATABASE_URL") or None) in (None, running.get("DATABASE_URL")):
        os.environ.update({name: value for name, value in running.items() if not os.environ.get(name)})
    return bool(os.environ.get("DATABASE_URL"))


@contextmanager
def site_database(folder: DataFolder) -> Iterator[None]:
    """Load the site on DATABASE_URL, or else on the folder's own database, which runs for that long."""
    with ExitStack() as stack:
        if not os.environ.get("DATABASE_URL"):
            stack.enter_context(folder.claimed())
            cluster = stack.enter_context(Cluster(folder))
            cluster.start()
            os.environ["DATABASE_URL"] = cluster.url
        load_site()
        schema.migrations()
        try:
            yield
        except (DatabaseError, psycopg.Error) as error:
            raise Refusal(f"The database refused: {str(error).splitlines()[0]}") from None
