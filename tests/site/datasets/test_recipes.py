"""Importing a hospital's own tables by a recipe, on the site and through the API. The rows are synthetic."""

import json
import zipfile
from io import BytesIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from careweb.audit.models import Entry
from mining.datasets.services import saved_recipes
from mining.datasets.services.logs import recipes
from mining.engines.logs.recipes import extract
from mining.jobs.services import runner
from mining.models.uploads import Chunk
from tests.site.api.client import Api
from tests.site.html_forms import form_with
from tests.site.read_back import stored
from tests.site.ward import MARKUP, client_of, run_jobs

TESTS = {"50811": "Haemoglobin", "50912": "Creatinine", "51222": "Lactate"}


def tables(month=1):
    """Twelve stays. Each has a result of each test, and one result is of an unknown stay."""
    stays = [(f"V{month}{at:02}", f"P{month}{at:02}", f"2024-0{month}-{at + 10}") for at in range(12)]
    files = {
        "admissions": ["visit_id,patient_id,admitted,discharged,ward"]
        + [f"{v},{p},{day} 08:00,{day} 18:30,{'AB'[at % 2]}" for at, (v, p, day) in enumerate(stays)],
        "labs": ["visit_id,test_id,taken,value"]
        + [f"{v},{code},{day} 1{at}:15,{at}.5" for v, _, day in stays for at, code in enumerate(TESTS)]
        + [f"V999,50811,2024-0{month}-01 10:15,1.5"],
        "tests": ["test_id,label", *(f"{code},{label}" for code, label in TESTS.items())],
    }
    return {f"{name}.csv": "\n".join(lines) + "\n" for name, lines in files.items()}


def activities(events):
    return [event.activity.rpartition(": ")[2] for event in events]


class Editor:
    """The editor's page, used as its script does."""

    def __init__(self, ward, upload):
        self.client, self.upload = client_of(ward.admin), upload
        self.reload()

    def reload(self):
        run_jobs()
        self.page = self.client.get(self.upload.get_absolute_url(), follow=True)
        return self

    def __getitem__(self, name):
        return self.page.context[name]

    def change(self, **fields):
        form = form_with(self.page, "Import")
        changes = {name.replace("__", "-"): value for name, value in fields.items()}
        self.page = form.send(self.client, changes | {"action": []})
        assert self.page.status_code == 200
        return self

    def open(self, name):
        return self.change(open=next(card.place for card in self["cards"] if card.name == name))

    def press(self, button, **fields):
        response = form_with(self.page, button).send(self.client, {"then_study": []} | fields)
        return self.reload() if response.status_code == 302 else response

    def counts(self, table):
        card = next(card for card in self["cards"] if card.name == table)
        return [
            count and (count.used, sum(count.left_out.values()), count.unlinked) for _, count in card.steps
        ]

    @property
    def timeline(self):
        return [event for _, runs in self["timeline"].days for run in runs for event in run]


def test_tables_are_proposed_counted_and_imported(ward):
    page = Editor(ward, ward.upload(tables()))
    assert [(card.name, card.role) for card in page["cards"]] == [
        ("Admissions", "cases"),
        ("Labs", "events"),
        ("Tests", "lookup"),
    ]
    assert page.counts("Labs") == [(36, 0, 1)]
    assert [count.title in sentence for sentence, count in page["cards"][0].steps[:2]] == [True, True]
    assert "12 cases</strong> and <strong>60 events" in page.page.text
    assert [event.clock for event in page.timeline] == ["08:00", "10:15", "11:15", "12:15", "18:30"]
    assert not ward.hospital.datasets.exists()

    log = page.press("Import")["dataset"]
    assert activities(stored(ward)["V100"]) == ["Admitted", *TESTS.values(), "Discharged"]
    assert not Chunk.objects.exists()
    saved = client_of(ward.admin).get(ward.url("log:recipe", log.pk)).text
    assert "36 of 37 rows used" in saved
    assert "1 not linked to a case" in saved


def test_opening_each_table_changes_nothing(ward):
    page = Editor(ward, ward.upload(tables()))
    proposed = page["recipe"]
    for name in ("Admissions", "Labs", "Tests"):
        page.open(name).change(table__events0__more="on").change(table__attributes0__more="on").change()
        assert (page["recipe"], page["problem"]) == (proposed, {})


