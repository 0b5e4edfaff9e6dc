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
from careweb.analyses.messages import option
from careweb.analyses.outputs import as_path
from careweb.errors import Refusal
from careweb.local.files import removed_afterwards
from mining.engines.logs.readers.input_files import Files, InputFile
from mining.engines.logs.readers.options import TIME_UNITS, ReadOptions
from mining.engines.logs.readers.refusals import Ambiguous
from mining.engines.parameters import InvalidParameter

Source = Path | list[tuple[str, InputFile]]  # A path, or one frame with its name.

# What stands for the value of each option for reading that does not name a column.
PLACEHOLDERS = {
    "timezone": "ZONE",
    "time_unit": "|".join(TIME_UNITS),
    "decimal_mark": "point|comma",
    "encoding": "NAME",
    "sheet": "NAME",
}


def files_in(source: object, name: str) -> list[Source]:
    """Return each path or frame of the option `name`, which may be a list of them or a dict of frames."""
    if source is None:
        return []
    if isinstance(source, Mapping):
        return [file_of(each, name, str(title)) for title, each in source.items()]
    if isinstance(source, list | tuple):
        return [file_of(each, name, f"{name} {number}") for number, each in enumerate(source, 1)]
    return [file_of(source, name)]


def file_of(source: object, name: str, title: str = "") -> Source:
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


def table_of(source: object, name: str, *columns: str) -> Source:
    """Return the path or frame of the option `name`, which may also be a dict of two columns' values."""
    if isinstance(source, Mapping):
        values = [[None if it is None else str(it) for it in row] for row in source.items()]
        source = pl.DataFrame(values, dict.fromkeys(columns, pl.String), orient="row")
    return file_of(source, name)


def holds_pandas(source: object) -> bool:
    if isinstance(source, list | tuple | Mapping):
        return any(map(is_pandas, source.values() if isinstance(source, Mapping) else source))
    return is_pandas(source)


def name_of(source: Source) -> str:
    return str(source) if isinstance(source, Path) else source[0][0]


@contextmanager
def together(*sources: Source) -> Iterator[Files]:
    """Yield files and frames as one input. A pipe is copied, since it is read twice."""
    with ExitStack() as stack:
        files = [
            each
            for it in sources
            for each in ([stack.enter_context(_stored(it))] if isinstance(it, Path) else it)
        ]
        yield files[0] if len(files) == 1 and isinstance(files[0], Path) else files


@contextmanager
def _stored(path: Path) -> Iterator[Path]:
    if not path.is_fifo():
        yield path
        return
    copy = Path(tempfile.mkdtemp(prefix="careweb-scratch-")) / path.name
    with removed_afterwards(copy.parent):
        with path.open("rb") as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


@contextmanager
def refusals_about(files: Source | str | None = None, activity_option: str = "activity") -> Iterator[None]:
    """Add the name of the file or frame to a refusal, and the option that fixes it."""
    name = files if files is None or isinstance(files, str) else name_of(files)
    try:
        yield
    except Refusal as error:
        message = f"{name + ': ' if name else ''}{error}{_hint(error, activity_option)}"
        raise Refusal(_of_a_frame(message) if isinstance(files, list) else message) from error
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
        return f" To do that, add {option('skip_bad_rows', True)}."
    name = activity_option if error.field == "activity" else error.field
    return f" Use {option(name, PLACEHOLDERS.get(error.field, 'COLUMN'))}."
