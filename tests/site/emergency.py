"""A synthetic emergency unit, with known faults of care and of recording."""

from dataclasses import replace

import numpy as np

from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.time_units import DAY, MINUTE
from tests.site.ward import PRIVATE

CASES = 600
# Every other patient is severe, and gets antibiotics within the hour. The mild wait for hours.
LATE = [f"P{number}" for number in range(0, 16, 2)]
NO_CONSENT = [f"P{number}" for number in range(100, 108)]
NO_SCAN = [f"P{number}" for number in range(200, 208)]
DUPLICATED = [f"P{number}" for number in range(300, 310)]


def emergency_log(prefix="P"):
    random, cases = np.random.default_rng(0), {}
    for number in range(CASES):
        name, start = f"P{number}", 6_300 * DAY + int(random.integers(300 * 24 * 60)) * MINUTE
        wait = random.integers(180, 420) if number % 2 else random.integers(35, 60)
        minutes = {
            "Triage": 0,
            "Consent": random.integers(10, 20),
            "Antibiotics": 300 + 10 * number if name in LATE else wait,
            "Scan": random.integers(600, 700),
            "Discharge": random.integers(1500, 2000),
        }
        lacked = "Consent" if name in NO_CONSENT else "Scan" if name in NO_SCAN else ""
        events = [Event(step, start + int(at) * MINUTE) for step, at in minutes.items() if step != lacked]
        cases[f"{prefix}{number}"] = events + events[1:2] * (name in DUPLICATED)
    severity = [f"{PRIVATE} {'mild' if number % 2 else 'severe'}" for number in range(CASES)]
    return replace(EventLog.of(cases), case_attributes={"severity": TextColumn.of(severity)})
