from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.appending import append
from mining.engines.logs.event_log import STILL_OPEN, Event, EventLog, TextColumn
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.writing import log_table
from tests.engines.event_logs import events_by_case

ROWS = st.lists(
    st.tuples(
        st.sampled_from("pqr"),
        st.sampled_from("AB"),
        st.integers(0, 5),
        st.integers(0, 3),
        st.sampled_from(["", "1", "2"]),
    ),
    min_size=1,
    max_size=25,
)


def log_of(rows):
    cases = {}
    for case, event in rows:
        cases.setdefault(case, []).append(event)
    return EventLog.of(cases)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ROWS, st.integers(0, 5), st.integers(0, 3), st.booleans())
def test_overlapping_exports_add_up_to_the_whole(rows, cut, overlap, backwards):
    """The first export is taken at `cut`, when later ends and results are not known yet."""
    whole = [(case, Event(name, start, start + took, result)) for case, name, start, took, result in rows]
    first = [
        (case, event if event.end <= cut else event._replace(end=None, result=""))
        for case, event in whole
        if event.start <= cut
    ]
    since = min([cut - overlap, *(event.start for _, event in whole if event.end > cut)])
    second = [(case, event) for case, event in whole if event.start >= since]
    if first and second:
        files = [log_of(first), log_of(second)]
        log, changes = append(*files[:: -1 if backwards else 1])
        assert events_by_case(log) == events_by_case(log_of(whole))
        assert changes.added == len(whole) - len(second if backwards else first)
        assert changes.corrected == 0
        again, changes = append(log, files[0])
        assert (events_by_case(again), changes.known) == (events_by_case(log), len(first))


def test_repeats_at_one_instant_are_kept_and_not_doubled():
    dose = Event("Dose", 5)
    log, changes = append(EventLog.of({"p": [dose] * 2}), EventLog.of({"p": [dose] * 3, "q": [dose]}))
    assert Counter(log.case_of_event.tolist()) == {0: 3, 1: 1}
    assert (changes.added, changes.known, changes.new_cases, changes.continued_cases) == (2, 2, 1, 1)


@pytest.mark.parametrize("repeated", [[], [Event("Admit", 0)], [Event("Dose", 7)]])
@pytest.mark.parametrize("change", [{"result": "9"}, {"end": 90}, {"resource": "B"}])
def test_another_value_is_a_correction_wherever_the_overlap_begins(repeated, change):
    admit, lab, dose = Event("Admit", 0), Event("Lab", 5, 6, "pending", "A"), Event("Dose", 7)
    later = EventLog.of({"p": [*repeated, lab._replace(**change)]})
    log, changes = append(EventLog.of({"p": [admit, lab, dose]}), later)
    assert (log.events(0), changes.corrected) == ([admit, lab._replace(**change), dose], 1)


def test_an_export_that_was_cut_between_events_of_one_instant_loses_none():
    labs = [Event("Lab", 5, result=result) for result in "123"]
    for cut in (1, 2):
        assert append(EventLog.of({"p": labs[:cut]}), EventLog.of({"p": labs[cut:]}))[0].events(0) == labs


def read_rows(tmp_path, *rows):
    (tmp_path / "log.csv").write_text("\n".join(rows))
    return read_log(tmp_path / "log.csv", event_attributes=True).log


@pytest.mark.parametrize("heading", ["Bed", "BED", "case:Bed"])
def test_a_case_attribute_stays_one_when_a_later_patient_is_transferred(tmp_path, heading):
    old = read_rows(tmp_path, "case,activity,time,Bed", "1,A,2024-01-01 09:00,ICU")
    rows = ["1,B,2024-02-01 09:00,B2", "1,C,2024-02-01 10:00,B3", "2,A,2024-02-01 09:00,ICU"]
    rows += ["3,A,2024-02-01 09:00,B2", "3,B,2024-02-01 10:00,ICU"]
    log, changes = append(old, read_rows(tmp_path, f"case,activity,time,{heading}", *rows))
    assert [log.case_attributes["Bed"][case] for case in range(3)] == ["ICU", "ICU", "B2"]
    exported = log_table(log, attributes=True)[:, 5:].to_dict(as_series=False)
    assert exported == {"Bed": ["ICU", "B2", "B3", "ICU", "B2", "ICU"]}
    assert "“Bed”" in changes.in_words()[-1]


def test_an_event_attribute_stays_one_when_no_later_patient_is_transferred(tmp_path):
    header = "case,activity,time,Bed"
    old = read_rows(tmp_path, header, "1,A,2024-01-01 09:00,B2", "1,B,2024-01-01 10:00,ICU")
    log, _ = append(old, read_rows(tmp_path, header, "2,A,2024-02-01 09:00,B3"))
    assert log_table(log, attributes=True)[:, 5:].to_dict(as_series=False) == {"Bed": ["B2", "ICU", "B3"]}
    assert not log.case_attributes


def test_attributes_follow_their_cases_and_events():
    old = replace(
        EventLog.of({"p": [Event("A", 1)], "q": [Event("A", 1)]}),
        case_attributes={"sex": TextColumn.of(["f", "m"]), "outcome": TextColumn.of(["", "open"])},
        event_attributes={"dose": TextColumn.of(["1", "2"])},
    )
    new = replace(
        EventLog.of({"q": [Event("B", 0), Event("A", 1)]}),
        case_attributes={"outcome": TextColumn.of(["home"])},
        event_attributes={"ward": TextColumn.of(["x", "y"])},
    )
    log, _ = append(old, new)
    columns = {**log.case_attributes, **log.event_attributes}
    assert {
        name: list(map(column.__getitem__, range(len(column.codes)))) for name, column in columns.items()
    } == {
        "sex": ["f", "m"],
        "outcome": ["", "home"],
        "dose": ["1", "", "2"],
        "ward": ["", "x", "y"],
    }


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(("until", "since"), [(1, 1), (3, 3), (3, 1), (2, 1), (4, 3), (3, 0), (4, 1)])
def test_start_and_complete_rows_pair_across_files(tmp_path, until, since, backwards):
    steps = ["start,", "complete,7", "start,", "complete,8"]
    rows = [f"p,Scan,2024-01-01 0{hour}:00,{step}" for hour, step in enumerate(steps)]

    def read(some):
        (tmp_path / "log.csv").write_text("\n".join(["case,activity,time,lifecycle,result", *some]))
        return read_log(tmp_path / "log.csv", event_attributes=True).log

    files = [read(rows[:until]), read(rows[since:])]
    log, _ = append(*files[:: -1 if backwards else 1], stepwise=True)
    assert events_by_case(log) == events_by_case(read(rows))
    assert STILL_OPEN not in log.event_attributes
    for file in files:
        assert events_by_case(append(log, file, stepwise=True)[0]) == events_by_case(log)


def test_the_limits_hold_for_the_whole_log(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 1)
    with pytest.raises(Refusal, match="already in the log"):
        append(EventLog.of({"p": [Event("A", 1)]}), EventLog.of({"p": [Event("A", 2)]}))
