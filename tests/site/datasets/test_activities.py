"""A log's activity settings, from the page and the API to every study that follows them."""

from statistics import median

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from careweb.errors import Refusal
from mining.cases.services import criteria, saved
from mining.datasets.services import restoring
from mining.datasets.services.logs import activity_edits, versions
from mining.datasets.services.logs.activities import settings_of
from mining.datasets.services.logs.columns import load_stays
from mining.datasets.services.logs.storage import load_log, store_log
from mining.engines.criteria.case_facts import LengthOfStay
from mining.engines.criteria.cohorts import Definition
from mining.engines.criteria.events import HasEvent
from mining.engines.logs.activities.settings import ActivitySettings, Group
from mining.engines.logs.event_log import Event, EventLog
from mining.engines.logs.writing import log_table
from mining.engines.time_units import DAY, SECOND
from mining.labels.services import rounds
from mining.models.datasets import Cohort
from mining.models.studies import Run
from mining.monitors.services import choices
from mining.pathways.results.runs import PathwayResults
from mining.pathways.services import library
from mining.studies.services import studies
from tests.engines.wards import (
    DEPARTMENTS,
    ORIGIN,
    PANEL,
    Row,
    billed_rows,
    emergency_rows,
    log_of,
    stays_until,
)
from tests.site.api.client import Api
from tests.site.full_hospital import tables_with
from tests.site.html_forms import form_with
from tests.site.labelling import draw
from tests.site.monitoring import configured
from tests.site.ward import client_of, run_jobs

EMERGENCY, BILLED = emergency_rows(80), billed_rows(40)
BUNDLE = "Lactate and 4 more"


def proposed(ward, log):
    dataset = ward.hospital.datasets.create(kind="log", name="Proposed")
    store_log(dataset, log, {}, propose=True)
    return dataset


def save(ward, dataset, settings):
    upload = activity_edits.save(actor=ward.admin, dataset=dataset, settings=settings)
    run_jobs()
    upload.job.refresh_from_db()
    assert upload.job.is_done, upload.job.error
    dataset.refresh_from_db()


def identifiers(version, chosen=None):
    names = version.traces.order_by("case__pseudonym").values_list("case__identifier", flat=True)
    return (
        list(names) if chosen is None else {name for name, is_in in zip(names, chosen, strict=True) if is_in}
    )


def place_of(page, step):
    return next(row.place for row in page.context["form"].rows if row.step.name == step)


def test_length_of_stay_stops_at_the_end_wherever_it_is_asked(ward):
    log, true = proposed(ward, log_of(EMERGENCY)), stays_until(EMERGENCY, {"Discharge", "Death"})
    figures = Api(ward.physician)("get", "figures", log.pk)
    assert figures["stay"]["mean"] == pytest.approx(sum(true.values()) / 80 / SECOND)
    assert dict(log.version.traces.values_list("case__identifier", "stay")) == true
    long = criteria.evaluate(log.version, [LengthOfStay(minimum=1)])
    assert identifiers(log.version, long) == {case for case, stay in true.items() if stay >= DAY}
    assert log.version.event_count == len(EMERGENCY)
    overview = client_of(ward.physician).get(log.get_absolute_url())
    assert "recorded for 76 of 80" in overview.text
    assert dict(overview.context["outcomes"])["Back in emergency"] == 20

    definition = Definition(ignored=("Discharge",), new_names={"Death": "Left"})
    cohort = saved.save_cohort(
        actor=ward.admin, cohort=Cohort(dataset=log), name="No end", definition=definition
    )
    api = Api(ward.researcher)
    started = api("post", "studies", body={"dataset": log.pk, "kind": "pathway", "cohort": cohort.pk})
    run_jobs()
    run = Run.objects.get(pk=started["id"])
    assert dict(zip(identifiers(run.version), load_stays(run.version), strict=True)) == true
    shown = PathwayResults(run).map()
    members = identifiers(run.version, np.isin(range(80), shown.positions("variant-0")))
    assert shown.commonest_variants[0].median_length == int(median(true[case] for case in members))


