from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from careweb.errors import Refusal
from mining.engines.anomaly.context import scoring
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.monitoring.calibration import allowance
from mining.engines.monitoring.parameters import MonitorParameters
from mining.engines.monitoring.prefixes import arrival_order, checkpoints, likely_closing, prefixes
from mining.engines.monitoring.replay import prepare
from mining.engines.monitoring.stream import CaseTimeline
from mining.engines.synthetic.heart_failure import heart_failure_pathway, heart_failure_practice
from mining.engines.synthetic.planting import plant
from mining.engines.synthetic.surgery import surgical_log
from mining.engines.time_units import DAY


@pytest.fixture(scope="module")
def prepared():
    log = surgical_log(300, 1)
    return prepare(log, scoring.fit(log).model, None, MonitorParameters())


def test_few_ordinary_unseen_cases_ever_alert_and_most_planted_ones_do(prepared):
    assessor, summary = prepared
    unseen = surgical_log(300, 2)
    assert summary["alerting"] <= allowance(summary["cases"], 0.05)
    assert np.mean([bool(history) for history in assessor.history(unseen)]) <= 0.05
    planted = plant(unseen.take(range(100)), 1, 3).log
    assert np.mean([bool(history) for history in assessor.history(planted)]) > 0.7


def test_results_of_one_sample_that_come_in_one_by_one_seldom_alert(prepared):
    log = surgical_log(60, 6)
    prefix_log = prefixes(log, *checkpoints(log, within_instants=True), arrival_order(log, 1))
    found = prepared[0].assess(
        [CaseTimeline(prefix_log.events(case), 0) for case in range(prefix_log.case_count)], 0
    )
    alerting = checkpoints(log, within_instants=True)[0][[bool(it.causes) for it in found]]
    assert len(set(alerting)) <= 3


def test_the_replay_raises_what_live_judging_does_and_an_alert_stands_as_the_case_grows(prepared):
    assessor, log = prepared[0], plant(surgical_log(12, 4), 1, 4).log
    for case, history in enumerate(assessor.history(log)):
        events, raised, standing = log.events(case), set(), set()
        starts = sorted({event.start for event in events})
        for start, following in zip(starts, [*starts[1:], None], strict=True):
            so_far = [event for event in events if event.start <= start]
            (found,) = assessor.assess(
                [CaseTimeline(so_far, None if following else start)], following or start
            )
            raised |= {cause.key for cause in found.causes}
            assert standing <= (
                standing := {cause.key for cause in found.causes if cause.source == "detector"}
            )
        assert raised == {cause.key for _, cause in history}


def test_a_beginning_lacks_nothing_until_the_clock_says_so(prepared):
    assessor, events = prepared[0], surgical_log(1, 5).events(0)[:2]
    (fresh,) = assessor.assess([CaseTimeline(events)], events[-1].start)
    assert not fresh.causes
    assert fresh.next_look < events[-1].start + DAY
    assert not assessor.assess([CaseTimeline(events)], fresh.next_look - 1)[0].causes
    (overdue,) = assessor.assess([CaseTimeline(events)], fresh.next_look)
    assert ([cause.title for cause in overdue.causes], overdue.next_look) == (
        ["Nothing since Nursing assessment"],
        None,
    )
    assert not assessor.assess([CaseTimeline(events, events[-1].start)], fresh.next_look)[0].causes


def test_common_deviations_alert_only_on_request():
    log, pathway = heart_failure_practice(300), replace(heart_failure_pathway(), limits=())
    by_default = prepare(log, None, pathway, MonitorParameters())[1]
    on_request = prepare(log, None, pathway, MonitorParameters(every_departure=True))[1]
    assert by_default["alerting"] <= 15 < on_request["alerting"]


@pytest.mark.parametrize(
    ("cases", "share"), [(30, 0.05), (59, 0.05), (700, 0.05), (5000, 0.5), (5000, 0.001)]
)
def test_the_allowance_is_the_binomial_tolerance_bound(cases, share):
    assured = [count for count in range(cases) if binom.cdf(count, cases, share) <= 0.05]
    assert allowance(cases, share) == max(assured, default=0)


def test_the_work_for_a_long_case_grows_with_its_length():
    lengths = checkpoints(EventLog.of({"long": [Event("A", time) for time in range(2000)]}))[1]
    assert (lengths[0], lengths[-1]) == (1, 2000)
    assert lengths.sum() < 50 * 2000


def test_closing_activities_are_suggested_and_a_small_log_is_refused():
    assert likely_closing(surgical_log(200)) == ["Discharge home", "Transfer to rehabilitation"]
    with pytest.raises(Refusal, match="at least 30"):
        prepare(surgical_log(29), None, heart_failure_pathway(), MonitorParameters())
