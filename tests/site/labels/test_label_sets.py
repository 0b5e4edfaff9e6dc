"""Which labels measure a run, and what is said of them."""

import numpy as np
import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from mining.anomaly.services import picks, thresholds
from mining.datasets.services import datasets
from mining.engines.criteria.cohorts import Condition, Definition
from mining.engines.stats.accuracy import CELLS
from mining.labels.services import evaluation
from mining.models.bulk import load_arrays
from tests.site.api.client import Api
from tests.site.cohorts import on_cohort, save
from tests.site.labelling import accuracy_page, annotate, answer, draw, flagging, ranks_of, report_sections
from tests.site.ward import IDENTIFIER, MARKUP, client_of

FLAGGED, ANOMALOUS = 20, {*range(1, 13), *range(30, 36)}


@pytest.fixture
def run(ward):
    return flagging(ward, FLAGGED)


def defaults(ward, run):
    """The set that Accuracy, Sweeps and the API use, which must agree, and the report's heading."""
    sweeps = client_of(ward.researcher).get(ward.url("labels:sweeps", run.pk))
    key = accuracy_page(ward, run).context["label_set"].key
    assert key == sweeps.context["label_set"].key == Api(ward.researcher)("get", "accuracy", run.pk)["labels"]
    return key, *(title for title in report_sections(ward, run) if title.startswith("Accuracy"))


def counted(ward, run, key):
    page = accuracy_page(ward, run, labels=key).context["labelled"]
    assert Api(ward.researcher)("get", "accuracy", run.pk, labels=key)["counts"] == page.counts
    return len(page.case)


def test_the_default_set_is_the_one_that_best_supports_the_figures(ward, run):
    annotations = ("annotations", "Accuracy (Annotations)")
    annotate(ward, run, ANOMALOUS, among=range(1, 41))
    answer(draw(ward, run, ward.physician), ward.physician, lambda case: None)
    assert [it.key for it in accuracy_page(ward, run).context["label_sets"]] == ["annotations"]
    answer(draw(ward, run, ward.physician), ward.physician, lambda case: True)
    assert defaults(ward, run) == annotations

    fair = draw(ward, run, ward.physician, flagged=10, unflagged=10, name="Fair")
    answer(fair, ward.physician, lambda case: True, finish=False)
    assert defaults(ward, run) == annotations
    answer(fair, ward.physician, None, cases=0)
    assert defaults(ward, run) == (f"round-{fair.pk}", "Accuracy (Blind round: Fair)")

    annotate(ward, run, ANOMALOUS)
    assert defaults(ward, run) == annotations


def test_figures_are_provisional_until_every_rater_has_finished(ward, run):
    round = draw(ward, run, ward.physician)

    def said():
        pages = [ward.url(route, run.pk) for route in ("labels:accuracy", "labels:sweeps")]
        texts = [client_of(ward.admin).get(page).text for page in (*pages, round.get_absolute_url())]
        return {
            Api(ward.admin)("get", "accuracy", run.pk)["provisional"],
            *("provisional" in it for it in texts),
        }

    answer(round, ward.physician, lambda case: True, cases=6, finish=False)
    assert said() == {True}
    assert not any(title.startswith("Accuracy") for title in report_sections(ward, run))
    answer(round, ward.physician, lambda case: True)
    assert said() == {False}


def test_tied_cases_are_counted_wherever_they_are_left_out(ward, run):
    annotate(ward, run, ANOMALOUS)
    annotate(ward, run, set(), among={1, 2, 3, 50}, author=ward.physician)
    assert "57 labelled cases, without 3 tied" in accuracy_page(ward, run).text
    assert Api(ward.researcher)("get", "accuracy", run.pk)["tied"] == 3
    assert ("Tied, and left out", "3") in report_sections(ward, run, small=1)["Accuracy (Annotations)"].facts
    assert ("Tied, and left out", "hidden") in report_sections(ward, run, small=3)[
        "Accuracy (Annotations)"
    ].facts


def test_only_the_set_that_picked_a_threshold_is_halved_and_only_while_it_stands(ward, run):
    annotate(ward, run, ANOMALOUS)
    answer(round := draw(ward, run, ward.physician), ward.physician, lambda case: True)
    key, held_out = f"round-{round.pk}", sum(it.case_id % 2 for it in round.sample.all())

    def sizes():
        return counted(ward, run, "annotations"), counted(ward, run, key)

    address = ward.url("labels:apply_threshold", run.pk) + "?labels=annotations"
    client_of(ward.researcher).post(address, {"count": 12})
    assert sizes() == (30, 9)
    for count, expected in ((13, (60, 9)), (11, (60, 9)), (12, (30, 9))):
        client_of(ward.researcher).post(ward.url("anomaly:threshold", run.pk), {"count": count})
        assert sizes() == expected
    body = {"flagged": 15, "picked_by_labels": True, "labels": key}
    Api(ward.researcher)("put", "threshold", run.pk, body=body)
    assert sizes() == (60, held_out)


