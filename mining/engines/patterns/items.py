"""Turns a delivered drug into an item of a pattern."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from mining.engines.patterns.asp_text import terms
from mining.engines.patterns.claims import Claims
from mining.engines.patterns.codes import ATC, ATC_LEVELS, canonical
from mining.engines.patterns.knowledge import Drug
from mining.engines.patterns.sequences import Item

STATUS = {True: "generic", False: "brand", None: "unknown"}


class DrugItems:
    """Items for the drugs of one study. An item's label is the same whichever of its drugs is asked for."""

    def __init__(self, claims: Claims, sets: Mapping[str, Sequence[str]]) -> None:
        self._claims, self._knowledge, self._sets = claims, claims.knowledge, sets
        self._made: dict[tuple[object, ...], Item] = {}

    def items(self, code: str, level: str) -> list[Item]:
        """Return a drug's items: one, unless it is in several sets or has several ingredients."""
        classes = self._knowledge.classes_of(code) if self._sets else frozenset()
        if sets := [name for name, members in self._sets.items() if not classes.isdisjoint(members)]:
            return [self._set_items[name] for name in sets]
        if level != "ingredient":
            return [self._item(code, level)]
        names = self._knowledge.drug(code).ingredients
        return [self._ingredient_items[name] for name in names] or [self._item(code, "atc5")]

    @cached_property
    def _set_items(self) -> dict[str, Item]:
        """A set can be required by its name, or by a class that covers all its drugs."""
        return {
            name: _named_item(
                "set", name, [it for it in self._claims.drug_classes if not it.isdisjoint(members)]
            )
            for name, members in self._sets.items()
        }

    @cached_property
    def _ingredient_items(self) -> dict[str, Item]:
        """An ingredient has the classes that its products share. A combination's are not its own."""
        hierarchy, lineages = self._knowledge.classes, defaultdict[str, list[frozenset[str]]](list)
        for code, classes in zip(self._claims.deliveries.codes, self._claims.drug_classes, strict=True):
            names = self._knowledge.drug(code).ingredients
            for name in names:
                own = [it for it in classes if hierarchy.labels.get(it, "").capitalize() == name]
                lineages[name] += [classes] if len(names) == 1 else map(hierarchy.lineage, own)
        return {name: _named_item("ingredient", name, found) for name, found in lineages.items()}

    def _item(self, code: str, level: str) -> Item:
        drug = self._knowledge.drug(code)
        if level == "product" or drug.atc is None:
            return self._product(code, drug)
        if level == "group":
            return self.group(drug.atc, drug, drug.generic)
        atc = atc_at(drug.atc, int(level[-1]))
        return Item(atc, f"atc({terms.code(atc)})", self._class_name(atc), self._codes(atc))

    def group(self, atc: str, drug: Drug, generic: bool | None) -> Item:
        key = (atc, drug.group, generic)
        if key not in self._made:
            text = f"{atc}/{drug.group or 'unknown'}/{STATUS[generic]}"
            group = drug.group and terms.identifier(drug.group)
            status = "unknown" if generic is None else int(generic)
            plain = self._class_name(atc) + (f", group {drug.group}" if drug.group else "")
            name = (drug.group_label or plain) if drug.group else plain
            self._made[key] = Item(
                text,
                f"deliv({terms.code(atc)},{group or 'unknown'},{status})",
                name,
                self._codes(atc) | _own_codes(text, drug.group, generic),
                group,
                generic,
            )
        return self._made[key]

    def _product(self, code: str, drug: Drug) -> Item:
        classes = frozenset(map(terms.code, self._knowledge.classes_of(code)))
        return Item(
            code,
            f"drug({terms.identifier(code)})",
            self._knowledge.drug_name(code),
            classes | _own_codes(code, drug.group, drug.generic),
            drug.group and terms.identifier(drug.group),
            drug.generic,
        )

    def _codes(self, atc: str) -> frozenset[str]:
        return frozenset(map(terms.code, self._knowledge.classes.lineage(atc)))

    def _class_name(self, atc: str) -> str:
        return self._knowledge.classes.labels.get(atc, atc)


def atc_at(atc: str, level: int) -> str:
    """Return an ATC code's class at a level. A code that stops short of the level stands for itself."""
    return atc[: ATC_LEVELS[level - 1]] if ATC.match(atc) or len(atc) <= 3 else atc


def _named_item(kind: str, name: str, lineages: Sequence[frozenset[str]]) -> Item:
    shared = frozenset.intersection(*lineages) if lineages else frozenset()
    codes = frozenset(map(terms.code, {*shared, canonical(name)}))
    return Item(name, f"{kind}({terms.string(name)})", name, codes)


def _own_codes(text: str, group: str | None, generic: bool | None) -> set[str]:
    return {terms.code(canonical(name)) for name in (text, group, STATUS[generic]) if name}
