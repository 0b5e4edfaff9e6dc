import random

import numpy as np
import pytest

from careweb.commands import similarity
from mining.engines.anomaly.paper import matrix
from tests.engines.anomaly.paper import reference
from tests.engines.anomaly.paper.commands import careweb, saved

LOG = reference.random_log(random.Random(0), 40)


@pytest.fixture
def log_file(tmp_path):
    return saved(LOG, tmp_path / "log.csv")


@pytest.mark.parametrize("method", ["paper", "edit"])
@pytest.mark.parametrize("name", ["m.npy", "m.CSV"])
def test_the_matrix_is_in_case_order(monkeypatch, log_file, method, name):
    monkeypatch.setattr(matrix, "BLOCK_PAIRS", 300)
    out = log_file.with_name(name)
    careweb(monkeypatch, "similarity", log_file, "--out", out, "--method", method)
    cases = reference.traces(LOG, method)
    found = np.load(out) if name == "m.npy" else np.loadtxt(out, delimiter=",")
    assert found.tolist() == [[float(reference.similarity(a, b)) for b in cases] for a in cases]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("m.txt", r"must end in \.npy or \.csv"),
        ("log.csv", "would overwrite"),
        ("m.npy", "40 cases.*up to 39"),
    ],
)
def test_refusals_write_nothing(monkeypatch, log_file, name, message):
    monkeypatch.setitem(similarity.MAX_CASES, ".npy", 39)
    before = log_file.read_bytes()
    with pytest.raises(SystemExit, match=message):
        careweb(monkeypatch, "similarity", log_file, "--out", log_file.with_name(name))
    assert list(log_file.parent.iterdir()) == [log_file]
    assert log_file.read_bytes() == before
