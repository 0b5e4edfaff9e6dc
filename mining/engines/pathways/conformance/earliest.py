"""Moves each match of an alignment to the earliest event that serves as well, at the same cost."""

import numpy as np

from mining.engines.kernels import kernel
from mining.engines.pathways.grouping import Flags, Ints, offsets_of
from mining.engines.pathways.model import Pathway

_LONG_AGO = np.iinfo(np.int64).min


def match_earliest(pathway: Pathway, rows: tuple[Ints, ...], items: tuple[Ints, ...]) -> None:
    """Change the items of the rows in place.

    `rows` are each move's case, node and item. `items` are each item's case, label, `opens` and `closes`,
    in order of time. Only items of one label stand in for each other, and none whose label is negative.
    """
    arcs = [(step, each) for step in pathway.steps for each in pathway.neighbours(step, ahead=False)]
    later, earlier = np.array(arcs, np.int64).reshape(-1, 2).T.copy()
    is_free = np.ones(len(pathway.nodes), bool)
    is_free[[node for runs in pathway.protections for run in runs for node in run]] = False
    _shift(*rows, *items, offsets_of(later, len(is_free)), earlier, is_free)


@kernel
def _shift(
    case: Ints,
    node: Ints,
    item: Ints,
    item_case: Ints,
    label: Ints,
    opens: Ints,
    closes: Ints,
    offsets: Ints,
    earlier: Ints,
    is_free: Flags,
) -> None:
    """`earlier` lists the steps that lead to each node. An item may not open before those have closed."""
    is_matched, alike = np.zeros(len(label), np.bool_), np.full(len(label), -1)
    latest = np.full(len(label) and max(label.max(), 0) + 1, -1)
    for each, own in enumerate(label):
        if own >= 0:
            if latest[own] >= 0 and item_case[latest[own]] == item_case[each]:
                alike[each] = latest[own]
            latest[own] = each
    for each in item:
        if each >= 0:
            is_matched[each] = True
    done, done_in = np.full(len(is_free), _LONG_AGO), np.full(len(is_free), -1)
    for row, step in enumerate(node):
        if step < 0:
            continue
        ready = _LONG_AGO
        for arc in range(offsets[step], offsets[step + 1]):
            if done_in[earlier[arc]] == case[row]:
                ready = max(ready, done[earlier[arc]])
        if item[row] >= 0:
            other = alike[item[row]] if is_free[step] else -1
            while other >= 0 and opens[other] >= ready:
                if not is_matched[other]:
                    is_matched[item[row]], is_matched[other], item[row] = False, True, other
                other = alike[other]
            ready = max(ready, closes[item[row]])
        done[step] = max(ready, done[step]) if done_in[step] == case[row] else ready
        done_in[step] = case[row]
