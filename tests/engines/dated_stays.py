"""Synthetic stays in which some events have only a date, as rows that a test can count for itself."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from mining.engines.logs.calendar_days import midnights
from mining.engines.logs.editing import place_dates
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.time_units import HOUR

ZONE = "Europe/Amsterdam"
STEPS = ["Arrival", "Admission", "Surgery", "Ward", "Discharge"]


class Row(NamedTuple):
    case: str
    activity: str
    start: date | datetime
    end: date | datetime | None = None


def is_date(time):
    return not isinstance(time, datetime)


def day_of(time):
    return time if is_date(time) else time.date()


def stays(count, seed, dated=None, year=2024):
    """Return stays that follow STEPS, around a change of the clocks.

    `dated` gives the share of each activity's events that have only a date.
    """
    random, rows = Random(seed), []
    dated = {"Surgery": 0.5, "Discharge": 0.2} if dated is None else dated
    for case in range(count):
        time = datetime(year, 3, 24, tzinfo=ZoneInfo(ZONE)) + timedelta(minutes=random.randrange(12_000))
        for activity in STEPS:
            time += timedelta(minutes=random.choice([40, 200, 600, 1500]) + random.randrange(60))
            time += timedelta(hours=time.hour == 2)  # The hour that the clocks may skip.
            rows.append(
                Row(f"c{case}", activity, time.date() if random.random() < dated.get(activity, 0) else time)
            )
    return rows


def dated_prescriptions(days):
    """Return timed stays, two in three of which have a prescription dated `days` after arrival."""
    rows = []
    for case in range(30):
        arrival = datetime(2024, 1, 1 + case, 9, tzinfo=ZoneInfo(ZONE))
        hours = {"Arrival": 0, "Admission": 2, "Discharge": 100}
        rows += [Row(f"c{case}", name, arrival + timedelta(hours=it)) for name, it in hours.items()]
        rows += [Row(f"c{case}", "Prescription", arrival.date() + timedelta(days))] * bool(case % 3)
    return rows


def as_csv(rows):
    lines = (
        f"{it.case},{it.activity},{it.start.isoformat()},{it.end.isoformat() if it.end else ''}\n"
        for it in rows
    )
    return "case,activity,start,end\n" + "".join(lines)


def log_of(rows, folder, **options):
    (folder / "stays.csv").write_text(as_csv(rows))
    return read_log(folder / "stays.csv", ReadOptions(**{"timezone": ZONE} | options)).log


def at_other_hours(log, seed):
    """Return the log built again, with each date imagined at some hour of its day."""
    hours = np.random.default_rng(seed).integers(23, size=log.event_count) * HOUR
    start, end = (midnights(days, log.timezone) + hours for days in (log.start_days, log.finish_days))
    return place_dates(
        replace(
            log, start=np.where(log.date_starts, start, log.start), end=np.where(log.date_ends, end, log.end)
        )
    )
