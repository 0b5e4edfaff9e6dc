"""Says how many cases stand in each way in an indicator, which way each counts, and how one missed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mining.engines import words
from mining.engines.criteria.base import Visibility
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import Count, InTime, Measured, Status, Stay, Time, in_words

LEFT_OUT = "left out"
_TITLES = {
    Status.NOT_MET: "Did not meet the criteria",
    Status.LATE: "Later than the limit",
    Status.EARLY: "Only before the clock started",
    Status.NEVER: "Never had it",
    Status.REPEAT_MISSED: "Missed it when the clock started again",
    Status.NOT_YET_DUE: "Not yet due when the data end",
    Status.UNKNOWN: "Cannot be told from dates alone",
    Status.PLACEHOLDER: "Has a date far from all others",
    Status.EXCLUDED: "Met an exclusion",
}


class StatusCount(NamedTuple):
    status: Status
    title: str
    patients: int
    effect: str


def statuses_in_words(indicator: Indicator, counts: Sequence[int]) -> list[StatusCount]:
    """Describe the counts of cases by `Status`. Those with no case are not listed."""
    measure, effects = indicator.measure, {Status.MEASURED: "counted"}
    title = "Within the limit" if isinstance(measure, InTime) else "Measured"
    if measure.scale == "share":
        against = [Status.NOT_MET, Status.LATE, Status.EARLY, Status.REPEAT_MISSED]
        against += [Status.NEVER] * (isinstance(measure, InTime) and measure.never == "counted")
        effects = {Status.MEASURED: "counted as yes"} | dict.fromkeys(against, "counted as no")
        title = title if isinstance(measure, InTime) else "Met the criteria"
    return [
        StatusCount(status, title, counts[status], effects.get(status, LEFT_OUT))
        for status, title in ({Status.MEASURED: title} | _TITLES).items()
        if counts[status]
    ]


def miss_in_words(indicator: Indicator, measured: Measured, case: int) -> str:
    """Say what happened to a case that is a miss, and what should have: "X 5 h after Y; the limit is 1 h"."""
    measure, value = indicator.measure, measured.value[case]
    if isinstance(measure, InTime):
        wait = np.nan if measured.times is None else measured.times[case]
        return words.capitalised(_against_the_limit(measure, Status(measured.status[case]), wait))
    if isinstance(measure, Time):
        fact = f"{measure.then.label} {words.duration(value)} after {measure.after.label}"
    elif isinstance(measure, Stay):
        fact = f"a stay of {words.duration(value)}"
    elif isinstance(measure, Count):
        fact = f"{measure.events.label} {words.times(round(value))}"
    else:
        return f"{'Meets' if value else 'Does not meet'} these criteria: {measure.describe(Visibility())}"
    if indicator.goal is None:
        return words.capitalised(f"{fact}, in the {'lowest' if indicator.direction > 0 else 'highest'} 25%")
    return words.capitalised(f"{fact}; the target is {in_words(indicator.goal, measure.scale)}")


def _against_the_limit(measure: InTime, status: Status, wait: float) -> str:
    after, then, limit = measure.after.label, measure.then.label, measure.limit
    if status == Status.NEVER:
        return f"no {then.removeprefix('any ')} after {after}; the limit is {limit}"
    if status == Status.REPEAT_MISSED:
        return f"{after} was repeated, and {then} did not follow within {limit}"
    if status == Status.EARLY:
        return f"{then} only before {after}; it was due within {limit} after"
    if np.isnan(wait):  # It counts as in time, in an indicator where lower is better.
        return f"{then} before {after}"
    fact = f"{then} {words.duration(wait)} after {after}"
    return f"{fact}; the limit is {limit}" if status == Status.LATE else f"{fact}, which is within {limit}"
