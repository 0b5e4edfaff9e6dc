"""Every form, opened and saved untouched, in each role, changes nothing."""

import pytest

from mining.engines.logs.readers.options import ReadOptions
from mining.models.review import DraftNote
from mining.models.studies import Run
from mining.models.uploads import Upload
from mining.studies.services.kinds import STUDY_KINDS
from tests.site import routes
from tests.site.awkward import awkward_pages
from tests.site.database import rows, undone
from tests.site.html_forms import posting_forms
from tests.site.ward import client_of, twin_of

pytestmark = pytest.mark.usefixtures("compact_tables")
# A form that writes, and has anything to fill in, is in one of these: by its route, or its route and button.
CREATES_OR_ACTS = {
    *("people", "tokens", "new_upload", "upload_into", "discard_upload", "erase_patient", "erase_hospital"),
    *("cohort:new", "map:save", "library:new", "library:publish", "log:merge", "labels:new_round"),
    *("monitor:new", "monitor:review", "monitor:acknowledge", "review:assigned_case"),
    *("review:case", "review:assign", "review:assign_next", "review:accept", "upload"),
    *("rule:new", "action:new", "action:page", "library:names"),
    *(f"indicator:{it}" for it in ("new", "accept", "delete", "mark", "send")),
    "log:edit_activities",  # Its other buttons only change the draft.
    "upload_recipe Start again",
    "library:editor Allow",
    *(f"{kind}:new" for kind in STUDY_KINDS),
    *(f"library:editor {button}" for button in ("Add step", "Add transition", "Set time limit", "Protect")),
}


def everything(_):
    return rows()


def newest_settings(form):
    """Those of the newest run of the study."""
    run = Run.objects.filter(study__runs=form.match.kwargs["run"]).latest("pk")
    return run.parameters | {"study": run.study.name, "cohort": run.cohort}


def mapping(form):
    return Upload.objects.get(pk=form.match.kwargs["upload"]).options


def recipe(form):
    upload = Upload.objects.get(pk=form.match.kwargs["upload"])
    return upload.followed_recipe, ReadOptions.checked(upload.options)


def notes(_):
    return sorted(DraftNote.objects.values_list("pk", "text"))


# With what must stay the same.
EDITS = {
    **dict.fromkeys(["hospital_settings", "person", "dataset_settings", "cohort:change"], everything),
    **dict.fromkeys(["monitor:change", "rule:change", "action:change", "indicator:change"], everything),
    "log:edit_activities Save": everything,
    "refresh_studies": everything,
    "anomaly:threshold": everything,
    **dict.fromkeys([f"library:editor {it}" for it in ("Rename", "Set guard", "Set times")], everything),
    **{f"{kind}:again": newest_settings for kind in STUDY_KINDS},
    "upload Preview with these settings": mapping,
    "upload_recipe": recipe,
    "review:case S Skip": notes,
}


def class_of(form):
    route = form.match.view_name
    return next((it for it in (f"{route} {form.button}", route) if it in {*EDITS, *CREATES_OR_ACTS}), None)


def test_saving_a_form_untouched_changes_nothing(ward, subtests):
    declared, saved = routes.all_expectations(ward), set()
    usual = [ward.url(name, *expect.arguments) for name, expect in declared.items() if expect.get == 200]
    awkward = awkward_pages(ward)

    def forms_to_fill_in(client, url):
        for form in posting_forms(client.get(url)):
            expect = declared.get(form.match.view_name)
            if expect and expect.writes and any(it.get("type") != "hidden" for it in form.controls):
                yield form

    everyone = client_of(ward.add_member(*routes.EVERY_ROLE))
    found = [form for url in usual + awkward for form in forms_to_fill_in(everyone, url)]
    with subtests.test("Every form is classed"):
        assert not {f"{form.match.view_name} {form.button}" for form in found if not class_of(form)}

    for role in sorted(routes.EVERY_ROLE):
        client = client_of(getattr(ward, role))
        for url in awkward:
            for form in forms_to_fill_in(client, url):
                if state_of := EDITS.get(name := class_of(form)):
                    saved.add(name)
                    with subtests.test(f"{name} as {role}", url=url), undone():
                        before = state_of(form)
                        response = form.send(twin_of(client))
                        is_file = "Content-Disposition" in response
                        assert is_file or response.status_code == 302, response.context[
                            "form"
                        ].errors.as_text()
                        assert state_of(form) == before
    assert saved == set(EDITS)
