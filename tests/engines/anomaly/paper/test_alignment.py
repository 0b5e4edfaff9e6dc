import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.anomaly.paper.alignment import align
from mining.engines.logs.event_log import Event
from mining.engines.time_units import HOUR, MINUTE
from tests.engines.anomaly.paper import reference
from tests.engines.anomaly.paper.reference import small_logs


@settings(max_examples=150, deadline=None, derandomize=True)
@given(small_logs(), st.sampled_from(["paper", "edit"]))
def test_the_script_spells_both_cases_at_the_least_cost(log, measure):
    a, b = log.events(0), log.events(1)
    steps, similarity = align(a, b, measure)
    assert [step.a for step in steps if step.a] == a
    assert [step.b for step in steps if step.b] == b
    least = reference.similarity(reference.trace(a, measure), reference.trace(b, measure))
    assert similarity == pytest.approx(float(least))
    assert sum(step.cost for step in steps) == pytest.approx(float(1 - least) * max(len(a), len(b)))


def test_each_kind_of_step():
    def case(**hours):
        return [Event(activity, hour * HOUR) for activity, hour in hours.items()]

    steps = align(case(a=0, x=1, b=2, y=3, c=4), case(a=0, b=2, z=3, c=5, d=6)).steps
    kinds = ["match", "deletion", "match", "substitution", "match", "insertion"]
    assert [(step.kind, step.cost) for step in steps] == list(zip(kinds, [0, 1, 0, 1, 0.2, 1], strict=True))


def test_a_coarser_resolution_reorders_but_keeps_the_events():
    a = [Event("b", 0, result="7"), Event("a", 5 * MINUTE)]
    steps, similarity = align(a, [Event("a", 0), Event("b", MINUTE)], resolution="hours")
    assert ([step.a for step in steps], similarity) == (a[::-1], 1)
