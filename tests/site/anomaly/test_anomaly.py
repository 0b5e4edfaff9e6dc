import pytest
from lxml import html

from mining.anomaly.services.comparison import with_nearest_normal
from mining.engines.anomaly.paper.study import run_study
from mining.engines.anomaly.parameters import AnomalyParameters
from mining.models.anomaly import Threshold
from mining.models.bulk import load_arrays
from mining.models.studies import Run
from tests.site.read_back import exported
from tests.site.ward import client_of, marked_log


@pytest.fixture
def run(ward):
    return ward.study("anomaly", method="paper")


def test_the_site_gives_the_engines_scores(ward, run):
    log = marked_log()
    expected = dict(
        zip(log.case_ids, run_study(log, AnomalyParameters(method="paper")).normality, strict=True)
    )
    rows = exported(ward, run, show="all")
    assert {row["case"]: float(row["normality"]) for row in rows} == pytest.approx(expected)
    assert [row["flagged"] for row in rows] == ["1"] * 3 + ["0"] * 57
    assert ward.hospital.audit_entries.get(kind="export").patients == sorted(
        map(ward.hospital.pseudonym, expected)
    )


def test_theta_moves_without_a_new_run(ward, run):
    client, address = client_of(ward.researcher), ward.url("anomaly:threshold", run.pk)
    normality = sorted(load_arrays(run, "normality")["chosen"])
    for sent, flagged in (
        ({"theta": normality[10]}, 10),
        ({"count": 20}, 20),
        ({"theta": 7}, 20),
        ({"theta": 0}, 0),
    ):
        page = client.post(address, sent, follow=True)
        assert (len(page.context["page"]), len(exported(ward, run))) == (flagged, flagged)
        assert f"{flagged} of 60" in page.text
    assert Run.objects.count() == 1


def test_the_sweeps_agree_with_separate_runs(ward, run):
    theta = run.threshold.theta
    other = ward.study("anomaly", method="edit", k=3, theta=theta)
    by_k, clusters = client_of(ward.physician).get(ward.url("labels:sweeps", run.pk)).context["by_k"]
    assert by_k.traces[1]["y"][0] == pytest.approx(100 * other.threshold.flagged / 60, abs=0.001)
    assert by_k.traces[0]["y"][3] == pytest.approx(100 * run.threshold.flagged / 60, abs=0.001)
    assert (clusters.traces[0]["y"][3], clusters.traces[1]["y"][0]) == (
        run.clusters.count(),
        other.clusters.count(),
    )


def test_clusters_hold_every_case_and_their_typical_one(ward, run):
    rows = client_of(ward.physician).get(ward.url("anomaly:clusters", run.pk)).context["rows"]
    assert sum(cluster.size for cluster, _, _ in rows) == 60
    assert sum(flagged for _, flagged, _ in rows) == run.threshold.flagged
    for cluster, _, _ in rows:
        members = [row["case"] for row in exported(ward, run, show="all", cluster=cluster.number)]
        assert len(members) == cluster.size
        assert cluster.typical.case.identifier in members


def test_a_flagged_case_stands_whole_beside_a_normal_one(ward, run):
    for score in run.scores.filter(rank__lte=run.threshold.flagged):
        beside = with_nearest_normal(ward.physician, run, score)
        assert run.scores.get(trace=beside.other).rank > run.threshold.flagged
        assert [row.own.index for row in beside.rows if row.own] == list(range(score.trace.event_count))
        assert [row.other.index for row in beside.rows if row.other] == list(range(beside.other.event_count))


def test_with_no_normal_case_the_page_says_so(ward, run):
    client = client_of(ward.researcher)
    client.post(ward.url("anomaly:threshold", run.pk), {"theta": 1})
    page = client.get(ward.url("anomaly:case", run.pk, ward.log.cases.first().pseudonym))
    assert "none to compare it with" in page.text


@pytest.mark.parametrize("field", ["count", "percent", "theta"])
def test_a_threshold_that_is_sent_as_it_is_shown_changes_nothing(ward, field):
    method = "context" if field == "percent" else "paper"
    run = ward.study("anomaly", ward.add_log(marked_log(170)), method=method, compare="never", cases=4)
    client, before = client_of(ward.researcher), ward.hospital.audit_entries.filter(kind="change").count()
    shown = html.fromstring(client.get(run.get_absolute_url()).text).get_element_by_id(field).value
    assert field != "percent" or round(float(shown) * 1.7) == run.threshold.flagged
    client.post(ward.url("anomaly:threshold", run.pk), {field: shown})
    after = Threshold.objects.get(run=run)
    assert (after.flagged, after.theta, after.setting) == (run.threshold.flagged, run.threshold.theta, {})
    assert ward.hospital.audit_entries.filter(kind="change").count() == before > 0
