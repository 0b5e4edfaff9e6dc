"""The knowledge base: what each drug code means, and how codes nest."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mining.engines.patterns.codes import Hierarchy, canonical, finest_classes


class Drug(NamedTuple):
    """What is known of a drug; None where unknown. A drug of unknown status is neither generic nor brand."""

    atc: str | None = None
    group: str | None = None
    generic: bool | None = None
    strength: str | None = None
    units: int | None = None
    label: str | None = None
    group_label: str | None = None
    ingredient: str | None = None  # Several are joined by "+" or ";".

    @property
    def ingredients(self) -> list[str]:
        names = (" ".join(name.split()).capitalize() for name in re.split("[+;]", self.ingredient or ""))
        return sorted(set(names) - {""})


UNKNOWN_DRUG = Drug()


@dataclass(frozen=True, eq=False)
class Knowledge:
    drugs: Mapping[str, Drug] = field(default_factory=dict)
    classes: Hierarchy = field(default_factory=lambda: Hierarchy(of_drugs=True))
    diagnoses: Hierarchy = field(default_factory=lambda: Hierarchy(of_drugs=False))

    def drug(self, code: str) -> Drug:
        return self.drugs.get(code, UNKNOWN_DRUG)

    def classes_of(self, code: str) -> frozenset[str]:
        """Return all that covers a drug: its ATC classes, ingredients and code, and what lies above that."""
        drug, above = self.drug(code), self.classes.lineage(canonical(code))
        if drug.ingredient:
            above = above.union(map(canonical, drug.ingredients))
        return above | self.classes.lineage(drug.atc) if drug.atc else above

    def within(self, classes: Collection[str], codes: Iterable[str]) -> "Knowledge":
        """Give each drug that has several ATC classes the one that lies within `classes`, if just one does.

        Aspirin is an antithrombotic in a study of B01A, and an analgesic in one of N02B.
        """
        # OMOP's concept of a class lies directly below its ATC code.
        asked = {
            *classes,
            *(it for code in classes if code.isdecimal() for it in self.classes.parents.get(code, ())),
        }
        chosen = {}
        for code in codes if asked else ():
            if self.drug(code).atc is None:
                own = finest_classes(self.classes_of(code))
                inside = [atc for atc in own if not asked.isdisjoint(self.classes.lineage(atc))]
                if len(own) > 1 and len(inside) == 1:
                    chosen[code] = self.drug(code)._replace(atc=inside[0])
        return replace(self, drugs={**self.drugs, **chosen}) if chosen else self

    def drug_name(self, code: str) -> str:
        return self.drug(code).label or self.classes.labels.get(canonical(code)) or code
