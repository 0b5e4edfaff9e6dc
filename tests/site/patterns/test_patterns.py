import io
import json
import re
import zipfile

import numpy as np
import polars as pl
import pytest

from careweb.errors import Refusal
from mining.datasets.services.claims import erase_patient, load_claims
from mining.datasets.services.patient_claims import records_of
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.study import find_patterns
from mining.engines.patterns.table import pattern_table
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.datasets import Case, Dataset
from mining.patterns.results.runs import PatternResults
from mining.patterns.services.case_patterns import finding, rows_of_patient
from mining.patterns.services.timelines import Supporters
from mining.studies.report.frame import sections_of
from mining.studies.services import studies
from tests.engines.patterns.stock_clingo import patterns_from_bundle
from tests.site.claims import STUDY, add_claims, marked_claims
from tests.site.printed import holds
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, YEAR, as_shown, client_of, marked_log, run_jobs


@pytest.fixture
def claims(ward):
    return add_claims(ward)


def exported(ward, run):
    return pl.read_csv(client_of(ward.researcher).get(ward.url("pattern:export", run.pk)).content)


def submit(ward, kind, dataset, route="", **entered):
    client, address = client_of(ward.researcher), ward.url(f"{kind}:new", dataset.pk)
    values = as_shown(client.get(address).context["form"]) | entered
    return client.post(ward.url(route, dataset.pk) if route else address, values)


def finished(ward, response):
    assert response.status_code == 302, response.context["form"].errors
    run_jobs()
    run = studies.runs_of(ward.researcher).latest("pk")
    assert run.job.is_done, run.job.error
    return run


def test_from_uploaded_files_to_the_engines_own_answer(ward):
    made, dataset = marked_claims(), None
    for name, (role, table) in made.files().items():
        page = ward.confirm(ward.upload(table.write_csv(), role, name, into=dataset))
        assert ("A study needs diagnoses" in page.text) == (dataset is None)
        dataset = ward.hospital.datasets.get(kind=Dataset.Kind.CLAIMS)
    assert (dataset.version.number, dataset.version.case_count) == (5, 400)
    assert not any(IDENTIFIER in patient for patient in load_claims(dataset.version).patients)

    entered = {
        "outcome": ["G40"],
        "outcome_typed": "g41",
        "atc_typed": "N03A",
        "switches": 1,
        "min_support": 5,
    }
    run = finished(ward, submit(ward, "patterns", dataset, **entered))
    expected = pattern_table(find_patterns(ClaimsInput(made.claims(), ClaimsQuery.checked(STUDY))))
    table = exported(ward, run)
    assert table.select(expected.columns).equals(expected)
    assert table["names"][0].startswith("'=") and table["placebo_case_only"].count()
    assert run.study.name.startswith("Drugs before Epilepsy")
    assert re.search(r"^1 finding .*Levetiracetam 500 mg \(brand → generic\), odds ratio", run.headline)


def test_a_file_is_not_imported_twice_and_can_be_taken_out(ward, claims):
    run = ward.study("patterns", claims, **STUDY)
    more = "patient,date,drug\nnew,2021-01-01,UNHEARD-OF\n"
    assert "UNHEARD-OF" in ward.confirm(ward.upload(more, "deliveries", "more.csv", into=claims)).text
    assert "already imported" in ward.confirm(ward.upload(more, "deliveries", into=claims)).text
    address = ward.url("claims:remove_file", claims.pk, claims.claims_files.get(name="more.csv").pk)
    assert "UNHEARD-OF" not in client_of(ward.admin).post(address, follow=True).text
    claims.refresh_from_db()
    assert (claims.version.number, claims.version.content_hash) == (3, run.version.content_hash)


def test_patients_whose_leading_zeros_were_lost_are_not_taken_for_others(ward):
    ward.confirm(ward.upload("patient,date,drug\n007,2021-01-01,X\n120,2021-01-01,X\n", "deliveries"))
    claims = ward.hospital.datasets.get(kind=Dataset.Kind.CLAIMS)
    diagnoses = "patient,date,code\n7,2021-02-01,G40\n120,2021-02-01,G40\n"
    assert (
        "1 patient with leading zeros" in ward.confirm(ward.upload(diagnoses, "diagnoses", into=claims)).text
    )
    page = ward.confirm(ward.upload(diagnoses.replace("\n7,", "\n007,"), "diagnoses", into=claims))
    assert "2 of 2 (100%) patients have both" in page.text
    ward.confirm(
        ward.upload("patient,date,drug\n007,2021-01-03,Y\n120,2021-01-05,Z\n", "deliveries", into=claims)
    )
    records = records_of(ward.researcher, Case.objects.get(dataset=claims, identifier="007"))
    assert [(record.day, record.code) for record in records] == [(0, "X"), (2, "Y"), (31, "G40")]


