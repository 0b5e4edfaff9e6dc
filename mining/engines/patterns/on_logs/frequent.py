"""Chooses, of the frequent patterns, those that are commoner than their parts predict and unlike each other.

The parts are a step and the rest of the pattern. They predict that the step is as often in any other place
(Petitjean, Li, Tatti and Webb's sequential leverage, over the splits that take out one step).
"""

from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from mining.engines.patterns.sequences import NO_ITEM, Integers, PatternSet, Sequences, moment_of

MAX_CANDIDATES = 200_000
TOGETHER = 0.6  # An item that has another beside it this often is the same step, as in a blood panel.
NEARLY_ALWAYS = 0.9
_SAMPLED_EVENTS = 200_000
_MAX_COMPARED_ITEMS = 1_000


def choose_frequent(
    family: PatternSet,
    patterns: PatternSet,
    is_eligible: NDArray[np.bool_],
    sequences: Sequences,
    floor: int,
    level: float,
    most: int,
) -> tuple[list[int], NDArray[np.int64]]:
    """Return the chosen rows, and for each pattern the chosen one that has most of its steps, or -1."""
    rows = np.flatnonzero(patterns.lengths > 1)
    rows = rows[np.argsort(-patterns.case[rows], kind="stable")[:MAX_CANDIDATES]]
    lengths, expected = patterns.lengths[rows], _expected(family, patterns.items[rows], floor)
    excess = patterns.case[rows] - expected
    by_chance = -special.ndtri(level / max(len(family), 1)) * np.sqrt(expected * (1 - 1 / lengths))
    rows, excess = rows[excess > by_chance], excess[excess > by_chance]
    step_of = _steps(sequences)
    kept = is_eligible[rows] & ~_skips_a_step(patterns.take(rows), step_of)
    rows, excess = rows[kept], excess[kept]
    steps = step_of[patterns.items[rows]]
    # A step that comes early precedes most others, which is no news once one finding has placed it.
    is_strict = excess >= NEARLY_ALWAYS**2 * patterns.case[rows] * (1 - 1 / patterns.lengths[rows])
    chosen: list[int] = []
    uses = np.zeros(len(step_of))  # The last stands for NO_ITEM.
    while len(chosen) < most:
        used = uses[steps].sum(axis=1)
        if not (gain := (is_strict | (used == 0)) * excess / (1 + used)).any():
            break
        best = int(gain.argmax())
        chosen.append(int(rows[best]))
        uses[steps[best][steps[best] != NO_ITEM]] += 1
        unlike = _shared(steps, steps[best]) < 2
        rows, excess, steps, is_strict = rows[unlike], excess[unlike], steps[unlike], is_strict[unlike]
    steps = step_of[patterns.items]
    nearest, most_shared = np.full(len(patterns), -1), patterns.lengths // 2
    for row in chosen:
        shared = _shared(steps, steps[row])
        nearest[shared > most_shared], most_shared = row, np.maximum(shared, most_shared)
    return chosen, nearest


def _expected(family: PatternSet, items: NDArray[np.int32], floor: int) -> NDArray[np.float64]:
    """Return the most support that any step and the rest predict. An uncounted order nears the floor."""
    support = np.append(family.case, floor - 1)
    lengths, expected = (items != NO_ITEM).sum(axis=1), np.zeros(len(items))
    for length in np.unique(lengths).tolist():
        own, padding = items[lengths == length], range(length, items.shape[1])
        orders = []
        for moved in range(length):
            rest = [place for place in range(length) if place != moved]
            orders.append([(*rest[:to], moved, *rest[to:], *padding) for to in range(length)])
        found = {it: support[family.rows_of(PatternSet(own[:, it], own))] for it in set(chain(*orders))}
        means = [sum(found[it] for it in placings) / length for placings in orders]
        expected[lengths == length] = np.max(means, axis=0)
    return expected


def _skips_a_step(patterns: PatternSet, step_of: Integers) -> NDArray[np.bool_]:
    """Mark those with two steps in a row that, by another pattern, nearly always have a third between."""
    if patterns.items.shape[1] < 3:
        return np.zeros(len(patterns), np.bool_)
    items, support, count = patterns.items.astype(np.int64), patterns.case, len(step_of)
    first, middle, last = step_of[items[:, :3]].T
    is_triple, is_pair = (patterns.lengths == 3) & (middle != first) & (middle != last), patterns.lengths == 2
    ends, which = np.unique(items[is_triple, 0] * count + items[is_triple, 2], return_inverse=True)
    most = np.zeros(len(ends) + 1)
    np.maximum.at(most, which, support[is_triple])
    links = items[:, :-1] * count + items[:, 1:]
    pairs = links[is_pair, 0]
    between = most[np.searchsorted(ends, pairs)] * np.isin(pairs, ends)
    skipping = pairs[between >= NEARLY_ALWAYS * support[is_pair]]
    return np.asarray((np.isin(links, skipping) & (items[:, 1:] != NO_ITEM)).any(axis=1))


def _steps(sequences: Sequences) -> NDArray[np.int64]:
    """Number the items so that those that mostly come at one time share a number. NO_ITEM keeps its own."""
    sample = slice(None, _SAMPLED_EVENTS)
    moment = np.unique(moment_of(sequences.sequence[sample], sequences.time[sample]), return_inverse=True)[1]
    item, count = sequences.item[sample], len(sequences.items)
    counts, step_of = np.bincount(item, minlength=count), np.append(np.arange(count), NO_ITEM)
    common = np.argsort(-counts, kind="stable")[:_MAX_COMPARED_ITEMS]
    at = sparse.csc_array((np.ones(len(item), np.int32), (moment, item)), shape=(len(item) + 1, count))[
        :, common
    ]
    together = (at.T @ at).toarray()
    for place in range(1, len(common)):
        # Against the geometric mean, so that an item that is everywhere does not swallow the rare ones.
        alike = together[place, :place] / np.sqrt(
            np.maximum(counts[common[:place]] * counts[common[place]], 1)
        )
        if alike.max() >= TOGETHER:
            step_of[common[place]] = step_of[common[alike.argmax()]]
    return step_of


def _shared(steps: Integers, others: Integers) -> NDArray[np.int64]:
    """Count each pattern's steps that are among the others."""
    return np.asarray(np.isin(steps, others[others != NO_ITEM]).sum(axis=1))
