"""Formats figures and names, the same in pages, reasons and messages."""

import re
from collections.abc import Iterable
from datetime import date

from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND


class WholeDays(int):
    """A time between dates, in microseconds. Nothing is known of its hours, so it is never "0 s"."""


def duration(microseconds: float) -> str:
    """Format a duration in its two largest units: "2 d 4 h", "35 min"."""
    if isinstance(microseconds, WholeDays):
        return f"{round(abs(microseconds) / DAY):,} d"
    seconds = round(abs(microseconds) / SECOND)
    if seconds < 60:
        return f"{seconds} s"
    minutes = round(abs(microseconds) / MINUTE)
    if minutes < 60:
        return f"{minutes} min"
    if minutes < DAY // MINUTE:
        return _two_units(*divmod(minutes, 60), "h", "min")
    return _two_units(*divmod(round(abs(microseconds) / HOUR), 24), "d", "h")


def day(at: date) -> str:
    return f"{at.day} {at:%b %Y}"


def percent(share: float) -> str:
    """Format a share as a percentage. It never rounds to none or all when it is neither."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def part_of_whole(part: int, whole: int) -> str:
    """Format a part of a whole, as in "12 of 340 (3.5%)"."""
    return f"{part:,} of {whole:,} ({percent(part / whole)})" if whole else "0 of 0"


def quoted(text: str) -> str:
    """Quote a value from a file, made short and safe to print in a terminal."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:60])
    return f"“{shown}…”" if len(text) > 60 else f"“{shown}”"


def listed(names: Iterable[str], maximum: int = 20) -> str:
    every = list(names)
    more = f" and {len(every) - maximum:,} more" if len(every) > maximum else ""
    return ", ".join(map(quoted, every[:maximum])) + more


def capitalised(text: str) -> str:
    """Begin with a capital, and keep the other letters as they are."""
    return text[:1].upper() + text[1:]


def split_at_names(text: str, names: Iterable[str]) -> list[str]:
    """Split a text so that every second part is one of the names. A longer name wins over one within it."""
    found = sorted((name for name in names if name in text), key=len, reverse=True)
    return re.split(rf"(?<!\w)({'|'.join(map(re.escape, found))})(?!\w)", text) if found else [text]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def _two_units(large: int, small: int, large_unit: str, small_unit: str) -> str:
    return f"{large:,} {large_unit} {small} {small_unit}" if small else f"{large:,} {large_unit}"
