"""What the cells of a sampled column look like."""

import re
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.readers.time_of_day import CLOCK, without_date
from mining.engines.logs.readers.times import share_of_dates, without_blanks
from mining.engines.logs.recipes.keys import as_keys, loose_keys
from mining.engines.logs.recipes.proposing import hints

CELLS = 200  # Spread over the sample, they tell a column's kind.
DATE_CELLS = 40
CELL_LENGTH = 80

_BARE_CLOCK = r"^(?:[01]?[0-9]|2[0-3])\.?[0-5][0-9]$"
_DUMMY_DATE = r"^(?:1899-12-3[01]|190[04]-01-01|1970-01-01|30.12.1899|12.30.1899|01.01.1900)"
_DATE = r"[0-9][^0-9]+[0-9]+[^0-9]+[0-9]|[^\W\d_]{3}.*[0-9]{2}"
_SERIAL = r"^(?:3[6-9]|4[0-9])[0-9]{3}(?:[.,][0-9]+)?$"  # From 1998 to 2036.
_COMPACT_DATE = r"^(?:19|2[0-2])[0-9]{6}"
_NUMBER = r"^[<>≤≥=]*\s?[-+]?(?:[0-9][0-9,]*\.?[0-9]*|\.[0-9]+)$"
_UNIT = (
    r"(?i)^(?:[%°]\w?|[mµunpk]?(?:g|l|mol|eq|iu|ie|u|m|s|pa)|dl|fl|cm|units?|bpm|mm ?\[?hg\]?|cel|"
    r"sec|min|mcg|\{.*\}|[^ ]{0,8}/[^ ]{1,12})$"
)
_ANSWER = r"(?i)^(?:[a-z]|yes|no|true|false|ja|nein|nee|oui|non|si)$"
_MOVE = r"(?i)^(?:transfer|admi|disch|verleg|aufnahme|entlass|mutation|entr[eé]e|sortie|traslad|overpl)"
_PERSON = r"(?i)^(?:dr|prof|mrs?|ms|nurse|doctor|clerk|user|sr|rn|dra|dott|drs)\b|^[^\W\d_]{2,4}\. [^\W\d_]"

_CAPITALISED = r"[A-ZÀ-ÞĀ-Ž](?:[^\W\d_]|['’.-])*"
_PARTICLE = "van|von|de[nrl]?|d[aiu]|dos|l[ae]|al|bin"
_FULL_NAME = rf"^{_CAPITALISED},?(?: (?:{_CAPITALISED}|{_PARTICLE})){{0,3}} {_CAPITALISED}$"


