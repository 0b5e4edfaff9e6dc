"""Tells which cases are the same in two logs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import NO_VALUE, EventLog, TextColumn
from mining.engines.logs.summary import stays

Places = NDArray[np.int64]
Pair = tuple[NDArray[Any], NDArray[Any]]


def equal_cases(first: EventLog, own: Places, second: EventLog, other: Places) -> NDArray[np.bool_]:
    """Mark where the cases `own` of one log equal the `other` ones in events, attributes and length of stay.

    Both lists rise. An attribute that a log lacks equals one with no value.
    """
    is_equal = first.lengths[own] == second.lengths[other]
    if not is_equal.any():
        return is_equal
    is_equal &= stays(first)[own] == stays(second)[other]
    for left, right in _attributes(
        first.case_attributes, second.case_attributes, first.case_count, second.case_count
    ):
        is_equal &= left[own] == right[other]
    own, other = own[is_equal], other[is_equal]
    of_own, of_other = _events_of(first, own), _events_of(second, other)
    ends = first.lengths[own].cumsum()
    differs = np.zeros(ends.max(initial=0), bool)
    for left, right in _event_columns(first, second):
        differs |= left[of_own] != right[of_other]
    is_equal[np.flatnonzero(is_equal)[np.searchsorted(ends, np.flatnonzero(differs), "right")]] = False
    return is_equal


def _events_of(log: EventLog, cases: Places) -> NDArray[np.bool_]:
    chosen = np.zeros(log.case_count, bool)
    chosen[cases] = True
    return np.repeat(chosen, log.lengths)


def _event_columns(first: EventLog, second: EventLog) -> Iterator[Pair]:
    yield from [(first.start, second.start), (first.end, second.end)]
    if first.precision is not None or second.precision is not None:
        yield first.precision_bits, second.precision_bits
    for name in ("activity", "result", "resource"):
        yield _under_common_codes(getattr(first, name), getattr(second, name))
    yield from _attributes(
        first.event_attributes, second.event_attributes, first.event_count, second.event_count
    )


def _attributes(
    first: Mapping[str, TextColumn], second: Mapping[str, TextColumn], first_size: int, second_size: int
) -> Iterator[Pair]:
    def column(columns: Mapping[str, TextColumn], name: str, size: int) -> TextColumn:
        return columns.get(name) or TextColumn(np.full(size, NO_VALUE, np.int32), [])

    for name in {*first, *second}:
        yield _under_common_codes(column(first, name, first_size), column(second, name, second_size))


def _under_common_codes(first: TextColumn, second: TextColumn) -> Pair:
    names = list(dict.fromkeys([*second.names, *first.names]))
    return first.recoded(names).codes, second.codes
