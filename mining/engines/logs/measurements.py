"""Reads texts such as "7.2", "<5" and "120 mg/L" as the intervals in which their true values lie."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

# A number this large may be a record number, and is free text. Smaller bounds tell nothing of its digits.
FREE_TEXT_FROM = 10**7
LONG_FROM = 10**4  # From here, a whole number with no unit is judged by its activity's other numbers.

_GROUPED = r"[1-9][0-9]{0,2}(?:[.'\u00a0\u202f ][0-9]{3},[0-9]{1,3}|,[0-9]{3}\.[0-9]{1,3})"
SHORT_NUMBER = rf"(?:{_GROUPED}|(?:[0-9]{{1,7}}(?:[.,][0-9]+)?|[.,][0-9]+)(?:e[-+]?[0-9]{{1,3}})?)"
_LONG_NUMBER = r"[1-9][0-9]{7,29}(?:\.[0-9]+)?"
_ANNOTATION = r"\{[\w.#%]{1,20}\}"  # UCUM's, as in {score}.
_SYMBOL = (
    r"(?:(?:[x×*]? ?10(?:[\^*e]\d{1,2}|[³⁶⁹¹²]{1,2})"
    r"|(?:1[.,]73 ?|100 ?)?(?:mc|[fpnuµμmcdk])?"
    r"(?:g%?|l|mol|eq|osm|m[23²³]?|s|i?u|ui|i?e|\[iu\]|pa|kat|cal|gy|v|bq|hz|bar)"
    r"|%|‰|#|°[cf]?|c|f|k|t|cel|deg(?: ?[cf])?|mm ?hg|mm\[hg\]|cm ?h2o|cm\[h2o\]|ph|ppm|au|bpm|insp"
    r"|sec|seconds?|inr|[gt]pt|mio|mil|tsd"
    r"|\[(?:ph|degf|hpf|lpf|ppm|in_i|lb_av|oz_av|arb'u|cfu)\]|(?:24 ?)?hr?s?|min|minutes?|hours?|d|days?|wk"
    r"|weeks?|mo|months?|a|y|yrs?|years?|lbs?|oz|in|cells|thou|mill|copies|cfu|units?|beats|breaths|hpf|lpf"
    rf"|feu|ratio|index|score|points?)(?:{_ANNOTATION})?|{_ANNOTATION})"
)
# Only known units count, since any other word after a number may be a name. "unit 8840" is an OMOP concept.
UNIT = rf"(?:/?{_SYMBOL}(?:[/.·]{_SYMBOL}){{0,3}}(?: feu| ddu| creat)?|unit [0-9]{{1,8}})"
BOUND = r"(?:[<>]=?|=[<>]|[≤≥=~]|(?:less|greater|more) than)"
# A laboratory's mark on a result out of range. Straight after a number, H and L are first taken as units.
FLAG = r"(?: ?\((?:hh?|ll?|high|low)\)| ?[*!↑↓]{1,2}| (?-i:HH?|LL?))"
_SIGNS = {"less than": "<", "greater than": ">", "more than": ">", "=<": "<=", "=>": ">="}

_MEASUREMENT = re.compile(
    rf"({BOUND})? ?([-+−]?(?:{_LONG_NUMBER}|{SHORT_NUMBER})) ?({UNIT})?{FLAG}?", re.IGNORECASE
)
_COMMONEST_FORM = r"^-?[0-9]{1,7}(?:\.[0-9]+)?$"
_PLAIN_NUMBER = r"^[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?$"
_MAY_BE_NUMBER = r"^(?i:[a-z]+ than)?[^A-Za-z]*[0-9]"
_AMBIGUOUS_COMMA = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_DECIMAL_COMMA = r"^[<>≤≥=~ +−-]*(?:[0-9. ]+,(?:[0-9]{1,2}|[0-9]{4,})|0,[0-9]{3})(?:[^0-9,.]|$)"
_UNIT_SPELLINGS = {"cel": "°c", "degc": "°c", "degf": "°f"}


class Measurement(NamedTuple):
    """The lowest and the highest value that a text allows."""

    low: float
    high: float
    value: float  # The one that stands for it where a single number is needed: for "<5", just under 5.
    unit: str = ""  # As spelled.


_NOT_A_NUMBER = Measurement(math.nan, math.nan, math.nan)


@dataclass(frozen=True, eq=False)
class Measurements:
    """The fields of `Measurement` for each of some texts. They are NaN where it is not a number."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    value: NDArray[np.float64]
    units: NDArray[np.object_]

    def unit_codes(self) -> tuple[NDArray[np.int64], list[str]]:
        """Number the units, with 0 for none. Return each text's number, and a spelling of each unit."""
        spelling_of = {"": ""} | {unit_key(unit): unit for unit in sorted(set(self.units.tolist()))}
        code_of = {key: code for code, key in enumerate(spelling_of)}
        if len(code_of) == 1:
            return np.zeros(len(self.units), np.int64), [""]
        return np.array([code_of[unit_key(unit)] for unit in self.units]), list(spelling_of.values())


