"""With no share and no number, what is flagged is what was found."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.shapes import intensive_care, with_vital_signs
from benchmarks.units.catalogue import UNITS
from mining.engines.anomaly import flagging
from mining.engines.anomaly.detection import detect
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.engines.anomaly.priority.ranking import Evidence
from tests.engines.anomaly.priority.wards import judge, ward

DEFAULT = AnomalyParameters(folds=2)


@pytest.mark.parametrize("make", [ward, lambda: intensive_care(30_000, lengths=(200, 800))])
def test_proper_care_has_no_flags(make):
    assert not detect(make(), DEFAULT).flagged.any()


@pytest.mark.parametrize("name", ["hip fracture", "newborn jaundice"])
def test_a_unit_with_no_faults_has_hardly_a_flag_and_one_with_faults_has_those(name):
    unit = replace(UNITS[name], cases=800)
    assert detect(unit.generate(7, faulty=0).log, DEFAULT).flagged.mean() < 0.015
    planted = unit.generate(7)
    flagged, faulty = detect(planted.log, DEFAULT).flagged, planted.fault != ""
    assert min(flagged[faulty].mean(), faulty[flagged].mean()) > 0.6


def test_the_strongest_are_bounded_and_a_tie_never_leaves_none(monkeypatch):
    monkeypatch.setattr(flagging, "MAX_STRONG_FLAGGED", 3)
    for priorities, count in ([7.9, 8], 1), ([1, 9, 10, 11, 12], 3), ([9, 9, 9, 9, 8], 4), ([7] * 5, 0):
        assert flagging.strongest(np.array(priorities, float)).sum() == count


def test_varying_the_queue_makes_no_case_strong_or_weak():
    random = np.random.default_rng(0)
    evidence = Evidence(np.arange(900), random.integers(0, 30, 900), random.uniform(5, 9, 900), np.zeros(900))
    assert ((evidence.priorities() >= flagging.STRONG) == (evidence.weight >= flagging.STRONG)).all()


def test_vital_signs_do_not_hide_care_that_a_long_stay_goes_with():
    planted = replace(UNITS["stroke unit"], cases=800).generate(7)
    too_few = np.flatnonzero(planted.fault == "too few sessions, by degrees")
    logs = planted.log, with_vital_signs(planted.log, every=8 * 60, signs=1)
    plain, watched = (judge(log) for log in logs)
    assert watched.model.series.series and plain.evidence.priorities()[too_few].mean() > 4
    expected = plain.evidence.priorities()[too_few]
    assert watched.evidence.priorities()[too_few] == pytest.approx(expected, abs=1)
