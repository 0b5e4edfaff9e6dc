"""Erasing one patient leaves everyone else's scores, thresholds, queue and alerts."""

import numpy as np
import pytest
from django.db import connection

from mining.anomaly.results import AnomalyResults
from mining.anomaly.services import normal_cases, thresholds
from mining.cases.services import attrition
from mining.datasets.services import datasets
from mining.datasets.services.logs.positions import position_of, traces_at
from mining.datasets.services.logs.storage import load_log
from mining.engines.anomaly.context import scoring
from mining.engines.anomaly.paper.matrix import matrix_blocks
from mining.engines.anomaly.parameters import SimilarityParameters
from mining.engines.criteria.cohorts import Condition, Definition
from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.models.anomaly import Reason
from mining.models.bulk import load_arrays
from mining.models.datasets import Cohort
from mining.models.monitors import Alert, Tuning
from mining.pathways.services import library
from mining.review.services import assigning
from mining.review.services.queue import Queue
from mining.studies.services import studies
from tests.site import cohorts
from tests.site.api.client import Api
from tests.site.claims import STUDY, add_claims
from tests.site.database import undone
from tests.site.full_hospital import PATIENT, fill
from tests.site.monitoring import SEVERE, heart_monitor, send
from tests.site.ward import IDENTIFIER, MARKUP, client_of, marked_log, run_jobs


def fresh(ward, run):
    return studies.runs_of(ward.researcher).get(pk=run.pk)


def ranking(run):
    """Each case in order, with its score, its flag and its reasons."""
    return [
        (
            it.trace.case.identifier,
            it.score,
            it.rank <= run.threshold.flagged,
            [r.text for r in it.reasons.all()],
        )
        for it in run.scores.order_by("rank")
    ]


def scores_by_method(run):
    names = list(run.version.traces.order_by("case__pseudonym").values_list("case__identifier", flat=True))
    return {
        (method, name): score
        for method, scores in load_arrays(run, "scores").items()
        for name, score in zip(names, scores.tolist(), strict=True)
    }


def on_cohort(ward, dataset, definition, kind="anomaly", **parameters):
    cohort = cohorts.save(ward, dataset, str(Cohort.objects.count()), definition)
    return cohorts.on_cohort(ward, cohort, kind, **parameters)


@pytest.mark.parametrize("method", ["context", "paper", "edit"])
def test_the_others_keep_their_scores_flags_reasons_and_order(ward, method):
    run = ward.study("anomaly", method=method)
    thresholds.flag_count(actor=ward.researcher, run=run, count=12)
    expected, by_method, theta = ranking(run), scores_by_method(run), run.threshold.theta
    for place in (2, 30, 0, -1):
        gone = expected.pop(place)[0]
        ward.erase(gone)
        connection.check_constraints()
        run = fresh(ward, run)
        by_method = {key: score for key, score in by_method.items() if key[1] != gone}
        assert (ranking(run), scores_by_method(run), run.threshold.theta) == (expected, by_method, theta)

    flagged = sum(row[2] for row in expected)
    in_order = run.scores.order_by("rank")
    assert [it.rank for it in in_order] == list(range(1, 57))
    assert [position_of(run.version, it.trace) for it in in_order] == load_arrays(run, "ranking")[
        "position"
    ].tolist()
    assert run.headline.startswith(f"{flagged} of 56") and sum(run.summary["distribution"]) == 56
    assert sum(row[3] for row in run.threshold.groups) == sum(row[2] and bool(row[3]) for row in expected)
    assert "4 patients erased since" in client_of(ward.physician).get(run.get_absolute_url()).text


def test_the_detector_becomes_the_one_that_a_log_without_the_patient_gives(ward):
    run = ward.study("anomaly", seed=3)
    ward.erase(PATIENT)
    expected = scoring.fit(load_log(fresh(ward, run).version), 3).model.as_arrays()
    np.testing.assert_equal(AnomalyResults(run).model().as_arrays(), expected)


