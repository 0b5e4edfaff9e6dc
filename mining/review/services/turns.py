"""The order in which a study's cases and the review rules' take turns in a queue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Ranks = NDArray[np.int64]


def take_turns(study: Ranks, rules: Sequence[Ranks], turns_taken: int) -> Ranks:
    """Give every second place to the study, and the others to each rule in turn. No case comes twice.

    A queue is worked out anew after each verdict, so `turns_taken` says whose turn comes first.
    """
    by_rules = _alternate([it for it in rules if len(it)], turns_taken // 2)
    return _alternate([study, by_rules], turns_taken)


def _alternate(lists: Sequence[Ranks], first: int) -> Ranks:
    if not lists:
        return np.empty(0, np.int64)
    count = len(lists)
    turn = [np.arange(len(it)) * count + (number - first) % count for number, it in enumerate(lists)]
    merged = np.concatenate(lists)[np.argsort(np.concatenate(turn), kind="stable")]
    return merged[np.sort(np.unique(merged, return_index=True)[1])]
