"""Turns cases into questions for the network: what comes next, what came before, what belongs between.

A case of n events has n + 1 gaps: one before each event, and one after the last.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context.courses import Courses, Ints, Mask, Singles
from mining.engines.kernels import kernel
from mining.engines.logs.event_log import SECOND

NOTHING, RARE = 0, 1  # The answers that are no one activity.
FEWEST_CASES = 3  # An activity that fewer cases have is RARE.
MOST_ACTIVITIES = 300
PAST, FUTURE = range(2)
NEIGHBOURS = 3
MOST_CLUES = 32  # Of one sort, so that a question costs the same in a case of any length.
MOST_OF_LAST_INSTANT = 8
TIME_CLASSES = 15
COUNTED = 3  # An activity's first occurrence is a clue, and so are its second and its fourth.
_MOST_A_LIST = 3 + NEIGHBOURS + 2 * MOST_CLUES + MOST_OF_LAST_INSTANT


@dataclass(frozen=True, eq=False)
class Answers:
    """The activities that the network tells apart."""

    of_activity: Ints  # The last entry is for an activity never seen.
    events: Ints  # Of each activity.

    @classmethod
    def of(cls, courses: Courses) -> "Answers":
        size = len(courses.names.activities) + 1
        cases = np.bincount(courses.activity[courses.is_first], minlength=size)
        common = cases >= FEWEST_CASES
        common[np.argsort(-cases, kind="stable")[MOST_ACTIVITIES:]] = False
        return cls(
            np.where(common, RARE + np.cumsum(common), RARE), np.bincount(courses.activity, minlength=size)
        )

    @property
    def count(self) -> int:
        return int(self.of_activity.max()) + 1

    def stray(self, power: float) -> Singles:
        """The log chance of each activity's answer, were an event out of place."""
        weights = np.bincount(self.of_activity, np.maximum(self.events, 1) ** power)
        chance = weights[self.of_activity] / weights.sum()
        chance[-1] = 1  # That an activity was never seen is no excuse for it.
        return np.log(chance).astype(np.float32)


class Questions(NamedTuple):
    clues: NDArray[np.uint16]  # Lists, each ended by a 0.
    begin: NDArray[np.uint32]  # [side, gap]: the list of what lies on that side.
    answer: NDArray[np.uint16]  # [side, gap]: the event that lies next on the other side.
    tied: Mask  # Whether the events on either side of each gap share an instant.
    variety: int  # Clues are numbered below this.


def case_of_gap(courses: Courses) -> Ints:
    return np.repeat(np.arange(courses.case_count), courses.lengths + 1)


def gap_before(courses: Courses) -> Ints:
    return np.arange(len(courses.activity)) + courses.case_of_event


def ask(courses: Courses, answers: Answers) -> Questions:
    events, gaps = answers.of_activity[courses.activity], len(courses.activity) + courses.case_count
    clues = np.empty(2 * gaps * _MOST_A_LIST, np.uint16)  # Only what is filled takes up memory.
    begin, answer, tied = (np.zeros((2, gaps), kind) for kind in (np.uint32, np.uint16, np.bool_))
    forwards = events, courses.elapsed, courses.offsets
    backwards = events[::-1].copy(), -courses.elapsed[::-1], len(events) - courses.offsets[::-1]
    filled, variety = 0, 1
    for side, cases in enumerate((forwards, backwards)):
        columns = begin[side], answer[side], tied[side]
        filled, variety = _list_clues(*cases, answers.count, clues, filled, variety, *columns)
    begin[FUTURE], answer[FUTURE] = begin[FUTURE, ::-1], answer[FUTURE, ::-1]
    return Questions(clues[:filled], begin, answer, tied[PAST], variety)


@kernel
def _list_clues(
    activity: Ints,
    time: Ints,
    offsets: Ints,
    size: int,
    clues: NDArray[np.uint16],
    filled: int,
    at_start: int,
    begin: NDArray[np.uint32],
    answer: NDArray[np.uint16],
    tied: Mask,
) -> tuple[int, int]:
    """What lies before each gap. Each sort of clue has a range of numbers to itself, from `at_start` on.

    Gives how far `clues` is filled, and the first number that it has not used.
    """
    of_neighbours = at_start + 1
    of_instant = of_neighbours + NEIGHBOURS * size
    of_last_instant, of_case = of_instant + COUNTED * size, of_instant + 2 * COUNTED * size
    of_elapsed = of_case + COUNTED * size
    of_wait = of_elapsed + TIME_CLASSES
    in_case, in_instant = np.zeros(size, np.int64), np.zeros(size, np.int64)
    case_list, instant_list = np.empty(len(time), np.uint16), np.empty(len(time), np.uint16)
    for case in range(len(offsets) - 1):
        first, instant = offsets[case], offsets[case]
        case_end = last_begin = instant_begin = instant_end = 0
        begin[first + case], clues[filled], clues[filled + 1] = filled, at_start, 0
        filled += 2
        for event in range(first, offsets[case + 1]):
            a, wait = activity[event], time[event] - time[max(event - 1, first)]
            answer[event + case], tied[event + case] = a, wait == 0 and event > first
            if wait:
                for earlier in range(instant, event):
                    in_instant[activity[earlier]] = 0
                instant, last_begin, instant_begin = event, instant_begin, instant_end
            case_list[case_end] = COUNTED * a + min(in_case[a], 2)
            case_end += in_case[a] < 2 or in_case[a] == 3
            instant_list[instant_end] = COUNTED * a + min(in_instant[a], 2)
            instant_end += in_instant[a] < 2 or in_instant[a] == 3
            in_case[a] += 1
            in_instant[a] += 1

            begin[event + case + 1] = filled
            clues[filled] = of_elapsed + _time_class(time[event] - time[first])
            clues[filled + 1] = of_wait + _time_class(wait)
            filled += 2
            for steps in range(min(NEIGHBOURS, event - first + 1)):
                clues[filled] = of_neighbours + steps * size + activity[event - steps]
                filled += 1
            for place in range(max(instant_begin, instant_end - MOST_CLUES), instant_end):
                clues[filled] = of_instant + instant_list[place]
                filled += 1
            for place in range(max(last_begin, instant_begin - MOST_OF_LAST_INSTANT), instant_begin):
                clues[filled] = of_last_instant + instant_list[place]
                filled += 1
            for place in range(max(0, case_end - MOST_CLUES), case_end):
                clues[filled] = of_case + case_list[place]
                filled += 1
            clues[filled] = 0
            filled += 1
        for event in range(first, offsets[case + 1]):
            in_case[activity[event]] = in_instant[activity[event]] = 0
    return filled, of_wait + TIME_CLASSES


@kernel
def _time_class(time: int) -> int:
    """0 for no time at all; each further class is four times as long."""
    found = int(time > 0)
    for fours in range(1, TIME_CLASSES - 1):
        found += time >= 2 * SECOND << 2 * fours
    return found