def test_studies_see_the_bundle_and_its_results_still_count(ward):
    log = proposed(ward, log_of(EMERGENCY))
    save(ward, log, settings_of(log.version).changed(ranges={"Lactate": {"high": 2}}))
    run, physician = ward.study("pathway", log), client_of(ward.physician)
    high = {row.case for row in EMERGENCY if row.activity == "Lactate" and float(row.result) >= 4}
    assert (run.level, set(run.version.vocabulary.activities) & {BUNDLE, *PANEL}) == ("grouped", {BUNDLE})
    asked = HasEvent(activities=("Lactate",), result={"minimum": 4})
    assert identifiers(run.version, criteria.evaluate_on_whole(run.version, [asked])) == high
    shown = PathwayResults(run).map()
    cuts = {
        it
        for each in shown.pathway.transitions
        for _, guard in each.sources
        if guard
        for it in guard.ranges[0]
    }
    assert 4 in cuts

    part = next(name for name, figures in shown.parts.items() if figures.get("activity") == BUNDLE)
    panel = physician.get(ward.url("map:part", run.pk, part), {"members": ""})
    assert {it.name: it.cases for it in panel.context["members"]} == dict.fromkeys(PANEL, 80)
    assert ">as grouped</a>" in panel.text
    pseudonym = ward.hospital.pseudonym(min(high))
    for page in (ward.url("map:case", run.pk, pseudonym), ward.url("case:page", log.pk, pseudonym)):
        text = physician.get(page).text
        assert ("Potassium" in text, text.count(">High<"), "normal up to 2<" in text) == (True, 1, True)


def test_a_study_takes_the_level_that_has_its_names(ward):
    log, api = proposed(ward, log_of(EMERGENCY)), Api(ward.researcher)
    recorded = api("post", "studies", body={"dataset": log.pk, "kind": "pathway", "level": "recorded"})
    grouped = ward.study("pathway", log)
    assert api("post", "runs", recorded["study"], body={})["level"] == "recorded"
    for name, run in {"recorded": Run.objects.get(pk=recorded["id"]), "grouped": grouped}.items():
        pathway = library.create(
            actor=ward.physician, name=name, pathway=PathwayResults(run).map(7).pathway, note=""
        )
        version = pathway.versions.get()
        checked = ward.study("conformance", log, pathway=name, version=version.number)
        assert (checked.level, checked.summary["fit"]) == (name, 80)
    with pytest.raises(Refusal, match=f"“{BUNDLE}” is a group"):
        configured(ward, log, pathway=version)
    body = {"dataset": log.pk, "kind": "log_patterns", "parameters": {"required": ["Urea"]}}
    assert api("post", "studies", body=body)["level"] == "recorded"
    assert "“Urea” is inside a group" in api.send("post", "studies", body=body | {"level": "grouped"}).text


def test_review_and_labels_of_a_grouped_run_show_the_recorded_results(ward):
    log = proposed(ward, log_of(EMERGENCY))
    started = Api(ward.researcher)(
        "post", "studies", body={"dataset": log.pk, "kind": "anomaly", "level": "grouped"}
    )
    run_jobs()
    run = Run.objects.get(pk=started["id"])
    trace = run.scores.get(rank=1).trace
    assert (
        "Creatinine"
        in client_of(ward.physician).get(ward.url("review:case", run.pk, trace.case.pseudonym)).text
    )
    _, _, events, _ = rounds.blinded_case(ward.physician, draw(ward, run, ward.physician), trace.case_id)
    assert set(PANEL) <= {event.activity for event in events}
    assert not choices.detectors_for(log).exists()


def test_groups_by_a_column_are_counted_asked_about_and_mapped_by_first_times(ward):
    log = proposed(ward, log_of(BILLED, "resource", dates=True))
    having = {name: {row.case for row in BILLED if row.column == name} for name in DEPARTMENTS}
    steps = Api(ward.researcher)("get", "steps", log.pk)["results"]
    assert {it["name"]: it["cases"] for it in steps} == {name: len(cases) for name, cases in having.items()}
    assert {(step["name"], it["name"], it["events"]) for step in steps for it in step["members"]} == {
        (row.column, row.activity, sum(it.activity == row.activity for it in BILLED))
        for row in {it.activity: it for it in BILLED}.values()
    }
    asked = [HasEvent(activities=("Theatre", "item 500"))]
    criteria.check_allowed(ward.researcher, log, asked)
    assert identifiers(log.version, criteria.evaluate(log.version, asked)) == having["Theatre"] | {
        row.case for row in BILLED if row.activity == "item 500"
    }
    run = ward.study("pathway", log)
    assert (run.level, run.version.event_count) == ("first", sum(map(len, having.values())))
    assert ward.start("anomaly", log).level == "grouped"

    parts = PathwayResults(run).map().parts
    part = next(name for name, figures in parts.items() if figures.get("activity") == "Radiotherapy")
    page = client_of(ward.researcher).get(ward.url("map:part", run.pk, part))
    first = {(row.case, row.column): row.start for row in reversed(BILLED)}
    assert {it.other for it in page.context["orders"]} == set(DEPARTMENTS) - {"Radiotherapy"}
    for other, *counts in page.context["orders"]:
        both = having[other] & having["Radiotherapy"]
        signs = [np.sign(first[case, other] - first[case, "Radiotherapy"]) for case in both]
        assert counts == [signs.count(sign) for sign in (-1, 0, 1)]


