"""A recipe: how tables become an event log. It is portable JSON, and imports no polars."""

import json
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Literal, Self

from pydantic import ValidationError, model_validator

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.parameters import InvalidParameter, Parameters, parameter
from mining.engines.words import quoted

FORMAT_VERSION = 1
MAX_BYTES = 2_000_000
MAX_TABLES = 100
MAX_STEPS = 500  # Of events and filters, in all tables.
MAX_ATTRIBUTES = 2_000
MAX_LOOKUPS = 300  # A look-up counts again for each table that reaches it through others.
TAKES = {
    "first": "The first value",
    "last": "The last value",
    "all": "All values, as a list",
    "count": "The number of values",
    "age": "The age in years at the stay's start, from a birth date",
}


class Times(Parameters):
    """The columns that say when something started and ended."""

    start: str = parameter(..., "Start", "The column with the time, or the start")
    end: str = parameter("", "End", "The column with the end")
    start_clock: str = parameter("", "Start time of day", "If in a column apart from its date", advanced=True)
    end_clock: str = parameter("", "End time of day", "If in a column apart from its date", advanced=True)

    @property
    def time_columns(self) -> list[str]:
        return [name for name in (self.start, self.start_clock, self.end, self.end_clock) if name]


class EventStep(Times):
    """A step that makes an event of each row. The activity is `name`, then the cells of `activity`."""

    name: str = parameter("", "Name", "The activity's name, or its first part")
    activity: tuple[str, ...] = parameter((), "Activity", "The columns that say what was done")
    result: tuple[str, ...] = parameter((), "Result", "The column or columns with results")
    unit: str = parameter("", "Unit", "The column with the result's unit")
    resource: str = parameter("", "Resource", "The column that says who or which unit did it")
    lifecycle: str = parameter(
        "", "Lifecycle", "The column that says whether a row starts or completes its activity", advanced=True
    )
    instance: str = parameter(
        "", "Activity instance", "The column that ties a start row to its complete row", advanced=True
    )
    attributes: tuple[str, ...] = parameter(
        (), "Event attributes", "Other columns to keep with each event", advanced=True
    )
    optional: bool = parameter(
        True, "May be empty", "A row with no time or activity gives no event, and is no error", advanced=True
    )
    within_days: float | None = parameter(
        None, "Days around the stay", "Leave out events further than this from the stay", advanced=True, ge=0
    )
    drop_stray_ends: bool = parameter(
        False,
        "Drop stray ends",
        "Keep an event without its end, if that is before its start or well after the stay",
        advanced=True,
    )

    @model_validator(mode="after")
    def _has_activity(self) -> Self:
        if not (self.name or self.activity):
            raise ValueError(f"Give the events of {quoted(self.start)} a name, or choose a column for it.")
        if self.optional and not self.start:  # Only an event log may have order alone.
            raise ValueError(f"Choose the column with the time of {quoted(self.title)}.")
        return self

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.name, *(f"[{column}]" for column in self.activity)]))

    @property
    def columns(self) -> list[str]:
        others = (self.unit, self.resource, self.lifecycle, self.instance)
        return [*self.time_columns, *self.activity, *self.result, *filter(None, others), *self.attributes]


class Attribute(Parameters):
    """A fact about each case, from a column."""

    name: str = parameter(..., "Name", "The attribute's name in the log", min_length=1)
    column: str = parameter(..., "Column", "The column that holds it", min_length=1)
    take: Literal["first", "last", "all", "count", "age"] = parameter(
        "first", "Take", "What to keep of a case's rows", choices=TAKES
    )
    order_by: str = parameter("", "In order of", "The column that numbers a case's rows", advanced=True)


class Lookup(Parameters):
    """A match with one row of another table, whose columns can then be used as "table.column"."""

    columns: tuple[str, ...] = parameter(..., "Column", "This table's code or key", min_length=1)
    table: str = parameter(..., "Table", "The table in which to look it up")
    keys: tuple[str, ...] = parameter(..., "Key", "The matching column of that table", min_length=1)


class RowFilter(Parameters):
    """A rule that leaves out the rows with some values, or all the others. Letter case does not count."""

    column: str = parameter(..., "Column", "The column to look at", min_length=1)
    values: tuple[str, ...] = parameter(..., "Values", 'The values to look for; "" is an empty cell')
    keep: bool = parameter(False, "Keep only these", "Leave out the other rows instead")


