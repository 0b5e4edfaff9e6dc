"""Codes of diagnoses and drug classes: their spellings, parents and labels."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mining.engines.graphs import reachable

ATC = re.compile(r"[A-Z][0-9]{2}[A-Z](?:[A-Z](?:[0-9]{2})?)?")
ICD_10 = re.compile(r"[A-Z][0-9][0-9A-Z][0-9A-Z+]{0,5}")
_ICD_9 = re.compile(r"[0-9]{3,5}")
ATC_LEVELS = (1, 3, 4, 5, 7)  # The length of a code at each level.
JOINT = "/"  # Between the codes of a diagnosis that has several.


def canonical(code: str) -> str:
    """Return a code in one spelling: `g40.3` and `G403` are one code. Words keep their spaces."""
    spelled = " ".join(code.upper().split())
    bare = re.sub(r"[. †*]", "", spelled)
    return bare if ICD_10.fullmatch(bare) or _ICD_9.fullmatch(bare) else spelled


def finest_classes(codes: Iterable[str]) -> list[str]:
    """Return the ATC codes among these that have no other below them."""
    classes = {code for code in codes if ATC.fullmatch(code)}
    return sorted(code for code in classes if not any(it != code and it.startswith(code) for it in classes))


def _parents_by_spelling(code: str, of_drugs: bool) -> list[str]:
    if of_drugs:
        lengths = ATC_LEVELS if ATC.fullmatch(code) or re.fullmatch(r"[A-Z][0-9]{2}", code) else ()
        return [code[:length] for length in lengths if length < len(code)]
    if ICD_10.fullmatch(code):
        return [code[:length] for length in range(1, len(code))]
    return [code[:length] for length in range(3, len(code))] if _ICD_9.fullmatch(code) else []


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The parents and labels of either drugs or diagnoses: N03 is antiepileptics and a kidney disease."""

    of_drugs: bool
    parents: Mapping[str, Sequence[str]] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    concepts: Collection[str] = ()  # Numbers that only look like ICD-9 codes, such as OMOP's 80502.
    _lineages: dict[str, frozenset[str]] = field(default_factory=dict, repr=False)

    def lineage(self, code: str) -> frozenset[str]:
        """Return the code and all above it, by the tables and by its spelling."""
        if code not in self._lineages:
            self._lineages[code] = frozenset(reachable([code], self._parents_of))
        return self._lineages[code]

    def _parents_of(self, code: str) -> list[str]:
        spelled = () if code in self.concepts else _parents_by_spelling(code, self.of_drugs)
        return [*self.parents.get(code, ()), *spelled]

    def is_joint(self, code: str) -> bool:
        """Return whether a code only joins those of a diagnosis that has several."""
        return JOINT in code and set(code.split(JOINT)) == set(self.parents.get(code, ()))