def test_corrections_show_at_once_and_are_what_is_imported(ward):
    page = Editor(ward, ward.upload(tables())).open("Admissions")
    page.change(table__events0__name=f"Arrived {MARKUP}", table__events1__use=[], table__filters__add="ward")
    assert activities(page.timeline) == [f"Arrived {MARKUP}", *TESTS.values()]
    assert MARKUP not in page.page.text
    page.change(table__filters0__values="B").open("Labs")
    assert page.counts("Labs") == [(18, 18, 1)]
    page.change(table__role="unused")
    assert (page["counts"]["case_count"], page["counts"]["event_count"]) == (6, 6)
    assert page.open("Admissions").open("Labs").change(table__role="events")["counts"]["event_count"] == 24
    page.press("Import")
    assert {case: len(events) for case, events in stored(ward).items()} == {
        f"V1{at:02}": 4 for at in range(0, 12, 2)
    }


def test_a_change_that_is_not_valid_keeps_its_table_open_and_imports_nothing(ward):
    page = Editor(ward, ward.upload(tables())).open("Admissions").change(table__events0__name="", open="")
    assert "Give the events of “admitted” a name" in page["problem"]["message"]
    assert page["editor"].open is not None
    assert page.press("Import").status_code == 200
    assert not ward.hospital.datasets.exists()


def test_each_patient_who_is_shown_is_audited(ward):
    def audited():
        return set(Entry.objects.filter(kind=Entry.Kind.READ).latest("pk").patients)

    page = Editor(ward, ward.upload(tables()))
    first = page["trial"].shown.case
    assert ward.hospital.pseudonym(first) in audited()
    second = page.change(case=page["neighbours"][1])["trial"].shown.case
    assert second != first
    assert ward.hospital.pseudonym(second) in audited()
    page.open("Admissions")
    assert {ward.hospital.pseudonym(f"V10{at}") for at in range(5)} <= audited()


def test_next_months_files_follow_the_corrected_recipe(ward):
    page = Editor(ward, ward.upload(tables())).open("Admissions").change(table__events0__name="Arrived")
    log = page.press("Import")["dataset"]
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for place, text in enumerate(tables(2).values()):
            archive.writestr(f"february-{place}.csv", text)
    ward.import_tables(packed.getvalue(), into=log)
    events = stored(ward)
    assert len(events) == 24
    assert (
        activities(events["V200"]) == activities(events["V100"]) == ["Arrived", *TESTS.values(), "Discharged"]
    )


def test_a_missing_file_or_column_is_named_and_the_recipe_can_do_without(ward):
    log, february = ward.import_tables(tables()), tables(2)
    page = Editor(
        ward, ward.upload(february | {"labs.csv": february["labs.csv"].replace("taken", "at")}, into=log)
    )
    assert "“labs.csv” has no column “taken”" in page["problem"]["message"]
    page = Editor(ward, ward.upload({"admissions.csv": february["admissions.csv"]}, into=log))
    assert "No file holds the recipe’s table “Labs”" in page.press("Import")["problem"]["message"]
    assert log.versions.count() == 1
    page.open("Labs").change(table__role="unused").press("Import")
    assert activities(stored(ward)["V200"]) == ["Admitted", "Discharged"]


def test_a_finished_log_can_be_added_and_leaves_the_recipe(ward):
    log = ward.import_tables(tables())
    upload = ward.upload("case,activity,time\nV100,Call,2024-01-20 09:00\n", into=log)
    Editor(ward, upload).press("Read the files without this recipe")
    log = ward.confirm(upload).context["dataset"]
    assert activities(stored(ward)["V100"])[-1] == "Call"
    assert len(saved_recipes.for_later_files(log.version).tables) == 3


def test_a_downloaded_recipe_reads_other_files_in_the_same_way(ward):
    page = Editor(ward, ward.upload(tables())).open("Admissions")
    page.change(table__events0__name="Arrived", timezone="UTC")
    recipe = page.press("Download the recipe").content
    log, before = page.press("Import")["dataset"], stored(ward)
    assert json.loads(page.client.get(ward.url("log:download_recipe", log.pk)).content) == json.loads(recipe)
    assert not any(key in recipe.decode() for key in ("V1", "P1", "2024", "Lactate"))
    log.delete()

    def send(recipe):
        files = [SimpleUploadedFile(name, text.encode()) for name, text in tables().items()]
        body = {"file": files, "recipe": SimpleUploadedFile("recipe.json", recipe)}
        return page.client.post(ward.url("new_upload", "log"), body)

    assert "The file is not a recipe" in send(b"a,b").text
    assert send(b"\xef\xbb\xbf" + recipe).status_code == 302
    Editor(ward, ward.hospital.uploads.latest("pk")).press("Import")
    assert stored(ward) == before