def read_measurement(text: str, has_decimal_comma: bool = False) -> Measurement:
    """Read one text. Unless `has_decimal_comma` settles it, "1,234" may be 1.234 or 1234."""
    if not (parts := _MEASUREMENT.fullmatch(text)):
        return _NOT_A_NUMBER
    sign, digits, unit = parts.groups("")
    sign, digits = _SIGNS.get(sign.lower(), sign), digits.replace("−", "-")
    mark = max(digits.rfind("."), digits.rfind(","))
    value = float(f"{re.sub('[^-0-9]', '', digits[:mark])}.{digits[mark + 1 :]}" if mark >= 0 else digits)
    if not math.isfinite(value):
        return _NOT_A_NUMBER
    low = high = value
    if not has_decimal_comma and _AMBIGUOUS_COMMA.fullmatch(digits):
        value = float(digits.replace(",", ""))
        low, high = sorted((low, value))
    if sign in ("<", ">"):
        towards = math.inf if sign == ">" else -math.inf
        low, high, value = (math.nextafter(it, towards) for it in (low, high, value))
    if sign in ("<", "<=", "≤"):  # Below a positive limit of detection lies nothing negative.
        low = 0 if value > 0 else -math.inf
    return Measurement(low, math.inf if sign in (">", ">=", "≥") else high, value, unit)


def read_measurements(texts: Sequence[str], *, plain_only: bool = False) -> Measurements:
    """Read texts that tell each other's decimal mark. `plain_only` passes over bounds and units."""
    series = pl.Series(texts, dtype=pl.String)
    is_plain = series.str.contains(_PLAIN_NUMBER if plain_only else _COMMONEST_FORM)
    numbers = np.tile(series.set(~is_plain, None).cast(pl.Float64).to_numpy(), (3, 1))
    units = np.full(len(texts), "", object)
    others = ~is_plain & series.str.contains(r"^[-+]?[0-9., ]+$" if plain_only else _MAY_BE_NUMBER)
    if others.any():
        rows, has_comma = (
            others.arg_true().to_numpy(),
            series.filter(others).str.contains(_DECIMAL_COMMA).any(),
        )
        *columns, units[rows] = zip(*(read_measurement(texts[row], has_comma) for row in rows), strict=True)
        numbers[:, rows] = columns
    return Measurements(numbers[0], numbers[1], numbers[2], units)


@lru_cache(1024)
def unit_key(unit: str) -> str:
    """Return what all spellings of a unit have in common."""
    key = re.sub(r"[ \[\]]|^[x×*]", "", re.sub("μ|mc(?=g|l|mol)", "u", unit.casefold()))
    return _UNIT_SPELLINGS.get(key, re.sub(r"10[*e]", "10^", key))
