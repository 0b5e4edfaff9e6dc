"""Claims and knowledge bases as people save them."""

import numpy as np
import polars as pl
import pytest

from careweb.errors import Refusal
from mining.engines.logs.readers.options import ReadOptions
from mining.engines.patterns.coverage import unknown_codes
from mining.engines.patterns.files import large
from mining.engines.patterns.files.claims_builder import build_claims
from mining.engines.patterns.files.overlap import repeated_rows
from mining.engines.patterns.files.parts import read_part
from mining.engines.patterns.knowledge import Drug

DELIVERIES = "patient,date,drug,quantity\n007,2021-01-13,3400930000011,2\n7,2021-02-01,D2,\n"


@pytest.fixture
def load(tmp_path):
    def load(*files, **options):
        parts = []
        for role, text in files:
            (tmp_path / "file").write_text(text)
            parts.append(read_part(tmp_path / "file", role, ReadOptions(**options)))
        return build_claims((part.kind, part.frame) for part in parts)

    return load


def rows(claims):
    records = claims.deliveries
    columns = zip(records.patient, records.day, records.code, records.quantity, strict=True)
    return [(claims.patients[who], day, records.codes[code], packs) for who, day, code, packs in columns]


@pytest.mark.parametrize(
    "text",
    [
        DELIVERIES,
        DELIVERIES.replace("3400930000011", "3\u00a0400\u00a0930\u00a0000\u00a0011"),
        "Export\n\nQuantité;Code CIP;Date de délivrance;Patient ID\n"
        "2,0;3400930000011;13/01/2021;007\n\n;D2;01/02/2021; 7\n",
        "patient\tdate\tdrug\tqty\n007\t2021-01-13T00:30+01:00\t3400930000011.0\t2.0\n"
        "7\t2021-02-01 23:59-05:00\tD2\tNA\n",
    ],
)
def test_deliveries_however_they_are_written(load, text):
    assert rows(load(("deliveries", text))) == [("007", 18640, "3400930000011", 2), ("7", 18659, "D2", 1)]


@pytest.mark.parametrize(
    ("role", "text", "message"),
    [
        ("deliveries", DELIVERIES + "8,soon,D2,1\n9,soon,D2,1\n", "Row 4 .*“soon”.* 2 rows"),
        ("deliveries", DELIVERIES + "8,,D2,1\n", "Row 4 .*no date"),
        ("deliveries", DELIVERIES + ",2021-01-01,D2,1\n", "Row 4 .*no patient"),
        ("deliveries", DELIVERIES + "8,2021-01-01,3.40093E+12,1\n", "Row 4 .*spreadsheet has rounded"),
        ("deliveries", DELIVERIES + "8,2021-01-01,D2,-1\n", "Row 4 .*negative"),
        ("deliveries", DELIVERIES + "8,2021-01-01,D2,two\n", "Row 4 .*not a number"),
        ("deliveries", "patient,date,drug\n1,01/02/2021,D\n", "could be 1 February"),
        ("deliveries", "patient,date,drug\n", "no row"),
        ("diagnoses", "patient,code\n1,G40\n", "recognised as the date"),
        ("periods", "patient,start,end\n1,2021-02-01,2021-01-01\n", "Row 2 .*ends before"),
        ("drugs", "drug,generic\nD1,1\nD2,perhaps\n", "Row 3 .*“perhaps”"),
        (
            "drugs",
            "drug,generic\nD1,1\nD1,1\nD1,0\n",
            "Row 4 .*row 2 gives the same drug another generic status",
        ),
    ],
)
def test_bad_rows_are_named(load, role, text, message):
    with pytest.raises(Refusal, match=message):
        load((role, text))


def test_bad_rows_can_be_left_out(load):
    assert len(rows(load(("deliveries", DELIVERIES + "8,soon,D2,1\n"), skip_bad_rows=True))) == 2


def test_unknown_codes_are_counted_and_no_status_is_made_up(load):
    claims = load(("deliveries", DELIVERIES), ("drugs", "Drug,ATC,Group,Generic\nd2,n03ax14,438.0,\n"))
    assert claims.knowledge.drug("D2") == Drug("N03AX14", "438", None)
    assert [(gap.what.split()[-1], gap.commonest) for gap in unknown_codes(claims)] == [
        ("has", [("3400930000011", 1)]),
        ("status", [("D2", 1)]),
    ]


