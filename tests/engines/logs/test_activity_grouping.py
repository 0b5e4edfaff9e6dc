import random
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from careweb.errors import Refusal
from mining.engines.logs.activities.abnormal import abnormal
from mining.engines.logs.activities.grouping import MEMBERS, grouped, with_stays
from mining.engines.logs.activities.placing import with_new_placed
from mining.engines.logs.activities.proposal import propose
from mining.engines.logs.activities.ranges import propose_ranges
from mining.engines.logs.activities.settings import REPEATS, ActivitySettings, Group, ReferenceRange
from mining.engines.logs.activities.tables import read_settings
from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision, TextColumn
from mining.engines.logs.summary import stays
from mining.engines.time_units import DAY, HOUR, MINUTE
from tests.engines.wards import ORIGIN, Row, billed_rows, emergency_rows, log_of

ZONE = "America/New_York"


def settings_of(*groups, **others):
    return ActivitySettings.checked({"groups": groups, **others})


def collapsed(events, repeats):
    """Collapse one case's a and b into G, an event at a time."""

    def day(time):
        return datetime.fromtimestamp(time / 1e6, ZoneInfo(ZONE)).toordinal()

    def joins(heap, now):
        last = heap[-1].start
        return {
            "kept": False,
            "instant": last == now,
            "minutes": now - last <= 15 * MINUTE,
            "day": day(last) == day(now),
            "days": day(now) - max(day(it.end or it.start) for it in heap) <= 1,
            "run": not any(last < it.start < now for it in events),
            "case": True,
        }[repeats]

    heaps = []
    for event in (it for it in events if it.activity in "ab"):
        if not (heaps and joins(heaps[-1], event.start)):
            heaps.append([])
        heaps[-1].append(event)
    steps = [it for it in events if it.activity not in "ab"]
    for heap in heaps:
        start = heap[0].start
        own = [it for it in heap if repeats != "case" or it.start == start]
        ends = [it.end or (it.start if repeats in ("days", "run") and it.start > start else 0) for it in own]
        result = next((it.result for it in own if it.activity == "b" and it.result), "")
        steps.append(Event("G", start, max(ends) or None, result))
    return sorted(steps, key=lambda it: (it.start, it.activity, it.end or 0, it.result))


@pytest.mark.parametrize("repeats", REPEATS)
def test_repeats_collapse_as_a_recount_does(repeats):
    chance, cases = random.Random(repeats), {}
    for case in range(60):
        now, cases[str(case)] = ORIGIN, []
        for _ in range(chance.randrange(1, 14)):
            now += chance.choice([0, 0, 10 * MINUTE, 7 * HOUR, DAY, 3 * DAY])
            end = chance.choice([None, now + chance.randrange(1, 30) * HOUR])
            cases[str(case)].append(Event(chance.choice("aabbc"), now, end, chance.choice(["", "1", "2"])))
    log = replace(EventLog.of(cases), timezone=ZONE)
    steps = grouped(
        log, settings_of(Group(name="G", activities=("a", "b"), repeats=repeats, result_from=("b",)))
    )
    for case in range(log.case_count):
        assert steps.events(case) == collapsed(log.events(case), repeats)
    assert stays(steps).tolist() == stays(log).tolist()


def test_days_in_a_row_stay_dates():
    log = log_of([Row("1", "Ward", ORIGIN + day * DAY) for day in (0, 1, 2, 9)], dates=True)
    steps = grouped(log, settings_of(repeats="days"))
    assert (steps.finish - steps.start).tolist() == [2 * DAY, 0]
    assert (steps.date_starts.tolist(), steps.date_ends.tolist()) == ([True, True], [True, False])


@pytest.mark.parametrize(("repeats", "left"), [("instant", 3), ("minutes", 3), ("day", 2)])
def test_a_date_is_not_at_the_time_of_an_event_of_its_day(repeats, left):
    date, late = Precision.DATE_START.value, ORIGIN + DAY - MINUTE
    events = [Event("K", late), *(Event("K", ORIGIN + day * DAY, precision=date) for day in (0, 0, 1))]
    assert grouped(place_dates(EventLog.of({"1": events})), settings_of(repeats=repeats)).event_count == left


