"""The recipe that a log keeps in its version's `source`, with what each step did with the rows.

Only admins see it, since a filter can name a patient.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mining.engines.logs.event_log import TextColumn
from mining.engines.logs.readers import synonyms
from mining.engines.logs.readers.columns import guess_column
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import ReadResult
from mining.engines.logs.readers.standards.clinical_records import is_event_table
from mining.engines.logs.recipes.plain import plain_recipe
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.recipes.reports import StepCount
from mining.engines.words import quoted
from mining.models.datasets import Version


@dataclass(frozen=True)
class SavedRecipe:
    recipe: Recipe
    steps: list[StepCount]
    file_name: str  # Of the upload whose rows `steps` counts.


def of(version: Version) -> SavedRecipe | None:
    if not (saved := version.source.get("recipe")):
        return None
    steps = [StepCount(**step) for step in saved["steps"]]
    return SavedRecipe(Recipe.checked(saved["recipe"]), steps, saved["file_name"])


def for_later_files(version: Version) -> Recipe | None:
    """Return the recipe, unless it is of an event log. A later one of those may have other columns."""
    saved = of(version)
    return saved.recipe if saved and not saved.recipe.is_plain else None


def read_by(version: Version) -> Recipe | None:
    """Return the recipe, even of an event log. Release 0.1.0 kept none, but its options give it."""
    if saved := of(version):
        return saved.recipe
    if is_event_table(columns := version.source.get("columns", ())) or _patient_among(columns):
        return plain_recipe("log", columns, ReadOptions.checked(version.source["options"]))
    return None


def has_case_per_patient(recipe: Recipe | None) -> bool:
    """Tell whether each case's identifier is known to be a patient's, and not a stay's."""
    if not recipe:
        return False
    table = recipe.table(recipe.case_table) if recipe.case_table else recipe.tables[0]
    return bool(_patient_among([table.case]))


def patient_attribute(recipe: Recipe | None) -> str:
    """Return the case attribute that names each stay's patient, or "" if the recipe keeps none."""
    if not recipe:
        return ""
    if _is_finished_log(recipe):
        case, columns = recipe.tables[0].case.removeprefix("case:"), recipe.tables[0].columns
        return "" if guess_column([case], synonyms.PERSON) else _patient_among(columns)
    table = recipe.table(recipe.case_table) if recipe.case_table else recipe.tables[0]
    is_of_visits = is_event_table(table.columns) and table.case == "visit"
    if not (column := "patient" if is_of_visits else recipe.case_table and table.patient):
        return ""
    kept = (it.name for it in table.attributes if it.column == column and it.take in ("first", "last"))
    return next(kept, column if table.other_columns else "")


def names_a_patient(recipe: Recipe | None, value: str | None) -> bool:
    """Tell whether a value of the `patient_attribute` is one patient's.

    In an event log the column is guessed from its name, so "unknown", "0" and "Ann Lee" link no stays.
    """
    return bool(value and recipe and (not _is_finished_log(recipe) or re.search("[1-9]", value)))


def patients_of(version: Version, attributes: Mapping[str, TextColumn]) -> TextColumn | None:
    """Return each stay's patient, from the version's case attributes. None if they do not name patients."""
    recipe = read_by(version)
    if not (column := attributes.get(patient_attribute(recipe))):
        return None
    return column.renamed([name if names_a_patient(recipe, name) else "" for name in column.names])


def _is_finished_log(recipe: Recipe) -> bool:
    return recipe.is_plain and not is_event_table(recipe.tables[0].columns)


def _patient_among(columns: Iterable[str]) -> str:
    return guess_column((name.removeprefix("case:") for name in columns), synonyms.PATIENT) or ""


def source(read: ReadResult, file_name: str, before: Version | None) -> dict[str, object]:
    """Return what the next version keeps. An event log that is added leaves the recipe of tables alone."""
    if not read.recipe:
        return {}
    if read.recipe.is_plain and before and for_later_files(before):
        return {"recipe": before.source["recipe"]}
    steps = [step.model_dump() for step in read.steps]
    about = {"file_name": file_name, "is_of_tables": not read.recipe.is_plain}
    return {"recipe": {"recipe": portable(read.recipe), "steps": steps} | about}


def portable(recipe: Recipe) -> dict[str, Any]:
    """Return the recipe as JSON. It states even UTC, since a recipe with no zone gets the hospital's."""
    content = json.loads(recipe.to_json())
    return content | {"options": content.get("options", {}) | {"timezone": recipe.options.timezone}}


def as_file(recipe: Recipe) -> str:
    return json.dumps(portable(recipe), indent=2, ensure_ascii=False) + "\n"


def forget(source: dict[str, Any], is_erased: Callable[[str, bool], bool]) -> None:
    """Take an erased patient out of the recipe's filters, and out of the counts that quote those.

    `is_erased` gets each value, and whether its column holds cases or patients.
    """
    saved = source.get("recipe")
    for table in saved["recipe"]["tables"] if saved else ():
        for rule in table.get("filters", ()):
            is_key = rule["column"] in (table.get("case"), table.get("patient"))
            for value in [value for value in rule["values"] if is_erased(value, is_key)]:
                rule["values"].remove(value)
                for step in source["recipe"]["steps"]:
                    step["left_out"] = {
                        reason.replace(quoted(value), "an erased patient"): count
                        for reason, count in step["left_out"].items()
                    }
