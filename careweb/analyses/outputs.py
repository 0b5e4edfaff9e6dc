"""Writes results to files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from careweb.analyses.messages import option
from careweb.errors import Refusal
from careweb.local.files import output_file

if TYPE_CHECKING:
    import polars as pl

_OUTPUTS = ("out", "bundle", "baseline", "checks", "sensitivity")


def as_path(value: object, name: str) -> Path:
    """Return the value of the option `name` as a path."""
    if not isinstance(value, str | os.PathLike):
        raise Refusal(f"{option(name)}: give a path, not a value of the type {type(value).__name__}.")
    if not (text := os.fsdecode(value)) or "\0" in text:
        raise Refusal(f"{option(name)}: {text!r} is not a path.")
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's own raises for a file named “~x”.)


def check_outputs(options: Mapping[str, object]) -> None:
    """Refuse an output that has no folder or would overwrite an input, before the work, which may be long."""
    for name in _OUTPUTS:
        if options.get(name) is None or hasattr(options[name], "write"):
            continue
        out = as_path(options[name], name)
        if not out.parent.is_dir():
            raise Refusal(f"{option(name)}: there is no folder {out.parent}.")
        if out.is_file() and any(_names(value, out) for other, value in options.items() if other != name):
            raise Refusal(f"{option(name)} would overwrite {out}, which is also in use. Choose another name.")


def _names(value: object, file: Path) -> bool:
    """Return whether an option's value is the file's path, or holds it."""
    if isinstance(value, list | tuple | Mapping):
        return any(_names(each, file) for each in (value.values() if isinstance(value, Mapping) else value))
    try:
        return isinstance(value, str | os.PathLike) and file.samefile(as_path(value, ""))
    except (OSError, Refusal):
        return False


def write_table(table: "pl.DataFrame", out: "str | os.PathLike[str] | BinaryIO | None") -> None:
    """Write a table as CSV, with 1 and 0 for true and false, if there is somewhere to write it."""
    import polars as pl

    if out is not None:
        data = table.cast({pl.Boolean: pl.Int8}).write_csv().encode()
        if isinstance(out, str | os.PathLike):
            write_bytes(data, out)
        else:
            out.write(data)


def write_bytes(data: bytes, out: "str | os.PathLike[str]") -> None:
    with output_file(as_path(out, "out")) as file:
        file.write(data)
