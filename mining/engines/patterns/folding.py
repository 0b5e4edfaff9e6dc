"""Sorts the patterns that stand out into findings, and those that a finding explains.

A finding adds to its parts and to stronger findings, in a conditional logistic regression of the cases and
their controls (Webb's productive patterns).
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations, groupby
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from mining.engines.patterns.comparison import Comparison
from mining.engines.patterns.estimates import estimates_in, estimates_of, is_seldom_stopped
from mining.engines.patterns.familywise import LEVEL
from mining.engines.patterns.sequences import NO_ITEM, PatternSet
from mining.engines.stats.logistic import added_z
from mining.engines.stats.two_by_two import Z_95, corrected_z

Steps = tuple[int, ...]
MOST_TESTED = 3000  # Weaker patterns fold without a regression, beneath the finding that is most like them.
_MOST_PARTS, _MOST_RELATED = 3, 3  # With their variants, a pair's signs must fit one 64-bit number.
_RELATED = 0.1  # A correlation.
_Z_99 = 2.575829
_LITTLE_WEAKENED, _CLEARLY_MORE = 0.75, 1.15
_LAST_SHARES = (1 / 6, 1 / 3, 2 / 3)


class Contrast(NamedTuple):
    """The pairs that have something in one window only, with its evidence."""

    members: NDArray[np.int32]  # Every window that has it.
    pairs: NDArray[np.int32]
    signs: NDArray[np.int8]  # 1 for the later window, and -1 for the earlier.
    z: float
    design_effect: float
    balance: float


def fold(
    comparison: Comparison, standing_out: Sequence[Steps], family: NDArray[np.int32], critical: float
) -> dict[Steps, Steps]:
    """Return what explains each pattern, which for a finding is itself. The strongest come first.

    A part whose z passes `critical` can explain a pattern, even if the study's constraints leave it out.
    """
    folding = _Folding(comparison, standing_out, critical)
    singles = [steps[0] for steps in folding.pool if len(steps) == 1]
    # Every longer pattern with an item that stands out had its chance of seeming to add.
    chances = max(int(np.isin(family, singles).any(axis=1).sum()), len(folding.pool), 1)
    strict = max(min(critical, -float(special.ndtri(LEVEL / 2 / chances))), _Z_99)
    findings = folding.without_the_superseded(folding.selected(strict), strict)
    causes = {steps: folding.start_behind(steps, critical) or steps for steps in findings}
    explainers = folding.explainers(standing_out, findings)
    return {steps: causes[explainer] for steps, explainer in zip(standing_out, explainers, strict=True)}


def parts_of(steps: Steps) -> set[Steps]:
    """Return the shorter patterns within one: those of up to three steps, and those that lack only one."""
    lengths = {length for length in (1, 2, 3, len(steps) - 1) if 0 < length < len(steps)}
    return {_once(steps), *(part for length in lengths for part in combinations(steps, length))} - {steps}


def _once(steps: Steps) -> Steps:
    return tuple(item for item, _ in groupby(steps))


class _Folding:
    def __init__(self, comparison: Comparison, standing_out: Sequence[Steps], critical: float) -> None:
        self.comparison, self.is_case = comparison, comparison.is_case
        self.contrasts: dict[Steps, Contrast] = {}
        self.variants: dict[Steps, list[Contrast]] = {}
        tested = standing_out[:MOST_TESTED]
        parts = sorted({part for steps in tested for part in parts_of(steps)}.difference(tested))
        strengths = estimates_in(comparison, self._table(parts)).z
        pool = [*tested, *(part for part, z in zip(parts, strengths, strict=True) if z > critical)]
        self._measure([*pool, *(steps * 2 for steps in pool if len(steps) == 1)])
        self.pool = {steps: self.contrasts[steps].z for steps in pool}

    def _is_risky_start(self, steps: Steps) -> bool:
        """Return whether two steps are how a lasting treatment begins, and mark out cases among its users.

        Within a patient, a switch to a generic and the generic itself are the same change, so no regression
        can choose between them.
        """
        if len(steps) != 2 or steps[0] == steps[1] or steps[1:] not in self.pool:
            return False
        if not self._begins(steps, steps[1:]):
            return False
        has, has_last = self._windows_with(steps), self._windows_with(steps[1:])
        cells = 2 * ~self.is_case[:, None] + ~has
        tables = np.array([np.bincount(cells[has_last[:, side], side], minlength=4) for side in (0, 1)]).T
        later, earlier = corrected_z(tables.astype(np.float64))
        return bool(later - max(earlier, 0) >= Z_95)

    def _windows_with(self, steps: Steps) -> NDArray[np.bool_]:
        has = np.zeros((len(self.is_case), 2), np.bool_)
        has.flat[self.contrasts[steps].members] = True
        return has

    def _begins(self, steps: Steps, drug: Steps) -> bool:
        """Return whether a pattern is common in a drug's new users, and far less so in its lasting ones."""
        has, uses = self._windows_with(steps), self._windows_with(drug)
        new, lasting = (has[uses[:, 0] & (uses[:, 1] == before), 0] for before in (False, True))
        return bool(len(new) and len(lasting) and new.mean() >= max(1 / 3, 3 * lasting.mean()))

    def start_behind(self, steps: Steps, critical: float) -> Steps | None:
        """Return a drug that hardly anyone stops, if a pattern stands out only because more cases start it.

        Such a drug has no estimate of its own, so any bystander beside it would seem to add.
        """
        if len(steps) == 1 or not self.comparison.controls:
            return None
        drugs = [(item,) for item in dict.fromkeys(steps) if (item,) not in self.pool]
        self._measure(drugs)
        own, cases, controls = self.contrasts[steps], self.is_case.sum(), (~self.is_case).sum()
        for drug in drugs:
            changes = self.contrasts[drug]
            b, c, later, earlier = self._counts(changes.pairs, changes.signs)
            if not is_seldom_stopped(b + later, c + earlier) or (
                len(steps) == 2 and self._begins(steps, drug)
            ):
                continue
            starts = np.array([b, cases - b, *np.array([later, controls - later]) / changes.design_effect])
            rest = self._like(own, own.members[~np.isin(own.members >> 1, changes.pairs)])
            if corrected_z(starts[:, None])[0] >= _Z_99 and rest.z < critical:
                return drug
        return None

    def selected(self, strict: float) -> list[Steps]:
        """Return, strongest first, the patterns that add to their parts and to those before them."""
        findings: list[Steps] = []
        starts = {steps for steps in self.pool if self._is_risky_start(steps)}
        started = {steps[1:] for steps in starts}
        for steps in sorted(self.pool, key=lambda steps: (-self.pool[steps], len(steps), steps)):
            if _once(steps) != steps and _once(steps) in self.pool:
                continue  # Refills are the same exposure.
            if steps in started:
                continue
            own, related = self.pool[steps], self._related(steps, findings)
            parts = [part for part in parts_of(steps) if part in self.pool and _once(part) == part]
            parts = [] if steps in starts else parts
            parts.sort(key=lambda part: (-self._strength(part), part))
            if parts and self._strength(parts[0]) >= own:
                others = {*parts[:_MOST_PARTS], *related, *self._related(parts[0], findings)[:1]}
                adds = self._added(steps, others) >= strict
                if not adds and len(steps) == 2 and steps[::-1] in self.pool:
                    # Two drugs that interact in either order would each hide the other order's effect.
                    adds = self._added(steps, {*others, steps[::-1]}) >= strict
            else:
                # All its parts together can mimic a pattern exactly, as brand and generic do a switch.
                adds = (not parts or self._added(steps, parts[:1]) >= _Z_99) and (
                    not related or self._added(steps, related) >= min(strict, _LITTLE_WEAKENED * own)
                )
            if adds:
                findings.append(steps)
            elif related and not parts and self._accounts_for(steps, related[0]):
                findings[findings.index(related[0])] = steps
        return findings

    def _accounts_for(self, steps: Steps, stronger: Steps) -> bool:
        """Return whether a finding adds nothing to a weaker pattern that fits the cases better.

        By chance, a companion that comes with most courses of a harmful drug can be the stronger of the two.
        The drug then still accounts for more cases, or is the stronger once timing is looked at.
        """
        is_wider = self._excess(steps) >= _CLEARLY_MORE * self._excess(stronger)
        is_closer = len(steps) == len(stronger) and self._strength(steps) > self._strength(stronger)
        return (is_wider or is_closer) and self._added(stronger, [steps]) < _Z_99

    def _excess(self, steps: Steps) -> float:
        """Return how many more cases have it in the case window only than the trend would give."""
        own = self.contrasts[steps]
        b, c, later, earlier = self._counts(own.pairs, own.signs)
        return float(b - c * (later + own.balance + 1) / (earlier + own.balance + 1))

    def _counts(self, pairs: NDArray[np.int32], signs: NDArray[np.int8]) -> NDArray[np.float64]:
        return np.bincount(2 * ~self.is_case[pairs] + (signs < 0), minlength=4).astype(np.float64)

    def without_the_superseded(self, findings: list[Steps], strict: float) -> list[Steps]:
        """Drop what adds nothing to later findings, such as a drug that is harmful only with another."""
        kept = list(findings)
        for steps in reversed(findings):
            related = self._related(steps, [other for other in kept if other != steps])
            needed = strict if len(parts_of(steps).intersection(related)) > 1 else Z_95
            if related and self._added(steps, related) < needed:
                kept.remove(steps)
        return kept

    def explainers(self, patterns: Sequence[Steps], findings: Sequence[Steps]) -> Iterable[Steps]:
        """Yield for each pattern the finding that accounts for most of its z."""
        strengths = np.array([self.pool[finding] for finding in findings])
        for first in range(0, len(patterns), MOST_TESTED):
            batch = patterns[first : first + MOST_TESTED]
            self._measure(batch)
            for steps in batch:
                shares = self._correlations(steps, findings) * strengths
                yield steps if steps in findings else findings[int(np.argmax(shares))]
            self.contrasts = {finding: self.contrasts[finding] for finding in findings}

    def _related(self, steps: Steps, others: Sequence[Steps]) -> list[Steps]:
        correlations = self._correlations(steps, others)
        order = np.argsort(-correlations * [self.pool[other] for other in others], kind="stable")
        return [others[at] for at in order.tolist() if correlations[at] > _RELATED][:_MOST_RELATED]

    def _correlations(self, steps: Steps, others: Sequence[Steps]) -> NDArray[np.float64]:
        """Return how closely the cases' change in one pattern goes with that in each of the others."""
        own, signs = self.contrasts[steps], np.zeros(len(self.is_case))
        signs[own.pairs] = own.signs * self.is_case[own.pairs]
        size = np.count_nonzero(signs)
        return np.array(
            [
                signs[other.pairs] @ other.signs / sqrt(max(size * self.is_case[other.pairs].sum(), 1))
                for other in map(self.contrasts.__getitem__, others)
            ]
        )

    def _added(self, steps: Steps, others: Collection[Steps]) -> float:
        """Return the z of a pattern's effect, given those of the others."""
        own = self.contrasts[steps]
        contrasts = [*(each for other in sorted(others) for each in self._variants(other)), own]
        count, codes = len(contrasts), np.zeros(len(self.is_case), np.int64)
        for contrast in contrasts:
            codes *= 3
            codes[contrast.pairs] += contrast.signs % 3
        kinds, sizes = np.unique((2 * codes + self.is_case)[codes > 0], return_counts=True)
        changes = ((kinds >> 1)[:, None] // 3 ** np.arange(count)[::-1] + 1) % 3 - 1.0
        of_cases, balances = kinds & 1, np.array([min(each.balance, 1e7) for each in contrasts])
        # A coefficient for the trend of each, and one more for what being a case adds to it.
        x = np.block([[changes, changes * of_cases[:, None]], [np.eye(count), np.zeros((count, count))]])
        weights = np.where(of_cases, sizes, sizes / own.design_effect)
        z = added_z(x, np.append(weights, balances), np.append(np.zeros(len(kinds)), balances))
        z -= 1 / sqrt(max(self.is_case[own.pairs].sum(), 1))  # A correction for continuity.
        # The others cannot explain more than their own evidence, even where no fit can part them from it.
        left = own.z**2 - sum(self._strength(other) ** 2 for other in others)
        return max(z, sqrt(left)) if left > 0 else z

    def _strength(self, steps: Steps) -> float:
        return max(each.z for each in self._variants(steps))

    def _variants(self, steps: Steps) -> list[Contrast]:
        """Return a pattern and, for a single item, whether it came twice and how lately.

        Any other drug before or after it would otherwise stand for those, and seem to add.
        """
        if len(steps) > 1:
            return [self.contrasts[steps]]
        if steps not in self.variants:
            own = self.comparison.keeping(self.comparison.sequences.item == steps[0])
            days, window = own.days_to_end(), own.pairs.query.window
            lately = [np.unique(own.sequences.sequence[days <= share * window]) for share in _LAST_SHARES]
            self.variants[steps] = [
                self.contrasts[steps],
                self.contrasts[steps * 2],
                *(self._like(self.contrasts[steps], members) for members in lately),
            ]
        return self.variants[steps]

    def _like(self, whole: Contrast, members: NDArray[np.int32]) -> Contrast:
        pairs, signs = _changes(members)
        table = self._counts(pairs, signs)
        table[2:] = table[2:] / whole.design_effect + whole.balance
        return whole._replace(
            members=members, pairs=pairs, signs=signs, z=float(corrected_z(table[:, None])[0])
        )

    def _measure(self, patterns: Iterable[Steps]) -> None:
        new = iter(wanted := sorted(set(patterns).difference(self.contrasts)))
        for batch in self.comparison.supports(self._table(wanted)):
            self.contrasts |= {next(new): contrast for contrast in self._contrasts(batch)}

    def _contrasts(self, batch: PatternSet) -> list[Contrast]:
        assert batch.members is not None
        found = estimates_of(self.comparison, [batch])
        return [
            Contrast(members, *_changes(members), found.z[row], found.design_effect[row], found.balance[row])
            for row, members in enumerate(np.split(batch.members, batch.offsets[1:-1])[: len(batch)])
        ]

    def _table(self, patterns: Sequence[Steps]) -> NDArray[np.int32]:
        width = max(self.comparison.pairs.query.max_length, 2)
        rows = [steps + (NO_ITEM,) * (width - len(steps)) for steps in patterns]
        return np.array(rows, np.int32).reshape(-1, width)


def _changes(members: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
    """Return the pairs with exactly one window among the members, and the sign of each."""
    is_new = np.diff(members >> 1, prepend=-1, append=-1) != 0
    alone = members[is_new[:-1] & is_new[1:]]
    return alone >> 1, (1 - 2 * (alone & 1)).astype(np.int8)