@pytest.mark.parametrize("repeats", ["minutes", "day", "days"])
def test_with_order_alone_only_neighbours_collapse(repeats):
    events = [
        Event(name, place * 10**6, precision=Precision.NO_TIME.value) for place, name in enumerate("aaba")
    ]
    steps = grouped(EventLog.of({"1": events}), settings_of(repeats=repeats))
    assert [it.activity for it in steps.events(0)] == list("aba")


def test_days_in_a_row_stop_with_the_stay():
    events = [
        Event("Drug", 0, 9 * DAY),
        Event("Drug", 3 * DAY),
        Event("Home", 4 * DAY),
        Event("Drug", 5 * DAY),
    ]
    settings = settings_of(repeats="days", stay_ends=["Home"])
    steps = grouped(with_stays(EventLog.of({"1": events}), settings), settings)
    assert steps.events(0) == [Event("Drug", 0, 4 * DAY), *events[2:]]


def test_a_later_files_dates_and_long_texts_do_not_name_groups():
    values = ["Ward", "Day unit", "Seen 03/04/2024", "Moved at the wish of the family, who live far away"]
    log = log_of([Row(str(case), it[0], 0, "", it) for case in range(5) for it in values], "unit")
    settings = settings_of(Group(name="Ward", values=("Ward",)), column="unit")
    assert [it.name for it in with_new_placed(settings, log, "WDSM").groups] == values[:2]


def test_a_listed_activity_comes_before_a_key_step_a_prefix_and_a_value():
    named = [("x: listed", "v"), ("x: key", "v"), ("x: other", "v"), ("y", "v"), ("y", "rare"), ("y", "")]
    log = log_of([Row("1", name, place, "", value) for place, (name, value) in enumerate(named)], "unit")
    groups = [
        Group(name="Listed", activities=("x: listed",)),
        Group(name="X", prefix="x: "),
        Group(name="V", values=("v",)),
        Group(name="Other", other_values=True),
    ]
    steps = grouped(log, settings_of(*groups, column="unit", key_steps=["x: key", "x: listed"]))
    assert [it.activity for it in steps.events(0)] == ["Listed", "x: key", "X", "V", "Other", "y"]


def test_a_group_can_end_a_stay():
    log = log_of([Row("1", name, day * DAY) for day, name in enumerate(["In", "Home", "Hospice", "Back"])])
    settings = settings_of(Group(name="Out", activities=("Hospice", "Home")), stay_ends=["Out"])
    assert stays(grouped(with_stays(log, settings), settings)).tolist() == [DAY]


def test_a_bundle_lists_its_members_with_their_results():
    log = log_of(
        [Row("1", "K", 0, "6.1"), Row("1", "Na", 0, "140"), Row("1", "Smear", 0), Row("1", "Home", 1, "ok")]
    )
    panel = Group(name="Panel", activities=("K", "Na", "Smear"), repeats="instant")
    steps = grouped(log, settings_of(panel, ranges={"K": {"high": 5}}), with_members=True)
    assert [steps.event_attributes[MEMBERS][it] for it in (0, 1)] == ["K: 6.1 (high); Na: 140; Smear", ""]
    assert [it.result for it in steps.events(0)] == ["", "ok"]


def test_a_range_is_proposed_for_the_commonest_unit_and_marks_no_other():
    results = ["80 µmol/L"] * 10 + ["150 umol/l"] + ["0.9 mg/dL"] * 6
    log = EventLog.of({str(at): [Event("Creatinine", at, result=it)] for at, it in enumerate(results)})
    stated = TextColumn.of(["60-110"] * 11 + ["0.7-1.2"] * 6)
    ranges, _ = propose_ranges(replace(log, event_attributes={"normal range": stated}))
    assert (ranges["Creatinine"].low, ranges["Creatinine"].high) == (60, 110)
    assert abnormal(log.activity, log.result, ranges) == [""] * 10 + ["high"] + [""] * 6


