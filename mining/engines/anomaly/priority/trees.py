"""Decision trees that divide the rows of a question into groups of similar patients.

A split is made only where it is far beyond chance, so a tree needs no held-out cases.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.priority.bins import Bytes
from mining.engines.anomaly.priority.timeline import Floats, Mask
from mining.engines.kernels import inlined, inner_kernel, kernel
from mining.engines.logs.calendar_days import Ints

# A row goes to `child` if its feature is from `low` to `high`, and else to the next. A leaf has none.
# `is_estimate` marks a cut in a fine scale, whose neighbouring bins could belong on either side.
SPLIT = np.dtype(
    [
        (name, np.int64)
        for name in ("parent", "child", "feature", "low", "high", "is_estimate", "begin", "end")
    ]
)
Splits = NDArray[Any]

ORDERED, CATEGORIES, CYCLE = range(3)  # How a feature is cut: at a limit, at one value, or around a span.
MAX_DEPTH = 5
MIN_GAIN = 14  # A χ² with one degree of freedom, after a charge for the cuts that were tried.
MIN_LEAF, MIN_TIMED_LEAF = 10, 20
FINE = 200
# A histogram has counts in its low bits and sums in the rest, so that one addition does both.
COUNT_BITS, SUM_UNIT = 20, 2.0**-20


@kernel
def grow(
    cases: Bytes,
    events: Bytes,
    case: Ints,
    event: Ints,
    values: Floats,
    is_timed: bool,
    features: Ints,
    styles: Ints,
    sizes: Ints,
    needs_value: Mask,
) -> tuple[Splits, Floats, Ints]:
    """Grow a tree on these features. They, and timed values, must be in rising order.

    Return its nodes, and each node's values and rows, in their order, from its `begin` to its `end`.
    """
    count, width = len(values), len(features)
    starts = np.zeros(width + 1, np.int64)
    for place in range(width):
        starts[place + 1] = starts[place] + sizes[features[place]]
    cells = np.empty((count, width), np.uint16)
    of_cases, columns = np.searchsorted(features, cases.shape[1]), features.astype(np.uint32)
    columns[of_cases:] -= np.uint32(cases.shape[1])
    for row in range(count):
        for place in range(of_cases):
            cells[row, place] = starts[place] + cases[case[row], columns[place]]
        for place in range(of_cases, width):
            cells[row, place] = starts[place] + events[event[row], columns[place]]

    nodes, depth = np.zeros(2 << MAX_DEPTH, SPLIT), np.zeros(2 << MAX_DEPTH, np.int64)
    rows, histogram = np.empty(count * (MAX_DEPTH + 1), np.int64), np.empty(starts[-1], np.int64)
    for row in range(count):
        rows[row] = row
    nodes[0].parent, nodes[0].end = -1, count
    minimum, made, used, number = MIN_TIMED_LEAF if is_timed else MIN_LEAF, 1, count, 0
    style, needs = styles[features], needs_value[features]
    while number < made:
        node = nodes[number]
        own = rows[node.begin : node.end]
        if depth[number] < MAX_DEPTH and len(own) >= 2 * minimum:
            place = _split(cells, own, values, is_timed, minimum, starts, style, needs, histogram, node)
            if place >= 0:
                node.child, node.feature = made, features[place]
                node.is_estimate = styles[node.feature] == ORDERED and sizes[node.feature] > FINE
                for inside in (True, False):
                    nodes[made].parent, nodes[made].begin, depth[made] = number, used, depth[number] + 1
                    for row in own:
                        cell = cells[row, place] - starts[place]
                        if (node.low <= cell <= node.high) == inside and (cell or not needs[place]):
                            rows[used] = row
                            used += 1
                    nodes[made].end = used
                    made += 1
        number += 1
    return nodes[:made], values[rows[:used]], rows[:used]


@inner_kernel
def _split(
    cells: NDArray[np.uint16],
    rows: Ints,
    values: Floats,
    is_timed: bool,
    minimum: int,
    starts: Ints,
    styles: Ints,
    needs_value: Mask,
    histogram: Ints,
    node: Any,
) -> int:
    """Set the node's limits to those of the best split, and return its feature's place, or -1."""
    count, total, squares = len(rows), 0.0, 0.0
    # The waits that are to be found must not draw a split to themselves.
    floor, ceiling = (values[rows[count * 3 // 100]], values[rows[count * 95 // 100]]) if is_timed else (0, 1)
    for row in rows:
        value = min(max(values[row], floor), ceiling)
        total, squares = total + value, squares + value * value
    mean, variance = total / count, squares / count - (total / count) ** 2
    if variance < 1e-9 or not (is_timed or 2 * _entropy(total, count) > MIN_GAIN):
        return -1
    for cell in range(len(histogram)):
        histogram[cell] = 0
    for row in rows:
        packed = (round((min(max(values[row], floor), ceiling) - mean) / SUM_UNIT) << COUNT_BITS) + 1
        for place in range(cells.shape[1]):
            histogram[cells[row, place]] += packed

    best, chosen, best_inside, best_sum = float(MIN_GAIN), -1, 0.0, 0.0
    for place in range(cells.shape[1]):
        own, style, filled = histogram[starts[place] : starts[place + 1]], styles[place], 0
        # The rows that a cut would divide, and the mean of their values.
        unknown, unknown_sum = _unpacked(own[0] * needs_value[place])
        known = count - unknown
        centre = -unknown_sum / max(known, 1)
        top = len(own) - 1
        for cell in range(1, top + 1):
            filled += own[cell] != 0
            own[cell] += own[cell - 1]
        charge = (0.75 if style == CATEGORIES else 1.5) * math.log(filled + 1)
        for low in range(1, top + 1):
            if own[low] == own[low - 1] and low > 1:
                continue
            first = top if style == ORDERED and low > 1 else low
            for high in range(first, low + 1 if style == CATEGORIES else top + 1):
                inside, summed = _unpacked(own[high] - own[low - 1])
                is_sliver = style == CYCLE and top > 7 and not 3 <= high - low + 1 <= top - 3
                if minimum <= inside <= known - minimum and not is_sliver:
                    between, within = (
                        (summed - centre * inside) ** 2 * known,
                        inside * (known - inside) * variance,
                    )
                    if between > (best + charge + 1e-6) * within:
                        best, chosen, best_inside, best_sum = between / within - charge, place, inside, summed
                        node.low, node.high = low, high
    if chosen >= 0 and not is_timed:  # χ² overstates the evidence of a few rare answers.
        hits = best_sum + mean * best_inside
        left = _entropy(hits, best_inside) + _entropy(total - hits, count - best_inside)
        if 2 * (_entropy(total, count) - left) < MIN_GAIN:
            return -1
    return chosen


@inlined
def _unpacked(cell: int) -> tuple[int, float]:
    return cell & ((1 << COUNT_BITS) - 1), (cell >> COUNT_BITS) * SUM_UNIT


@inner_kernel
def _entropy(hits: float, count: float) -> float:
    """Return the entropy of `count` answers in all, of which `hits` are yes."""
    share = hits / count
    return -hits * math.log(share) - (count - hits) * math.log(1 - share) if 1e-9 < share < 1 - 1e-9 else 0.0
