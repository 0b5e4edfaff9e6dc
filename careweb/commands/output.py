"""Writes a command's results and notes."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from careweb.errors import Refusal
from careweb.local.files import output_file

if TYPE_CHECKING:
    import polars as pl

_OUTPUTS = ("out", "bundle", "baseline", "checks")


def add_out_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE", help="Write here, not to standard output")


def check_outputs(args: argparse.Namespace) -> None:
    """Refuse an output that has no folder or would overwrite an input, before the work, which may be long."""
    paths = [
        (name, path)
        for name, value in vars(args).items()
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, Path)
    ]
    for option, out in paths:
        if option not in _OUTPUTS:
            continue
        if not out.parent.is_dir():
            raise Refusal(f"--{option}: there is no folder {out.parent}.")
        if out.is_file() and any(
            name != option and path.is_file() and out.samefile(path) for name, path in paths
        ):
            raise Refusal(
                f"--{option} would overwrite {out}, which the command also uses. Choose another name."
            )


def write_table(table: "pl.DataFrame", out: Path | None) -> None:
    write_text(table.write_csv(), out)


def write_text(text: str, out: Path | None) -> None:
    if out:
        write_bytes(text.encode(), out)
    else:
        sys.stdout.buffer.write(text.encode())


def write_bytes(content: bytes, out: Path) -> None:
    with output_file(out) as file:
        file.write(content)


def note(message: str) -> None:
    print(message, file=sys.stderr)
