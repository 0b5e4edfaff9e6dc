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
        starts, found = self.start[cases], np.full(len(patients), NO_CASE)
        rows = np.flatnonzero(patients != NO_CASE)
        first = offsets[patients[rows]]
        place = _first_after(starts, first, offsets[patients[rows] + 1], latest[rows]) - 1
        longest = _running_maximum(ends, offsets)
        while len(rows):
            may_hold = (place >= first) & (longest[place] >= earliest[rows]) if len(cases) else place >= first
            rows, place, first = rows[may_hold], place[may_hold], first[may_hold]
            holds = ends[place] >= earliest[rows]
            found[rows[holds]] = cases[place[holds]]
            rows, place, first = rows[~holds], place[~holds] - 1, first[~holds]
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


def _running_maximum(values: Ints, offsets: Ints) -> Ints:
    """Return the largest value so far within each group. Ranks leave room to lift each above the last."""
    distinct, ranks = np.unique(values, return_inverse=True)
    lift = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)) * len(distinct)
    return distinct[np.maximum.accumulate(ranks + lift) - lift]
