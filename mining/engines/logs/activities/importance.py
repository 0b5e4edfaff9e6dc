"""Proposes what matters, however rare it is: outcomes, key steps, and results that decide what follows."""

import numpy as np

from mining.engines.logs.activities import hints
from mining.engines.logs.activities.columns import entropy
from mining.engines.logs.activities.counts import MIN_CASES, distinct_by_name, events_by_name, first_events
from mining.engines.logs.activities.grouping import event_steps, instants, is_one_of, time_before_stays
from mining.engines.logs.activities.settings import ActivitySettings, Outcome
from mining.engines.logs.event_log import NO_VALUE, EventLog, TextColumn
from mining.engines.logs.summary import stays

MAX_KEY_STEPS = 8
MAX_UNNAMED = 3  # Much that goes with a long stay is only a sign of it, such as a dietitian's visit.
MAX_TESTED = 60
MORE_BY = 1.5
MIN_MORE = 2  # The step itself is one more.
MAX_SHARE_OF_CARE = 0.2
CHANCE = 1e-4
MIN_DECIDED = 0.1  # The share of the uncertainty about the next step that a deciding result removes.


def deaths(log: EventLog) -> list[str]:
    """Return the activities that are named like a death, and after which little or nothing is recorded."""
    left = log.offsets[1:][log.case_of_event] - np.arange(log.event_count) - 1
    is_late = (log.start == log.start[log.offsets[1:] - 1][log.case_of_event]) | (
        left <= np.maximum(1, log.lengths[log.case_of_event] / 4)
    )
    late, every = events_by_name(log.activity, is_late), events_by_name(log.activity)
    named = zip(log.activity.names, (late >= 0.8 * every) & (every > 0), strict=True)
    return [name for name, is_last in named if is_last and hints.is_death(name)]


def named_outcomes(steps: EventLog) -> dict[str, Outcome]:
    """Return the steps that are named like intensive care or a return, and that not everyone has."""
    cases = distinct_by_name(steps.activity, steps.case_of_event)
    opening = events_by_name(steps.activity.take(steps.offsets[:-1]))
    found: dict[str, Outcome] = {}
    for name, count, first in zip(steps.activity.names, cases.tolist(), opening.tolist(), strict=False):
        if not 2 * first < count < 0.9 * steps.case_count:
            continue
        if hints.is_intensive_care(name):
            found[name] = "intensive_care"
        elif hints.hints(hints.RETURN, name) and count < steps.case_count / 2:
            found[name] = "return"
    return found


def key_steps(log: EventLog, settings: ActivitySettings) -> list[str]:
    """Return the steps that only some patients have, and that much more care follows than the others get.

    Care is counted in the distinct times of a stay's events. Any step is likelier in a longer stay, so it is
    counted from the step on, and for the others from where the step usually comes.

    A step that recurs all through a stay is routine, and not key. One that is named like a major treatment
    is key whatever follows it.
    """
    steps, moment, case_of = event_steps(log, settings), instants(log), log.case_of_event
    within = log.elapsed <= (stays(log) + time_before_stays(log, settings))[case_of]
    last = np.maximum.reduceat(np.where(within, moment, 0), log.offsets[:-1])
    care = last - moment[log.offsets[:-1]] + 1
    cases = distinct_by_name(TextColumn(np.where(within, steps.codes, NO_VALUE), steps.names), case_of)
    is_choice = (cases >= max(2 * MIN_CASES, log.case_count / 100)) & (cases <= 0.85 * log.case_count)
    times, scores, treatments = distinct_by_name(steps, moment), {}, []
    for code in np.flatnonzero(is_choice)[np.argsort(-cases[is_choice], kind="stable")][:MAX_TESTED].tolist():
        if (name := steps.names[code]) in settings.singled_out:
            continue
        if hints.hints(hints.TREATMENT, name):
            treatments.append(name)
            continue
        firsts = first_events(log, (steps.codes == code) & within)
        having = case_of[firsts]
        afterwards = last[having] - moment[firsts] + 1
        others = np.delete(care, having) - np.median(care[having] - afterwards)
        others = others[others > 0]
        is_routine = times[code] > max(2 * len(having), MAX_SHARE_OF_CARE * care[having].sum())
        if is_routine or len(others) < MIN_CASES:
            continue
        error = np.sqrt(afterwards.var() / len(afterwards) + others.var() / len(others))
        more = afterwards.mean() - others.mean()
        if afterwards.mean() >= MORE_BY * others.mean() and more >= max(4 * error, MIN_MORE):
            scores[name] = more * len(having)
    return [*treatments, *sorted(scores, key=lambda name: -scores[name])[:MAX_UNNAMED]][:MAX_KEY_STEPS]


def deciding_results(log: EventLog, settings: ActivitySettings) -> dict[str, str]:
    """Return for each group the member whose result tells most of the next step, if any tells much."""
    from scipy import special

    steps, moment = event_steps(log, settings), instants(log)
    # No one result stands for a step that goes on for days.
    brief = [group.name for group in settings.groups if group.repeats not in ("days", "run")]
    is_member = is_one_of(steps, brief) & (log.result.codes != NO_VALUE)
    counts = events_by_name(log.activity, is_member)
    best: dict[str, tuple[float, str]] = {}
    for code in np.argsort(-counts, kind="stable")[
        : min(MAX_TESTED, np.count_nonzero(counts >= 30))
    ].tolist():
        events = np.flatnonzero(is_member & (log.activity.codes == code))
        step = int(np.bincount(steps.codes[events]).argmax())
        others = np.append(np.flatnonzero(steps.codes != step), 0)
        later = others[np.searchsorted(moment[others[:-1]], moment[events], side="right")]
        is_followed = (later > events) & (log.case_of_event[later] == log.case_of_event[events])
        way, kind = np.where(is_followed, steps.codes[later] + 1, 0), _classes(log, events)
        uncertainty = entropy(way)
        told = uncertainty + entropy(kind) - entropy(kind * (len(steps.names) + 1) + way)
        freedom = (len(np.unique(way)) - 1) * (len(np.unique(kind)) - 1)
        if (
            freedom
            and told >= MIN_DECIDED * uncertainty
            and special.chdtrc(freedom, 2 * len(events) * told) < CHANCE
        ):
            name = steps.names[step]
            best[name] = max(best.get(name, (0, "")), (told * len(events), log.activity.names[code]))
    return {name: member for name, (_, member) in best.items()}


def _classes(log: EventLog, events: np.ndarray) -> np.ndarray:
    """Sort results into tenths if they are numbers, and else by their text."""
    numbers = log.result.numbers[events]
    if np.isnan(numbers).mean() > 0.5:
        return log.result.codes[events].astype(np.int64)
    return np.searchsorted(np.nanquantile(numbers, np.arange(0.1, 1, 0.1)), numbers)
