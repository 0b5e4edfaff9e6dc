"""Reads texts such as "7.2", "<5" and "120 mg/L" as the intervals in which their true values lie."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mining.engines.logs.free_text import is_free_text

PLAIN_NUMBER = r"^[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?$"
# A number this large may be a record number, and is free text. Smaller bounds tell nothing of its digits.
FREE_TEXT_FROM = 10**7

_SHORT = r"(?:[0-9]{1,7}(?:[.,][0-9]+)?|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_LONG = r"[1-9][0-9]{7,29}(?:\.[0-9]+)?"
_PARTS = rf"^(?P<sign>[<>]=?|[≤≥=~])? ?(?P<number>[-+−]?(?:{_LONG}|{_SHORT}))(?P<unit>[^0-9.,=][^=]*)?$"
_SECOND_NUMBER = re.compile(r" ?[-–/:] ?\d")  # As in a blood pressure or a titre.


@dataclass(frozen=True, eq=False)
class Measurements:
    """For each text, the lowest and highest value that it allows: NaN if it is not a number."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    units: NDArray[np.object_]  # As spelled, or "".


def read_plain_numbers(texts: Sequence[str]) -> Measurements:
    series = pl.Series(texts, dtype=pl.String)
    numbers = series.set(~series.str.contains(PLAIN_NUMBER), None).cast(pl.Float64).to_numpy()
    return Measurements(numbers, numbers, np.full(len(texts), "", object))


def read_measurements(texts: Sequence[str]) -> Measurements:
    parts = pl.Series(texts, dtype=pl.String).str.extract_groups(_PARTS).struct.unnest()
    sign, suffix = parts["sign"].fill_null(""), parts["unit"].fill_null("")
    is_read = suffix.is_in([it for it in suffix.unique() if _is_unit(it)]).to_numpy()
    digits = parts["number"].str.replace("−", "-", literal=True)
    number = np.where(is_read, digits.str.replace(",", ".", literal=True).cast(pl.Float64).to_numpy(), np.nan)
    # The comma of "1,234 U/L" may be a decimal mark, or stand between thousands.
    is_ambiguous = digits.str.contains(r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$").fill_null(False).to_numpy()
    other = np.where(is_ambiguous, np.round(number * 1000), number)
    low, high = np.minimum(number, other), np.maximum(number, other)

    def signed(*signs: str) -> NDArray[np.bool_]:
        return sign.is_in(signs).to_numpy() & is_read

    low = np.where(signed(">"), np.nextafter(low, np.inf), low)
    high = np.where(signed("<"), np.nextafter(high, -np.inf), high)
    # Below a positive limit of detection lies nothing negative.
    low = np.where(signed("<", "<=", "≤"), np.where(number > 0, 0, -np.inf), low)
    high = np.where(signed(">", ">=", "≥"), np.inf, high)
    return Measurements(low, high, np.where(is_read, suffix.str.strip_chars().to_numpy(), ""))


def unit_key(unit: str) -> str:
    """Return what all spellings of a unit have in common."""
    return unit.casefold().replace("μ", "u").replace(" ", "")


def _is_unit(suffix: str) -> bool:
    """Tell whether a number with this suffix is a measurement, which every role sees, and not free text."""
    return not _SECOND_NUMBER.match(suffix) and not is_free_text(f"1{suffix}", ())
