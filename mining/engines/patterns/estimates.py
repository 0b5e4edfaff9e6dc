"""Estimates each pattern's odds ratio in the cases, over that in their controls.

That is the case-time-control estimate. It equals the interaction of exposure with being a case in a
conditional logistic regression, but its variance allows for patients who serve more than once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mining.engines.kernels import kernel
from mining.engines.patterns.asp.rules import read_rules
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.comparison import Comparison
from mining.engines.patterns.sequences import PatternSet
from mining.engines.stats import two_by_two
from mining.engines.stats.paired import OddsRatio, paired_evidence

Floats = NDArray[np.float64]
_NO_TREND = 1e9  # So many controls, evenly split, stand for the assumption that there is no trend.
_RARER_IN_CONTROLS = 8
_STARTS_PER_STOP = 20


@dataclass(frozen=True, eq=False)
class Estimates:
    """A value for each pattern. The counts are of the cases that have controls, outside hospital."""

    case_only: NDArray[np.int64]
    control_only: NDArray[np.int64]
    controls_later: NDArray[np.int64]  # Pairs of the controls with the pattern in the later window only.
    controls_earlier: NDArray[np.int64]
    design_effect: Floats  # How many pairs of controls are worth one that is independent.
    balance: Floats  # Added to each of the controls' counts.
    has_controls: bool

    @cached_property
    def tables(self) -> Floats:
        controls = np.array([self.controls_later, self.controls_earlier]) / self.design_effect + self.balance
        return np.vstack([self.case_only, self.control_only, controls])

    @cached_property
    def z(self) -> Floats:
        return two_by_two.corrected_z(self.tables)

    @cached_property
    def evidence(self) -> OddsRatio:
        if not self.has_controls:
            return paired_evidence(self.case_only, self.control_only)
        ratio, interval = two_by_two.odds_ratio(self.tables), two_by_two.profile_interval(self.tables)
        return OddsRatio(ratio, *interval, 2 * special.ndtr(-np.abs(self.z)))

    @property
    def odds_ratio(self) -> Floats:
        return self.evidence.odds_ratio

    @property
    def low(self) -> Floats:
        return self.evidence.ci_low

    @property
    def high(self) -> Floats:
        return self.evidence.ci_high

    @property
    def p(self) -> Floats:
        """Return each pattern's own p, which makes no allowance for the others."""
        return self.evidence.p


def is_seldom_stopped(starts: Any, stops: Any) -> Any:
    """Return whether a drug so seldom leaves a window that the two windows cannot be compared."""
    return starts > _STARTS_PER_STOP * stops


def estimate(mining_input: ClaimsInput, patterns: Sequence[Sequence[str]]) -> Estimates:
    """Estimate patterns, given as their items' terms, in any cases and by their study's design."""
    rules = read_rules(mining_input.query.rules, mining_input.predicates)
    comparison = Comparison.of(mining_input, rules, only={term for pattern in patterns for term in pattern})
    return estimates_in(comparison, comparison.numbered(patterns))


def estimates_in(comparison: Comparison, patterns: NDArray[np.int32]) -> Estimates:
    return estimates_of(comparison, comparison.supports(patterns))


def estimates_of(comparison: Comparison, batches: Iterable[PatternSet]) -> Estimates:
    parts = [np.zeros((0, 5, 4), np.int64)]
    for batch in batches:
        assert batch.members is not None
        parts.append(_sums(batch.members, batch.offsets, comparison.is_case, comparison.pairs.patients))
    sums, controls = np.concatenate(parts), comparison.controls
    b, c, later, earlier = sums[:, 0].T
    if controls is None:
        return Estimates(b, c, later, earlier, np.ones(len(b)), np.full(len(b), _NO_TREND), False)

    cases, pairs, none = np.maximum(b + c, 1), np.maximum(later + earlier, 1), np.zeros(len(b))
    # What each of a patient's four counts adds to their residual as a case, and as a control.
    as_case = np.column_stack([c / cases, -b / cases, none, none])
    as_control = np.column_stack([none, none, earlier / pairs, -later / pairs])
    squares, shared = (np.einsum("pi,pij,pj->p", it, sums[:, 1:], as_control) for it in (as_control, as_case))
    spread = squares + np.maximum(-2 * shared * pairs / cases, -squares / 2)
    # With few pairs or a lopsided split, residuals say little, so each patient's pairs count as one.
    repeats = np.maximum(sums[:, 3:, 2:].sum(axis=(1, 2)) / pairs, 1)
    design_effect = (spread + repeats**2) / (later * earlier / pairs + repeats)
    # A trend would show in future cases too. If they seldom have a pattern at all, it has none to speak of.
    fewest = (b + c) * controls.patients.shape[1] / _RARER_IN_CONTROLS * controls.are_future_cases
    balance = np.maximum(fewest - later - earlier, 0) / 2
    return Estimates(b, c, later, earlier, np.maximum(design_effect, 1), balance, True)


@kernel
def _sums(
    members: NDArray[np.int32],
    offsets: NDArray[np.int64],
    is_case: NDArray[np.bool_],
    patient: NDArray[np.int64],
) -> NDArray[np.int64]:
    """Count each patient's discordant pairs, by the window and by whether they are a case or a control.

    Return for each pattern the sums over patients of those four counts, and then of their 4×4 products.
    """
    sums, own = np.zeros((len(offsets) - 1, 5, 4), np.int64), np.zeros(4, np.int64)
    for row in range(len(sums)):
        at, end, last = offsets[row], offsets[row + 1], -1
        while at < end:
            pair, side = members[at] >> 1, members[at] & 1
            at += 1
            if at < end and members[at] >> 1 == pair:
                at += 1
                continue
            if patient[pair] != last:
                last = patient[pair]
                own[:] = 0
            kind = side if is_case[pair] else 2 + side
            for other in range(4):
                sums[row, 1 + kind, other] += own[other]
                sums[row, 1 + other, kind] += own[other]
            sums[row, 1 + kind, kind] += 1
            sums[row, 0, kind] += 1
            own[kind] += 1
    return sums
