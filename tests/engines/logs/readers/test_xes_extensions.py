"""Classifiers, times and lifecycles, as the XES standard defines them."""

import pytest


def log(*events, before=""):
    """An event is its activity, its hour and further attributes."""

    def written(activity, hour, others):
        given = {"concept:name": activity, "time:timestamp": at(hour)} | others
        return "".join(f'<string key="{key}" value="{value}"/>' for key, value in given.items() if value)

    body = "".join(f"<event>{written(*event)}</event>" for event in events)
    return f'<log>{before}<trace><string key="concept:name" value="1"/>{body}</trace></log>'


def at(hour):
    return f"2023-05-17T{hour:02}:00:00Z"


@pytest.mark.parametrize(
    "key", ["StartDate", "Start", "begin", "EndDate", "completed", "start_time", "end_time"]
)
def test_no_date_of_the_logs_own_displaces_the_timestamp(events, key):
    assert events(log(("A", 8, {key: at(1)}), ("B", 9, {key: at(1)}))) == [f"1|A|{at(8)}", f"1|B|{at(9)}"]


def test_the_second_time_that_mining_tools_add_is_read(events):
    wanted = [f"1|A|{at(7)}|{at(8)}", f"1|B|{at(8)}|{at(9)}"]
    assert events(log(("A", 8, {"start_timestamp": at(7)}), ("B", 9, {"start_timestamp": at(8)}))) == wanted
    assert events(log(("A", 7, {"end_timestamp": at(8)}), ("B", 8, {"end_timestamp": at(9)}))) == wanted


@pytest.mark.parametrize("keys", ["concept:name 'care unit'", "concept:name care unit lifecycle:transition"])
def test_a_classifier_is_offered_as_the_activity(read, keys):
    consults = [("Consult", 8, {"care unit": "Heart"}), ("Consult", 9, {"care unit": "Lung"})]
    text = log(*consults, before=f'<classifier name="By unit" keys="{keys}"/>')
    assert read(text).log.activity.names == ["Consult"]
    assert "“By unit” (“concept:name” + “care unit”)" in read(text).notes[0]
    assert read(text, activity="By unit").log.activity.names == ["Consult+Heart", "Consult+Lung"]


def test_the_first_classifier_names_events_that_have_no_name(read):
    classifiers = (
        '<classifier scope="trace" name="T" keys="task"/><classifier name="Result" keys="what how"/>'
    )
    found = read(log((None, 8, {"what": "Scan", "how": "CT", "task": "7"}), before=classifiers)).log
    assert (found.activity.names, found.result.names) == (["Scan+CT"], [])


@pytest.mark.parametrize("key", ["lifecycle:state", "lifecycle:transition"])
def test_the_states_of_bpaf_start_and_end_activities(events, key):
    states = {
        "A": "Open.NotRunning.Ready Open.Running Open.Running.InProgress Closed.Completed.Failed",
        "B": "Open.Running.InProgress Open.Running.Suspended Open.Running.InProgress Completed.Success",
        "C": "Open Open.NotRunning.Reserved Closed.Cancelled.Obsolete",
        "D": "Open.NotRunning Open.NotRunning.Suspended.Assigned Open.Running Closed.Cancelled.Error",
        "E": "Open.Running Closed Open.Running Closed.Completed",
    }
    rows = [
        (name, hour, {key: state}) for name in states for hour, state in enumerate(states[name].split(), 1)
    ]
    assert sorted(events(log(*rows))) == [
        f"1|{name}|{at(start)}|{at(end)}"
        for name, start, end in [("A", 2, 4), ("B", 1, 4), ("D", 3, 4), ("E", 1, 2), ("E", 3, 4)]
    ]


def test_a_date_that_few_events_have_is_not_the_time_of_a_log_with_order_alone(events):
    untimed = {"time:timestamp": ""}
    assert events(log(("B", 0, untimed | {"due": at(9)}), ("A", 0, untimed))) == ["1|B", "1|A"]
    own = (("B", 0, untimed | {"moment": at(9)}), ("A", 0, untimed | {"moment": at(8)}))
    assert events(log(*own)) == [f"1|A|{at(8)}", f"1|B|{at(9)}"]
