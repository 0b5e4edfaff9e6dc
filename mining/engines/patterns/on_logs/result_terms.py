"""Writes a log's results as ASP terms. clingo has only whole numbers, of 32 bits."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.event_log import NO_VALUE, EventLog
from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.sequences import Integers

_LARGEST = 2e9  # Rules get a larger number as text.
_PARTS = 1e9  # What rounding takes off is counted in these parts of 1.


class ResultTerms:
    """A number in another unit than its activity's commonest stays a string, so that no rule pools them."""

    def __init__(self, log: EventLog) -> None:
        self._log, self._read = log, log.result.measurements
        self._texts = [terms.string(text) for text in log.result.names]

    def exact(self, rows: Integers) -> pl.Series:
        """Return these events' results as pairs: a whole number or a string, and what rounding took off."""
        return self._of_events(self._pairs, rows)

    def thousandths(self, rows: Integers) -> pl.Series:
        return self._of_events(self._thousandths, rows)

    def sizes(self) -> dict[str, float]:
        """Return the largest number that `exact` and `thousandths` give."""
        sizes = {"result": np.abs(self._rounded(1)), "milli": np.abs(self._rounded(1000))}
        return {name: float(it[it < _LARGEST].max(initial=0)) for name, it in sizes.items()}

    def with_decimals(self) -> list[str]:
        """Return the activities that have a result with decimals."""
        log, codes = self._log, self._log.result.codes
        has_decimals = (codes != NO_VALUE) & (self._remainders[codes] != 0) & log.in_commonest_unit
        return [log.activity.names[it] for it in np.unique(log.activity.codes[has_decimals])]

    def _of_events(self, spelt: pl.Series, rows: Integers) -> pl.Series:
        log = self._log
        return spelt.gather(log.result.codes[rows] + len(self._texts) * ~log.in_commonest_unit[rows])

    @cached_property
    def _pairs(self) -> pl.Series:
        own = zip(self._numbers(1), self._remainders.tolist(), strict=False)
        pairs = [*(f"({number},{rest})" for number, rest in own), *(f"({it},0)" for it in self._texts)]
        return terms.column(pairs, np.arange(len(pairs)))

    @cached_property
    def _thousandths(self) -> pl.Series:
        return terms.column(self._numbers(1000) + self._texts, np.arange(2 * len(self._texts)))

    @cached_property
    def _remainders(self) -> Integers:
        read = self._read
        value = np.where((read.low == read.high) & (np.abs(read.value) < _LARGEST), read.value, 0)
        return ((value - value.round()) * _PARTS).round().astype(np.int64)

    def _numbers(self, factor: int) -> list[str]:
        own = zip(self._rounded(factor).tolist(), self._texts, strict=False)
        return [str(int(it)) if abs(it) < _LARGEST else text for it, text in own]

    def _rounded(self, factor: int) -> NDArray[np.float64]:
        # “<5” is 4 and “>90” is 91, so that each lies on the right side of its own limit.
        read, near = self._read, (self._read.value * factor).round()
        return np.select(
            [read.low == read.high, read.value == read.high, read.value == read.low],
            [near, near - (near / factor > read.value), near + (near / factor < read.value)],
            near,
        )
