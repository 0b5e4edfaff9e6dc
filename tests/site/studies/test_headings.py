"""Every heading, name and report describes the run and the threshold that produced its figures."""

import io
import json
import re
import zipfile
from dataclasses import dataclass, field
from html import unescape
from importlib import import_module

import pytest
from django.apps import apps
from django.utils.text import slugify

from mining.anomaly.services import picks, thresholds
from mining.cases.services import saved
from mining.datasets.services.claims import add_files
from mining.datasets.services.logs.storage import store_log
from mining.engines.criteria.cohorts import Definition
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.models.anomaly import Threshold
from mining.models.datasets import Cohort
from mining.models.studies import Run, Study
from mining.pathways.services import library
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS, StudyKind
from tests.site.api.client import Api
from tests.site.claims import add_claims, marked_claims
from tests.site.every_route import answers
from tests.site.html_forms import form_with
from tests.site.ward import MARKUP, client_of, run_jobs

EARLIER = "These results are from an earlier version of the data"


@dataclass
class Change:
    """A study's first and second settings, with the start of the name and the facts that each should give."""

    parameters: tuple[dict, dict]
    subjects: tuple[str, str]
    facts: tuple[dict, dict]
    moved: dict = field(default_factory=dict)  # Sent to the first run's threshold.


CHANGES = {
    "anomaly": Change(
        ({"method": "paper", "theta": 0.3}, {"k": 4}),
        ("Anomaly study", "Anomaly study"),
        ({"Threshold θ": "0.55", "Neighbours k": "6"}, {"Threshold θ": "0.55", "Neighbours k": "4"}),
        moved={"theta": 0.55},
    ),
    "pathway": Change(({}, {}), ("Pathway study", "Pathway study"), ({}, {})),
    "conformance": Change(
        ({"pathway": "Old way", "version": 1}, {"pathway": "New way"}),
        ("Conformance to Old way", "Conformance to New way"),
        ({"Pathway": "Old way"}, {"Pathway": "New way"}),
    ),
    "log_patterns": Change(
        ({"max_length": 2, "min_support": 9}, {"task": "rare", "min_support": 7}),
        ("Frequent patterns", "Rare patterns"),
        ({"Threshold": "9"}, {"Threshold": "7"}),
    ),
    "patterns": Change(
        ({"outcome": ["G40"], "min_support": 5, "placebo": False}, {"outcome": ["G41"]}),
        ("Drugs before Epilepsy", "Drugs before Status epilepticus"),
        ({"Outcome": f"Epilepsy {MARKUP} (G40)"}, {"Outcome": f"Status epilepticus {MARKUP} (G41)"}),
    ),
}


def add_cohort(member, dataset, name="Chosen", **definition):
    cohort, chosen = Cohort(dataset=dataset), Definition.checked(definition)
    return saved.save_cohort(actor=member, cohort=cohort, name=name, definition=chosen)


def finished(key):
    run_jobs()
    run = Run.objects.get(pk=key)
    assert run.job.is_done, run.job.error
    return run


def send(ward, address, button, **changes):
    client = client_of(ward.researcher)
    response = form_with(client.get(address), button).send(client, changes)
    assert response.status_code == 302, response.context["form"].errors
    return finished(Run.objects.latest("pk").pk)


def again(ward, run, **changes):
    return send(ward, ward.url(f"{run.study.kind}:again", run.pk), "Run study", **changes)


def about(ward, run):
    return dict(client_of(ward.researcher).get(ward.url("run_details", run.pk)).context["settings"])


