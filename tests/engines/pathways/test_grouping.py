from itertools import accumulate

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.logs.event_log import EventLog
from mining.engines.pathways import grouping
from mining.engines.pathways.traces import Traces, copy_numbers
from tests.engines.pathways.reference import events

NUMBERS = st.lists(st.integers(-3, 3) | st.integers(-(10**12), 10**12), max_size=12)
SEQUENCES = st.lists(st.lists(st.integers(0, 2), max_size=3), max_size=12)
quickly = settings(max_examples=60, deadline=None, derandomize=True)


@quickly
@given(NUMBERS)
def test_numbers_are_grouped_as_by_sorting(values):
    keys, distinct = np.array(values, np.int64), sorted(set(values))
    assert [each.tolist() for each in grouping.value_counts(keys)] == [
        distinct,
        list(map(values.count, distinct)),
    ]
    assert [each.tolist() for each in grouping.ranks(keys)] == [distinct, list(map(distinct.index, values))]
    assert [(key, places.tolist()) for key, places in grouping.groups(keys)] == [
        (key, [place for place, value in enumerate(values) if value == key]) for key in distinct
    ]


@quickly
@given(SEQUENCES)
def test_sequences_are_told_apart_and_counted(sequences):
    values = np.array([value for each in sequences for value in each], np.int64)
    offsets = np.array([0, *accumulate(map(len, sequences))])
    kind, firsts = grouping.distinct_sequences(values, offsets)
    assert firsts[kind].tolist() == list(map(sequences.index, sequences))
    trace = np.repeat(np.arange(len(sequences)), np.diff(offsets))
    holding = [sum(value in each for each in sequences) for value in range(3)]
    assert grouping.traces_holding(values[::-1].copy(), trace[::-1].copy(), 3).tolist() == holding
    highest = [value for each in sequences for value in accumulate(each, max)]
    assert grouping.running_maximum(values, trace).tolist() == highest


@quickly
@given(st.lists(events("abc", times=3), min_size=1, max_size=30))
def test_ties_go_by_end_and_rank_and_overlapping_copies_differ(case):
    rank = np.array([2, 0, 1])
    traces = Traces.of(EventLog.of({"one": case, "two": case})).with_ties_by(rank)
    rows = list(zip(traces.trace, traces.opens, traces.closes, rank[traces.activity], strict=True))
    assert rows == sorted(rows)
    assert sorted(traces.event) == list(range(2 * len(case)))
    copies = copy_numbers(traces)
    for place, (trace, opens, _, activity) in enumerate(rows):
        busy = {
            copies[n]
            for n, row in enumerate(rows[:place])
            if row[::3] == (trace, activity) and row[2] > opens
        }
        assert copies[place] == min(set(range(len(case))) - busy)
