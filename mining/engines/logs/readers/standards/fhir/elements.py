"""Reads elements of parsed JSON that may have any shape."""

from typing import Any

from mining.engines.logs import limits

Resource = dict[str, Any]


def at(value: Any, *path: str) -> Any:
    """Follow a path of keys, taking the first of each list. Return None if the path ends early."""
    for key in path:
        if type(value) is list:
            value = value[0] if value else None
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def each(value: object) -> list[Resource]:
    """Return the objects of an element that may be repeated."""
    if isinstance(value, list):
        return [item for item in value if type(item) is dict]
    return [value] if isinstance(value, dict) else []


def text(value: object) -> str | None:
    if type(value) is str:
        return value[: limits.CELL_LENGTH].replace("\0", "").strip() or None
    return str(value) if isinstance(value, int | float) else None
