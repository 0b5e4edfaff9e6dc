from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from mining.engines.stats.disclosure import HIDDEN, Disclosure

rows = st.lists(st.one_of(st.integers(0, 12), st.integers(0, 200)), min_size=1, max_size=9)
seeded = settings(derandomize=True, max_examples=200, deadline=None)


@seeded
@given(rows)
def test_neither_a_partitions_cells_nor_its_remainder_is_small(counts):
    shown = Disclosure().partition(counts)
    assert all(
        it is None or (it == count and not 1 <= it <= 10) for it, count in zip(shown, counts, strict=True)
    )
    if sum(counts) > 10:
        assert not 1 <= sum(counts) - sum(filter(None, shown)) <= 10
    if not any(1 <= count <= 10 for count in counts):
        assert shown == counts


@seeded
@given(rows)
def test_no_stretch_between_cuts_is_small(counts):
    cuts = Disclosure().cuts(counts)
    assert all(not 1 <= sum(counts[first:end]) <= 10 for first, end in combinations(cuts, 2))
    assert (cuts[:1], cuts[-1:]) == (([], []) if 1 <= sum(counts) <= 10 else ([0], [len(counts)]))


def test_a_part_is_hidden_when_the_rest_is_small():
    assert [Disclosure().part_of_whole(part, 100) for part in (0, 10, 11, 90)] == [
        "0 of 100 (0%)",
        HIDDEN,
        "11 of 100 (11%)",
        HIDDEN,
    ]
