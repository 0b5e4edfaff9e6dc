"""The web server's process. Its argument is the descriptor of the socket that the launcher holds."""

import gc
import os
import signal
import socket
import sys
from importlib import import_module
from typing import Any, NoReturn

import waitress
from django.conf import settings

from careweb.local.child_setup import wait_for_turn
from careweb.wsgi import application
from mining.engines.logs.limits import FILE_BYTES

MAX_REQUEST_BYTES = FILE_BYTES + 2**24  # A file and the form around it.


def serve(listener: socket.socket) -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # waitress then lets running requests end.
    import_module(settings.ROOT_URLCONF)
    from careweb.local.large_bodies import MAX_ANONYMOUS_BYTES, SignedInChannel  # It needs the site loaded.

    gc.freeze()  # A full collection would go through all the libraries, and stop every request meanwhile.
    server: Any = waitress.create_server(
        application,
        sockets=[listener],
        threads=8,
        connection_limit=500,
        asyncore_use_poll=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        inbuf_overflow=MAX_ANONYMOUS_BYTES,  # From here on a body is kept in a file.
        recv_bytes=2**18,
        ident="",
        url_scheme="https" if settings.USES_TLS else "http",
        clear_untrusted_proxy_headers=False,  # `throttling.client_ip` knows which hops to trust.
    )
    server.channel_class = SignedInChannel
    server.run()
    os._exit(0)  # Unloading the libraries would only keep the launcher waiting.


if __name__ == "__main__":
    import_module(settings.ROOT_URLCONF)
    wait_for_turn()
    serve(socket.socket(fileno=int(sys.argv[1])))
