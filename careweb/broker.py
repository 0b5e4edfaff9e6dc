"""The built-in broker: kombu's PGMQ transport, in the site's own database."""

from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty
from typing import Any, cast

import psycopg
from django.db import connections
from kombu.transport import pgmq
from pgmq import PGMQueue, get_embedded_install_sql

NOTIFY_CHANNEL = "careweb_messages"
INSTALL_LOCK = 0x63770001
# How long an idle worker sleeps before it looks for a request to stop.
WAIT_SECONDS = 0.5
# A worker that freezes while it holds a queue's lock must not hold up whoever sends, such as a request.
SET_TIMEOUTS = "SET lock_timeout = '3s'; SET idle_in_transaction_session_timeout = '5s'"


class SingleConnectionPool:
    """One connection with all of Django's settings, in place of PGMQ's own pool.

    That pool drops sslmode, cannot quote a password, and runs threads that hold up a process's exit.
    """

    current: psycopg.Connection | None = None

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection]:
        if self.current is None or self.current.closed:
            settings = connections["default"].get_connection_params()
            del settings["context"], settings["cursor_factory"]  # Django's leave JSON undecoded.
            settings.setdefault("connect_timeout", 5)
            self.current = psycopg.connect(**settings, autocommit=True)
            self.current.execute(SET_TIMEOUTS)
            _install_if_missing(self.current)
        yield self.current

    def close(self) -> None:
        if self.current:
            self.current.close()


def _install_if_missing(connection: psycopg.Connection) -> None:
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [INSTALL_LOCK])
        if connection.execute("SELECT to_regclass('pgmq.meta')").fetchone() == (None,):
            connection.execute(get_embedded_install_sql())


class Channel(pgmq.Channel):
    def _put(self, queue: str, message: dict[str, Any], **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        with self.connection.database.connection() as connection:
            connection.execute(f"NOTIFY {NOTIFY_CHANNEL}")


class Transport(pgmq.Transport):
    """A PGMQ transport that wakes workers by NOTIFY, so that they need not poll fast.

    The transport's own `use_notify` makes every sender listen too, on a connection that it never reads.
    """

    Channel = Channel
    cycle: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.database = SingleConnectionPool()

    def _create_pgmq_client(self) -> PGMQueue:
        return PGMQueue(pool=cast(Any, self.database), conn_string=None, init_extension=False)

    def drain_events(self, connection: object, timeout: float | None = None, **_: Any) -> None:
        with self.database.connection() as listener:
            listener.execute(f"LISTEN {NOTIFY_CHANNEL}")  # Before looking, so that no notice is missed.
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                if not list(listener.notifies(timeout=WAIT_SECONDS, stop_after=1)):
                    raise TimeoutError from None

    def close_connection(self, connection: object) -> None:
        try:
            super().close_connection(connection)
        finally:
            self.database.close()
