from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.logs.event_log import Event
from mining.engines.monitoring.stream import EventReport, events_from, timeline_at

reports = st.builds(
    EventReport,
    st.sampled_from("AB"),
    st.integers(0, 1),
    st.sampled_from([None, 0, 2]),
    st.sampled_from(["", "x", "y"]),
    st.sampled_from(["", "r"]),
    st.sampled_from(["", "1", "2"]),
    st.integers(0, 1),
    st.integers(0, 1),
)


@settings(derandomize=True, max_examples=300)
@given(st.lists(reports, min_size=1, max_size=8), st.randoms())
def test_order_and_repeats_leave_no_trace(sent, random):
    muddled = sent + random.choices(sent, k=3)
    random.shuffle(muddled)
    assert events_from(muddled) == events_from(sent)
    assert events_from(sent)


def test_a_fuller_report_completes_an_event_and_a_revision_corrects_it():
    assert events_from([EventReport("CRP", 1), EventReport("CRP", 1, 2, "9")]) == [Event("CRP", 1, 2, "9")]
    corrected = [EventReport("CRP", 1, 2, "90", id="a"), EventReport("CRP", 0, None, "9", id="a", revision=1)]
    assert events_from(corrected) == [Event("CRP", 0, None, "9")]


def test_events_that_differ_in_result_or_id_are_both_kept():
    assert len(events_from([EventReport("CRP", 1, None, "9"), EventReport("CRP", 1, None, "10")])) == 2
    assert (
        len(
            events_from([EventReport("CRP", 1, id="a"), EventReport("CRP", 1, id="b"), EventReport("CRP", 1)])
        )
        == 2
    )


def test_a_case_is_judged_up_to_the_instant_that_closes_it():
    events = [Event("A", 0), Event("Out", 1), Event("Z", 1), Event("Back", 2)]
    assert timeline_at(events, {"Out"}, None, 10**9)[:4] == (events[:3], events[2].start, events[3:], [])
    assert timeline_at(events, {"Other"}, None, 10**9)[:4] == (events, None, [], [])
    assert timeline_at(events, {"Out"}, None, events[0].start)[:4] == (events[:1], None, [], events[1:])
