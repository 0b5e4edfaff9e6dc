import numpy as np
import polars as pl
import pytest

from mining.engines.logs import editing


@pytest.mark.parametrize("step", [1, 400_000, 1_000_000, 10**17])
@pytest.mark.parametrize("cases", [3, 2**31 - 1])
def test_events_of_a_large_log_sort_as_their_tuples_do(step, cases, monkeypatch):
    monkeypatch.setattr(editing, "PACKED_SORT_ROWS", 1)
    draw = np.random.default_rng(0)
    events = pl.DataFrame({name: draw.integers(-1, 3, 500) for name in editing.ORDER}).with_row_index()
    events = events.select(*editing.ORDER, "index").with_columns(
        case=(pl.col("case") + 1) * (cases // 3), start=pl.Series(draw.integers(-4, 5, 500) * step)
    )
    monkeypatch.setattr(editing, "PART_ROWS", 100)
    for rows in (events, events.sort("case", maintain_order=True)):
        assert rows[editing.order_of(rows)].rows() == sorted(events.rows())
