"""Where a command's results and notes go."""

import argparse
import sys
from pathlib import Path

import polars as pl


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="Write here, not to standard output")


def write_table(table: pl.DataFrame, out: Path | None) -> None:
    write_text(table.write_csv(), out)


def write_text(text: str, out: Path | None) -> None:
    if out:
        out.write_bytes(text.encode())
    else:
        sys.stdout.buffer.write(text.encode())


def note(message: str) -> None:
    print(message, file=sys.stderr)