def test_parents_come_from_spelling_and_from_lists(load):
    knowledge = load(
        ("codes", "code,parent,description\nG40,G40-G47,Epilepsy\nG40-G47,G40,A loop\nN03,,Nephritis\n"),
        ("codes", "atc code,atc name\nN03,Antiepileptics\nN03A,Antiepileptics\nN03AX,Others\n"),
    ).knowledge
    assert {"G403", "G40", "G40-G47"} <= knowledge.diagnoses.lineage("G403")
    assert knowledge.classes.lineage("N03AX14") == {"N", "N03", "N03A", "N03AX", "N03AX14"}
    assert (knowledge.diagnoses.labels["N03"], knowledge.classes.labels["N03"]) == (
        "Nephritis",
        "Antiepileptics",
    )
    assert knowledge.diagnoses.lineage("192671") == {"192671"}  # An OMOP concept, not an ICD-9 code.


def test_the_french_tables(load):
    packs = "".join(
        f"6000000{n}\t300000{n}\t2 plaquettes de 30 comprimé(s)\tactive\t\t16/03/2011\t340093000001{n}\toui\n"
        for n in (1, 2)
    )
    group = "7\tEXEMPLINE 500 mg - MARQUE 500 mg, comprimé."
    knowledge = load(
        ("deliveries", "patient,date,drug\n1,2021-01-01,3400930000011\n1,2021-01-01,3000002\n"),
        ("drugs", packs),
        ("drugs", f"{group}\t60000001\t0\t1\n{group}\t60000002\t1\t2\n"),
        ("drugs", "60000001\tN03AX14\tMARQUE 500 mg, comprimé\tpage\n"),
    ).knowledge
    name = "Exempline 500 mg, comprimé"
    assert knowledge.drug("3400930000011") == Drug(
        "N03AX14", "7", False, "500 mg", 60, "MARQUE 500 mg, comprimé", name
    )
    assert knowledge.drug("3000002") == Drug("N03AX14", "7", True, "500 mg", 60, name, name)
    assert knowledge.classes.labels["N03AX14"] == "Exempline"


def test_a_french_product_is_in_the_group_of_its_own_strength(load):
    groups = "7\tEXEMPLINE 1000 mg - MARQUE\t60000002\t2\t1\n9\tEXEMPLINE 500 mg - MARQUE\t60000002\t1\t1\n"
    groups += "7\tEXEMPLINE 1000 mg - MARQUE\t60000003\t2\t2\n"
    deliveries = "patient,date,drug\n1,2021-01-01,60000002\n1,2021-01-01,60000003\n"
    drugs = load(("deliveries", deliveries), ("drugs", groups)).knowledge.drugs
    assert [(drug.group, drug.strength) for drug in drugs.values()] == [("9", "500 mg"), ("7", None)]


def test_a_column_of_concept_ids_has_no_parents_by_spelling(load):
    for column, lineage in (("condition_concept_id", {"80502"}), ("code", {"80502", "8050", "805"})):
        claims = load(("diagnoses", f"patient,date,{column}\n1,2021-01-01,80502\n"))
        assert claims.knowledge.diagnoses.lineage("80502") == lineage


def test_leading_zeros_lost_in_one_file_are_refused(load):
    deliveries = ("deliveries", "patient,date,drug\n007,2021-01-13,A\n120,2021-01-13,A\n")
    with pytest.raises(Refusal, match="leading zeros"):
        load(deliveries, ("periods", "patient,start\n7,2020-01-01\n120,2020-01-01\n"))
    both_exist = load(("deliveries", DELIVERIES), ("diagnoses", "patient,date,code\n7,2021-03-01,G40\n"))
    assert both_exist.patients == ["007", "7"]


