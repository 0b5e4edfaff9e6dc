"""Gives each record of an OMOP or FHIR export one code, below which a study finds it by any of its own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from mining.engines.logs.readers.standards.clinical_records import (
    ATC,
    ICD_9,
    ICD_10,
    OMOP,
    TEXT,
    Coding,
    Concept,
)
from mining.engines.patterns.codes import JOINT, canonical, finest_classes

Link = tuple[str, str | None, str | None]  # A code, with a parent or a label.


class CodeTables(NamedTuple):
    records: pl.DataFrame  # concept, code, description
    codes: pl.DataFrame  # A code list: code, parent, label, subject
    classes: pl.DataFrame  # drug, atc


def diagnosis_codes(concepts: Mapping[int, Concept], ancestors: pl.DataFrame) -> CodeTables:
    """Give a diagnosis with several codes a joint one, such as "380378/G409", which lies below each.

    Neither can be the other's parent: one concept is mapped from several codes, and the reverse.
    """
    names, links = _Names(concepts.values(), ancestors), list[Link]()
    records = {}
    for index, (main, codings) in concepts.items():
        if main is None:
            continue
        codes = list(dict.fromkeys(canonical(names.of(coding)) for coding in codings or [main]))
        records[index] = JOINT.join(codes), main.label
        links += [(records[index][0], code, None) for code in codes if len(codes) > 1]
    links += names.links
    # A number that is its own parent is not an ICD-9 code, and has no parents by its spelling.
    links += [(code, code, None) for code in names.other_numbers]
    links += [
        (name, name[len(ICD_9) + 1 : -1], None)
        for name in names.of_codings.values()
        if re.fullmatch(rf"{ICD_9}:\d{{4,5}}", name)
    ]
    return _tables(records, links, "diagnoses", {})


def drug_codes(concepts: Mapping[int, Concept], ancestors: pl.DataFrame) -> CodeTables:
    """Give a drug its main code. Above it lie its ATC classes, and the codes that it always comes with."""
    names, records = _Names(concepts.values(), ancestors), {}
    classes: dict[str, set[str]] = defaultdict(set)
    constant: dict[str, set[str]] = {}
    for index, (main, codings) in concepts.items():
        if main:
            code = names.of(main)
            records[index] = code, main.label
            classes[code] |= {coding.code.upper() for coding in codings if coding.system == ATC}
            others = {names.of(coding) for coding in codings}
            constant[code] = constant.get(code, others) & others
    links = list(names.links)
    for code, parent, label, atc in names.ancestors.drop_nulls("atc").rows():
        classes[code].add(atc)
        links += [(parent, atc, None), (atc, None, label)]
    links += [
        (code, parent, None)
        for code in constant
        for parent in constant[code] | classes[code]
        if parent != code
    ]
    only = {code: finest[0] for code, found in classes.items() if len(finest := finest_classes(found)) == 1}
    return _tables(records, links, "drugs", only)


class _Names:
    """The code by which each coding goes. Where two systems have the same, the lesser is named with it."""

    def __init__(self, concepts: Iterable[Concept], ancestors: pl.DataFrame) -> None:
        codings = {coding for concept in concepts for coding in (concept.main, *concept.codings) if coding}
        ids = [coding.code for coding in codings if coding.system == OMOP]
        empty = pl.DataFrame(schema=dict.fromkeys(("code", "parent", "label", "atc"), pl.String))
        self.ancestors = ancestors.filter(pl.col("code").is_in(ids)) if ancestors.height else empty
        codings |= {Coding(OMOP, *row) for row in self.ancestors.select("parent", "label").unique().rows()}
        self.of_codings: dict[tuple[str, str], str] = {}
        owners: dict[str, str] = {}
        has_icd_10 = any(coding.system == ICD_10 for coding in codings)
        for system, code in sorted({coding[:2] for coding in codings}, key=_precedence):
            # ICD-9's E880 is a fall, and ICD-10's a disorder of metabolism.
            is_taken = system == ICD_9 and has_icd_10 and not code[0].isdigit()
            if system in (TEXT, "") or (
                not is_taken and owners.setdefault(canonical(code), system) == system
            ):
                self.of_codings[system, code] = code
            else:
                self.of_codings[system, code] = (
                    f"{re.split('[/:]', system.rstrip('/'))[-1]}:{canonical(code)}"
                )
        self.links: list[Link] = [(self.of(it), None, it.label) for it in codings if it.label]
        self.links += [
            (code, parent, None) for code, parent in self.ancestors.select("code", "parent").rows()
        ]
        self.other_numbers = [
            name
            for (system, _), name in self.of_codings.items()
            if system not in (ICD_9, "") and re.fullmatch(r"\d{4,5}", name)
        ]

    def of(self, coding: Coding) -> str:
        return self.of_codings[coding[:2]]


def _precedence(key: tuple[str, str]) -> tuple[bool, bool, bool, tuple[str, str]]:
    system = key[0]
    return system != OMOP, system not in (ATC, ICD_9, ICD_10), not system.isupper(), key


def _tables(
    records: Mapping[int, tuple[str, str | None]],
    links: Iterable[Link],
    subject: str,
    classes: Mapping[str, str],
) -> CodeTables:
    def frame(rows: Iterable[tuple[object, ...]], *columns: str) -> pl.DataFrame:
        schema = {name: pl.Int64 if name == "concept" else pl.String for name in columns}
        return pl.DataFrame(list(rows), schema, orient="row")

    codes = frame(links, "code", "parent", "label")
    spellings = {
        code: canonical(code) for code in pl.concat([codes["code"], codes["parent"]]).unique().drop_nulls()
    }
    codes = codes.with_columns(pl.col("code", "parent").replace(spellings), subject=pl.lit(subject))
    return CodeTables(
        frame(((index, *record) for index, record in records.items()), "concept", "code", "description"),
        codes.unique().sort(pl.all()),
        frame(sorted(classes.items()), "drug", "atc"),
    )
