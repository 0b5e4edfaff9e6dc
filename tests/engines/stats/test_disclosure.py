from collections import defaultdict
from itertools import combinations

import pytest

from mining.engines.stats.disclosure import HIDDEN, Disclosure
from tests.site.printed import holds


def test_no_two_published_counts_prove_a_small_difference():
    could_be = defaultdict(list)
    for count in range(1, 200):
        could_be[Disclosure().count(count)].append(count)
    assert could_be[HIDDEN] == list(range(1, 11))
    assert all(len(counts) > 1 for counts in could_be.values())
    for lower, higher in combinations(could_be.values(), 2):
        assert max(higher) - min(lower) > 10


@pytest.mark.parametrize("limit", [1, 2, 3, 5, 10, 25])
def test_no_published_count_looks_small_and_its_bounds_are_those_published_alike(limit):
    disclosure, alike = Disclosure(limit), defaultdict(list)
    for count in range(300):
        alike[disclosure.count(count)].append(count)
    for printed, counts in list(alike.items())[:-1]:
        assert {disclosure.bounds(count) for count in counts} == {(counts[0], counts[-1])}
        if counts[0] > limit:
            assert min(disclosure.bar(counts[0]), *map(int, printed.split("–"))) > limit


def test_a_share_is_true_and_tells_no_more_than_the_rounded_counts():
    disclosure, shares = Disclosure(), defaultdict(set)
    for whole in (*range(11, 130), 1050, 20_000):
        for part in (0, *range(11, whole + 1)):
            counts, _, share = disclosure.part_of_whole(part, whole).removesuffix(")").partition(" (")
            assert holds(share, part / whole), (part, whole, share)
            shares[counts].add(share)
    assert {len(it) for it in shares.values()} == {1}
    assert [disclosure.part_of_whole(part, 1050) for part in (0, 10, 11, 52, 1049)] == [
        "0 of 1,050 (0%)",
        HIDDEN,
        "11–14 of 1,050 (1%)",
        "50 of 1,050 (4–5%)",
        "1,050 of 1,050 (99.1–100%)",
    ]