class Column:
    """A column of a sample, with its blanks as nulls."""

    def __init__(self, cells: pl.Series) -> None:
        self.name, self.cells = cells.name, without_blanks(cells)
        self.count = self.cells.count()
        self.filled = self.count / max(len(cells), 1)
        filled = self.cells.drop_nulls() if self.cells.has_nulls() else self.cells
        some = filled[np.arange(0, self.count, self.count // CELLS + 1, dtype=np.uint32)]
        self._some = [cell[:CELL_LENGTH] for cell in some.to_list()]
        self._shares: dict[str, float] = {}

    def share(self, pattern: str) -> float:
        if pattern not in self._shares:
            self._shares[pattern] = _share(self._some, pattern)
        return self._shares[pattern]

    @cached_property
    def distinct(self) -> int:
        return self.cells.n_unique() - self.cells.has_nulls()

    @property
    def is_unique(self) -> bool:
        """Return whether it could tell the rows apart, allowing for a few that are repeated."""
        return self.filled >= 0.95 and self.distinct >= 0.98 * self.count

    @cached_property
    def _figures(self) -> list[str]:
        """Return some cells, less the few words that a sheet has in place of a time, such as "not done"."""
        if self.share("[0-9]") in (0, 1):
            return self._some
        words = {cell for cell in self._some if not re.search("[0-9]", cell)}
        return [cell for cell in self._some if cell not in words] if len(words) <= 5 else self._some

    @cached_property
    def is_clock(self) -> bool:
        cells = self._figures
        if _share(cells, _DUMMY_DATE) > 0.8:
            return bool(without_date(pl.Series(cells)).str.contains(CLOCK).mean())
        is_bare = hints.CLOCK(self.name) and _share(cells, _BARE_CLOCK) > 0.9
        return _share(cells, CLOCK) > 0.7 or (is_bare and _share(cells, r"^0|\.|^.{4}$") > 0.5)

    @cached_property
    def is_serial(self) -> bool:
        """Return whether it holds Excel's date numbers, as a sheet saved without its formats does."""
        if _share(self._figures, _SERIAL) <= 0.9 or hints.KEY(self.name):
            return False
        return hints.NUMBERED_TIME(self.name) or self.share("[.,][0-9]{3}") > 0.5

    @cached_property
    def is_dated(self) -> bool:
        if self.is_serial:
            return True
        cells = self._figures
        is_compact = _share(cells, _COMPACT_DATE) > 0.7 and not hints.KEY(self.name)
        if not (is_compact or _share(cells, _DATE) > 0.7) or self.is_clock:
            return False
        return share_of_dates(pl.Series(cells[:: len(cells) // DATE_CELLS + 1])) > 0.7

    @property
    def is_time(self) -> bool:
        return self.is_dated or self.is_clock

    @cached_property
    def is_number(self) -> bool:
        return self.share(_NUMBER) > 0.6 and not self.is_time

    @cached_property
    def is_whole_number(self) -> bool:
        return self.share(r"^-?[0-9]{1,18}(?:\.0)?$") > 0.98 and not self.is_time

    @cached_property
    def is_unit(self) -> bool:
        return self.share(_UNIT) > 0.6 and self.share(_ANSWER) < 0.9 and not self.is_time

    @cached_property
    def is_words(self) -> bool:
        """Return whether people could read its cells as names, unlike numbers, keys and answers."""
        is_key = self.share(r"^[^ ]*[0-9][^ ]*[0-9][^ ]*$") > 0.6
        is_text = self.share(r"[^\W\d_]{2}") > 0.6 and self.share(_ANSWER) < 0.9
        return is_text and not (is_key or self.is_time or self.is_unit)

    @cached_property
    def is_free_text(self) -> bool:
        """Return whether it holds sentences, few of which repeat."""
        return self.count >= 8 and self.distinct > 0.9 * self.count and self.share(r"^(?:[^ ]+ ){3}") > 0.8

    @cached_property
    def is_move(self) -> bool:
        """Return whether its cells are such as "admit", "transfer" and "discharge"."""
        return self.share(_MOVE) > 0.4

    @cached_property
    def names_people(self) -> bool:
        return self.share(_PERSON) > 0.5 or hints.STAFF(self.name)

    @cached_property
    def names_patients(self) -> bool:
        """Return whether it is headed as a patient's name, address or the like."""
        return hints.PERSONAL(self.name) or (self.is_words and hints.WHO(self.name))

    @cached_property
    def holds_full_names(self) -> bool:
        """Return whether its cells are written as "Given Family" or "Family, Given", and seldom repeat."""
        is_other = hints.NOT_A_PERSON(self.name) or hints.PLACE(self.name) or hints.STAFF(self.name)
        return not is_other and self.distinct > 0.5 * self.count and self.share(_FULL_NAME) > 0.6

    @cached_property
    def may_be_key(self) -> bool:
        is_odd = (
            self.share(r"[^\W\d_].* .* | .* .*[^\W\d_]|^.{65}") > 0.2
            or self.share(r"^-?[0-9]*[.,][0-9]*[1-9]") > 0.5
        )
        return self.count > 0 and not (is_odd or self.is_time) and self.share(_ANSWER) < 0.9

    @cached_property
    def keys(self) -> pl.Series:
        return loose_keys(as_keys(self.cells))

    @cached_property
    def ranks(self) -> pl.Series:
        """Return the rank of each cell that is a number."""
        return self.cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).rank()

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """Return a sorted hash of each distinct key. The first of them are a fair sample."""
        return np.sort(self.keys.drop_nulls().unique().hash().to_numpy())

    @cached_property
    def integers(self) -> NDArray[np.int64] | None:
        """Return its distinct values in order, if they are whole numbers."""
        if not self.is_whole_number:
            return None
        return self.keys.cast(pl.Int64, strict=False).drop_nulls().unique().sort().to_numpy()

    @cached_property
    def is_counter(self) -> bool:
        """Return whether it only numbers the rows."""
        if self.integers is None or not self.is_unique:
            return False
        return bool(self.integers[-1] - self.integers[0] < 1.2 * len(self.integers))


def _share(cells: list[str], pattern: str) -> float:
    """Return the share of cells that match. For so few, Python is quicker than a call to polars."""
    return sum(map(bool, map(re.compile(pattern).search, cells))) / max(len(cells), 1)
