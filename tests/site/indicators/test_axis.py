"""The height of a control chart."""

from math import inf

import pytest

from mining.engines.indicators.control_chart import Point
from mining.engines.indicators.series import Period
from mining.indicators.charts.control import axis_top


def test_only_a_period_with_enough_patients_stretches_the_axis():
    def point(part, whole):
        return Point(Period(0, part, whole, part / whole, part, 30, (), False), 0.1, 0, 0.25, "")

    usual = [point(6, 60)] * 8
    assert axis_top([*usual, point(1, 1)], "share", None) == pytest.approx(0.3)
    assert axis_top([*usual, point(1, 1)], "share", 0.5) == pytest.approx(0.6)
    assert axis_top([*usual, point(60, 60)], "share", None) == inf
