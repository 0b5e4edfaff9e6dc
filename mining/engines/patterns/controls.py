"""Draws each case's controls: patients still free of the outcome on the case's index date.

Half are future cases, who share whatever sets cases apart (Wang et al. 2011). The others come from everyone
at risk (Suissa 1995). Where one kind is lacking, the other stands in.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mining.engines.patterns.claims import NEVER, Claims
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.sequences import Integers, moment_of

_PAIRS, _FEWEST_EACH, _MOST_EACH = 32_000, 2, 20
_BIRTH_BAND = 3653  # Ten years, in days.
_FEWEST_AT_RISK = 5
_DRAWS_EACH = (2, 4, 16, 64)  # For each control wanted, in the rounds of drawing.
_SILENT_SHARE = 0.05
_NOBODY = -1


class Controls(NamedTuple):
    cases: NDArray[np.int64]  # Those that have controls, as places in the cohort.
    patients: NDArray[np.int64]  # Of the claims: a row of controls for each of those cases.
    are_future_cases: bool  # Whether at least half of those cases have some among their controls.


def draw_controls(mining_input: ClaimsInput) -> Controls:
    """Draw with replacement, among those of the case's sex and decade of birth if there are enough."""
    sampler, count = _Sampler(mining_input), len(mining_input.patients)
    half = int(np.clip(_PAIRS // max(count, 1), _FEWEST_EACH, _MOST_EACH)) // 2
    first, second = np.full((2, count, half), _NOBODY)
    sampler.fill(first, future=True)
    with_future = int((first[:, 0] != _NOBODY).sum())
    # In a file of cases alone, those at risk are all about to be cases, and so are no fair sample.
    has_others = (mining_input.cohort.first_outcome == NEVER).mean() >= 0.1 if count else False
    if has_others and (2 * with_future < count or _shows_who_has_left(mining_input)):
        sampler.fill(second, future=False)
        sampler.fill(first, future=False)
    sampler.fill(second, future=True)
    patients = np.hstack([first, second])
    cases = np.flatnonzero((patients != _NOBODY).all(axis=1))
    return Controls(cases, patients[cases], 2 * with_future >= len(cases))


class _Sampler:
    def __init__(self, mining_input: ClaimsInput) -> None:
        self.input, self.cohort = mining_input, mining_input.cohort
        self.generator = np.random.default_rng(mining_input.query.seed)
        self.marks, strata = _marks(mining_input.claims), _strata(mining_input.claims)
        self.stratifications = [strata, np.zeros_like(strata)] if strata.any() else [strata]
        self.case_order = np.lexsort((self.marks[mining_input.patients], self.cohort.index_day))

    def fill(self, drawn: NDArray[np.int64], *, future: bool) -> None:
        """Give controls to the cases whose row is still empty, where there are enough to draw from."""
        for strata in self.stratifications:
            if len(cases := self.case_order[drawn[self.case_order, 0] == _NOBODY]):
                drawn[cases] = self._draw(cases, drawn.shape[1], strata, future)

    @cached_property
    def _longest_history(self) -> int:
        """Return the most days that anyone was observed before their outcome. Later cases need no trying."""
        observed = self.input.claims.observed
        outcome = self.cohort.first_outcome[observed.patient]
        return int((outcome - observed.first)[outcome != NEVER].max(initial=0))

    def _draw(self, cases: Integers, each: int, strata: Integers, future: bool) -> NDArray[np.int64]:
        outcome, query = self.cohort.first_outcome, self.input.query
        pool = np.lexsort((self.marks, outcome, strata))
        keys = moment_of(strata, outcome)[pool]
        stratum, day = strata[self.input.patients[cases]], self.cohort.index_day[cases]
        # What brings on a future case's outcome must not lie in the windows that it lends.
        begin = np.searchsorted(keys, moment_of(stratum, day + future * query.window), "right")
        latest = np.minimum(
            day + self._longest_history if future else NEVER, np.full(len(day), NEVER - future)
        )
        size = np.searchsorted(keys, moment_of(stratum, latest), "right") - begin
        # A few patients who stood for many cases would add more noise than those cases add evidence.
        moments = moment_of(stratum, day)
        near = np.searchsorted(np.sort(moments), moments + np.array([[-1], [1]]) * (query.window // 2 + 1))
        needed = np.maximum(_FEWEST_AT_RISK, (near[1] - near[0]) / 2)

        drawn = np.full((len(cases), each), _NOBODY)
        found, tried = np.zeros((2, len(cases)), np.int64)
        for draws in _DRAWS_EACH:
            # One with nobody in three rounds is given up.
            rows = np.flatnonzero((found < each) & (size >= needed) & (found >= (draws == _DRAWS_EACH[-1])))
            places = self.generator.integers(size[rows, None], size=(len(rows), each * draws))
            candidates = pool[begin[rows, None] + places]
            days = np.repeat(day[rows] - self.cohort.moved_back, each * draws)
            fits = self.input.eligible(candidates.ravel(), days).reshape(candidates.shape)
            slots = found[rows, None] + np.cumsum(fits, axis=1) - 1
            row, column = np.nonzero(fits & (slots < each))
            drawn[rows[row], slots[row, column]] = candidates[row, column]
            found[rows] += fits.sum(axis=1)
            tried[rows] += each * draws
        drawn[(found < each) | (size * found < needed * tried)] = _NOBODY
        return drawn


def _marks(claims: Claims) -> NDArray[np.int32]:
    """Sum up each patient's records, so that neither names nor the file's order sway a draw."""
    marks = np.zeros(len(claims.patients), np.int32)
    for records in (claims.deliveries, claims.diagnoses):
        for column in (records.day, records.code):
            marks *= 7919
            np.add.at(marks, records.patient, column)
    return marks


def _strata(claims: Claims) -> NDArray[np.int64]:
    if claims.people is None:
        return np.zeros(len(claims.patients), np.int64)
    groups = claims.people.birth_day.astype(np.int64) // _BIRTH_BAND * 3 + claims.people.sex
    return np.unique(groups, return_inverse=True)[1]


def _shows_who_has_left(mining_input: ClaimsInput) -> bool:
    """Return whether a patient with no later record can be taken to have left the data.

    Where records are sparse, they may only have stopped a drug, and leaving them out would fake a trend.
    """
    claims = mining_input.claims
    if claims.periods is not None:
        return True
    index_day = np.full(len(claims.patients), -NEVER, np.int32)
    index_day[mining_input.patients] = mining_input.cohort.index_day
    opening, is_heard = index_day - np.int64(mining_input.query.window), np.zeros(len(index_day), np.bool_)
    opening = opening.clip(min=-NEVER).astype(np.int32)
    for records in (claims.deliveries, claims.diagnoses):
        inside = (opening[records.patient] <= records.day) & (records.day < index_day[records.patient])
        is_heard[records.patient[inside]] = True
    return bool(is_heard[mining_input.patients].mean() >= 1 - _SILENT_SHARE)
