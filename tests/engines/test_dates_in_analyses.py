"""No analysis gives an event that has only a date a place within its day."""

import re
from datetime import date, time, timedelta
from itertools import pairwise, permutations, product
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from careweb.errors import Refusal
from mining.engines.anomaly.context import scoring
from mining.engines.anomaly.detection import detect
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.criteria.base import parse_criterion
from mining.engines.criteria.cases import LogCases
from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.engines.monitoring.assessment import Assessor
from mining.engines.monitoring.stream import EventReport, events_from, timeline_at
from mining.engines.monitoring.tracking import Tracker
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.conformance.deviations import deviations
from mining.engines.pathways.conformance.usage import Usage
from mining.engines.pathways.discovery.inference import infer
from mining.engines.pathways.drawing.heat import picture
from mining.engines.pathways.model import TimeLimit
from mining.engines.time_units import DAY, HOUR, SECOND
from tests.engines.dated_stays import STEPS, ZONE, at_other_hours, day_of, is_date, log_of, stays
from tests.engines.pathways.reference import cheapest, pathway_of

DATE = Precision.DATE_START.value
CHAIN = "; ".join(map(" > ".join, pairwise(["start", *STEPS, "end"])))
UNDER_A_DAY = re.compile(r"\d (s|min|h)\b")


@pytest.fixture(scope="module")
def rows():
    return stays(300, 1)


@pytest.fixture(scope="module")
def log(rows, tmp_path_factory):
    return log_of(rows, tmp_path_factory.mktemp("dates"))


def times_of(rows, activity):
    return [row.start for row in rows if row.activity == activity]


def meeting(log, **criterion):
    return parse_criterion(criterion).evaluate(LogCases(log, ZONE)).tolist()


def between(after, then, **more):
    return {"kind": "between", "after": {"activities": [after]}, "then": {"activities": [then]}, **more}


def possible_hours(first, second):
    """The least and the most hours from one to the other, going by whole days where either is a date."""
    if not (is_date(first) or is_date(second)):
        return ((second.timestamp() - first.timestamp()) / 3600,) * 2
    days = (day_of(second) - day_of(first)).days
    return 24 * days - 23.999, 24 * days + 23.999


@pytest.mark.parametrize("hours", [1, 24, 30])
def test_a_time_between_events_matches_only_where_it_is_certain(rows, log, hours):
    waits = list(map(possible_hours, times_of(rows, "Admission"), times_of(rows, "Surgery")))
    within, over = (between("Admission", "Surgery", **{bound: hours}) for bound in ("within", "over"))
    assert meeting(log, **within) == [most <= hours for _, most in waits]
    assert meeting(log, **over) == [least > hours for least, _ in waits]
    if undecided := sum(least <= hours < most for least, most in waits):
        assert (
            f"In {undecided} cases this cannot be told"
            in parse_criterion(within).notes(LogCases(log, ZONE))[0]
        )
    limited = pathway_of(CHAIN, limits=(TimeLimit("Admission", "Surgery", hours * HOUR),))
    assert sorted(deviations(align(limited, log))) == [case for case, it in enumerate(waits) if it[0] > hours]


def test_whole_days_are_calendar_days_and_a_date_is_not_before_or_after_a_time_of_its_day(rows, log):
    pairs = list(zip(times_of(rows, "Admission"), times_of(rows, "Surgery"), strict=True))
    same_day = [is_date(surgery) and surgery == admission.date() for admission, surgery in pairs]
    assert sum(same_day) > 20
    assert not any(meeting(log, **between("Surgery", "Admission")))
    assert meeting(log, **between("Admission", "Surgery")) == [not it for it in same_day]
    assert meeting(log, **between("Admission", "Surgery", within=1, unit="days")) == [
        (b - a.date()).days <= 1 if is_date(b) else b.timestamp() - a.timestamp() <= 86_400 for a, b in pairs
    ]
    steps = parse_criterion(between("Admission", "Surgery", within=0, unit="days")).steps
    assert np.logical_and(*(step.evaluate(LogCases(log, ZONE)) for step in steps)).tolist() == same_day
    assert not any(meeting(log, kind="starts_with", activities=["Surgery"]))
    assert all(meeting(log, kind="ends_with", activities=["Discharge"]))


