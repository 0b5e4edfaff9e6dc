"""The distinct sequences of activities in a log, commonest first."""

from dataclasses import dataclass

import numpy as np

from mining.engines.logs.event_log import EventLog
from mining.engines.logs.summary import stays
from mining.engines.logs.usual_order import in_usual_order
from mining.engines.pathways.grouping import Flags, Ints, distinct_sequences


@dataclass(frozen=True)
class Variant:
    activities: list[str]
    cases: Ints
    median_length: int  # From first start to last finish, in microseconds.


def commonest_variants(
    log: EventLog, maximum: int, left_out: Flags | None = None
) -> tuple[list[Variant], int]:
    """Return the commonest few variants, and how many there are in all. Some events may be `left_out`."""
    lengths, (log, events) = stays(log), in_usual_order(log)
    if left_out is not None and left_out.any():
        kept = np.flatnonzero(~left_out[events])
        log = log.take_events(kept, np.searchsorted(kept, log.offsets))
    if log.has_dates_alone:
        log = _days_in_usual_order(log)
    kind, examples = distinct_sequences(log.activity.codes.astype(np.int64), log.offsets)
    variants = []
    for index in np.argsort(-np.bincount(kind), kind="stable")[:maximum]:
        cases = np.flatnonzero(kind == index)
        activities = [event.activity for event in log.events(examples[index])]
        variants.append(Variant(activities, cases, int(np.median(lengths[cases]))))
    return variants, len(examples)


def _days_in_usual_order(log: EventLog) -> EventLog:
    """Order each day's events by how far into a case their activities come on average."""
    case, days, codes = log.case_of_event, log.start_days, log.activity.codes
    first, last = days[log.offsets[case]], days[log.offsets[case + 1] - 1]
    usual = np.bincount(codes, (days - first) / (last - first).clip(1)) / np.bincount(codes).clip(1)
    return log.take_events(np.lexsort((codes, usual[codes], days, case)), log.offsets)
