"""Finds the activities that come in any order, and so make nearly every sequence of them frequent."""

import numpy as np
from scipy import special

from mining.engines.criteria.cases import Mask
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.discovery.background import MAX_TRACES, without_usual_place
from mining.engines.pathways.traces import Traces
from mining.engines.patterns.on_logs.items import activity_item
from mining.engines.patterns.search import SearchBounds, search
from mining.engines.patterns.sequences import Integers, PatternSet, Sequences
from mining.engines.progress import silent

LEVEL = 0.05
MIN_RATIO = 1.5  # Of the cases with one order of a pair, to those with the other.


def unordered_activities(log: EventLog, time: Integers, is_series: Mask, floor: int) -> Mask:
    """Mark those with no usual place, unless one order with another of them is commoner than the reverse."""
    some = log.take(range(0, log.case_count, -(-log.case_count // MAX_TRACES)))
    if not (found := without_usual_place(Traces.of(some), is_series)).any():
        return found
    rows, names = np.flatnonzero(found[log.activity.codes]), log.activity.names
    columns = 2 * log.case_of_event[rows], time[rows], log.activity.codes[rows]
    sequences = Sequences.of(log.case_count, [*map(activity_item, names)], *columns)
    pairs = search(
        sequences,
        np.ones(len(sequences.items), bool),
        SearchBounds(floor, 2),
        lambda patterns: patterns[:, 1] >= 0,
        with_members=False,
        seconds=np.inf,
        progress=silent,
    ).patterns.in_item_order()
    reverse = np.append(pairs.case, floor - 1)[pairs.rows_of(PatternSet(pairs.items[:, ::-1], pairs.counts))]
    by_chance = -special.ndtri(LEVEL / max(len(pairs), 1)) * np.sqrt(pairs.case + reverse)
    is_usual = (pairs.case - reverse > by_chance) & (pairs.case >= MIN_RATIO * reverse)
    ordered = {sequences.items[item].text for item in np.unique(pairs.items[is_usual])}
    return found & np.array([name not in ordered for name in names], bool)
