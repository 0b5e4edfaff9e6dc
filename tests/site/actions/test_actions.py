from datetime import UTC, date, datetime

import numpy as np
import pytest

from careweb.audit.models import Entry
from mining.actions.services import actions, patients
from mining.engines.indicators.definition import Indicator
from mining.engines.synthetic.emergency import emergency_log
from mining.engines.time_units import HOUR, SECOND
from mining.indicators.services import indicators
from mining.models.actions import Action
from mining.models.indicators import SavedIndicator
from tests.site.api.client import Api
from tests.site.full_hospital import tables_with
from tests.site.html_forms import form_with
from tests.site.labelling import answer, draw
from tests.site.leaks import all_text
from tests.site.reviewing import Reviewer, flagging_run
from tests.site.routes.actions import action_of, open_action
from tests.site.ward import IDENTIFIER, PRIVATE, client_of

IN_TIME = {"after": {"activities": ["Triage"]}, "then": {"activities": ["Antibiotics"]}, "within": 1}


def add_indicator(ward, log, name, **measure):
    definition = Indicator.checked({"measure": measure})
    return indicators.save(
        actor=ward.admin, indicator=SavedIndicator(dataset=log), name=name, definition=definition
    )


def texts(action):
    return [it.text for it in action.notes.all() if it.text]


def test_a_care_problem_becomes_an_action_that_waits_for_its_owner_until_it_is_closed(ward):
    reviewer = Reviewer(ward, flagging_run(ward))
    case, client, admin = reviewer.case, reviewer.client, client_of(ward.admin)
    reviewer.send(kind="care_problem", note="Nobody was paged")
    address = f"{ward.url('action:new', ward.log.pk)}?case={case.pseudonym}"
    assert address in reviewer.page.text
    assert address in admin.get(ward.url("case:page", ward.log.pk, case.pseudonym)).text
    form_with(client.get(address), "Open the action").send(client, {"title": "Page", "owner": ward.admin.pk})
    action = Action.objects.get()
    assert (action.cause, list(action.cases.all())) == ("Nobody was paged", [case])
    assert action.get_absolute_url() in admin.get(ward.url("home")).text
    assert action.get_absolute_url() not in client.get(ward.url("home")).text

    second = client.get(ward.url("action:new", ward.log.pk), {"case": reviewer.case.pseudonym})
    form_with(second, "Add the case to Page").send(client, {"cause": "Again"})
    form_with(admin.get(action.get_absolute_url()), "Close the action").send(admin, {"text": "Taught"})
    assert (texts(action), action.cases.count()) == (["Again", "Taught"], 2)
    assert action.get_absolute_url() not in admin.get(ward.url("home")).text
    entry = Entry.objects.get(what__startswith="Closed action")
    assert set(entry.patients) == {case.pseudonym, reviewer.case.pseudonym}
    assert "audit_entry" not in tables_with("Nobody was paged", "Taught")


def test_before_and_after_are_as_recounted_and_only_a_person_moves_the_baseline(ward):
    events = emergency_log(600, 1, lambda it: np.where(it.day < 182, 2, 0.6))
    log, client = ward.add_log(events), client_of(ward.physician)
    add_indicator(ward, log, "Stay", kind="stay")
    indicator = add_indicator(ward, log, "In time", kind="in_time", **IN_TIME)
    action = open_action(
        ward, log, indicator=indicator, started_on=date(2024, 5, 20), due_on=date(2024, 7, 1)
    )
    assert client.get(ward.url("home")).context["tiles"][0][0].indicator == indicator  # It has a signal.
    closed = Api(ward.admin)("put", "action_closed", action.pk, body={"closed_on": "2024-06-20"})

    sides = {"before": [], "after": []}
    for case in range(events.case_count):
        at = {it.activity: it.start for it in events.events(case)}
        day = datetime.fromtimestamp(at["Triage"] / SECOND, UTC).date()
        side = "before" if day < date(2024, 5, 1) else "after" if day >= date(2024, 7, 1) else None
        sides.get(side, []).append(at.get("Antibiotics", np.inf) - at["Triage"] <= HOUR)
    for name, hits in sides.items():
        assert closed["effect"][name]["patients"] == len(hits)
        assert closed["effect"][name]["value"] == pytest.approx(np.mean(hits))
    assert closed["effect"]["conclusion"] == "better"
    for address in (ward.url("home"), ward.url("action:list"), indicator.get_absolute_url()):
        assert closed["effect"]["sentence"] in client.get(address).text
    page = client.get(action.get_absolute_url())
    assert len(page.context["control_chart"].layout["shapes"]) == 2
    assert len(page.context["shown"].reading.phases) == 1
    page = form_with(page, "Mark a change in practice").send(client, follow=True)
    assert len(page.context["shown"].reading.phases) == 2
    assert page.context["effect"].sentence == closed["effect"]["sentence"]
    for address in (ward.url("home"), indicator.get_absolute_url()):
        assert PRIVATE not in all_text(client_of(ward.researcher).get(address))


