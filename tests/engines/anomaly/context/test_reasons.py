import random
from dataclasses import replace

import numpy as np
import pytest

from mining.engines.anomaly.context.encoding import EncodedLog
from mining.engines.anomaly.context.explanation import explain
from mining.engines.anomaly.context.scoring import apply, fit
from mining.engines.anomaly.context.statements import TEMPLATES, OrderStatement
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import DAY, MINUTE
from tests.engines.anomaly.context.recount import quoted_counts, recount, times, traces
from tests.engines.anomaly.context.tangled import tangled_log

WARD = surgical_log(300, 2)


def check(told, log, reference):
    """Gives the bases that it met."""
    bases, own, others = set(), traces(log), traces(reference)
    for trace, reasons in zip(own, told, strict=True):
        assert 1 <= len(reasons) == len({reason.key for reason in reasons}) <= 3
        assert [it.surprise for it in reasons] == sorted((it.surprise for it in reasons), reverse=True)
        for reason in reasons:
            assert (reason.count, reason.total) == recount(reason, trace, others), reason
            assert (reason.count, reason.total) == quoted_counts(reason.text), reason
            assert all(0 <= place < len(trace) for place in reason.events)
            bases.add(reason.basis)
    return bases


def test_every_reason_is_true_of_the_data(monkeypatch):
    bases = set()
    for log in (tangled_log(1), plant(surgical_log(120, 3), 0.5, 1).log):
        scored = fit(log)
        bases |= check(scored.reasons(range(log.case_count)), log, log)
        with monkeypatch.context() as patch:  # So that statements which seldom win are checked too.
            draw = random.Random(0)
            patch.setattr(OrderStatement, "strength", property(lambda it, draw=draw: 99 * draw.random()))
            bases |= check(scored.reasons(range(log.case_count)), log, log)
    assert bases == {*TEMPLATES, "wait", "apart", "elapsed", "duration", "number", "result", "resource"}


@pytest.mark.parametrize("ongoing", [False, True])
def test_reasons_for_new_cases_count_the_training_log(ongoing):
    train, new = tangled_log(3), tangled_log(4)
    model = fit(train).model
    check(
        explain(model, new, model.scorer.evaluate(EncodedLog.of(new, model.names)), ongoing=ongoing),
        new,
        train,
    )


def test_planted_anomalies_are_found_and_the_first_reason_points_at_them():
    planted = plant(WARD, 0.1, seed=4)
    scored = fit(planted.log)
    caught = [it for it in planted.plants if scored.score[it.case] >= np.sort(scored.score)[-30]]
    first = [reasons[0] for reasons in scored.reasons([it.case for it in caught])]
    assert len(caught) >= 24
    assert (
        np.mean([bool(set(it.events) & set(reason.events)) for it, reason in zip(caught, first, strict=True)])
        >= 0.8
    )


@pytest.fixture(scope="module")
def model():
    return fit(WARD).model


def moved(event, by):
    return event._replace(start=event.start + by, end=event.end and event.end + by)


def without(name):
    return lambda events: [event for event in events if event.activity != name]


def changed(name, **values):
    return lambda events: [event._replace(**values) if event.activity == name else event for event in events]


def delayed(events):
    called = times(events, "Antibiotic prophylaxis")[0]
    return [moved(event, 14 * DAY * (event.start >= called)) for event in events]


def consent_after_surgery(events):
    return changed("Consent", start=times(events, "Ward round")[0] + MINUTE)(events)


def operated_twice(events):
    return [*events, *(moved(event, DAY) for event in events if event.activity == "Surgery")]


@pytest.mark.parametrize(
    ("edit", "kind", "title"),
    [
        (without("Consent"), "missing", "No Consent"),
        (delayed, "late", "Antibiotic prophylaxis late"),
        (consent_after_surgery, "order", "before Consent"),
        (operated_twice, "repeated", "Surgery repeated"),
        (changed("CRP", result="9000"), "result", "CRP unusually high"),
        (changed("Surgery", resource="Kitchen"), "resource", "Surgery by an unusual resource"),
        (
            lambda events: [*events, Event("Fall {a}", events[9].start + 1)],
            "unexpected",
            "Fall {a}, which is rare",
        ),
    ],
)
def test_one_problem_in_many_cases_has_one_name(model, edit, kind, title):
    new = EventLog.of({str(case): edit(events) for case, events in enumerate(traces(surgical_log(20, 9)))})
    scored = apply(model, new)
    assert np.mean(scored.score > np.quantile(model.scores, 0.95)) >= 0.9
    first = [reasons[0] for reasons in scored.reasons(range(20))]
    assert np.mean([reason.kind == kind and reason.title.endswith(title) for reason in first]) >= 0.8


def test_an_order_is_counted_as_it_is_worded(monkeypatch):
    """Every patient has a test after a culture, but only one after their last."""
    monkeypatch.setattr(
        OrderStatement, "strength", property(lambda it: 99 * (it.basis == "last_after") - it.quoted)
    )
    usual = ["Arrival", "Culture", "Test", "Culture", "Discharge"]
    cases = [usual] * 60 + [["Arrival", "Culture", "Test", "Discharge"]]
    log = EventLog.of(
        {str(n): [Event(it, at * DAY) for at, it in enumerate(one)] for n, one in enumerate(cases)}
    )
    ((reason, *_),) = fit(log).reasons([60])
    assert (
        reason.text == "Test after Culture. Only 1 of 61 patients with both had it after their last Culture."
    )


@pytest.mark.parametrize(
    ("basis", "count", "is_common"),
    [("last_after", 59, True), ("last_after", 9, False), ("absent", 59, True), ("absent", 99, False)],
)
def test_what_many_patients_share_is_not_told_as_unusual(basis, count, is_common):
    reason = OrderStatement(basis, count, 102, "Discharge", (1, 0), "Test").as_reason(0, False, False, False)
    assert reason.text.endswith(", so this alone is not unusual.") == is_common


def test_a_key_outlives_the_run(model):
    new = EventLog.of({"case": without("Consent")(WARD.events(0))})
    other = fit(replace(surgical_log(100, 7), case_attributes={}), seed=3).model
    ((one, *_),), ((another, *_),) = (apply(each, new).reasons([0]) for each in (model, other))
    assert one.key == another.key
    assert one.text != another.text
