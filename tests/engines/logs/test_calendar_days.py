from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from mining.engines.logs.calendar_days import wall_times
from mining.engines.time_units import MINUTE, SECOND


@pytest.mark.parametrize(
    "zone", ["Europe/Amsterdam", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"]
)
def test_many_times_read_as_the_clocks_did_on_each_side_of_a_change(zone):
    first = int(datetime(2011, 1, 1, tzinfo=UTC).timestamp()) * SECOND
    times = np.random.default_rng(1).permutation(first + np.arange(18_000) * 30 * MINUTE)
    offsets = (datetime.fromtimestamp(it // SECOND, ZoneInfo(zone)).utcoffset() for it in times.tolist())
    assert (wall_times(times, zone) - times).tolist() == [it // timedelta(microseconds=1) for it in offsets]
