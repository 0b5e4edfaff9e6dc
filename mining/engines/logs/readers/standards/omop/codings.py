"""Gives each drug and condition its standard concept, and the ICD or ATC code that it was mapped from."""

import re
from collections.abc import Mapping

import polars as pl

from mining.engines.logs.readers.standards.clinical_records import ATC, ICD_9, ICD_10, OMOP, Coding, Concept

_SYSTEM_OF_VOCABULARY = {"ICD9": ICD_9, "ICD10": ICD_10, "CIM10": ICD_10, "KCD": ICD_10, "ATC": ATC}
# A source value, which may begin with its system's name.
_SHAPES = {
    "Condition": {
        ICD_9: re.compile(r"(?:ICD-?0?9(?:-?CM)?[ :|_]+)?(\d{3}(?:\.?\d\d?)?|E\d{3}\.\d)", re.IGNORECASE),
        ICD_10: re.compile(
            r"(?:(?:ICD|CIM)-?10[-A-Z]{0,3}[ :|_]+)?([A-Z]\d[\dA-Z](?:\.?[\dA-Z]{1,4})?)[†*+!.-]?",
            re.IGNORECASE,
        ),
    },
    "Drug": {ATC: re.compile(r"(?:ATC[ :|_]+)?([A-Z]\d\d[A-Z]{2}\d\d)", re.IGNORECASE)},
}
_KEY = ["kind", "standard", "source", "source_concept"]

Known = Mapping[str, tuple[str | None, str | None, str | None]]  # Each concept's name, vocabulary and code.


def concepts_of(events: pl.DataFrame, vocabulary: pl.DataFrame) -> tuple[pl.DataFrame, list[Concept]]:
    """Return each event's `concept`, as an index into the list."""
    known = {code: (label, name, own) for code, label, name, own, _ in vocabulary.rows()}
    distinct = events.select(_KEY).unique(maintain_order=True)
    numbered = events.select(_KEY).join(
        distinct.with_row_index("concept"), on=_KEY, how="left", nulls_equal=True, maintain_order="left"
    )
    return numbered.select(pl.col("concept").cast(pl.Int64)), [
        _concept(known, *row) for row in distinct.rows()
    ]


def _concept(known: Known, kind: str, standard: str | None, value: str | None, source: str | None) -> Concept:
    unknown = None, None, None
    label, vocabulary, code = known.get(source or "", unknown)
    original = None
    if vocabulary and code:
        systems = (system for start, system in _SYSTEM_OF_VOCABULARY.items() if vocabulary.startswith(start))
        original = next((Coding(system, code, label) for system in systems), None)
    else:
        matches = ((system, shape.fullmatch(value or "")) for system, shape in _SHAPES.get(kind, {}).items())
        original = next((Coding(system, match[1].upper()) for system, match in matches if match), None)
    main = Coding(OMOP, standard, known.get(standard, unknown)[0]) if standard else original
    main = main or (
        Coding("SOURCE", value, label) if value else Coding(OMOP, source, label) if source else None
    )
    return Concept(main, tuple(dict.fromkeys(filter(None, (main, original)))))
