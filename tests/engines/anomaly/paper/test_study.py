import random
from dataclasses import fields
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from careweb.errors import Refusal
from mining.engines.anomaly.paper import neighbours, tiles, upper_bounds
from mining.engines.anomaly.paper.study import assign_folds, run_study
from mining.engines.anomaly.paper.traces import traces_of
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.blocks import deserialise, serialise, using_executor
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.time_units import DAY
from tests.engines.anomaly.paper import reference
from tests.engines.anomaly.paper.reference import log_of, random_log, small_logs


@pytest.fixture(params=["kept", "bounded"])
def either_way(request, monkeypatch):
    if request.param == "bounded":
        monkeypatch.setattr(tiles, "MAX_MATRIX_TRACES", 0)


def folds_of(log, measure, parameters):
    distinct = sorted(set(reference.traces(log, measure)), key=reference.content)
    dealt = assign_folds(traces_of(log, measure, "exact"), parameters.similarity_folds, parameters.seed)
    return [[t for t, copies in zip(distinct, fold, strict=True) for _ in range(copies)] for fold in dealt]


def check_against_brute_force(log, parameters):
    study = run_study(log, parameters, sweep=False)
    cases = reference.traces(log, parameters.method)
    folds = folds_of(log, parameters.method, parameters)
    assert sorted(case for fold in folds for case in fold) == sorted(cases)
    assert study.normality == pytest.approx(reference.held_out(cases, folds, parameters.k), abs=1e-6)

    found = [np.flatnonzero(study.cluster == cluster).tolist() for cluster in range(len(study.typical_case))]
    assert set(map(frozenset, found)) == reference.clusters(cases, parameters.k)
    assert found == sorted(found, key=len, reverse=True)
    for members, typical in zip(found, study.typical_case, strict=True):
        weights = [float(reference.weight(cases[i], [cases[j] for j in members])) for i in members]
        assert study.typicality[members] == pytest.approx(weights, abs=1e-6)
        assert weights[members.index(typical)] == pytest.approx(max(weights), abs=1e-6)

    for theta in {0, 1, *study.normality[::3]}:
        for case in range(len(cases)):
            normal = [other for other in np.flatnonzero(study.normality >= theta) if other != case]
            sims = {other: float(reference.similarity(cases[case], cases[other])) for other in normal}
            nearest = study.nearest_normal(case, theta)
            assert (nearest is None) == (not normal)
            if nearest:
                assert (sims[nearest[0]], nearest[1]) == pytest.approx([max(sims.values())] * 2, abs=1e-6)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    small_logs(), st.sampled_from(["paper", "edit"]), st.integers(1, 7), st.integers(2, 6), st.integers(0, 9)
)
def test_small_logs_agree_with_brute_force(log, method, k, folds, seed):
    with patch.object(tiles, "MAX_MATRIX_TRACES", seed % 2 * 1000):
        check_against_brute_force(log, AnomalyParameters(method=method, k=k, folds=folds, seed=seed))


@pytest.mark.parametrize(
    ("method", "k", "folds", "times"),
    [("paper", 6, 10, 6), ("paper", 3, 2, 12), ("paper", 4, 3, 10**6), ("edit", 6, 10, 6), ("edit", 2, 2, 6)],
)
def test_larger_logs_agree_with_brute_force(method, k, folds, times, either_way):
    log = random_log(random.Random(k), 110, longest=5, times=times, unit=1000)
    check_against_brute_force(log, AnomalyParameters(method=method, k=k, folds=folds))


def test_the_sweep_holds_what_single_studies_give():
    log = random_log(random.Random(1), 150)
    sweep = run_study(log, AnomalyParameters(k=14, method="edit")).sweep
    assert (sweep.measures, sweep.ks) == (("paper", "edit"), (3, 4, 5, 6, 7, 8, 9, 10, 14))
    for m, measure in enumerate(sweep.measures):
        for which, k in enumerate(sweep.ks):
            single = run_study(log, AnomalyParameters(method=measure, k=k), sweep=False)
            assert np.array_equal(sweep.normality[m, which], single.normality)
            assert sweep.cluster_counts[m, which] == len(single.typical_case)


@pytest.mark.parametrize("method", ["paper", "edit"])
def test_case_order_and_ids_change_nothing(method):
    rng = random.Random(2)
    base = random_log(rng, 120)
    cases = [[Event(e.activity, e.start + i * 9 * DAY) for e in base.events(i)] for i in range(120)]
    order = rng.sample(range(120), 120)
    parameters = AnomalyParameters(method=method)
    study = run_study(EventLog.of({f"a{i}": events for i, events in enumerate(cases)}), parameters)
    moved = run_study(EventLog.of({f"b{n}": cases[i][::-1] for n, i in enumerate(order)}), parameters)

    assert np.array_equal(moved.sweep.normality, study.sweep.normality[:, :, order])
    assert np.array_equal(moved.cluster, study.cluster[order])
    assert [order[case] for case in moved.typical_case] == study.typical_case.tolist()
    for place, case in enumerate(order):
        other, alike = moved.nearest_normal(place, study.theta)
        assert (order[other], alike) == study.nearest_normal(case, study.theta)


