"""OMOP and FHIR through the wizard, and cohorts of claims."""

from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from mining.cases.services import attrition, deriving, saved
from mining.datasets.services.claims import load_claims
from mining.engines.criteria.cohorts import Definition
from mining.models.datasets import Cohort, Version
from tests.engines.logs.standards import FHIR, OMOP
from tests.site.ward import client_of, run_jobs


def imported(ward, files, kind):
    sent = [SimpleUploadedFile(name, content.encode()) for name, content in files.items()]
    client_of(ward.admin).post(ward.url("new_upload", kind), {"file": sent})
    run_jobs()
    return ward.confirm(ward.hospital.uploads.get()).context["dataset"]


@pytest.mark.parametrize(
    ("files", "kind", "counts"),
    [
        (OMOP, "log", (2, 6)),
        (FHIR, "log", (1, 6)),
        (OMOP, "standard-claims", (2, 3)),
        (FHIR, "standard-claims", (1, 2)),
    ],
)
def test_several_files_are_imported_at_once(ward, files, kind, counts):
    version = imported(ward, files, kind).version
    assert (version.case_count, version.event_count) == counts
    assert (version.dataset.name == "Claims") == (kind != "log")


@pytest.mark.parametrize(
    ("definition", "patient"),
    [
        (Definition(has_any=["Drug N03A — Antiepileptics"]), "1"),
        (Definition(lacks=["Diagnosis 30"]), "2"),
        (Definition(first_day=date(2024, 2, 1)), "2"),
        (Definition(least_days=1), "1"),
    ],
)
def test_a_run_on_claims_gets_its_cohorts_patients(ward, definition, patient):
    dataset = imported(ward, OMOP, "standard-claims")
    cohort = saved.save_cohort(
        actor=ward.admin, cohort=Cohort(dataset=dataset), name="x", definition=definition
    )
    assert attrition.live(ward.admin, dataset, definition).size == 1
    run = ward.start("anomaly", dataset)
    run.cohort = saved.frozen(cohort)
    deriving.derive_version(run)
    claims = load_claims(run.version)
    assert claims.patients == [ward.hospital.pseudonym(patient)]
    assert (claims.deliveries.patient.tolist(), claims.deliveries.codes) == (
        [0],
        ["20" if patient == "1" else "99"],
    )
    assert client_of(ward.researcher).get(ward.url("cohort:new", dataset.pk)).status_code == 200
    run.delete()
    deriving.drop_unused(dataset)
    assert (Version.objects.count(), len(load_claims(dataset.version).patients)) == (1, 2)
