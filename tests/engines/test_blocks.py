from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

from mining.engines.blocks import Blocks, compute_locally, deserialise, in_blocks, serialise, using_executor
from mining.engines.progress import silent


class Scale(NamedTuple):
    factor: float
    unit: str
    offset: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Scaling(Blocks):
    rows: NDArray[np.int32]
    scale: Scale

    def __len__(self):
        return len(self.rows)

    def compute(self, number):
        return (self.rows[number] * self.scale.factor,)


WORK = Scaling(np.arange(40, dtype=np.int32).reshape(20, 2), Scale(1.5, "µg"))


def results(progress=silent):
    return np.array([row for (row,) in in_blocks(WORK, progress, "Scaling")])


@pytest.mark.parametrize("threads", ["1", "3"])
def test_threads_give_the_blocks_in_order(monkeypatch, threads):
    monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
    assert np.array_equal(results(), WORK.rows * 1.5)


def test_an_executor_may_give_blocks_in_any_order_and_twice():
    shares = []
    with using_executor(lambda work: compute_locally(work, [3, 0, 0, 3, *range(19, -1, -1)])):
        assert np.array_equal(results(lambda share, stage: shares.append(share)), WORK.rows * 1.5)
    assert shares == sorted(shares)
    assert 0.9 < shares[-1] < 1


def test_work_travels_as_plain_arrays():
    name, arrays = serialise(WORK)
    assert not any(array.dtype.hasobject for array in arrays.values())
    again = deserialise(name, arrays)
    assert again.scale == WORK.scale
    assert (again.rows.dtype, again.rows.tolist()) == (np.int32, WORK.rows.tolist())
    with pytest.raises(TypeError, match="not work in blocks"):
        deserialise("fractions:Fraction", {})
