import pytest
from scipy import stats

from mining.engines.stats.fisher import fisher_p


@pytest.mark.parametrize(
    ("counts", "total", "group", "rest"),
    [
        (range(8), 7, 10, 10),
        ([0], 0, 5, 3),
        ([5], 8, 5, 3),
        ([0, 7_000, 7_990, 8_300, 20_000], 20_000, 40_000, 60_000),
    ],
)
def test_it_agrees_with_scipy(counts, total, group, rest):
    tables = ([[a, group - a], [total - a, rest - total + a]] for a in counts)
    expected = [stats.fisher_exact(table).pvalue for table in tables]
    assert fisher_p(counts, total, group, rest) == pytest.approx(expected, rel=1e-6, abs=1e-300)
