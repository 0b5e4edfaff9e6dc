"""The differences between two traces, in a few words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mining.engines.anomaly.paper.alignment import UNPAIRED, cheapest_script
from mining.engines.anomaly.paper.traces import TimedTrace
from mining.engines.anomaly.parameters import Resolution
from mining.engines.time_units import DAY, HOUR
from mining.engines.words import WholeDays, counted, duration

NAMED_ACTIVITIES = 2
NOTABLE_OMEGA = 0.5  # Twice as late or early. Less is mentioned only when nothing else differs.
_MICROSECONDS = {"exact": 1, "hours": HOUR, "days": DAY}


def differences(
    ours: TimedTrace, theirs: TimedTrace, names: Sequence[str], resolution: Resolution
) -> list[str]:
    """Describe what `ours` has more of, what it lacks, and the matched step whose timing differs most."""
    our_counts, their_counts = Counter(ours.activity.tolist()), Counter(theirs.activity.tolist())
    surpluses = {"extra": our_counts - their_counts, "lacks": their_counts - our_counts}
    found = [f"{word} {_listed(counts, names)}" for word, counts in surpluses.items() if counts]
    if not found and not np.array_equal(ours.activity, theirs.activity):
        found.append("the same steps in another order")

    activity = np.concatenate([ours.activity, theirs.activity])
    time = np.concatenate([ours.time, theirs.time])
    pairs, costs = cheapest_script(activity, time, len(ours.activity))
    matched = (pairs != UNPAIRED).all(axis=1) & (activity[pairs[:, 0]] == activity[pairs[:, 1]])
    # Where either is a date, only a difference of calendar days is known.
    days, is_date = np.concatenate(
        [it.days if it.days is not None else np.zeros((len(it.time), 2), int) for it in (ours, theirs)]
    ).T
    in_days = is_date[pairs].any(axis=1)
    both_have_days = ours.days is not None and theirs.days is not None
    matched &= ~in_days | both_have_days & (days[pairs[:, 0]] != days[pairs[:, 1]])
    if costs[matched].max(initial=0) > (NOTABLE_OMEGA if found else 0):
        worst = pairs[matched][costs[matched].argmax()]
        ours_at, theirs_at = (duration(float(at) * _MICROSECONDS[resolution]) for at in time[worst])
        if is_date[worst].any():
            ours_at, theirs_at = (duration(WholeDays(int(day) * DAY)) for day in days[worst])
        if ours_at != theirs_at:
            found.append(f"{names[activity[worst[0]]]} {ours_at} after the start, not {theirs_at}")
    return found


def _listed(counts: Counter[int], names: Sequence[str]) -> str:
    """List activities, as in "CRP ×3, Release A and 2 more steps"."""
    named = counts.most_common(NAMED_ACTIVITIES)
    text = ", ".join(names[code] + (f" ×{count}" if count > 1 else "") for code, count in named)
    rest = counts.total() - sum(count for _, count in named)
    return f"{text} and {counted(rest, 'more step')}" if rest else text
