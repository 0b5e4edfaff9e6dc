"""Writes a command's results to `--out`, or else to standard output."""

import argparse
import sys
from pathlib import Path

from careweb.analyses.outputs import write_bytes


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="Write here, not to standard output")


def write_text(text: str, out: Path | None) -> None:
    if out:
        write_bytes(text.encode(), out)
    else:
        sys.stdout.buffer.write(text.encode())
