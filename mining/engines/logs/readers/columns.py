"""Finds a column by its name, however that is spelled."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from mining.engines.logs.readers.refusals import ColumnNeeded
from mining.engines.words import listed, quoted

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    """Return a name's words without case, accents or punctuation: "Début_Séjour" equals "debutSejour"."""
    letters = (letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    return tuple(re.findall(r"[^\W_]+", _CAMEL_HUMP.sub(" ", "".join(letters)).casefold()))


@lru_cache(4096)
def key_of(name: str) -> str:
    return "".join(words_of(name))


def guess_column(columns: Iterable[str], synonyms: Sequence[str]) -> str | None:
    """Return the column that is called by the earliest of the synonyms."""
    by_key = {key_of(column): column for column in reversed(list(columns))}
    return next((by_key[key] for key in map(key_of, synonyms) if key in by_key), None)


def named_column(columns: Sequence[str], name: str, field: str) -> str:
    """Return the column that the user means by `name`."""
    if name in columns:
        return name
    alike = [column for column in columns if key_of(column) == key_of(name)]
    if len(alike) != 1:
        raise ColumnNeeded(field, f"No column is called {quoted(name)}. The file has: {listed(columns)}.")
    return alike[0]


def required_column(columns: Sequence[str], synonyms: Sequence[str], field: str) -> str:
    """Return the column that `guess_column` finds, or refuse the file."""
    found = guess_column(columns, synonyms)
    if found is None:
        raise no_column(columns, field)
    return found


def no_column(columns: Sequence[str], field: str) -> ColumnNeeded:
    what = "time" if field == "start" else field
    return ColumnNeeded(field, f"No column was recognised as the {what}. The file has: {listed(columns)}.")
