"""The quick ways to code, look up and sort long columns, against plain Python."""

from random import Random

import polars as pl
import pytest

from mining.engines.logs import editing
from mining.engines.logs.readers import log_builder
from mining.engines.logs.readers.log_builder import coded, places_in
from mining.engines.time_units import SECOND


@pytest.mark.parametrize("head", [[None] * 3, ["m", None, "z"]])
def test_names_that_first_appear_late_are_coded_in_order(monkeypatch, head):
    monkeypatch.setattr(log_builder, "_FIRST_ROWS", 3)
    texts = [*head, "a", None, "z", "n", "a"]
    codes, names = coded(pl.Series(texts, dtype=pl.String))
    assert names.to_list() == sorted(set(texts) - {None}) and names.gather(codes).to_list() == texts


@pytest.mark.parametrize("keys", [["17", "12", "15"], ["17", "07", "15"], ["9", "12"], ["12", "A"]])
def test_a_key_is_found_only_as_it_is_spelled(monkeypatch, keys):
    monkeypatch.setattr(log_builder, "_MANY_KEYS", 1)
    texts = [*keys, "012", "+12", "+9", "09", "11", "13", "18", "99", "-1", "1.", "x", "4294967308", None]
    expected = [keys.index(text) if text in keys else None for text in texts]
    assert places_in(pl.Series(texts), pl.Series(keys)).to_list() == expected


@pytest.mark.parametrize("step", [1, SECOND, 10**9 * SECOND])
def test_a_packed_sort_orders_by_every_column(monkeypatch, step):
    monkeypatch.setattr(editing, "PACKED_SORT_ROWS", 0)
    random = Random(step)
    values = [[0, 1, 2**20], [-step, 0, step, step + SECOND], [0, 1, 2, 300], *[[0, 1]] * 3]
    rows = [tuple(map(random.choice, values)) for _ in range(300)]
    events = pl.DataFrame(rows, list(editing.ORDER), orient="row")
    assert events[editing.order_of(events)].rows() == sorted(rows)