def test_clusters_and_nearest_normal_cases_are_true_of_those_who_are_left(ward):
    run = ward.study("anomaly", method="paper", k=3, cases=10)

    def partition():
        return {
            frozenset(run.scores.filter(cluster=it.number).values_list("pk", flat=True))
            for it in run.clusters.all()
        }

    before = partition()
    nearest = traces_at(run.version, [normal_cases.most_like(run, run.scores.get(rank=1))]).get()
    for trace in {run.clusters.get(number=1).typical, nearest}:
        ward.erase(trace.case.identifier)
    run = fresh(ward, run)
    scores = list(run.scores.order_by("trace__case__pseudonym"))
    assert partition() == {members & {it.pk for it in scores} for members in before} - {frozenset()}

    similarity = np.vstack(list(matrix_blocks(load_log(run.version), SimilarityParameters())))
    for cluster in run.clusters.all():
        members = [place for place, it in enumerate(scores) if it.cluster == cluster.number]
        within = similarity[np.ix_(members, members)]
        assert (cluster.size, cluster.cohesion) == (len(members), pytest.approx(within.mean()))
        assert within[members.index(position_of(run.version, cluster.typical))].mean() == pytest.approx(
            within.mean(1).max()
        )
    normal = [place for place, it in enumerate(scores) if it.rank > run.threshold.flagged]
    for place in set(range(len(scores))) - set(normal):
        found = normal_cases.most_like(run, scores[place])
        assert similarity[place, found] == pytest.approx(similarity[place, normal].max())


def test_a_physician_keeps_their_place_and_the_verdict_that_they_were_typing(ward):
    run, client = ward.study("anomaly", cases=8), client_of(ward.physician)
    assigning.assign_next(actor=ward.admin, run=run, count=3, reviewer=ward.physician)
    waiting = [it.trace.case for it in Queue(run).in_state("waiting")]
    screen = ward.url("review:case", run.pk, waiting[1].pseudonym)
    reason = Reason.objects.filter(score__trace__case=waiting[3]).first()

    ward.erase(waiting[0].identifier)
    following = client.post(screen, {"kind": "unsure", "note": "Culture due"}).url
    assert following == ward.url("review:case", run.pk, waiting[2].pseudonym)
    assert waiting[1].verdicts.get().note == "Culture due"
    assert [it.trace.case for it in Queue(fresh(ward, run)).in_state("waiting")] == waiting[2:]
    assert client.post(ward.url("review:accept", run.pk, reason.pk)).status_code == 302


def test_every_page_that_opened_still_opens(ward, subtests):
    addresses = fill(ward)
    client = client_of(ward.add_member("admin", "researcher", "physician"))

    def opens(address):
        with undone():
            return client.get(address).status_code == 200

    case = ward.log.cases.get(identifier=PATIENT)
    theirs = (case.pseudonym, f"/notes/{case.pk}/", "/data/uploads/")
    pages = [it for it in addresses.values() if not any(part in it for part in theirs) and opens(it)]
    assert ward.erase(PATIENT).runs_emptied == 0
    for address in pages:
        with subtests.test(address):
            assert opens(address)


def test_pathways_and_patterns_become_what_a_new_run_gives(ward):
    flags = ward.study("anomaly", cases=10, compare="never")
    group = {"task": "emerging", "flagged_run": flags.pk, "min_support": 3, "max_length": 2}
    claims = add_claims(ward)
    asked = [
        ("pathway", ward.log, {}),
        ("log_patterns", ward.log, group | {"flagged_count": 10}),
        ("patterns", claims, STUDY),
    ]
    runs = [ward.study(kind, dataset, **parameters) for kind, dataset, parameters in asked]
    ward.erase(flags.scores.get(rank=4).trace.case.identifier)
    ward.erase(claims.cases.get(pseudonym=runs[2].mined_patients.first().pseudonym).identifier)
    asked[1][2]["flagged_count"] = 9
    for run, (kind, dataset, parameters) in zip(runs, asked, strict=True):
        dataset.refresh_from_db()
        updated, new = fresh(ward, run), ward.study(kind, dataset, **parameters)
        assert (updated.summary, updated.headline) == (new.summary, new.headline)
        assert updated.summary != run.summary and updated.number == 1


