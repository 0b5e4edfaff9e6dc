"""The built-in broker: kombu's PGMQ transport, in the site's own database."""

from functools import cached_property
from queue import Empty
from typing import Any

import psycopg
from django.db import connections
from kombu.transport import pgmq
from pgmq import PGMQueue, get_embedded_install_sql
from psycopg.conninfo import make_conninfo
from psycopg_pool import ConnectionPool

NOTICES = "careweb_messages"
INSTALL_LOCK = 0x63770001
# How long an idle worker sleeps before it looks for a request to stop.
NAP_SECONDS = 0.5


def _conninfo() -> str:
    """All of Django's connection settings. PGMQ's own parsing drops sslmode and quotes no password."""
    settings = connections["default"].get_connection_params()
    for python_only in ("cursor_factory", "context", "prepare_threshold"):
        settings.pop(python_only, None)
    return make_conninfo(**settings)


class Channel(pgmq.Channel):
    def _put(self, queue: str, message: dict[str, Any], **kwargs: Any) -> None:
        super()._put(queue, message, **kwargs)
        assert self.pgmq.pool
        with self.pgmq.pool.connection() as database:
            database.execute(f"NOTIFY {NOTICES}")


class Transport(pgmq.Transport):
    """Installs PGMQ where it is missing, and wakes workers by NOTIFY, so that they need not poll fast.

    The transport's own `use_notify` makes every sender listen too, on a connection that it never reads.
    """

    Channel = Channel
    cycle: Any

    def _create_pgmq_client(self) -> PGMQueue:
        conninfo = _conninfo()
        with psycopg.connect(conninfo) as database:
            database.execute("SELECT pg_advisory_xact_lock(%s)", [INSTALL_LOCK])
            if database.execute("SELECT to_regclass('pgmq.meta')").fetchone() == (None,):
                database.execute(get_embedded_install_sql())
        check = ConnectionPool.check_connection
        pool = ConnectionPool(conninfo, min_size=1, max_size=2, timeout=5, check=check, open=True)
        return PGMQueue(pool=pool, conn_string=None, init_extension=False)

    @cached_property
    def _listener(self) -> psycopg.Connection:
        listener = psycopg.connect(_conninfo(), autocommit=True)
        listener.execute(f"LISTEN {NOTICES}")
        return listener

    def drain_events(self, connection: object, timeout: float | None = None, **_: Any) -> None:
        listener = self._listener  # Listening starts before looking, so that no notice is missed.
        try:
            self.cycle.get(self._deliver, timeout=timeout)
        except Empty:
            if not list(listener.notifies(timeout=NAP_SECONDS, stop_after=1)):
                raise TimeoutError from None

    def close_connection(self, connection: object) -> None:
        if listener := vars(self).pop("_listener", None):
            listener.close()
        super().close_connection(connection)
