"""The editor of a recipe, which has one table open at a time.

The page sends the last valid recipe with the fields on show, so the server keeps no half-made one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile

from django.http import QueryDict

from mining.datasets.forms.recipe_parts import (
    AttributePart,
    CasePart,
    EventPart,
    FilterPart,
    LookupPart,
    Part,
    TablePart,
    Values,
)
from mining.engines.logs.readers.columns import guess_column, key_of
from mining.engines.logs.recipes.proposing.names import event_name
from mining.engines.logs.recipes.recipe import Recipe, TableRecipe, Times
from mining.engines.logs.recipes.reports import TablePreview
from mining.engines.parameters import InvalidParameter
from mining.engines.words import quoted

LISTS: dict[str, type[Part]] = {
    "events": EventPart,
    "attributes": AttributePart,
    "filters": FilterPart,
    "lookups": LookupPart,
}


@dataclass(frozen=True)
class Listing:
    """A table's list of one kind of part, and what can be added to it."""

    prefix: str
    parts: Sequence[Part]
    addable: Sequence[str]


class RecipeEditor:
    """A recipe as it stands on the page, with the parts that are unticked or not yet valid."""

    def __init__(self, saved: Recipe, data: QueryDict | None, previews: Sequence[TablePreview]) -> None:
        self._saved, self._previews = saved, {preview.name: preview for preview in previews}
        data = data if data and "recipe" in data else None
        self._start(Recipe.from_json(str(data["recipe"])) if data else saved)
        self.open: int | None = None
        self.error = ""
        if not data:
            return
        self._read(data)
        try:
            self.recipe = self._checked()
        except InvalidParameter as invalid:
            self.error = str(invalid)  # Its table stays open until that is mended.
            return
        if (wanted := self._place(data.get("open"))) != self.open or self._is_relinked:
            self._start(self.recipe)
            self.open = wanted
            self._offer_unused_times()

    def _start(self, recipe: Recipe) -> None:
        self.recipe = recipe  # The last valid one.
        self._case, self._tables = _case_of(recipe), [_table_of(recipe, it) for it in recipe.tables]

    def _place(self, text: str | None) -> int | None:
        return next((place for place in range(len(self._tables)) if str(place) == text), None)

    def _read(self, data: QueryDict) -> None:
        before, self._case = self._case, CasePart.read(data, "case")
        self.open = self._place(data.get("opened"))
        if self.open is not None:
            table = self._tables[self.open] = _read_table(data, "table", self.recipe.tables[self.open])
            self._follow_role(table)
            for name in LISTS:
                if added := data.get(f"table-{name}-add"):
                    table[name].append(self._new_part(table, name, added))
        self._is_relinked = any(self._case[name] != before[name] for name in ("table", "column"))
        if self._is_relinked:
            self._relink(before["table"])

    def _checked(self) -> Recipe:
        stay = CasePart.for_recipe(self._case)
        return Recipe.checked(
            {
                "case_table": self._case["table"],
                "stay": stay if stay["start"] and self._case["table"] else None,
                "tables": list(map(_checked_table, self._tables)),
                "options": self.recipe.options,
            }
        )

    def _times(self, table: Values) -> list[str]:
        """Return a table's columns of times, or all while the files have not been read."""
        preview = self._previews.get(table["name"])
        own = preview.time_columns if preview and preview.time_columns else table["columns"]
        looked_up = [it for row in table["lookups"] if (it := self._previews.get(row["table"]))]
        return [*own, *(f"{other.name}.{name}" for other in looked_up for name in other.time_columns)]

    def _offer_unused_times(self) -> None:
        if self.open is not None and (preview := self._previews.get(self._tables[self.open]["name"])):
            table = self._tables[self.open]
            used = {step[name] for step in table["events"] for name in Times.model_fields}
            unused = [name for name in preview.time_columns if name not in used]
            table["events"] += [self._new_part(table, "events", name) | {"use": False} for name in unused]

    @cached_property
    def case_part(self) -> CasePart:
        names = [table["name"] for table in self._tables]
        tables = [table for table in self._tables if self._case["table"] in ("", table["name"])]
        columns = [column for table in tables for column in table["columns"]]
        is_open = self.open is not None and names[self.open] == self._case["table"] and len(names) > 1
        times = self._times(tables[0]) if is_open else None
        return CasePart("case", self._case).offer(names, columns, times)

    @cached_property
    def table_parts(self) -> dict[str, object]:
        """The forms of the open table: its `settings`, and a Listing for each list."""
        assert self.open is not None
        table, prefix = self._tables[self.open], "table"
        columns, others = self._columns(table), [it["name"] for it in self._tables if it is not table]
        times, preview = self._times(table), self._previews.get(table["name"])

        def listing(name: str, offer: Callable[..., Part], addable: Sequence[str]) -> Listing:
            parts = [LISTS[name](f"{prefix}-{name}{at}", row) for at, row in enumerate(table[name])]
            return Listing(f"{prefix}-{name}", list(map(offer, parts)), addable)

        has_cases = table["name"] == self._case["table"]
        settings = TablePart(prefix, table | {"role_was": table["role"]})
        settings.offer(columns, is_alone=not others, has_cases=has_cases)
        counts = preview.value_counts if preview else {}
        return {
            "settings": settings,
            "role": table["role"],
            "events": listing(
                "events", lambda it: it.offer(columns, times), [*dict.fromkeys(times + columns)]
            ),
            "attributes": listing("attributes", lambda it: it.offer(columns), columns),
            "filters": listing("filters", lambda it: it.offer(counts.get(it.initial["column"], {})), columns),
            "lookups": listing(
                "lookups", lambda it: it.offer(columns, self._own_columns(it.initial["table"])), others
            ),
        }

    def filtered_columns(self) -> set[str]:
        return set() if self.open is None else {row["column"] for row in self._tables[self.open]["filters"]}

    def _own_columns(self, name: str) -> list[str]:
        return next((table["columns"] for table in self._tables if table["name"] == name), [])

    def _columns(self, table: Values, through: Sequence[str] = ()) -> list[str]:
        """Return a table's columns and those of its look-ups, even while the recipe is not valid."""
        through = [*through, table["name"]]
        wanted = [row["table"] for row in table["lookups"] if row["use"] and row["table"] not in through]
        others = [other for other in self._tables if other["name"] in wanted]
        brought = [
            f"{other['name']}.{column}" for other in others for column in self._columns(other, through)
        ]
        return [*table["columns"], *brought]

    def _relink(self, earlier_table: str) -> None:
        """After a change of the case, link each table by its column for the new one."""
        case = self._case
        if case["table"] != earlier_table:
            case |= dict.fromkeys(Times.model_fields, "")
            for table in self._tables:
                if table["name"] == case["table"]:
                    case["column"] = table["case"] or table["patient"] or table["columns"][0]
                    table["role"] = "events"
        is_patient = any(table["patient"] == case["column"] for table in self._tables if table["patient"])
        for table in self._tables:
            own = self._column_like(table, case["column"])
            if is_patient:
                table["case"] = table["patient"] or own
            elif own or table["case"] == table["patient"] or not case["column"]:
                table["case"] = own

    def _column_like(self, table: Values, name: str) -> str:
        columns = self._columns(table)
        alike = (column for column in columns if key_of(column.rpartition(".")[2]) == key_of(name))
        return name and (guess_column(columns, [name]) or next(alike, ""))

    def _follow_role(self, table: Values) -> None:
        """Give a table that has a new role, and nothing ticked for it, its saved parts or its first time."""
        role = table["role"]
        if role == table["role_was"] or role not in LISTS or any(row["use"] for row in table[role]):
            return
        saved = [_table_of(self._saved, it) for it in self._saved.tables if it.name == table["name"]]
        if saved and saved[0][role]:
            table[role] = saved[0][role]
        elif role == "events" and table["events"]:
            table["events"][0]["use"] = True
        if not (table["case"] or table["patient"]):
            patients = (it["patient"] for it in self._tables if it["name"] == self._case["table"])
            table["case"] = self._column_like(table, self._case["column"])
            table["patient"] = "" if table["case"] else self._column_like(table, next(patients, ""))

    def _new_part(self, table: Values, name: str, chosen: str) -> Values:
        return LISTS[name].defaults() | self._first_values(table, name, chosen)

    def _first_values(self, table: Values, name: str, chosen: str) -> Values:
        if name == "events":
            return {"start": chosen, "name": event_name(chosen.rpartition(".")[2], "", table["name"])}
        if name == "lookups":
            keys = self._own_columns(chosen)
            pairs = [(column, key) for key in keys if (column := guess_column(table["columns"], [key]))]
            pairs.sort(key=lambda pair: key_of(pair[1]) in ("id", "rowid"))  # Each table numbers its rows.
            column, key = pairs[0] if pairs else (table["columns"][0], next(iter(keys), ""))
            return {"table": chosen, "columns": [column], "keys": [key]}
        return (
            {"column": chosen, "name": chosen.rpartition(".")[2]}
            if name == "attributes"
            else {"column": chosen}
        )


