"""Finds bundles: activities that are recorded together, such as the tests of a blood panel."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from mining.engines.logs.activities.counts import MIN_CASES, distinct, distinct_by_name, events_by_name
from mining.engines.logs.activities.grouping import MAX_GAP_IN_A_BUNDLE, Integers, Mask, instants, is_one_of
from mining.engines.logs.activities.settings import Group, Repeats
from mining.engines.logs.event_log import NO_VALUE, EventLog

MAX_COMPARED = 1_500
MIN_SIMILARITY = 0.6
INSEPARABLE = 0.9
MIN_MEMBERS = 4  # Three that are inseparable will do too. Fewer are clearer as they are.


def find_bundles(log: EventLog, free: Collection[str]) -> list[Group]:
    """Find the bundles among the `free` activities. Each is named after its commonest member."""
    has_results = 2 * events_by_name(log.activity, log.result.codes != NO_VALUE) > events_by_name(
        log.activity
    )
    among, moments = is_one_of(log.activity, free), instants(log)
    among &= (np.diff(moments[log.offsets[1:] - 1], prepend=-1) > 1)[
        log.case_of_event
    ]  # A case is no bundle.
    is_test = has_results[log.activity.codes]
    # Among dates, a whole visit shares one time. So there only what recurs, or has results, is bundled.
    recurs = distinct_by_name(log.activity, moments) >= 1.5 * distinct_by_name(
        log.activity, log.case_of_event
    )
    among &= is_test | recurs[log.activity.codes] | ~log.date_starts
    tests = _bundles(log, among & is_test, moments, "instant")
    # The results of one sample may be reported over some minutes.
    spread = _bundles(log, among & is_test, _spells_of_minutes(log, among & is_test), "minutes")
    is_long = np.median(log.elapsed[log.offsets[1:] - 1]) > 8 * MAX_GAP_IN_A_BUNDLE
    if is_long and _members(spread) > _members(tests):
        tests = spread
    return tests + _bundles(log, among & ~is_test, moments, "instant")


def _members(bundles: list[Group]) -> int:
    return sum(len(bundle.activities) for bundle in bundles)


def _spells_of_minutes(log: EventLog, among: Mask) -> Integers:
    events, found = np.flatnonzero(among), np.zeros(log.event_count, np.int64)
    is_new = np.diff(log.start[events], prepend=0) > MAX_GAP_IN_A_BUNDLE
    found[events] = np.cumsum(is_new | (np.diff(log.case_of_event[events], prepend=-1) > 0))
    return found


def _bundles(log: EventLog, among: Mask, occasions: Integers, repeats: Repeats) -> list[Group]:
    """Cluster activities by the occasions that they share. Then add those that only come with a cluster."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.sparse import csc_array

    names = log.activity.names
    occasion, activity = np.divmod(distinct((occasions * len(names) + log.activity.codes)[among]), len(names))
    times = np.bincount(activity, minlength=len(names))
    common = np.argsort(-times, kind="stable")[: min(MAX_COMPARED, np.count_nonzero(times >= MIN_CASES))]
    if len(common) < 3:
        return []
    held = csc_array((np.ones(len(activity)), (occasion, activity)), (occasion[-1] + 1, len(names)))
    together = (held[:, common].T @ held[:, common]).toarray()
    similarity = together / np.sqrt(np.outer(times[common], times[common]))
    distances = np.maximum(1 - similarity[np.triu_indices(len(common), 1)], 0)
    cluster = fcluster(linkage(distances, "average"), 1 - MIN_SIMILARITY, "distance")
    places = (np.flatnonzero(cluster == number) for number in dict.fromkeys(cluster.tolist()))
    cores = [common[own] for own in places if _is_bundle(similarity[np.ix_(own, own)])]
    is_left, bundles = times > 0, []
    for core in cores:
        is_left[core] = False
    for core in cores:
        with_core = held.T @ (held[:, core].sum(axis=1) > 0)
        joining = np.flatnonzero(is_left & (with_core >= INSEPARABLE * times))
        is_left[joining] = False
        members = [names[code] for code in (*core.tolist(), *joining.tolist())]
        bundles.append(
            Group(name=bundle_name(members[0], len(members)), activities=tuple(members), repeats=repeats)
        )
    return bundles


def _is_bundle(similarity: NDArray[np.float64]) -> bool:
    return len(similarity) >= MIN_MEMBERS or (len(similarity) == 3 and similarity.min() >= INSEPARABLE)


def bundle_name(member: str, size: int) -> str:
    return f"{' '.join(member.split())[:60]} and {size - 1} more"
