"""Finds wrong dates: a prompt step that is recorded whole days late, once or time and again."""

import numpy as np

from mining.engines.anomaly.priority.deviations import Deviations
from mining.engines.anomaly.priority.model import Model
from mining.engines.anomaly.priority.questions import Asks
from mining.engines.anomaly.priority.timeline import Mask
from mining.engines.logs.event_log import EventLog
from mining.engines.time_units import DAY, HOUR

PROMPT = 6 * HOUR
MIN_CASES = 10  # Fewer may well have waited a day.
PEAK = 4  # How many times as many waits end a day late as in as long a time before and after.


def misdated_activities(model: Model, log: EventLog, found: Deviations) -> Mask:
    """Mark the activities whose long waits pile up a day after the usual time, and hold up nothing."""
    found = found.take(~found.by_baseline & (np.abs(found.value - DAY) < DAY))
    activity, activities = model.asked[1, model.groups["question"][found.group]], model.activities
    earlier, on_the_day, later = (_near_days_late(model, found, shift=shift) for shift in (-1, 0, 1))
    peak, beside = (
        np.bincount(activity[it], minlength=len(activities.names)) for it in (on_the_day, earlier | later)
    )
    is_misdated = (peak >= MIN_CASES) & (peak >= PEAK * beside)
    for own in np.flatnonzero(is_misdated).tolist():
        rows = found.take(on_the_day & (activity == own))
        is_later_step = np.append(activities.usually_by > activities.usually_by[own], False)[
            activities.codes(log)
        ]
        passed, begin = np.cumsum(is_later_step), log.offsets[rows.case]
        is_misdated[own] = np.mean(passed[begin + rows.event] > passed[begin + rows.anchor]) > 0.5
    return is_misdated


def misdated(model: Model, found: Deviations) -> Mask:
    """Mark the late waits that a wrong date accounts for."""
    if not model.misdated.any():
        return np.zeros(len(found.case), bool)
    return model.misdated[model.asked[1, model.groups["question"][found.group]]] & _near_days_late(
        model, found
    )


def days_off(model: Model, found: Deviations, row: int) -> int:
    """Return by how many days a wrong date would account for one late wait, or 0 if none would."""
    days = int((found.value[row] + HOUR) // DAY)
    return days if days > 0 and _near_days_late(model, found.take(np.array([row])), days)[0] else 0


def _near_days_late(model: Model, found: Deviations, days: int = 1, shift: int = 0) -> Mask:
    """Mark the waits that would be ordinary `days` sooner. `shift` moves that span by its own length."""
    groups = model.groups
    question = groups["question"][found.group]
    slowest = np.zeros(len(model.questions))
    np.maximum.at(slowest, groups["question"], groups["usual"])
    span = groups["limits"][found.group, 1] + 2 * HOUR
    place = (found.value - days * DAY + HOUR) // span.clip(HOUR)
    return np.asarray(
        (model.asked[0, question] == Asks.WAIT)
        & (slowest[question] < PROMPT)
        & (span <= PROMPT + 2 * HOUR)
        & (place == shift)
    )
