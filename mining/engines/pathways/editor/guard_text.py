"""Reads a guard as people type it, and as the picture shows it: `mild or moderate`, `≥ 10 and < 50`."""

import math
import re
from collections.abc import Collection

from careweb.errors import Refusal
from mining.engines.pathways.model import Guard

_BOUND = re.compile(r"(<=|>=|[<>≤≥])\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)", re.ASCII)


def read_guard(text: str, known: Collection[str] = ()) -> Guard | None:
    """Parse a guard.

    A `known` result is taken as it is, whatever it looks like, and lends its capitals to what is typed.
    """
    spelling = {result.casefold(): result for result in known} | {result: result for result in known}
    text = text.strip()
    values, ranges = set(), []
    for part in [text] if text in spelling else re.split(r"\s+or\s+", text):
        if part in spelling or part.casefold() in spelling:
            values.add(spelling.get(part, spelling[part.casefold()]))
        elif part == "any number":
            ranges.append((-math.inf, math.inf))
        elif part.startswith(tuple("<>≤≥")):
            ranges.append(_range(part))
        else:
            values.add("" if part == "no result" else part)
    return Guard(frozenset(values), tuple(ranges)) if text else None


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
