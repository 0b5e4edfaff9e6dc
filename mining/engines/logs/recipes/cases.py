"""The cases of a log while it is built, and how rows find them: by key, or by patient and time."""

import numpy as np
import polars as pl

from mining.engines.logs.readers.log_builder import places_in
from mining.engines.logs.recipes.keys import as_keys, matching
from mining.engines.logs.recipes.stays import NO_CASE, Ints, Stays


class Cases:
    """The cases, numbered in their order of appearance. Unless a table lists them, every key is one."""

    def __init__(self, *, exact_keys: bool) -> None:
        self._exact_keys = exact_keys  # In one table, keys need no matching, and a case may be called "NA".
        self.ids = pl.Series(dtype=pl.String)
        self.is_closed = False
        self.left_out = self.ids  # Listed, but by rows that were left out.
        self.stays: Stays | None = None
        self._patients, self.patient_of_case = self.ids, pl.Series(dtype=pl.Int32)

    def __len__(self) -> int:
        return len(self.ids)

    def keys(self, column: pl.Series) -> pl.Series:
        return column if self._exact_keys else as_keys(column)

    def by_key(self, keys: pl.Series, *, adds_cases: bool) -> pl.Series:
        """Return each row's case, or null."""
        run = keys.rle_id()
        if len(run) and 4 * run[-1] < len(run):  # Most files have each case's rows together.
            runs = run.to_numpy()
            firsts = np.flatnonzero(np.append(True, runs[1:] != runs[:-1]))
            return self._by_key(keys.gather(firsts), adds_cases).gather(run)
        return self._by_key(keys, adds_cases)

    def _by_key(self, keys: pl.Series, adds_cases: bool) -> pl.Series:
        if adds_cases and not self.is_closed:
            if self.ids.is_empty() and not keys.has_nulls() and _are_distinct(keys):
                self.ids = keys
                return pl.Series(np.arange(len(keys), dtype=np.int32))
            found = keys.unique(maintain_order=True).drop_nulls()
            self.ids = pl.concat([self.ids, found.filter(matching(found, self.ids).is_null())])
        return matching(keys, self.ids)

    def list_only(self, keys: pl.Series, kept: pl.Series, patients: pl.Series | None) -> None:
        """Make the kept rows of the table of cases the only cases."""
        listed = pl.DataFrame(
            {"key": keys, "patient": keys.clear(len(keys)) if patients is None else patients}
        )
        listed = listed.filter(kept).drop_nulls("key")
        self.ids, self.is_closed = listed["key"].unique(maintain_order=True), True
        others = keys.filter(~kept).drop_nulls().unique()
        self.left_out = others.filter(places_in(others, self.ids).is_null()) if len(others) else others
        if listed.height > len(self.ids):
            listed = listed.group_by("key", maintain_order=True).agg(pl.col("patient").drop_nulls().first())
        of_cases = as_keys(listed["patient"])
        self._patients = of_cases.drop_nulls().unique()
        self.patient_of_case = places_in(of_cases, self._patients)

    def patients(self, column: pl.Series) -> pl.Series:
        """Return each row's patient as a number, or null for one who has no case."""
        return matching(as_keys(column), self._patients)

    def by_time(self, patients: pl.Series, earliest: pl.Series, latest: pl.Series) -> pl.Series:
        """Return the case whose stay contains each event of a patient, or null."""
        assert self.stays
        known = self.patients(patients).set(earliest.is_null(), None)
        found = self.stays.containing(*map(as_numbers, (known, earliest, latest)))
        return pl.Series(found, dtype=pl.Int32).set(pl.Series(found == NO_CASE), None)


def _are_distinct(keys: pl.Series) -> bool:
    first = keys.head(10_000)  # Where cases are interleaved, it shows at once.
    return first.n_unique() == len(first) and keys.n_unique() == len(keys)


def as_numbers(column: pl.Series) -> Ints:
    return column.fill_null(NO_CASE).to_numpy().astype(np.int64, copy=False)
