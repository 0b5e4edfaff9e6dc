import csv
import io
import re
from dataclasses import replace
from statistics import median

import numpy as np
import pytest

from benchmarks.random_pathways import corrupted
from mining.cases.services.saved import save_cohort
from mining.datasets.services.logs.positions import position_of
from mining.engines.criteria.cohorts import Definition, Wait
from mining.engines.logs.event_log import TextColumn
from mining.engines.pathways.conformance import block_usage
from mining.engines.pathways.conformance.alignment import align
from mining.engines.pathways.document import from_json
from mining.engines.stats.disclosure import Disclosure
from mining.engines.synthetic.heart_failure import heart_failure_pathway, heart_failure_practice
from mining.models.datasets import Cohort
from mining.pathways.results.runs import map_results
from mining.pathways.services import discovery, groups, library
from mining.studies.services.kinds import STUDY_KINDS
from tests.engines.pathways.reference import log_of, pathway_of
from tests.site.ward import as_shown, client_of

LOG = heart_failure_practice(300)
LOG = replace(
    LOG, case_attributes={**LOG.case_attributes, "surname": TextColumn.of(["Secret", "Other"] * 150)}
)


def having(activity):
    cases = range(LOG.case_count)
    return {
        LOG.case_ids[case] for case in cases if activity in [event.activity for event in LOG.events(case)]
    }


@pytest.fixture
def dataset(ward):
    return ward.add_log(LOG, shared=["site"])


@pytest.fixture
def run(ward, dataset):
    return ward.study("pathway", dataset)


@pytest.fixture
def checked(ward, dataset):
    library.create(actor=ward.physician, name="Protocol", pathway=heart_failure_pathway())
    return ward.study("conformance", dataset, pathway="Protocol", version=1)


def part_of(run, title):
    return next(name for name, part in map_results(run).map().parts.items() if part["title"] == title)


def test_the_slider_and_the_heat_change_the_picture(ward, run):
    client, address = client_of(ward.physician), ward.url("pathway:results", run.pk)
    opening, simplest = client.get(address), client.get(address, {"level": 1, "heat": "wait"})
    assert "300 of 300 (100%) patients" in opening.text
    assert "≥ 400" in opening.context["drawing"]
    assert simplest.context["coverage"].events < LOG.event_count
    assert "since the step before" in simplest.context["drawing"]
    assert client.get(address, {"variant": 0}).context["drawing"].count('opacity="0.35"') > 20
    assert client.get(address, {"variant": "x"}).status_code == 404


def test_a_step_leads_to_its_times_and_patients_and_a_patient_to_their_route(ward, run):
    client = client_of(ward.physician)
    page = client.get(ward.url("map:part", run.pk, part_of(run, "Intensive care")))
    traces = page.context["traces"]
    assert {trace.case.identifier for trace in traces} == having("Intensive care")
    assert [chart.title for chart in page.context["charts"]] == [
        "Time since the start",
        "Wait before the step",
        "Duration",
    ]
    assert sum(page.context["charts"][1].table["times"]) == len(traces)
    assert (
        "Follows the usual pathway" in client.get(ward.url("map:case", run.pk, traces[0].case.pseudonym)).text
    )


def test_groups_differ_where_they_were_made_to(ward, run):
    sent = {"by": "attribute:site", "first": "South", "second": "North"}
    page = client_of(ward.researcher).post(ward.url("map:compare", run.pk), sent)
    found = {(row.title, row.measure) for row, _, _ in page.context["rows"] if row.significant}
    assert {("Echocardiogram", "wait"), ("Medication review", "patients"), ("Dietitian", "patients")} <= found
    assert not any("Triage" in title or "ECG" in title for title, _ in found)
    assert page.context["sizes"] == (100, 200)