def test_the_wizard_asks_for_what_it_cannot_guess(ward):
    upload = ward.upload("who,date,drug\na,01/02/2021,X\n", "deliveries")
    assert "recognised as the patient" in upload.preview["problem"]["message"]
    assert "1 February" in ward.confirm(upload, patient="who").text
    assert "Unknown codes" in ward.confirm(upload, patient="who", day_order="day").text


def test_files_can_be_taken_out_until_one_is_left(ward, claims):
    keys, admin = list(claims.claims_files.values_list("pk", flat=True)), client_of(ward.admin)
    answers = [admin.post(ward.url("claims:remove_file", claims.pk, key)).status_code for key in keys]
    assert answers == [302] * (len(keys) - 1) + [409]
    assert admin.get(claims.get_absolute_url()).status_code == 200


def test_erasing_a_patient_leaves_no_row_in_any_version(ward, claims):
    pseudonym, before = claims.cases.first().pseudonym, claims.version.content_hash
    erase_patient(claims, pseudonym)
    version = claims.versions.get()
    assert pseudonym not in load_claims(version).patients
    assert version.case_count == 399 and version.content_hash != before


def test_the_form_counts_patients_finds_codes_and_shows_its_asp(ward, claims):
    draft = submit(ward, "patterns", claims, "pattern:preview", **STUDY, window=200)
    counted = int(re.search(r"<strong>(\d+)</strong> patients", draft.text)[1])
    assert counted == ward.study("patterns", claims, **STUDY, window=200).summary["sides"][0] < 400
    assert "drug_class(D,(n03a))" in draft.text and "-400 &lt;= T" in draft.text
    assert "at or below K92" in submit(ward, "patterns", claims, "pattern:preview", outcome="K92").text
    found = submit(ward, "patterns", claims, "pattern:codes", field="outcome", text="STATUS epi")
    assert [entry.code for entry in found.context["entries"]] == ["G41", "G410"]
    assert MARKUP not in found.text


def test_mistakes_in_rules_come_back_by_line_and_start_nothing(ward, claims):
    for route in ("", "pattern:check_rules"):
        page = submit(ward, "patterns", claims, route, **STUDY, rules="a.\r\n:- is_a(D,g40;g41).")
        assert 'data-line="2"' in page.text and "is_a(D,(g40;g41))" in page.text
    assert not claims.studies.exists()


def test_runaway_rules_fail_the_run_with_a_message(ward, claims):
    run = ward.start("patterns", claims, **STUDY, rules="n(0). n(X+1) :- n(X).", time_limit=1)
    run_jobs()
    assert "stopped after 1 s" in client_of(ward.researcher).get(ward.url("run", run.pk)).text


@pytest.mark.parametrize(
    "settings",
    [{}, {"max_gap": 30, "max_span": 58}, {"rules": "no_step(P,X,U,T) :- step(P,X,U,T), T-U > 28."}],
)
def test_each_patterns_timelines_are_of_the_patients_counted(ward, claims, settings):
    results = PatternResults(ward.study("patterns", claims, **STUDY, **settings))
    for pattern in results.strongest(10):
        supporters = Supporters(results, pattern)
        counts = [len(supporters.patients(side)) for side in ("case", "control", "both")]
        assert counts == [pattern.figures[name] for name in ("case_only", "control_only", "both")]
        timeline = supporters.timelines(ward.researcher, supporters.patients("case")[:1].tolist())[0]
        assert [mark.item for mark in timeline.marks if mark.place] == (
            [] if "rules" in settings else pattern.items
        )
    held = [row for patient in results.run.mined_patients.all() for row in rows_of_patient(results, patient)]
    assert (np.bincount(held) == results.columns["case_only"] + results.columns["both"]).all()
    page = client_of(ward.physician).get(ward.url("pattern:page", results.run.pk, 1)).text
    assert IDENTIFIER in page and re.search(f"[a-z] ({YEAR}|{YEAR + 1})<", page)


