"""Proposes the recipe of one table that is not an event log by its columns' names."""

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.statuses import status_column
from mining.engines.logs.recipes.plain import plain_recipe
from mining.engines.logs.recipes.proposing import hints
from mining.engines.logs.recipes.proposing.attributes import facts_of
from mining.engines.logs.recipes.proposing.case_tables import MAX_ROWS_PER_CASE, likeliest_key
from mining.engines.logs.recipes.proposing.columns import Column
from mining.engines.logs.recipes.proposing.events import events_of, is_the_activity
from mining.engines.logs.recipes.proposing.profiles import MIN_ROWS_TO_JUDGE, Profile
from mining.engines.logs.recipes.proposing.stays import stay_events, stay_of
from mining.engines.logs.recipes.recipe import Attribute, Recipe, TableRecipe


def single_table(table: Profile, guessed: ReadOptions, given: ReadOptions) -> Recipe | None:
    """Return the recipe that the content suggests, or None where the guessed options are as good."""
    moments = table.moments
    case = table.columns.get(guessed.case or "") or likeliest_key(table)
    if not moments:
        return None
    is_complete = bool(guessed.case and guessed.activity and guessed.start)
    has_row_per_case = case is None or case.count <= MAX_ROWS_PER_CASE * case.distinct
    if case and not (is_complete or given.case) and hints.PATIENT(case.name) and not hints.STAY(case.name):
        has_row_per_case |= len(moments) > 2 and not table.split(case)  # Each row is a visit of its own.
    # An activity with its start and end is an event log, even with one event a case.
    if (
        has_row_per_case
        and len(moments) >= 2 + bool(guessed.activity)
        and not _has_steps(table, case, guessed)
    ):
        return _sheet(table, case if given.case else _key_of_sheet(table, case), given)
    if is_complete or case is None:
        return None
    free = [each.cells for each in table.columns.values() if each is not case]
    status = given.status if given.status is not None else status_column(free, case.cells)
    if given.status is None and is_the_activity(status or "", table, case.keys, {case.name}, []):
        status = ""
    if parts := table.split(case):
        cases, rows = parts
        recipe = _sheet(cases, cases.columns[case.name], given.model_copy(update={"status": status or ""}))
        steps = events_of(rows, case.keys, {case.name, status or ""}, [], is_alone=True)
        wanted = recipe.tables[0].model_copy(update={"events": (*recipe.tables[0].events, *steps)})
        return recipe.model_copy(update={"tables": (wanted,)})
    steps = events_of(table, case.keys, {case.name, status or ""}, [], is_alone=True)
    step = steps[0]
    if len(steps) == 1 and not step.activity:
        return None
    if len(steps) == 1 and len(step.activity) == 1 and not step.unit:
        found = step.model_dump(include=set(ReadOptions.model_fields)) | {"activity": step.activity[0]}
        kept = guessed.model_dump(
            include={name for name in found if getattr(guessed, name) or getattr(given, name) is not None}
        )
        chosen = found | kept | {"case": case.name, "status": status}
        return plain_recipe(table.name, table.table.columns, guessed.model_copy(update=chosen))
    named = {
        name: getattr(guessed, name) for name in ("result", "resource") if getattr(given, name) is not None
    }
    events = [
        each.model_copy(update=named | {"attributes": (), "optional": len(steps) > 1}) for each in steps
    ]
    own = {"case": case.name, "status": status or "", "events": events, "other_columns": True}
    return Recipe(tables=(TableRecipe.checked({"name": table.name, "columns": table.table.columns} | own),))


def _has_steps(table: Profile, case: Column | None, guessed: ReadOptions) -> bool:
    """Return whether some cases have several rows, each for an activity of its own."""
    return bool(
        case and guessed.activity and guessed.start and not case.is_unique and not hints.PATIENT(case.name)
    )


def _key_of_sheet(table: Profile, key: Column | None) -> Column | None:
    """Return the column that numbers the stays, if `key` only names the patient, who may come again."""
    if key and _numbers_lines(key):
        key = next((each for each in _patient_keys(table) if each.filled == 1), key)
    if key and (hints.STAY(key.name) or (key.is_unique and not hints.PATIENT(key.name))):
        return key
    numbers = [
        each
        for each in table.key_columns
        if each.distinct == table.height
        and hints.KEY(each.name)
        and (hints.STAY(each.name) or each.is_counter or table.height >= MIN_ROWS_TO_JUDGE)
        and not (hints.PATIENT(each.name) or each.names_patients or each.is_words or _numbers_lines(each))
    ]
    return max(numbers, key=lambda each: (hints.STAY(each.name), each.is_counter), default=key)


def _numbers_lines(column: Column) -> bool:
    """Return whether it is a bare count, such as "No", which gives the next file's patients the same keys."""
    return column.is_counter and hints.LINE(column.name)


def _patient_keys(table: Profile) -> list[Column]:
    return [each for each in table.key_columns if hints.PATIENT(each.name) and not each.is_words]


def _sheet(table: Profile, case: Column | None, given: ReadOptions) -> Recipe:
    """Return the recipe of a sheet with a row for each case, and a column for the time of each step."""
    is_patient = bool(case and not given.case and case.distinct < case.count and not hints.STAY(case.name))
    is_patient = is_patient and bool(case and (hints.PATIENT(case.name) or not case.is_unique))
    name = case.name if case else ""
    others = (each.cells for each in table.columns.values() if each is not case)
    status = given.status if given.status is not None else status_column(others) or ""
    kept = [name] if is_patient else [each.name for each in _patient_keys(table) if each is not case][:1]
    wanted = TableRecipe(
        name=table.name,
        columns=tuple(table.table.columns),
        case="" if is_patient else name,
        patient=next(iter(kept), ""),
        status=status,
        events=tuple(stay_events(table, is_alone=True)),
        attributes=(*(Attribute(name=each, column=each) for each in kept), *facts_of(table, {name, *kept})),
    )
    return Recipe(case_table=table.name, stay=stay_of(table), tables=(wanted,))
