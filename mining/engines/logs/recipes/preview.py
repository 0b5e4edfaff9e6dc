"""Previews a recipe on an extract: one whole case, and the counts if the extract is the whole files."""

from careweb.errors import Refusal
from mining.engines.logs.event_log import EventLog
from mining.engines.logs.readers.log_builder import SOURCE_TABLE
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.preview_schema import PreviewProblem
from mining.engines.logs.readers.table_preview import PREVIEW_CELL_LENGTH
from mining.engines.logs.recipes.building import build, refusal_of_nothing
from mining.engines.logs.recipes.case_rows import CaseRows, first_cases
from mining.engines.logs.recipes.cells import CellReader
from mining.engines.logs.recipes.extract import CASES, Extract
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import CasePreview, RecipePreview
from mining.engines.logs.writing import log_table


def preview_recipe(extract: Extract, recipe: Recipe, case: str = "") -> RecipePreview:
    """Return the preview, with `case` if it can be shown. A refusal comes back as its `problem`."""
    preview = RecipePreview(tables=extract.facts, is_whole=extract.is_whole)
    try:
        recipe.check_complete()
        return preview.model_copy(update=_tried(extract, recipe, case))
    except Refusal as refusal:
        return preview.model_copy(update={"problem": PreviewProblem.of(refusal)})


def _tried(extract: Extract, recipe: Recipe, case: str) -> dict[str, object]:
    for table in recipe.tables:
        present = extract.tables[table.name].columns if table.name in extract.tables else []
        needed = recipe.needed_columns(table.name).intersection(table.columns)
        if recipe.role_of(table.name) != "unused" and not (present and needed <= set(present)):
            return {"needs_extract": True}
    built = build(
        recipe, extract.tables.__getitem__, CellReader.of(recipe, ReadOptions()), event_attributes=True
    )
    log = built.log
    if log is None and extract.is_whole:
        problem = refusal_of_nothing(built, recipe, "row")
        return {"problem": PreviewProblem.of(problem), "steps": built.steps}
    if log is None:
        return {
            "problem": PreviewProblem(field="", message="None of the rows that were tried gives an event.")
        }
    places = {name: place for place, name in enumerate(log.case_ids)}
    if extract.is_whole:
        cases = list(log.case_ids[:: log.case_count // CASES + 1])
        cases += [case] * (case in places and case not in cases)
    else:
        cases = _whole_cases(extract, recipe, places)
    if not cases:
        return {"needs_extract": True}
    shown = {
        "cases": cases,
        "shown": _case_preview(log, places[case if case in cases else _typical(log, cases, places)]),
    }
    if not extract.is_whole:
        return shown
    counts = {
        "case_count": log.case_count,
        "event_count": log.event_count,
        "activity_count": len(log.activity.names),
    }
    return shown | counts | {"steps": built.steps, "notes": built.notes}


def _whole_cases(extract: Extract, recipe: Recipe, places: dict[str, int]) -> list[str]:
    """Return cases of which the extract has every row that this recipe needs."""

    def are_whole(cases: list[str]) -> bool:
        return extract.covers(CaseRows(recipe, extract.tables).needs(cases))

    chosen = sorted((case for case in extract.cases if case in places), key=places.__getitem__)
    if chosen and are_whole(chosen):
        return chosen
    others = first_cases(recipe, extract.tables, CASES, extract.drawn)
    keys = sorted(places.keys() & set().union(*extract.complete.values()), key=places.__getitem__)
    return [
        case for case in list(dict.fromkeys([*keys, *others]))[:CASES] if case in places and are_whole([case])
    ]


def _typical(log: EventLog, cases: list[str], places: dict[str, int]) -> str:
    """Return the case of middling length."""
    return sorted(cases, key=lambda case: log.lengths[places[case]])[len(cases) // 2]


def _case_preview(log: EventLog, place: int) -> CasePreview:
    one = log.take([place])
    sources = one.event_attributes.get(SOURCE_TABLE)
    events = log_table(one, resource=True).drop("case").fill_null("").to_dicts()
    return CasePreview(
        case=one.case_ids[0],
        attributes={name: column[0][:PREVIEW_CELL_LENGTH] for name, column in one.case_attributes.items()},
        events=[
            {key: text[:PREVIEW_CELL_LENGTH] for key, text in event.items()}
            | {"table": sources[index] if sources else ""}
            for index, event in enumerate(events)
        ],
    )
