"""Gives a later file's attributes the names and places that they have in the log.

One file alone decides whether a column describes cases or events, so two months can disagree.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from mining.engines.logs.event_log import NO_VALUE, EventLog, TextColumn
from mining.engines.logs.readers.columns import key_of

T = TypeVar("T")


def match_attributes(old: EventLog, new: EventLog) -> tuple[EventLog, list[str]]:
    """Return `new` with its attributes as in `old`, and the case attributes that change within its cases.

    Such an attribute keeps the case's first value, and each event keeps its own.
    """
    known = [*old.case_attributes, *old.event_attributes]
    of_cases, of_events = (
        spelt_as(columns, known) for columns in (new.case_attributes, new.event_attributes)
    )
    changing = [name for name in of_events if name in old.case_attributes and name not in of_cases]
    for name in [name for name in of_cases if name in old.event_attributes and name not in of_events]:
        of_events[name] = of_cases[name].take(new.case_of_event)
        if name not in old.case_attributes:
            del of_cases[name]
    for name in changing:
        of_cases[name] = _first_values(new, of_events[name], _cases_with_value(old, name))
    return replace(new, case_attributes=of_cases, event_attributes=of_events), changing


def spelt_as(columns: Mapping[str, T], known: list[str]) -> dict[str, T]:
    """Spell each name as the log does: "WARD" and "case:Ward" are its "Ward"."""
    free = {_key(name): name for name in known if name not in columns and _key(name)}
    return {name if name in known else free.pop(_key(name), name): column for name, column in columns.items()}


def _key(name: str) -> str:
    return key_of(name.removeprefix("case:").removeprefix("event:"))


def _cases_with_value(log: EventLog, name: str) -> set[str]:
    return {
        log.case_ids[case] for case in np.flatnonzero(log.case_attributes[name].codes != NO_VALUE).tolist()
    }


def _first_values(log: EventLog, column: TextColumn, settled: set[str]) -> TextColumn:
    """Return each case's first value. A `settled` case whose value changes gets none, and keeps the log's."""
    events = np.flatnonzero(column.codes != NO_VALUE)
    cases, values = log.case_of_event[events], column.codes[events]
    codes = np.full(log.case_count, NO_VALUE, np.int32)
    present, first = np.unique(cases, return_index=True)
    codes[present] = values[first]
    changing = np.unique(cases[values != codes[cases]]).tolist()
    codes[[case for case in changing if log.case_ids[case] in settled]] = NO_VALUE
    return TextColumn(codes, column.names)