def _case_of(recipe: Recipe) -> Values:
    tables = [recipe.table(recipe.case_table)] if recipe.case_table else recipe.tables
    column = next((table.case for table in tables if table.case), "")
    stay = recipe.stay.model_dump() if recipe.stay else {}
    return CasePart.defaults() | stay | {"table": recipe.case_table, "column": column}


def _table_of(recipe: Recipe, table: TableRecipe) -> Values:
    values, role = table.model_dump(mode="json"), recipe.role_of(table.name)
    role = "events" if role == "cases" or len(recipe.tables) == 1 else "unused" if role == "lookup" else role
    rows = {name: [part.defaults() | row for row in values[name]] for name, part in LISTS.items()}
    return values | rows | {"role": role}


def _read_table(data: QueryDict, prefix: str, table: TableRecipe) -> Values:
    values = table.model_dump(mode="json") | TablePart.read(data, prefix)
    for name, part in LISTS.items():
        prefixes = (f"{prefix}-{name}{place}" for place in count())
        sent = takewhile(lambda row: f"{row}-sent" in data, prefixes)
        values[name] = [part.read(data, row) for row in sent]
    return values


def _checked_table(table: Values) -> TableRecipe:
    unused: Mapping[str, Sequence[str]] = {"attributes": ["events"], "unused": ["events", "attributes"]}
    values = TablePart.for_recipe(table)
    for name, part in LISTS.items():
        rows = [] if name in unused.get(table["role"], ()) else table[name]
        values[name] = [part.for_recipe(row) for row in rows if row["use"]]
    values["filters"] = [rule for rule in values["filters"] if rule["values"]]
    for attribute in values["attributes"]:
        attribute["name"] = attribute["name"].strip() or attribute["column"]
    for step in values["events"]:
        step["name"] = step["name"].strip()
        if step["optional"] and not step["start"]:
            raise InvalidParameter("recipe", f"In {quoted(table['name'])}, choose each event’s start.")
    if not all(lookup["columns"] and lookup["keys"] for lookup in values["lookups"]):
        raise InvalidParameter("recipe", f"In {quoted(table['name'])}, choose both columns of each look-up.")
    try:
        return TableRecipe.checked(values)
    except InvalidParameter as invalid:
        raise InvalidParameter("recipe", f"In {quoted(table['name'])}: {invalid}") from invalid
