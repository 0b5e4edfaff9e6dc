"""What a physician types or decides about a case is kept, whatever happens next."""

import pytest

from careweb.audit.models import Entry
from mining.anomaly.services import thresholds
from mining.models.anomaly import Reason
from mining.models.review import Assignment, DraftNote, Verdict
from mining.review.services import assigning, notes
from mining.studies.services import studies
from tests.site.monitoring import at, send
from tests.site.reviewing import AlertReviewer, Reviewer, case_at, flagging_run
from tests.site.ward import client_of

NOTE = "Ward 3 unsure, culture due"


@pytest.fixture
def run(ward):
    return flagging_run(ward)


def drafts():
    return list(notes.drafts().values_list("case", "text"))


@pytest.mark.parametrize("way", ["skip", "undo", "accept", "assign"])
def test_a_note_stays_with_its_case_however_the_case_is_left(ward, run, way):
    reviewer = Reviewer(ward, run)
    reviewer.send(kind="normal")
    url, case = reviewer.page.request["PATH_INFO"], reviewer.case
    if way == "skip":
        reviewer.send(skip="", note=NOTE)
    elif way == "undo":
        reviewer.undo(note=NOTE)
    elif way == "accept":
        reviewer.send(
            ward.url("review:accept", run.pk, Reason.objects.get(score__rank=2, place=1).pk), note=NOTE
        )
    else:
        reviewer.send(f"{url}assign/", reviewer=ward.add_member("physician").pk, note=NOTE)
    assert drafts() == [(case.pk, NOTE)]
    assert f'value="{NOTE}"' in client_of(ward.physician).get(url).text


def test_a_note_reaches_the_colleague_but_no_researcher_and_goes_with_the_patient(ward, run):
    colleague, reviewer = ward.add_member("physician"), Reviewer(ward, run)
    case = reviewer.case
    reviewer.send(ward.url("review:assign", run.pk, case.pseudonym), reviewer=colleague.pk, note=NOTE)
    assert NOTE in Reviewer(ward, run, colleague).page.text
    assert NOTE in Reviewer(ward, member=colleague, url=ward.url("review:assigned")).page.text
    overview = ward.url("review:overview", run.pk)
    assert [NOTE in client_of(it).get(overview).text for it in (ward.admin, ward.researcher)] == [True, False]
    ward.erase(case.identifier)
    assert not DraftNote.objects.exists()


def test_saves_count_in_the_order_typed_and_a_verdict_ends_the_draft(ward, run):
    reviewer = Reviewer(ward, run)
    case, shown_at = reviewer.case, reviewer.page.context["shown_at"]

    def save(text, after_ms):
        values = {"note": text, "written_at": shown_at + after_ms}
        assert reviewer.client.post(ward.url("review:note", case.pk), values).status_code == 204

    save("Ward", 1)
    save("Ward 3 unsure", 3)
    save("Ward 3", 2)
    assert reviewer.client.get(ward.url("review:note", case.pk)).json() == {"note": "Ward 3 unsure"}
    assert Entry.objects.filter(what__contains="draft note").get().patients == [case.pseudonym]
    reviewer.send(kind="unsure", note=NOTE)
    save("Ward 3 unsure, cul", 4)
    assert (drafts(), Verdict.objects.get().note) == ([], NOTE)


def test_an_old_tab_with_an_empty_note_leaves_the_draft_alone(ward, run):
    reviewer = Reviewer(ward, run)
    notes.save_draft(actor=ward.physician, case=(case := reviewer.case), text=NOTE)
    reviewer.send(skip="")
    assert drafts() == [(case.pk, NOTE)]


@pytest.mark.parametrize("change", ["deleted", "run again", "threshold", "assigned away", "erasure"])
def test_a_verdict_is_stored_whatever_a_colleague_did_meanwhile(ward, run, change):
    reviewer = Reviewer(ward, run)
    reviewer.send(skip="")
    case = reviewer.case
    if change == "deleted":
        studies.delete_study(actor=ward.researcher, study=run.study)
    elif change == "run again":
        parameters = studies.parameters_of(run)
        studies.start_run(actor=ward.researcher, study=run.study, name="Again", parameters=parameters)
    elif change == "threshold":
        thresholds.flag_count(actor=ward.researcher, run=run, count=1)
    elif change == "assigned away":
        assigning.assign(actor=ward.admin, cases=[case], reviewer=ward.add_member("physician"))
    else:
        ward.erase(case_at(run, 20).identifier)
    reviewer.send(kind="care_problem", note=NOTE)
    assert list(Verdict.objects.values_list("case", "kind", "note")) == [(case.pk, "care_problem", NOTE)]


def test_the_other_forms_of_a_deleted_study_still_reach_the_case(ward, run):
    reviewer, colleague = Reviewer(ward, run), ward.add_member("physician")
    reviewer.send(kind="normal")
    screen, case, reason = reviewer.page, reviewer.case, Reason.objects.filter(score__rank=2).first()
    studies.delete_study(actor=ward.researcher, study=run.study)
    for url in (
        ward.url("review:accept", run.pk, reason.pk),
        ward.url("review:assign", run.pk, case.pseudonym),
        ward.url("review:undo", run.pk, Verdict.objects.get().pk),
    ):
        reviewer.page = screen
        reviewer.send(url, note=url, reviewer=colleague.pk)
        assert drafts() == [(case.pk, url)]
    assert Verdict.objects.get().undone_at
    assert Assignment.objects.get(case=case).reviewer == colleague


def test_a_monitors_skipped_patient_comes_last_with_the_note(ward):
    reviewer = AlertReviewer(ward, "ABC")
    shown = [reviewer.answer(skip="", note=NOTE), *(reviewer.answer(kind="normal") for _ in range(2))]
    assert (shown, reviewer.page.context["note"]) == (["B", "C", "A"], NOTE)
    assert reviewer.answer("monitor:acknowledge", note="Seen") == "A"
    assert reviewer.page.context["note"] == "Seen"


def test_the_same_verdict_on_a_new_alert_is_a_new_verdict(ward):
    reviewer = AlertReviewer(ward, "A")
    screen = reviewer.page
    for _ in range(2):
        reviewer.page = screen
        reviewer.answer(kind="normal")
    assert Verdict.objects.count() == 1
    Verdict.objects.update(created_at=at(130))  # By the monitor's clock.
    send(ward, reviewer.monitor, "A", [("Haircut", 131)], now=131)
    reviewer.page = screen
    assert reviewer.answer(kind="normal") is None
    assert Verdict.objects.count() == 2


def test_a_verdict_outlives_its_monitor(ward):
    reviewer = AlertReviewer(ward, "A")
    type(reviewer.monitor).objects.all().delete()
    reviewer.answer(kind="care_problem", note=NOTE)
    assert Verdict.objects.get().note == NOTE
