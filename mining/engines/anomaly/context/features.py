"""The network's inputs and targets, at each gap between events.

A case of n events has n + 1 gaps: one before each event, and one after the last.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.context.encoding import EncodedLog, Floats32, Ints, Mask
from mining.engines.kernels import kernel
from mining.engines.time_units import SECOND

NOTHING, RARE = 0, 1  # The classes that are no one activity.
MIN_CASES = 3  # An activity that fewer cases have is RARE.
MAX_ACTIVITIES = 126  # Training time grows with them, and rarer ones add little to the accuracy.
PAST, FUTURE = range(2)
NEIGHBOURS = 3
MAX_FEATURES = 32  # Of one sort, so that a sample costs the same in a case of any length.
MAX_OF_LAST_INSTANT = 8
TIME_CLASSES = 15
COUNTED = 3  # An activity's first occurrence is a feature, and so are its second and its fourth.
_MAX_LIST_LENGTH = 3 + NEIGHBOURS + 2 * MAX_FEATURES + MAX_OF_LAST_INSTANT


@dataclass(frozen=True, eq=False)
class ActivityClasses:
    """The network's classes: the activities that it tells apart, NOTHING and RARE."""

    of_activity: Ints  # The last entry is for an activity never seen.
    events: Ints  # Of each activity.

    @classmethod
    def of(cls, encoded: EncodedLog) -> "ActivityClasses":
        size = len(encoded.names.activities) + 1
        cases = np.bincount(encoded.activity[encoded.is_first], minlength=size)
        common = cases >= MIN_CASES
        common[np.argsort(-cases, kind="stable")[MAX_ACTIVITIES:]] = False
        return cls(
            np.where(common, RARE + np.cumsum(common), RARE), np.bincount(encoded.activity, minlength=size)
        )

    @property
    def count(self) -> int:
        return int(self.of_activity.max()) + 1

    def misplaced_log_prior(self, power: float) -> Floats32:
        """Return the log probability of each activity's class, for an event that is out of place."""
        weights = np.bincount(self.of_activity, np.maximum(self.events, 1) ** power)
        chance = weights[self.of_activity] / weights.sum()
        chance[-1] = 1  # That an activity was never seen is no excuse for it.
        return np.log(chance).astype(np.float32)


class NetworkInputs(NamedTuple):
    """The features on each side of each gap, and the targets to predict from them."""

    features: NDArray[np.uint16]  # Lists, each ended by a 0.
    begin: NDArray[np.uint32]  # [side, gap]: the list of what lies on that side.
    target: NDArray[np.uint16]  # [side, gap]: the event that lies next on the other side.
    tied: Mask  # Whether the events on either side of each gap share an instant.
    feature_count: int  # Features are numbered below this.


def case_of_gap(encoded: EncodedLog) -> Ints:
    return np.repeat(np.arange(encoded.case_count), encoded.lengths + 1)


def gap_before(encoded: EncodedLog) -> Ints:
    return np.arange(len(encoded.activity)) + encoded.case_of_event


def extract_features(encoded: EncodedLog, classes: ActivityClasses) -> NetworkInputs:
    events, gaps = classes.of_activity[encoded.activity], len(encoded.activity) + encoded.case_count
    features = np.empty(2 * gaps * _MAX_LIST_LENGTH, np.uint16)  # Only what is filled takes up memory.
    begin, target, tied = (np.zeros((2, gaps), kind) for kind in (np.uint32, np.uint16, np.bool_))
    forwards = events, encoded.elapsed, encoded.offsets
    backwards = events[::-1].copy(), -encoded.elapsed[::-1], len(events) - encoded.offsets[::-1]
    filled, feature_count = 0, 1
    for side, cases in enumerate((forwards, backwards)):
        columns = begin[side], target[side], tied[side]
        filled, feature_count = _list_features(
            *cases, classes.count, features, filled, feature_count, *columns
        )
    begin[FUTURE], target[FUTURE] = begin[FUTURE, ::-1], target[FUTURE, ::-1]
    return NetworkInputs(features[:filled], begin, target, tied[PAST], feature_count)


@kernel
def _list_features(
    activity: Ints,
    time: Ints,
    offsets: Ints,
    size: int,
    features: NDArray[np.uint16],
    filled: int,
    at_start: int,
    begin: NDArray[np.uint32],
    target: NDArray[np.uint16],
    tied: Mask,
) -> tuple[int, int]:
    """List the features of what lies before each gap.

    Each sort of feature has a range of numbers to itself, from `at_start` on. Return how far `features` is
    filled, and the first number that it has not used.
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
        begin[first + case], features[filled], features[filled + 1] = filled, at_start, 0
        filled += 2
        for event in range(first, offsets[case + 1]):
            a, wait = activity[event], time[event] - time[max(event - 1, first)]
            target[event + case], tied[event + case] = a, wait == 0 and event > first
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
            features[filled] = of_elapsed + _time_class(time[event] - time[first])
            features[filled + 1] = of_wait + _time_class(wait)
            filled += 2
            for steps in range(min(NEIGHBOURS, event - first + 1)):
                features[filled] = of_neighbours + steps * size + activity[event - steps]
                filled += 1
            for place in range(max(instant_begin, instant_end - MAX_FEATURES), instant_end):
                features[filled] = of_instant + instant_list[place]
                filled += 1
            for place in range(max(last_begin, instant_begin - MAX_OF_LAST_INSTANT), instant_begin):
                features[filled] = of_last_instant + instant_list[place]
                filled += 1
            for place in range(max(0, case_end - MAX_FEATURES), case_end):
                features[filled] = of_case + case_list[place]
                filled += 1
            features[filled] = 0
            filled += 1
        for event in range(first, offsets[case + 1]):
            in_case[activity[event]] = in_instant[activity[event]] = 0
    return filled, of_wait + TIME_CLASSES


@kernel
def _time_class(time: int) -> int:
    """Return a time's bin: 0 for no time at all, and each further bin four times as long."""
    found = int(time > 0)
    for fours in range(1, TIME_CLASSES - 1):
        found += time >= 2 * SECOND << 2 * fours
    return found