def test_the_list_filters_and_sorts(ward, claims):
    run = ward.study("patterns", claims, **STUDY)
    results = PatternResults(run)

    def listed(**filters):
        page = client_of(ward.physician).post(ward.url("patterns:results", run.pk), filters).context["page"]
        return [results.pattern(row) for row in page]

    found = listed(text="VALPROIC generic", length=2, order="-case_only")
    assert len(found) > 1 and all("Valproic" in p.words and len(p.items) == 2 for p in found)
    assert [p.patients for p in found] == sorted((p.patients for p in found), reverse=True)
    assert len(listed(show="standing_out")) == run.summary["standing_out"] > 0


def test_the_bundle_and_the_definition_give_the_study_again(ward, claims, tmp_path):
    run, client = ward.study("patterns", claims, **STUDY), client_of(ward.researcher)
    archive = zipfile.ZipFile(io.BytesIO(client.get(ward.url("pattern:bundle", run.pk)).content))
    files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert len(patterns_from_bundle(files, tmp_path)) == run.summary["kept"]
    assert {-180 <= int(day) < 0 for day in re.findall(r"^deliv\(\d+,(-?\d+)", files["data.lp"], re.M)} == {
        True
    }
    parameters = json.loads(client.get(ward.url("pattern:definition", run.pk)).content)["parameters"]
    assert exported(ward, ward.study("patterns", claims, **parameters)).equals(exported(ward, run))


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "maximal"},
        {"task": "rare"},
        {"task": "emerging"},
        {"min_support": 5000},
        {"window": 3000},
        {"window": 400},
    ],
)
def test_every_page_of_every_kind_of_result(ward, claims, settings):
    run, client = ward.study("patterns", claims, **STUDY | settings), client_of(ward.researcher)
    for route in (
        "patterns:results",
        "patterns:again",
        "pattern:flow",
        "pattern:cohort",
        "pattern:export",
        "report",
    ):
        assert client.get(ward.url(route, run.pk)).status_code == 200
    assert client.get(ward.url("pattern:page", run.pk, 1)).status_code == (
        200 if run.summary["kept"] else 404
    )


def test_flagged_cases_against_the_rest(ward):
    anomaly = ward.study("anomaly", share=0.2)
    flagged = anomaly.threshold.flagged
    group = json.dumps({"flagged_run": anomaly.pk, "flagged_count": flagged})
    run = finished(ward, submit(ward, "log_patterns", ward.log, task="emerging", group=group, min_support=1))
    assert run.summary["sides"] == [flagged, 60 - flagged]
    results, client = PatternResults(run), client_of(ward.researcher)
    supporters = Supporters(results, results.pattern(0))
    cases = [
        line.case for line in supporters.timelines(ward.researcher, supporters.patients("case").tolist())
    ]
    assert {anomaly.scores.get(trace__case=case).rank <= flagged for case in cases} == {True}
    own = ward.url("pattern:case", run.pk, cases[0].pseudonym)
    assert own in client.get(ward.url("case:page", ward.log.pk, cases[0].pseudonym)).text
    assert client.get(own).context["page"][0] == 0
    assert client.get(ward.url("log_patterns:again", run.pk)).context["form"]["group"].value() == group
    page = client.get(ward.url("pattern:page", run.pk, 1)).text
    assert cases[0].pseudonym in page and IDENTIFIER not in page and MARKUP not in page


def test_the_form_counts_a_cohorts_cases_and_knows_its_groups_of_activities(ward):
    activities = ward.log.version.summary["activities"]
    some_have = next(name for name, cases, _ in activities if 10 < cases < 50)
    half = {"name": "group", "values": [f"{MARKUP} 1"]}
    cohort = ward.log.cohorts.create(
        name="Half", definition={"conditions": [half], "new_names": {some_have: "Grouped"}}
    )
    group = json.dumps({"outcome_activity": "Grouped"})
    draft = submit(
        ward, "log_patterns", ward.log, "pattern:preview", cohort=cohort.pk, task="emerging", group=group
    )
    assert draft.context["mining_input"].attrition[0].remaining == 30


@pytest.mark.parametrize("limits", [{}, {"max_gap_hours": 2, "max_span_hours": 3}])
def test_a_cases_patterns_are_those_it_was_counted_for(ward, limits):
    run = ward.study("log_patterns", min_support=10, **limits)
    results = PatternResults(run)
    held = {patient.pseudonym: rows_of_patient(results, patient) for patient in run.mined_patients.all()}
    assert (np.bincount(np.concatenate(list(held.values()))) == results.columns["support"]).all()
    case = ward.log.cases.first()
    rarest = results.pattern(held[case.pseudonym][0])
    assert rarest.patients == results.columns["support"][held[case.pseudonym]].min()
    assert finding(run, case).points[0].startswith(rarest.words)