def test_a_columns_values_reach_researchers_only_when_an_admin_groups_by_it(ward):
    log = proposed(ward, log_of(BILLED, "department", dates=True))
    run, researcher, admin = ward.study("pathway", log), client_of(ward.researcher), client_of(ward.admin)
    address = ward.url("log:activities", log.pk)
    for page in (address, log.get_absolute_url(), run.get_absolute_url(), ward.url("cohort:new", log.pk)):
        assert "Radiotherapy" not in researcher.get(page).text
    shown = form_with(admin.get(address), "Save").send(admin, {"column": "department"})
    assert "Radiotherapy" in shown.text
    assert "Radiotherapy" not in researcher.get(address).text
    form_with(shown, "Save").send(admin)
    run_jobs()
    assert {row.step.name for row in researcher.get(address).context["form"].rows} == set(DEPARTMENTS)


def test_an_admin_corrects_a_draft_and_saves_it_as_the_next_version(ward):
    log, admin = ward.add_log(log_of(EMERGENCY)), client_of(ward.admin)
    before = ward.study("pathway", log)
    page = form_with(admin.get(ward.url("log:activities", log.pk)), "Propose from the data").send(admin)
    assert "nearly always recorded together" in page.text
    changes = {
        "chosen": [f"{place_of(page, 'Arrival')}-0"],
        "containing": "TRIA",
        "target": "Front door",
        f"name-{place_of(page, BUNDLE)}": "Bloods",
        f"repeats-{place_of(page, 'Ward')}": "run",
        "key": [place_of(page, BUNDLE)],
        "low-0": "9",
        "high-0": "3",
        "high-1": "2.5",
    }
    page = form_with(page, "Save").send(admin, changes)
    assert "The lower limit is above the upper one" in page.text
    table = SimpleUploadedFile("groups.csv", b"activity,group\nDischarge,Left\nDeath,Left\n")
    page = form_with(page, "Read it").send(admin, {"file": table})
    stale = form_with(page, "Save")
    assert log.versions.count() == 1
    form_with(page, "Save").send(admin)
    run_jobs()
    log.refresh_from_db()
    settings = settings_of(log.version)
    assert {it.name: (set(it.activities), it.repeats) for it in settings.groups} == {
        "Bloods": (set(PANEL), "instant"),
        "Ward": ({"Ward"}, "run"),
        "Front door": ({"Arrival", "Triage"}, "kept"),
        "Left": ({"Discharge", "Death"}, "kept"),
    }
    assert (settings.key_steps, set(settings.stay_ends)) == (("Bloods",), {"Death", "Discharge"})
    assert [it.high for it in settings.ranges.values()] == [2.5]
    assert (
        ActivitySettings.from_json(admin.get(ward.url("log:export_activities", log.pk)).content) == settings
    )
    assert "have changed since" in stale.send(admin, {"maps_show_firsts": "on"}).text

    before = studies.runs_of(ward.researcher).get(pk=before.pk)
    assert (before.level, before.is_on_current_data, before.version.number) == ("", False, 1)
    assert studies.run_on_current_data(actor=ward.researcher, run=before).level == "grouped"


def test_later_versions_inherit_the_settings(ward):
    log = proposed(ward, log_of(BILLED, "resource", dates=True))
    later = [Row(f"N{it}", "drip", ORIGIN, "", "Day unit") for it in range(5)]
    later += [Row("N0", "new scan", ORIGIN, "", "Imaging"), Row("N0", "call", ORIGIN, "", "Mrs X at home")]
    store_log(log, log_of(BILLED + later, "resource", dates=True), {})
    assert {name for name, _, _ in log.version.summary["steps"]} == {*DEPARTMENTS, "Day unit", "Other"}
    save(ward, log, settings_of(log.version).changed(stay_ends=["drip"]))
    versions.merge_names(log, {"drip": "Drip"})
    assert settings_of(log.version).stay_ends == ("Drip",)
    save(ward, log, ActivitySettings())
    assert "steps" not in log.version.summary
    assert ward.start("pathway", log).level == ""


