"""Opens the paths and frames that an analysis is given, and names them in refusals."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from careweb.analyses.frames import as_input, is_frame, is_pandas
from careweb.analyses.messages import option, spelled
from careweb.analyses.outputs import as_path
from careweb.errors import Refusal
from careweb.local.files import scratch_folder
from mining.engines.logs.readers.input_files import Files, InputFile, open_files, zip_files
from mining.engines.logs.readers.options import TIME_UNITS, ReadOptions
from mining.engines.logs.readers.refusals import Ambiguous
from mining.engines.parameters import InvalidParameter

# What stands for the value of each option for reading that does not name a column.
PLACEHOLDERS = {
    "timezone": "ZONE",
    "time_unit": "|".join(TIME_UNITS),
    "decimal_mark": "point|comma",
    "encoding": "NAME",
    "sheet": "NAME",
}


def files_in(source: object, name: str) -> list[Files]:
    """Return each path or frame of the option `name`, which may be a list of them or a dict of frames."""
    if source is None:
        return []
    if isinstance(source, Mapping):
        return [file_of(each, name, str(title)) for title, each in source.items()]
    if isinstance(source, list | tuple):
        return [file_of(each, name, f"{name} {number}") for number, each in enumerate(source, 1)]
    return [file_of(source, name)]


def file_of(source: object, name: str, title: str = "") -> Files:
    """Return the path or frame of the option `name`."""
    if isinstance(source, str | os.PathLike):
        return as_path(source, name)
    if not is_frame(source):
        raise Refusal(
            f"{option(name)}: give a path, or a pandas or polars frame, not a value of the type "
            f"{type(source).__name__}."
        )
    with refusals_about(title or name):
        return [(title or name, InputFile.of_frame(as_input(source)))]


def table_of(source: object, name: str, *columns: str) -> Files:
    """Return the path or frame of the option `name`, which may also be a dict of two columns' values."""
    if isinstance(source, Mapping):
        values = [[None if it is None else str(it) for it in row] for row in source.items()]
        source = pl.DataFrame(values, dict.fromkeys(columns, pl.String), orient="row")
    return file_of(source, name)


def holds_pandas(source: object) -> bool:
    if isinstance(source, list | tuple | Mapping):
        return any(map(is_pandas, source.values() if isinstance(source, Mapping) else source))
    return is_pandas(source)


def name_of(files: Files) -> str:
    return str(files) if isinstance(files, Path) else files[0][0]


@contextmanager
def as_one_file(*parts: Files) -> Iterator[Files]:
    """Yield the parts as one. Several paths are zipped, and a pipe is copied, since it is read twice."""
    paths = [each for each in parts if isinstance(each, Path)]
    if len(paths) < len(parts):
        yield [file for each in parts for file in open_files(each)]
    elif len(paths) > 1:
        with scratch_folder(), ExitStack() as stack:
            files = [(each.name, stack.enter_context(each.open("rb"))) for each in paths]
            yield Path(stack.enter_context(zip_files(files)).name)
    elif paths[0].is_fifo():
        with scratch_folder(), paths[0].open("rb") as pipe, tempfile.NamedTemporaryFile() as copy:
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            yield Path(copy.name)
    else:
        yield paths[0]


@contextmanager
def refusals_about(files: Files | str | None = None, activity_option: str = "activity") -> Iterator[None]:
    """Add the name of the file or frame to a refusal, and the option that fixes it."""
    name = files if files is None or isinstance(files, str) else name_of(files)
    try:
        yield
    except Refusal as error:
        message = _of_a_frame(str(error)) if isinstance(files, list) else str(error)
        raise Refusal(f"{name + ': ' if name else ''}{message}{_hint(error, activity_option)}") from error
    except OSError as error:
        raise Refusal(f"{error.filename or name} cannot be read: {error.strerror or error}.") from error


def _of_a_frame(message: str) -> str:
    """Reword a reader's refusal, but not the user's text that it quotes."""
    pieces: Sequence[str] = re.split("(“.*?”)", message)
    message = "".join(it if it[:1] == "“" else re.sub(r"\b([Tt]he) file\b", r"\1 frame", it) for it in pieces)
    if "it has no case" in message or "it names no case" in message:
        message += " pandas takes a case called “NA” to be missing, unless read with keep_default_na=False."
    return message


def _hint(error: Refusal, activity_option: str) -> str:
    if not isinstance(error, InvalidParameter) or error.field not in ReadOptions.model_fields:
        return ""
    if error.field == "day_order":
        orders = error.readings if isinstance(error, Ambiguous) else ["day", "month"]
        return f" Use {' or '.join(option(f'{order}_first', True) for order in orders)}."
    if error.field == "skip_bad_rows":
        return f" To {spelled('do that', 'leave bad rows out')}, add {option('skip_bad_rows', True)}."
    name = activity_option if error.field == "activity" else error.field
    return f" Use {option(name, PLACEHOLDERS.get(error.field, 'COLUMN'))}."
