"""The demo's emergency department: a year of indicators, an action that helped, and a signal that is new."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
from django.utils import timezone
from numpy.typing import NDArray

from careweb.accounts.models import Member
from careweb.accounts.roles import Role
from mining.actions.services import actions
from mining.demo.datasets import add_log
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.periods import day_number
from mining.engines.logs.event_log import EventLog
from mining.engines.synthetic.emergency import FIRST_DAY, Arrivals, emergency_log
from mining.engines.time_units import DAY
from mining.indicators.services import indicators
from mining.models.actions import Action
from mining.models.datasets import Dataset
from mining.models.indicators import SavedIndicator

CASES, SEED = 2000, 3
BEGUN, DONE, LAST_MONTH = 155, 181, 335  # Days of the year.
LONGEST_STAY = timedelta(days=21)


def _from_triage(kind: str, activity: str, **more: object) -> dict[str, object]:
    events = {"after": {"activities": ["Triage"]}, "then": {"activities": [activity]}}
    return {"kind": kind, **events, "unit": "minutes", **more}


DEFINITIONS: dict[str, dict[str, object]] = {
    "Antibiotics within 1 h of triage": {
        "measure": _from_triage("in_time", "Antibiotics", within=60),
        "target": 0.8,
    },
    "Wait for the doctor": {"measure": _from_triage("time", "Seen by doctor")},
    "Aged 80 or over: seen within 30 min": {
        "measure": _from_triage("in_time", "Seen by doctor", within=30),
        "population": [{"kind": "attribute", "name": "age", "minimum": 80}],
    },
    "Length of stay": {"measure": {"kind": "stay"}},
}


def add_to(member: Member) -> None:
    """Add the last twelve whole months whose patients have gone home."""
    today = timezone.localdate()
    end = (today - LONGEST_STAY).replace(day=1)
    first = end.replace(year=end.year - 1)
    note = "Generated. The wait for the doctor shortens halfway, and at last lengthens for the oldest."
    log = add_log(member, "Emergency department", _year(first, end, today), note)
    antibiotics, wait, oldest, _ = (
        indicators.save(
            actor=member, indicator=SavedIndicator(dataset=log), name=name, definition=Indicator.checked(it)
        )
        for name, it in DEFINITIONS.items()
    )
    done = first + timedelta(DONE)
    title, cause = "Page a doctor from triage", "Patients with suspected sepsis waited in the general queue."
    paging = _open(member, log, antibiotics, title, cause, first + timedelta(BEGUN), done)
    actions.add_note(actor=member, action=paging, text="Triage nurses now page the doctor, on every shift.")
    actions.close(actor=member, action=paging, day=done)
    actions.mark_change(actor=member, action=paging)
    for entry in paging.notes.all():
        day = done if entry.event != "Opened it" else paging.started_on
        paging.notes.filter(pk=entry.pk).update(created_at=datetime.combine(day, time(9), UTC))
    for other in (wait, oldest):
        indicators.mark_change(actor=member, indicator=other, day=done, note="Doctor paged from triage")
    physician = member.hospital.members.get(roles=[Role.PHYSICIAN])
    title, cause = "Find why the oldest wait longer", "Not known yet. It began in the last month."
    _open(physician, log, oldest, title, cause, end - timedelta(5), today + timedelta(14))


def _slowing(patients: Arrivals) -> NDArray[np.float64]:
    at_night, is_newly_slow = patients.hour < 8, (patients.day >= LAST_MONTH) & (patients.age >= 80)
    return (
        np.where(patients.day < DONE, 1.35, 0.7)
        * np.where(at_night, 1.5, 1)
        * np.where(is_newly_slow, 3.2, 1)
    )


def _year(first: date, end: date, today: date) -> EventLog:
    log, shift = emergency_log(CASES, SEED, _slowing), day_number(first) * DAY - FIRST_DAY
    log = replace(log, start=log.start + shift, end=np.where(log.end >= log.start, log.end + shift, log.end))
    arrived, left = log.start[log.offsets[:-1]], log.start[log.offsets[1:] - 1]
    inside = (arrived >= day_number(first) * DAY) & (arrived < day_number(end) * DAY - DAY // 24)
    return log.take(np.flatnonzero(inside & (left < day_number(today) * DAY)).tolist())


def _open(
    owner: Member, log: Dataset, indicator: SavedIndicator, title: str, cause: str, start: date, due: date
) -> Action:
    return actions.save(
        actor=owner,
        action=Action(dataset=log),
        title=title,
        cause=cause,
        owner=owner,
        started_on=start,
        due_on=due,
        indicator=indicator,
    )
