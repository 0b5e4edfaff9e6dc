"""Reads a guard as people type it, and as the picture shows it: `mild or moderate`, `≥ 10 and < 50`."""

import math
import re
from collections.abc import Collection

from careweb.errors import Refusal
from mining.engines.logs.measurements import UNIT, unit_key
from mining.engines.pathways.model import Guard

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?"
_BOUND = re.compile(rf"(<=|>=|[<>≤≥=])\s*({_NUMBER})")
_MEASURE = rf"({_NUMBER}(?: ?(?:{UNIT}))?)"
# Other ways to write a range, and how each is written with signs.
_WORDINGS = [
    (re.compile(pattern, re.IGNORECASE), signs)
    for pattern, signs in (
        (r"=>|\bat least(?= [-+.0-9])", ">="),
        (r"=<|\b(?:at most|up to)(?= [-+.0-9])", "<="),
        (r"==", "="),
        (r"(?:^|(?<= and ))(?:over|above|(?:more|greater) than)(?= [-+.0-9])", ">"),
        (r"(?:^|(?<= and ))(?:under|below|less than)(?= [-+.0-9])", "<"),
        (rf"^(?:from |between )?{_MEASURE}(?: ?[-–—] ?| to | and |\.\.){_MEASURE}$", r">= \1 and <= \2"),
        (rf"^{_MEASURE}$", r"= \1"),
    )
]
_OPEN_ENDED = re.compile(
    rf"{_MEASURE} (?:or|and) (?:(more|over|above|higher)|less|under|below|lower)\b", re.I
)
# What has a sign, or only numbers, is meant as a range. As a named result it would never match.
_MEANT_AS_RANGE = re.compile(r"[<>≤≥=≠]|^any number|^[0-9][-–0-9., ]*$")
_UNIT = re.compile(rf"(?<=[0-9]) ?({UNIT})(?= and |$)|(?<=^any number) ({UNIT})$", re.IGNORECASE)


def read_guard(text: str, known: Collection[str] = ()) -> Guard | None:
    """Parse a guard.

    A `known` result is taken as it is, whatever it looks like, and lends its capitals to what is typed.
    """
    spelling = {result.casefold(): result for result in known} | {result: result for result in known}
    text = text.strip()
    if text not in spelling:
        text = _OPEN_ENDED.sub(lambda found: f"{'>=' if found[2] else '<='} {found[1]}", text)
    values, ranges, units = set(), [], dict[str, str]()
    for part in [text] if text in spelling else re.split(r"\s+or\s+", text):
        if part in spelling or part.casefold() in spelling:
            values.add(spelling.get(part, spelling[part.casefold()]))
        elif _MEANT_AS_RANGE.search(signed := _with_signs(part)):
            units |= {unit_key(unit): unit for unit in map("".join, _UNIT.findall(signed))}
            bounds = _UNIT.sub("", signed)
            ranges.append((-math.inf, math.inf) if bounds == "any number" else _range(bounds))
        else:
            values.add("" if part == "no result" else part)
    if len(units) > 1:
        raise Refusal(f"“{text}” has several units. Write all its numbers in one.")
    return Guard(frozenset(values), tuple(ranges), "".join(units.values())) if text else None


def _with_signs(text: str) -> str:
    for wording, signs in _WORDINGS:
        text = wording.sub(signs, text)
    return text


def _range(text: str) -> tuple[float, float]:
    low, high = -math.inf, math.inf
    for part in re.split(r"\s+and\s+", text):
        if not (bound := _BOUND.fullmatch(part)):
            raise Refusal(f"“{text}” is not a range. Write it as: < 400, or as: >= 1.5 and < 4")
        sign, number = bound[1], float(bound[2])
        above = math.nextafter(number, math.inf)
        if sign[0] in ">≥=":
            low = max(low, above if sign == ">" else number)
        if sign[0] in "<≤=":
            high = min(high, number if sign == "<" else above)
    if low >= high:
        raise Refusal(f"No number is {text}. Check the signs.")
    return low, high