def test_a_bad_row_is_named_and_left_out_only_as_shown(ward):
    files = tables()
    page = Editor(
        ward, ward.upload(files | {"labs.csv": files["labs.csv"].replace("01-11 10:15", "13-45 10:15")})
    )
    message = page.press("Import")["problem"]["message"]
    assert all(part in message for part in ("Row 5", "“labs.csv”", "2024-13-45"))
    page.open("Admissions").press("Import", **{"skip_bad_rows": "on", "table-events0-name": "Arrived"})
    assert not ward.hospital.datasets.exists()
    assert page.press("Import", skip_bad_rows="on")["version"].event_count == 59


def test_large_files_show_the_proposal_then_a_case_then_the_counts(ward, monkeypatch):
    monkeypatch.setattr(recipes, "QUICK_BYTES", 0)
    monkeypatch.setattr(extract, "WHOLE_ROWS", 20)
    client, seen = client_of(ward.admin), []
    files = [SimpleUploadedFile(name, text.encode()) for name, text in tables().items()]
    address = client.post(ward.url("new_upload", "log"), {"file": files}).url
    for _ in range(3):
        runner.run((upload := ward.hospital.uploads.get()).job_id)
        shown = client.get(address, follow=True).context
        seen.append((len(shown["cards"]), "timeline" in shown, bool(shown["counts"]), shown["is_counting"]))
    assert seen == [(3, False, False, True), (3, True, False, True), (3, True, True, False)]

    page = Editor(ward, upload).open("Admissions").change(table__events1__use=[])
    assert (len(page.timeline), page["counts"], page.counts("Labs")) == (4, None, [None])
    assert "tried on a sample" in page.page.text
    assert page.press("Count all rows")["counts"]["event_count"] == 48


def test_a_finished_log_keeps_its_page_and_can_become_a_recipe(ward):
    rows = "case,activity,time,site\n1,Triage,2024-01-01 09:00,A\n2,Triage,2024-01-02 09:00,Test\n"
    page = Editor(ward, ward.upload(rows))
    assert page.page.templates[0].name == "uploads/mapping.html"
    page.press("Build the log by a recipe").open("Ward").change(table__filters__add="site")
    page.change(table__filters0__values="Test").press("Import")
    assert set(stored(ward)) == {"1"}


def test_an_erasure_drops_waiting_files_and_the_patient_in_a_filter(ward):
    page = Editor(ward, ward.upload(tables())).open("Admissions").change(table__filters__add="visit_id")
    log = page.change(table__filters0__values=["V103", "V104"]).press("Import")["dataset"]
    assert "V103" in json.dumps(log.version.source)
    ward.upload(tables(2), into=log)
    ward.erase("V103")
    log.version.refresh_from_db()
    assert "V103" not in json.dumps(log.version.source)
    assert saved_recipes.of(log.version).recipe.tables[0].filters[0].values == ("V104",)
    assert not Chunk.objects.exists()


@pytest.mark.parametrize("waits", [True, False])
def test_the_api_takes_several_files_and_a_corrected_recipe(ward, waits):
    api = Api(ward.admin)

    def upload(month, **more):
        files = [SimpleUploadedFile(name, text.encode()) for name, text in tables(month).items()]
        return api.client.post(reverse("api:uploads"), {"file": files} | more).json()["id"]

    def imported(key):
        api("post", "import", key, body={})
        run_jobs()
        return api("get", "upload", key)["dataset"]

    key = upload(1)
    if waits:
        run_jobs()
        recipe = api("get", "upload", key)["recipe"]
        del recipe["tables"][0]["events"][1]
        trial = api("post", "try_recipe", key, body={"recipe": recipe, "case": "V105"})
        assert (trial["event_count"], trial["shown"]["case"], len(trial["shown"]["events"])) == (
            48,
            "V105",
            4,
        )
        refused = api.send("put", "upload_recipe", key, body={"recipe": recipe | {"case_table": "Stays"}})
        assert "No table is called “Stays”" in refused.json()["error"]["message"]
        api("put", "upload_recipe", key, body={"recipe": recipe})
        run_jobs()
        assert api("get", "upload", key)["preview"]["event_count"] == 48
    log = imported(upload(2, dataset=imported(key)))
    assert [len(events) for events in stored(ward).values()] == [4 if waits else 5] * 24
    steps = api("get", "log_recipe", log)["steps"]
    assert [(step["used"], step["unlinked"]) for step in steps if step["table"] == "Labs"] == [(36, 1)]
