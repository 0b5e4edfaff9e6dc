import argparse

from careweb import safe_settings, system_libraries
from careweb.local.folder import DataFolder, add_data_option
from careweb.local.launcher import launch
from careweb.local.processes import note, until_interrupted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--demo", action="store_true", help="Add a synthetic hospital to look around in")
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="On 127.0.0.1; 0 picks a free one (default: 8000)"
    )
    add_data_option(parser)


def run(args: argparse.Namespace) -> None:
    safe_settings.check()
    system_libraries.check()
    with until_interrupted():
        launch(DataFolder(args.data), args.port, demo=args.demo)
    note("Careweb has stopped.")
