"""Says what is odd about an event's timing, duration, result or resource."""

import numpy as np

from mining.engines.anomaly.context.courses import Courses
from mining.engines.anomaly.context.details import WORDED, Judged
from mining.engines.anomaly.context.reasons import Kind, Reason, of
from mining.engines.anomaly.context.tally import Tally
from mining.engines.logs.event_log import SECOND
from mining.engines.words import duration

USUAL = 0.9


def detail_reason(courses: Courses, detail: str, judged: Judged, row: int, tally: Tally) -> Reason:
    """The counts are those of `tally`, the whole reference log."""
    log, event, high = courses.log, int(judged.event[row]), bool(judged.high[row])
    group, value = judged.group[row : row + 1], judged.value[row : row + 1]
    name, place = log.activity[event], event - int(log.offsets[log.case_of_event[event]])
    total = int(tally.size(group)[0])
    events: tuple[int, ...] = (place,)
    kind: Kind
    other, bound = "", None
    if detail in WORDED:
        count = int(tally.at_most(group, value)[0] - tally.below(group, value)[0])
        if detail == "resource":
            kind, title, fact = "resource", f"{name} by an unusual resource", f"by {log.resource[event]}"
            usual = f"they did it {of(count, total)} times"
        else:
            kind, title, fact = "result", f"{name} with an unusual result", f"was “{log.result[event]}”"
            usual = f"so were {of(count, total)} results"
        return Reason(kind, name, events, title, f"{name} {fact}; {usual}", detail, count, total)

    bound, count = _usual_limit(tally, judged, row)
    share, limit = of(count, total), duration(bound * SECOND)
    kind, title = ("late", f"{name} late") if high else ("early", f"{name} early")
    if detail == "wait":
        events, previous = (place, place - 1), log.activity[event - 1]
        other = previous if group[0] != courses.activity[event] else ""
        wait = courses.wait[event]
        fact = f"{duration(wait)} after {previous}" if wait else f"at the same time as {previous}"
        if high:
            usual = f"within {limit}" if bound else "at the same time"
            usual += "" if other else f" {'of' if bound else 'as'} the event before"
        else:
            usual = (f"more than {limit} after" if bound else "after") + (
                " it" if other else " the event before"
            )
        text = f"{name} {fact}; {share} times it came {usual}"
    elif detail == "elapsed":
        fact = f"{duration(log.elapsed[event])} into the case" if log.elapsed[event] else "at the very start"
        if high:
            usual = f"within {limit}" if bound else "at the very start"
        else:
            usual = f"only after {limit}" if bound else "later"
        text = f"{name} first {fact}; {share} patients with it had it {usual}"
    elif detail == "duration":
        kind, title = "duration", f"{name} unusually {'long' if high else 'short'}"
        usual = f"{'at most' if high else 'more than'} {limit}"
        text = f"{name} took {duration(courses.duration[event])}; {share} times it took {usual}"
    else:
        kind, title = "result", f"{name} unusually {'high' if high else 'low'}"
        usual = f"{'at most' if high else 'above'} {np.format_float_positional(np.float32(bound), trim='-')}"
        text = f"{name} was {log.result[event]}; {share} results were {usual}"
    return Reason(kind, name, events, title, text, detail, count, total, other, bound)


def _usual_limit(tally: Tally, judged: Judged, row: int) -> tuple[float, int]:
    """A limit between the value and most others, and how many lie on the other side of it."""
    group, value = judged.group[row : row + 1], judged.value[row : row + 1]
    if judged.high[row]:
        limits = [tally.quantile(group, share) for share in (USUAL, 0.75, 0.5)]
        limit = next((limit for limit in limits if limit < value.astype(np.float32)), limits[-1])
        return float(limit[0]), int(tally.at_most(group, limit)[0])
    limit, size = np.maximum(tally.quantile(group, 1 - USUAL), value), tally.size(group)
    if tally.at_most(group, limit) > size / 4:  # Many share the limit itself.
        limit = value
    return float(limit[0]), int((size - tally.at_most(group, limit))[0])
