"""Patterns in logs with dates among their times, against brute force."""

from collections import Counter
from datetime import date, datetime, timedelta
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from mining.engines.logs.editing import place_dates
from mining.engines.logs.event_log import Event, EventLog, Precision
from mining.engines.patterns.asp.bundle import bundle_files
from mining.engines.patterns.event_log_input import EventLogInput
from mining.engines.patterns.log_parameters import LogQuery
from mining.engines.patterns.matching import contained_in, first_matches
from mining.engines.patterns.sequences import moment_of, sequence_of
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from mining.engines.time_units import SECOND
from tests.engines.dated_stays import day_of, is_date
from tests.engines.patterns import reference
from tests.engines.patterns.stock_clingo import patterns_as_terms, patterns_from_bundle

EPOCH = datetime(1970, 1, 1)
LIMITS = [(None, None), (6, None), (24, None), (None, 30), (30, 48), (24, 60), (48, 50)]


def log_of(cases):
    def event(name, time):
        moment = datetime(time.year, time.month, time.day) if is_date(time) else time
        seconds = int((moment - EPOCH).total_seconds())
        return Event(name, seconds * SECOND, precision=Precision.DATE_START.value * is_date(time))

    return place_dates(EventLog.of({str(n): [event(*it) for it in case] for n, case in enumerate(cases)}))


def random_cases(seed):
    random = Random(seed)

    def time(share):
        moment = datetime(2024, 5, 1) + timedelta(days=random.randrange(5), hours=random.randrange(0, 24, 3))
        return moment.date() if random.random() < share else moment

    return [
        {(random.choice("aabbcz"), time(share)) for _ in range(random.randint(1, 12))}
        for share in [0, 1, *[0.35] * 10]
    ]


def hours(first, second):
    if is_date(first) or is_date(second):
        return 24 * (day_of(second) - day_of(first)).days
    return (second - first) / timedelta(hours=1)


def patterns_in(events, query):
    matches = found = [(event,) for event in events]
    for _ in range(query.max_length - 1):
        matches = [
            (*match, event)
            for match in matches
            for event in events
            if 0 < hours(match[-1][1], event[1]) <= (query.max_gap_hours or 1e9)
            and hours(match[0][1], event[1]) <= (query.max_span_hours or 1e9)
        ]
        found = found + matches
    return {" > ".join(name for name, _ in match) for match in found}


def only_just_before(events, query):
    """The patterns of the case window that the control window lacks."""
    if not (outcomes := [time for name, time in events if name == "z"]):
        return set()
    index, window = min(outcomes, key=str), query.window_hours  # A date sorts before its day's times.
    before = {event: hours(event[1], index) for event in events}
    if max(before.values()) < 2 * window:
        return set()
    case, control = ([it for it in events if 0 < before[it] - far <= window] for far in (0, window))
    return patterns_in(case, query) - patterns_in(control, query)


def study(seed, **more):
    gap, span = LIMITS[seed % len(LIMITS)]
    settings = {"task": "frequent", "max_length": 4, "max_gap_hours": gap, "max_span_hours": span}
    if seed % 3 == 2:
        window = [24, 30][seed % 2]
        settings |= {"task": "case-crossover", "outcome_activity": "z", "window_hours": window}
    query = LogQuery(**settings, min_support=1, permutations=99, **more)
    return find_patterns(EventLogInput(log_of(random_cases(seed)), query))


def supports(findings):
    return {text: counts[0] for text, counts in reference.counts_in(pattern_table(findings)).items()}


def test_counts_and_shown_matches_agree_with_brute_force():
    for seed in range(63):
        findings = study(seed)
        mined, sequences, patterns = findings.mining_input, findings.sequences, findings.patterns
        count = patterns_in if mined.query.task == "frequent" else only_just_before
        own = [count(case, mined.query) for case in random_cases(seed)]
        assert supports(findings) == Counter(pattern for each in own for pattern in each), seed
        if mined.query.task != "frequent" or seed >= 21:
            continue
        limits = mined.gap, mined.span, mined.calendar
        moments = moment_of(sequences.sequence, sequences.time)
        texts = [" > ".join(sequences.items[item].text for item in row) for row in patterns.rows()]
        for text, row in zip(texts, patterns.rows(), strict=True):
            matches = first_matches([moments[sequences.item == item] for item in row], *limits)
            assert (sequence_of(matches[:, 0]) // 2).tolist() == [n for n, it in enumerate(own) if text in it]
            assert (np.diff(matches) > 0).all()
        for case, expected in enumerate(own):
            rows = sequences.sequence == 2 * case
            held = contained_in(sequences.time[rows], sequences.item[rows], patterns.items, *limits, case)
            assert set(np.array(texts)[held]) == expected


@pytest.mark.parametrize("seed", [0, 4, 14, 23])
def test_clingo_gives_the_same_patterns(seed, tmp_path):
    fast = study(seed)
    assert len(fast.patterns) and fast.mining_input.calendar
    for more in ({"route": "candidates"}, {"route": "full"}, {"rules": "seq(P,T,A) :- activity(P,T,A)."}):
        assert supports(study(seed, **more)) == supports(fast), more
    files = bundle_files(fast.mining_input, fast.rules, fast.sequences)
    assert patterns_from_bundle(files, tmp_path) == patterns_as_terms(fast)


def test_a_date_between_the_last_second_of_a_day_and_the_first_of_the_next():
    case = [("a", datetime(2024, 5, 1, 23, 59, 59)), ("b", date(2024, 5, 2)), ("c", datetime(2024, 5, 2))]
    case.append(("d", datetime(2024, 5, 2, 0, 0, 1)))
    query = LogQuery(task="frequent", min_support=1, max_length=2, min_length=2)
    found = supports(find_patterns(EventLogInput(log_of([case]), query)))
    assert set(found) == {"a > b", "a > c", "a > d", "c > d"}


def test_times_that_rules_work_out_are_taken_as_exact():
    case = [(name, datetime(2024, 5, day, 9)) for day, name in enumerate("abc", 1)]
    rules = "seq(P,T/day-1,A) :- activity(P,T,A)."
    query = LogQuery(task="frequent", min_support=1, min_length=2, max_length=2, rules=rules)
    found = supports(find_patterns(EventLogInput(log_of([[*case, ("x", date(2024, 5, 1))]]), query)))
    assert {f"{first} > {second}" for first, second in pairwise("abc")} <= set(found)
