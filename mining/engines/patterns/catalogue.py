"""Lists and searches the codes that a study of some claims can ask for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mining.engines.logs.readers.columns import key_of
from mining.engines.patterns.codes import canonical
from mining.engines.patterns.knowledge import Knowledge

_EXAMPLES = "such as "


class CatalogueEntry(NamedTuple):
    code: str
    label: str
    records: int  # At or below the code.

    @property
    def is_named(self) -> bool:
        """Return whether the label is the code's own name, and not examples of what lies below it."""
        return bool(self.label) and not self.label.startswith(_EXAMPLES)


class Catalogue:
    def __init__(
        self, lineages: Iterable[frozenset[str]], counts: Iterable[int], labels: Mapping[str, str]
    ) -> None:
        records: Counter[str] = Counter()
        for lineage, count in zip(lineages, counts, strict=True):
            records.update(dict.fromkeys(lineage, count))
        ranked = sorted(records, key=lambda code: (-records[code], len(code), code))
        self.entries = {code: CatalogueEntry(code, labels.get(code, ""), records[code]) for code in ranked}
        self._keys = [key_of(entry.label or entry.code) for entry in self.entries.values()]

    def search(self, text: str, maximum: int = 12) -> list[CatalogueEntry]:
        """Search by the start of the code or words of the label: an exact match first, then the commonest."""
        code, words = canonical(text), [key_of(word) for word in text.split()]
        found = [
            entry
            for entry, key in zip(self.entries.values(), self._keys, strict=True)
            if entry.code.startswith(code) or all(word in key for word in words)
        ]
        found.sort(key=lambda entry: (not entry.label, entry.label.startswith(_EXAMPLES)))
        exact = self.entries.get(code) or self.named(text)
        return sorted(found, key=lambda entry: entry is not exact)[:maximum]

    def named(self, text: str) -> CatalogueEntry | None:
        """Return the commonest code with this whole label, whatever its case and punctuation."""
        key = key_of(text)
        return [*self.entries.values()][self._keys.index(key)] if key and key in self._keys else None


@dataclass(frozen=True, eq=False)
class Catalogues:
    knowledge: Knowledge
    delivered: Mapping[str, int]  # The number of records of each code.
    diagnosed: Mapping[str, int]

    @cached_property
    def diagnoses(self) -> Catalogue:
        hierarchy = self.knowledge.diagnoses
        lineages = (
            hierarchy.lineage(code) - {code} if hierarchy.is_joint(code) else hierarchy.lineage(code)
            for code in self.diagnosed
        )
        return Catalogue(lineages, self.diagnosed.values(), hierarchy.labels)

    @cached_property
    def drugs(self) -> Catalogue:
        knowledge = self.knowledge
        products = {canonical(code): drug.label for code, drug in knowledge.drugs.items() if drug.label}
        labels = {**_labels_from_members(knowledge, self.delivered), **knowledge.classes.labels, **products}
        ingredients = {
            canonical(name): name for drug in knowledge.drugs.values() for name in drug.ingredients
        }
        # An ingredient that has a code of its own, as in OMOP, is listed once.
        coded = ingredients.keys() & map(canonical, knowledge.classes.labels.values())
        lineages = (knowledge.classes_of(code) - coded for code in self.delivered)
        return Catalogue(lineages, self.delivered.values(), ingredients | labels)


def _labels_from_members(knowledge: Knowledge, delivered: Mapping[str, int]) -> dict[str, str]:
    """Label the classes that no code list names by their commonest substances."""
    members: dict[str, Counter[str]] = defaultdict(Counter)
    for code, count in delivered.items():
        if (atc := knowledge.drug(code).atc) and (name := knowledge.classes.labels.get(atc)):
            for above in knowledge.classes.lineage(atc):
                members[above][name.lower()] += count
    return {
        code: f"{_EXAMPLES}{', '.join(name for name, _ in names.most_common(3))}"
        for code, names in members.items()
    }