def test_conformance_is_computed_again_after_its_pathway_was_deleted(ward):
    dataset = ward.add_log(heart_failure_log(120))
    pathway = library.create(actor=ward.researcher, name="P", pathway=heart_failure_pathway())
    run = ward.study("conformance", dataset, pathway="P", version=1)
    fits = list(run.fits.order_by("rank").values_list("trace__case__identifier", "fitness", "deviations"))
    library.delete(actor=ward.researcher, saved=pathway)
    ward.erase(fits.pop(5)[0])
    assert (
        list(run.fits.order_by("rank").values_list("trace__case__identifier", "fitness", "deviations"))
        == fits
    )


def test_a_run_on_an_attribute_that_is_no_longer_shared_is_computed_again(ward):
    odd = Definition(conditions=[Condition(name="group", values=[f"{MARKUP} 1"])])
    runs = [
        on_cohort(ward, ward.log, odd, "pathway"),
        ward.study(
            "log_patterns", task="emerging", group_attribute="group", group_value=f"{MARKUP} 1", max_length=2
        ),
    ]
    datasets.change_dataset(actor=ward.admin, dataset=ward.log, shared_attributes=[])
    erasure = ward.erase(PATIENT)
    assert ([refit.run for refit in erasure.refits.order_by("pk")], erasure.runs_emptied) == (runs, 0)


def test_a_run_that_cannot_be_computed_again_says_why(ward):
    flags = ward.study("anomaly", cases=10, compare="never")
    run = ward.study("log_patterns", task="emerging", flagged_run=flags.pk, flagged_count=10, max_length=2)
    studies.delete_study(actor=ward.researcher, study=flags.study)
    erasure = ward.erase(PATIENT)
    assert erasure.runs_emptied == 1 and not run.mined_patients.exists()
    assert "Could not be computed again" in client_of(ward.admin).get(erasure.get_absolute_url()).text
    assert "is gone" in fresh(ward, run).job.error


def test_stored_rules_that_are_now_refused_do_not_hold_up_an_erasure(ward):
    run = ward.study("log_patterns", max_length=1, min_support=3)
    run.parameters["rules"] = "seq(P,T,A) :- activity(P,T,A), T < week."
    run.save(update_fields=["parameters"])
    erasure = ward.erase(PATIENT)
    assert erasure.job.is_done and erasure.runs_emptied == 1 and not run.mined_patients.exists()
    assert "Its results are gone. Line 1: " in client_of(ward.admin).get(erasure.get_absolute_url()).text
    page = client_of(ward.researcher).get(fresh(ward, run).get_absolute_url(), follow=True).text
    assert "Line 1: " in page and ward.url("log_patterns:again", run.pk) in page


def test_a_waiting_run_goes_on_and_a_cancelled_one_stays_cancelled(ward):
    waiting, cancelled = ward.start("anomaly"), ward.start("pathway")
    studies.cancel_run(actor=ward.researcher, run=cancelled)
    ward.erase(PATIENT)
    run_jobs()
    assert (waiting.scores.count(), fresh(ward, cancelled).job.state) == (59, "cancelled")


@pytest.mark.parametrize("detector", [False, True])
def test_a_monitor_is_refitted_and_goes_on_with_its_alerts(ward, detector):
    monitor = heart_monitor(ward, detector)
    send(ward, monitor, "In care", SEVERE, now=400)
    alerts, tuning = list(Alert.objects.order_by("pk").values()), Tuning.objects.get()
    assert alerts and monitor.summary["cases"] == 80
    ward.erase(monitor.dataset.version.traces.first().case.identifier)
    monitor.refresh_from_db()
    assert monitor.is_on and monitor.summary["cases"] == 79 and Tuning.objects.get().key != tuning.key
    assert bool(Tuning.objects.get().detector) == detector
    assert list(Alert.objects.order_by("pk").values()) == alerts
    assert send(ward, monitor, "Next", SEVERE, now=400).alerts


