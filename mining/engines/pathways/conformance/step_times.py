"""Each patient's times at the steps of a pathway, in the form in which groups are compared."""

import numpy as np

from mining.engines.pathways.conformance.comparison import GradedTimes, packed
from mining.engines.pathways.conformance.usage import Figures, Timed
from mining.engines.pathways.grouping import Ints

# The time since the start to an activity that has several steps. It is given at one of them, for everyone.
FIRST = "first"


def step_times(usage: Figures) -> dict[tuple[int, str], GradedTimes]:
    """Return the times by step and measure. Each is of a patient's first, so repeats cannot lengthen it.

    A time is left out if more repeats would shorten it: a wait that runs from the last of them, or the time
    to a later step of a repeated activity.
    """
    found, everyone, seen = {}, usage.log.case_count, dict[str, int]()

    def graded(timed: Timed, patients: Ints) -> GradedTimes:
        times = np.full(len(patients), np.nan)
        times[np.searchsorted(patients, timed.cases)] = timed.values
        return GradedTimes.of(packed(patients, everyone), times)

    for step in usage.pathway.steps:
        each, name = usage.at_step(step), usage.pathway.name(step)
        for measure, timed in each.times.items():
            if timed.values.any() and not usage.rests_on_repeats(step, measure):
                found[step, measure] = graded(timed, each.patients)
        is_again = seen.setdefault(name, step) != step and name in usage.log.activity.names
        if is_again and (timed := usage.time_to_first(name)).values.any():
            found[seen[name], FIRST] = graded(timed, np.arange(everyone))
    return found
