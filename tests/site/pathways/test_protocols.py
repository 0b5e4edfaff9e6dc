"""Importing a protocol, matching its names, and scoring an inferred pathway against it."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from mining.pathways.services import library
from tests.engines.pathways.foreign_models import bpmn
from tests.engines.pathways.reference import log_of
from tests.site.api.client import Api
from tests.site.ward import as_shown, client_of

PROTOCOL = bpmn("S triage; triage leukocytes; leukocytes consent; consent home", L='<lane name="Nurse"/>')


@pytest.fixture
def dataset(ward):
    return ward.add_log(log_of(*["Triage Leucocytes Release"] * 12, "Rarity"))


def test_a_protocol_is_imported_matched_checked_and_scored(ward, dataset):
    client = client_of(ward.researcher)
    sent = {"name": "P", "file": SimpleUploadedFile("p.bpmn", PROTOCOL.encode())}
    page = client.post(ward.url("library:new"), sent, follow=True)
    assert "Nurse" in page.text
    chosen = as_shown(page.context["form"]) | {"step0": "out", "step1": "=Release"}
    saved = ward.hospital.pathways.get()
    assert "Nurse" in client.post(ward.url("library:names", saved.pk), chosen, follow=True).text
    assert library.published(saved).activities == ["Leucocytes", "Release", "Triage"]
    assert client.post(ward.url("library:names", saved.pk), chosen).context["form"].errors

    for number in (1, 2):
        form = client.get(ward.url("conformance:new", dataset.pk), {"pathway": "P", "version": number})
        assert form.context["form"].initial["pathway"].number == number
    run = ward.study("pathway", dataset)
    page = client.get(ward.url("scoring:score", run.pk))
    assert "has 2 of the 2 workflow patterns" in page.text
    score = Api(ward.researcher)("get", "map_score", run.pk, pathway=saved.pk, version=1)
    assert (score["eff"], score["cfru"]) == (0, None)
    stages = client.get(ward.url("scoring:stages", run.pk), {"stage": 5}).text
    assert ("Triage → Leucocytes → Release" in stages, "Rarity" in stages) == (True, False)


def test_the_api_imports_and_matches(ward, dataset):
    api = Api(ward.researcher)
    saved = api("post", "pathways", body={"name": "P", "xml": PROTOCOL})
    assert "Nurse" in saved["import_notes"][0]
    matches = api("get", "pathway_names", saved["id"], log=dataset.pk)["matches"]
    assert matches[-1] == {"step": "triage", "activity": "Triage", "is_certain": True}
    body = {
        "revision": api("get", "draft", saved["id"])["revision"],
        "names": {"triage": "Triage", "home": None},
    }
    assert api("post", "pathway_names", saved["id"], body=body)["latest_version"] == 2
