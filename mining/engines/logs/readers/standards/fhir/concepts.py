"""Gives one name to each code, however its codings are ordered, displayed or accompanied."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from mining.engines.logs.readers.standards.clinical_records import ATC, ICD_9, ICD_10, TEXT, Coding, Concept
from mining.engines.logs.readers.standards.fhir.elements import at, each, text

_SYSTEMS = {
    ICD_10: r"icd-?10|cim-?10|113883\.6\.(?:3|90)$",
    ICD_9: r"icd-?9|113883\.6\.(?:2|42|103)$",
    "LOINC": r"loinc\.org|113883\.6\.1$",
    "RXNORM": r"rxnorm|113883\.6\.88$",
    "CVX": r"sid/cvx",
    "SNOMED": r"snomed|113883\.6\.96$",
    ATC: r"\batc\b|113883\.6\.73$",
}
# A standard code goes before a local one. A class of drugs comes last, as it tells no product from another.
_RANKS = {system: rank for rank, system in enumerate(_SYSTEMS)} | {ATC: len(_SYSTEMS) + 1}
_NO_INFORMATION = re.compile("NullFlavor|data-absent-reason")

Key = tuple[str, str]  # A system and a code.


class Written(NamedTuple):
    """A CodeableConcept as a resource has it."""

    codings: tuple[Coding, ...] = ()
    text: str | None = None  # Typed by someone, so it can name the patient.
    fallback: str | None = None  # A name that is safe to show.


def written(element: object) -> Written:
    """Read a CodeableConcept or a Coding; of several, the first."""
    element = at(element, "concept") or element
    codings = tuple(
        Coding(system, code, text(coding.get("display")))
        for coding in each(at(element, "coding") or element)
        if (code := text(coding.get("code"))) and (system := _system(text(coding.get("system")))) is not None
    )
    if any(coding.label for coding in codings):
        return Written(codings)
    return Written(codings, text(at(element, "text")) or text(at(element, "coding", "display")))


@lru_cache(1024)
def _system(url: str | None) -> str | None:
    if url and _NO_INFORMATION.search(url):
        return None
    return next((name for name, form in _SYSTEMS.items() if re.search(form, url or "", re.I)), url or "")


def name_concepts(
    concepts: Sequence[Written], uses: Mapping[int, int], shown: Collection[str]
) -> list[Concept]:
    """Name the concepts, given how often each is used, and the texts that may be shown."""
    labels: dict[Key, Counter[str]] = defaultdict(Counter)
    for index, concept in enumerate(concepts):
        for system, code, label in concept.codings:
            labels[system, code].update({label: uses.get(index, 0)} if label else {})
    sizes = Counter(system for system, _ in labels)

    def preference(key: Key) -> tuple[int, int, Key]:
        return _RANKS.get(key[0], len(_SYSTEMS)), -sizes[key[0]], key

    keys = [sorted({coding[:2] for coding in concept.codings}, key=preference) for concept in concepts]
    main_of = _main_codes(keys)
    borrowed: dict[Key, Counter[str]] = defaultdict(Counter)
    for index, (concept, own) in enumerate(zip(concepts, keys, strict=True)):
        others = [coding.label for coding in concept.codings if coding.label]
        texts = [concept.text] if concept.text and concept.text in shown else []
        for name in (others or texts) if own else ():
            borrowed[main_of[own[0]]][name] += uses.get(index, 0)

    def named(concept: Written, own: list[Key]) -> Concept:
        if not own:
            name = concept.text if concept.text in shown else concept.fallback
            return Concept(Coding(TEXT, name, name) if name else None, ())
        main = main_of[own[0]]
        codings = tuple(Coding(*key, _commonest(labels[key])) for key in own)
        return Concept(Coding(*main, _commonest(labels[main] or borrowed[main])), codings)

    return [named(concept, own) for concept, own in zip(concepts, keys, strict=True)]


def _main_codes(concepts: Sequence[Sequence[Key]]) -> dict[Key, Key]:
    """Lead each code to the preferred one that it translates, if there is just one."""
    better: dict[Key, set[Key]] = defaultdict(set)
    for keys in concepts:
        for key in keys[1:]:
            if key[0] not in (ATC, ICD_9, ICD_10):  # A class holds more than the codes seen beside it.
                better[key].add(keys[0])

    def main(key: Key) -> Key:
        while len(better.get(key, ())) == 1:
            (key,) = better[key]
        return key

    return {keys[0]: main(keys[0]) for keys in concepts if keys}


def _commonest(names: Counter[str]) -> str | None:
    return min(names, key=lambda name: (-names[name], -len(name), name), default=None)


def activity_names(concepts: Sequence[Concept]) -> list[str | None]:
    """Return each concept's name, with its code if another code of its system is displayed alike."""
    mains = {concept.main for concept in concepts if concept.main}
    namesakes = Counter((main.system, main.label) for main in mains)
    return [
        main
        and (
            f"{main.label} ({main.code})"
            if main.label and namesakes[main.system, main.label] > 1
            else main.label or main.code
        )
        for main, _ in concepts
    ]