@pytest.mark.parametrize("kind", STUDY_KINDS)
def test_every_heading_name_and_report_describes_its_own_run(ward, kind):
    assert kind in CHANGES, "Say in CHANGES how a study of this kind changes."
    change, api, client = CHANGES[kind], Api(ward.researcher), client_of(ward.researcher)
    is_log = STUDY_KINDS[kind].dataset_kind == "log"
    dataset = ward.add_log(heart_failure_log(40), "Ward") if is_log else add_claims(ward)
    dataset.name, dataset.shared_free_text = "Ward", ["result"]
    dataset.save()
    for name in ("Old way", "New way"):
        library.create(actor=ward.researcher, name=name, pathway=heart_failure_pathway())
    body = {"dataset": dataset.pk, "kind": kind, "parameters": change.parameters[0]}
    first = finished(api("post", "studies", body=body)["id"])
    if change.moved:
        client.post(ward.url("anomaly:threshold", first.pk), change.moved)
    case = dataset.cases.order_by("pk").first()
    beside_data = [
        dataset.get_absolute_url(),
        ward.url("studies"),
        ward.url("home"),
        first.get_absolute_url(),
    ]
    if is_log and type(STUDY_KINDS[kind]).finding is not StudyKind.finding:
        beside_data.append(ward.url("case:page", dataset.pk, case.pseudonym))
    assert not any(EARLIER in client.get(address).text for address in beside_data)

    if is_log:
        store_log(dataset, heart_failure_log(50), {})
    else:
        rows = dict(marked_claims().parts().values())["diagnoses"].head(5)
        add_files(dataset, {"more.csv": ("diagnoses", rows)}, {})
    for address in beside_data:
        assert form_with(client.get(address), "Run on the current data"), address
        page = client_of(ward.physician).get(address).text
        assert EARLIER in page and "Run on the current data" not in page, address

    cohort = add_cohort(
        ward.researcher, dataset, **({"most_days": 9999} if is_log else {"lacks": ["Diagnosis Z99"]})
    )
    body = {"parameters": change.parameters[1], "cohort": cohort.pk}
    second = finished(api("post", "runs", first.study_id, body=body)["id"])
    for run, subject, ending in zip(
        (first, second), change.subjects, (": Ward", ": Ward, Chosen"), strict=True
    ):
        assert run.name.startswith(subject) and run.name.endswith(ending)
    assert api("get", "study", first.study_id)["name"] == second.name

    for run, other, facts in ((first, second, change.facts[0]), (second, first, change.facts[1])):
        given = api("get", "run", run.pk)
        assert (given["name"], given["is_on_current_data"]) == (run.name, run == second)
        assert change.moved.items() <= given["parameters_in_force"].items()
        assert facts.items() <= about(ward, run).items()
        sections = client.get(ward.url("report", run.pk)).context["sections"]
        assert facts.items() <= dict(sections[0].facts).items()
        headed = downloads = 0
        for address, _, status, text in answers(ward.researcher, [run], case, only_of_runs=True):
            if status != 200:
                continue
            text = unescape(text)
            if file := re.search(r'filename="([^"]+)"', text):
                downloads += 1
                assert file[1].startswith(slugify(f"{run.name}, run {run.number}")), address
            if re.search('<nav[^>]* aria-label="Results"', text):
                headed += 1
                assert re.search(r"<h1>(.*?)\s*</h1>", text, re.DOTALL)[1] == run.name, address
                assert (EARLIER in text) == (run == first), address
            if not address.endswith("/about/"):  # It lists the study's other runs.
                assert not re.search(re.escape(other.name) + "(?!, Chosen)", text), address
        assert headed >= 3 and downloads >= (2 if STUDY_KINDS[kind].routes else 1)

    # The migration gives the same names to runs that were stored without any. It knows no later kind.
    if kind not in ("anomaly", "pathway", "conformance", "log_patterns", "patterns"):
        return
    stored = {"log_patterns": "Frequent patterns: Ward", "patterns": "Drugs before Epilepsy: Ward"}
    Study.objects.update(name=stored.get(kind, f"{STUDY_KINDS[kind].title}: Ward"))
    Run.objects.update(name="")
    migration().name_runs(apps, None)
    assert [run.name for run in Run.objects.order_by("pk")] == [first.name, second.name]
    assert Study.objects.values_list("name", "typed_name").get() == (second.name, "")


def migration():
    return import_module("mining.migrations.0013_run_names_and_moved_thresholds")


def test_a_typed_name_stays_until_it_is_emptied(ward):
    first = send(ward, ward.url("log_patterns:new", ward.add_log(heart_failure_log(20)).pk), "Run study")
    second = again(ward, first, task="closed")
    third = again(ward, second, study_name="Rare patterns: mine")
    fourth = again(ward, third, task="maximal")
    fifth = Api(ward.researcher)("post", "runs", first.study_id, body={"parameters": {"task": "frequent"}})
    assert [first.name, second.name] == ["Frequent patterns: Test log", "Closed patterns: Test log"]
    assert third.name == fourth.name == fifth["name"] == "Rare patterns: mine"
    migration().name_runs(apps, None)
    assert Study.objects.get().typed_name == "Rare patterns: mine"
    assert again(ward, fourth, study_name="").name == "Maximal patterns: Test log"


