"""When each stay starts and ends, and which stay of a patient contains a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

# Beyond any time that can be read, and far enough from overflow for a margin to be added.
NEVER = 2**61
NO_CASE = -1


@dataclass(frozen=True, eq=False)
class Stays:
    """The stays, by case. One with no known start has NEVER there, and one still open has it as its end."""

    admitted: Ints  # The start as recorded, from which ages are counted.
    start: Ints  # With the events around it that the table of cases gives, such as an emergency arrival.
    end: Ints
    patient: Ints  # Each case's patient as a number, or NO_CASE.

    def containing(self, patients: Ints, earliest: Ints, latest: Ints) -> Ints:
        """Return the case of each event, whose time lies between `earliest` and `latest`, or NO_CASE.

        Of stays that overlap, the one that started last is taken. An open stay lasts until the next starts.
        """
        cases, offsets, ends = self._by_patient
        found, rows = np.full(len(patients), NO_CASE), np.flatnonzero(patients != NO_CASE)
        first = offsets[patients[rows]]
        place = _first_after(self.start[cases], first, offsets[patients[rows] + 1], latest[rows]) - 1
        place = _last_reaching(ends, first, place, earliest[rows])
        found[rows[place >= first]] = cases[place[place >= first]]
        return found

    @cached_property
    def _by_patient(self) -> tuple[Ints, Ints, Ints]:
        """Return the cases in order of patient and start, where each patient's begin, and their ends."""
        cases = np.flatnonzero((self.patient != NO_CASE) & (self.start != NEVER))
        cases = cases[np.lexsort((self.start[cases], self.patient[cases]))]
        patients, ends = self.patient[cases], self.end[cases]
        is_cut = np.flatnonzero((ends[:-1] == NEVER) & (patients[:-1] == patients[1:]))
        ends[is_cut] = self.start[cases[is_cut + 1]]
        return cases, np.searchsorted(patients, np.arange(self.patient.max(initial=0) + 2)), ends


def _first_after(starts: Ints, low: Ints, high: Ints, times: Ints) -> Ints:
    """Bisect each range of `starts` at once, for the first start after each time."""
    low, high = low.copy(), high.copy()
    rows = np.flatnonzero(low < high)
    while len(rows):
        middle = (low[rows] + high[rows]) // 2
        is_before = starts[middle] <= times[rows]
        low[rows[is_before]] = middle[is_before] + 1
        high[rows[~is_before]] = middle[~is_before]
        rows = rows[low[rows] < high[rows]]
    return low


def _last_reaching(ends: Ints, low: Ints, high: Ints, times: Ints) -> Ints:
    """Return the last place up to `high` whose end is not before the time, or else one below `low`."""
    # Level k holds the latest of the 2**k ends up to each place, so one step passes a run of early ends.
    levels, places = [ends], high.copy()
    while (width := 1 << len(levels) - 1) <= (high - low).max(initial=0):
        levels.append(np.append(levels[-1][:width], np.maximum(levels[-1][width:], levels[-1][:-width])))
    for level, latest in reversed(list(enumerate(levels))):
        rows = np.flatnonzero(places >= low)
        places[rows[latest[places[rows]] < times[rows]]] -= 1 << level
    return places
