"""Indicators by period, against a plain count of the events."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from random import Random
from statistics import mean, median
from zoneinfo import ZoneInfo

import pytest

from mining.engines.criteria.cases import LogCases
from mining.engines.indicators.definition import Indicator
from mining.engines.indicators.measures import Status
from mining.engines.indicators.periods import period_code
from mining.engines.indicators.series import series_of
from mining.engines.indicators.statuses import miss_in_words
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.time_units import DAY, HOUR, SECOND

ZONE = "America/New_York"
PAIR = {"after": {"activities": ["a"]}, "then": {"activities": ["b"]}}
NAMES = {
    "day": lambda at: f"{at:%Y-%m-%d}",
    "week": lambda at: "{}-W{:02}".format(*at.isocalendar()),
    "month": lambda at: f"{at:%Y-%m}",
    "quarter": lambda at: f"{at.year}-Q{'111222333444'[at.month - 1]}",
    "year": lambda at: f"{at:%Y}",
}


def random_cases(seed):
    random, first = Random(seed), int(datetime(2020, 11, 1, tzinfo=UTC).timestamp()) * SECOND
    begins = [first + random.randrange(150 * 24) * HOUR for _ in range(300)]
    return {
        f"c{case}": [Event(random.choice("aabbxy"), at + random.randrange(300) * HOUR) for _ in range(4)]
        for case, at in enumerate(begins)
    }


def name_of(time, by):
    return NAMES[by](datetime.fromtimestamp(time / SECOND, ZoneInfo(ZONE)))


def times_of(events, activity=None):
    return sorted(it.start for it in events if activity in (None, it.activity))


def measured(cases, **definition):
    indicator = Indicator.checked(definition)
    evaluation = indicator.evaluate(LogCases(EventLog.of(cases), ZONE))
    series = series_of(evaluation, indicator.measure.scale, indicator.by)
    return evaluation, {period_code(it.first_day, indicator.by): it for it in series}


@pytest.mark.parametrize("by", NAMES)
@pytest.mark.parametrize("early", ["ignored", "in_time"])
@pytest.mark.parametrize("never", ["counted", "left_out"])
def test_a_step_in_time_counts_each_patient_in_one_way(by, early, never):
    cases = random_cases(len(by))
    end = max(it.start for events in cases.values() for it in events)
    statuses, counted = [], defaultdict(list)
    for events in cases.values():
        a, b = times_of(events, "a"), times_of(events, "b")
        if not a or not times_of(events, "x"):
            status = Status.OUTSIDE
        elif times_of(events, "y"):
            status = Status.EXCLUDED
        elif any(it <= a[0] + 200 * HOUR and (it >= a[0] or early == "in_time") for it in b):
            status = Status.MEASURED
        elif a[0] + 200 * HOUR > end:
            status = Status.NOT_YET_DUE
        else:
            status = Status.NEVER if not b else Status.LATE if b[-1] > a[0] else Status.EARLY
        statuses.append(status)
        if status.name in ("MEASURED", "LATE", "EARLY") or (status.name, never) == ("NEVER", "counted"):
            counted[name_of(a[0], by)].append(status == Status.MEASURED)

    evaluation, series = measured(
        cases,
        measure={"kind": "in_time", "within": 200, "early": early, "never": never} | PAIR,
        population=[{"kind": "event", "activities": ["x"]}],
        exclusions=[{"kind": "event", "activities": ["y"]}],
        by=by,
    )
    assert evaluation.measured.status.tolist() == statuses
    assert {name: (it.numerator, it.denominator) for name, it in series.items()} == {
        name: (sum(it), len(it)) for name, it in counted.items()
    }


def test_times_counts_and_volumes():
    cases, waits, stays, counts = random_cases(1), *(defaultdict(list) for _ in range(3))
    for events in cases.values():
        a, every = times_of(events, "a"), times_of(events)
        if a and (b := [it for it in times_of(events, "b") if it >= a[0]]):
            waits[name_of(a[0], "week")].append(b[0] - a[0])
        stays[name_of(every[0], "week")].append(every[-1] - every[0])
        counts[name_of(every[0], "week")].append(len(a))
    for measure, expected, summary in (
        ({"kind": "time"} | PAIR, waits, median),
        ({"kind": "stay"}, stays, median),
        ({"kind": "count", "events": PAIR["after"]}, counts, mean),
        ({"kind": "volume"}, counts, len),
    ):
        found = {name: it.value for name, it in measured(cases, measure=measure, by="week")[1].items()}
        assert found == pytest.approx({name: summary(it) for name, it in expected.items()})


def test_no_return_yet_is_not_a_success_while_the_window_is_open():
    cases = {f"c{day}": [Event("a", day * DAY)] for day in range(1, 90)}
    cases["returned"] = [Event("a", 80 * DAY), Event("b", 89 * DAY)]
    returns = {"kind": "between", "within": 28, "unit": "days"} | PAIR
    evaluation, series = measured(
        cases, measure={"kind": "share", "criteria": [{"kind": "not", "criteria": [returns]}]}
    )
    assert Counter(evaluation.measured.status.tolist()) == {
        Status.MEASURED: 61,
        Status.NOT_YET_DUE: 28,
        Status.NOT_MET: 1,
    }
    assert [it.is_provisional for it in series.values()] == [False, False, True]


@pytest.mark.parametrize(
    ("measure", "more", "said"),
    [
        ({"kind": "in_time", "within": 2, **PAIR}, {}, "B 5 h after a; the limit is 2 h"),
        ({"kind": "in_time", "within": 6, **PAIR}, {"better": "lower"}, "B 5 h after a, which is within 6 h"),
        (
            {"kind": "in_time", "within": 6, "repeats": "judged", **PAIR},
            {},
            "A was repeated, and b did not follow within 6 h",
        ),
        ({"kind": "time", **PAIR}, {"target": 1}, "B 5 h after a; the target is 1 h"),
        ({"kind": "stay"}, {}, "A stay of 2 d, in the highest 25%"),
        ({"kind": "count", "events": {"activities": ["a"]}}, {"target": 1}, "A twice; the target is 1"),
    ],
)
def test_a_miss_is_told_as_what_happened_and_what_should_have(measure, more, said):
    events = [Event(name, at * HOUR) for name, at in (("a", 0), ("b", 5), ("a", 10), ("x", 48))]
    log = EventLog.of({"miss": events, "later": [Event("a", 3 * DAY), Event("b", 3 * DAY + HOUR)]})
    indicator = Indicator.checked({"measure": measure, **more})
    evaluation, case = indicator.evaluate(LogCases(log, ZONE)), log.case_ids.index("miss")
    assert indicator.misses(evaluation)[case]
    assert miss_in_words(indicator, evaluation.measured, case) == said
