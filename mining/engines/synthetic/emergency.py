"""A synthetic emergency department, in which the wait for antibiotics can depend on what one chooses."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

FIRST_DAY = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp()) * SECOND
TEAMS = ["Blue", "Green", "Red", "Yellow"]


class Arrivals(NamedTuple):
    """What is known of each patient at triage."""

    day: NDArray[np.int64]  # From 0, which is a Monday.
    hour: NDArray[np.float64]
    team: NDArray[np.int64]  # The last works mostly at night.
    age: NDArray[np.int64]
    lactate: NDArray[np.float64]


def emergency_log(
    cases: int, seed: int, slowing: Callable[[Arrivals], NDArray[np.float64]] | None = None
) -> EventLog:
    """Generate a year. `slowing` gives the factor by which each patient's wait for the doctor is longer."""
    random = np.random.default_rng(seed)
    day, hour = random.integers(366, size=cases), random.normal(14, 6, cases) % 24
    at_night = (hour < 8) & (random.random(cases) < 0.7)
    team = np.where(at_night, len(TEAMS) - 1, random.integers(len(TEAMS), size=cases))
    age, lactate = random.normal(68, 16, cases).clip(18, 99).astype(int), random.lognormal(0.6, 0.5, cases)
    factor = slowing(Arrivals(day, hour, team, age, lactate)) if slowing else 1
    triage = FIRST_DAY + day * DAY + hour * HOUR
    doctor = triage + random.lognormal(3.1, 0.6, cases) * factor * MINUTE
    antibiotics = doctor + random.lognormal(3.2, 0.5, cases) * MINUTE
    discharge = antibiotics + random.lognormal(1.2, 0.6, cases) * DAY
    times = np.array([triage - 12 * MINUTE, triage - 4 * MINUTE, triage, doctor, antibiotics, discharge])
    traces = {}
    for case, at in enumerate((times.T // SECOND * SECOND).astype(np.int64).tolist()):
        traces[f"E{case + 1:06}"] = [
            Event("Arrival", at[0]),
            Event("Lactate", at[1], result=f"{lactate[case]:.1f}"),
            Event("Triage", at[2], resource=TEAMS[team[case]]),
            Event("Seen by doctor", at[3]),
            *[Event("Antibiotics", at[4])] * (random.random() < 0.95),
            Event("Discharge", at[5]),
        ]
    attributes = {
        "age": age.astype(str),
        "sex": random.choice(["female", "male"], cases),
        "care home": np.where(random.random(cases) < (age - 60) / 60, "yes", "no"),
        "source": random.choice(
            ["lung", "urine", "skin", "abdomen", "other"], cases, p=[0.4, 0.3, 0.15, 0.1, 0.05]
        ),
    }
    columns = {name: TextColumn.of(values.tolist()) for name, values in attributes.items()}
    return replace(EventLog.of(traces), case_attributes=columns)
