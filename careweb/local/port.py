"""The site's port. The launcher holds it, so requests wait while a web server is started again."""

import errno
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from careweb.errors import Refusal
from careweb.local.processes import wait_until

HOST = "127.0.0.1"


class Port:
    def __init__(self, number: int, host: str = HOST) -> None:
        """Bind without listening, so that until the site is ready visitors are refused, not left waiting."""
        if not 0 <= number <= 65535:
            raise Refusal(f"There is no port {number}. Give --port a number up to 65535.")
        self.number, self.host = number, host
        self.socket = socket.socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # The web server of a launcher that was just killed needs a moment to go.
        if not wait_until(self._bind, 0.5):
            raise self._in_use()
        self.number = self.socket.getsockname()[1]

    def listen(self) -> None:
        try:
            self.socket.listen(socket.SOMAXCONN)
        except OSError:  # Linux lets two programs bind a port, and the first to listen wins.
            raise self._in_use() from None

    def is_healthy(self) -> bool:
        try:
            with closing(HTTPConnection(HOST, self.number, timeout=2)) as connection:
                connection.request("GET", "/healthz")
                return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False

    def _bind(self) -> bool:
        try:
            self.socket.bind((self.host, self.number))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
            raise Refusal(
                f"Cannot use port {self.number} of {self.host}: {error.strerror}. Choose another with --port."
            ) from None
        return True

    def _in_use(self) -> Refusal:
        return Refusal(
            f"Port {self.number} is already in use. Stop what uses it, or choose another with --port."
        )
