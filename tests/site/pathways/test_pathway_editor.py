import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.document import from_json, to_json
from mining.engines.synthetic.heart_failure import heart_failure_pathway
from mining.engines.time_units import HOUR, MINUTE
from mining.pathways.forms.editor import offer_for
from mining.pathways.services import library
from tests.engines.pathways.reference import log_of, pathway_of
from tests.site.ward import as_shown, client_of


class Editor:
    def __init__(self, ward, saved):
        self.ward, self.saved, self.client = ward, saved, client_of(ward.physician)

    @property
    def draft(self):
        self.saved.refresh_from_db()
        return library.draft_of(self.saved)

    def step(self, activity):
        return f"step-{[node.activity for node in self.draft.nodes].index(activity)}"

    def post(self, route, **sent):
        self.saved.refresh_from_db()
        address = self.ward.url(f"library:{route}", self.saved.pk)
        return self.client.post(address, {"revision": self.saved.revision} | sent, follow=True)

    def edit(self, part, name, **values):
        return self.post(
            "editor", part=part, edit=name, **{f"{name}-{key}": value for key, value in values.items()}
        )


@pytest.fixture
def editor(ward):
    return Editor(
        ward, library.create(actor=ward.physician, name="P", pathway=pathway_of("start > a; a > b; b > end"))
    )


def upload(ward, content, name="Imported"):
    sent = {"name": name} | ({"file": SimpleUploadedFile("p.json", content.encode())} if content else {})
    return client_of(ward.researcher).post(ward.url("library:new"), sent, follow=True)


def test_a_pathway_is_drawn_from_nothing(ward):
    upload(ward, "")
    editor = Editor(ward, ward.hospital.pathways.get())
    assert "no steps" in editor.post("publish").text
    editor.edit("", "add", activity="temp")
    editor.edit(editor.step("temp"), "add", activity="drug", where="after")
    editor.edit(editor.step("temp"), "link", to=1, guard="<= 38")
    assert (
        "passes no guard"
        not in editor.edit("", "limit", activity="drug", after="temp", within=1.5, unit=3600_000_000).text
    )
    onward = next(
        f"arrow-{n}" for n in range(4) if offer_for(editor.draft, f"arrow-{n}").title == "temp → drug"
    )
    editor.edit(onward, "guard", guard0="> 38")
    assert "drug within 1 h 30 min of temp" in editor.post("publish", note="First").text
    log = log_of("temp=39 drug", "temp=38", "temp=37 drug")
    assert align(library.published(editor.saved), log).fits.tolist() == [True, True, False]


def test_an_edit_that_can_get_stuck_is_explained_and_cannot_be_published(editor):
    assert "Nothing follows a" in editor.edit("arrow-1", "remove").text
    assert editor.post("publish").status_code == 409
    assert "Nothing follows" not in editor.post("undo").text
    assert "same as the latest" in editor.post("publish").text
    assert editor.saved.versions.count() == 1


def test_a_stale_page_changes_nothing(editor):
    stale = editor.saved.revision
    editor.edit(editor.step("a"), "remove")
    assert (
        "changed the draft meanwhile"
        in editor.post("editor", revision=stale, part="step-2", edit="remove").text
    )
    assert editor.post("publish", revision=stale).status_code == 409
    assert editor.draft.activities == ["b"]
    editor.post("discard")
    assert editor.draft.activities == ["a", "b"]


def test_a_faulty_guard_is_refused_in_its_form(editor):
    page = editor.edit("arrow-1", "guard", guard0="< 1,5")
    assert "is not a range" in page.text
    assert 'value="&lt; 1,5"' in page.text


def test_a_steps_times_are_set(editor):
    page = editor.edit(editor.step("b"), "times", wait=2, wait_unit=HOUR, duration=0, duration_unit=MINUTE)
    assert "Usual times of b: waits 2 h" in page.text


def test_versions_are_compared(editor):
    editor.edit(editor.step("a"), "add", activity="new", where="after")
    changes = editor.post("publish").context["changes"]
    assert ("Step: new" in changes.added, changes.removed) == (True, ["Transition: a → b"])
    backwards = editor.client.get(editor.saved.get_absolute_url(), {"version": 1, "against": 2})
    assert backwards.context["changes"].added == changes.removed


def test_every_edit_on_offer_can_be_sent_as_it_is_shown(ward):
    pathway = pathway_of("start > a; a > _1 c; _1 > b; _1 > _2; b > _2; _2 c=x > end; _2 c=y > a")
    editor = Editor(ward, library.create(actor=ward.physician, name="P", pathway=pathway))
    for part in ["", *(f"step-{node}" for node in range(7)), *(f"arrow-{number}" for number in range(11))]:
        for edit in offer_for(pathway, part).edits:
            sent = {f"{edit.name}-{name}": value for name, value in as_shown(edit.form).items()}
            sent |= {
                f"{edit.name}-{name}": value
                for name, value in {"activity": "a", "where": "after", "to": 1}.items()
            }
            assert editor.post("editor", part=part, edit=edit.name, **sent).status_code == 200
            library.discard(actor=ward.physician, saved=editor.saved, revision=None)


def test_json_is_imported_exported_and_simulated(ward):
    upload(ward, to_json(heart_failure_pathway()))
    client, saved = client_of(ward.admin), ward.hospital.pathways.get()
    assert (
        from_json(client.get(ward.url("library:export", saved.pk, 1, "json")).content)
        == heart_failure_pathway()
    )
    simulated = client.post(ward.url("library:simulate", saved.pk, 1), {"cases": 7, "seed": 1})
    assert simulated.text.count(",Triage,") == 7
    assert "already a pathway" in upload(ward, "").text
    assert "not a pathway" in upload(ward, "{}", "Other").text
    assert "Nothing follows a" in upload(ward, to_json(pathway_of("start > a")), "Stuck").text
    assert not ward.hospital.pathways.get(name="Stuck").versions.exists()
