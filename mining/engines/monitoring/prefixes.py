"""Prefixes of cases: the cases as they stood at earlier times."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mining.engines.logs.activities.grouping import is_one_of
from mining.engines.logs.event_log import EventLog
from mining.engines.pathways.grouping import Flags, Ints, changes
from mining.engines.spans import spans

# Up to this many events every instant is a checkpoint. Beyond, checkpoints thin out as the case grows, which
# keeps the work for a case in step with its length.
DENSE_EVENTS = 40


def checkpoints(
    log: EventLog, *, within_instants: bool = False, dense: int = DENSE_EVENTS
) -> tuple[Ints, Ints]:
    """Return the case and the length of each prefix to score. The whole case is always among them."""
    case = log.case_of_event
    length = np.arange(log.event_count) - log.offsets[case] + 1
    rung = np.where(length <= dense, length, dense + DENSE_EVENTS * np.log(length / dense) // 1)
    last = np.flatnonzero(np.roll(changes(case, log.start), -1))
    kept = (length == log.lengths[case]) | (changes(case, rung) & within_instants)
    kept[last[changes(case[last], rung[last])]] = True
    return case[kept], length[kept]


def arrival_order(log: EventLog, seed: int) -> Ints:
    """Return the events with those of one instant shuffled, as when a sample's results come one by one."""
    return np.lexsort((np.random.default_rng(seed).random(log.event_count), log.start, log.case_of_event))


def prefixes(log: EventLog, case: Ints, length: Ints, order: Ints | None = None) -> EventLog:
    """Return a log with a case for each pair: the first `length` events of `case`, by `order` if given."""
    events = spans(log.offsets[case], length)
    if order is not None:
        events = order[events]
        events = events[np.lexsort((events, np.repeat(np.arange(len(case)), length)))]
    return replace(
        log.take_events(events, np.append(0, np.cumsum(length))),
        case_ids=[""] * len(case),
        case_attributes={name: column.take(case) for name, column in log.case_attributes.items()},
        stay=None,
    )


def likely_closing(log: EventLog) -> list[str]:
    """Return the activities that, alone in their instant, end their case more than one time in three."""
    size, codes, lasts = len(log.activity.names), log.activity.codes, log.offsets[1:] - 1
    ends = np.bincount(codes[lasts[changes(log.case_of_event, log.start)[lasts]]], minlength=size)
    often = 3 * ends > np.bincount(codes, minlength=size)
    return [log.activity.names[code] for code in np.flatnonzero(often).tolist()]


def closes(log: EventLog, closing: Collection[str]) -> Flags:
    """Return whether each event is of a closing activity."""
    return is_one_of(log.activity, closing)


def while_open(log: EventLog, closing: Collection[str]) -> EventLog:
    """Return each case up to the instant of its first closing activity."""
    times = np.where(closes(log, closing), log.start, np.iinfo(np.int64).max)
    closed = np.minimum.reduceat(times, log.offsets[:-1])
    length = np.bincount(log.case_of_event[log.start <= closed[log.case_of_event]])
    return prefixes(log, np.arange(log.case_count), length)
