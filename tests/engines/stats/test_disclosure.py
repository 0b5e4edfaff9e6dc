from collections import defaultdict
from itertools import combinations

from mining.engines.stats.disclosure import HIDDEN, Disclosure


def test_no_two_published_counts_prove_a_small_difference():
    could_be = defaultdict(list)
    for count in range(1, 200):
        could_be[Disclosure().count(count)].append(count)
    assert could_be[HIDDEN] == list(range(1, 11))
    assert all(len(counts) > 1 for counts in could_be.values())
    for lower, higher in combinations(could_be.values(), 2):
        assert max(higher) - min(lower) > 10


def test_a_share_is_that_of_the_rounded_counts():
    assert [Disclosure().part_of_whole(part, 103) for part in (0, 10, 11, 25, 99)] == [
        "0 of 100 (0%)",
        HIDDEN,
        "10 of 100 (10%)",
        "30 of 100 (30%)",
        "100 of 100 (100%)",
    ]
