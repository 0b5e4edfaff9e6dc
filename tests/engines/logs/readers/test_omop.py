"""The conventions of the OMOP Common Data Model, and Athena's vocabulary."""

import zipfile

import polars as pl
import pytest

from mining.engines.logs import limits
from mining.engines.logs.readers.options import TableOptions
from mining.engines.logs.readers.reading import read_log
from mining.engines.logs.readers.standards.event_tables import read_clinical_records
from mining.engines.logs.readers.standards.omop import vocabulary
from tests.engines.logs.standards import OMOP, folder

MEASUREMENT = "person_id,measurement_concept_id,measurement_date,"


def test_a_result_keeps_its_operator_unit_and_code(events):
    rows = {
        "4171756,5,0,,mg/L,": "<5 mg/L",
        "4171754,5,,,,": "<=5",
        "4172704,90,,8840,,": ">90 unit 8840",
        "4171755.0,1.5,,,,": ">=1.5",
        "4172703,7,,,,": "7",
        ",3,,,,<3": "<3",
        ",,9191,,,": "Positive",
        ",,45878583,,,": "code 45878583",
        ",,0,,,neg": "neg",
        ",,,,,Rang Ann Lee": "",
    }
    columns = "operator_concept_id,value_as_number,value_as_concept_id,unit_concept_id,"
    columns += "unit_source_value,value_source_value"
    text = MEASUREMENT + columns + "".join(f"\n{n},1,2024-01-01,{row}" for n, row in enumerate(rows))
    assert [f"{line}||".split("|")[4] for line in events(text)] == list(rows.values())


def test_midnight_is_an_unknown_time_and_a_time_may_stand_apart(events):
    rows = [
        "2024-01-01 00:00:00.000,",
        ",09:30:00",
        "2024-01-01T00:00:00Z,10:15",
        "2024-01-01 11:00:00,",
        ",00:00",
    ]
    text = MEASUREMENT + "measurement_datetime,measurement_time"
    text += "".join(f"\n{n},1,2024-01-01,{row}" for n, row in enumerate(rows))
    assert [line.split("|")[2][10:16] for line in events(text)] == ["", "T09:30", "T10:15", "T11:00", ""]


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles", "Pacific/Auckland"])
def test_an_end_at_midnight_is_not_before_a_start_on_that_day(events, zone):
    text = (
        "person_id,visit_concept_id,visit_start_date,visit_start_datetime,visit_end_date,visit_end_datetime,"
    )
    text += "visit_source_value\n1,77,2024-01-01,2024-01-01 23:00:00,2024-01-01,2024-01-01 00:00:00,V-1042"
    assert events(text, timezone=zone)[0].split("|")[1::2] == ["Visit 77", "2024-01-01"]


@pytest.mark.parametrize("saved", ["folder", "zip", "parquet"])
def test_a_vocabulary_past_every_limit_gives_the_concepts_in_use(tmp_path, monkeypatch, saved):
    others = range(1000, 1400)
    files = {
        "drug_exposure.csv": OMOP["drug_exposure.csv"],
        "CONCEPT.csv": "concept_id\tconcept_name\tvocabulary_id\tconcept_code\n"
        + "".join(f'{n}\t"Unclosed {n}\tSNOMED\t{n}\n' for n in others)
        + '20\tTube 12"\tRxNorm\t1\n40\tValproic acid\tATC\tN03AG01\n',
        "CONCEPT_ANCESTOR.csv": "ancestor_concept_id\tdescendant_concept_id\n1000\t20\n"
        + "".join(f"40\t{n}\n41\t{n}\n" for n in [*others, 20]),
        "CONCEPT_RELATIONSHIP.csv": "concept_id_1\tconcept_id_2\n" + "1\t2\n" * 5000,
    }
    path = tmp_path
    if saved == "zip":
        with zipfile.ZipFile(path := tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    elif saved == "parquet":
        ancestors = pl.read_csv(files.pop("CONCEPT_ANCESTOR.csv").encode(), separator="\t")
        ancestors.write_parquet(folder(path, files) / "CONCEPT_ANCESTOR.parquet")
    else:
        folder(path, files)
    monkeypatch.setattr(vocabulary, "PART_BYTES", 2000)
    monkeypatch.setattr("mining.engines.logs.readers.standards.omop.tables._HEAD_BYTES", 2000)
    for limit, amount in {"ROWS": 300, "FILE_BYTES": 9000, "UNPACKED_BYTES": 5000}.items():
        monkeypatch.setattr(limits, limit, amount)
    assert read_log(path).log.activity.names == ["Drug 99", 'Tube 12"']
    assert sorted(read_clinical_records([path], TableOptions()).ancestors.rows()) == [
        ("20", "1000", '"Unclosed 1000', None),
        ("20", "40", "Valproic acid", "N03AG01"),
        ("20", "41", None, None),
    ]
