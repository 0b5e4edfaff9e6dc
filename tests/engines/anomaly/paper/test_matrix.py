import os
import random
import subprocess
import sys
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.anomaly.paper import matrix
from mining.engines.anomaly.parameters import SimilarityParameters
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND
from tests.engines.anomaly.paper import reference
from tests.engines.anomaly.paper.reference import log_of, random_log, small_logs

# The paper's Table 1, as a day for each letter.
TABLE_1 = [
    zip("abcdjfqghisrotv", [1, 1, 1, 1, 1, 2, 2, 4, 4, 4, 7, 8, 13, 15, 16], strict=True),
    zip("abcdefghijsrktlv", [1, 1, 1, 1, 1, 9, 10, 10, 10, 11, 14, 18, 22, 22, 24, 24], strict=True),
    zip(
        "abcdemnjghisropukltv",
        [1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 4, 7, 13, 17, 17, 19, 21, 21, 21, 21],
        strict=True,
    ),
]


def matrix_of(log, **parameters):
    return np.vstack(list(matrix.matrix_blocks(log, SimilarityParameters(**parameters))))


def exact_matrix(log, method="paper"):
    cases = reference.traces(log, method)
    return np.array([[reference.similarity(a, b) for b in cases] for a in cases])


def test_table_1():
    log, pairs = log_of(TABLE_1), np.triu_indices(3, 1)
    assert matrix_of(log)[pairs] == pytest.approx([0.394821, 0.539167, 0.399468], abs=1e-6)
    assert matrix_of(log, method="edit")[pairs].tolist() == [0.6875, 0.6, 0.55]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(small_logs(least=1), st.sampled_from(["paper", "edit"]))
def test_small_whole_times_give_exact_similarities(log, method):
    assert np.array_equal(matrix_of(log, method=method), exact_matrix(log, method).astype(float))


@pytest.mark.parametrize("kept", [0, 1000])
@pytest.mark.parametrize("method", ["paper", "edit"])
def test_any_times_agree_with_the_reference(monkeypatch, kept, method):
    monkeypatch.setattr(matrix, "MAX_MATRIX_TRACES", kept)
    monkeypatch.setattr(matrix, "BLOCK_PAIRS", 500)
    log = random_log(random.Random(0), 60, longest=14, times=10**15, unit=1)
    found = matrix_of(log, method=method)
    assert found == pytest.approx(exact_matrix(log, method).astype(float), abs=1e-6)
    assert np.array_equal(found, found.T)
    assert (found.diagonal() == 1).all()


def test_long_cases_neither_overflow_nor_drift():
    rng = random.Random(1)
    times = sorted(rng.sample(range(1, 10**14), 4999))
    case = [("a", 0), *((f"step {i}", time) for i, time in enumerate(times))]
    found = matrix_of(log_of([case, [(activity, 3 * time) for activity, time in case]], unit=1))
    assert found.diagonal().tolist() == [1, 1]
    assert found[0, 1] == pytest.approx((1 + 4999 / 3) / 5000, abs=1e-12)


def test_edit_distance_tells_many_activities_apart():
    cases = [[(f"{i:05}", 0) for i in range(first, first + 15_000)] for first in range(0, 60_000, 12_000)]
    assert np.array_equal(matrix_of(log_of(cases), method="edit"), np.eye(5))


def test_hours_count_from_the_first_event_and_ties_go_by_name():
    log = log_of([[("b", 50), ("a", 70), ("c", 185)], [("a", 0), ("b", 0), ("c", 120)]], unit=MINUTE)
    assert matrix_of(log, resolution="hours")[0, 1] == 1
    assert matrix_of(log)[0, 1] < 0.5


def test_calendar_days_begin_at_local_midnight():
    evening = int(datetime.fromisoformat("2024-07-01T21:00Z").timestamp()) * SECOND
    log = log_of(
        [[("a", evening), ("b", evening + 2 * HOUR)], [("a", evening), ("b", evening + DAY)]], unit=1
    )
    assert matrix_of(log, resolution="days")[0, 1] == 0.5
    assert matrix_of(replace(log, timezone="Europe/Paris"), resolution="days")[0, 1] == 1


def test_a_cpu_without_wide_vectors_gives_the_same_bits():
    script = (
        "import random, sys; from tests.engines.anomaly.paper.test_matrix import matrix_of, random_log;"
        "sys.stdout.buffer.write(matrix_of(random_log(random.Random(2), 50, times=10**12, unit=1)).tobytes())"
    )
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=generic, capture_output=True, check=True)
    assert done.stdout == matrix_of(random_log(random.Random(2), 50, times=10**12, unit=1)).tobytes()
