"""An outcome in groups of cases, against what their drivers lead one to expect (indirect standardisation)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from mining.engines.criteria.cases import Integers, Mask
from mining.engines.indicators.drivers import MIN_EXPECTED, drivers_among, seasons_of
from mining.engines.indicators.factors import Factor
from mining.engines.stats.accuracy import Estimate
from mining.engines.stats.outcomes import difference, share_of
from mining.engines.stats.stepwise import Model
from mining.engines.stats.two_by_two import Z_95


class Adjusted(NamedTuple):
    observed: Estimate
    expected: Estimate
    difference: Estimate


class Expectation:
    """A model of a yes-or-no outcome on its drivers and the date, fitted on the cases of a `reference`."""

    def __init__(self, outcome: Mask, factors: Sequence[Factor], day: Integers, reference: Mask) -> None:
        self._outcome = outcome
        self.factors = [it.factor for it in drivers_among(outcome, factors, day) if it.is_entered]
        self._model = Model(
            outcome, [*(it.level for it in self.factors), seasons_of(outcome, day)], reference
        )

    @staticmethod
    def is_possible(outcome: Mask, reference: Mask) -> bool:
        return bool(np.bincount(outcome[reference], minlength=2).min() >= MIN_EXPECTED)

    def of(self, group: Integers) -> Adjusted:
        """Compare the cases at these positions, which are outside the reference."""
        observed = share_of(int(self._outcome[group].sum()), len(group))
        share, error = self._model.expected(group)
        margin = Z_95 * error / max(share * (1 - share), 1e-12)  # On the log odds, so it stays a share.
        low, high = special.expit(special.logit(share) + np.array([-margin, margin])).tolist()
        expected = Estimate(share, low, high)
        return Adjusted(observed, expected, difference(observed, expected))