def test_diagnoses_take_the_dates_of_their_stays(tmp_path):
    def read(stays):
        (tmp_path / "a.csv").write_text("subject_id,hadm_id,admittime,diagnosis\n" + stays)
        return read_part(tmp_path, "diagnoses", ReadOptions()).frame.rows()

    (tmp_path / "b.csv").write_text("subject_id,hadm_id,icd9_code\np,1,584\nq,1,038\np,2,428\n")
    with pytest.raises(Refusal, match="table of stays"):
        read_part(tmp_path, "diagnoses", ReadOptions())
    stays = "q,1,1970-01-03 10:00,FALL\np,1,1970-01-02 23:00,SEPSIS\n"
    assert read(stays + "p,2,1970-01-09 08:00,\n") == [("p", 1, "584"), ("q", 2, "038"), ("p", 8, "428")]
    with pytest.raises(Refusal, match="Row 4 cannot be read: it has no date"):
        read(stays)
    with pytest.raises(Refusal, match="two dates"):
        read(stays + "p,1,1970-01-09 08:00,\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient,sex\n7,0\n8,1\n", "either could be female"),
        ("patient,sex\n7,H\n8,M\n", "either could be female"),
        ("patient,sex\n7,F\n8,Smith\n", "Row 3 .*not F, M or empty"),
        ("patient,dob\n7,1950\n7,1951\n", "Row 3 .*another date of birth"),
        ("patient,dob\n7,old\n", "Row 2 .*not a date"),
    ],
)
def test_a_doubtful_table_of_patients_is_refused(load, text, message):
    with pytest.raises(Refusal, match=message):
        load(("patients", text))


def test_a_birth_year_of_two_digits_is_not_in_the_future(load):
    claims = load(
        ("deliveries", "patient,date,drug\na,2021-01-13,D\nb,2021-01-13,D\nc,2021-01-13,D\nd,2021-01-13,D\n"),
        ("patients", "patient,birth date\na,25/02/45\nb,13/01/25\nc,13/01/15\nd,13/01/71\n"),
    )
    assert claims.people.ages(np.arange(4), np.full(4, 18640)).tolist() == [75, 96, 6, 50]


def test_patients_supplies_and_stays_however_they_are_written(load):
    claims = load(
        (
            "deliveries",
            "patient;date;drug;days supply;end date\na;13/01/2021;D;30;\nb;01/02/2021;D;0;10/02/2021\n"
            "c;01/02/2021;D;lots;never\nc;05/02/2021;D;;01/02/2021\n",
        ),
        ("patients", "person;date de naissance;sexe\na;13/01/1971;2\nb;1971.0;1\nz;1900;1\n"),
        ("diagnoses", "patient,date,code,discharge date\na,2021-01-01,G40,2021-01-03\nb,2021-01-01,G40,\n"),
        ("stays", "patient,admitted,discharged\na,2021-01-04,2021-01-05\nb,2021-03-01,\n"),
    )
    assert claims.deliveries.supply.tolist() == [30, 10, 0, 0] and claims.people.sex.tolist() == [2, 1, 0]
    everyone, birthday = np.arange(3), np.full(3, 18640)
    assert [claims.people.ages(everyone, birthday - it).tolist() for it in (0, 1)] == [
        [50, 49, -1],
        [49, 49, -1],
    ]
    assert claims.stays.days_in(everyone, birthday - 11, birthday + 99).tolist() == [4, 1, 0]


@pytest.mark.parametrize("last_row", ["9;soon;D1;1;;\n", "9;01/02/2021;3.40093E+12;1;;\n", ""])
def test_a_file_read_in_parts_is_read_as_a_whole(load, tmp_path, monkeypatch, last_row):
    # Only the last date tells the order of day and month.
    lines = [f'{at % 7}.0;0{at % 9 + 1}/02/2021;D{at % 5};{at % 3},0;"é;{at % 5}";{at}\n' for at in range(60)]
    text = (
        "Export\n\npatient;date;drug;quantity;drug name;supply\n\n" + "\n".join(lines) + "1;28/02/2021;D;;;\n"
    )
    files = [("deliveries", text + last_row), ("deliveries", DELIVERIES.replace("007", "8"))]

    def read():
        claims = load(*files, skip_bad_rows=True)
        (tmp_path / "first").write_text(files[0][1])
        part = read_part(tmp_path / "first", "deliveries", ReadOptions(skip_bad_rows=True))
        found = rows(claims), claims.deliveries.supply.tolist(), claims.knowledge.classes.labels, part.skipped
        assert repeated_rows(part.frame, [part.frame[:9].cast({"patient": pl.String})]).sum() == 9
        return found, part.frame["patient"].dtype

    whole, _ = read()
    monkeypatch.setattr(large, "PART_BYTES", 300)
    in_parts, kind = read()
    assert in_parts == whole and kind != pl.String and len(whole[3]) == bool(last_row)
