"""Proposes a recipe for the tables of some files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mining.engines.logs import limits
from mining.engines.logs.readers.column_guessing import REQUIRED
from mining.engines.logs.readers.columns import guess_column, key_of
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.tables import Table
from mining.engines.logs.readers.times import UNIT_LENGTHS
from mining.engines.logs.readers.typed_times import as_text
from mining.engines.logs.recipes.matching import cell_lengths, respelled
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.case_tables import choose_cases, likeliest_key, likeliest_stays
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.linked_tables import LinkedTables
from mining.engines.logs.recipes.proposing.links import Links
from mining.engines.logs.recipes.proposing.names import table_name
from mining.engines.logs.recipes.proposing.profiles import Profile
from mining.engines.logs.recipes.proposing.single_table import single_table
from mining.engines.logs.recipes.recipe import MAX_TABLES, Recipe, TableRecipe
from mining.engines.logs.recipes.table_files import SAMPLE_ROWS, TableFile, first_rows, joined_parts
from mining.engines.time_units import DAY, HOUR, MINUTE

_BELIEVABLE_STAY = (6 * HOUR, 30 * DAY)
_FIRST_ROWS = 2000
_LOG_COLUMNS = ("activity", "concept:name", "event")


def propose_for_table(name: str, table: Table, guessed: ReadOptions, given: ReadOptions) -> Recipe | None:
    """Return a recipe for one table, or None if it is best read as the log that `guessed` describes."""
    if (
        table.roles
        or table.format in ("xes", "omop", "fhir")
        or given.activity is not None
        or given.start is not None
    ):
        return None
    if all(getattr(guessed, field) for field in REQUIRED):
        names = (guessed.case, guessed.activity, guessed.resource, *(guessed.result or ()))
        others = [cells for cells in table.frame.head(200) if cells.name not in names]
        if len(others) < 3 or sum(Column(as_text(cells)).is_time for cells in others) < 3:
            return None
    profiles = [Profile(name, first_rows(table, SAMPLE_ROWS).with_text(), 1, given)]
    _find_numbered_times(profiles, only_offsets=True)
    recipe = single_table(profiles[0], guessed, given)
    return recipe and _with_settings(recipe, profiles)


def propose_for_tables(tables: dict[str, list[TableFile]], given: ReadOptions) -> Recipe:
    """Return a recipe for several tables. If it cannot tell what a case is, none of them gives anything."""
    limits.check(len(tables), MAX_TABLES, "different tables", "Give only those that the log needs.")
    profiles = [_profile(name, parts, given) for name, parts in tables.items()]
    _find_numbered_times(profiles, only_offsets=False)
    links = Links(profiles)
    cases = choose_cases(profiles, links, given.case)
    recipe = (
        None if cases and cases.lists_cases and not cases.rows else _with_joined_stays(profiles, given.case)
    )
    if cases and not recipe:
        recipe = LinkedTables(profiles, links, cases).recipe()
    recipe = recipe or Recipe(
        tables=tuple(TableRecipe(name=each.name, columns=tuple(each.columns)) for each in profiles)
    )
    kept = []
    for table, profile in zip(recipe.tables, profiles, strict=True):
        if sum(_column_keys(other.table) == _column_keys(profile.table) for other in profiles) > 1:
            table = table.model_copy(update={"cell_lengths": cell_lengths(profile.table)})
        kept.append(table)
    return _with_settings(recipe.model_copy(update={"tables": tuple(kept)}), profiles)


def _with_joined_stays(profiles: Sequence[Profile], wanted: str | None) -> Recipe | None:
    """Return the recipe in which the cases are those of a table that repeats each stay on several rows."""
    for table in likeliest_stays(profiles):
        if len(table.moments) > 2 and (key := likeliest_key(table)) and (parts := table.split(key)):
            stays, rows = parts
            tables = [stays if each is table else each for each in profiles]
            links = Links(tables)
            cases = choose_cases(tables, links, wanted)
            if cases and cases.table is stays and cases.lists_cases and cases.key is stays.columns[key.name]:
                return LinkedTables(tables, links, replace(cases, rows=rows)).recipe()
    return None


def tables_of(files: Sequence[TableFile]) -> dict[str, list[TableFile]]:
    """Group the files that are parts of one table, and name each table."""
    groups: list[list[TableFile]] = []
    for file in files:
        group = next((group for group in groups if _are_parts(group[0], file)), None)
        groups.append([file]) if group is None else group.append(file)
    names = [table_name(group[0].stem) for group in groups]
    tables: dict[str, list[TableFile]] = {}
    for name, group in zip(names, groups, strict=True):
        name = group[0].stem if names.count(name) > 1 else name
        tables[f"{name} ({len(tables) + 1})" if name in tables else name] = group
    return tables


def _column_keys(table: Table) -> set[str]:
    return set(map(key_of, table.columns))


def _are_parts(one: TableFile, other: TableFile) -> bool:
    """Tell a table split by month from two tables with the same columns, such as diagnoses and procedures."""
    if _column_keys(one.sample) != _column_keys(other.sample):
        return False
    if guess_column(one.sample.columns, _LOG_COLUMNS):  # Its rows name their own activities.
        return True
    theirs = respelled(other.sample, one.sample.columns).frame
    pairs = [
        (Column(cells), Column(theirs[cells.name]))
        for cells in one.sample.frame.head(_FIRST_ROWS)
        if cells.name in theirs
    ]
    pairs = [(mine, their) for mine, their in pairs if mine.count and their.count]
    if any(mine.is_time != their.is_time for mine, their in pairs):
        return False
    names = {key_of(table_name(file.stem)).rstrip("0123456789") for file in (one, other)}
    if len(names) == 1 and len(min(names)) > 2 and min(names) not in ("table", "sheet", "file"):
        return True
    # Parts hold other cases, and tables about the same cases hold other things.
    keys = [(mine, their) for mine, their in pairs if mine.may_be_key and not mine.is_words]
    keys = [pair for pair in keys if not pair[0].is_unique or hints.STAY(pair[0].name)] or keys
    first = max(keys, key=lambda pair: hints.STAY(pair[0].name), default=None)
    if first is None:
        return any(mine.is_time for mine, _ in pairs)
    mine, their = first
    return len(np.intersect1d(mine.hashes, their.hashes)) < 0.3 * min(mine.distinct, their.distinct)


def _profile(name: str, parts: Sequence[TableFile], given: ReadOptions) -> Profile:
    columns = parts[0].sample.columns
    samples = [
        (part.name, respelled(first_rows(part.sample, SAMPLE_ROWS // len(parts) + 1), columns))
        for part in parts
    ]
    table = joined_parts(samples, name_files=False)
    rows = sum(part.sample.frame.height / part.share for part in parts)
    return Profile(name, table, min(table.frame.height / rows, 1) if rows else 1, given)


def _find_numbered_times(profiles: Sequence[Profile], only_offsets: bool) -> None:
    if not any(profile.moments for profile in profiles):
        for profile in profiles:
            if not only_offsets or any("offset" in key_of(name) for name in profile.columns):
                profile.take_numbers_as_times()


def _with_settings(recipe: Recipe, profiles: Sequence[Profile]) -> Recipe:
    """Add the samples' date order, and the one unit of numbered times that makes stays believable."""
    settings: dict[str, object] = {}
    if len(orders := {order for profile in profiles for order in profile.day_orders}) == 1:
        settings["day_order"] = orders.pop()
    stays = next((profile for profile in profiles if profile.name == recipe.case_table), None)
    if stays and stays.has_numbered_times and stays.span:
        number = stays.span[0].until(stays.span[1]) / MINUTE
        shortest, longest = _BELIEVABLE_STAY
        units = [
            unit
            for unit in ("seconds", "minutes", "hours", "days")
            if shortest <= number * UNIT_LENGTHS[unit] <= longest
        ]
        settings["time_unit"] = units[0] if len(units) == 1 else None
    return recipe.model_copy(update={"options": recipe.options.model_copy(update=settings)})