def test_what_a_view_leaves_out_or_has_elsewhere_is_compared_and_counted(ward):
    log = log_of(*["a b c z"] * 60, *["a b c rare z"] * 9, *["a c z b"] * 3)
    log = replace(log, case_attributes={"arm": TextColumn.of(["usual"] * 60 + ["other"] * 12)})
    run, client = ward.study("pathway", ward.add_log(log, shared=["arm"])), client_of(ward.researcher)
    page = client.get(ward.url("map:compare", run.pk), {"by": "attribute:arm", "level": 1})
    found = [(row.title, row.measure_words, a, b) for row, a, b in page.context["rows"] if row.significant]
    assert "rare" not in page.context["drawing"]
    assert ("rare", "Had it at any time", "0%", "75%") in found
    step = next(
        part for part in map_results(run).map(page.context["detail"]).parts.values() if part["title"] == "b"
    )
    assert (step["patients"], step["at_any_time"]) == (72, 72)


@pytest.mark.parametrize(("by", "told"), [("attribute:surname", "Secret"), ("period:quarter", "2024 Q1")])
def test_researchers_cannot_group_by_what_they_may_not_see(ward, run, by, told):
    address = ward.url("map:compare", run.pk)
    assert told in client_of(ward.physician).post(address, {"by": by}).text
    assert told not in client_of(ward.researcher).post(address, {"by": by}).text


def test_a_comparison_returns_from_its_address_which_names_no_group(ward, run):
    client, address = client_of(ward.physician), ward.url("map:compare", run.pk)
    sent = {"by": "attribute:surname", "first": "Secret", "second": "", "measure": "wait"}
    for first in ("Secret", "Other"):
        query = client.post(address, sent | {"first": first}).context["form"].as_query()
        assert first not in query
        assert client.get(f"{address}?{query}").context["form"].data == sent | {"first": first}


def test_groups_can_be_the_clusters_of_an_anomaly_study(ward, dataset, run):
    anomalies = ward.study("anomaly", dataset, method="paper", k=3)
    page = client_of(ward.researcher).post(
        ward.url("map:compare", run.pk), {"by": f"clusters:{anomalies.pk}", "second": "Cluster 2"}
    )
    assert page.context["sizes"] == tuple(
        anomalies.scores.filter(cluster=number).count() for number in (1, 2)
    )
    assert page.context["findings"]


def test_groups_can_be_the_flagged_cases_of_an_anomaly_study(ward, dataset, run, monkeypatch):
    asked, _ = (ward.study("anomaly", dataset, method="paper", k=k) for k in (3, 4))
    monkeypatch.setattr(groups, "MAX_RUNS", 1)
    page = client_of(ward.researcher).get(ward.url("map:compare", run.pk), {"by": f"flagged:{asked.pk}"})
    flagged = [
        position_of(asked.version, it.trace) for it in asked.scores.filter(rank__lte=asked.threshold.flagged)
    ]
    assert np.flatnonzero(page.context["form"].groups["Flagged"]).tolist() == sorted(flagged)
    assert page.context["sizes"] == (len(flagged), 300 - len(flagged))


def test_a_cohort_of_late_patients_is_compared_with_those_treated_in_time(ward, dataset, run):
    wait = Wait(after="BNP test", activity="Echocardiogram", over=3)
    cohort = save_cohort(
        actor=ward.researcher,
        cohort=Cohort(dataset=dataset),
        name="Late",
        definition=Definition(criteria=(wait.as_criterion(),)),
    )
    page = client_of(ward.researcher).get(ward.url("map:compare", run.pk), {"by": f"cohort:{cohort.pk}"})
    assert min(page.context["sizes"]) > 0
    assert sum(page.context["sizes"]) == len(having("Echocardiogram"))
    strongest = page.context["rows"][0][0]
    assert (strongest.title, strongest.significant, strongest.by_definition) == ("Echocardiogram", True, True)
    assert not any("Echocardiogram" in row.title for row, _, _ in page.context["findings"])


def test_a_cases_page_says_where_it_leaves_the_pathway_and_links_there_and_back(ward, dataset, run, checked):
    client, case = client_of(ward.physician), dataset.cases.get(identifier=min(having("Dietitian")))
    summary = ward.url("case:page", dataset.pk, case.pseudonym)
    page = client.get(summary).text
    assert "Follows the usual pathway" in page
    assert "Extra Dietitian after Lifestyle advice" in page
    for each in (run, checked):
        assert (address := ward.url("map:case", each.pk, case.pseudonym)) in page
        assert summary in client.get(address).text


