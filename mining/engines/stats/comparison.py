"""Many comparisons of two groups of cases at once, with significance corrected for their number."""

from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.stats import fisher_exact, mannwhitneyu

Key = TypeVar("Key", bound=Hashable)
FEWEST_TIMES = 5
SIGNIFICANT = 0.05


class Difference(NamedTuple, Generic[Key]):
    key: Key
    first: float  # A share, or a median.
    second: float
    p: float
    p_adjusted: float


def compare(
    measures: Mapping[Key, NDArray[np.bool_] | NDArray[np.floating]],
    first: NDArray[np.bool_],
    second: NDArray[np.bool_],
) -> list[Difference[Key]]:
    """A measure has one value a case: yes or no (Fisher's exact test), or a number or NaN (Mann–Whitney).

    Measures that are the same for everyone, or known for too few, are not tested and not listed.
    """
    tested = []
    for key, values in measures.items():
        a, b = (values[group & ~np.isnan(values)] for group in (first, second))
        if not len(a) or not len(b) or min(a.min(), b.min()) == max(a.max(), b.max()):
            continue
        if values.dtype == np.bool_:
            table = [[np.count_nonzero(side), np.count_nonzero(~side)] for side in (a, b)]  # type: ignore[misc]
            tested.append((key, float(a.mean()), float(b.mean()), float(fisher_exact(table).pvalue)))
        elif min(len(a), len(b)) >= FEWEST_TIMES:
            tested.append((key, float(np.median(a)), float(np.median(b)), float(mannwhitneyu(a, b).pvalue)))
    adjusted = holm(np.array([row[-1] for row in tested]))
    return sorted(
        (Difference(*row, float(p)) for row, p in zip(tested, adjusted, strict=True)), key=lambda d: d.p
    )


def holm(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Holds the chance of any false finding, however the tests depend on each other."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return adjusted
