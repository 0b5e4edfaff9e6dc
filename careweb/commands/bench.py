"""`careweb bench`: runs the benchmarks."""

import argparse
from importlib import import_module
from pathlib import Path

from careweb.errors import Refusal

CHECKOUT = Path(__file__).resolve().parents[2]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="Only these benchmarks")
    parser.add_argument("--quick", action="store_true", help="Smaller inputs and fewer repeats")
    parser.add_argument(
        "--data", type=Path, default=CHECKOUT.parent / "shared" / "data", help="The folder of public logs"
    )


def run(args: argparse.Namespace) -> None:
    if not (CHECKOUT / "benchmarks").is_dir():
        raise Refusal("The benchmarks are not part of an installed package. Use ./run bench in a checkout.")
    import_module("benchmarks.harness").run_suites(args.names, data=args.data, quick=args.quick)