def test_a_date_has_a_weekday_and_no_hour(rows, log):
    surgeries, asked = times_of(rows, "Surgery"), {"kind": "event", "activities": ["Surgery"]}
    assert meeting(log, **asked, hours={"weekdays": ["sunday"]}) == [it.weekday() == 6 for it in surgeries]
    assert meeting(log, **asked, hours={"from_time": "00:00", "to_time": "13:00"}) == [
        not is_date(it) and it.astimezone(ZoneInfo(ZONE)).time() < time(13) for it in surgeries
    ]


def test_the_pathway_is_the_one_that_the_patients_took(rows, log):
    pathway = infer(log)
    assert sorted(map(pathway.name, pathway.steps)) == sorted(STEPS) and len(pathway.transitions) == 6
    assert align(pathway, log).fits.all() and align(pathway_of(CHAIN), log).fits.all()


def test_waits_on_a_pathway_are_exact_or_whole_days(tmp_path):
    for share in (0.2, 1):
        rows = stays(60, 2, {"Surgery": share})
        pairs = zip(times_of(rows, "Admission"), times_of(rows, "Surgery"), strict=True)
        expected = [
            (b - a.date()).days * DAY if is_date(b) else (b.timestamp() - a.timestamp()) * SECOND
            for a, b in pairs
            if is_date(b) == (share == 1)
        ]
        log = log_of(rows, tmp_path)
        pathway = infer(log)
        surgery = next(step for step in pathway.steps if pathway.name(step) == "Surgery")
        assert Usage(align(pathway, log)).at_step(surgery).waits.values.tolist() == expected
        assert pathway.nodes[surgery].wait == sorted(expected)[len(expected) // 2]


@pytest.mark.parametrize(
    "drawn",
    [
        "start > a; a > b; b > c; c > d; d > end",
        "start > a; a > b; b > a; b > c; c > end",
        "start > a; a > b c; b > d; d c > a2; a2 > end",
    ],
)
def test_an_alignment_costs_what_the_best_hours_for_its_dates_would(drawn):
    pathway, random = pathway_of(drawn), Random(3)
    for _ in range(40):
        timed = [Event(random.choice("abcd"), random.choice([4, 8, 12, 30]) * HOUR) for _ in range(3)]
        dated = [Event(random.choice("abcd"), random.choice([0, 0, DAY]), precision=DATE) for _ in range(2)]
        costs = (
            cheapest(
                pathway,
                [
                    *timed,
                    *(Event(it.activity, it.start + at * HOUR) for it, at in zip(dated, hours, strict=True)),
                ],
            )
            for hours in product([4, 6, 8, 12], repeat=2)
            if all(it.start == 0 or at == 6 for it, at in zip(dated, hours, strict=True))
        )
        aligned = align(pathway, place_dates(EventLog.of({"": timed + dated})))
        assert (aligned.cost[0], aligned.optimal[0]) == (min(costs), True), timed + dated


@pytest.mark.parametrize("method", ["context", "paper"])
def test_a_date_makes_no_case_unusual_and_gives_no_reason_in_hours(tmp_path, method):
    rows = stays(300, 4, {"Surgery": 0.1, "Discharge": 0.1})
    late = {f"c{case}" for case in range(3)}  # Their surgery is dated days after their discharge.
    rows = [
        row._replace(start=day_of(row.start) + timedelta(9))
        if row.case in late and row.activity == "Surgery"
        else row
        for row in rows
    ]
    log, parameters = log_of(rows, tmp_path), AnomalyParameters(method=method, cases=30)
    found = detect(log, parameters)
    dated = {row.case for row in rows if is_date(row.start)}
    flagged = {log.case_ids[case] for case in np.flatnonzero(found.flagged)}
    assert late <= flagged and len(flagged & dated - late) <= 10  # By chance there would be 5.
    for row in (row for row in rows if is_date(row.start)):
        for reason in found.reasons[log.case_ids.index(row.case)].split(" | "):
            fact = reason.split(";")[0] if method == "context" else reason.rpartition("; ")[2]
            assert not (row.activity in fact and UNDER_A_DAY.search(fact)), reason
            assert row.case in late or not re.search(f"{row.activity} (straight )?(before|after)", fact), (
                reason
            )
    again = detect(at_other_hours(log, 1), parameters)
    assert again.score.tolist() == found.score.tolist() and again.reasons == found.reasons


def test_reasons_point_at_the_events_as_the_case_lists_them(log):
    scored = scoring.fit(log.take(range(120)))
    named = [
        (case, it)
        for case, reasons in enumerate(scored.reasons(range(120)))
        for it in reasons
        if it.kind != "missing"
    ]
    assert named and all(log.events(case)[it.events[0]].activity == it.activity for case, it in named)


@pytest.mark.parametrize(
    ("admission", "surgery", "now", "alerts"),
    [
        (9, date(1970, 1, 1), 60, []),
        (9, date(1970, 1, 2), 60, ["Missed: given on a later day"]),
        (date(1970, 1, 1), 20, 60, []),
        (date(1970, 1, 1), None, 24, []),
        (date(1970, 1, 1), None, 26, [""]),
    ],
)
def test_a_monitor_gives_a_date_the_benefit_of_the_doubt(admission, surgery, now, alerts):
    pathway = pathway_of(CHAIN, limits=(TimeLimit("Admission", "Surgery", HOUR),))
    reports = [
        EventReport(name, (at.day - 1) * DAY, precision=DATE)
        if isinstance(at, date)
        else EventReport(name, at * HOUR)
        for name, at in [("Arrival", 8), ("Admission", admission), ("Surgery", surgery)]
        if at is not None
    ]
    timeline = timeline_at(events_from(reports), (), None, now * HOUR)
    (found,) = Assessor(None, Tracker(pathway), {}).assess([timeline], now * HOUR)
    assert [cause.outcome for cause in found.causes + found.ended] == alerts and not found.tolerated


def test_a_log_with_order_alone_speaks_of_no_time():
    orders = [STEPS] * 60 + list(permutations(STEPS))[5:40:9] + [STEPS[:2] + STEPS[3:]]
    log = EventLog.of(
        {
            str(case): [
                Event(name, place * SECOND, precision=Precision.NO_TIME) for place, name in enumerate(order)
            ]
            for case, order in enumerate(orders)
        }
    )
    for method in ("context", "paper"):
        found = detect(log, AnomalyParameters(method=method, cases=5))
        assert found.flagged[60:].all() and not UNDER_A_DAY.search(" ".join(found.reasons))
    pathway = infer(log)
    assert not any(node.wait for node in pathway.nodes)
    assert not UNDER_A_DAY.search(picture(pathway, log, "wait") + picture(pathway, log, "duration"))
    assert meeting(log, **between("Ward", "Surgery")) == [
        "Surgery" in order and order.index("Ward") < order.index("Surgery") for order in orders
    ]
    for asked in (between("Ward", "Surgery", within=1), {"kind": "stay", "maximum": 1}):
        with pytest.raises(Refusal, match="only the order"):
            meeting(log, **asked)


def test_a_detector_judges_each_unit_among_its_own():
    random = Random(5)
    results = [
        f"{random.gauss(130, 8):.0f} g/L" if case % 4 == 0 else f"{random.gauss(13, 0.8):.1f} g/dL"
        for case in range(200)
    ]
    results[:3] = "13 g/L", "130 g/dL", ">25 g/dL"
    log = EventLog.of({str(case): [Event("Hb", 0, None, result)] for case, result in enumerate(results)})
    found = detect(log, AnomalyParameters(cases=3))
    assert np.flatnonzero(found.flagged).tolist() == [0, 1, 2]
    assert re.fullmatch(r"Hb was 13 g/L\. Of 50 results, \d+ were above \d+ g/L\.", found.reasons[0])
