import random

import pytest

from mining.engines.anomaly.detection import detect
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.time_units import HOUR
from tests.engines.anomaly.paper import reference
from tests.engines.anomaly.paper.reference import log_of, random_log

USUAL = [("Admit", 0), ("Scan", 2), ("Surgery", 24), ("Discharge", 72)]


@pytest.mark.parametrize("method", ["paper", "edit"])
@pytest.mark.parametrize("cases", [1, 3, 60])
def test_a_training_log_with_other_activities_agrees_with_brute_force(method, cases):
    rng = random.Random(cases)
    log, train = random_log(rng, 40, "acde"), random_log(rng, cases, "bcdf")
    score = reference.model(reference.traces(train, method), 6)
    expected = [score(case) for case in reference.traces(log, method)]
    findings = detect(log, AnomalyParameters(method=method, theta=0.25), train)
    assert findings.score == pytest.approx([float(1 - normality) for normality in expected], abs=1e-6)
    assert findings.flagged.tolist() == [normality < 0.25 for normality in expected]
    assert [bool(reason) for reason in findings.reasons] == findings.flagged.tolist()


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ([*USUAL[:1], *USUAL[2:]], "(75% similar): lacks Scan"),
        ([*USUAL[:3], ("Discharge", 288)], "(81.2% similar): Discharge 12 d after the start, not 3 d"),
        (
            [*USUAL, ("CRP", 3), ("CRP", 4), ("ECG", 5), ("MRI", 6)],
            "(50% similar): extra CRP ×2, ECG and 1 more step",
        ),
        (
            [("Admit", 0), ("Surgery", 2), ("Scan", 24), ("Discharge", 72)],
            "(50% similar): the same steps in another order",
        ),
    ],
)
def test_reasons_name_the_difference(case, said):
    parameters, usual = AnomalyParameters(method="paper", theta=0.9), [USUAL] * 30
    reasons = detect(log_of([case, *usual], HOUR), parameters).reasons
    assert reasons == [f"Compared with the nearest normal case {said}"] + [""] * 30
    reasons = detect(log_of([case], HOUR), parameters, log_of(usual, HOUR)).reasons
    assert reasons == [f"Compared with the nearest training case {said}"]


def test_a_reason_when_no_case_is_normal():
    findings = detect(log_of([[("a", 0)], [("b", 0)]]), AnomalyParameters(method="paper", theta=0.3))
    assert findings.reasons == ["No case of the log is normal at this θ"] * 2
