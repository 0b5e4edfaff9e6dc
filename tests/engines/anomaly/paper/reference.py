"""The method written out literally, in exact fractions, a case at a time."""

from fractions import Fraction
from functools import cache
from math import inf

from hypothesis import strategies as st

from mining.engines.logs.event_log import Event, EventLog
from mining.engines.time_units import DAY


def trace(events, measure="paper"):
    ordered = sorted((event.start, event.activity) for event in events)
    return tuple(
        (activity, start - ordered[0][0] if measure == "paper" else 0) for start, activity in ordered
    )


def traces(log, measure="paper"):
    return [trace(log.events(case), measure) for case in range(log.case_count)]


def content(trace):
    return len(trace), trace


@cache
def similarity(a, b):
    if not a or not b:
        return Fraction(0)
    table = {(i, 0): i for i in range(len(a) + 1)} | {(0, j): j for j in range(len(b) + 1)}
    for i, (x, s) in enumerate(a, 1):
        for j, (y, t) in enumerate(b, 1):
            step = 1 if x != y else Fraction(abs(s - t), max(s, t) or 1)
            table[i, j] = min(table[i - 1, j - 1] + step, table[i - 1, j] + 1, table[i, j - 1] + 1)
    return 1 - Fraction(table[len(a), len(b)]) / max(len(a), len(b))


def clusters(cases, k):
    """Sets of places in `cases`."""
    everyone = range(len(cases))
    near, density = [], []
    for i in everyone:
        sims = {j: similarity(cases[i], cases[j]) for j in everyone if j != i}
        last = min(sorted(sims.values(), reverse=True)[:k], default=0)
        near.append(sorted((j for j in sims if sims[j] >= last), key=lambda j: (-sims[j], content(cases[j]))))
        density.append(inf if last == 1 else len(near[i]) / (1 - last))
    cluster = [frozenset([i]) for i in everyone]
    for i in everyone:
        denser = [j for j in near[i] if density[j] > density[i]]
        for j in denser[:1] or [j for j in near[i] if density[j] == density[i]]:
            merged = cluster[i] | cluster[j]
            for member in merged:
                cluster[member] = merged
    return set(cluster)


def weight(case, members):
    return sum(similarity(case, member) for member in members) / len(members)


def model(cases, k):
    """A function that gives a trace's Δ."""
    groups = [[cases[i] for i in cluster] for cluster in clusters(cases, k)]
    weighted = [[(member, weight(member, members)) for member in members] for members in groups]
    return lambda case: max(
        sum(w * similarity(case, member) for member, w in members) / (sum(w for _, w in members) or 1)
        for members in weighted
    )


def held_out(cases, folds, k):
    """`folds` are lists of traces. Cases with one trace share their mean."""
    scores = {}
    for index, fold in enumerate(folds):
        score = model([case for other in folds[:index] + folds[index + 1 :] for case in other], k)
        for case in fold:
            scores.setdefault(case, []).append(score(case))
    return [float(sum(scores[case]) / len(scores[case])) for case in cases]


def log_of(cases, unit=DAY):
    """From lists of (activity, time)."""
    return EventLog.of({f"c{i}": [Event(a, t * unit) for a, t in case] for i, case in enumerate(cases)})


def random_log(rng, cases, activities="abcd", longest=7, times=6, unit=DAY):
    """Few activities and times make many ties; a third of the cases repeat an earlier one."""
    made = []
    for _ in range(cases):
        fresh = [(rng.choice(activities), rng.randrange(times)) for _ in range(rng.randint(1, longest))]
        made.append(rng.choice(made) if made and rng.random() < 1 / 3 else fresh)
    return log_of(made, unit)


def small_logs(least=2):
    case = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 6)), max_size=4)
    return st.lists(case, min_size=least, max_size=22).map(log_of)