def test_the_exported_full_pathway_fits_every_case(ward, run):
    exported = client_of(ward.admin).get(ward.url("map:export", run.pk, "json"), {"detail": 7})
    assert align(from_json(exported.content), LOG).fits.all()


def test_the_form_takes_lines_and_checks_their_activities(ward, dataset):
    client, address = client_of(ward.researcher), ward.url("pathway:new", dataset.pk)
    sent = as_shown(client.get(address).context["form"])
    assert "no activity called “BNP”" in client.post(address, sent | {"cuts": "BNP = 400"}).text
    client.post(address, sent | {"cuts": "BNP test = 400\r\n", "concurrent": "ECG | BNP test"})
    assert dataset.studies.get().latest.parameters["cuts"] == ["BNP test = 400"]


def test_deviations_are_ranked_and_lead_to_their_patients(ward, checked):
    texts = [row["text"] for row in checked.summary["deviations"]]
    assert texts[0] == "Skipped Medication review"
    place = texts.index("Extra Dietitian after Lifestyle advice")

    def exported(show):
        response = client_of(ward.physician).post(ward.url("conformance:export", checked.pk), {"show": show})
        return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))

    assert {row["case"] for row in exported(place)} == having("Dietitian")
    assert {bool(row["deviations"]) for row in exported("")} == {True}
    assert {(row["fits"], row["deviations"]) for row in exported("none")} == {("1", "")}
    for show in ("", "none", "all", place):
        page = client_of(ward.physician).post(ward.url("conformance:patients", checked.pk), {"show": show})
        assert page.context["page"].paginator.count == len(exported(show))
    fits = dict(zip(LOG.case_ids, align(heart_failure_pathway(), LOG).fits, strict=True))
    assert {row["case"]: row["fits"] == "1" for row in exported("all")} == fits


def test_patients_who_were_late_are_listed_by_delay_and_compared_with_those_in_time(ward, checked):
    place, late = next(pair for pair in enumerate(checked.summary["deviations"]) if pair[1]["kind"] == "late")
    client, address = (
        client_of(ward.researcher),
        f"{ward.url('map:compare', checked.pk)}?by=deviation:{place}",
    )
    assert address in client.get(ward.url("conformance:results", checked.pk)).text
    limit = heart_failure_pathway().limits[late["limit"]]
    took = {}
    for case, name in enumerate(LOG.case_ids):
        first = {event.activity: event for event in reversed(LOG.events(case))}
        if limit.activity in first:
            took[name] = first[limit.activity].start - (first[limit.after].end or first[limit.after].start)
    slow = sorted((time for time in took.values() if time > limit.within), reverse=True)
    assert client.get(address).context["sizes"] == (len(slow), len(took) - len(slow))
    page = client.get(ward.url("conformance:limit", checked.pk, late["limit"])).context
    assert [(took[trace.case.identifier], time) for trace, time in page["page"]][:9] == [
        (it, it) for it in slow[:9]
    ]
    assert (page["limit"].late_median, page["limit"].median) == (median(slow), median(took.values()))

    sites = dict(zip(LOG.case_ids, map(LOG.case_attributes["site"].__getitem__, range(300)), strict=True))
    sent = {"by": "attribute:site", "first": "South", "second": "North"}
    rows = {(it.title, it.measure): it for it, _, _ in client.post(address, sent).context["rows"]}
    for site, side in (("South", "first"), ("North", "second")):
        own = [time for name, time in took.items() if sites[name] == site]
        assert getattr(rows[str(limit), "late"], side) == np.mean([time > limit.within for time in own])
        assert getattr(rows[str(limit), "wait"], side) == pytest.approx(median(own), rel=1e-3)


