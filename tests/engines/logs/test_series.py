"""Which activities are series, and the log with each as one step."""

import random
from itertools import pairwise
from statistics import median

import pytest

from mining.engines.logs.activities.grouping import grouped
from mining.engines.logs.activities.proposal import propose
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.engines.logs.series import find_series, reduced
from mining.engines.logs.summary import stays
from mining.engines.time_units import DAY, HOUR, MINUTE


def ward(seed: int, interval: int, cases: int = 12, precision: int = 0) -> dict[str, list[Event]]:
    """Return stays with two signs that are read at their own times, and a daily round."""
    draw, found = random.Random(seed), {}
    for case in range(cases):
        count = draw.randint(25, 60)
        events = [Event("Admit", 0), Event("Leave", (count + 2) * interval)]
        events += [Event("Round", day * DAY + 1) for day in range(1 + count * interval // DAY)]
        events += [
            Event(sign, step * interval + draw.randrange(interval // 2), precision=precision)
            for step in range(1, count)
            for sign in ("Pulse", "Pressure")
        ]
        found[f"c{case}"] = events
    return found


@pytest.mark.parametrize("interval", [MINUTE, HOUR, 12 * HOUR])
def test_a_series_is_found_with_its_interval_and_reduced_to_its_first_reading(interval):
    cases = ward(1, interval)
    log = EventLog.of(cases)
    series = find_series(log)
    assert set(series) == {"Pulse", "Pressure"}
    times = [[it.start for it in events if it.activity == "Pulse"] for events in cases.values()]
    assert series["Pulse"] == int(median(b - a for own in times for a, b in pairwise(own)))
    short = reduced(log, series)
    for case in range(log.case_count):
        events = log.events(case)
        firsts = {it.activity: it for it in reversed(events)}
        assert short.events(case) == [
            it for it in events if it.activity not in series or it is firsts[it.activity]
        ]
    assert stays(short).tolist() == stays(log).tolist()


def test_daily_steps_dates_and_the_repeats_of_one_case_are_no_series():
    assert not find_series(EventLog.of(ward(2, DAY)))
    assert not find_series(EventLog.of(ward(2, HOUR, precision=Precision.DATE_START)))
    others = {f"o{case}": [Event("Pulse", 0)] for case in range(20)}
    assert not find_series(EventLog.of(ward(2, HOUR, cases=1) | others))


def test_proposed_settings_make_a_series_one_step():
    log = EventLog.of(ward(3, 2 * HOUR))
    steps = grouped(log, propose(log))
    assert [it.activity for it in steps.events(0)].count("Pulse") == 1
