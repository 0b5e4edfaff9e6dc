"""Groups of similar patients: the nodes of every question's tree, each with what is usual in it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.engines.anomaly.priority.bins import Bytes
from mining.engines.anomaly.priority.timeline import Floats
from mining.engines.anomaly.priority.trees import Splits
from mining.engines.kernels import inlined, kernel
from mining.engines.logs.calendar_days import Ints
from mining.engines.time_units import DAY, HOUR, MINUTE, SECOND

_SPLIT = ["parent", "child", "feature", "low", "high", "is_estimate"]
# A field with two values has that for no or early, then that for yes or late.
GROUP = np.dtype(
    [
        *((name, np.int64) for name in _SPLIT),
        ("needs_value", np.int64),  # A row with no value of its feature is judged here, and not below.
        ("question", np.int64),
        ("baseline", np.int64),  # The group above it with the most or the promptest care.
        ("rows", np.int64),  # In the whole reference log, as are the next.
        ("answers", np.int64, 2),  # Rows with each answer. For times, those that keep each limit.
        ("limits", np.float64, 2),  # Round times, each of which about 9 in 10 keep.
        ("explained", np.float64),  # The share of the question's variance that its tree explains.
        # How ordinary the answer is for other patients: their share with it, or their usual time's z-score.
        ("contrast", np.float64, 2),
        ("usual", np.float64),  # The median time.
        ("origins", np.float64, 2),  # With `scales`, these turn the logarithm of a time into a z-score.
        ("scales", np.float64, 2),
        ("vagueness", np.float64),  # How loosely the anchor fixes the time. The tightest one judges a wait.
        ("excuses", np.bool_),  # The anchor is an optional step, and the activity mostly follows it.
    ],
    align=True,
)
Groups = NDArray[Any]
Rows = NDArray[np.uint32]  # Twice each row's number, plus one once it has been at a border.

PRIOR_ROWS = 60  # A small group borrows its spread from the others, as if they gave it this many rows.
MIN_SPREAD = 0.2
# The tails are measured between these quantiles, since waits are seldom log-normal out there.
TAIL, TAIL_Z, TAIL_WIDTH, TAIL_PRIOR_ROWS = (0.7, 0.94), 1.555, 1.03, 100
_ROUND_TIMES = np.array(
    [
        *(SECOND * it for it in (0, 1, 2, 5, 10, 15, 20, 30, 45)),
        *(
            MINUTE * it
            for it in (*range(1, 10), *range(10, 60, 5), *range(60, 120, 15), *range(120, 360, 30))
        ),
        *(HOUR * it for it in (*range(6, 24), *range(24, 72, 6))),
        *(DAY * it for it in range(3, 3660)),
    ]
)


def answer_groups(splits: Splits, values: Floats, is_telling: list[bool]) -> Groups:
    """Describe a tree of answers that are yes or no. Only telling splits make a contrast."""
    groups = _groups(splits)
    rows = groups["rows"]
    yes = np.add.reduceat(values, splits["begin"])
    groups["answers"][:, 1], groups["answers"][:, 0] = yes, rows - yes
    if len(groups) > 1:
        variance, rate = yes * (1 - yes / rows), (yes + 0.5) / (rows + 1)
        groups["explained"] = 1 - variance[splits["child"] == 0].sum() / variance[0]
        groups["contrast"] = _highest_elsewhere(splits, is_telling, np.array([1 - rate, rate]).T).clip(0)
    return groups


def _highest_elsewhere(splits: Splits, is_telling: list[bool], values: Floats) -> Floats:
    """Return for each node the highest values of the leaves that a telling split parts it from."""
    children, highest = splits["child"].tolist(), values.tolist()
    for node, child in reversed(list(enumerate(children))):
        if child:
            highest[node] = list(map(max, highest[child], highest[child + 1]))
    elsewhere = [[-math.inf, -math.inf]] * len(children)
    for node, child in enumerate(children):
        for own, sibling in ((child, child + 1), (child + 1, child)) if child else ():
            elsewhere[own] = list(
                map(max, elsewhere[node], highest[sibling] if is_telling[node] else elsewhere[node])
            )
    return np.array(elsewhere)


def time_groups(
    splits: Splits, logs: Floats, is_telling: list[bool], offset: float, unit: int | None
) -> Groups:
    """Describe a tree of quantities, given as log(value + offset). Times have limits in whole `unit`s."""
    groups = _groups(splits)
    rows, is_leaf = groups["rows"], splits["child"] == 0
    places = splits["begin"] + np.outer([0.1, 0.16, 0.5, 0.84, 0.9], rows).astype(np.int64)
    lowest, low, median, high, highest = logs[places]
    in_leaf = np.repeat(is_leaf, rows)
    residuals = (logs - np.repeat(median, rows))[in_leaf]
    pooled = np.abs(_quantiles(residuals, (0.16, 0.84)))
    if (
        len(groups) > 1
    ):  # The root's quantiles miss a small group with a pace of its own. A variance does not.
        within = (pooled.sum() / 2) ** 2
        whole = max(((high[0] - low[0]) / 2) ** 2, within + np.repeat(median, rows)[in_leaf].var(), 1e-9)
        groups["explained"] = 1 - within / whole
    spreads = rows * np.array([median - low, high - median]) + PRIOR_ROWS * pooled[:, None]
    down, up = spreads = np.maximum(spreads / (rows + PRIOR_ROWS), MIN_SPREAD)

    z = residuals / np.where(residuals > 0, np.repeat(up, rows)[in_leaf], np.repeat(down, rows)[in_leaf])
    tails = _quantiles(z, (1 - TAIL[0], 1 - TAIL[1], *TAIL)).reshape(2, 2) * [[-1], [1]]
    trust = len(z) / (len(z) + TAIL_PRIOR_ROWS)
    stretch = np.maximum(trust * (tails[:, 1] - tails[:, 0]) / TAIL_WIDTH + 1 - trust, 0.5)
    shift = trust * tails[:, 1] + (1 - trust - stretch) * TAIL_Z
    groups["scales"] = spreads.T * (stretch * (-1, 1))
    groups["origins"] = median[:, None] + spreads.T * (shift * (-1, 1))
    signed = np.outer(median, (-1, 1))
    groups["contrast"] = ((_highest_elsewhere(splits, is_telling, signed) - signed) / spreads.T).clip(0)
    groups["usual"] = np.exp(median) - offset
    # Of two anchors that fix a time equally well, the earlier shows a delay more clearly.
    groups["vagueness"] = np.log(np.exp(median + up) - np.exp(median - down)) + np.log(up + down) * 0.35
    groups["vagueness"] += 3 / np.sqrt(rows)  # Of many small groups, some are tight by chance.
    if unit is None:
        groups["limits"] = [
            [float(f"{math.exp(it) - offset:.7g}") for it in pair]
            for pair in zip(lowest, highest, strict=True)
        ]
        return groups
    round_times = _ROUND_TIMES[_ROUND_TIMES % unit == 0] if unit > SECOND else _ROUND_TIMES
    groups["limits"][:, 0] = round_times[
        np.searchsorted(round_times, np.exp(lowest) - offset + SECOND / 2) - 1
    ]
    groups["limits"][:, 1] = round_times[
        np.searchsorted(round_times[:-1], np.exp(highest) - offset - SECOND / 2)
    ]
    return groups


def _groups(splits: Splits) -> Groups:
    groups = np.zeros(len(splits), GROUP)
    for name in _SPLIT:
        groups[name] = splits[name]
    groups["rows"] = splits["end"] - splits["begin"]
    return groups


def _quantiles(values: Floats, shares: tuple[float, ...]) -> Floats:
    return np.sort(values)[[int(share * len(values)) for share in shares]]


@kernel
def route(
    groups: Groups,
    root: int,
    cases: Bytes,
    events: Bytes,
    case: Ints,
    event: Ints,
    values: Floats,
    offset: float,
    counts: Ints,
) -> tuple[Ints, Floats]:
    """Return each row's group and, if there is an `offset`, its z-score there and in the baseline group.

    A z-score is negative for what is early. A row at a cut's border, or with no value, stays above it.
    `counts` gets each group's rows and answers.
    """
    judged, z = np.empty(len(case), np.int64), np.zeros((2, len(case)))
    rows, spare = np.empty(len(case), np.uint32), np.empty(len(case), np.uint32)
    for row in range(len(case)):
        rows[row] = 2 * row
    # Rows go down a node at a time, since a branch for each row would be mispredicted half of the time.
    waiting: list[tuple[Any, int, int]] = [(np.int64(root), 0, len(case))]
    while waiting:
        node, begin, end = waiting.pop()
        group, own = groups[node], rows[begin:end]
        _count(node, group, own, values, offset != 0, judged, counts[node])
        if group.child and end > begin:
            column = group.feature - cases.shape[1]
            if column < 0:
                inside, outside = _divide(group, own, cases[:, group.feature], case, spare)
            else:
                inside, outside = _divide(group, own, events[:, column], event, spare)
            waiting.append((group.child, begin, begin + inside))
            waiting.append((group.child + 1, begin + inside, begin + inside + outside))
    for row in range(len(case) if offset else 0):
        logarithm = math.log(values[row] + offset)
        for place, node in enumerate((judged[row], groups[judged[row]].baseline)):
            group = groups[node]
            side = int(values[row] > group.usual)
            z[place, row] = (2 * side - 1) * max(0, (logarithm - group.origins[side]) / group.scales[side])
    return judged, z


@inlined
def _count(
    node: int, group: Any, rows: Rows, values: Floats, is_timed: bool, judged: Ints, counts: Ints
) -> None:
    """Count a group's rows and answers, and have it judge the rows that have not been at a border."""
    low, high = (group.limits[0], group.limits[1]) if is_timed else (1.0, 0.0)
    above = below = 0
    for entry in rows:
        row = np.uint32(entry >> 1)
        above += values[row] >= low
        below += values[row] <= high
        judged[row] += (node - judged[row]) * (1 - (entry & 1))
    counts[0] += len(rows)
    counts[1] += above if is_timed else below
    counts[2] += below if is_timed else above


@inlined
def _divide(group: Any, rows: Rows, feature: Bytes, owner: Ints, spare: Rows) -> tuple[int, int]:
    """Put first the rows of a group's first child, then those of its second. Return how many each has."""
    low, high, is_estimate, takes_all = group.low, group.high, group.is_estimate > 0, not group.needs_value
    cut, inside, outside = low - 1 if low > 1 else high, np.uint64(0), np.uint64(0)
    for entry in rows:
        value = feature[owner[np.uint32(entry >> 1)]]
        goes_on, is_inside = takes_all | (value > 0), (low <= value) & (value <= high)
        rows[inside] = spare[outside] = entry | (is_estimate & (cut <= value) & (value <= cut + 1))
        inside += np.uint64(goes_on & is_inside)
        outside += np.uint64(goes_on & ~is_inside)
    for place in range(outside):
        rows[inside + place] = spare[place]
    return int(np.int64(inside)), int(np.int64(outside))