def test_attrition_counts_lose_the_patient_up_to_the_step_that_dropped_them(ward):
    odd = Definition(conditions=[Condition(name="group", values=[f"{MARKUP} 1"])])
    earlier = on_cohort(ward, ward.log, odd, "pathway")
    ward.erase(f"{IDENTIFIER}-2")  # Outside the cohort.
    ward.erase(f"{IDENTIFIER}-3")
    ward.log.refresh_from_db()
    for run in (fresh(ward, earlier), on_cohort(ward, ward.log, odd, "pathway")):
        assert [row.left for row in attrition.of_run(run).rows] == [58, 29]


def test_attrition_of_claims_too(ward):
    claims, definition = add_claims(ward), Definition(has_any=["Diagnosis G40"])
    run = on_cohort(ward, claims, definition, "patterns", **STUDY)
    inside = claims.cases.filter(pseudonym__in=run.mined_patients.values("pseudonym"))
    for case in (inside.first(), *claims.cases.exclude(pk__in=inside)[:3]):
        ward.erase(case.identifier)
    claims.refresh_from_db()
    live = attrition.live(ward.researcher, claims, definition)
    assert attrition.of_run(fresh(ward, run)).rows == live.rows and live.total == 396


ROWS = "case,activity,time\n" + "".join(
    f"{case},Triage,2024-01-1{day}\n{case},Lab,{lab}\n"
    for day, (case, lab) in enumerate([("1", "2024-01-31"), ("2", "when two"), ("3", "when three")])
)


def imported(ward, into=None):
    page = ward.confirm(ward.upload(ROWS, into=into), skip_bad_rows=True)
    return page.context["dataset"], page


@pytest.mark.parametrize("stored_by", ["now", "0.1.0"])
def test_the_others_left_out_rows_stay_in_the_quality_report(ward, stored_by):
    dataset = imported(ward)[0]
    if stored_by == "0.1.0":
        del dataset.version.source["left_out"]["patients"]
        dataset.version.save()

    def report():
        return client_of(ward.admin).get(ward.url("log:quality", dataset.pk)).text

    ward.erase("1")
    assert "when two" in report() and "when three" in report()
    ward.erase("2")
    assert "when two" not in report() and ("when three" in report()) == (stored_by == "now")


def test_a_later_file_leaves_an_erased_patient_out_until_an_admin_allows_them(ward):
    dataset, admin = imported(ward)[0], client_of(ward.admin)
    ward.erase("2")
    sound = ROWS.replace("when two", "2024-01-31").replace("when three", "2024-01-31")
    preview = admin.get(ward.upload(sound, into=dataset).get_absolute_url())
    assert "Left out 1 patient whom an admin has erased" in preview.text
    assert preview.context["preview"]["case_count"] == 2
    for into in (dataset, None):
        found, page = imported(ward, into)
        assert set(found.cases.values_list("identifier", flat=True)) == {"1", "3"}
        assert "Left out 1 patient whom an admin has erased" in page.text
        assert "when two" not in str(found.version.source)
    alone = ward.upload("case,activity,time\n2,Triage,2024-01-31\n", into=dataset)
    assert "Every patient in this file has been erased" in admin.get(alone.get_absolute_url()).text

    assert "Allow new data" in admin.post(ward.url("erase"), {"identifier": "2"}).text
    Api(ward.admin).send("post", "readmit", body={"identifier": "2"})
    assert imported(ward, dataset)[0].cases.filter(identifier="2").exists()


def test_later_claims_labels_and_live_events_leave_them_out_too(ward):
    gone = add_claims(ward).cases.first().identifier
    ward.erase(gone)
    again = add_claims(ward)
    assert again.version.case_count == 399 and not again.cases.filter(identifier=gone)
    assert again.version.source["notes"] == ["Left out 1 patient whom an admin has erased."]

    monitor = heart_monitor(ward)
    receipt = send(ward, monitor, gone, SEVERE, now=400)
    assert (receipt.new, receipt.erased) == (0, 3) and not monitor.dataset.cases.filter(identifier=gone)

    dataset = ward.add_log(marked_log(20))
    ward.erase(PATIENT)
    labels = "case,anomalous\n" + "".join(f"{IDENTIFIER}-{number},1\n" for number in (16, 17, 18))
    ward.confirm(ward.upload(labels, "labels", into=dataset))
    assert dataset.cases.filter(labels__anomalous=True).count() == 2
