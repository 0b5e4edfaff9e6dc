"""How long it takes to propose activity settings for a large log, and to apply them."""

from dataclasses import replace

import numpy as np

from benchmarks.harness import Bench, cpu_seconds, report
from mining.engines.logs.activities.grouping import grouped, with_stays
from mining.engines.logs.activities.proposal import propose
from mining.engines.logs.event_log import EventLog, TextColumn
from mining.engines.synthetic.surgery import surgical_log

ITEMS = 200  # For each activity, in the log that is like a bill.


def run(bench: Bench) -> None:
    log = surgical_log(5_000 if bench.quick else 100_000, 1)
    for each in (log, _itemised(log)):
        _measure(each)


def _itemised(log: EventLog) -> EventLog:
    """Split each activity into many items, and keep its name as their department."""
    items = TextColumn.of([f"Item {number}" for number in range(ITEMS * len(log.activity.names))])
    chosen = log.activity.codes * ITEMS + np.random.default_rng(0).integers(ITEMS, size=log.event_count)
    return replace(log, activity=items.take(chosen), event_attributes={"department": log.activity})


def _measure(log: EventLog) -> None:
    settings = propose(log)
    size = f"{log.case_count:,} cases, {log.event_count:,} events, {len(log.activity.names):,} activities"
    report(f"Proposing: {size}", cpu_seconds(lambda: propose(log), 2), "s")
    report(f"Grouping: {size}", cpu_seconds(lambda: grouped(with_stays(log, settings), settings), 2), "s")
