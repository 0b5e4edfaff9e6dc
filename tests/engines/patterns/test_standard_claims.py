"""Who a study finds in OMOP and FHIR, by each code that a record has."""

from collections import Counter

import pytest

from mining.engines.logs.readers.options import ReadOptions
from mining.engines.logs.readers.standards.event_tables import read_clinical_records
from mining.engines.parameters import InvalidParameter
from mining.engines.patterns.claims_input import ClaimsInput
from mining.engines.patterns.claims_parameters import ClaimsQuery
from mining.engines.patterns.cohort import select_cohort
from mining.engines.patterns.files.claims_builder import build_claims, catalogues, tally
from mining.engines.patterns.files.omop_fhir import parts_of
from mining.engines.patterns.files.roles import RECORDS
from tests.engines.logs.standards import ATC, ICD_9, ICD_10, RXNORM, SNOMED, coded, folder, lines, resource

CONDITIONS = (
    "person_id,condition_concept_id,condition_source_value,condition_source_concept_id,condition_start_date\n"
)
DRUGS = "person_id,drug_concept_id,drug_exposure_start_date\n"


@pytest.fixture
def tables(tmp_path):
    def read(files):
        export = read_clinical_records([folder(tmp_path, files)], ReadOptions())
        return [(part.kind, part.frame) for part in parts_of(export, ReadOptions())[0]]

    return read


def found(claims, outcome):
    try:
        cohort = select_cohort(claims, ClaimsQuery(outcome=[outcome], design="case-crossover"))
    except InvalidParameter:
        return ""
    return "".join(claims.patients[patient] for patient in cohort.patients)


def items(claims, **query):
    listed, _, _, item = ClaimsInput(claims, ClaimsQuery(outcome=["G40"], **query)).events()
    return Counter(listed[number].label for number in item)


def test_an_omop_condition_is_found_by_its_concept_and_by_its_source_code(tables):
    rows = ["a,380378,G40.9,", "b,0,G40.81,", "c,380378,R56.8,", "d,380378,local,900", "e,80502,733.00,"]
    rows += ["f,4001,805.02,", "g,4002,F25..,", "h,4003,E880.9,", "i,4004,ICD10:E88.0,"]
    parts = tables(
        {
            "conditions.csv": CONDITIONS + "".join(f"{row},2024-06-01\n" for row in rows),
            "drugs.csv": DRUGS + "a,1,2020-01-01\n",
            "concept.csv": "concept_id,concept_name,vocabulary_id,concept_code\n"
            "900,Focal epilepsy,ICD10CM,G40.1\n",
            "ancestor.csv": "ancestor_concept_id,descendant_concept_id\n75909,80502\n380378,4002\n",
        }
    )
    claims = build_claims(parts)
    wanted = {"G40": "abd", "G40.9": "a", "R56": "c", "380378": "acdg", "733": "e", "805": "f", "80502": "e"}
    wanted |= {"75909": "e", "759": "", "400": "", "F25": "", "E88": "i", "ICD9:80502": "f"}
    assert {code: found(claims, code) for code in wanted} == wanted
    assert len(claims.diagnoses) == len(rows)
    listed = catalogues((kind, tally(it) if kind in RECORDS else it) for kind, it in parts).diagnoses.entries
    assert (listed["G40"].records, listed["380378"].records, listed["G401"].label) == (3, 4, "Focal epilepsy")
    assert not [code for code in listed if "/" in code]


def test_a_drug_is_in_every_one_of_its_classes(tables):
    classes = {51: "A01AD05", 52: "B01AC06", 53: "N02BA01", 54: "B01AA03", 55: "B01A"}
    concepts = "concept_id,concept_name,vocabulary_id,concept_code\n1,aspirin,RxNorm,x\n2,warfarin,RxNorm,y\n"
    claims = build_claims(
        tables(
            {
                "conditions.csv": CONDITIONS + "a,0,G40,,2024-06-01\na,0,I10,,2020-01-01\n",
                "drugs.csv": DRUGS + "a,1,2024-05-01\na,1,2024-05-02\na,2,2024-05-03\n",
                "concept.csv": concepts
                + "".join(f"{key},class {atc},ATC,{atc}\n" for key, atc in classes.items()),
                "ancestor.csv": "ancestor_concept_id,descendant_concept_id\n51,1\n52,1\n53,1\n"
                "55,1\n54,2\n55,2\n",
            }
        )
    )
    assert (
        items(claims, atc=["B01A"]) == items(claims, atc=["55"]) == {"class B01AC06": 2, "class B01AA03": 1}
    )
    assert items(claims, atc=["B01A"], item="atc3") == {"class B01A": 3}
    assert items(claims, atc=["N02"]) == {"class N02BA01": 2}
    assert items(claims) == {"aspirin": 2, "class B01AA03": 1}


def test_a_fhir_condition_is_found_by_any_of_its_codings(tables):
    epilepsy, seizure = (SNOMED, "84757009"), (ICD_10, "R56.8")
    concepts = {
        "a": coded((ICD_10, "G40.9"), epilepsy),
        "b": coded(epilepsy, (ICD_10, "G40.9")),
        "c": coded(epilepsy, seizure),
        "d": coded(("http://host/local", "3451")),
        "e": coded((ICD_9, "345.9")),
        "f": {"text": "Fit, seen by Ann Lee"},
    }
    resources = [resource("Condition", it, f"Patient/{who}", "2024-06-01") for who, it in concepts.items()]
    claims = build_claims(
        tables({"a.ndjson": lines(*resources, resource("MedicationRequest", when="2020-01-01"))})
    )
    wanted = {"G40": "ab", "84757009": "abc", "R56": "c", "345": "e", "3451": "d"}
    assert {code: found(claims, code) for code in wanted} == wanted
    assert "f" not in claims.patients


