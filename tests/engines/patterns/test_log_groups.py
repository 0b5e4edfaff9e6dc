"""What precedes a group's defining event, recounted from raw events."""

import re
from random import Random

import numpy as np
import pytest
from scipy import stats

from benchmarks.precursors_recount import recount, times_of
from careweb.errors import Refusal
from mining.engines.criteria.cases import LogCases
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.activities.settings import ActivitySettings
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.patterns.asp.bundle import bundle_files
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_findings import log_findings
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.on_logs.groups import Group
from mining.engines.patterns.study import find_patterns
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from tests.engines.patterns import test_dates
from tests.engines.patterns.stock_clingo import patterns_as_terms, patterns_from_bundle


def stays(seed, count=400, *, by_lactate=0, by_delay=0):
    """Stays of any length. Intensive care prolongs a stay and brings more tests; long stays return more."""
    random, cases = Random(seed), {}
    for number in range(count):
        lactate, wait = round(random.lognormvariate(0.6, 0.6), 1), int(random.expovariate(1 / 90)) + 1
        stay = int(random.lognormvariate(4.3, 0.7) * HOUR) + 12 * HOUR
        events = [Event("Arrival", 0), Event("Lactate", 30 * SECOND, None, str(lactate))]
        events.append(Event("Antibiotics", wait * MINUTE))
        risk = 0.15 + by_lactate * (lactate >= 3) + by_delay * (wait > 120)
        transfer = int(random.expovariate(1 / 30) * 60) * MINUTE + HOUR
        if random.random() < risk and transfer < stay:
            events += [
                Event("ICU", transfer),
                *(Event("Lactate", transfer + it * HOUR, None, "6") for it in (0, 2, 4)),
            ]
            stay += 5 * DAY
        for time in range(random.randrange(DAY // MINUTE) * MINUTE, stay, 16 * HOUR):
            events.append(Event(random.choice(["CRP", "Round", "X-ray"]), time))
        events.append(Event("Discharge", max(stay, wait * MINUTE + HOUR)))
        if random.random() < min(0.6, stay / DAY / 15):
            events.append(Event("Return", stay + random.randrange(10, 60) * DAY))
        cases[str(number)] = [
            it._replace(start=(it.start // SECOND) * SECOND + number * DAY) for it in events
        ]
    return cases


def study(cases, group=None, settings=None, **given):
    query = LogQuery.checked({"task": "emerging", "permutations": 127} | given)
    return log_findings(find_patterns(EventLogInput(EventLog.of(cases), query, group, settings)))


def findings(found):
    return found.table()[found.leading].filter(finding=1)["pattern"].to_list()


def test_a_result_and_a_delay_that_precede_the_event_are_the_only_findings():
    found = recount(stays(0, 900, by_lactate=0.6, by_delay=0.5), "ICU", ["Discharge"])
    assert sorted(found) == ["Antibiotics over 2 h after Arrival", "Lactate of 3 or more"]


def test_a_return_is_compared_with_stays_as_long():
    assert recount(stays(1), "Return", ["Discharge"]) == []


def test_tied_times_and_several_ways_to_leave_are_recounted():
    def coarse(number, event):
        name = f"Release {'AB'[number % 2]}" if event.activity == "Discharge" else event.activity
        is_tied = event.activity in ("Lactate", "Antibiotics") and event.result != "6"
        return event._replace(activity=name, start=event.start - is_tied * (event.start % HOUR))

    cases = {name: [coarse(int(name), it) for it in own] for name, own in stays(3, by_lactate=0.6).items()}
    assert "Lactate of 3 or more" in recount(cases, "ICU", ["Release A", "Release B"])
    assert recount(cases, "Return", ["Release A", "Release B"]) == []


def test_nothing_planted_seldom_gives_a_finding_where_whole_cases_always_would():
    logs = [stays(seed, 200) for seed in range(10, 22)]
    alarms = [bool(findings(study(cases, outcome_activity="ICU"))) for cases in logs]
    assert stats.binomtest(sum(alarms), len(alarms), 0.05, "greater").pvalue > 0.05
    whole = Group(np.array([bool(times_of("ICU", it)) for it in logs[0].values()]))
    assert findings(study(logs[0], whole, min_support=10, forbidden=["ICU"]))


def random_care(chance, lengths):
    return [["abcdefgh"[it] for it in chance.integers(8, size=length)] for length in lengths]


def whole_cases(names, members):
    cases = {
        f"{at:04}": [Event(it, hour * HOUR) for hour, it in enumerate(own)] for at, own in enumerate(names)
    }
    return study(cases, Group(members))


def test_a_group_that_is_only_longer_has_no_finding_and_a_planted_order_shows():
    chance, alarms = np.random.default_rng(0), 0
    lengths = chance.integers(3, 30, 500)
    names = random_care(chance, lengths)
    for _ in range(10):
        members = chance.random(500) < (lengths / 30) ** 3
        found = whole_cases(names, members)
        assert found.table()["p"].min() < 1e-9
        alarms += bool(findings(found))
    assert alarms <= 2
    planted = [
        [own[0], *("xy" if chance.random() < 0.2 + 0.4 * is_member else "yx"), *own[1:]]
        for own, is_member in zip(names, members, strict=True)
    ]
    assert findings(whole_cases(planted, members)) == ["x > y"]


def test_the_odds_ratio_of_whole_cases_is_pooled_over_their_lengths():
    chance = np.random.default_rng(1)
    lengths = chance.choice([4, 9, 20], 450)
    names, members = random_care(chance, lengths), chance.random(450) < lengths / 25
    row = whole_cases(names, members).table().row(0, named=True)
    has = np.array([bool(re.search(row["pattern"].replace(" > ", ".*"), "".join(it))) for it in names])
    assert (row["in_group"], row["in_rest"]) == ((has & members).sum(), (has & ~members).sum())
    sets = [lengths == it for it in (4, 9, 20)]
    above, below = (
        sum((it & members & own).sum() * (it & ~members & ~own).sum() / it.sum() for it in sets)
        for own in (has, ~has)
    )
    assert row["adjusted_odds_ratio"] == pytest.approx(above / below)


@pytest.mark.parametrize("extra", ["x", "xxx", "xyz"])
def test_steps_that_alone_make_the_group_longer_are_still_found(extra):
    chance = np.random.default_rng(2)
    members = chance.random(300) < 0.3
    names = [["a", *extra * int(chance.random() < 0.05 + 0.8 * it), "b"] for it in members]
    assert findings(whole_cases(names, members)) == ["x"]


def test_cases_that_are_longer_than_all_others_support_no_finding():
    lengths = np.arange(200) % 4 * 3 + np.repeat([60, 4], [30, 170])
    found = whole_cases(random_care(np.random.default_rng(3), lengths), lengths >= 60)
    assert len(found.order) and not findings(found)
    assert "For 30 cases of the group, no other case has a similar number" in found.result.notes[1]


def test_rules_and_the_bundle_see_only_what_came_before(tmp_path, monkeypatch):
    monkeypatch.setattr("mining.engines.patterns.event_log_input._FACTS_A_PART", 50)
    cases, given = (
        stays(2, 60, by_lactate=0.8),
        {"outcome_activity": "ICU", "min_support": 3, "growth": 1, "max_length": 2},
    )
    found = study(cases, **given)
    result = found.result
    assert any(" or more" in it for it in found.table()["pattern"])
    files = bundle_files(result.mining_input, result.rules, result.sequences)
    assert patterns_from_bundle(files, tmp_path) == patterns_as_terms(result)
    own = study(cases, **given, rules="seq(P,T,A) :- activity(P,T,A).").table()
    assert own.equals(study(cases, **given, steps="activities").table()) and "ICU" not in own["pattern"]


@pytest.mark.parametrize(
    ("criterion", "minutes"),
    [
        ({"kind": "event", "activities": ["c", "b"]}, 10),
        ({"kind": "event", "activities": ["b"], "result": {"minimum": 4}}, 20),
        ({"kind": "count", "activities": ["b"], "minimum": 3}, 25),
        ({"kind": "between", "after": {"activities": ["b"]}, "then": {"activities": ["c"]}, "over": 0.1}, 10),
        ({"kind": "any", "criteria": [{"kind": "event", "activities": [it]} for it in "cz"]}, 30),
        ({"kind": "stay", "minimum": 0.01}, None),
    ],
)
def test_the_defining_event_of_criteria(criterion, minutes):
    first = [("a", 0, ""), ("b", 10, "1"), ("b", 20, "5"), ("b", 25, "6"), ("c", 30, "")]
    log = EventLog.of(
        {"1": [Event(name, DAY + at * MINUTE, None, it) for name, at, it in first], "2": [Event("a", 0)]}
    )
    group = Group.meeting(Definition.checked({"criteria": [criterion]}).criteria, LogCases(log, "UTC"))
    assert group.members.tolist() == [True, False]
    assert group.onsets is None if minutes is None else group.onsets[0] == DAY + minutes * MINUTE


def test_nothing_of_the_defining_events_own_day_counts_if_either_is_a_date():
    for seed in range(20):
        cases = test_dates.random_cases(seed)
        try:
            mined = EventLogInput(test_dates.log_of(cases), LogQuery(task="emerging", outcome_activity="z"))
        except Refusal:
            continue
        _, patient, _, _ = mined.events()
        for number in np.flatnonzero(mined.in_group):
            events = cases[mined.patients[number]]
            outcomes = [time for name, time in events if name == "z"]
            before = [it for it in events if all(test_dates.hours(it[1], time) > 0 for time in outcomes)]
            assert (patient == number).sum() == len(before), seed


def test_reference_ranges_own_limits_bounds_and_units():
    results = ["<5 mg/L", "<20 mg/L", ">90 mg/L", "12 mg/L", "1 mg/L", "30 mg/dL", "clotted", "clotted"]
    cases = {str(at): [Event("CRP", 0, None, it)] for at, it in enumerate(results)}
    ranges = ActivitySettings.checked({"ranges": {"CRP": {"low": 2, "high": 10}}})

    def supports(**given):
        return dict(study(cases, None, ranges, task="frequent", min_support=1, **given).table()[:, :2].rows())

    assert supports() == {"CRP": 8}
    assert supports(steps="results") == {
        "CRP": 8, "CRP above 10 mg/L (high)": 2, "CRP under 2 mg/L (low)": 1, "CRP: clotted": 2
    }  # fmt: skip
    assert supports(result_limits="crp ≥ 12, CRP<13") == {
        "CRP": 8,
        "CRP of 12 mg/L or more": 2,
        "CRP under 13 mg/L": 3,
    }
    with pytest.raises(Refusal, match="is not a limit"):
        supports(result_limits="CRP >= 2,5")


def test_frequent_findings_are_the_planted_orders_and_not_their_bystanders():
    random, cases = Random(0), {}
    for number in range(300):
        names = random.sample("klmnopqrst", 8)
        for planted in ("abc", "xy"):
            if random.random() < 0.7:
                for place, name in zip(
                    sorted(random.sample(range(len(names) + len(planted)), len(planted))),
                    planted,
                    strict=True,
                ):
                    names.insert(place, name)
        cases[str(number)] = [Event(name, at * HOUR) for at, name in enumerate(names)]
    found = study(cases, task="frequent")
    assert findings(found)[:2] == ["a > b > c", "x > y"] and len(found.order) > 500
    assert set("".join(findings(found))) == set("abcxy >")
    assert dict(found.table()["pattern", "explained_by"].rows())["a > k > c"] == "a > b > c"


def test_a_usual_sequence_orders_two_steps_within_the_stay():
    def usual(*steps):
        case = [Event(name, place * HOUR) for place, name in enumerate(("Admitted", *steps, "Discharged"))]
        found = study({str(number): case for number in range(80)}, task="frequent")
        assert "Admitted > Discharged" in found.table()["pattern"]
        return found.table().filter(finding=1)["pattern"].to_list()

    assert usual() == usual("Scan") == usual("Scan", "Drugs: other") == []
    assert ["Scan > Surgery" in it for it in usual("Scan", "Surgery")] == [True]
