"""Finds the columns of two tables that hold the same keys.

Row numbers and small codes overlap by chance. So whole numbers that lie close together need more evidence:
the rows that they match are close in time, their names agree, or one column ranges over all of the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from mining.engines.logs.readers.columns import key_of
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.profiles import USUAL, YEAR, Profile, mean, median, whole_rows
from mining.engines.time_units import DAY

MAX_KEYS = 4000
MAX_ROWS = 1000
MAX_ROWS_PER_KEY = 200
LONG_CODE = 100_000
CLOSE = 0.3  # The share of rows, beyond chance, that must lie near those that they match.
MARGIN = 2 * DAY


@dataclass(frozen=True)
class Link:
    """A column whose values are found in a column of another table."""

    column: Column
    key: Column
    score: float
    closeness: float | None  # None where there are no times to compare.

    @property
    def is_close(self) -> bool:
        return self.closeness is not None and self.closeness >= CLOSE


class Links:
    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.of = cache(_link)
        for table in profiles:
            for other in profiles:
                if other is not table and table.moments and not table.birth:
                    self._mark_birth(table, other)

    def to(self, table: Profile, other: Profile, keys: Sequence[Column]) -> list[Link]:
        """Return the links to some columns of the other table."""
        found = (self.of(table, column, other, key) for column in table.key_columns for key in keys)
        return [link for link in found if link]

    def best(self, table: Profile, other: Profile, key: Column | None = None) -> Link | None:
        """Return the likeliest link to a column of the other table, or to any that tells its rows apart."""
        keys = [key] if key else [each for each in other.key_columns if each.is_unique]
        pairs = [(column, each) for column in table.key_columns for each in keys]
        named = (
            self.of(table, own, other, each) for own, each in pairs if _are_named_alike(own, other, each)
        )
        # A namesake whose rows lie close in time spares trying the other columns.
        found = [link for link in named if link and link.is_close] or self.to(table, other, keys)
        return max(found, key=lambda link: link.score, default=None)

    def _mark_birth(self, table: Profile, other: Profile) -> None:
        """Take a date for a birth, if it lies years before nearly all the rows that refer to its row."""
        first = table.moments[0]
        if not (first.is_date and other.moments) or table.span or not (link := self.best(other, table)):
            return
        if link.column.is_unique and not any(not moment.is_date for moment in other.moments):
            return
        events = pl.DataFrame({"key": link.column.keys, "time": other.moments[0].times})
        pairs = events.join(pl.DataFrame({"key": link.key.keys, "born": first.times}), on="key")
        ages = pairs["time"] - pairs["born"]
        if median(ages) > 3 * YEAR and mean(ages >= 0) > 0.95:
            table.mark_birth(first)


def _link(table: Profile, column: Column, other: Profile, key: Column) -> Link | None:
    if key.count > MAX_ROWS_PER_KEY * key.distinct or (hints.ROW(key.name) and key.is_counter):
        return None
    some = column.hashes[:MAX_KEYS]
    hits = int((key.hashes[key.hashes.searchsorted(some).clip(max=len(key.hashes) - 1)] == some).sum())
    is_named = _are_named_alike(column, other, key)
    # A sample of the other table holds only its share of the keys, and may hold none of these.
    found = min(hits / len(some) / other.share, 1)
    if not (found >= 0.5 and hits >= min(3, len(some))) and not (
        is_named and (found >= 0.1 or other.share < 1)
    ):
        return None
    is_few = column.integers is not None and hits < (2 if column.integers[0] > LONG_CODE else 3)
    is_by_chance = is_few or hits / len(some) < 3 * _density(column, key)
    reach = min(_reach(column, key) * other.share / table.share, 1) if is_by_chance else 1
    if not (key.is_unique or is_named or column.distinct >= 5):
        return None
    if is_by_chance and not is_named and other.moments and column.distinct < key.distinct / 100:
        return None  # A few small codes are among any row numbers.
    closeness = _closeness(table, column, other, key)
    link = Link(column, key, 0, closeness)
    if is_by_chance and not link.is_close:
        has_stays = closeness is not None and (other.span or not other.moments[0].is_date)
        if is_named and has_stays and column.is_counter and key.is_counter and table.height != other.height:
            return None
        is_twin = column.is_counter and not table.moments and len(column.hashes) == hits == len(key.hashes)
        if not (is_named or is_twin) and (has_stays or column.is_counter or found < 0.9 or reach < 0.7):
            return None
    covered = hits / len(some) * len(column.hashes) / len(key.hashes)
    score = found + is_named + 2 * (closeness or 0) + (not is_by_chance) + (reach + covered) / 2
    return Link(column, key, score - column.is_counter / 2, closeness)


def _are_named_alike(column: Column, other: Profile, key: Column) -> bool:
    if hints.ANONYMOUS(key.name):
        stem = key_of(other.name)[:5]
        return (
            key.is_unique and len(stem) > 2 and stem in key_of(column.name) and "row" not in key_of(key.name)
        )
    return key_of(column.name) == key_of(key.name)


def _density(column: Column, key: Column) -> float:
    """Return the chance that a number of the column's range is among the keys."""
    if column.integers is None or key.integers is None:
        return 0
    low, high = max(column.integers[0], key.integers[0]), min(column.integers[-1], key.integers[-1])
    within = key.integers.searchsorted(high, "right") - key.integers.searchsorted(low)
    return float(within / max(high - low + 1, 1))


def _reach(column: Column, key: Column) -> float:
    """Return how much of the keys' range the column's numbers cover."""
    if column.integers is None or key.integers is None:
        return 1
    places = key.integers.searchsorted(column.integers[[0, -1]])
    return float((places[1] - places[0] + 1) / len(key.integers))


def _closeness(table: Profile, column: Column, other: Profile, key: Column) -> float | None:
    """Return the share of rows near the time of a row that they match, beyond what wrong matches give."""
    theirs = [each.times for each in other.moments if each.filled >= USUAL and not other.is_remote(each)]
    if not (table.moments and theirs) or table.has_numbered_times or other.lists_people:
        return None
    margin = MARGIN if len(theirs) > 1 else 7 * MARGIN
    spans = pl.select(
        key=key.keys, first=pl.min_horizontal(theirs) - margin, last=pl.max_horizontal(theirs) + margin
    ).drop_nulls()
    times = max(table.moments, key=lambda moment: moment.filled >= USUAL).times
    rows = whole_rows(key=column.keys, time=times).join(spans, on="key", how="semi")
    if rows.is_empty():
        return None
    rows = rows.gather_every(rows.height // MAX_ROWS + 1).with_row_index()

    def share_near(rows: pl.DataFrame) -> float:
        near = rows.join(spans, on="key").filter(pl.col("time").is_between("first", "last"))
        return near["index"].n_unique() / rows.height

    shuffled = rows.with_columns(rows["key"].gather(np.random.default_rng(0).permutation(rows.height)))
    true, by_chance = share_near(rows), share_near(shuffled)
    # Where all rows are close in time, as in one week's export, times tell nothing.
    return None if by_chance > 0.6 else (true - by_chance) / (1 - by_chance)
