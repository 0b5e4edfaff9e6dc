"""A synthetic hospital's events, as a first export and a file for each day that follows."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import polars as pl

FIRST_DAY = datetime(2025, 1, 1)
EVENTS_PER_CASE = 14
MEDIAN_STAY_DAYS = 4
_USUAL_ACTIVITIES = 20
_DAY = 86_400


def hospital_events(cases: int, days: int, cases_a_day: int = 140, seed: int = 0) -> pl.DataFrame:
    """Return the events of `cases` that begin before the first day, and of those of the `days` from it.

    A stay's events are spread over its days. Each month brings a new activity and a new team.
    """
    random, count = np.random.default_rng(seed), cases + days * cases_a_day
    began = (np.arange(count) - cases + random.random(count)) / cases_a_day
    stay = random.lognormal(np.log(MEDIAN_STAY_DAYS), 0.8, count)
    shares = np.sort(random.random((count, EVENTS_PER_CASE)))
    shares[:, 0] = 0
    day = (began[:, None] + shares * stay[:, None]).ravel()
    case, place = np.divmod(np.arange(len(day)), EVENTS_PER_CASE)
    month = (day // 30).clip(0).astype(np.int64)
    activity = np.where(
        random.random(len(day)) < 0.01,
        _USUAL_ACTIVITIES + month,
        (place + random.integers(0, 7, len(day))) % _USUAL_ACTIVITIES,
    )
    events = pl.DataFrame(
        {
            "case": case,
            "place": place,
            "activity": activity,
            "second": (day * _DAY).astype(np.int64),
            "result": random.lognormal(3, 1, len(day)).round(1),
            "resource": random.integers(0, 40, len(day)),
            "ward": random.integers(0, 12, len(day)),
            "age": random.integers(18, 100, count)[case],
            "team": (random.integers(0, 5, count) + (began // 30).clip(0).astype(np.int64))[case],
        }
    )
    return events.filter(pl.col("second") < days * _DAY).select(
        case=pl.format("S{}", pl.col("case") + 1_000_000),
        activity=pl.when(place=0)
        .then(pl.lit("Admission"))
        .when(place=EVENTS_PER_CASE - 1)
        .then(pl.lit("Discharge"))
        .otherwise(pl.format("Activity {}", "activity")),
        time=FIRST_DAY + pl.duration(seconds="second"),
        result=pl.when(pl.col("activity") % 3 == 1).then("result"),
        resource=pl.format("Nurse {}", "resource"),
        ward=pl.format("Ward {}", "ward"),
        age="age",
        team=pl.format("Team {}", "team"),
    )


def files(events: pl.DataFrame) -> Iterator[bytes]:
    """Yield the first export, then each day's file. That has new cases, and more of those still open."""
    day = ((pl.col("time") - FIRST_DAY).dt.total_seconds() // timedelta(days=1).total_seconds()).clip(-1)
    for part in events.with_columns(day=day).sort("day").partition_by("day", include_key=False):
        yield as_file(part)


def as_file(events: pl.DataFrame) -> bytes:
    return events.write_csv(datetime_format="%Y-%m-%d %H:%M:%S").encode()
