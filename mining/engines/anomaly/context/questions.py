"""Turns cases into questions for the networks: what comes next, what came before, what belongs between.

A case of n events has n + 1 gaps: one before each event, and one after the last.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context.courses import Ints, Mask, occurrences, run_starts
from mining.engines.anomaly.context.network import Questions
from mining.engines.logs.event_log import SECOND, EventLog

NEIGHBOURS = 3
MOST_CLUES = 32  # Of one sort, so that a question costs the same in a case of any length.
MOST_OF_LAST_INSTANT = 8
TIME_CLASSES = 15


class _Clues(NamedTuple):
    """One sort of clue. Question `i` gets `values[begin[i] : end[i]]`."""

    values: Ints
    size: int
    begin: Ints
    end: Ints


class Asked(NamedTuple):
    next: Questions  # A question a gap.
    previous: Questions  # A question a gap.
    between: Questions  # One for each event, which is hidden, and then one a gap.


def case_of_gap(log: EventLog) -> Ints:
    return np.repeat(np.arange(log.case_count), log.lengths + 1)


def gap_before(log: EventLog) -> Ints:
    return np.arange(log.event_count) + log.case_of_event


def ask(log: EventLog, answer: Ints, answers: int) -> Asked:
    """`answer` is each event's activity as the networks number them, from 1."""
    gaps, before = np.arange(log.event_count + log.case_count), gap_before(log)
    past, tied_to_last = _history(answer, log.start, log.offsets, answers)
    mirrored = _history(answer[::-1], -log.start[::-1], log.event_count - log.offsets[::-1], answers)
    future, tied_to_next = _rows(mirrored[0], gaps[::-1]), mirrored[1][::-1]

    def at(places: Ints, values: Ints | Mask) -> NDArray[np.generic]:
        spread = np.zeros(len(gaps), values.dtype)
        spread[places] = values
        return spread

    # Only whether the two sides share an instant: the length of the wait would give a hidden event away.
    within = np.append(tied_to_last & tied_to_next, at(before, tied_to_last)).astype(np.int64)
    sides = [
        *_rows(past, np.append(before, gaps)),
        *_rows(future, np.append(before + 1, gaps)),
        _Clues(np.arange(2), 2, within, within + 1),
    ]
    nothing = np.zeros(len(gaps), np.bool_)
    return Asked(
        _packed(past, at(before, answer), at(before, tied_to_last)),
        _packed(future, at(before + 1, answer), at(before + 1, tied_to_next)),
        _packed(sides, np.append(answer, nothing), np.append(tied_to_last | tied_to_next, nothing)),
    )


def _history(activity: Ints, time: Ints, offsets: Ints, size: int) -> tuple[list[_Clues], Mask]:
    """What lies before each gap, and which events share the instant of the one before."""
    lengths = np.diff(offsets)
    case, gap_case = (np.repeat(np.arange(len(lengths)), count) for count in (lengths, lengths + 1))
    here, first = np.arange(len(gap_case)) - gap_case, offsets[gap_case]
    elapsed = time - time[offsets[case]]
    wait = np.diff(elapsed, prepend=0).clip(0)
    tied = wait == 0
    tied[offsets[:-1]] = False
    instant = run_starts(~tied)

    def back(steps: int) -> Ints:
        return np.maximum(here - steps, first)

    def instant_before(place: Ints) -> Ints:
        return np.where(place > first, instant[place - 1], place)

    def tally(occurrence: Ints, begin: Ints, end: Ints, most: int) -> _Clues:
        """A clue for an activity's first occurrence, its second and its fourth."""
        counted = (occurrence < 2) | (occurrence == 3)
        place = np.append(0, np.cumsum(counted))
        values = (3 * activity + np.minimum(occurrence, 2))[counted]
        return _Clues(values, 3 * size, np.maximum(place[begin], place[end] - most), place[end])

    this_instant, in_instant = instant_before(here), occurrences(instant, activity)
    at_start = (here == first).astype(np.int64)
    return [
        _Clues(np.arange(2), 2, at_start, at_start + 1),
        *(_Clues(activity, size, back(steps + 1), back(steps)) for steps in range(NEIGHBOURS)),
        tally(in_instant, this_instant, here, MOST_CLUES),
        tally(in_instant, instant_before(this_instant), this_instant, MOST_OF_LAST_INSTANT),
        tally(occurrences(case, activity), first, here, MOST_CLUES),
        _Clues(_time_class(elapsed), TIME_CLASSES, back(1), here),
        _Clues(_time_class(wait), TIME_CLASSES, back(1), here),
    ], tied


def _time_class(time: Ints) -> Ints:
    """0 for no time at all; each further class is four times as long."""
    fours = np.frexp(time / SECOND)[1].astype(np.int64) // 2
    return np.where(time > 0, fours.clip(1, TIME_CLASSES - 1), 0)


def _rows(sorts: list[_Clues], rows: Ints) -> list[_Clues]:
    return [sort._replace(begin=sort.begin[rows], end=sort.end[rows]) for sort in sorts]


def _packed(sorts: list[_Clues], answer: NDArray[np.generic], tied: NDArray[np.generic]) -> Questions:
    ranges = np.empty((len(sorts), 2, len(answer)), np.int32)
    clues, clue_count, filled = [], 0, 0
    for part, sort in enumerate(sorts):
        ranges[part] = sort.begin + filled, sort.end + filled
        clues.append((sort.values + clue_count).astype(np.int32))
        clue_count, filled = clue_count + sort.size, filled + len(sort.values)
    by_question = np.ascontiguousarray(ranges.transpose(2, 0, 1))
    return Questions(
        np.concatenate(clues), by_question, answer.astype(np.int32), tied.astype(bool), clue_count
    )
