"""The windows of a study's cases and of their controls, side by side."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.patterns.asp.custom_sequences import custom_sequences
from mining.engines.patterns.asp.programs import Programs
from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp.solving import Solver
from mining.engines.patterns.asp_text.predicates import HOOKS, SUPPORT
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.controls import Controls, draw_controls
from mining.engines.patterns.sequences import NO_ITEM, Integers, PatternSet, Sequences
from mining.engines.patterns.supports import support_batches
from mining.engines.progress import Progress, silent

_SAMPLE = 50_000


class ControlsNotCounted(Refusal):
    def __init__(self) -> None:
        super().__init__("clingo reached its limit before it had matched the patterns in the controls.")


@dataclass(frozen=True, eq=False)
class Comparison:
    """Pairs of windows, each of one patient before one date. A patient's pairs are next to each other."""

    pairs: ClaimsInput  # Whose "patients" are the pairs.
    rules: Rules
    sequences: Sequences
    is_case: NDArray[np.bool_]
    controls: Controls | None  # None under the case-crossover design.
    progress: Progress = silent

    @classmethod
    def of(
        cls,
        cases: ClaimsInput,
        rules: Rules,
        sequences: Sequences | None = None,
        *,
        only: Collection[str] | None = None,
        progress: Progress = silent,
    ) -> "Comparison":
        """Draw the controls. To save work, give the cases' own sequences, or the only items needed."""
        if not cases.query.has_controls:
            sequences = sequences or _sequences(cases, rules, only, progress)
            return cls(cases, rules, sequences, np.ones(len(cases.patients), np.bool_), None, progress)
        controls = draw_controls(cases)
        patients = np.column_stack([cases.patients[controls.cases], controls.patients])
        order = np.argsort(patients.ravel(), kind="stable")
        row, column = np.divmod(order, patients.shape[1])
        days = cases.cohort.index_day[controls.cases] - cases.cohort.moved_back
        pairs = cases.at(patients[row, column], days[row])
        sequences = _sequences(pairs, rules, only, progress)
        return cls(pairs, rules, sequences, column == 0, controls, progress)._outside_hospital()

    @property
    def skips_hospital_days(self) -> bool:
        """Return whether stays are known, and the deliveries are not a hospital's own, made during them."""
        deliveries, stays = self.pairs.claims.deliveries, self.pairs.claims.stays
        if not (stays and len(stays.patient) and self.controls):
            return False
        sample = slice(None, None, 1 + len(deliveries) // _SAMPLE)
        inside = stays.holding(deliveries.patient[sample], deliveries.day[sample]) >= 0
        return bool(2 * inside.sum() <= len(inside))

    def days_to_end(self) -> Integers:
        """Return each event's place in its window, from 1 on the last day."""
        sequences = self.sequences
        return -(sequences.time + self.pairs.lag + (sequences.sequence & 1) * self.pairs.control_offset)

    def keeping(self, kept: NDArray[np.bool_]) -> "Comparison":
        """Return the comparison with only some of the events."""
        columns = {name: getattr(self.sequences, name)[kept] for name in ("sequence", "time", "item")}
        return replace(self, sequences=replace(self.sequences, **columns))

    def numbered(self, patterns: Sequence[Sequence[str]]) -> NDArray[np.int32]:
        """Return patterns of items' terms as rows of numbers."""
        table = np.full((len(patterns), max([self.pairs.query.max_length, *map(len, patterns)])), NO_ITEM)
        for row, pattern in zip(table, patterns, strict=True):
            row[: len(pattern)] = self.numbers(pattern)
        return table.astype(np.int32)

    def numbers(self, item_terms: Sequence[str]) -> list[int]:
        """Return the items' numbers here. One that nobody has takes the number after the last."""
        known = {item.term: number for number, item in enumerate(self.sequences.items)}
        return [known.get(term, len(known)) for term in item_terms]

    def supports(self, patterns: NDArray[np.int32]) -> Iterator[PatternSet]:
        """Yield the patterns in batches, with the windows that have them."""
        if len(patterns) and self.rules.for_mining.defines & (HOOKS | SUPPORT):
            yield self._supports_by_clingo(patterns)
        else:
            yield from support_batches(self.sequences, patterns, self.pairs.gap, self.pairs.span)

    def _supports_by_clingo(self, patterns: NDArray[np.int32]) -> PatternSet:
        pairs = copy(self.pairs)
        pairs.query = pairs.query.model_copy(update={"min_support": 1})
        solver = Solver(Programs(pairs, self.rules, self.progress), self.sequences)
        rules = self.rules.for_family(pairs.predicates)
        distinct = np.unique(patterns, axis=0)
        wanted = PatternSet(distinct, np.zeros((len(distinct), 3), np.int32))
        found = None if rules.defines & SUPPORT else solver.recounted(rules.needed_for(HOOKS), wanted)
        if found is None:
            found, is_whole = solver.family(rules, wanted)
            if not is_whole:
                raise ControlsNotCounted
        found = found.in_item_order()
        rows = found.rows_of(PatternSet(patterns, patterns))
        held = found.take(rows[rows >= 0])
        counts = np.zeros((len(patterns), 3), np.int32)
        counts[rows >= 0] = held.counts
        return PatternSet(patterns, counts, held.members)

    def _outside_hospital(self) -> "Comparison":
        """Drop each day in hospital, and the same day of the other window, so that both are seen as long."""
        pairs, stays = self.pairs, self.pairs.claims.stays
        if not (stays and self.skips_hospital_days):
            return self
        pair = self.sequences.sequence >> 1
        day = pairs.cohort.index_day[pair] - pairs.lag - self.days_to_end()
        in_case, in_control = (
            stays.holding(pairs.patients[pair], day - earlier) >= 0 for earlier in (0, pairs.control_offset)
        )
        return self.keeping(~(in_case | in_control))


def _sequences(
    pairs: ClaimsInput, rules: Rules, only: Collection[str] | None, progress: Progress
) -> Sequences:
    if rules.for_sequences and len(pairs.patients):
        return custom_sequences(Programs(pairs, rules, progress))
    items, pair, day, item = pairs.events()
    if only is not None:
        kept = np.array([each.term in only for each in items], np.bool_)[item]
        pair, day, item = pair[kept], day[kept], item[kept]
    return pairs.sequences_of(items, pair, day, item)
