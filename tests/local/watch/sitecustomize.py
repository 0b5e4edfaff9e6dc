"""On PYTHONPATH, makes every Python process say when it looks up or reaches anything but this machine."""

import sys


def watch(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "", "0.0.0.0", "127.0.0.1", "localhost", "::1"):
        print(f"OUTSIDE CONNECTION to {host}", file=sys.stderr, flush=True)
        raise OSError("Tests make no outside connections.")


sys.addaudithook(watch)
