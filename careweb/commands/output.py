"""Where a command's results and notes go."""

import argparse
import sys
from pathlib import Path

import polars as pl


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="Write here, not to standard output")


def write_table(table: pl.DataFrame, out: Path | None) -> None:
    text = table.write_csv().encode()
    if out:
        out.write_bytes(text)
    else:
        sys.stdout.buffer.write(text)


def note(message: str) -> None:
    print(message, file=sys.stderr)
