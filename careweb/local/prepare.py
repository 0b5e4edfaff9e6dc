"""The process that readies the database and broker, then prints how to sign in. Arguments go to `welcome`."""

import gc
import sys

from django.core.management import call_command
from django.db import DatabaseError, connection
from kombu.exceptions import OperationalError

from careweb.celery import app
from careweb.local.child_setup import load_site, wait_for_turn


def main() -> None:
    load_site()
    wait_for_turn()
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        sys.exit(f"Cannot reach the database. Check DATABASE_URL.\n  {str(error).strip()}")
    try:
        call_command("migrate", interactive=False, verbosity=0)
    except DatabaseError as error:
        sys.exit(f"Cannot bring the database's tables up to date.\n  {str(error).splitlines()[0]}")
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except (OperationalError, KeyError) as error:  # KeyError is kombu's answer to an unknown scheme.
        sys.exit(f"Cannot reach the broker. Check CELERY_BROKER_URL.\n  {error}")
    call_command("welcome", *sys.argv[1:])
    gc.freeze()  # Spares the collection at exit, which the launcher would wait for.


if __name__ == "__main__":
    main()