def test_a_fhir_drug_has_its_class_in_any_order_of_codings(tables):
    product, atc = (RXNORM, "1", "Keppra"), (ATC, "N03AX14", "levetiracetam")
    concepts = [coded(product, atc), coded(atc, product), coded(product), coded(atc)]
    given = [resource("MedicationDispense", it, when=f"2024-05-0{day}") for day, it in enumerate(concepts, 1)]
    conditions = [
        resource("Condition", coded((ICD_10, code)), when=day)
        for code, day in (("G40", "2024-06-01"), ("I10", "2020-01-01"))
    ]
    claims = build_claims(tables({"a.ndjson": lines(*given, *conditions)}))
    assert items(claims, atc=["N03A"]) == {"levetiracetam": 4}


def test_a_prescription_counts_unless_something_given_fills_it(tables):
    text = lines(
        resource("MedicationRequest", "unfilled"),
        resource("MedicationRequest", "ordered", id="r"),
        resource(
            "MedicationDispense", "pack", authorizingPrescription=[{"reference": "MedicationRequest/r"}]
        ),
        resource("MedicationRequest", "dose"),
        resource("MedicationAdministration", "dose", when="2024-01-20"),
        resource("MedicationRequest", "dose", "Patient/other"),
        resource("MedicationRequest", "dose", when="2023-01-01"),
        resource("MedicationStatement", "dose", when="2024-02-01"),
        resource("MedicationStatement", "at home"),
    )
    deliveries = build_claims(tables({"a.ndjson": text})).deliveries
    assert dict(zip(deliveries.codes, deliveries.code_counts.tolist(), strict=True)) == {
        "unfilled": 1, "pack": 1, "dose": 3, "at home": 1
    }  # fmt: skip


def people_and_stays(claims):
    days = (claims.people.birth_day, claims.stays.first, claims.stays.last)
    return [*(it.astype("datetime64[D]").astype(str).tolist() for it in days), claims.people.sex.tolist()]


def test_omop_gives_patients_stays_supplies_and_ingredients(tables):
    files = {
        "conditions.csv": f"visit_occurrence_id,{CONDITIONS}2,a,0,G40,,2024-06-01\n3,b,0,I10,,2020-01-04\n",
        "drugs.csv": "person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_date,days_supply\n"
        "a,3,2024-05-01,2024-05-03,0\na,1,2024-05-02,2024-05-02,30\na,4,2023-05-02,,\n",
        "person.csv": "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth\n"
        "a,8532,1960,2,3\nb,0,1970,,\n",
        "visits.csv": "person_id,visit_concept_id,visit_start_date,visit_end_date,visit_occurrence_id\n"
        "a,9201,2024-05-30,2024-06-02,1\na,9202,2024-01-01,2024-01-01,2\nb,262,2020-01-05,2020-01-01,3\n",
        "concept.csv": "concept_id,concept_name,concept_class_id\n1,codeine,Ingredient\n"
        "2,acetaminophen,Ingredient\n3,Co-codamol,Clinical Drug\n",
        "ancestor.csv": "ancestor_concept_id,descendant_concept_id\n1,3\n2,3\n",
    }
    claims = build_claims(tables(files))
    assert people_and_stays(claims) == [
        ["1960-02-03", "1970-07-01"], ["2024-05-30", "2020-01-05"], ["2024-06-02", "2020-01-05"], [2, 0]
    ]  # fmt: skip
    assert claims.deliveries.supply.tolist() == [3, 30, 0] and claims.diagnoses.inpatient.tolist() == [
        False,
        True,
    ]
    assert items(claims, item="ingredient", required=["2"]) == {"Codeine": 2, "Acetaminophen": 1}


def test_fhir_gives_patients_stays_and_supplies(tables):
    subject, drug = {"subject": {"reference": "Patient/a"}}, {"coding": [{"system": RXNORM, "code": "1"}]}
    given = subject | {"medicationCodeableConcept": drug}
    weeks = {"numberOfRepeatsAllowed": 2, "expectedSupplyDuration": {"value": 4, "code": "wk"}}
    march, month = {"start": "2024-03-01", "end": "2024-03-04"}, {"value": 30, "unit": "days"}
    resources = [
        ("Patient", {"id": "a", "gender": "male", "birthDate": "1960-02"}),
        ("Encounter", subject | {"class": {"code": "IMP"}, "period": {"start": "2024-01-01T23:00:00-05:00"}}),
        ("Encounter", subject | {"class": {"code": "AMB"}, "period": {"start": "2024-02-01"}}),
        ("Encounter", subject | {"class": [{"coding": [{"code": "IMP"}]}], "actualPeriod": march}),
        ("MedicationDispense", given | {"whenHandedOver": "2023-01-01", "daysSupply": month}),
        ("MedicationRequest", given | {"authoredOn": "2024-01-01", "dispenseRequest": weeks}),
    ]  # fmt: skip
    claims = build_claims(
        tables({"all.ndjson": lines(*({"resourceType": kind} | it for kind, it in resources))})
    )
    assert people_and_stays(claims) == [
        ["1960-02-15"],
        ["2024-01-01", "2024-03-01"],
        ["2024-01-01", "2024-03-04"],
        [1],
    ]
    assert claims.deliveries.supply.tolist() == [30, 84]
