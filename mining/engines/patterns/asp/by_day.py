"""Applies rules that judge each day by its own records. clingo sees each distinct day once.

Controls lend their windows to many cases, and most days are alike, so this saves nearly all the grounding.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from mining.engines.patterns.asp.programs import Programs, item_facts
from mining.engines.patterns.asp.rules import Rules
from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.mining_input import FactOptions
from mining.engines.patterns.sequences import Integers, Sequences, moment_of, sequence_of, time_of

_EVENT = -1  # In place of a drug's number.


class Derived(NamedTuple):
    """Atoms such as seq(P,T,E), by columns."""

    terms: list[str]
    patient: Integers
    time: Integers
    item: Integers  # A place in `terms`.


def derived_by_day(
    programs: Programs, rules: Rules, name: str, sequences: Sequences | None = None
) -> Derived | None:
    """Return the atoms name(P,T,E) in the windows, or None if the rules look beyond one patient's day.

    With `sequences`, the rules can read event/3, and only days with an event are looked at.
    """
    claims = programs.mining_input
    if not (isinstance(claims, ClaimsInput) and rules.keeps_to_one_day(claims.predicates)):
        return None
    records = _records(programs, claims, rules, sequences)
    days = records.group_by("moment").agg(pl.col("record").sort())
    kinds = days.select("record").unique().with_row_index("kind")
    listed = kinds.explode("record").drop_nulls()
    kind, record = listed["kind"].to_numpy(), listed["record"].to_numpy()
    drug, value = sequence_of(record), time_of(record)
    is_event, zeros = drug == _EVENT, np.zeros_like(kind)

    drugs = terms.column(claims.drug_terms, drug[~is_event])
    facts = terms.facts_by_columns("deliv", kind[~is_event], zeros[~is_event], drugs, value[~is_event])
    if sequences:
        items = terms.column([item.term for item in sequences.items], value[is_event])
        facts += terms.facts_by_columns("event", kind[is_event], zeros[is_event], items)
        facts += item_facts(sequences.items)
    facts += programs.data(rules.reads - {"deliv/4"}, FactOptions())
    shown = f"#defined deliv/4. #defined event/3. #show. #show (P,E) : {name}(P,0,E).\n"
    atoms = programs.single_answer(rules.text + programs.constants() + shown + facts, "Applying the rules", 0)
    if atoms is None:
        return None

    numbers: dict[str, int] = {}
    pairs = (atom[1:-1].split(",", 1) for atom in atoms)
    found = pl.DataFrame(
        [(int(kind), numbers.setdefault(term, len(numbers))) for kind, term in pairs],
        {"kind": pl.UInt32, "item": pl.Int64},
        orient="row",
    )
    found = days.join(kinds, on="record").select("moment", "kind").join(found, on="kind")
    moments = found["moment"].to_numpy()
    return Derived(list(numbers), sequence_of(moments), time_of(moments), found["item"].to_numpy())


def _records(
    programs: Programs, claims: ClaimsInput, rules: Rules, sequences: Sequences | None
) -> pl.DataFrame:
    """Return each patient and day as one number, and each drug and quantity, or item, as another."""
    records = pl.DataFrame(schema={"moment": pl.Int64, "record": pl.Int64})
    if "deliv/4" in rules.reads:
        options = programs.fact_options_for(rules)._replace(in_windows=True)
        patient, day, drug, quantity = claims.delivery_columns("deliv", options)
        records = pl.DataFrame({"moment": moment_of(patient, day), "record": moment_of(drug, quantity)})
    if not sequences:
        return records
    events = pl.DataFrame(
        {
            "moment": moment_of(sequences.sequence >> 1, sequences.time),
            "record": moment_of(np.full_like(sequences.item, _EVENT), sequences.item),
        }
    )
    return pl.concat([events, records.join(events, on="moment", how="semi")])
