"""FHIR as its specification defines it: statuses, Bundles, versions, references, codes and values."""

import json
from itertools import permutations

import pytest

from careweb.errors import Refusal
from mining.engines.logs.writing import log_table
from tests.engines.logs.standards import ICD_10, LOINC, RXNORM, SNOMED, coded, lines, resource

# Each kind's statuses in R4 and R5: those of what happened, and the rest.
STATUSES = {
    "Encounter": ("arrived triaged in-progress onleave finished discharged unknown", "planned cancelled"),
    "Procedure": ("in-progress on-hold stopped completed unknown", "preparation not-done"),
    "Observation": ("preliminary final amended corrected unknown", "registered cancelled"),
    "DiagnosticReport": ("partial preliminary final amended corrected appended", "registered cancelled"),
    "Immunization": ("completed", "not-done"),
    "ServiceRequest": ("active on-hold completed unknown", "draft revoked"),
    "MedicationRequest": ("active on-hold completed stopped ended unknown", "draft cancelled"),
    "MedicationDispense": ("completed unknown", "preparation in-progress cancelled on-hold stopped declined"),
    "MedicationAdministration": ("in-progress on-hold completed stopped unknown", "not-done"),
    "MedicationStatement": ("active completed stopped on-hold unknown recorded", "intended not-taken draft"),
}


def bundle(kind, *entries, **fields):
    return {"resourceType": "Bundle", "type": kind, "entry": list(entries)} | fields


def deletion(url, **fields):
    return {"request": {"method": "DELETE", "url": url}} | fields


@pytest.fixture
def column(read):
    return lambda name, *resources: log_table(read(lines(*resources)).log)[name].to_list()


def test_only_what_happened_is_kept(read):
    kept, left_out = [], []
    for kind, (yes, no) in STATUSES.items():
        kept += [resource(kind, "yes", status=status) for status in yes.split()]
        left_out += [resource(kind, "no", status=status) for status in [*no.split(), "entered-in-error"]]
    for kind in ("ServiceRequest", "MedicationRequest"):
        kept += [resource(kind, "yes", intent=intent) for intent in ("order", "reflex-order")]
        left_out += [resource(kind, "no", intent=intent) for intent in ("proposal", "plan", "option")]
        left_out.append(resource(kind, "no", doNotPerform=True))
    verified = {"Condition": "refuted differential provisional unconfirmed", "AllergyIntolerance": "refuted"}
    for kind, statuses in verified.items():
        kept.append(resource(kind, "yes", verificationStatus=coded(("v", "confirmed"))))
        left_out += [
            resource(kind, "no", verificationStatus=coded(("x", "1"), ("v", it))) for it in statuses.split()
        ]
    kept.append(resource("MedicationDispense", "yes", status="stopped", whenHandedOver="2024-01-01"))
    left_out.append(resource("MedicationStatement", "no", adherence={"code": coded(("a", "not-taking"))}))
    left_out.append(resource("MedicationStatement", "no", taken="n"))
    left_out.append(resource("Observation", "no", dataAbsentReason=coded(("d", "not-performed"))))
    found = read(lines(*kept, *left_out))
    assert (found.log.event_count, set(found.log.activity.names)) == (len(kept), {"yes", "Ordered: yes"})
    assert f"Left out {len(left_out)} resources of what did not happen: cancelled 5," in found.notes[1]


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps,
        lambda value: json.dumps(value, indent=2, sort_keys=True),
        lambda value: json.dumps([value], indent="\t").encode("utf-16"),
        lambda value: lines(bundle("batch-response", {"resource": value}), bundle("searchset")),
    ],
)
def test_a_bundle_is_read_however_it_is_saved(read, saved):
    def posted(key, body):
        return {"fullUrl": f"urn:uuid:{key}", "resource": body, "request": {"method": "POST"}}

    given = resource(
        "MedicationAdministration", None, "urn:uuid:a", id="1", context={"reference": "urn:uuid:v"}
    )
    entries = [
        posted("d", given | {"medicationReference": {"reference": "urn:uuid:m"}}),
        posted("e", given | {"medicationCodeableConcept": coded((RXNORM, "2", "Insulin"))}),
        posted("a", {"resourceType": "Patient", "id": "7", "gender": "male"}),
        posted("m", {"resourceType": "Medication", "code": coded((RXNORM, "1", "Heparin"))}),
        posted("l", {"resourceType": "Location"}),
        posted("o", resource("Observation", patient="urn:uuid:l")),
    ]
    log = read(saved(bundle("transaction", *entries))).log
    assert (log.case_ids, log.activity.names) == (["7"], ["Heparin", "Insulin"])
    assert (log.case_attributes["gender"][0], log.case_attributes["visit"][0]) == ("male", "v")


