"""The process that readies the database and broker, then prints how to sign in. Arguments go to `welcome`."""

import gc
import sys

from django.core.management import call_command
from django.db import DatabaseError
from kombu.exceptions import OperationalError

from careweb.celery import app
from careweb.errors import Refusal
from careweb.local.child_setup import load_site, wait_for_turn
from careweb.operations import schema


def prepare(*arguments: str) -> None:
    schema.migrations()
    try:
        call_command("migrate", interactive=False, verbosity=0)
    except DatabaseError as error:
        raise Refusal(
            f"Cannot bring the database's tables up to date.\n  {str(error).splitlines()[0]}"
        ) from None
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
    except (OperationalError, KeyError) as error:  # KeyError is kombu's answer to an unknown scheme.
        raise Refusal(f"Cannot reach the broker. Check CELERY_BROKER_URL.\n  {error}") from None
    call_command("welcome", *arguments)


if __name__ == "__main__":
    gc.set_threshold(200_000)  # As for the commands.
    load_site()
    wait_for_turn()
    try:
        prepare(*sys.argv[1:])
    except Refusal as refusal:
        sys.exit(str(refusal))
    gc.freeze()  # Spares the collection at exit, which the launcher would wait for.
