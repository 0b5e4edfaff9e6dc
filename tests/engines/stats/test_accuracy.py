import numpy as np
import pytest
from scipy.stats import beta
from sklearn import metrics

from mining.engines.stats import accuracy
from mining.engines.stats.accuracy import Sample


@pytest.mark.parametrize("seed", range(20))
def test_weighted_figures_match_scikit_learn(seed):
    random = np.random.default_rng(seed)
    truth, flagged = random.random((2, 60)) < 0.35
    scores = random.integers(8, size=60) + truth * 1.0
    stratum = random.integers(3, size=60)
    sample = Sample(truth, stratum, [40, 300, 1000])
    weight = {"sample_weight": np.array([[40, 300, 1000][it] / (stratum == it).sum() for it in stratum])}
    expected = {
        "agreement": metrics.accuracy_score(truth, flagged, **weight),
        "baseline": metrics.accuracy_score(truth, np.zeros(60, bool), **weight),
        "sensitivity": metrics.recall_score(truth, flagged, **weight),
        "specificity": metrics.recall_score(~truth, ~flagged, **weight),
        "precision": metrics.precision_score(truth, flagged, **weight),
        "f1": metrics.f1_score(truth, flagged, **weight),
    }
    assert {name: it.value for name, it in accuracy.measures(sample, flagged).items()} == pytest.approx(
        expected
    )
    by_threshold = [metrics.accuracy_score(truth, -scores < it, **weight) for it in range(-9, 2)]
    assert accuracy.agreement_by_threshold(sample, -scores[None], np.arange(-9, 2))[0] == pytest.approx(
        by_threshold
    )
    assert accuracy.curve(sample, scores).average_precision == pytest.approx(
        metrics.average_precision_score(truth, scores, **weight)
    )
    assert accuracy.roc_area(sample, scores) == pytest.approx(metrics.roc_auc_score(truth, scores, **weight))


def test_with_one_stratum_the_interval_is_jeffreyss():
    truth, flagged = np.arange(100) < 20, (np.arange(100) >= 8) & (np.arange(100) < 30)
    sensitivity = accuracy.measures(Sample.unweighted(truth), flagged)["sensitivity"]
    assert sensitivity[1:] == pytest.approx(beta.ppf([0.025, 0.975], 12.5, 8.5), abs=0.01)


def test_a_stratified_samples_intervals_cover_the_whole_logs_figures(monkeypatch):
    monkeypatch.setattr(accuracy, "_DRAWS", 1500)
    random = np.random.default_rng(1)
    flagged = np.arange(5000) < 250
    truth = random.random(5000) < np.where(flagged, 0.6, 0.03)
    whole = accuracy.measures(Sample.unweighted(truth), flagged)
    covered = dict.fromkeys(whole, 0)
    for _ in range(200):
        drawn = np.r_[random.choice(250, 30, replace=False), 250 + random.choice(4750, 60, replace=False)]
        sample = Sample(truth[drawn], 1 * ~flagged[drawn], [250, 4750])
        for name, estimate in accuracy.measures(sample, flagged[drawn]).items():
            covered[name] += estimate.low <= whole[name].value <= estimate.high
    assert min(covered.values()) >= 184  # 95% of 200, less two standard deviations.


def test_what_has_no_denominator_is_none():
    sample, nobody = Sample.unweighted(np.zeros(5, bool)), np.zeros(5, bool)
    undefined = {name for name, estimate in accuracy.measures(sample, nobody).items() if estimate is None}
    assert undefined == {"sensitivity", "precision", "f1"}
    assert accuracy.curve(sample, np.arange(5.0)) is None
    assert accuracy.roc_area(sample, np.arange(5.0)) is None
