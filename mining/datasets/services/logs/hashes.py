"""The hashes by which a log's version tells its content."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from mining.datasets.services.logs.trace_rows import packed_events
from mining.engines.logs import free_text
from mining.engines.logs.date_only import undated
from mining.engines.logs.event_log import EventLog

_EVENTS_PER_BATCH = 20_000  # Few enough to stay in the cache.


def cohort_hash(log: EventLog, codes: Mapping[str, Collection[str]]) -> str:
    """Hash a log without its dates, or the free text of the columns that `codes` has.

    A researcher knows all the rest, and could otherwise guess those until the hash matched.
    """
    return content_hash(undated(free_text.without_free_text(log, codes)))


def content_hash(log: EventLog) -> str:
    """Hash a log's events. The file's format and order make no difference."""
    case_ids = pl.Series(log.case_ids, dtype=pl.String)
    order = case_ids.arg_sort().to_numpy()
    names = [case_ids.gather(order).to_list(), log.activity.names, log.result.names, log.resource.names]
    digest = hashlib.sha256(json.dumps([list(column) for column in names]).encode())
    offsets = np.append(0, log.lengths[order].cumsum())
    digest.update(offsets.astype("<i8").data)
    log = replace(log, event_attributes={})
    for cases in np.split(order, np.flatnonzero(np.diff(offsets[1:] // _EVENTS_PER_BATCH)) + 1):
        events = log.take_events(log.events_of(cases), offsets[:1])
        digest.update(packed_events(events).view(np.uint8).data)
    return digest.hexdigest()
