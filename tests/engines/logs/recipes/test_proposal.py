import pytest

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.readers.refusals import ColumnNeeded, UnitNeeded
from mining.engines.logs.recipes import table_files
from mining.engines.logs.recipes.inputs import recipe_for
from mining.engines.logs.recipes.recipe import Recipe
from mining.engines.logs.writing import log_table
from tests.engines.logs.recipes.exports import Export
from tests.engines.logs.recipes.shapes import SHAPES


def written(shape, folder, seed=1, count=60):
    fill, settings = SHAPES[shape]
    export = Export(seed, count, **settings)
    fill(export)
    folder.mkdir(exist_ok=True)
    return export, export.write(folder)


@pytest.mark.parametrize("shape", SHAPES)
def test_proposal_gives_the_stays_and_reads_the_next_export(shape, tmp_path):
    export, path = written(shape, tmp_path / "first")
    read = read_log(path, event_attributes=True)
    assert export.faults(read.log) == []
    export, path = written(shape, tmp_path / "next", seed=2, count=25)
    assert export.faults(read_log(path, recipe=Recipe.from_json(read.recipe.to_json())).log) == []


def test_first_rows_of_large_files_suffice(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "MAX_FILE_SAMPLE_BYTES", 6000)
    export, path = written("hospital_and_intensive_care", tmp_path, count=200)
    assert export.faults(read_log(path, recipe=recipe_for(path)).log) == []


def test_sheet_names_each_event_after_its_column(events):
    sheet = (
        "Episode,Arrival time,Creatinine taken,Catheter inserted,Last updated,Age\n"
        "E1,15/03/2024 09:00,15/03/2024 09:10,not done,20/03/2024 12:00,70\n"
        "E2,16/03/2024 11:00,,16/03/2024 11:50,20/03/2024 12:05,41\n"
    )
    assert events(sheet) == [
        "E1|Arrival time|2024-03-15T09:00:00Z",
        "E1|Creatinine taken|2024-03-15T09:10:00Z",
        "E2|Arrival time|2024-03-16T11:00:00Z",
        "E2|Catheter inserted|2024-03-16T11:50:00Z",
    ]


def test_moves_are_named_by_kind_and_ward(read):
    moves = (
        "subject_id,hadm_id,eventtype,careunit,intime,outtime\n"
        "4,9,admit,Medicine,2024-03-15 12:00:00,2024-03-16 12:00:00\n"
        "4,9,transfer,ICU,2024-03-16 12:00:00,2024-03-18 12:00:00\n"
        "4,9,discharge,,2024-03-18 12:00:00,\n"
    )
    assert list(read(moves).log.activity.names) == ["Admit: Medicine", "Discharge", "Transfer: ICU"]


def test_finished_log_stays_as_it_is_whatever_other_times_it_has(events):
    log = (
        "case,activity,time,admitted,discharged\n"
        "1,Scan,2024-03-15 10:00,2024-03-15 09:00,2024-03-16 09:00\n"
        "1,Drip,2024-03-15 11:00,2024-03-15 09:00,2024-03-16 09:00\n"
    )
    assert events(log) == ["1|Scan|2024-03-15T10:00:00Z", "1|Drip|2024-03-15T11:00:00Z"]


def test_excel_date_numbers_are_asked_about_and_not_passed_over(tmp_path):
    (tmp_path / "stays.csv").write_text("stay,admitted,discharged\nS01,2024-03-13 09:00,2024-03-15 12:00\n")
    (tmp_path / "labs.csv").write_text("stay,test,taken\nS01,Sodium,45364.625\nS01,Urea,45365.375\n")
    with pytest.raises(UnitNeeded, match=r"“labs.csv”.*“taken”.*Excel"):
        read_log(tmp_path)
    events = log_table(read_log(tmp_path, ReadOptions(time_unit="excel")).log)
    assert events.row(1)[1:3] == ("Lab: Sodium", "2024-03-13T15:00:00Z")


def test_named_case_column_wins(tmp_path):
    export, path = written("hospital_and_intensive_care", tmp_path)
    assert read_log(path, ReadOptions(case="subject_id")).log.case_count == len(export.patients)


def test_tables_with_nothing_in_common_are_refused_by_name(tmp_path):
    (tmp_path / "wards.csv").write_text("ward,beds\nA,20\nB,12\n")
    (tmp_path / "drugs.csv").write_text("drug,price\nHeparin,3.5\n")
    with pytest.raises(ColumnNeeded, match="“Drugs”, “Wards”"):
        read_log(tmp_path)


@pytest.mark.parametrize("name", ["Given{0} Family{0}", "FAMILY{0}, GIVEN{0}", "Given{0} van der Family{0}"])
def test_names_and_comments_in_a_small_sheet_are_no_attribute(read, name):
    diagnoses = ["Heart Failure", "Chest Pain", "Hip Fracture"]
    rows = (
        f'E{n},"{name.format("abc"[n])}",{diagnoses[n]},seen late,'
        f"2024-03-1{n} 09:00,2024-03-1{n} 10:00,2024-03-1{n} 12:00\n"
        for n in range(3)
    )
    log = read("Episode,Who,Diagnosis,Comments,Arrived,Seen,Left\n" + "".join(rows)).log
    assert list(log.case_attributes) == ["Diagnosis"]
