"""Later files through a saved recipe, and recipes that must be refused."""

import json

import polars as pl
import pytest

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.recipes.recipe import MAX_BYTES, Recipe
from mining.engines.logs.writing import log_table
from tests.engines.logs.recipes.test_building import RECIPE, random_tables, write


@pytest.fixture
def folder(tmp_path):
    return write(random_tables(0), tmp_path)


def events_in(folder, **options):
    log = read_log(folder, ReadOptions(**options), recipe=RECIPE).log
    return sorted(log_table(log, attributes=True).fill_null("").rows())


def rewrite(path, change, **options):
    change(pl.read_csv(path, infer_schema=False)).write_csv(path, **options)


def renamed(folder):
    for number, path in enumerate(list(folder.iterdir())):
        path.rename(folder / f"export {number}.txt")


def reordered(folder):
    for path in folder.iterdir():
        rewrite(path, lambda table: table.select(reversed(table.columns)).rename(str.upper), separator=";")


def with_more(folder):
    rewrite(folder / "results.csv", lambda table: table.with_columns(laboratory=pl.lit("North")))
    (folder / "beds.csv").write_text("ward,beds\nA,20\n")


def in_overlapping_parts(folder):
    pl.read_csv(folder / "results.csv", infer_schema=False).tail(70).write_csv(folder / "results 2.csv")
    rewrite(folder / "results.csv", lambda table: table.head(70).select(reversed(table.columns)))


@pytest.mark.parametrize("change", [renamed, reordered, with_more, in_overlapping_parts])
def test_files_saved_otherwise_give_the_same_log(folder, change):
    before = events_in(folder)
    change(folder)
    assert events_in(folder) == before


def test_missing_column_is_named_with_its_file(folder):
    rewrite(folder / "results.csv", lambda table: table.drop("taken"))
    with pytest.raises(Refusal, match=r"“results.csv” has no column “taken”"):
        events_in(folder)


def test_missing_table_is_named(folder):
    (folder / "tests.csv").unlink()
    with pytest.raises(Refusal, match="No file holds the recipe’s table “tests”"):
        events_in(folder)


def test_bad_row_is_named_with_its_file_and_can_be_left_out(folder):
    before = events_in(folder)
    with (folder / "results.csv").open("a") as file:
        file.write("000,,A,2024-13-45 10:00,1,Final\n")
    with pytest.raises(Refusal, match=r"Row 122 .*“2024-13-45 10:00” in “taken”.*“results.csv”"):
        events_in(folder)
    assert events_in(folder, skip_bad_rows=True) == before


def test_question_about_a_column_names_its_file(folder):
    rewrite(folder / "results.csv", lambda table: table.with_columns(taken=pl.lit("01/02/2024 10:00")))
    with pytest.raises(Refusal, match=r"In “results.csv”: .*Say which comes first"):
        events_in(folder)


def table(name, *looked_up, **more):
    lookups = [{"columns": ["a"], "table": other, "keys": ["a"]} for other in looked_up]
    return {"name": str(name), "columns": ["a"], "lookups": lookups} | more


def of_tables(tables):
    return json.dumps({"tables": list(tables)})


REFUSED = {
    "not a recipe": "case,activity\n",
    "recursion limit": "[" * 100_000,
    "past the limit": " " * (MAX_BYTES + 1),
    "version 1 only": '{"version": 2}',
    "Extra inputs": of_tables([table("a", script="print(1)")]),
    "has no column “b”": of_tables([table("a", case="b")]),
    "No table is called": of_tables([table("a", "b")]),
    "looked up in itself": of_tables([table("a", "b"), table("b", "a")]),
    "a column twice": of_tables([table("a", columns=["a", "a"])]),
    "100 tables": of_tables(map(table, range(101))),
    "500 steps": of_tables([table("a", events=[{"name": "x", "start": "a"}] * 501)]),
    "300 look-ups": of_tables(table(each, *map(str, range(each))) for each in range(60)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_recipe_is_refused_with_its_cause(cause):
    with pytest.raises(Refusal, match=cause):
        Recipe.from_json(REFUSED[cause])


def test_recipe_saved_with_a_byte_order_mark_is_read():
    assert Recipe.from_json(RECIPE.to_json().encode("utf-8-sig")) == RECIPE


def test_one_patient_for_every_row_is_refused_before_the_join(tmp_path):
    tables = random_tables(0)
    tables["stays"] = [[number, "0", "2024-01-01 09:00", "", "Real"] for number in range(5000)]
    tables["patients"] = [["0", "1950-01-01"]] * 5000
    with pytest.raises(Refusal, match=r"“patients.csv”.*limit of 20,000,000 pairs"):
        events_in(write(tables, tmp_path))


def test_steps_stop_at_the_limit_of_events(folder, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 200)
    stays, *others = RECIPE.tables
    recipe = RECIPE.model_copy(
        update={"tables": (stays.model_copy(update={"events": stays.events * 99}), *others)}
    )
    with pytest.raises(Refusal, match=r"“stays.csv”.*limit of 200 rows or events"):
        read_log(folder, recipe=recipe)
