"""Reads activity settings from a file: a whole document, or a table that gives each activity its group."""

from pathlib import Path

from careweb.errors import Refusal
from mining.engines.logs.activities.settings import MAX_BYTES, ActivitySettings
from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.readers.input_files import Files
from mining.engines.logs.readers.tables import read_table
from mining.engines.words import quoted

_HEADINGS = ("activity", "group")


def read_settings(path: Files, present: ActivitySettings) -> ActivitySettings:
    """Return the file's settings. A table changes the `present` ones only for the activities in it."""
    if isinstance(path, Path):
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
        if data.lstrip().startswith(b"{"):
            return ActivitySettings.from_json(data)
    table = read_table(path, names=_HEADINGS)
    named = {key_of(name): name for name in table.columns}
    if len(table.columns) < 2 or (len(table.columns) > 2 and not named.keys() >= set(_HEADINGS)):
        raise Refusal("The table needs a heading, and two columns: “activity” and “group”.")
    columns = [named[name] for name in _HEADINGS] if named.keys() >= set(_HEADINGS) else table.columns
    steps: dict[str, str] = {}
    for index, (activity, group) in enumerate(table.frame.select(columns).rows()):
        if activity and group and steps.setdefault(activity, group) != group:
            raise Refusal(f"{quoted(activity)} is given a second group in {table.place(index)}.")
    if not steps:
        raise Refusal("The table gives no activity a group.")
    return present.with_activities_in(steps)