@pytest.mark.parametrize(
    ("moved", "shown", "flagged"),
    [
        ({"count": 9}, {"Number of cases to flag": "9"}, 9),
        ({"percent": 0}, {"Number of cases to flag": "0"}, 0),
        ({"percent": 14.3}, {"Share of cases to flag": "14.3%"}, 14),
    ],
)
def test_a_moved_threshold_is_kept_as_it_was_given(ward, moved, shown, flagged):
    dataset, client = ward.add_log(heart_failure_log(50)), client_of(ward.researcher)
    first = ward.study("anomaly", dataset, cases=3, compare="never")
    client.post(ward.url("anomaly:threshold", first.pk), moved)
    store_log(dataset, heart_failure_log(100), {})
    button = form_with(client.get(dataset.get_absolute_url()), "Run on the current data")
    assert button.send(client).url == button.send(client).url
    second = finished(Run.objects.latest("pk").pk)
    third = again(ward, first, seed=1)
    for run in (first, second, third):
        assert {name: value for name, value in about(ward, run).items() if "flag" in name} == shown
    assert (second.number, second.threshold.flagged, third.threshold.flagged) == (2, flagged, flagged)


def test_a_new_share_replaces_a_moved_threshold(ward):
    first = ward.study("anomaly", method="paper", compare="never")
    thresholds.move(actor=ward.researcher, run=first, theta=0.99)
    by_api = Api(ward.researcher)("post", "runs", first.study_id, body={"parameters": {"share": 0.1}})
    for run in (finished(by_api["id"]), again(ward, first, share=10)):
        assert run.threshold.flagged == 6


def test_labels_that_picked_a_threshold_stay_held_out_while_it_is_kept(ward):
    first = ward.study("anomaly", compare="never")
    picks.apply_threshold(actor=ward.researcher, run=first, count=8, label_set="annotations")
    second = again(ward, first, seed=3)
    api = Api(ward.researcher)
    api("post", "cancel", api("post", "runs", first.study_id, body={})["id"])
    fourth = finished(api("post", "runs", first.study_id, body={})["id"])
    assert picks.picked_by(second) == picks.picked_by(fourth) == {"annotations"}
    assert not picks.picked_by(again(ward, second, cases=20))


@pytest.mark.parametrize(("method", "key"), [("context", "cases"), ("edit", "theta")])
def test_the_migration_finds_the_thresholds_that_were_moved(ward, method, key):
    left, moved = (ward.study("anomaly", method=method, rank_by="score", compare="never") for _ in range(2))
    thresholds.flag_count(actor=ward.researcher, run=moved, count=25)
    Threshold.objects.update(setting={})
    migration().find_moved_thresholds(apps, None)
    assert dict(Threshold.objects.values_list("run", "setting")) == {
        left.pk: {},
        moved.pk: {key: moved.threshold.flagged if key == "cases" else moved.threshold.theta},
    }


def test_the_definition_and_the_bundle_hold_the_cohort(ward):
    cohort = add_cohort(ward.admin, ward.log, first_day="1980-02-17", most_days=9999)
    started = studies.start_study(
        actor=ward.researcher,
        dataset=ward.log,
        kind="log_patterns",
        parameters=STUDY_KINDS["log_patterns"].parameters_for(ward.log, {"max_length": 1}),
        cohort=saved.frozen(cohort),
    )
    run = finished(started.pk)
    for member, period in ((ward.admin, {"first_day": "1980-02-17"}), (ward.researcher, {})):
        client = client_of(member)
        given = client.get(ward.url("pattern:definition", run.pk)).json()["cohort"]
        bundle = zipfile.ZipFile(io.BytesIO(client.get(ward.url("pattern:bundle", run.pk)).content))
        assert json.loads(bundle.read("cohort.json")) == given
        assert (given["name"], given["definition"]) == ("Chosen", {"most_days": 9999, **period})
        assert given["steps"][-1]["cases_left"] == 60
        assert ("17" in str(given)) == bool(period)
