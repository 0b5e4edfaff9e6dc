"""OMOP and FHIR exports, as logs and as claims."""

import gzip
import json
import zipfile

import pytest

from careweb.errors import Refusal
from mining.engines.logs import limits
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.readers.standards.event_tables import read_clinical_records
from mining.engines.logs.writing import log_table
from mining.engines.patterns.files.claims_builder import build_claims
from mining.engines.patterns.files.omop_fhir import parts_of
from tests.engines.logs.standards import FHIR, OMOP, lines


def packed(tmp_path, files):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(f"export/{name}", content)
    return tmp_path / "export.zip"


def rows(path, **options):
    return log_table(read_log(path, ReadOptions(**options)).log).fill_null("").rows()


def claims_of(path):
    parts, _ = parts_of(read_clinical_records([path], ReadOptions()), ReadOptions())
    return build_claims((part.kind, part.frame) for part in parts)


def test_omop_tables_are_told_by_their_columns(tmp_path):
    extra = {"notes.pdf": b"%PDF-1.4", "concept_relationship.csv": 'concept_id_1,concept_id_2\n"1,2'}
    path = packed(tmp_path, OMOP | extra)
    assert sorted(rows(path, timezone="Europe/Paris")) == [
        ("1", "Epilepsy", "2024-01-01T09:30:00Z", "2024-01-01", ""),
        ("1", "Inpatient Visit", "2024-01-01", "2024-01-03", ""),
        ("1", "Measurement NA+", "2024-01-02", "", "139.5"),
        ("1", "Valproate 500 mg", "2024-01-02", "2024-02-01", ""),
        ("2", "Death", "2024-03-05", "", ""),
        ("2", "Drug 99", "2024-03-01", "", ""),
    ]
    log = read_log(path).log
    assert {name: log.case_attributes["gender"][case] for case, name in enumerate(log.case_ids)} == {
        "1": "Female",
        "2": "Male",
    }


def test_a_visit_can_be_the_case_and_a_bad_row_names_its_file(tmp_path):
    path = packed(tmp_path, OMOP)
    with pytest.raises(Refusal, match=r"Row 3 .* no case .*\(in “drug_exposure.csv”\)"):
        rows(path, case="visit")
    assert {row[0] for row in rows(path, case="visit", skip_bad_rows=True)} == {"10"}


def test_one_omop_table_is_read_as_it_stands_if_its_own_columns_are_named(tmp_path):
    (path := tmp_path / "drugs.csv").write_text(OMOP["drug_exposure.csv"])
    assert [row[1] for row in rows(path)] == ["Drug 20", "Drug 99"]
    assert (
        rows(path, case="person_id", activity="drug_concept_id", start="drug_exposure_start_date")[0][1]
        == "20"
    )


def test_omop_as_claims_keeps_classes_and_periods(tmp_path):
    claims = claims_of(packed(tmp_path, OMOP))
    assert (claims.patients, claims.deliveries.codes, claims.diagnoses.codes) == (
        ["1", "2"],
        ["20", "99"],
        ["30"],
    )
    assert {"N03A", "N03AG01"} <= claims.drug_classes[0]
    assert claims.knowledge.diagnoses.labels["30"] == "Epilepsy"
    assert claims.periods.patient.tolist() == [0]


def test_fhir_resources_become_events(tmp_path):
    for name, content in FHIR.items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content.encode()))
    (tmp_path / "manifest.json").write_text(json.dumps({"output": []}, indent=1))
    assert rows(tmp_path) == [
        ("p", "EMER", "2024-01-01T08:00:00Z", "2024-01-01T12:00:00Z", ""),
        ("p", "Sepsis", "2024-01-01T08:30:00Z", "", ""),
        ("p", "CRP", "2024-01-01T09:00:00Z", "", "<5"),
        ("p", "Note", "2024-01-01T09:10:00Z", "", ""),
        ("p", "Ordered: Amoxicillin", "2024-01-01T10:00:00Z", "", ""),
        ("p", "Death", "2024-02-01", "", ""),
    ]
    claims = claims_of(tmp_path)
    assert (claims.deliveries.codes, claims.knowledge.drug_name("723")) == (["723"], "Amoxicillin")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.ndjson": FHIR["events.ndjson"][:-9]}, "Line 8 of “a.ndjson” is not a whole"),
        ({"a.ndjson": '{"resourceType": "Condition", "code": ' + "[" * 9999}, "Line 1"),
        (
            {"a.ndjson": lines({"resourceType": "Condition", "subject": 7, "code": [[]], "contained": 1})},
            "no case",
        ),
        ({"a.ndjson": FHIR["people.ndjson"].splitlines()[1]}, "holds no events"),
        ({"a.json": '{"a": 1}'}, "neither OMOP nor FHIR"),
        ({"a.csv": "case,activity,time\n", "b.csv": "case,activity,time\n"}, "header but no rows"),
        ({"person.csv": OMOP["person.csv"], "concept.csv": OMOP["concept.csv"]}, "belong to one stay"),
    ],
)
def test_what_is_not_a_whole_export_is_refused(tmp_path, files, cause):
    with pytest.raises(Refusal, match=cause):
        rows(packed(tmp_path, files))


def test_the_limits_hold_for_all_the_files_together(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2500)
    with pytest.raises(Refusal, match="unpacked bytes"):
        rows(packed(tmp_path, {f"{number}.csv.gz": gzip.compress(b"x" * 1000) for number in range(3)}))


def test_a_patient_who_performs_is_not_named_as_the_resource(read):
    common = {"resourceType": "Observation", "subject": {"reference": "Patient/p"}, "issued": "2024-01-01"}
    performers = [{"reference": f"{kind}/1", "display": kind} for kind in ("Patient", "Practitioner")]
    log = read(lines(*(common | {"performer": [who]} for who in performers))).log
    assert log.resource.names == ["Practitioner"]