def test_no_typed_text_is_lost(ward):
    action, client = open_action(ward, cause="First"), client_of(ward.physician)
    stale = form_with(client.get(ward.url("action:change", action.pk)), "Save")
    Api(ward.admin)("patch", "action", action.pk, body={"cause": "A colleague’s"})
    stale.send(client, {"cause": "Mine"})
    assert texts(action) == ["First", "A colleague’s"]
    closing = form_with(client.get(action.get_absolute_url()), "Close the action")
    for values in ({"text": "Still here", "closed_on": "2999-01-01"}, {"text": "Still here" * 600}):
        refused = closing.send(client, values)
        assert refused.context["form"].errors and values["text"] in refused.text
    assert len(texts(action)) == 2
    case = ward.log.cases.first()
    new = form_with(
        client.get(ward.url("action:new", ward.log.pk), {"case": case.pseudonym}), "Open the action"
    )
    ward.erase(case.identifier)
    refused = new.send(client, {"title": "Still here"})
    assert "no longer in the log" in refused.text and "Still here" in refused.text


def test_an_action_whose_owner_can_no_longer_see_it_goes_to_the_admins(ward):
    action = open_action(ward)
    assert actions.waiting_for(ward.admin) == []
    ward.hospital.members.filter(pk=ward.physician.pk).update(roles=["researcher"])
    assert actions.waiting_for(ward.admin) == [action]
    ward.physician.delete()
    assert "Needs an owner" in client_of(ward.admin).get(ward.url("home")).text


def test_a_blind_rater_sees_no_action_and_no_finding_of_that_log(ward):
    run, action, client = flagging_run(ward), action_of(ward), client_of(ward.physician)
    with_actions = [ward.url("home"), ward.url("action:list"), action.indicator.get_absolute_url()]
    with_findings = [ward.url("home"), ward.url("studies"), ward.log.get_absolute_url()]

    def shown():
        return {PRIVATE in all_text(client.get(it)) for it in with_actions} | {
            run.headline in client.get(it).text for it in with_findings
        }

    assert shown() == {True}
    answer(draw(ward, run, ward.physician), ward.physician, bool, cases=1, finish=False)
    assert shown() == {False}
    assert client.get(action.get_absolute_url()).status_code == 409
    assert Api(ward.physician)("get", "actions")["results"] == []
    assert patients.open_during(ward.physician, date.min, date.max) == []


def test_erasure_takes_what_was_written_of_the_patient_and_leaves_the_rest(ward):
    gone, other = (ward.log.cases.get(identifier=f"{IDENTIFIER}-{it}") for it in (1, 12))
    theirs = open_action(ward, title=f"Call {gone.identifier}", cause="THEIRS", cases=[gone, other])
    actions.add_note(actor=ward.admin, action=theirs, text="THEIRS")
    beside = open_action(ward, cause=f"As {gone.identifier.lower()}, and {other.identifier}", cases=[other])
    actions.add_note(actor=ward.admin, action=beside, text=f"See {gone.pseudonym}.")
    assert patients.open_during(ward.admin, date.min, date.max)[0].title == "Call […]"
    ward.erase(gone.identifier)
    theirs, beside = Action.objects.order_by("pk")
    assert not tables_with("THEIRS")
    assert (theirs.title, list(theirs.cases.all())) == ("Call […]", [other])
    assert (beside.cause, texts(beside)) == (f"As […], and {other.identifier}", ["See […]."])


def test_the_actions_of_a_period_are_those_open_on_any_of_its_days(ward):
    action = open_action(ward, started_on=date(2020, 2, 1), due_on=date(2020, 3, 1))
    actions.close(actor=ward.admin, action=action, day=date(2020, 3, 1))
    found = [patients.open_during(ward.admin, date(2020, it, 1), date(2020, it, 28)) for it in (1, 2, 3, 4)]
    assert list(map(len, found)) == [0, 1, 1, 0]
    assert patients.open_during(ward.researcher, date.min, date.max) == []


def test_home_leads_to_an_upload_and_then_to_the_suggestions(ward):
    def home():
        return client_of(ward.admin).get(ward.url("home")).text

    assert "Upload a log" in home() and "suggested indicators" not in home()
    assert ward.log and "suggested indicators" in home()
    add_indicator(ward, ward.log, "Stay", kind="stay")
    assert "suggested indicators" not in home()
