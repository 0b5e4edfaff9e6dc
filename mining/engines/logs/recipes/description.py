"""Describes a recipe in plain sentences. Imports no polars."""

from collections.abc import Iterator

from mining.engines.logs.recipes.recipe import EventStep, Recipe, TableRecipe, Times
from mining.engines.words import listed, quoted


def describe(recipe: Recipe) -> dict[str, list[str]]:
    """Return some sentences on each table."""
    return {table.name: list(_sentences(recipe, table)) for table in recipe.tables}


def _sentences(recipe: Recipe, table: TableRecipe) -> Iterator[str]:
    role = recipe.role_of(table.name)
    if role in ("unused", "lookup"):
        users = [
            other.name for other in recipe.tables if any(each.table == table.name for each in other.lookups)
        ]
        yield "It is not used." if role == "unused" else f"It is a look-up table for {listed(users)}."
        return
    yield from _links(recipe, table)
    for lookup in table.lookups:
        yield f"{listed(lookup.columns)} is looked up in {quoted(lookup.table)}."
    if table.status:
        yield f"Rows that {quoted(table.status)} marks as not done are left out."
    for rule in table.filters:
        rows = f"with {listed(rule.values, 5)} in {quoted(rule.column)}"
        yield f"Only rows {rows} are kept." if rule.keep else f"Rows {rows} are left out."
    yield from map(_event, table.events)
    if table.attributes:
        yield f"It gives the attributes {listed((attribute.name for attribute in table.attributes), 12)}."


def _links(recipe: Recipe, table: TableRecipe) -> Iterator[str]:
    if table.name == recipe.case_table:
        yield f"Each {quoted(table.case)} is a case." if table.case else "Each row is a case."
        if stay := recipe.stay:
            yield f"A stay runs {_times(stay, 'from')}."
        if unit := recipe.options.time_unit:
            yield "Times are Excel’s date numbers." if unit == "excel" else f"Times are numbers of {unit}."
    elif table.case:
        yield f"{quoted(table.case)} gives each row’s case."
    if table.patient and table.name != recipe.case_table:
        rows = "A row with none" if table.case else "Each row"
        stays = "the stay that contains its time" if not table.attributes else "every stay"
        yield f"{rows} goes by the patient in {quoted(table.patient)} to {stays}."


def _event(step: EventStep) -> str:
    what = f"An event named by {listed(step.activity)}" if step.activity else f"The event {quoted(step.name)}"
    result = f", with the result in {listed(step.result, 5)}" if step.result else ""
    when = _times(step, "on" if step.start_clock else "at")
    return f"{what} happens {when}{result}." if step.start else f"{what} has no time{result}."


def _times(times: Times, preposition: str) -> str:
    start, end = (
        " at ".join(quoted(name) for name in pair if name)
        for pair in ((times.start, times.start_clock), (times.end, times.end_clock))
    )
    return f"from {start} to {end}" if end else f"{preposition} {start}"