def test_a_cohort_of_a_group_is_refused_while_that_group_is_gone(ward):
    log = proposed(ward, log_of(BILLED, "resource", dates=True))
    first, definition = log.version, Definition(lacks=["Theatre"])
    cohort = saved.save_cohort(
        actor=ward.admin, cohort=Cohort(dataset=log), name="None", definition=definition
    )
    api, body = Api(ward.researcher), {"dataset": log.pk, "kind": "pathway", "cohort": cohort.pk}
    save(ward, log, settings_of(first).with_groups_renamed({"Theatre": "Surgery"}))
    assert "“Theatre”, which the log no longer has" in api.send("post", "studies", body=body).text

    restoring.restore_version(actor=ward.admin, version=first)
    started = api("post", "studies", body=body)
    run_jobs()
    operated = {row.case for row in BILLED if row.column == "Theatre"}
    assert (
        set(identifiers(Run.objects.get(pk=started["id"]).version)) == {it.case for it in BILLED} - operated
    )


def test_a_new_monitor_closes_where_a_stay_ends(ward):
    log = ward.add_log(log_of(EMERGENCY))
    before = choices.likely_closing(log)
    save(
        ward, log, ActivitySettings(groups=[Group(name="Bed", activities=("ICU", "Ward"))], stay_ends=["Bed"])
    )
    assert set(choices.likely_closing(log)) - set(before) == {"ICU", "Ward"}


def test_the_api_proposes_and_saves_only_when_asked(ward):
    log, api = ward.add_log(log_of(EMERGENCY)), Api(ward.admin)
    assert api("get", "activity_settings", log.pk) == {"settings": {}}
    api("post", "activity_settings", log.pk, body=(proposal := api("get", "activity_proposal", log.pk)))
    run_jobs()
    assert api("get", "activity_settings", log.pk) == proposal != {"settings": {}}
    refused = api.send("post", "activity_settings", log.pk, body={"settings": {"column": "unit"}})
    assert "no column “unit”" in refused.json()["error"]["message"]


def test_erasure_keeps_the_others_stays_and_steps_and_forgets_the_patients_own_names(ward):
    rows = [*EMERGENCY, Row("E4", "THEIR OWN TEST", min(it.start for it in EMERGENCY if it.case == "E4"))]
    log = proposed(ward, log_of(rows))
    own = Group(name="Rare", activities=("THEIR OWN TEST", "Triage"))
    save(ward, log, settings_of(log.version).changed(groups=[*settings_of(log.version).groups, own]))
    run = ward.study("pathway", log)
    log.hospital.uploads.all().delete()
    ward.erase("E4")
    run_jobs()
    assert not tables_with("THEIR OWN TEST")
    run = studies.runs_of(ward.researcher).get(pk=run.pk)
    true = stays_until([it for it in rows if it.case != "E4"], {"Discharge", "Death"})
    for version in (run.version, run.version.parent):
        assert dict(zip(identifiers(version), load_log(version).stay, strict=True)) == true
    assert run.job.is_done
    assert (BUNDLE, 79, 79 * len(PANEL)) in map(tuple, run.version.parent.summary["steps"])


def test_a_log_uploaded_on_the_page_gets_the_proposals_before_its_first_studies(ward):
    ward.admin = ward.add_member("admin", "researcher")
    ward.confirm(ward.upload(log_table(log_of(EMERGENCY)).write_csv()), then_study="on")
    assert set(settings_of(ward.hospital.datasets.get().version).stay_ends) == {"Death", "Discharge"}
    assert dict(Run.objects.values_list("study__kind", "level")) == {
        "pathway": "grouped",
        "anomaly": "recorded",
        "log_patterns": "recorded",
    }
    assert choices.detectors_for(ward.hospital.datasets.get()).exists()


def test_a_group_that_is_named_like_a_recorded_activity_has_one_count_everywhere(ward):
    drugs = ["Heparin"] * 3 + ["Heparin sodium"] * 4 + ["Aspirin"] * 2
    cases = {f"p{n}": [Event("In", ORIGIN), Event(drug, ORIGIN + DAY)] for n, drug in enumerate(drugs)}
    dataset = ward.hospital.datasets.create(kind="log", name="Drugs")
    store_log(dataset, EventLog.of(cases), {})
    for members in (("Heparin", "Heparin sodium"), ("Heparin sodium",)):
        groups = (Group(name="Heparin", activities=members), Group(name="Aspirin", activities=("Aspirin",)))
        save(ward, dataset, ActivitySettings(groups=groups, key_steps=("Heparin",)))
        version = dataset.version
        shown = {name: count for name, count, _ in version.summary["steps"]}
        assert shown == {"In": 9, "Heparin (grouped)": 7, "Aspirin": 2}
        for name, count in (shown | {"Heparin": 3}).items():
            assert criteria.evaluate(version, [HasEvent(activities=(name,))]).sum() == count
        assert version.summary["singled_out"] == {"Heparin (grouped)": 7}
        assert "is now “Heparin (grouped)”" in version.source["notes"][-1]