def test_the_ways_in_and_out_of_a_step_add_up_and_lead_to_their_patients(ward, checked):
    client = client_of(ward.physician)
    page = client.get(ward.url("map:part", checked.pk, part_of(checked, "Discharge"))).context
    assert page["part"]["patients"] == len(having("Discharge"))
    for ways in page["ways"].values():
        assert sum(way["instances"] for way in ways.values()) == page["part"]["instances"]
    name, joining = page["ways"]["Came by"].popitem()
    listed = client.get(ward.url("map:part", checked.pk, name)).context
    assert name.startswith("joining") and listed["page"].paginator.count == joining["patients"]
    assert not {trace.case.identifier for trace in listed["traces"]} & having("Medication review")


def test_a_pathway_is_offered_only_the_logs_that_have_its_steps(ward, dataset, checked):
    ward.add_log(log_of("Triage other"), name="One step")
    ward.add_log(log_of("other"), name="No step")
    page = client_of(ward.researcher).get(ward.url("library:page", ward.hospital.pathways.get().pk))
    assert [log.name for log, _ in page.context["logs"]] == [dataset.name, "One step"]


def test_the_loop_closes_when_exceptions_are_adopted_and_published(ward, dataset, checked):
    client, saved = client_of(ward.physician), ward.hospital.pathways.get()
    for place, row in enumerate(checked.summary["deviations"]):
        response = client.post(ward.url("conformance:adopt", checked.pk, place))
        assert response.status_code == (409 if row["kind"] == "late" else 302)
    saved.refresh_from_db()
    client.post(ward.url("library:publish", saved.pk), {"revision": saved.revision})
    researcher, again = client_of(ward.researcher), ward.url("conformance:again", checked.pk)
    researcher.post(again, as_shown(researcher.get(again).context["form"]))
    assert dataset.studies.get().latest.parameters["version"] == 2
    assert ward.study("conformance", dataset, pathway="Protocol", version=2).summary["fit"] == 300


def test_results_outlive_their_pathway(ward, checked):
    client = client_of(ward.physician)
    client.post(ward.url("library:delete", ward.hospital.pathways.get().pk))
    assert "Clinical assessment" in client.get(ward.url("map:page", checked.pk)).text
    assert "has been deleted" in client.post(ward.url("conformance:adopt", checked.pk, 0)).text


def test_reports_give_away_no_small_count(ward):
    dataset = ward.add_log(log_of(*["a b z"] * 96, *["a rare z"] * 3, *["a b often z"] * 24))
    library.create(actor=ward.physician, name="P", pathway=pathway_of("start > a; a > b; b > z; z > end"))
    for run in (ward.study("pathway", dataset), ward.study("conformance", dataset, pathway="P", version=1)):
        sections = STUDY_KINDS[run.study.kind].report(run, Disclosure())
        said = str([(each.facts, each.rows, re.sub("<[^>]*>", " ", each.drawing or "")) for each in sections])
        assert "of 120" in said
        assert not re.search(r"rare|(?<!\.)\b(3|24|27|96|123)\b", said)
        assert client_of(ward.admin).get(ward.url("report", run.pk)).status_code == 200


def test_a_large_log_gets_its_other_levels_on_request(ward, monkeypatch):
    monkeypatch.setattr(discovery, "QUICK_EVENTS", 100)
    monkeypatch.setattr(block_usage, "BLOCK_EVENTS", 500)
    dataset, client = ward.add_log(corrupted(LOG, 0)), client_of(ward.physician)
    quick, every = (ward.study("pathway", dataset, every_level=it) for it in ("if quick", "always"))
    (level,), levels = (map_results(it).summary.levels for it in (quick, every))
    assert len(levels) > 1
    assert level in levels
    assert map_results(quick).map().parts == map_results(every).map().parts
    pages = [client.get(ward.url("pathway:results", it.pk)).text for it in (quick, every)]
    assert ["only one level of detail was drawn" in page for page in pages] == [True, False]
    assert ["full JSON" in page for page in pages] == [False, True]
    full = client.get(ward.url("map:export", quick.pk, "json"), {"detail": 7})
    assert "This run has no full pathway" in full.text
