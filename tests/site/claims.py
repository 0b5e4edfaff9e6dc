"""Claims with the planted identifiers, dates and markup that the access tests look for."""

from dataclasses import replace
from datetime import date

import polars as pl

from mining.datasets.services.claims import add_files
from mining.engines.synthetic.claims import synthetic_claims
from mining.models.datasets import Dataset
from tests.site.ward import IDENTIFIER, MARKUP, YEAR

STUDY = {"outcome": ["G40", "G41"], "atc": ["N03A"], "switches": 1, "min_support": 5}


def marked_claims(patients=400):
    made = synthetic_claims(patients, deliveries_each=0, drugs=0, effect=0.2)
    marks = {
        "patient": f"{IDENTIFIER}-" + pl.col("patient"),
        "date": pl.col("date") - (date(2021, 1, 1) - date(YEAR, 1, 1)),
    }
    return replace(
        made,
        deliveries=made.deliveries.with_columns(**marks),
        diagnoses=made.diagnoses.with_columns(**marks),
        drugs=made.drugs.with_columns(
            **{name: f"={MARKUP} " + pl.col(name) for name in ("label", "group_label")}
        ),
        diagnosis_names=made.diagnosis_names.with_columns(pl.col("label") + f" {MARKUP}"),
    )


def add_claims(ward, made=None):
    dataset = ward.hospital.datasets.create(kind=Dataset.Kind.CLAIMS, name=f"Claims {MARKUP}")
    add_files(dataset, (made or marked_claims()).parts(), {})
    return dataset
