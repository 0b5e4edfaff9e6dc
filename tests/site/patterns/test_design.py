"""A whole design from the form to the report, for each role, and after an erasure."""

import io
import re

import polars as pl
import pytest

from mining.datasets.services.claims import add_files
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.stats.disclosure import HIDDEN, Disclosure
from mining.models.datasets import Dataset
from mining.patterns.report.design import Unrounded, hidden_parts
from mining.patterns.report.methods import with_rounded_cases
from mining.patterns.results.runs import PatternResults
from mining.studies.report.frame import sections_of
from tests.engines.patterns import raw_study
from tests.site.api.client import Api
from tests.site.patterns.test_patterns import finished, submit
from tests.site.printed import holds
from tests.site.ward import MARKUP, client_of, run_jobs

NAMES = f"code,label\nK92,Bleed {MARKUP}\nK25,Ulcer\nM15,Arthrosis {MARKUP}\n"
ENTERED = {
    "outcome": ["K92"],
    "window": 25,
    "max_length": 2,
    "clean_days": 20,
    "min_age": 18,
    "excluded_diagnoses_typed": "ulcer",
    "exclusion_days": 10,
    "item": "ingredient",
    "sets": "Gut = esomeprazole + war\r\n",
    "exposure": "supply",
    "lag": 1,
    "negative_controls": ["M15"],
    "age_groups": "65, 89",
    "placebo": "",
}


@pytest.fixture
def claims(ward, tmp_path):
    raw_study.write_files(tmp_path, seed=1, patients=500, harm=0.6)
    (tmp_path / "codes.csv").write_text(NAMES)
    dataset = ward.hospital.datasets.create(kind=Dataset.Kind.CLAIMS, name="Claims")
    add_files(dataset, raw_study.parts_in(tmp_path), {})
    (tmp_path / "codes.csv").unlink()
    return dataset


def test_the_form_asks_for_each_setting_once(ward, claims):
    page = client_of(ward.researcher).get(ward.url("patterns:new", claims.pk)).text
    asked = re.findall(r'<(?:select|textarea|input type="(?:number|text|checkbox)") name="(\w+)"', page)
    assert {"design", "seed"} <= set(asked) and len(asked) == len(set(asked))


def test_a_study_from_the_form_to_its_report(ward, claims, tmp_path):
    run = finished(ward, submit(ward, "patterns", claims, **ENTERED))
    query, results = ClaimsQuery.checked(run.parameters), PatternResults(run)
    assert (query.sets, query.excluded_diagnoses, query.age_groups) == (
        ("Gut=ESOMEPRAZOLE+WAR",),
        ("K25",),
        (65, 89),
    )
    left, cases = raw_study.recount(tmp_path, query)
    assert [count for _, count in results.summary.attrition] == left
    (finding,) = results.findings

    oldest = sum(it.age >= 85 for it in cases)
    physician, researcher = (client_of(it) for it in (ward.physician, ward.researcher))
    assert (
        f"{oldest} ("
        in physician.get(ward.url("pattern:cohort", run.pk)).text.partition("85 or over")[2][:80]
    )
    for client in (physician, researcher):
        pages = [client.get(it).text for it in (run.get_absolute_url(), ward.url("pattern:cohort", run.pk))]
        assert "Negative controls" in pages[0] and "89 or over" in pages[0]
        assert not re.search(
            f"{re.escape(MARKUP)}|1955|2020", "".join(re.findall("<table.*?</table>", "".join(pages), re.S))
        )
        assert (f">{HIDDEN}<" in pages[0]) == (client is researcher)

    for member, count in ((ward.physician, 0), (ward.researcher, 2)):
        rows = Api(member)("get", "pattern_checks", run.pk)["results"]
        assert len(rows) == 6 and min(sum(row["figures"] is None for row in rows), 2) == count
    rows = Api(ward.physician)("get", "pattern_baseline", run.pk)["results"]
    assert {"group": "Age", "name": "85 or over", "cases": oldest, "quartiles": None} in rows

    report = {it.title: it for it in sections_of(run, Disclosure())}
    design = dict(report["Design"].facts)
    assert (design["Outcome"], design["Exclude after a diagnosis of"]) == (
        f"Bleed {MARKUP} (K92)",
        "Ulcer (K25)",
    )
    ((name, *_, ratio, interval, _, _),) = report["Findings"].rows
    assert finding.figures["control_only"] <= 10 and (name, interval) == ("Ibuprofen", HIDDEN)
    assert 1 < float(ratio.removesuffix(" or more")) <= finding.estimate[0]
    ((*_, ratio, interval, _, _),) = next(
        it for it in sections_of(run, Disclosure(2)) if it.title == "Findings"
    ).rows
    assert all(map(holds, [ratio, *interval.split("–")], finding.estimate)) and "–" not in ratio
    women = next(
        row[2] for row in report["Table 1: the cases on their index dates"].rows if row[1] == "Female"
    )
    assert women.startswith(f"{Disclosure().count(sum(it.sex == 'female' for it in cases))} (")
    assert len(report["Subgroups"].rows) == 5 and len(report["Negative controls"].rows) == 1


def test_someone_with_only_a_birth_and_a_stay_can_be_erased(ward, tmp_path):
    raw_study.write_files(tmp_path, seed=1, patients=5)
    patient, claims = "no-records", ward.hospital.datasets.create(kind=Dataset.Kind.CLAIMS, name="Claims")
    for name, row in (("patients", "1950,F"), ("stays", "2020-01-01,2020-01-02,inpatient")):
        with (tmp_path / f"{name}.csv").open("a") as file:
            file.write(f"{patient},{row}\n")
    add_files(claims, raw_study.parts_in(tmp_path), {})

    def kinds_naming_them():
        tables = ((it.kind, pl.read_parquet(io.BytesIO(it.table))) for it in claims.claims_files.all())
        return {
            kind
            for kind, it in tables
            if "patient" in it and ward.hospital.pseudonym(patient) in it["patient"]
        }

    assert kinds_naming_them() == {"patients", "stays"}
    admin = client_of(ward.admin)
    admin.post(admin.post(ward.url("erase"), {"identifier": patient}).url, {"typed": patient})
    run_jobs()
    assert not kinds_naming_them()


def test_the_methods_give_no_exact_count_of_cases():
    text = "20 patients each. Too few controls were found for 1,234 cases, or 1 case."
    rounded = "20 patients each. Too few controls were found for about 1,230 cases, or a few cases."
    assert with_rounded_cases(text, Disclosure()) == rounded


def test_a_small_count_cannot_be_had_by_subtraction():
    assert hidden_parts([3, 0, 40, 12], Unrounded()) == [True, False, False, True]
    assert hidden_parts([3, 4, 12], Unrounded()) == [True, True, False]
    assert not any(hidden_parts([3, 12], Unrounded(0)))
