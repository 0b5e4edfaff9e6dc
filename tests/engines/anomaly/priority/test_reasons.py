"""Every reason is true as worded."""

from dataclasses import replace
from random import Random

import pytest

from benchmarks.units.catalogue import UNITS
from mining.engines.anomaly.priority import scoring
from mining.engines.anomaly.reasons import key_of
from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, Precision, TextColumn
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from tests.engines.anomaly.priority.recount import Reader
from tests.engines.anomaly.priority.wards import edited, judge, log_of, tangled, traces_of, ward, with_traces

DATE = Precision.DATE_START | Precision.DATE_END


@pytest.fixture(autouse=True)
def _tell_every_deviation(monkeypatch):
    monkeypatch.setattr(scoring, "CLEAR", 0)
    monkeypatch.setattr(scoring, "MAX_REASONS", 99)


def checked(log):
    """Recount the log's reasons, and return them."""
    judged = judge(log)
    reader = Reader(log, judged.model.activities)
    told = [(case, reason) for case in range(log.case_count) for reason in judged.reasons(case)]
    untrue = [
        (case, it.text, [condition.text for condition in it.similar], untruth)
        for case, it in told
        for untruth in reader.untruths(case, it)
    ]
    assert untrue == []
    assert told
    return [reason for _, reason in told]


def each_event(log, edit):
    """Return the log with each event replaced by those that `edit` gives."""
    random = Random(0)
    return with_traces(log, [[new for it in trace for new in edit(it, random)] for trace in traces_of(log)])


def dated(log, is_date):
    def edit(event, random):
        bits = DATE if event.end else Precision.DATE_START
        return [event._replace(precision=bits) if is_date(event, random) else event]

    return place_dates(each_event(log, edit))


def with_ties(log):
    return each_event(log, lambda it, _: [it._replace(start=it.start - it.start % (360 * MINUTE))])


def with_duplicates(log):
    return each_event(log, lambda it, random: [it] * (1 + (random.random() < 0.05)))


def with_dates_alone(log):
    return dated(log, lambda it, _: True)


def with_one_activity_dated(log):
    return dated(log, lambda it, _: it.activity == "Scan")


def with_order_alone(log):
    traces = [
        [it._replace(start=at * SECOND, end=None, precision=Precision.NO_TIME) for at, it in enumerate(trace)]
        for trace in traces_of(log)
    ]
    return with_traces(log, traces)


def with_bounds_and_bare_numbers(log):
    def edit(event, random):
        if event.activity != "Test":
            return [event]
        level = int(event.result.split()[0])
        result = (
            "<5 mg/L" if level < 5 else ">95 mg/L" if level > 95 else random.choice([event.result, level])
        )
        return [event._replace(result=str(result))]

    return each_event(log, edit)


def with_missing_results(log):
    return each_event(log, lambda it, random: [it._replace(result=it.result * (random.random() > 0.1))])


def with_missing_attributes(log):
    random = Random(0)
    attributes = {
        name: TextColumn.of([column[case] * (random.random() > 0.1) for case in range(log.case_count)])
        for name, column in log.case_attributes.items()
    }
    return replace(log, case_attributes=attributes)


def in_another_time_zone(log):
    return replace(log, timezone="Australia/Adelaide")


FORMS = [
    with_ties,
    with_duplicates,
    with_dates_alone,
    with_one_activity_dated,
    with_order_alone,
    with_bounds_and_bare_numbers,
    with_missing_results,
    with_missing_attributes,
    in_another_time_zone,
]


def test_reasons_of_every_kind_and_condition_are_true():
    told = [reason for seed in range(2) for reason in checked(tangled(seed, cases=400))]
    assert {it.basis for it in told} >= {"occurs", "follows", "wait", "result", "resource"}
    assert {condition.about for it in told for condition in it.similar} >= {"attribute", "calendar", "result"}


@pytest.mark.parametrize("form", FORMS)
def test_reasons_are_true_however_a_log_is_recorded(form):
    checked(form(tangled(FORMS.index(form))))


@pytest.mark.parametrize("name", UNITS)
def test_reasons_are_true_in_a_synthetic_unit(name):
    checked(replace(UNITS[name], cases=200).generate().log)


def test_counts_are_of_the_whole_log_when_it_is_sampled_and_batched(monkeypatch):
    monkeypatch.setattr(scoring, "MAX_SAMPLE_CASES", 200)
    monkeypatch.setattr(scoring, "BATCH_EVENTS", 700)
    assert max(reason.total for reason in checked(tangled(1, cases=500))) >= 500


def test_reasons_about_order_are_true():
    def reviewed_last(trace):
        return [*trace[:-2], trace[-2]._replace(start=trace[-1].start + 3 * HOUR), trace[-1]]

    log = edited(ward(), dict.fromkeys([1, 2], reviewed_last))
    assert "precedes" in {it.basis for it in checked(with_order_alone(log))}


def test_a_step_that_is_missing_after_a_second_admission_is_not_denied_after_the_first():
    def stay(case, hour):
        return [
            Event(it, case * DAY + (hour + at) * HOUR) for at, it in enumerate(["Admit", "Test", "Leave"])
        ]

    traces = [stay(case, 0) + stay(case, 50) * (case % 2) for case in range(300)]
    del traces[1][4]
    assert "No Test after the last Admit. It followed Admit 449 of 450 times, before any further Admit." in {
        it.text for it in checked(log_of(traces))
    }


def with_dates_among_times(log):
    return dated(log, lambda it, random: it.activity == "Test" and random.random() < 0.2)


def with_a_few_dates(log):
    return dated(log, lambda _, random: random.random() < 0.02)


def with_results_in_words(log):
    def edit(event, random):
        is_spoilt = event.activity == "Test" and random.random() < 0.08
        return [event._replace(result="haemolysed") if is_spoilt else event]

    return each_event(log, edit)


@pytest.mark.parametrize("form", [with_dates_among_times, with_a_few_dates, with_results_in_words])
def test_reasons_are_true_where_some_values_cannot_be_compared(form):
    checked(form(tangled(3, cases=600)))


def test_reasons_about_counts_and_doses_are_true():
    random, traces = Random(0), []
    for case in range(300):
        size = 1 if case % 2 or case in (0, 2) else 6
        dose = 50 * size * random.randint(4, 6) * (case < 4 or random.random() >= 0.1)
        sessions = [Event("Therapy", (case + 1 + it) * DAY) for it in range(2 * size + random.randrange(2))]
        traces.append([Event("Dose", case * DAY, result=f"{dose} mg"), *sessions, Event("Leave", 400 * DAY)])
    told = checked(log_of(traces, severity=["mild" if case % 2 else "severe" for case in range(300)]))
    assert {it.basis for it in told} >= {"count", "amount"}
    assert {it.title for it in told if it.basis == "count"} == {"Therapy repeated less than usual"}
    assert key_of("missing", "Therapy", "") not in {it.key for it in told if it.basis == "count"}
