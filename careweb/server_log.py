"""Keeps patient data and one-time links out of the server's log."""

import logging
import traceback
from collections.abc import Mapping
from copy import copy

OUR_LOGGERS = ("careweb.", "mining.")


class DiscreetFormatter(logging.Formatter):
    """A formatter that logs an error's type and place, and a request's route, but no error text or path."""

    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {_message(record)}\n"]
        if record.exc_info and record.exc_info[0]:
            lines += [*traceback.format_tb(record.exc_info[2]), record.exc_info[0].__qualname__]
        return "".join(lines).rstrip()


def _message(record: logging.LogRecord) -> str:
    if record.name == "django.security.DisallowedHost":
        return "A request named a host other than that of CAREWEB_URL"
    if hasattr(record, "request"):
        match = getattr(record.request, "resolver_match", None)
        return (
            f"Request to {match.view_name} failed" if match else "A request failed before its route was known"
        )
    if record.name.startswith(OUR_LOGGERS):
        return record.getMessage()
    if record.name == "waitress" and record.levelno >= logging.ERROR:
        return "A request could not be served"  # Its own text comes with the path already filled in.
    if record.name == "py.warnings":
        return "".join(record.getMessage().partition("Warning:")[:2]).splitlines()[0]  # Its place and type.
    # A library's wording is safe. What it fills in may be a path, a message's body or an error's text.
    masked = copy(record)
    masked.msg = _masked(record.msg) if isinstance(record.msg, BaseException) else record.msg
    if isinstance(record.args, Mapping):
        masked.args = {name: _masked(value) for name, value in record.args.items()}
    else:
        masked.args = tuple(map(_masked, record.args or ()))
    return masked.getMessage()


def _masked(value: object) -> object:
    if isinstance(value, BaseException):
        return type(value).__qualname__
    return value if isinstance(value, int | float) else "…"
