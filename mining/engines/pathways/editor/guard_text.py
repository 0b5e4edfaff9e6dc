"""Reads a guard as people type it, and as the picture shows it: `mild or moderate`, `≥ 10 and < 50`."""

import math
import re
from collections.abc import Collection

from careweb.errors import Refusal
from mining.engines.logs.measurements import UNIT, unit_key
from mining.engines.pathways.model import Guard

_BOUND = re.compile(r"(<=|>=|[<>≤≥])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)", re.ASCII)
_UNIT = re.compile(rf"(?<=[0-9]) ?({UNIT})(?= and |$)|(?<=^any number) ({UNIT})$", re.IGNORECASE)


def read_guard(text: str, known: Collection[str] = ()) -> Guard | None:
    """Parse a guard.

    A `known` result is taken as it is, whatever it looks like, and lends its capitals to what is typed.
    """
    spelling = {result.casefold(): result for result in known} | {result: result for result in known}
    text = text.strip()
    values, ranges, units = set(), [], dict[str, str]()
    for part in [text] if text in spelling else re.split(r"\s+or\s+", text):
        if part in spelling or part.casefold() in spelling:
            values.add(spelling.get(part, spelling[part.casefold()]))
        elif part.startswith((*"<>≤≥", "any number")):
            units |= {unit_key(unit): unit for unit in map("".join, _UNIT.findall(part))}
            bounds = _UNIT.sub("", part)
            ranges.append((-math.inf, math.inf) if bounds == "any number" else _range(bounds))
        else:
            values.add("" if part == "no result" else part)
    if len(units) > 1:
        raise Refusal(f"“{text}” has several units. Write all its numbers in one.")
    return Guard(frozenset(values), tuple(ranges), "".join(units.values())) if text else None


def _range(text: str) -> tuple[float, float]:
    low, high = -math.inf, math.inf
    for part in re.split(r"\s+and\s+", text):
        if not (bound := _BOUND.fullmatch(part)):
            raise Refusal(f"“{text}” is not a range. Write it as: < 400, or as: >= 1.5 and < 4")
        number = float(bound[2])
        if bound[1] in (">", "<=", "≤"):
            number = math.nextafter(number, math.inf)
        low, high = (max(low, number), high) if bound[1][0] in ">≥" else (low, min(high, number))
    if low >= high:
        raise Refusal(f"No number is {text}. Check the signs.")
    return low, high
