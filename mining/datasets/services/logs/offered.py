"""Which of a log's activities a form lists. A catalogue of thousands would make the page too heavy."""

from collections.abc import Collection, Iterable
from itertools import accumulate

from mining.models.datasets import Version

LIST_LETTERS, LETTERS_A_NAME = 36_000, 20  # The room for one list, and what a name takes beyond its own.


def first_that_fit(names: Iterable[str]) -> list[str]:
    every = list(names)
    sizes = accumulate(len(name) + LETTERS_A_NAME for name in every)
    return [name for name, size in zip(every, sizes, strict=True) if size <= LIST_LETTERS]


def offered(version: Version, names: Iterable[str], always: Collection[object] = ()) -> list[str]:
    """Return the commonest of these names that fit in a list, and those of `always`, in the order given."""
    every = list(names)
    cases = {name: count for name, count, _ in version.summary["activities"]}
    # A name that is no recorded activity is a group, and those come first.
    fitting = set(first_that_fit(sorted(every, key=lambda name: -cases.get(name, version.case_count + 1))))
    return [name for name in every if name in fitting or name in always]
