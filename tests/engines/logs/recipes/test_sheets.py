"""What is proposed for an audit sheet with a row for each stay."""

import pytest

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.recipes.description import describe
from mining.engines.logs.writing import log_table

DAYS = range(13, 19)
COLUMNS = {
    "Audit No": [str(day - 12) for day in DAYS],
    "Hospital No": [f"RX{day * 7919}" for day in DAYS],
    "DOB": [f"{day}/01/1940" for day in DAYS],
    "Age": ["84"] * 6,
    "Arrival date": [f"{day}/03/2024" for day in DAYS],
    "Arrival time": ["09:00"] * 6,
    "Time of triage": ["09:20"] * 6,
    "Date admitted to ward": [f"{day}/03/2024" for day in DAYS],
    "Time admitted to ward": ["15:00"] * 6,
    "Scan time": [f"{day + 1}/03/2024 10:00" for day in DAYS],
    "Discharge date": [f"{day + 5}/03/2024" for day in DAYS],
}
RETURNING = {"Hospital No": [*COLUMNS["Hospital No"][:5], COLUMNS["Hospital No"][0]]}


@pytest.fixture
def sheet(tmp_path):
    def read(changes=None, **settings):
        columns = {name: cells for name, cells in (COLUMNS | (changes or {})).items() if cells}
        rows = [columns, *zip(*columns.values(), strict=True)]
        path = tmp_path / "audit.csv"
        path.write_text("".join(",".join(row) + "\n" for row in rows))
        return read_log(path, **settings)

    return read


def cases(read):
    return sorted(set(log_table(read.log)["case"]))


@pytest.mark.parametrize("changes", [{}, RETURNING])
def test_number_of_the_row_is_the_case_and_the_patient_an_attribute(sheet, changes):
    read = sheet(changes)
    assert cases(read) == COLUMNS["Audit No"]
    assert read.recipe.tables[0].patient == "Hospital No"
    assert set(read.log.case_attributes["Hospital No"].names) == set((COLUMNS | changes)["Hospital No"])


def test_saved_recipe_keeps_apart_the_stays_of_a_patient_who_returns_later(sheet):
    assert sheet(RETURNING, recipe=sheet().recipe).log.case_count == 6


def test_with_only_a_line_number_each_row_is_a_case(sheet):
    read = sheet(RETURNING | {"Audit No": None, "No": COLUMNS["Audit No"]})
    assert (read.recipe.tables[0].case, read.log.case_count) == ("", 6)


def test_chosen_case_column_wins(sheet):
    assert cases(sheet(options=ReadOptions(case="Hospital No"))) == sorted(COLUMNS["Hospital No"])


def test_stay_starts_at_the_arrival_if_everyone_has_one(sheet):
    assert sheet().recipe.stay.start == "Arrival date"
    some = {name: ["", *COLUMNS[name][1:]] for name in ("Arrival date", "Arrival time", "Time of triage")}
    assert sheet(some).recipe.stay.start == "Date admitted to ward"


@pytest.mark.parametrize(("ages", "name"), [(["84"] * 6, "Age"), (["84", ""] * 3, "age"), (None, "age")])
def test_case_has_one_age(sheet, ages, name):
    assert set(sheet({"Age": ages}).log.case_attributes) == {"Hospital No", name}


def test_only_a_column_with_both_date_and_time_keeps_its_name(sheet):
    names = [step.name for step in sheet().recipe.tables[0].events]
    assert names == ["Arrival", "Triage", "Admitted to ward", "Scan time", "Discharge"]


def test_date_and_time_are_described_with_on_and_at(sheet):
    (sentences,) = describe(sheet().recipe).values()
    assert "A stay runs from “Arrival date” at “Arrival time” to “Discharge date”." in sentences
    assert "The event “Triage” happens on “Arrival date” at “Time of triage”." in sentences
    assert "The event “Scan time” happens at “Scan time”." in sentences