def test_a_bundle_cut_short_is_refused_by_its_line(read):
    text = json.dumps(bundle("collection", {"resource": resource("Procedure")}), indent=1)
    with pytest.raises(Refusal, match="Line 9 of “upload” is not a whole"):
        read("\n".join(text.splitlines()[:9]))


def test_the_latest_version_holds_in_any_order(column):
    def version(name, updated):
        return resource("Procedure", name, id="1", meta={"lastUpdated": updated})

    versions = [version("old", "2024-02-01T11:00:00+02:00"), version("new", "2024-02-01T09:30:00.5Z")]
    versions += [resource("Procedure", f"v{n}", id="2", meta={"versionId": str(n)}) for n in (9, 10)]
    for order in (versions, versions[::-1]):
        assert column("activity", *order) == ["new", "v10"]


def test_what_is_deleted_goes_unless_it_came_back(column):
    deleted = bundle("transaction", deletion("Procedure/1"), deletion("https://host/Procedure/2"))
    dated = bundle("transaction", deletion("Procedure/3"), meta={"lastUpdated": "2024-02-01T00:00:00Z"})
    march = {"lastUpdated": "2024-03-01T00:00:00Z"}
    procedures = [resource("Procedure", key, id=key, meta=march) for key in "123"]
    assert column("activity", deleted, *procedures, dated, resource("Condition", "C", id="1")) == ["3", "C"]


def test_a_history_lists_its_newest_version_first(column):
    def entry(key, name):
        return {"resource": resource("Procedure", name, id=key)}

    entries = [
        entry("1", "new"),
        deletion("Procedure/1"),
        entry("1", "old"),
        deletion("Procedure/2"),
        entry("2", "x"),
    ]
    assert column("activity", bundle("history", *entries)) == ["new"]


def test_every_kind_of_reference_finds_its_patient(read):
    number = {"system": "http://host/mrn", "value": "A1"}
    inner = {"resourceType": "Patient", "id": "c"}
    same = ["Patient/7", "https://host/r4/Patient/7/_history/2", "Patient?identifier=A1", "Patient?_id=7"]
    same += ["Patient?identifier=http%3A%2F%2Fhost%2Fmrn%7CA1", {"identifier": number}, "Patient/merged"]
    log = read(
        lines(
            {"resourceType": "Patient", "id": "7", "identifier": [number]},
            {
                "resourceType": "Patient",
                "id": "merged",
                "link": [{"type": "replaced-by", "other": {"reference": "Patient/7"}}],
            },
            *(resource("Procedure", patient=subject) for subject in same),
            resource("Procedure", patient="#c", contained=[inner | {"identifier": [number]}]),
            resource("Encounter", patient="Patient/7", id="v"),
            resource("Procedure", patient=None, encounter={"reference": "Encounter/v"}),
            *(resource("Procedure", patient="#c", id=key, contained=[inner]) for key in "12"),
            *(resource("Procedure", patient=f"https://{host}/Patient/8") for host in "ab"),
            *(resource("Observation", patient=f"{kind}/7") for kind in ("Location", "Device", "Group")),
        )
    ).log
    assert dict(zip(log.case_ids, log.lengths.tolist(), strict=True)) == {
        "7": 10, "Procedure 1#c": 1, "Procedure 2#c": 1, "a/8": 1, "b/8": 1
    }  # fmt: skip


def test_one_code_is_one_activity(column):
    loinc, local = (LOINC, "2160-0", "Creatinine"), ("lab", "CREA", "Crea")
    concepts = [
        coded(loinc),
        coded(local, loinc),
        coded(loinc[:2]),
        coded((*loinc[:2], "Creat")),
        coded(local),
    ]
    assert set(column("activity", *(resource("Observation", it) for it in concepts))) == {"Creatinine"}
    both = [(SNOMED, "84757009", "Epilepsy"), (ICD_10, "G40.9", "Epilepsy, unspecified")]
    assert (
        len(set(column("activity", *(resource("Condition", coded(*it)) for it in permutations(both))))) == 1
    )
    alike = [resource("Observation", coded((LOINC, code, "Glucose"))) for code in ("2345-7", "2350-7")]
    assert column("activity", *alike) == ["Glucose (2345-7)", "Glucose (2350-7)"]


