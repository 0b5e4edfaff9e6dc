"""Researchers see an attribute or free text, and the runs that rest on it, only while it is shared."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pytest
from django.apps import apps

from careweb.audit.models import Entry
from mining.cases.services import saved
from mining.datasets.services import datasets
from mining.datasets.services.logs import storage
from mining.engines.criteria.cohorts import Condition, Definition
from mining.engines.logs.event_log import Event, EventLog, TextColumn
from mining.engines.logs.free_text import HIDDEN
from mining.engines.progress import silent
from mining.models.datasets import Cohort, Version, Vocabulary
from mining.models.studies import Run
from mining.pathways.results.runs import map_results
from mining.pathways.services import discovery, library
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.site.api.client import Api
from tests.site.every_route import answers
from tests.site.ward import as_shown, client_of, run_jobs

VALUE, NOTE, NURSE = "SECRET-UNIT", "SECRET-NOTE", "SECRET-NURSE"
HOUR = 3_600_000_000


def plain_log(note="sinus", nurse="Ward"):
    """The first of its 40 cases has the note and the nurse, and is in the marked unit."""
    cases = {
        f"P{case}": [
            Event("Admit", case * HOUR, None, "", "Ward" if case else nurse),
            Event("CRP", (case + 1) * HOUR, None, f"<{case} mg/L"),
            Event("ECG", (case + 2) * HOUR, None, "sinus" if case else note),
            Event("Scan" if case % 4 == 0 else "Leave", (case + 3) * HOUR),
        ]
        for case in range(40)
    }
    units = TextColumn.of(["Other" if case % 2 else VALUE for case in range(40)])
    return replace(EventLog.of(cases), case_attributes={"unit": units})


def share(ward, log, **what):
    datasets.change_dataset(actor=ward.admin, dataset=log, **what)


def finished(ward, log, kind, name="Study", cohort=None, **parameters):
    started = studies.start_study(
        actor=ward.researcher,
        dataset=log,
        kind=kind,
        name=name,
        parameters=STUDY_KINDS[kind].parameters_for(log, parameters),
        cohort=cohort and saved.frozen(cohort),
    )
    run_jobs()
    run = studies.runs_of(ward.admin).get(pk=started.pk)
    assert run.job.is_done, run.job.error
    return run


def in_the_unit(ward, log):
    definition = Definition(conditions=[Condition(name="unit", values=[VALUE])])
    return saved.save_cohort(
        actor=ward.researcher, cohort=Cohort(dataset=log), name="Unit", definition=definition
    )


def where(marker, found):
    return {address for address, _, _, text in found if marker in text}


def check_hidden(found, hidden):
    """No route about a hidden run answers, and each that would says why."""
    statuses = {
        (status, "which researchers may not see" in text) for _, run, status, text in found if run in hidden
    }
    assert (409, True) in statuses
    assert statuses <= {(409, True), (403, False), (404, False), (405, False)}


def test_unsharing_an_attribute_reaches_finished_runs(ward):
    log = ward.add_log(plain_log(), shared=["unit"])
    cohort, case, named = in_the_unit(ward, log), log.cases.get(identifier="P0"), f"What sets {VALUE} apart"
    on_cohort = finished(ward, log, "anomaly", named, cohort)
    emerging = {"task": "emerging", "min_support": 2}
    resting = [
        on_cohort,
        finished(ward, log, "log_patterns", named, **emerging, group_attribute="unit", group_value=VALUE),
        finished(ward, log, "log_patterns", named, **emerging, group_cohort=cohort.pk),
        finished(ward, log, "log_patterns", named, **emerging, flagged_run=on_cohort.pk, flagged_count=3),
        finished(ward, log, "pathway", named, cohort),
    ]
    # A later run of such a study rests on nothing, but has its name.
    api = Api(ward.researcher)
    free = Run.objects.get(pk=api("post", "runs", resting[-1].study_id, body={"cohort": None})["id"])
    run_jobs()
    assert [run.attributes for run in [*resting, free]] == [["unit"]] * 5 + [[]]
    share(ward, log, shared_attributes=[])

    found = list(answers(ward.researcher, [*resting, free], case, [cohort]))
    assert not where(VALUE, found)
    check_hidden(found, resting)
    assert sum(status == 200 for _, run, status, _ in found if run == free) > 8
    listed = api("get", "studies")["results"]
    assert [study["is_hidden"] for study in listed] == [False, True, True, True, True]
    assert VALUE not in studies.runs_of(ward.researcher).get().study.name
    assert [run["id"] for run in api("get", "runs", free.study_id)["results"]] == [free.pk]
    summary = ward.url("case:page", log.pk, case.pseudonym)
    for member, kinds in [(ward.researcher, 1), (ward.physician, 3)]:
        assert len(client_of(member).get(summary).context["findings"]) == kinds
    for by, status in [
        (f"flagged:{on_cohort.pk}", 400),
        (f"cohort:{cohort.pk}", 409),
        ("attribute:unit", 400),
    ]:
        assert api.send("post", "map_groups", free.pk, body={"by": by}).status_code == status

    for run in resting:
        assert api.send("post", "runs", run.study_id, body={}).status_code == 409 or run.study == free.study
        again = {"dataset": log.pk, "kind": run.study.kind, "parameters": run.parameters}
        refused = api.send("post", "studies", body=again | {"cohort": run.cohort and cohort.pk})
        assert (refused.status_code, VALUE in refused.text) == (409, False)
        for member in (ward.physician, ward.admin):
            assert named in client_of(member).get(run.get_absolute_url(), follow=True).text
    share(ward, log, shared_attributes=["unit"])
    for run in resting:
        assert named in client_of(ward.researcher).get(run.get_absolute_url(), follow=True).text


def test_a_hidden_study_can_be_deleted(ward):
    log = ward.add_log(plain_log(), shared=["unit"])
    run = finished(ward, log, "pathway", VALUE, in_the_unit(ward, log))
    share(ward, log, shared_attributes=[])
    page = client_of(ward.researcher).post(ward.url("delete_study", run.pk), follow=True)
    assert "Deleted" in page.text and VALUE not in page.text
    assert (Run.objects.count(), Entry.objects.filter(what=f"Deleted the study {VALUE}").count()) == (0, 1)


def every_kind_of_run(ward, log):
    pathway = finished(ward, log, "pathway")
    name = f"Usual care {pathway.pk}"
    usual = finished(ward, ward.add_log(plain_log()), "pathway")
    library.create(actor=ward.physician, name=name, pathway=map_results(usual).map().pathway)
    conformance = finished(ward, log, "conformance", pathway=name, version=1)
    return [finished(ward, log, "anomaly"), finished(ward, log, "log_patterns"), pathway, conformance]


def test_free_text_is_hidden_by_default(ward):
    log = ward.add_log(plain_log(NOTE, NURSE))
    runs, case = every_kind_of_run(ward, log), log.cases.get(identifier="P0")
    found = list(answers(ward.researcher, runs, case))
    assert not where(NOTE, found) | where(NURSE, found)
    assert not where("which researchers may not see", found)
    summary, export = ward.url("case:page", log.pk, case.pseudonym), ward.url("case:export", log.pk, "csv")
    for kept in (HIDDEN, "0 mg/L"):
        assert {summary, export, f"/api/logs/{log.pk}/cases/{case.pseudonym}/"} <= where(kept, found)
    assert export in where("sinus", found)
    for address in (summary, export, ward.url("map:case", runs[2].pk, case.pseudonym)):
        text = client_of(ward.physician).get(address).getvalue().decode()
        assert NOTE in text and NURSE in text


def test_a_patients_number_is_hidden_however_many_stays_have_it_as_a_result(ward):
    levels = {f"V{at}": (9_000 + at, round(30 * 1.2**at)) for at in range(45)}
    levels |= {f"W{at}": (48_113, 48_113) for at in range(5)}
    rows = (f"{stay},{patient},Ferritin,2024-01-01 08:00,{it}\n" for stay, (patient, it) in levels.items())
    log = ward.import_tables({"log.csv": f"case,patient id,activity,time,result\n{''.join(rows)}"})
    export = client_of(ward.researcher).get(ward.url("case:export", log.pk, "csv")).getvalue().decode()
    assert "48113" not in export and export.count(HIDDEN) == 5 and str(levels["V44"][1]) in export


def test_runs_that_got_free_text_are_hidden_once_it_is_unshared(ward):
    log = ward.add_log(plain_log(NOTE, NURSE))
    settings, admin = ward.url("dataset_settings", log.pk), client_of(ward.admin)
    admin.post(settings, as_shown(admin.get(settings).context["form"]) | {"shared_free_text": "result"})
    log.refresh_from_db()
    runs, case = every_kind_of_run(ward, log), log.cases.get(identifier="P0")
    found = list(answers(ward.researcher, runs, case))
    assert {run for _, run, _, text in found if NOTE in text} >= {None, runs[0], runs[2]}
    assert not where(NURSE, found)

    assert (
        Api(ward.admin)("patch", "dataset", log.pk, body={"shared_free_text": []})["shared_free_text"] == []
    )
    found = list(answers(ward.researcher, runs, case))
    assert not where(NOTE, found)
    check_hidden([answer for answer in found if not answer[0].endswith("/again/")], runs)
    saving = client_of(ward.physician).post(ward.url("map:save", runs[2].pk), {"name": "New"})
    saved = ward.hospital.pathways.get(name="New")
    assert saving.status_code == 302 and NOTE not in str(library.published(saved))
    again = Api(ward.researcher)("post", "runs", runs[0].study_id, body={})
    assert Run.objects.get(pk=again["id"]).free_text == []


@pytest.mark.parametrize("then", [[], ["result"]])
def test_a_run_computed_again_gets_the_text_that_it_began_with(ward, then):
    log = ward.add_log(plain_log(NOTE))
    share(ward, log, shared_free_text=then)
    run = finished(ward, log, "pathway")
    share(ward, log, shared_free_text=[] if then else ["result"])
    with patch.object(discovery, "Miner", wraps=discovery.Miner) as miner:
        STUDY_KINDS["pathway"].compute(run, studies.parameters_of(run), silent)
    assert (NOTE in miner.call_args.args[0].result.names) == bool(then)
    assert NOTE not in storage.load_log(log.versions.get()).result.names
    assert NOTE in storage.load_traces(run.version.vocabulary, run.version.traces.all()).result.names


def test_a_code_stays_a_code_in_a_small_cohort(ward):
    whole = plain_log(NOTE)
    log = ward.add_log(
        replace(whole, case_attributes={"few": TextColumn.of(["y"] * 3 + [""] * 37)}), shared=["few"]
    )
    cohort = Cohort.objects.create(dataset=log, name="Few", definition={"conditions": [{"name": "few"}]})
    part = storage.load_log(finished(ward, log, "pathway", cohort=cohort).version)
    assert sorted(part.result[event] for event in np.flatnonzero(part.activity.codes == 2)) == [
        HIDDEN,
        "sinus",
        "sinus",
    ]


def test_attributes_stay_shared_through_a_version_that_lacks_them(ward):
    log = ward.add_log(plain_log(), shared=["unit"])
    first = log.version
    storage.store_log(log, replace(plain_log(), case_attributes={"age": TextColumn.of(["7"] * 40)}), {})
    settings, admin = ward.url("dataset_settings", log.pk), client_of(ward.admin)
    page = admin.get(settings)
    assert "unit (not in the current version)" in page.text
    assert admin.post(settings, as_shown(page.context["form"]) | {"name": "Renamed"}).status_code == 302
    admin.post(ward.url("restore_version", first.pk))
    log.refresh_from_db()
    assert (log.name, log.current, log.shared_attributes) == ("Renamed", first, ["unit"])


def test_the_migration_finds_what_earlier_runs_rest_on(ward):
    log = ward.add_log(plain_log(NOTE, NURSE), shared=["unit"])
    share(ward, log, shared_free_text=["result", "resource"])
    cohort, emerging = in_the_unit(ward, log), {"task": "emerging", "min_support": 2}
    flags = finished(ward, log, "anomaly", cohort=cohort)
    finished(ward, log, "log_patterns", **emerging, flagged_run=flags.pk, flagged_count=3)
    finished(ward, log, "log_patterns", **emerging, group_cohort=cohort.pk)
    finished(ward, log, "log_patterns", **emerging, group_attribute="unit", group_value=VALUE)
    finished(ward, ward.add_log(plain_log()), "log_patterns")
    Run.objects.update(attributes=[], free_text=[])
    Vocabulary.objects.update(free_text={})
    (path,) = Path(apps.get_app_config("mining").path).glob("migrations/*_what_runs_rest_on.py")
    migration = import_module(f"mining.migrations.{path.stem}")
    # Each version then had its own traces. Those of a first version still have its vocabulary's codes.
    traces = Mock(**{"objects.filter": lambda version: Version.objects.get(pk=version).traces})
    migration.mark_free_text(
        Mock(get_model=lambda _, name: {"Trace": traces, "Vocabulary": Vocabulary}[name]), None
    )
    migration.mark_runs(apps, None)
    both, results = (["unit"], ["resource", "result"]), (["unit"], ["result"])
    assert list(Run.objects.order_by("pk").values_list("attributes", "free_text")) == [
        both,
        both,
        results,
        results,
        ([], []),
    ]
    codes = {"result": ["sinus"], "resource": ["Ward"]}
    assert list(Vocabulary.objects.order_by("pk").values_list("free_text", flat=True)) == [codes, codes, {}]
