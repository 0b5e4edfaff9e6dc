"""Recording errors that leave the care as it was.

Each takes a case's events in order of time, and returns them edited, or None if it does not apply.
`slack` is the largest error in a time: minutes in an emergency department, a day in a clinic.
"""

from itertools import pairwise
from random import Random

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import Event
from mining.engines.time_units import MINUTE

UNTIDY_SHARE = 0.1
Trace = list[Event]


def make_untidy(traces: list[Trace], slack: int, random: Random) -> NDArray[np.str_]:
    """Give a tenth of the traces one error each, in place, and return each trace's kind of error."""
    kinds = [""] * len(traces)
    for case in random.sample(range(len(traces)), round(UNTIDY_SHARE * len(traces))):
        for kind in random.sample(list(ERRORS), len(ERRORS)):
            if edited := ERRORS[kind](traces[case], slack, random):
                traces[case], kinds[case] = edited, kind
                break
    return np.array(kinds)


def moved(trace: Trace, starts: dict[int, int]) -> Trace:
    """Return the trace with new starts for the events at these positions. Durations stay."""
    edited = list(trace)
    for place, start in starts.items():
        event = trace[place]
        end = None if event.end is None else event.end + start - event.start
        edited[place] = event._replace(start=start, end=end)
    return edited


def _duplicate(trace: Trace, slack: int, random: Random) -> Trace:
    return [*trace, random.choice(trace)]


def _enter_twice(trace: Trace, slack: int, random: Random) -> Trace:
    event = random.choice(trace)
    return trace + moved([event], {0: event.start + _a_little(slack, random)})


def _round(trace: Trace, slack: int, random: Random) -> Trace:
    return moved(trace, {place: event.start // slack * slack for place, event in enumerate(trace)})


def _tie(trace: Trace, slack: int, random: Random) -> Trace | None:
    if not (places := _close_to_next(trace, slack)):
        return None
    place = random.choice(places)
    return moved(trace, {place: trace[place + 1].start})


def _swap(trace: Trace, slack: int, random: Random) -> Trace | None:
    if not (places := _close_to_next(trace, slack)):
        return None
    place = random.choice(places)
    return moved(trace, {place: trace[place + 1].start, place + 1: trace[place].start})


def _split(trace: Trace, slack: int, random: Random) -> Trace | None:
    tied = [i for i, (a, b) in enumerate(pairwise(trace)) if a.start == b.start and a.result and b.result]
    if not tied:
        return None
    place = random.choice(tied) + random.randrange(2)
    return moved(trace, {place: trace[place].start + _a_little(slack, random)})


def _close_to_next(trace: Trace, slack: int) -> list[int]:
    return [
        place
        for place, (event, following) in enumerate(pairwise(trace))
        if 0 < following.start - event.start <= slack and event.activity != following.activity
    ]


def _a_little(slack: int, random: Random) -> int:
    return random.randint(1, slack // MINUTE) * MINUTE


ERRORS = {
    "duplicate row": _duplicate,
    "entered twice": _enter_twice,
    "rounded times": _round,
    "tied times": _tie,
    "swapped neighbours": _swap,
    "split sample": _split,
}
