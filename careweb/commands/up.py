import argparse
import signal
from contextlib import suppress

from careweb import safe_settings, system_libraries
from careweb.local.folder import DataFolder, add_data_option
from careweb.local.launcher import launch
from careweb.local.processes import note


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--demo", action="store_true", help="Add a synthetic hospital to look around in")
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="On 127.0.0.1; 0 picks a free one (default: 8000)"
    )
    add_data_option(parser)


def run(args: argparse.Namespace) -> None:
    safe_settings.check()
    system_libraries.check()
    _interrupt_once()
    with suppress(KeyboardInterrupt):
        launch(DataFolder(args.data), args.port, demo=args.demo)
    note("Careweb has stopped.")


def _interrupt_once() -> None:
    """The first signal starts the orderly stop, and later ones do not break it off."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        signals.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    for each in signals:
        signal.signal(each, interrupt)
