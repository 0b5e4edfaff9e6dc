"""Tells which patients were probably still in care when a log was exported."""

import numpy as np

from mining.engines.logs.summary import stays
from mining.engines.pathways.conformance.alignment import Alignments
from mining.engines.pathways.grouping import Flags, RowGroups

USUAL_SHARE = 0.99  # Of the waits after an activity, those that are not unusually long.
MIN_WAITS = 20


def still_in_care(alignments: Alignments, log_end: int) -> Flags:
    """Mark the cases that have steps to go, and whose last event is so recent that the next may yet come.

    Recent means within the usual wait after its activity, among patients who then went on along the pathway.
    """
    log, matched = alignments.log, alignments.event >= 0
    case, firsts, lasts = log.case_of_event, log.offsets[:-1], log.offsets[1:] - 1
    has_steps_to_go = np.bincount(
        alignments.case, alignments.remaining & (alignments.node >= 0), log.case_count
    )
    if not (has_steps_to_go.any() and log.has_times):
        return np.zeros(log.case_count, bool)
    last_matched = np.full(log.case_count, -1)
    np.maximum.at(last_matched, alignments.case[matched], alignments.event[matched])
    events = np.flatnonzero(np.arange(log.event_count) < last_matched[case])
    gaps = RowGroups(log.activity.codes[events].astype(np.int64)).split(
        log.start[events + 1] - log.finish[events]
    )
    usual = np.zeros(len(log.activity.names))
    for code, waits in gaps.items():
        usual[code] = np.quantile(waits, USUAL_SHARE) if len(waits) >= MIN_WAITS else 0
    ended = np.maximum.reduceat(log.finish, firsts)
    # Where all cases began within one such wait, the log's end says nothing of any of them.
    allowed = np.where(usual < np.ptp(log.start[firsts]), usual, 0)[log.activity.codes[lasts]]
    is_over = stays(log) < ended - log.start[firsts]
    return np.asarray((has_steps_to_go > 0) & (last_matched >= 0) & (log_end - ended < allowed) & ~is_over)
