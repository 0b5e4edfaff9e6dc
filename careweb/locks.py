"""Keeps requests from waiting on the database's locks. A few that did would take every thread of the site."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError, Error, connection
from psycopg import errors

from careweb.errors import Refusal

# Long enough for another request to commit. A wait for one row can take twice this.
BRIEF_MILLISECONDS = 400
TURN_MILLISECONDS = 60_000


class Busy(Refusal):
    """A job holds what a change needs. The same request can be sent again."""


@contextmanager
def refusing_to_wait() -> Iterator[None]:
    """Refuse, and undo the open transaction, if a lock is not free at once or a row has just been deleted."""
    _execute(f"SET lock_timeout = {BRIEF_MILLISECONDS}")
    try:
        yield
    except DatabaseError as error:
        if isinstance(error.__cause__, errors.LockNotAvailable | errors.DeadlockDetected):
            raise Busy(
                "These data are being changed by an import, an erasure or other work, so this was not "
                "saved. Try again in a moment."
            ) from error
        if isinstance(error.__cause__, errors.ForeignKeyViolation):
            raise Refusal(
                "What this refers to has just been changed or deleted, so it was not saved."
            ) from error
        raise
    finally:
        with suppress(Error):  # A lost connection has no settings.
            _execute("RESET lock_timeout")


def wait_for_turns() -> None:
    """Let this transaction wait for locks that are only held briefly, however many others are in line."""
    _execute(f"SET LOCAL lock_timeout = {TURN_MILLISECONDS}")


def take_turn(name: str) -> None:
    """Hold a lock of this name until the transaction ends. Unlike a row's, no job holds it by writing."""
    with connection.cursor() as cursor:
        cursor.execute("SHOW lock_timeout")
        (usual,) = cursor.fetchone()
        wait_for_turns()
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])
        cursor.execute("SELECT set_config('lock_timeout', %s, true)", [usual])


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)