def test_drugs_stay_apart_wherever_their_names_are(read):
    def given(url, **fields):
        return resource("MedicationAdministration", None, medicationReference={"reference": url}, **fields)

    parts = [{"itemCodeableConcept": coded((RXNORM, name[0], name))} for name in ("Codeine", "Aspirin")]
    found = read(
        lines(
            *(given(f"Medication/{key}") for key in ("x", "y", "one", "two")),
            given(
                "#m",
                contained=[
                    {"resourceType": "Medication", "id": "m", "code": coded((RXNORM, "1", "Heparin"))}
                ],
            ),
            {"resourceType": "Medication", "id": "one", "ingredient": parts[:1]},
            {"resourceType": "Medication", "id": "two", "ingredient": parts},
        )
    )
    assert found.log.activity.names == [
        "Aspirin + Codeine",
        "Codeine",
        "Heparin",
        "Medication x",
        "Medication y",
    ]
    assert "2 Medications that it does not hold" in found.notes[1]


def test_free_text_is_read_only_where_several_patients_share_it(read):
    secret = {"text": "Found by Ann Lee"}
    found = read(
        lines(
            *(resource("Condition", {"text": "Chest pain"}, f"Patient/{n}") for n in range(5)),
            *(resource("Condition", {"text": "Seen 2024-01-01"}, f"Patient/{n}") for n in range(5)),
            *(resource("Condition", secret) for _ in range(9)),
            resource("Procedure", coded(("local", "P1")) | secret),
            resource("Encounter", secret, **{"class": {"code": "EMER"}}),
            resource("Observation", secret, valueInteger=5),
            resource("Observation", valueCodeableConcept=secret),
            resource("Observation", valueString=secret["text"]),
            resource("MedicationRequest", None, medicationReference={"display": secret["text"]}),
        )
    ).log
    assert found.result.names == []
    assert set(found.activity.names) == {
        "Chest pain", "Condition (free text)", "P1", "EMER", "Observation (free text)", "A",
        "Ordered: MedicationRequest (free text)",
    }  # fmt: skip


def test_each_kind_of_value_is_a_result(read):
    def amount(value, code, **fields):
        return {
            "value": value,
            "unit": "as typed",
            "system": "http://unitsofmeasure.org",
            "code": code,
        } | fields

    pressures = [
        {"code": coded((LOINC, name, name)), "valueQuantity": amount(value, "mm[Hg]")}
        for name, value in (("Sys", 120), ("Dia", 80))
    ]
    values = {
        "<5 mg/L": {"valueQuantity": amount(5, "mg/L", comparator="<")},
        "1.025": {"valueQuantity": amount(1.025, "1")},
        "0 g/L": {"valueQuantity": {"value": 0, "unit": "g/L"}},
        "code 10828004": {"valueCodeableConcept": coded((SNOMED, "10828004"))},
        "Negative": {"valueString": "Negative"},
        "False": {"valueBoolean": False},
        "1:128": {"valueRatio": {"numerator": {"value": 1}, "denominator": {"value": 128}}},
        "3-5": {"valueRange": {"low": {"value": 3}, "high": {"value": 5}}},
        "Dia=80 mm[Hg]; Sys=120 mm[Hg]": {"component": pressures},
    }
    text = lines(*(resource("Observation", f"T{n}", **value) for n, value in enumerate(values.values())))
    assert log_table(read(text, decimal_mark="comma").log)["result"].to_list() == list(values)


def test_an_unknown_unit_keeps_numbers_apart_by_their_activity(events):
    tests = [("A", "drops"), ("B", "drops"), ("B", "spoons")]
    text = lines(
        *(resource("Observation", name, valueQuantity={"value": 2, "unit": unit}) for name, unit in tests)
    )
    assert events(text) == [f"p|{name}|2024-01-01||2" for name in ("A", "B (drops)", "B (spoons)")]


def test_a_year_or_a_month_gives_way_to_a_fuller_date(read, events):
    text = lines(
        resource("Condition", "A", when="2015", recordedDate="2024-01-01", abatementDateTime="2016-05-01"),
        resource("Condition", "B", when="2024-01-02", abatementDateTime="2024-03"),
        resource("Condition", "C", when=None, onsetPeriod={"start": "2024-01-03", "end": "2024-01-09"}),
        resource("Observation", "D", when=None, effectiveTiming={"event": ["2024-01-04"]}),
        resource("Procedure", when="2015-03"),
        resource("Procedure", when=None, performedString="As a child"),
        {"resourceType": "Patient", "id": "p", "deceasedDateTime": "2024"},
    )
    assert events(text) == [f"p|{name}|2024-01-0{day}" for day, name in enumerate("ABCD", 1)]
    assert "Left out 3 resources with no date, or only a year or a month." in read(text).notes


def test_an_end_on_the_day_of_its_start_is_never_before_it(read):
    visit = resource("Encounter", period={"start": "2024-01-01T23:30:00-05:00", "end": "2024-01-01"})
    assert read(lines(visit), timezone="Asia/Tokyo").log.event_count == 1
