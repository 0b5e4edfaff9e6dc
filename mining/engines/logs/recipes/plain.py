"""A finished event log as the simplest recipe: one table, with one step that the options describe."""

from collections.abc import Sequence

from mining.engines.logs.readers.columns import named_column
from mining.engines.logs.readers.options import COLUMN_FIELDS, ReadOptions
from mining.engines.logs.recipes.recipe import EventStep, Recipe, TableRecipe
from mining.engines.parameters import InvalidParameter

COLUMN_OPTIONS = (*COLUMN_FIELDS, "result")
_TABLE_FIELDS = ("case", "status")
_OF_ONE_READING = ("skip_bad_rows", "sheet")


def plain_recipe(name: str, columns: Sequence[str], options: ReadOptions) -> Recipe:
    """Return the recipe of a table whose columns the options name. With no activity, it has no step yet."""
    chosen = {field: getattr(options, field) or "" for field in COLUMN_FIELDS}
    own = {field: chosen.pop(field) for field in _TABLE_FIELDS}
    step = chosen | {"activity": [options.activity], "result": options.result or (), "optional": False}
    events = [EventStep.checked(step)] if options.activity else []
    table = TableRecipe.checked(
        {"name": name, "columns": columns, "events": events, "other_columns": True} | own
    )
    return Recipe(tables=(table,), options=_settings(options))


def options_of(recipe: Recipe) -> ReadOptions:
    """Return the recipe's options, with the columns of an event log filled in."""
    if not recipe.is_plain:
        return recipe.options
    table, step = recipe.tables[0], recipe.tables[0].events[0]
    columns = {field: getattr(table if field in _TABLE_FIELDS else step, field) for field in COLUMN_OPTIONS}
    return recipe.options.model_copy(update=columns | {"activity": step.activity[0]})


def with_options(recipe: Recipe, options: ReadOptions) -> Recipe:
    """Return the recipe with what the options set. Only an event log takes those that name columns."""
    settings = recipe.options.model_copy(update=_settings(options).model_dump(exclude_defaults=True))
    given = {field: value for field in COLUMN_OPTIONS if (value := getattr(options, field)) is not None}
    first, *others = recipe.tables
    if given and not others and (recipe.is_plain or not first.events):
        for field, value in given.items():
            if field == "result":
                given[field] = tuple(named_column(first.columns, name, field) for name in value)
            elif value:
                given[field] = named_column(first.columns, value, field)
        chosen = options_of(recipe.model_copy(update={"options": settings})).model_copy(update=given)
        return plain_recipe(first.name, first.columns, chosen)
    tables = recipe.tables
    if given.get("status") == "":
        tables = tuple(table.model_copy(update={"status": ""}) for table in tables)
    for field, value in given.items():
        if value:
            raise InvalidParameter(
                "recipe", f"The recipe says which columns to use. Choose the {field} there."
            )
    return recipe.model_copy(update={"tables": tables, "options": settings})


def _settings(options: ReadOptions) -> ReadOptions:
    """Return the options that a recipe keeps."""
    return ReadOptions.checked(options.model_dump(exclude={*COLUMN_OPTIONS, *_OF_ONE_READING}))