def test_a_pick_stands_when_its_last_flagged_case_goes(ward, run):
    picks.apply_threshold(actor=ward.researcher, run=run, count=12, label_set="annotations")
    run.scores.get(rank=12).delete()
    for score in run.scores.filter(rank__gt=12).order_by("rank"):
        run.scores.filter(pk=score.pk).update(rank=score.rank - 1)
    assert not picks.picked_by(run)
    run.threshold.flagged = 11
    assert picks.picked_by(run) == {"annotations"}


def test_a_pick_stored_without_its_set_holds_out_each_that_could_have_made_it(ward):
    run = flagging(ward, 10, rank_by="score")  # As every run was then.
    annotate(ward, run, ANOMALOUS)
    answer(round := draw(ward, run, ward.physician), ward.physician, lambda case: True)
    loader = MigrationExecutor(connection).loader
    node = next(it for it in loader.graph.nodes if it[1].endswith("threshold_picks_by_label_set"))
    before, migration = loader.project_state(node, at_end=False), loader.get_migration(*node)
    connection.check_constraints()
    with connection.schema_editor() as editor:
        migration.unapply(before.clone(), editor)
    before.apps.get_model("mining", "ThresholdPick").objects.create(run_id=run.pk)
    connection.check_constraints()
    with connection.schema_editor() as editor:
        migration.apply(before, editor)
    assert picks.picked_by(run) == {"annotations", f"round-{round.pk}"}
    thresholds.flag_count(actor=ward.researcher, run=run, count=FLAGGED + 1)
    assert not picks.picked_by(run)


def test_the_sweeps_compare_methods_at_equal_numbers_flagged(ward, run):
    annotate(ward, run, ANOMALOUS)
    page = client_of(ward.researcher).get(ward.url("labels:sweeps", run.pk))
    equal, by_theta = page.context["agreement"]
    assert f"each method flags {FLAGGED} cases" in equal.title
    assert "different numbers" in by_theta.caption
    truth = [
        rank in ANOMALOUS
        for rank in run.scores.order_by("trace__case__pseudonym").values_list("rank", flat=True)
    ]
    sweep, scores = load_arrays(run, "normality")["sweep"], load_arrays(run, "scores")["context"]
    for name, rows in (
        ("Steps and timing", sweep[0]),
        ("Edit distance", sweep[1]),
        ("Surprises in context", [-scores]),
    ):
        for shown, normality in zip(equal.table[name], rows, strict=False):
            right = 0
            for value, anomalous in zip(normality, truth, strict=True):
                flag = np.clip((FLAGGED - sum(normality < value)) / sum(normality == value), 0, 1)
                right += flag if anomalous else 1 - flag
            assert shown == pytest.approx(right / 60, abs=1e-4)
    paper, edit = (sum(it[3] < run.threshold.theta) for it in sweep)
    assert paper != edit
    assert f"“Steps and timing” flags {paper} and “Edit distance” flags {edit}." in page.text


def test_labels_for_another_log_are_refused_at_the_preview(ward, run):
    upload = ward.upload("case,anomalous\nstranger,1\nvisitor,0\n", "labels", into=ward.log)
    assert "may be for another log" in client_of(ward.admin).get(upload.get_absolute_url()).text
    assert "may be for another log" in ward.confirm(upload, skip_bad_rows="on").text
    upload = ward.upload(f"case,anomalous\n{IDENTIFIER}-1,1\nstranger,0\n", "labels", into=ward.log)
    assert "the log has no case “stranger”" in client_of(ward.admin).get(upload.get_absolute_url()).text


def test_importing_labels_is_audited_with_every_patient(ward, run):
    cases = list(ward.log.cases.filter(pk__in=ranks_of(run))[:40])
    rows = "".join(f"{case.identifier},1\n" for case in cases)
    ward.confirm(ward.upload(f"case,anomalous\n{rows}", "labels", into=ward.log, member=ward.physician))
    entry = ward.hospital.audit_entries.get(what__startswith="Imported labels")
    assert (entry.actor, entry.patients) == (ward.physician.user.email, sorted(it.pseudonym for it in cases))


def test_a_round_drawn_on_an_attribute_is_hidden_from_researchers_while_that_is_not_shared(ward):
    cohort = save(
        ward, ward.log, "One", Definition(conditions=(Condition(name="group", values=(f"{MARKUP} 1",)),))
    )
    visible, drawn_from = flagging(ward, 10), on_cohort(ward, cohort, "anomaly")
    round = draw(ward, drawn_from, ward.physician)
    answer(round, ward.physician, lambda case: case % 2 == 0)
    key, drawn = f"round-{round.pk}", round.sample.count()

    def shown(member):
        """How many patients the cells list, and what the API answers."""
        pages = [
            client_of(member).get(ward.url("labels:cell", visible.pk, it), {"labels": key}) for it in CELLS
        ]
        status = Api(member).send("get", "accuracy", visible.pk, labels=key).status_code
        return sum(page.text.count('<a class="case"') for page in pages), status

    assert shown(ward.researcher) == (drawn, 200)
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, shared_attributes=[])
    assert shown(ward.researcher) == (0, 409)
    assert not evaluation.finished_label_sets(ward.log)
    assert shown(ward.physician) == (drawn, 200)
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, shared_attributes=["group"])
    assert shown(ward.researcher) == (drawn, 200)
