"""Gives a cohort's deliveries as sequences and as ASP facts. Day 0 is each patient's index date."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.asp_text import query_rules, terms
from mining.engines.patterns.asp_text.predicates import Predicates
from mining.engines.patterns.claims import Claims, Records
from mining.engines.patterns.cohort import select_cohort
from mining.engines.patterns.items import DrugItems, atc_at
from mining.engines.patterns.mining_input import FactOptions, MiningInput
from mining.engines.patterns.parameters import ITEMS, ClaimsQuery
from mining.engines.patterns.sequences import Integers, Item
from mining.engines.time_units import DAY
from mining.engines.words import counted


class ClaimsInput(MiningInput):
    """The mining input that claims give."""

    query: ClaimsQuery

    def __init__(self, claims: Claims, query: ClaimsQuery, *, placebo: bool = False) -> None:
        """Select the cohort. A placebo run moves the index date back by both windows, to share no day."""
        knowledge = claims.knowledge.within(query.atc, claims.deliveries.codes)
        if knowledge is not claims.knowledge:
            claims = replace(claims, knowledge=knowledge)
        self.claims, self.query, self.predicates = claims, query, Predicates.of_claims(query.compares)
        self.cohort = cohort = select_cohort(claims, query, query.reach if placebo else 0)
        self.patients, self.attrition, self.notes = cohort.patients, cohort.attrition, cohort.notes
        self.tick, self.window, self.control_offset = DAY, query.window, query.control_offset
        self.gap, self.span = query.max_gap, query.max_span
        self.required, self.forbidden = (
            [*map(terms.code, codes)] for codes in (query.required, query.forbidden)
        )
        self._items = DrugItems(claims.knowledge)
        self._check_that_items_are_fine_enough()

    def events(self) -> tuple[Sequence[Item], Integers, Integers, Integers]:
        deliveries = self.claims.deliveries
        rows, patient, day = self._in_windows(deliveries, self.cohort.is_exposure)
        drugs = np.flatnonzero(np.bincount(deliveries.code[rows]))
        numbers: dict[Item, int] = {}
        item_of = np.zeros(len(deliveries.codes), np.int64)
        item_of[drugs] = [
            numbers.setdefault(self._items.item(deliveries.codes[drug], self.query.item), len(numbers))
            for drug in drugs.tolist()
        ]
        return list(numbers), patient, day, item_of[deliveries.code[rows]]

    def items_by_term(self) -> Mapping[str, Item]:
        codes = self.claims.deliveries.codes
        items = [self._items.item(code, level) for code in codes for level in ITEMS]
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

    def facts(self, signature: str, fact_options: FactOptions) -> str:
        name = signature.partition("/")[0]
        if name == "patient":
            return f"patient(0..{len(self.patients) - 1}).\n"
        if name == "deliv":
            return self._deliveries(fact_options)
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
                    if (
                        ancestor in classes
                        and terms.code(ancestor) not in self._items.item(code, query.item).codes
                    ):
                        raise InvalidParameter(
                            field,
                            f"{ancestor} is only part of an item. Name a broader class, or use finer items.",
                        )

    @cached_property
    def _drug_terms(self) -> list[str]:
        return [*map(terms.identifier, self.claims.deliveries.codes)]

    def _cohort_records(
        self, records: Records, wanted: NDArray[np.bool_]
    ) -> tuple[Integers, Integers, Integers]:
        """Return the rows, patients and days of the cohort's records of the wanted codes."""
        number = np.full(len(self.claims.patients), -1, np.int32)
        number[self.patients] = np.arange(len(self.patients))
        rows = np.flatnonzero(wanted.take(records.code))
        rows = rows[number[records.patient[rows]] >= 0]
        patient = number[records.patient[rows]]
        return rows, patient, records.day[rows] - (self.cohort.index_day - self.cohort.moved_back)[patient]

    def _in_windows(self, records: Records, wanted: NDArray[np.bool_]) -> tuple[Integers, Integers, Integers]:
        rows, patient, day = self._cohort_records(records, wanted)
        kept = self.side_of(patient, day) >= 0
        return rows[kept], patient[kept], day[kept]

    def _deliveries(self, fact_options: FactOptions) -> str:
        deliveries = self.claims.deliveries
        wanted = np.array(
            [fact_options.drugs is None or term in fact_options.drugs for term in self._drug_terms], np.bool_
        )
        if fact_options.form_only:
            wanted &= self.cohort.is_exposure
        select = (
            self._in_windows if fact_options.form_only or fact_options.in_windows else self._cohort_records
        )
        rows, patient, day = select(deliveries, wanted)
        drug = deliveries.code[rows]
        order = np.lexsort((drug, day, patient))  # The file's own order could give dates away.
        drugs, packs = terms.column(self._drug_terms, drug[order]), deliveries.quantity[rows[order]]
        return terms.facts_by_columns(
            "deliv", patient[order], day[order] + fact_options.later_by, drugs, packs
        )

    def _diseases(self, fact_options: FactOptions) -> Iterable[tuple[object, ...]]:
        diagnoses = self.claims.diagnoses
        rows, patient, day = self._cohort_records(diagnoses, np.ones(len(diagnoses.codes), np.bool_))
        code = diagnoses.code[rows]
        day = day + np.where(self.cohort.is_outcome[code], -self.cohort.moved_back, fact_options.later_by)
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
        for number, (code, term) in enumerate(zip(claims.deliveries.codes, self._drug_terms, strict=True)):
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
                case "grs" if drug.group:
                    yield term, terms.identifier(drug.group)
                case "strength" if drug.strength:
                    yield term, terms.identifier(drug.strength)
                case "units" if drug.units is not None:
                    yield term, drug.units