def test_a_saved_cohort_is_a_group_unless_it_would_give_dates_away(ward):
    half = ward.log.cohorts.create(
        name="Half", definition={"conditions": [{"name": "group", "values": [f"{MARKUP} 1"]}]}
    )
    dated = ward.log.cohorts.create(name="A week", definition={"first_day": f"{YEAR}-03-05"})
    form = (
        client_of(ward.researcher)
        .get(ward.url("log_patterns:new", ward.log.pk), {"group_cohort": half.pk})
        .context["form"]
    )
    assert form["task"].value() == "emerging" and "A week" not in str(form["group"])
    run = finished(ward, submit(ward, "log_patterns", ward.log, task="emerging", group=form["group"].value()))
    assert run.summary["sides"] == [30, 30] and "“Half”" in run.summary["question"]
    with pytest.raises(Refusal, match="is gone"):
        ward.start("log_patterns", task="emerging", group_cohort=dated.pk)


def test_a_run_keeps_the_cohort_that_was_its_group(ward):
    half = ward.log.cohorts.create(
        name="Half", definition={"conditions": [{"name": "group", "values": [f"{MARKUP} 1"]}]}
    )
    run = ward.start("log_patterns", task="emerging", group_cohort=half.pk, group_definition={})
    half.delete()
    run_jobs()
    run.refresh_from_db()
    assert run.summary["sides"] == [30, 30] and "“Half”" in run.summary["question"]


def test_the_threshold_offered_suits_the_cohort_and_the_task(ward):
    log = ward.add_log(marked_log(3000), shared=["name"])
    few = [f"{PRIVATE} {number}" for number in range(80)]
    cohort = log.cohorts.create(name="Few", definition={"conditions": [{"name": "name", "values": few}]})
    asked = [
        {},
        {"task": "emerging", "group": json.dumps({"group_cohort": cohort.pk})},
        {"cohort": cohort.pk},
    ]
    drafts = [submit(ward, "log_patterns", log, "pattern:preview", **each).context["form"] for each in asked]
    assert [form.checked.min_support for form in drafts] == [30, 10, 8]


def test_groups_come_only_from_shared_attributes(ward):
    assert ward.study(
        "log_patterns", task="emerging", group_attribute="group", group_value=f"{MARKUP} 1"
    ).summary["sides"] == [30, 30]
    with pytest.raises(Refusal, match="not shared"):
        ward.start("log_patterns", task="emerging", group_attribute="name", group_value="anything")


def test_the_report_gives_true_odds_ratios_or_hides_them(ward):
    run = ward.study("patterns", add_claims(ward, marked_claims(1500)), **STUDY)
    section = next(section for section in sections_of(run, Disclosure()) if section.title == "Patterns")
    figures = {pattern.words: pattern.figures for pattern in PatternResults(run).strongest(1000)}
    hidden = set()
    for title, case, control, ratio, interval, adjusted, *_ in section.rows:
        name = title.partition(". ")[2]
        exact = figures[name]
        assert exact["case_only"] > 10
        assert case == ("11–14" if exact["case_only"] < 15 else f"{(exact['case_only'] + 5) // 10 * 10}")
        if 0 < exact["control_only"] <= 10:
            assert control == ratio == interval == HIDDEN
            hidden.add(title)
        elif exact["control_only"]:
            assert holds(ratio, exact["case_only"] / exact["control_only"])
            assert holds(interval, exact["ci_low"]) and holds(interval, exact["ci_high"])
            assert holds(adjusted, exact["adjusted_odds_ratio"])
    assert 0 < len(hidden) < len(section.rows)
    assert not hidden & set(section.charts[0].table["pattern"])
    assert not any("placebo" in column for column in section.charts[0].table)


def test_the_attrition_says_why_cases_that_were_not_scored_drop_out(ward):
    anomaly = ward.study("anomaly")
    anomaly.scores.filter(rank__gt=40).delete()  # As if it had studied a cohort.
    group = json.dumps({"flagged_run": anomaly.pk, "flagged_count": anomaly.threshold.flagged})
    run = finished(ward, submit(ward, "log_patterns", ward.log, task="emerging", group=group, min_support=1))
    (first, total), (reason, left) = run.summary["attrition"]
    assert (first, total, left) == ("In the log", 60, 40)
    assert reason.startswith("Scored by the anomaly study")
