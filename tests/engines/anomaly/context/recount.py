"""Checks a reason against the events themselves, with no code of the detector's."""

import re
from itertools import groupby, pairwise

from mining.engines.time_units import SECOND


def traces(log):
    return [log.events(case) for case in range(log.case_count)]


def times(trace, activity):
    return [event.start for event in trace if event.activity == activity]


def instants(trace):
    return [[event.activity for event in same] for _, same in groupby(trace, lambda event: event.start)]


def around(trace, place):
    """The activities of the instant before this event's, of its own, and of the one after."""
    number = sorted({event.start for event in trace}).index(trace[place].start)
    return [[], *instants(trace), []][number : number + 3]


def quoted_counts(text):
    """The count and the total in the second of a reason's two sentences."""
    _, usual = text.lower().replace("none", "0").removesuffix(".").split(". ")
    usual = re.sub(r"(?<=\d),(?=\d)", "", usual)
    if found := re.match(r"of (?:its )?(\d+) .*?, (?:only )?(\d+) ", usual):
        return int(found[2]), int(found[1])
    return tuple(map(int, re.search(r"(\d+) of (\d+)", usual).groups()))


def quoted_seconds(text):
    """The time that a reason ends with, or 0."""
    seconds = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
    limit = re.search(r"( \d+ (s|min|h|d))*\.$", text)[0]
    return sum(int(count) * seconds[unit] for count, unit in re.findall(r"(\d+) (\w+)", limit))


def recount(reason, trace, reference):
    """Asserts the reason's fact of this case, and gives its counts in the reference log."""
    if reason.basis in ("wait", "apart", "elapsed", "duration", "number", "result", "resource"):
        return _recount_detail(reason, trace, reference)
    a, b, basis = reason.activity, reason.other, reason.basis
    before, now, after = around(trace, reason.events[0])
    has_a, has_b = ([one for one in reference if times(one, name)] for name in (a, b))
    both = [one for one in has_a if times(one, b)]
    threes = [
        three
        for steps in ([[], *instants(one), []] for one in reference)
        for three in zip(steps, steps[1:], steps[2:], strict=False)
    ]

    def beside_b(side):
        return [a in three[side] for three in threes if b in three[1]]

    def first_before(one):
        return bool(times(one, a)) and times(one, a)[0] < times(one, b)[0]

    def last_after(one):
        """Unless the count says "their last", any of them will do."""
        return times(one, a)[-1] > times(one, b)[-1 if "their last" in reason.text else 0]

    def in_cases(test, cases):
        return [bool(test(one)) for one in cases]

    count, lacks = reason.bound, not times(trace, a)
    fact, flags = {
        "rare": lambda: (a in now, in_cases(lambda one: times(one, a), reference)),
        "both": lambda: (a in now and times(trace, b), in_cases(lambda one: times(one, a), has_b)),
        "repeats": lambda: (len(times(trace, a)) == count, [len(times(one, a)) >= count for one in has_a]),
        "at_once": lambda: (now.count(a) == count, [it[1].count(a) >= count for it in threes if a in it[1]]),
        "first_before": lambda: (first_before(trace), in_cases(first_before, both)),
        "last_after": lambda: (last_after(trace), in_cases(last_after, both)),
        "begins": lambda: (a in now and not before, [a in instants(one)[0] for one in reference]),
        "ends": lambda: (a in now and not after, [a in instants(one)[-1] for one in has_a]),
        "after": lambda: (a in now and b in before, beside_b(2)),
        "again": lambda: (a in now and a in before + after, beside_b(2)),
        "with": lambda: (a in now and b in now, beside_b(1)),
        "before": lambda: (a in now and b in after, beside_b(0)),
        "absent": lambda: (lacks, in_cases(lambda one: times(one, a), reference)),
        "absent_despite": lambda: (lacks and times(trace, b), in_cases(lambda one: times(one, a), has_b)),
        "not_first": lambda: (not first_before(trace), in_cases(first_before, has_b)),
        "not_after": lambda: (b in now and a not in after, beside_b(2)),
        "not_with": lambda: (b in now and a not in now, beside_b(1)),
        "not_before": lambda: (b in now and a not in before, beside_b(0)),
    }[basis]()
    assert fact, reason
    return sum(flags), len(flags)


def _recount_detail(reason, trace, reference):
    def values(one):
        """By place, for the events that the reason is about."""
        mine = {place: event for place, event in enumerate(one) if event.activity == reason.activity}
        waits = {
            place: (event.start - last.start) / SECOND
            for place, (last, event) in enumerate(pairwise(one), 1)
            if place in mine and reason.other in ("", last.activity)
        }
        numeric = {place for place, event in mine.items() if event.result.lstrip("-")[:1].isdigit()}
        return {
            "wait": {place: wait for place, wait in waits.items() if wait},
            "apart": waits,
            "elapsed": {place: (one[place].start - one[0].start) / SECOND for place in list(mine)[:1]},
            "duration": {
                place: (it.end - it.start) / SECOND for place, it in mine.items() if it.end is not None
            },
            "number": {place: float(mine[place].result) for place in numeric},
            "result": {place: it.result for place, it in mine.items() if it.result and place not in numeric},
            "resource": {place: it.resource for place, it in mine.items() if it.resource},
        }[reason.basis]

    own = values(trace)[reason.events[0]]
    others = [value for one in reference for value in values(one).values()]
    if reason.basis in ("result", "resource"):
        return others.count(own), len(others)
    if reason.basis == "apart":
        assert own > 0
        return others.count(0), len(others)
    bound = round(reason.bound, 4) if reason.basis == "number" else quoted_seconds(reason.text)
    if "at most" in reason.text or reason.kind == "late":
        assert own > bound or reason.surprise < 2, reason
        return sum(value <= bound for value in others), len(others)
    assert own <= bound, reason
    return sum(value > bound for value in others), len(others)