class TableRecipe(Parameters):
    """What one table gives. With no events and no attributes, it is a look-up table or is not used."""

    name: str = parameter(..., "Name", "What the recipe calls the table", min_length=1)
    columns: tuple[str, ...] = parameter(
        ..., "Columns", "The columns by which its files are recognised", max_length=limits.COLUMNS
    )
    case: str = parameter("", "Case", "The column with the case's key")
    patient: str = parameter(
        "", "Patient", "The column with the patient. A row with no case goes to the stay that contains it"
    )
    lookups: tuple[Lookup, ...] = ()
    status: str = parameter("", "Status", "Leave out the rows that this column marks as not done")
    filters: tuple[RowFilter, ...] = ()
    events: tuple[EventStep, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    other_columns: bool = parameter(
        False, "Keep other columns", "Keep every other column, as an attribute of the case or of the event"
    )
    # Each column's mean length, which tells this table's files from those of another with the same columns.
    cell_lengths: dict[str, float] = {}

    @property
    def gives_something(self) -> bool:
        return bool(self.events or self.attributes)

    def named_columns(self) -> Iterator[str]:
        """Yield every column that the table's settings name."""
        yield from filter(None, (self.case, self.patient, self.status))
        yield from (column for lookup in self.lookups for column in lookup.columns)
        yield from (rule.column for rule in self.filters)
        yield from (column for step in self.events for column in step.columns)
        yield from (name for each in self.attributes for name in (each.column, each.order_by) if name)


class Recipe(Parameters):
    """How tables become an event log."""

    version: Literal[1] = 1
    case_table: str = parameter(
        "", "Table of cases", "The table that lists the cases. With none, each key in any table is a case"
    )
    stay: Times | None = None  # Columns of the table of cases. Its own events widen the stay.
    tables: tuple[TableRecipe, ...] = parameter(..., "Tables", "", min_length=1)
    options: ReadOptions = ReadOptions()  # The time zone, date order and so on. It names no columns.

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [table.name for table in self.tables]
        _check_size(len(names), MAX_TABLES, "tables")
        _check_size(sum(len(each.events + each.filters) for each in self.tables), MAX_STEPS, "steps")
        _check_size(sum(len(each.attributes) for each in self.tables), MAX_ATTRIBUTES, "attributes")
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"Two tables are called {quoted(name)}.")
        for name in [self.case_table, *(each.table for table in self.tables for each in table.lookups)]:
            if name and name not in names:
                raise ValueError(f"No table is called {quoted(name)}.")
        if self.stay and not self.stay.start:
            raise ValueError("Choose the column with the stay’s start.")
        if self.stay and not self.case_table:
            raise ValueError("Choose the table of cases, which holds the stay's start and end.")
        paths = (path for name in names for path in self._lookup_paths((name,)))
        _check_size(len(list(islice(paths, MAX_LOOKUPS + 1))), MAX_LOOKUPS, "look-ups")
        for table in self.tables:
            self._check_columns(table)
        return self

    def _check_columns(self, table: TableRecipe) -> None:
        if len({lookup.table for lookup in table.lookups}) < len(table.lookups):
            raise ValueError(f"{quoted(table.name)} can look up each other table only once.")
        if len(set(table.columns)) < len(table.columns):
            raise ValueError(f"{quoted(table.name)} lists a column twice.")
        known = set(self.columns_of(table.name))
        stay = self.stay.time_columns if self.stay and table.name == self.case_table else []
        for column in [*table.named_columns(), *stay]:
            if column not in known:
                raise ValueError(f"{quoted(table.name)} has no column {quoted(column)}.")
        for lookup in table.lookups:
            keys = self.table(lookup.table).columns
            if len(lookup.keys) != len(lookup.columns) or not set(lookup.keys) <= set(keys):
                raise ValueError(f"Choose a key of {quoted(lookup.table)} for each column that is looked up.")

    def _lookup_paths(self, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        """Yield each chain of look-ups that goes on from this one."""
        for lookup in self.table(path[-1]).lookups:
            if lookup.table in path:
                raise ValueError(f"{quoted(lookup.table)} is looked up in itself.")
            yield (*path, lookup.table)
            yield from self._lookup_paths((*path, lookup.table))

    def table(self, name: str) -> TableRecipe:
        return next(table for table in self.tables if table.name == name)

    def columns_of(self, name: str) -> list[str]:
        """Return a table's own columns, then those that its look-ups bring."""
        paths = [(name,), *self._lookup_paths((name,))]
        return [".".join([*path[1:], column]) for path in paths for column in self.table(path[-1]).columns]

    def needed_columns(self, name: str) -> set[str]:
        """Return the columns of a table that its own steps use, or those of tables that look it up."""
        needed = set(self.table(name).named_columns())
        if self.stay and name == self.case_table:
            needed.update(self.stay.time_columns)
        for other in self.tables:
            lookups = [lookup for lookup in other.lookups if lookup.table == name]
            if lookups and self.role_of(other.name) != "unused":
                brought = (column.partition(f"{name}.") for column in self.needed_columns(other.name))
                needed.update(column for before, _, column in brought if column and not before)
                needed.update(key for lookup in lookups for key in lookup.keys)
        return needed

    def only_times(self, name: str) -> set[str]:
        """Return the columns of a table that are read as whole times, and are never needed as text."""
        table = self.table(name)
        stay = self.stay if name == self.case_table else None
        is_looked_up = any(each.table == name for other in self.tables for each in other.lookups)
        if is_looked_up or (stay and (not table.case or stay.start_clock or stay.end_clock)):
            return set()
        steps = [step for step in table.events if not (step.start_clock or step.end_clock)]
        as_times = Counter(column for step in steps for column in step.time_columns)
        return set(as_times) - set(Counter(table.named_columns()) - as_times)

    def check_complete(self) -> None:
        """Refuse a recipe that cannot be followed until more has been chosen."""
        if not any(table.events for table in self.tables):
            raise Refusal("No table gives events. Choose a column of times in one of them.")
        has_patients = bool(self.case_table and self.table(self.case_table).patient)
        for table in self.tables:
            if table.name == self.case_table or not table.gives_something:
                continue
            if not (table.case or table.patient):
                raise Refusal(f"Choose the column that links {quoted(table.name)} to a case or a patient.")
            if table.patient and not has_patients:
                raise Refusal(
                    f"{quoted(table.name)} is linked by patient. Choose the table of cases, and its column "
                    "with the patient."
                )
            if table.patient and table.events and not self.stay:
                raise Refusal(f"{quoted(table.name)} is linked by time. Choose the stay’s start and end.")

    def role_of(self, name: str) -> Literal["cases", "events", "attributes", "lookup", "unused"]:
        """Return the main thing that a table gives."""
        table = self.table(name)
        if name == self.case_table:
            return "cases"
        if table.gives_something:
            return "events" if table.events else "attributes"
        users = (other for other in self.tables if any(each.table == name for each in other.lookups))
        return "lookup" if any(self.role_of(other.name) != "unused" for other in users) else "unused"

    @property
    def is_plain(self) -> bool:
        """Return whether this is already an event log, which `ReadOptions` alone can describe."""
        table, *others = self.tables
        if others or self.case_table or len(table.events) != 1 or table.attributes or table.filters:
            return False
        step = table.events[0]
        extras = (step.name, step.optional, step.unit, step.drop_stray_ends)
        return table.other_columns and len(step.activity) == 1 and not any(extras)

    def to_json(self) -> str:
        content = {"version": self.version} | self.model_dump(mode="json", exclude_defaults=True)
        return json.dumps(content, indent=2, ensure_ascii=False) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        if len(text) > MAX_BYTES:
            raise Refusal(f"The file is past the limit of {MAX_BYTES:,} bytes for a recipe.")
        try:
            return cls.model_validate_json(text.removeprefix(BOM_UTF8) if isinstance(text, bytes) else text)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            if first["type"] == "json_invalid":
                raise Refusal(f"The file is not a recipe. {first['msg']}.") from invalid
            if any(error["loc"] == ("version",) for error in invalid.errors()):
                message = f"This Careweb reads recipes of version {FORMAT_VERSION} only. Upgrade Careweb."
                raise Refusal(message) from invalid
            place = ".".join(map(str, first["loc"]))
            cause = first["msg"].removeprefix("Value error, ").rstrip(".")
            message = f"The recipe is not valid{f' at {quoted(place)}' if place else ''}: {cause}."
            raise InvalidParameter("recipe", message) from invalid


def _check_size(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise ValueError(f"A recipe may have at most {limit:,} {what}.")
