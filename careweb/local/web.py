"""The web server's process. Its argument is the descriptor of the socket that the launcher holds."""

import logging
import os
import signal
import socket
import sys
from importlib import import_module

import waitress
from django.conf import settings

from careweb.local.child_setup import wait_for_turn
from careweb.wsgi import application

LARGEST_REQUEST = 2**31 + 2**24  # A file of 2 GiB and the form around it.


def hide_paths(record: logging.LogRecord) -> bool:
    """waitress names the path of a request that fails, and a path may hold a one-time link."""
    if "while serving" in str(record.msg):
        record.msg, record.args = "A request could not be served", ()
    return True


def main() -> None:
    logging.getLogger("waitress").addFilter(hide_paths)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of each request that waits.
    import_module(settings.ROOT_URLCONF)
    wait_for_turn()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # waitress then lets running requests end.
    waitress.serve(
        application,
        sockets=[socket.socket(fileno=int(sys.argv[1]))],
        threads=8,
        connection_limit=500,
        asyncore_use_poll=True,
        max_request_body_size=LARGEST_REQUEST,
        recv_bytes=2**18,
        ident="",
    )
    os._exit(0)  # Unloading the libraries would only keep the launcher waiting.


if __name__ == "__main__":
    main()
