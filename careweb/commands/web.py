import argparse
from importlib import import_module

from careweb import safe_settings, system_libraries
from careweb.local.child_setup import load_site
from careweb.local.files import scratch_folder
from careweb.local.port import HOST, Port
from careweb.operations import schema


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default=HOST, help="The IPv4 address to listen on (default: %(default)s)")
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="0 picks a free one (default: 8000)"
    )


def run(args: argparse.Namespace) -> None:
    safe_settings.check(own_process=True, host=args.host)
    system_libraries.check()
    port = Port(args.port, args.host)
    load_site()
    schema.require_current()
    web = import_module("careweb.local.web")  # It needs the settings.
    port.listen()
    print(f"Listening on {args.host}:{port.number}", flush=True)
    with scratch_folder():
        web.serve(port.socket)
