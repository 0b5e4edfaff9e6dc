"""Each patient's times at the steps of a pathway, in the form in which groups are compared."""

import numpy as np

from mining.engines.pathways.conformance.comparison import GradedTimes, packed
from mining.engines.pathways.conformance.usage import Usage


def step_times(usage: Usage) -> dict[tuple[int, str], GradedTimes]:
    """Return the times by step and measure. Each is of a patient's first, so repeats cannot lengthen it.

    A wait that runs from the last of many repeats is left out, since more repeats would shorten it.
    """
    found = {}
    for step in usage.pathway.steps:
        each = usage.at_step(step)
        patients, members = each.patients, packed(each.cases, usage.log.case_count)
        for measure, timed in each.times.items():
            if timed.values.any() and not (measure == "wait" and usage.follows_repeats(step)):
                times = np.full(len(patients), np.nan)
                times[np.searchsorted(patients, timed.cases)] = timed.values
                found[step, measure] = GradedTimes.of(members, times)
    return found