def test_only_a_result_that_is_surely_outside_its_range_is_abnormal():
    marks = {
        "1.9": "low",
        "2": "",
        "10": "",
        "10.1 mg/L": "high",
        "<5": "",
        "<2": "low",
        ">10": "high",
        "lost": "",
        "": "",
    }
    activity, ranges = (
        TextColumn.of(["CRP"] * len(marks) + ["Other"]),
        {"CRP": ReferenceRange(low=2, high=10)},
    )
    assert abnormal(activity, TextColumn.of([*marks, "99"]), ranges) == [*marks.values(), ""]


def test_a_later_files_activities_and_values_are_placed_by_the_same_rules():
    rows = billed_rows(60)
    later = [Row(f"B{it}", "new scan", ORIGIN, "", "Imaging") for it in range(2)]
    later += [Row(f"B{it}", "drip", ORIGIN, "", "Day unit") for it in range(5)]
    later += [Row("B0", "visit", ORIGIN, "", "Home of Mrs X")]
    before, after = (log_of(it, "department", dates=True) for it in (rows, rows + later))

    def steps_of_new(settings):
        settings = with_new_placed(settings, after, before.activity.names)
        return grouped(log_of(later, "department", dates=True), settings).activity.names

    assert steps_of_new(propose(before)) == ["Day unit", "Imaging", "Other"]
    hidden = propose(before, hidden=["department"])
    (imaging,) = (it.name for it in hidden.groups if "item 200" in it.activities)
    assert steps_of_new(hidden) == sorted(["drip", imaging, "visit"])


def test_a_new_test_joins_its_panel():
    rows = emergency_rows(60)
    later = [it._replace(activity="Chloride") for it in rows if it.activity == "Urea"][:9]
    before = log_of(rows)
    settings = with_new_placed(
        propose(before), log_of([*rows, *later, Row("E1", "Scan", 0)]), before.activity.names
    )
    assert set(settings.groups[0].activities) - set(before.activity.names) == {"Chloride"}


def test_settings_follow_merged_spellings_and_renamed_groups():
    settings = settings_of(
        Group(name="Scans", activities=("ct", "MRI"), result_from=("ct",)),
        Group(name="X-rays", activities=("Chest",)),
        stay_ends=["home"],
        key_steps=["X-rays"],
        ranges={"ct": {"low": 1}},
    )
    assert settings.following({"ct": "CT", "home": "Home"}).with_groups_renamed(
        {"X-rays": "Scans"}
    ) == settings_of(
        Group(name="Scans", activities=("MRI", "CT", "Chest"), result_from=("CT",)),
        stay_ends=["Home"],
        key_steps=["Scans"],
        ranges={"CT": {"low": 1}},
    )


def test_settings_are_read_from_a_document_or_a_table(tmp_path):
    path, settings = tmp_path / "file", propose(log_of(emergency_rows(60)))
    path.write_text(settings.as_text())
    assert read_settings(path, ActivitySettings()) == settings
    path.write_text("Note;Group;Activity\nx;Beds;Ward\nx;Beds;ICU\nx;;Triage\n")
    assert read_settings(path, settings) == settings.changed(
        groups=[*settings.groups, Group(name="Beds", activities=("Ward", "ICU"))]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("activity,group\na,A\na,B\n", "“a” is given a second group in row 3"),
        ("activity\na\n", "two columns"),
        (
            '{"groups": [{"name": "A", "activities": ["a"]}, {"name": "B", "activities": ["a"]}]}',
            "in two groups",
        ),
        ('{"ranges": {"K": {"low": 5, "high": 3}}}', "“ranges.K”: The lower limit is above"),
        ('{"groups": [{"name": "A", "values": ["v"]}]}', "which column"),
        ('{"stay_end": []}', "“stay_end”"),
        ("{", "not valid"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(tmp_path, text, message):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(Refusal, match=message):
        read_settings(path, ActivitySettings())
