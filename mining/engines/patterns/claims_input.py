"""Gives a cohort's deliveries as sequences and as ASP facts. Day 0 is each patient's index date."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.asp_text import query_rules, terms
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.claims import Claims, Records
from mining.engines.patterns.claims_parameters import ITEMS, ClaimsQuery
from mining.engines.patterns.cohort import ClaimsCohort, select_cohort
from mining.engines.patterns.history import EVER, History
from mining.engines.patterns.items import DrugItems, atc_at
from mining.engines.patterns.mining_input import FactOptions, MiningInput
from mining.engines.patterns.sequences import Integers, Item
from mining.engines.spans import spans
from mining.engines.time_units import DAY
from mining.engines.words import counted, percent


class ClaimsInput(MiningInput):
    """The mining input that claims give."""

    query: ClaimsQuery

    def __init__(self, claims: Claims, query: ClaimsQuery, *, placebo: bool = False) -> None:
        """Select the cohort. A placebo run moves the index date back by both windows, to share no day."""
        knowledge = claims.knowledge.within(query.atc, claims.deliveries.codes)
        if knowledge is not claims.knowledge:
            claims = replace(claims, knowledge=knowledge)
        self.claims, self.predicates, self.tick = claims, Predicates.of_claims(query.compares), DAY
        if query.rules:
            self.predicates = replace(self.predicates, sizes={**self.predicates.sizes, **_largest(claims)})
        self._take(query, select_cohort(claims, query, query.reach if placebo else 0))
        self.gap, self.span = query.max_gap, query.max_span
        self.required, self.forbidden = (
            [*map(terms.code, codes)] for codes in (query.required, query.forbidden)
        )
        self._items = DrugItems(claims, query.drug_sets)
        self._check_that_items_are_fine_enough()

    def _take(self, query: ClaimsQuery, cohort: ClaimsCohort) -> None:
        self.query, self.cohort = query, cohort
        self.patients, self.attrition, self.notes = cohort.patients, cohort.attrition, cohort.notes
        self.window, self.control_offset, self.lag = query.window, query.control_offset, query.lag

    def at(self, patients: Integers, days: Integers) -> "ClaimsInput":
        """Return the same study of any patients, each with an index date. Patients may repeat."""
        other, patients, days = copy(self), patients.astype(np.int64), days.astype(np.int64)
        other._take(
            self.query, replace(self.cohort, patients=patients, index_day=days, moved_back=0, notes=[])
        )
        return other

    def with_windows(self, *, window: int, lag: int) -> "ClaimsInput":
        """Return the study of the same cases over other windows, in which not all may have been observed."""
        other, eligibility = copy(self), copy(self.cohort.eligibility)
        eligibility.exposures = self.cohort.eligibility.exposures
        eligibility.design = query = self.query.model_copy(update={"window": window, "lag": lag})
        other._take(query, replace(self.cohort, eligibility=eligibility, notes=[]))
        return other

    def eligible(self, patients: Integers, days: Integers) -> NDArray[np.bool_]:
        """Return who meets, on their date, all that a case must apart from the outcome."""
        return self.cohort.eligibility.met(patients, days)

    def events(self, reach: int | None = None) -> tuple[Sequence[Item], Integers, Integers, Integers]:
        """With `reach`, return the events of so many days before the index date, whatever the windows."""
        rows, patient, day = self._exposed(reach)
        codes, drug = self.claims.deliveries.codes, self.claims.deliveries.code[rows]
        numbers: dict[Item, int] = {}
        used = np.flatnonzero(np.bincount(drug))
        of_drugs = [
            [numbers.setdefault(item, len(numbers)) for item in self._items.items(codes[at], self.query.item)]
            for at in used.tolist()
        ]
        counts = np.zeros(len(codes), np.int32)
        counts[used] = [*map(len, of_drugs)]
        items, place = np.array([*chain(*of_drugs)], np.int32), (np.cumsum(counts) - counts)[drug]
        if len(items) > len(used):
            times = counts[drug]
            patient, day, place = np.repeat(patient, times), np.repeat(day, times), spans(place, times)
        return list(numbers), patient, day, items[place]

    def _exposed(self, reach: int | None) -> tuple[Integers, Integers, Integers]:
        """Return the rows, patients and days of the deliveries that make events."""
        query, deliveries = self.query, self.claims.deliveries
        both = [query.lag + query.window, *[query.reach] * query.compares]
        openings = both if reach is None else [reach]
        rows, patient, day = self._records(
            deliveries, self.cohort.eligibility.exposures, max(openings) + self._longest_supply
        )
        kept = self.side_of(patient, day) >= 0 if reach is None else day >= -reach
        parts = [(rows[kept], patient[kept], day[kept])]
        if query.exposure != "supply":
            return parts[0]
        runs_out = day + self._supplies(rows) + query.grace_days
        for opening in openings:
            lasts = (day < -opening) & (-opening < runs_out)
            parts.append((rows[lasts], patient[lasts], np.full(lasts.sum(), -opening, np.int32)))
        rows, patient, day = np.hstack(parts)
        return rows, patient, day

    @cached_property
    def _longest_supply(self) -> int:
        if self.query.exposure != "supply":
            return 0
        supply = self.claims.deliveries.supply
        return self.query.grace_days + (1 if supply is None else int(supply.max(initial=1)))

    def _supplies(self, rows: Integers) -> Integers:
        supply = self.claims.deliveries.supply
        return np.ones(len(rows), np.int32) if supply is None else supply[rows].clip(min=1)

    def items_by_term(self) -> Mapping[str, Item]:
        codes, unset = self.claims.deliveries.codes, DrugItems(self.claims, {})
        items = [item for code in codes for level in ITEMS for item in unset.items(code, level)]
        drugs = map(self.claims.knowledge.drug, codes)
        # The paper's rules take a drug of unknown status for a brand.
        items += [
            self._items.group(drug.atc, drug, False) for drug in drugs if drug.atc and drug.generic is None
        ]
        return {item.term: item for item in items}

    def sequence_rules(self) -> str:
        return query_rules.claims_sequences(self.query)

    def constraints(self) -> str:
        return super().constraints() + query_rules.switches(self.query)

    def has_right_switches(self, items: Sequence[Item], patterns: NDArray[np.int32]) -> NDArray[np.bool_]:
        query = self.query
        if not query.asks_for_switches:
            return super().has_right_switches(items, patterns)
        # The last place stands for NO_ITEM. An unknown status is NaN, which equals nothing.
        status = np.array([*(item.generic for item in items), None], np.float32)
        change = np.diff(status[patterns], axis=1)
        wanted = {"any": np.abs(change), "to-generic": change, "to-brand": -change}[
            query.switch_direction
        ] == 1
        if query.switch_scope == "group":
            numbers = {item.group: number for number, item in enumerate(items) if item.group}
            group = np.array([*(numbers.get(item.group or "") for item in items), None], np.float64)
            wanted &= np.diff(group[patterns], axis=1) == 0
        count = wanted.sum(axis=1)
        return count > 0 if query.switches is None else count == query.switches

    def cautions(self, reads: Collection[str]) -> list[str]:
        return [*self._unknown_supplies(), *self._unknown_statuses(reads)]

    def _unknown_supplies(self) -> list[str]:
        deliveries = self.claims.deliveries
        if self.query.exposure != "supply" or deliveries.supply is None:
            return []
        is_known = deliveries.supply[self.cohort.is_exposure[deliveries.code]] > 0
        note = f"No supply is known for {percent(1 - is_known.mean())} of the exposure’s deliveries."
        return [] if is_known.all() else [f"{note} Each counts as one day, with any grace period."]

    def _unknown_statuses(self, reads: Collection[str]) -> list[str]:
        drugs = map(self.claims.knowledge.drug, self.claims.deliveries.codes)
        unknown = sum(
            drug.generic is None for drug, used in zip(drugs, self.cohort.is_exposure, strict=True) if used
        )
        if unknown and "generic/1" in reads and "brand/1" not in reads:
            return [
                f"{counted(unknown, 'drug code')} of the exposure had no generic status. "
                "“not generic(D)” takes those for brands; “brand(D)” does not."
            ]
        if unknown and self.query.asks_for_switches:
            return [
                f"{counted(unknown, 'drug code')} of the exposure had no generic status, so made no switch."
            ]
        return []

    def facts(self, signature: str, fact_options: FactOptions) -> list[str]:
        return [self._facts(signature, fact_options)]

    def _facts(self, signature: str, fact_options: FactOptions) -> str:
        name = signature.partition("/")[0]
        if name == "patient":
            return f"patient(0..{len(self.patients) - 1}).\n"
        if name in ("deliv", "days_supply"):
            return self._deliveries(name, fact_options)
        if name == "disease":
            return terms.facts(name, self._diseases(fact_options))
        return terms.facts(
            name, self._is_a_pairs() if name == "is_a" else self._drug_knowledge(name, fact_options)
        )

    def _check_that_items_are_fine_enough(self) -> None:
        """Refuse a required or forbidden product that is one item with others."""
        claims, query = self.claims, self.query
        for field in ("required", "forbidden"):
            for ancestor in getattr(query, field):
                for code, classes in zip(claims.deliveries.codes, claims.drug_classes, strict=True):
                    if ancestor in classes and not any(
                        terms.code(ancestor) in item.codes for item in self._items.items(code, query.item)
                    ):
                        raise InvalidParameter(
                            field,
                            f"{ancestor} is only part of an item. Name a broader class, or use finer items.",
                        )

    @cached_property
    def drug_terms(self) -> list[str]:
        return [*map(terms.identifier, self.claims.deliveries.codes)]

    def _records(
        self, records: Records, history: History, reach: int | None
    ) -> tuple[Integers, Integers, Integers]:
        """Return the rows, patients and days of the cohort's records: all, or `reach` days before day 0."""
        origin = (self.cohort.index_day - self.cohort.moved_back).astype(np.int32)
        first, last = (origin - EVER, origin + EVER) if reach is None else (origin - reach, origin - 1)
        rows, patient = history.between(self.patients, first, last)
        return rows, patient, records.day[rows] - origin[patient]

    def delivery_columns(
        self, name: str, fact_options: FactOptions
    ) -> tuple[Integers, Integers, Integers, Integers]:
        """Return the patient, day, drug and amount of each deliv or days_supply fact."""
        deliveries, is_supply = self.claims.deliveries, name == "days_supply"
        if fact_options.form_only:
            history = self.cohort.eligibility.exposures
        else:
            named = None if is_supply else fact_options.drugs
            wanted = np.array([named is None or term in named for term in self.drug_terms], np.bool_)
            history = History(deliveries, wanted)
        in_windows = fact_options.form_only or (fact_options.in_windows and not is_supply)
        reach = self.query.reach + self._longest_supply * is_supply
        rows, patient, day = self._records(deliveries, history, reach if in_windows else None)
        if in_windows and not is_supply:
            kept = self.side_of(patient, day) >= 0
            rows, patient, day = rows[kept], patient[kept], day[kept]
        amount = self._supplies(rows) if is_supply else deliveries.quantity[rows]
        return patient, day, deliveries.code[rows], amount

    def _deliveries(self, name: str, fact_options: FactOptions) -> str:
        patient, day, drug, amount = self.delivery_columns(name, fact_options)
        order = np.lexsort((amount, drug, day, patient))  # The file's own order could give dates away.
        drugs = terms.column(self.drug_terms, drug[order])
        return terms.facts_by_columns(
            name, patient[order], day[order] + fact_options.later_by, drugs, amount[order]
        )

    def _diseases(self, fact_options: FactOptions) -> Iterable[tuple[object, ...]]:
        diagnoses = self.claims.diagnoses
        history = History(diagnoses, np.ones(len(diagnoses.codes), np.bool_))
        rows, patient, day = self._records(diagnoses, history, None)
        code = diagnoses.code[rows]
        cohort, is_outcome = self.cohort, self.cohort.is_outcome[code]
        day = day + np.where(is_outcome, -cohort.moved_back, fact_options.later_by)
        # Rules find day 0 from the outcome, so a control is given one then, in place of any that is to come.
        is_control = cohort.first_outcome[self.patients] > cohort.index_day
        kept, controls = ~(is_outcome & is_control[patient]), np.flatnonzero(is_control)
        given = [controls, np.zeros_like(controls), np.full_like(controls, cohort.is_outcome.argmax())]
        patient, day, code = np.hstack([[patient[kept], day[kept], code[kept]], given])
        names = np.array([*map(terms.code, diagnoses.codes)], object)[code]
        return sorted(zip(patient.tolist(), day.tolist(), names.tolist(), strict=True))

    def _is_a_pairs(self) -> Iterable[tuple[str, str]]:
        knowledge = self.claims.knowledge
        classes = {atc for code in self.claims.deliveries.codes if (atc := knowledge.drug(code).atc)}
        for hierarchy, codes in (
            (knowledge.classes, classes),
            (knowledge.diagnoses, self.claims.diagnoses.codes),
        ):
            for code in sorted({above for each in codes for above in hierarchy.lineage(each)}):
                yield from (
                    (terms.code(code), terms.code(above)) for above in sorted(hierarchy.lineage(code))
                )

    def _drug_knowledge(self, name: str, fact_options: FactOptions) -> Iterable[tuple[object, ...]]:
        claims = self.claims
        for number, (code, term) in enumerate(zip(claims.deliveries.codes, self.drug_terms, strict=True)):
            if fact_options.form_only and not self.cohort.is_exposure[number]:
                continue
            drug = claims.knowledge.drug(code)
            match name:
                case "drug":
                    yield (term,)
                case "generic" | "brand" if drug.generic is (name == "generic"):
                    yield (term,)
                case "cip_atc" if drug.atc:
                    yield term, terms.code(drug.atc)
                case "atc_at" if drug.atc:
                    yield from ((term, level, terms.code(atc_at(drug.atc, level))) for level in range(1, 6))
                case "drug_class":
                    yield from ((term, terms.code(above)) for above in sorted(claims.drug_classes[number]))
                case "drug_ingredient":
                    yield from ((term, terms.string(ingredient)) for ingredient in drug.ingredients)
                case "grs" if drug.group:
                    yield term, terms.identifier(drug.group)
                case "strength" if drug.strength:
                    yield term, terms.identifier(drug.strength)
                case "units" if drug.units is not None:
                    yield term, drug.units


def _largest(claims: Claims) -> dict[str, float]:
    """Return the largest of each amount that rules can compute with."""
    deliveries = claims.deliveries
    drugs = [*map(claims.knowledge.drug, deliveries.codes)]
    strengths = (terms.identifier(drug.strength or "") for drug in drugs)
    return {
        "strength": max((int(it) for it in strengths if it.isdecimal()), default=0),
        "quantity": int(deliveries.quantity.max(initial=0)),
        "supply": 1 if deliveries.supply is None else int(deliveries.supply.max(initial=1)),
        "units": max((drug.units or 0 for drug in drugs), default=0),
    }
