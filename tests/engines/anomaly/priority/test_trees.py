"""The trees, against trying every cut."""

import math
from itertools import combinations_with_replacement
from random import Random
from statistics import fmean, pvariance

import numpy as np
import pytest

from mining.engines.anomaly.priority import trees

STYLES, SIZES = [trees.ORDERED, trees.CATEGORIES, trees.CYCLE, trees.ORDERED], [9, 5, 8, 4]


def grown(table, values, is_timed, needs_value=(False,) * 4):
    """Grow a tree in which the first two features are of cases, and the others of events."""
    table, rows = np.array(table, np.uint8), np.arange(len(values))
    columns = table[:, :2].copy(), table[:, 2:].copy(), rows, rows, np.array(values, float)
    return trees.grow(
        *columns, is_timed, np.arange(4), np.array(STYLES), np.array(SIZES), np.array(needs_value)
    )


def gains(table, values, minimum):
    """Return the χ² of every allowed cut, less the charge for its feature, by (feature, low, high)."""
    found, mean, variance = {}, fmean(values), pvariance(values)
    for feature, (style, size) in enumerate(zip(STYLES, SIZES, strict=True)):
        filled = len({row[feature] for row in table} - {0})
        charge = (0.75 if style == trees.CATEGORIES else 1.5) * math.log(filled + 1)
        for low, high in combinations_with_replacement(range(1, size), 2):
            allowed = {trees.ORDERED: low == 1 or high == size - 1, trees.CATEGORIES: low == high}
            sides = [
                [it for row, it in zip(table, values, strict=True) if (low <= row[feature] <= high) == inside]
                for inside in (True, False)
            ]
            if allowed.get(style, True) and min(map(len, sides)) >= minimum:
                between = sum(len(side) * (fmean(side) - mean) ** 2 for side in sides)
                found[feature, low, high] = between / variance - charge
    return found


@pytest.mark.parametrize("is_timed", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_every_split_is_the_best_and_parts_its_rows(seed, is_timed):
    random = Random(seed)
    table = [[random.randrange(size) for size in SIZES] for _ in range(240)]
    values = [random.gauss(2 * (2 <= row[seed % 4] <= 4) + (row[0] > 5), 0.6) for row in table]
    values, table = zip(*sorted(zip(values, table, strict=True)), strict=True)
    values = values if is_timed else [float(it > 1.5) for it in values]
    nodes, _, rows = grown(table, values, is_timed)

    assert nodes[0]["child"]
    for node in nodes[nodes["child"] > 0]:
        own = rows[node["begin"] : node["end"]].tolist()
        answers = [values[row] for row in own]
        if is_timed:
            answers = np.clip(answers, answers[len(own) * 3 // 100], answers[len(own) * 95 // 100]).tolist()
        minimum = trees.MIN_TIMED_LEAF if is_timed else trees.MIN_LEAF
        found = gains([table[row] for row in own], answers, minimum)
        feature, low, high = node[["feature", "low", "high"]].tolist()
        assert found[feature, low, high] == pytest.approx(max(found.values()))
        for child, inside in zip(nodes[node["child"] :], (True, False), strict=False):
            expected = [row for row in own if (low <= table[row][feature] <= high) == inside]
            assert rows[child["begin"] : child["end"]].tolist() == expected


@pytest.mark.parametrize("is_timed", [False, True])
def test_noise_is_seldom_split(is_timed):
    random, split = np.random.default_rng(0), 0
    for _ in range(100):
        values = np.sort(random.normal(size=300)) if is_timed else random.random(300) < 0.05
        split += len(grown(random.integers(0, SIZES, (300, 4)), values, is_timed)[0]) > 1
    assert split <= 2
