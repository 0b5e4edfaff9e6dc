"""Synthetic logs whose activities need settings, as rows that a test can recount."""

import random
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE

PANEL = ["Sodium", "Potassium", "Creatinine", "Urea", "Lactate"]
DEPARTMENTS = {"Clinic": 3, "Laboratory": 40, "Imaging": 12, "Theatre": 25, "Ward": 4, "Radiotherapy": 3}
ORIGIN = 19_000 * DAY


class Row(NamedTuple):
    case: str
    activity: str
    start: int
    result: str = ""
    column: str = ""


def log_of(rows, column="", *, dates=False):
    """The rows' values are an attribute called `column`, or who did them if that is "resource"."""
    cases = {}
    for row in rows:
        precision = Precision.DATE_START.value * dates
        cases.setdefault(row.case, []).append(
            Event(row.activity, row.start, None, row.result, row.column, precision)
        )
    log = place_dates(EventLog.of(cases))
    if column == "resource":
        return log
    nobody = TextColumn(np.full(log.event_count, -1, np.int32), [])
    return replace(log, resource=nobody, event_attributes={column: log.resource} if column else {})


def emergency_rows(cases=200, seed=0, *, home="Discharge", back="Back in emergency", panel=PANEL):
    """A blood panel whose lactate decides on intensive care, a discharge, and for some a later return."""
    chance, rows = random.Random(seed), []
    for number in range(cases):
        case, now = f"E{number}", ORIGIN + number * DAY + chance.randrange(600) * MINUTE
        rows += [
            Row(case, "Arrival", now),
            Row(case, "Triage", now := now + chance.randrange(5, 30) * MINUTE),
        ]
        now, lactate = now + chance.randrange(20, 60) * MINUTE, round(chance.uniform(0.5, 5.5), 1)
        rows += [
            Row(case, it, now, str(lactate if it == "Lactate" else chance.randrange(3, 150))) for it in panel
        ]
        rows.append(Row(case, "ICU" if lactate >= 4 else "Ward", now := now + 2 * HOUR))
        now += chance.randrange(10, 40) * HOUR
        if number % 20 == 7:
            rows.append(Row(case, "Death", now))
        elif number % 20 != 9:  # Those are still in hospital.
            rows.append(Row(case, home, now))
            if number % 4 == 0:
                rows.append(Row(case, back, now + chance.randrange(20, 200) * DAY))
    return rows


def billed_rows(cases=150, seed=0):
    """A bill of dates: many items in each department, and clinic visits that recur for a year."""
    chance, rows = random.Random(seed), []

    def bill(case, department, day, items):
        names = chance.sample(range(DEPARTMENTS[department]), items)
        number = 100 * list(DEPARTMENTS).index(department)
        rows.extend(Row(case, f"item {number + it}", ORIGIN + day * DAY, "", department) for it in names)

    for number in range(cases):
        case, day = f"B{number}", number
        for _ in range(chance.randrange(1, 3)):
            bill(case, "Clinic", day := day + 7, 2)
            bill(case, "Laboratory", day := day + 2, 15)
        bill(case, "Imaging", day := day + 5, 2)
        if number % 5 < 2:
            bill(case, "Theatre", day := day + 10, 2)
            for _ in range(chance.randrange(3, 9)):
                bill(case, "Ward", day := day + 1, 3)
        if number % 4 == 0:
            bill(case, "Radiotherapy", day := day + 20, 2)
        for _ in range(chance.randrange(3, 7)):
            bill(case, "Clinic", day := day + 60, 1)
            bill(case, "Laboratory", day := day + 3, 8)
    return rows


def stays_until(rows, ends):
    """Recount each case's stay: to its first end, or else to its last event."""
    found = {}
    for case in {row.case for row in rows}:
        own = [row for row in rows if row.case == case]
        end = min((row.start for row in own if row.activity in ends), default=max(row.start for row in own))
        found[case] = end - min(row.start for row in own)
    return found
