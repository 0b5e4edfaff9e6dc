"""The windows of a study's cases and of their controls, side by side."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from careweb.errors import Refusal
from mining.engines.patterns.asp.by_day import derived_by_day
from mining.engines.patterns.asp.custom_sequences import custom_sequences
from mining.engines.patterns.asp.programs import Programs
from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp.solving import Solver
from mining.engines.patterns.asp_text.predicates import HOOKS, SUPPORT
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.controls import Controls, draw_controls
from mining.engines.patterns.sequences import NO_ITEM, Integers, PatternSet, Sequences, moment_of
from mining.engines.patterns.supports import support_batches, supports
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
    needs_clingo: bool = False  # Whether the rules decide matches in a way that `sequences` cannot show.
    partners: Integers | None = None  # For each control its case, and for each case one of its controls.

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
            is_case = np.ones(len(cases.patients), np.bool_)
            return cls(cases, rules, sequences, is_case, None, progress)._without_barred_events()
        controls = draw_controls(cases)
        patients = np.column_stack([cases.patients[controls.cases], controls.patients])
        order = np.argsort(patients.ravel(), kind="stable")
        row, column = np.divmod(order, patients.shape[1])
        days = cases.cohort.index_day[controls.cases] - cases.cohort.moved_back
        pairs = cases.at(patients[row, column], days[row])
        sequences = _sequences(pairs, rules, only, progress)
        partners = patients[row, np.where(column == 0, 1 + days[row] % controls.patients.shape[1], 0)]
        comparison = cls(pairs, rules, sequences, column == 0, controls, progress, partners=partners)
        return comparison._without_barred_events()._outside_hospital()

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
        if len(patterns) and self.needs_clingo:
            yield self._supports_by_clingo(patterns)
        else:
            yield from support_batches(self.sequences, patterns, self.pairs.gap, self.pairs.span)

    def _without_barred_events(self) -> "Comparison":
        """Drop the events that the rules bar, if that is all that they do to matching."""
        limits, sequences = self.rules.for_mining.defines & (HOOKS | SUPPORT), self.sequences
        barred = None
        if limits == {"no_event/3"} and len(sequences.item):
            programs = Programs(self.pairs, self.rules, self.progress)
            barred = derived_by_day(programs, self.rules.for_mining.needed_for(HOOKS), "no_event", sequences)
        if barred is None:
            return replace(self, needs_clingo=bool(limits))
        days, day = np.unique(moment_of(sequences.sequence >> 1, sequences.time), return_inverse=True)
        barred_day = np.searchsorted(days, moment_of(barred.patient, barred.time))
        barred_item = np.array(self.numbers(barred.terms), np.int64)[barred.item]
        return self.keeping(~np.isin(moment_of(day, sequences.item), moment_of(barred_day, barred_item)))

    def _supports_by_clingo(self, patterns: NDArray[np.int32]) -> PatternSet:
        """Limits only take matches away, so clingo is asked only where there is one to take."""
        free = supports(self.sequences, patterns, self.pairs.gap, self.pairs.span)
        assert free.members is not None
        defines, longest = self.rules.for_mining.defines, self.pairs.query.max_length
        shortest = 1 if defines & {"no_event/3", *SUPPORT} else 2
        is_asked = (shortest <= free.lengths) & (free.lengths <= longest)
        row = np.repeat(np.arange(len(patterns)), np.diff(free.offsets))
        pairs = np.arange(len(self.is_case))
        if self.controls and not defines & SUPPORT:
            pairs = np.unique(free.members[is_asked[row]] >> 1)
        if not (is_asked.any() and len(pairs)):
            return free

        asked = patterns[is_asked, :longest]
        found = self._matched(np.unique(asked, axis=0), pairs)
        places = found.rows_of(PatternSet(asked, asked))
        held = found.take(places[places >= 0])
        assert held.members is not None
        rows = np.repeat(np.flatnonzero(is_asked)[places >= 0], np.diff(held.offsets))
        members = 2 * pairs[held.members >> 1] + (held.members & 1)
        others = ~is_asked[row]
        return PatternSet.of_members(
            patterns, np.append(rows, row[others]), np.append(members, free.members[others])
        )

    def _matched(self, patterns: NDArray[np.int32], among: Integers) -> PatternSet:
        """Return the patterns that clingo finds among these pairs, which it numbers from 0."""
        pairs, sequences = copy(self.pairs), self.sequences
        if len(among) < len(self.is_case):
            pairs = pairs.at(pairs.patients[among], pairs.cohort.index_day[among])
            kept = self.keeping(np.isin(sequences.sequence >> 1, among)).sequences
            renumbered = 2 * np.searchsorted(among, kept.sequence >> 1) + (kept.sequence & 1)
            sequences = replace(kept, patient_count=len(among), sequence=renumbered.astype(np.int32))
        pairs.query = pairs.query.model_copy(update={"min_support": 1})
        solver = Solver(Programs(pairs, self.rules, self.progress), sequences)
        rules = self.rules.for_family(pairs.predicates)
        wanted = PatternSet(patterns, np.zeros((len(patterns), 3), np.int32))
        found = None if rules.defines & SUPPORT else solver.recounted(rules.needed_for(HOOKS), wanted)
        if found is None:
            found, is_whole = solver.family(rules, wanted)
            if not is_whole:
                raise ControlsNotCounted
        return found.in_item_order()

    def _outside_hospital(self) -> "Comparison":
        """Drop each day in hospital, and the same day of the other window, so that both are seen as long.

        Lost days make refills differ between the windows by chance, which dilutes a trend. So each pair also
        loses its partner's days, and cases and controls lose as many.
        """
        pairs, stays = self.pairs, self.pairs.claims.stays
        if not (stays and self.skips_hospital_days) or self.partners is None:
            return self
        pair = self.sequences.sequence >> 1
        day = pairs.cohort.index_day[pair] - pairs.lag - self.days_to_end()
        is_lost = np.zeros(len(pair), np.bool_)
        for patients, earlier in product((pairs.patients, self.partners), (0, pairs.control_offset)):
            is_lost |= stays.holding(patients[pair], day - earlier) >= 0
        return self.keeping(~is_lost)


def _sequences(
    pairs: ClaimsInput, rules: Rules, only: Collection[str] | None, progress: Progress
) -> Sequences:
    if rules.for_sequences and len(pairs.patients):
        return custom_sequences(Programs(pairs, rules, progress))
    items, pair, day, item = pairs.events()
    if only is not None and rules.route == "counts":  # Limits on matching may read any item.
        kept = np.array([each.term in only for each in items], np.bool_)[item]
        pair, day, item = pair[kept], day[kept], item[kept]
    return pairs.sequences_of(items, pair, day, item)
