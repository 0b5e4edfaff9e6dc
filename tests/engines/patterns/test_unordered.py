from benchmarks.shapes import dates_only, intensive_care, many_activities
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.study import find_patterns
from tests.engines.event_logs import events_by_case


def patterns(log, **settings):
    found = find_patterns(EventLogInput(log, LogQuery.checked({"min_support": 5, **settings})))
    names = [item.text for item in found.sequences.items]
    rows = (tuple(names[item] for item in row) for row in found.patterns.rows())
    return dict(zip(rows, found.patterns.case.tolist(), strict=True))


def test_what_comes_in_any_order_is_left_out_unless_it_is_asked_for():
    log = dates_only(6000)
    found = patterns(log)
    assert {name for row in found for name in row} == {"Admission", "Operation", "Wound review", "Discharge"}
    operated = sum(log.activity[event] == "Operation" for event in range(log.event_count))
    assert found["Admission", "Operation", "Wound review"] == operated
    assert ("Admission", "Item 001") in patterns(log, required=["Item 001"])
    assert ("Item 002", "Item 001") in patterns(log, steps="activities", max_length=2)
    assert not patterns(dates_only(6000, ordered=False))


def test_a_series_makes_no_patterns():
    assert not any("Heart rate" in row for row in patterns(intensive_care(3000, lengths=(200, 300))))


def test_an_order_among_thousands_of_activities_is_kept():
    log = many_activities(8000, ordered=False)
    cases = events_by_case(log)
    for events in list(cases.values())[:60]:
        events += [Event("Biopsy", events[1].start + 1), Event("Histology", events[-2].start + 1)]
    found = patterns(EventLog.of(cases))
    assert found["Biopsy", "Histology"] == 60
    assert len(found) < 500
