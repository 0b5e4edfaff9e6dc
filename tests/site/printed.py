"""Reads the figures that a report prints."""

import math


def holds(printed, true):
    """Whether a figure such as "5.8", or a range such as "4–5%", is true to its printed precision."""
    scale = 100 if printed.endswith("%") else 1
    ends = printed.removesuffix("%").replace(",", "").split("–")
    return _end(ends[0], -1) <= true * scale <= _end(ends[-1], 1)


def _end(text, outwards):
    if text in ("∞", "<0.1", ">99.9"):
        return {"∞": (math.inf, math.inf), "<0.1": (0, 0.1), ">99.9": (99.9, 100)}[text][outwards > 0]
    return float(text) + outwards * 0.500001 * 10 ** -len(text.partition(".")[2])
