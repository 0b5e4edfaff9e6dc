import json

import pytest

from tests.commands.test_read import careweb_read

STAYS = "stay_id,sex,admitted,discharged\nS01,F,13/03/2024 09:00,15/03/2024 12:00\n"
RESULTS = "stay_id,test,taken,value\nS01,Sodium,13/03/2024 10:00,140\nS99,Sodium,14/03/2024 10:00,133\n"
EVENTS = [
    "case,activity,start,end,result",
    "S01,Admitted,2024-03-13T09:00:00Z,,",
    "S01,Lab: Sodium,2024-03-13T10:00:00Z,,140",
    "S01,Discharged,2024-03-15T12:00:00Z,,",
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "export").mkdir()
    (tmp_path / "export/stays.csv").write_text(STAYS)
    (tmp_path / "export/labs.csv").write_text(RESULTS)
    return tmp_path / "export"


@pytest.fixture
def read():
    def run(*arguments):
        done = careweb_read(*arguments)
        return done.returncode, done.stdout, done.stderr

    return run


def test_folder_and_its_files_give_the_events_and_the_counts(folder, read):
    for paths in ([folder], sorted(folder.iterdir())):
        status, output, notes = read(*paths)
        assert (status, output.splitlines()) == (0, EVENTS)
        assert "1 used, 1 not linked to a case" in notes


def test_saved_recipe_keeps_corrections_and_the_date_order(folder, read):
    saved = folder.parent / "recipe.json"
    read(folder, "--save-recipe", saved)
    recipe = json.loads(saved.read_text())
    recipe["tables"][0]["events"][0]["name"] = "Blood"
    saved.write_text(json.dumps(recipe))
    for path in folder.iterdir():
        path.write_text(
            path.read_text().replace("13/03", "03/04").replace("14/03", "04/04").replace("15/03", "05/04")
        )
    assert "S01,Blood: Sodium,2024-04-03T10:00:00Z,,140" in read(folder, "--recipe", saved)[1]


@pytest.mark.parametrize(("name", "cause"), [("labs.csv", "not a recipe"), ("none.json", "cannot be read")])
def test_bad_recipe_is_named_and_nothing_is_written(folder, read, name, cause):
    status, _, message = read(folder, "--recipe", folder / name, "--out", folder.parent / "out.csv")
    assert status
    assert name in message
    assert cause in message
    assert not (folder.parent / "out.csv").exists()
