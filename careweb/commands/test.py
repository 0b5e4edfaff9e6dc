"""`careweb test`: runs the test suite."""

import argparse
import os
import sys
from importlib.util import find_spec

from careweb.commands.bench import CHECKOUT
from careweb.errors import Refusal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.prefix_chars = "\0"  # Every option is pytest's.
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="For pytest. With none, uses all cores")


def run(args: argparse.Namespace) -> None:
    if not (CHECKOUT / "tests" / "conftest.py").exists() or not find_spec("pytest"):
        raise Refusal("The tests are not part of an installed package. Use ./run test in a checkout.")
    os.chdir(CHECKOUT)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and the cores are all in use.
    os.execv(sys.executable, [sys.executable, "-m", "pytest", *(args.arguments or ["-n", "auto"])])
