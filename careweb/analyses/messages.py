"""Tells the user what an analysis did, and spells options as that user writes them."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from careweb.errors import InputWarning

_IS_COMMAND = ContextVar("is_command", default=False)


@contextmanager
def on_command_line() -> Iterator[None]:
    """Spell options as flags, and send notes and warnings to standard error."""
    token = _IS_COMMAND.set(True)
    try:
        yield
    finally:
        _IS_COMMAND.reset(token)


def note(message: str) -> None:
    """Say what was done or found. In Python it goes to the logger `careweb`."""
    if _IS_COMMAND.get():
        print(message, file=sys.stderr)
    else:
        import logging

        logging.getLogger("careweb").info("%s", message)


def warn(message: str) -> None:
    """Say what bears on the result. In Python it is an `InputWarning` at the caller's line."""
    if _IS_COMMAND.get():
        note(message)
        return
    level, frame = 2, sys._getframe().f_back
    while frame and frame.f_globals.get("__name__", "").startswith(("careweb.", "mining.")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, InputWarning, stacklevel=level)


def spelled(command: str, python: str) -> str:
    """Return whichever of the two the user would write."""
    return command if _IS_COMMAND.get() else python


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def option(name: str, value: str | bool = "") -> str:
    """Return an option as `--rank-by score` or `rank_by="score"`, or its name as `--rank-by` or `rank_by`."""
    if value is True:
        return spelled(flag_of(name), f"{name}=True")
    return (
        spelled(f"{flag_of(name)} {value}", f'{name}="{value}"')
        if value
        else spelled(flag_of(name), f"`{name}`")
    )
