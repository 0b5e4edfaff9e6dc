"""A patient is erased while a physician has them on the screen."""

import re

from mining.models.review import DraftNote, Verdict
from mining.review.services import assigning, notes, verdicts
from tests.site.reviewing import AlertReviewer, Reviewer, case_at, flagging_run
from tests.site.ward import IDENTIFIER

ERASED = "That patient has been erased"


def submit(reviewer, url, **values):
    """Post as htmx does, and return the screen that follows."""
    page = reviewer.client.post(url, values, follow=True, headers={"HX-Request": "true"})
    assert page.status_code == 200
    return page


def form_to(page, part):
    """The URL and the hidden fields of the first form whose URL has this part."""
    url, fields = re.search(rf'action="([^"]*{part}[^"]*)"(.*?)</form>', page.text, re.DOTALL).groups()
    return url, dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', fields))


def check_every_form(ward, reviewer, parts):
    case, screen = reviewer.case, reviewer.page
    ward.erase(case.identifier)
    for part in parts:
        url, fields = form_to(screen, part)
        page = submit(reviewer, url, **fields | {"case": case.pk, "note": "Theirs", "kind": "normal"})
        assert ERASED in page.text
        assert case.identifier not in page.text
    assert not DraftNote.objects.exists()
    assert ERASED in reviewer.client.get(screen.request["PATH_INFO"]).text
    return reviewer.client.get(page.context["next_url"], follow=True).context["case"]


def test_every_form_of_the_queue_says_so_and_leads_on(ward):
    run = flagging_run(ward)
    second = case_at(run, 2)
    assert check_every_form(ward, Reviewer(ward, run), ["/cases/", "/accept/", "/assign/"]) == second
    assert not Verdict.objects.exists()


def test_so_does_an_assigned_case(ward):
    run = flagging_run(ward)
    cases = [case_at(run, 1), case_at(run, 2)]
    assigning.assign(actor=ward.admin, cases=cases, reviewer=ward.physician)
    reviewer = Reviewer(ward, url=ward.url("review:assigned"))
    cases.remove(reviewer.case)
    assert check_every_form(ward, reviewer, ["/assigned/"]) == cases[0]


def test_so_does_a_monitor(ward):
    reviewer = AlertReviewer(ward, ["First one", "Second one"])
    assert check_every_form(ward, reviewer, ["/review/", "/acknowledge/"]).identifier == "Second one"


def test_undo_says_so_and_keeps_the_note_on_the_open_case(ward):
    reviewer = Reviewer(ward, flagging_run(ward))
    judged = reviewer.case
    reviewer.send(kind="normal")
    ward.erase(judged.identifier)
    url, fields = form_to(reviewer.page, "/undo/")
    assert ERASED in submit(reviewer, url, **fields, case=reviewer.case.pk, note="Mine").text
    assert DraftNote.objects.get(case=reviewer.case).text == "Mine"
    assert reviewer.client.post(url, {"pseudonym": "Nobody"}).status_code == 404


def test_undo_still_works_when_the_open_patient_is_the_erased_one(ward):
    reviewer = Reviewer(ward, flagging_run(ward))
    judged = reviewer.case
    reviewer.send(kind="normal")
    ward.erase(reviewer.case.identifier)
    reviewer.undo(note="Theirs")
    assert (reviewer.case, Verdict.objects.filter(undone_at=None).count()) == (judged, 0)


def test_their_identifier_leaves_the_notes_on_other_cases(ward):
    erased, other = (ward.log.cases.get(identifier=f"{IDENTIFIER}-{number}") for number in (1, 12))
    text = f"Like {erased.identifier.lower()} ({erased.pseudonym}), unlike {other.identifier}"
    verdicts.give(actor=ward.physician, case=other, kind="normal", note=text)
    notes.save_draft(actor=ward.physician, case=other, text=f"{text}?")
    ward.erase(erased.identifier)
    left = f"Like […] ([…]), unlike {other.identifier}"
    assert (Verdict.objects.get().note, notes.drafts().get().text) == (left, f"{left}?")
