"""Says how many cases stand in each way in an indicator, and which way each counts."""

from collections.abc import Sequence
from typing import NamedTuple

from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import InTime, Status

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
