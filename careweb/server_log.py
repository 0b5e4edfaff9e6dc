"""Keeps patient data and one-time links out of the server's log."""

import logging
import traceback


class DiscreetFormatter(logging.Formatter):
    """Gives an error's type and place but not its text, which may quote a row, and a route but no path."""

    def __init__(self, full: bool = False) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self.full = full

    def format(self, record: logging.LogRecord) -> str:
        if self.full:
            return super().format(record)
        match = getattr(getattr(record, "request", None), "resolver_match", None)
        message = f"Request to {match.view_name} failed" if match else record.getMessage()
        lines = [f"{self.formatTime(record)} {record.levelname} {record.name}: {message}\n"]
        if record.exc_info and record.exc_info[0]:
            lines += [*traceback.format_tb(record.exc_info[2]), record.exc_info[0].__qualname__]
        return "".join(lines).rstrip()
