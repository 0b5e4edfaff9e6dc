"""A hospital that has used every feature, and a search of all that the database holds."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
from django.db import connection

from mining.cases.services import saved
from mining.datasets.services.logs import storage
from mining.engines.criteria.cohorts import Definition
from mining.engines.logs.event_log import TextColumn
from mining.labels.services import labels
from mining.models.datasets import Cohort
from mining.models.labels import ThresholdPick
from mining.review.services import assigning, verdicts
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.site.claims import STUDY, add_claims, marked_claims
from tests.site.routes import all_expectations
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, marked_log, run_jobs

PATIENT = f"{IDENTIFIER}-17"
THEIRS, THEIR_ACTIVITY = "THEIRS-ALONE", "A step that nobody else had"


def full_log(seed=1):
    """With markup wherever a log has text, and one patient whose every kind of text is their own."""
    log = marked_log(seed=seed)
    patient = log.case_ids.index(PATIENT)
    theirs = log.case_of_event == patient

    def column(name, usual):
        return TextColumn.of([f"{THEIRS} {name}" if own else f"={usual} {MARKUP}" for own in theirs])

    activities = [log.activity[event] for event in range(log.event_count)]
    activities[np.flatnonzero(theirs)[0]] = THEIR_ACTIVITY
    remarks = [THEIRS if case == patient else f"={PRIVATE} {MARKUP}" for case in range(log.case_count)]
    return replace(
        log,
        activity=TextColumn.of(activities),
        result=column("result", "Result"),
        resource=column("resource", "Resource"),
        case_attributes={**log.case_attributes, f"=Remark {MARKUP}": TextColumn.of(remarks)},
        event_attributes={f"=Note {MARKUP}": column("note", PRIVATE)},
    )


def fill(ward):
    """Gives the address of every route, as tests/site/routes declares it."""
    ward.log = ward.add_log(full_log(2), f"Log {MARKUP}", shared=["group"])
    first = ward.study("anomaly", method="paper")
    storage.store_log(ward.log, full_log(), {"notes": [f"{PATIENT} has an odd time."]})
    cohort = saved.save_cohort(
        actor=ward.researcher,
        cohort=Cohort(dataset=ward.log),
        name="All",
        definition=Definition(lacks=["Nothing"]),
    )
    parameters = STUDY_KINDS["anomaly"].parameters.checked({"share": 0.05})
    studies.start_study(
        actor=ward.researcher,
        dataset=ward.log,
        kind="anomaly",
        name="On a cohort",
        parameters=parameters,
        cohort=saved.frozen(cohort),
    )
    run_jobs()
    case = ward.log.cases.get(identifier=PATIENT)
    labels.annotate(actor=ward.physician, case=case, anomalous=True)
    verdicts.give(actor=ward.physician, case=case, kind="justified", note=f"={THEIRS} {PRIVATE} {MARKUP}")
    declared = all_expectations(ward)
    assigning.assign(actor=ward.physician, cases=[case], reviewer=ward.physician)
    ThresholdPick.objects.create(run=first)
    claims = marked_claims()
    renamed = pl.col("patient").replace(claims.diagnoses["patient"][0], PATIENT)
    tables = {name: getattr(claims, name).with_columns(renamed) for name in ("deliveries", "diagnoses")}
    ward.study("patterns", add_claims(ward, replace(claims, **tables)), **STUDY)
    ward.upload(f"case,activity,time\n{PATIENT},{THEIRS},2024-01-01\n")
    return {name: ward.url(name, *expect.arguments) for name, expect in declared.items()}


def stored():
    """Each table's rows as bytes, with archives and Parquet files unpacked."""
    found = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT * FROM {table}")
            found[table] = [b" ".join(map(_unpacked, row)) for row in cursor.fetchall()]
    return found


def tables_with(*texts):
    """numpy keeps text as UTF-32."""
    needles = [text.encode(encoding) for text in texts for encoding in ("utf-8", "utf-32-le")]
    return {
        table for table, rows in stored().items() if any(needle in row for row in rows for needle in needles)
    }


def _unpacked(value):
    if not isinstance(value, bytes):
        return str(value).encode()
    if value.startswith(b"PAR1"):
        return pl.read_parquet(value).write_csv().encode()
    if value.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(value))
        return b" ".join(_unpacked(archive.read(name)) for name in archive.namelist())
    return value