def test_content_picks_among_cases_of_one_trace_that_began_together():
    cases = [(str(value), [Event("a", 0), Event("b", DAY, result=str(value))]) for value in range(5)]
    logs = [EventLog.of(dict(order)) for order in (cases, cases[::-1])]
    assert len({log.case_ids[run_study(log, AnomalyParameters()).typical_case[0]] for log in logs}) == 1


def assert_same_bits(study, other):
    assert np.array_equal(study.sweep.normality, other.sweep.normality)
    assert np.array_equal(study.cluster, other.cluster)
    assert np.array_equal(study.typicality, other.typicality)
    for field in fields(other.fronts):
        assert np.array_equal(getattr(study.fronts, field.name), getattr(other.fronts, field.name))


@pytest.mark.parametrize(("method", "k", "folds"), [("paper", 6, 10), ("edit", 6, 10), ("paper", 25, 2)])
@pytest.mark.parametrize("times", [8, 10**5])
def test_bounds_and_threads_change_no_bit(monkeypatch, method, k, folds, times):
    log = random_log(random.Random(3), 1200, longest=12, times=times, unit=10**6)
    parameters = AnomalyParameters(method=method, k=k, folds=folds)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    with monkeypatch.context() as unbounded:
        unbounded.setattr(tiles, "MAX_MATRIX_TRACES", 0)
        unbounded.setattr(upper_bounds, "MAX_GAINS", -1)
        every_pair = run_study(log, parameters)
    assert_same_bits(run_study(log, parameters), every_pair)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    monkeypatch.setattr(tiles, "MAX_MATRIX_TRACES", 0)
    monkeypatch.setattr(tiles, "BLOCK_CELLS", 9000)
    assert_same_bits(run_study(log, parameters), every_pair)


def test_blocks_computed_elsewhere_and_backwards_change_no_bit(monkeypatch, either_way):
    def elsewhere(work):
        for number in reversed(range(len(work))):
            yield number, deserialise(*serialise(work)).compute(number)

    log = random_log(random.Random(5), 200, times=10**5, unit=10**6)
    alone = run_study(log, AnomalyParameters())
    monkeypatch.setattr(tiles, "BLOCK_CELLS", 9000)
    with using_executor(elsewhere):
        assert_same_bits(run_study(log, AnomalyParameters()), alone)


def test_identical_cases_spread_over_even_folds_by_seed():
    traces = traces_of(log_of([[("a", 0)]] * 200 + [[("b", 0)]] * 203), "paper", "exact")
    dealt = assign_folds(traces, 10, seed=0)
    assert set(dealt.sum(axis=1)) == {40, 41}
    assert dealt.min() > 8
    assert not np.array_equal(dealt, assign_folds(traces, 10, seed=1))


def test_a_log_of_identical_cases_is_wholly_normal():
    study = run_study(log_of([[("a", 0), ("b", 3), ("c", 7)]] * 30), AnomalyParameters())
    assert (study.sweep.normality == 1).all()
    assert not (study.normality < study.theta).any()
    assert study.nearest_normal(0, 1) == (1, 1)


def test_progress_rises_and_can_cancel():
    log, shares = random_log(random.Random(4), 60), []
    run_study(log, AnomalyParameters(), lambda share, stage: shares.append(round(share, 9)))
    assert shares == sorted(shares)
    assert 0 <= shares[0] < 0.8 < shares[-1] <= 1

    def cancel(share, stage):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        run_study(log, AnomalyParameters(), cancel)


def test_logs_past_the_limits_are_refused(monkeypatch):
    with pytest.raises(Refusal, match="2 are needed; the log has 1"):
        run_study(log_of([[("a", 0)]]), AnomalyParameters())
    with pytest.raises(Refusal, match="Use fewer folds"):
        run_study(log_of([[("a", 0)]] * 3000), AnomalyParameters(folds=1000))
    with pytest.raises(Refusal, match="Case c1 has 20,001 events"):
        run_study(log_of([[("a", 0)], [("a", 0)] * 20_001]), AnomalyParameters())
    monkeypatch.setattr(neighbours, "MAX_NEIGHBOURS", 1000)
    with pytest.raises(Refusal, match="activity column"):
        run_study(log_of([[(f"note {i}", 0)] for i in range(50)]), AnomalyParameters())
