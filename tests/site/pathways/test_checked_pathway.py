"""A conformance run is tied to the pathway that it checked, and not to its name."""

from importlib import import_module

import pytest
from django.apps import apps

from mining.engines.synthetic.heart_failure import heart_failure_log, heart_failure_pathway
from mining.models.studies import Run
from mining.pathways.services import library
from tests.site.api.client import Api
from tests.site.ward import as_shown, client_of


def published(ward, name):
    return library.create(actor=ward.researcher, name=name, pathway=heart_failure_pathway())


@pytest.fixture(params=["now", "0.1.0"])
def replaced(request, ward):
    """A run on a pathway "P" that has been deleted, and another pathway of that name."""
    first = published(ward, "P")
    run = ward.study("conformance", ward.add_log(heart_failure_log(100)), pathway="P", version=1)
    assert list(client_of(ward.researcher).get(first.get_absolute_url()).context["studies"]) == [run.study]
    library.delete(actor=ward.researcher, saved=first)
    second = published(ward, "P")
    if request.param == "0.1.0":
        Run.objects.update(parameters={"pathway": "P", "version": 1})
        migration = import_module("mining.migrations.0011_erased_patients_and_checked_pathways")
        migration.tie_runs_to_their_pathways(apps, None)
    return run, second


def test_the_pages_do_not_take_one_for_the_other(ward, replaced):
    (run, second), client = replaced, client_of(ward.researcher)
    assert not client.get(second.get_absolute_url()).context["studies"]
    page = client.get(url := ward.url("conformance:again", run.pk))
    assert "which this study checked, has been deleted" in page.text
    untouched = as_shown(page.context["form"])
    assert "pathway" in client.post(url, untouched).context["form"].errors
    client.post(url, untouched | {"pathway": second.versions.get().pk})
    assert Run.objects.latest("pk").parameters["pathway_id"] == second.pk


def test_nor_does_the_api(ward, replaced):
    (run, second), api, other = replaced, Api(ward.researcher), published(ward, "Q")
    refused = api.send("post", "runs", run.study_id, body={})
    assert refused.status_code == 400 and "was deleted" in refused.text
    for given, expected in (({"pathway_id": None}, second), ({"pathway": "Q"}, other)):
        again = api("post", "runs", run.study_id, body={"parameters": given})
        assert again["parameters"]["pathway_id"] == expected.pk


def test_change_settings_says_when_it_chooses_a_newer_version(ward):
    saved, client = published(ward, "P"), client_of(ward.researcher)
    run = ward.study("conformance", ward.add_log(heart_failure_log(100)), pathway="P", version=1)
    url = ward.url("conformance:again", run.pk)
    assert "is now chosen" not in client.get(url).text
    newer = saved.versions.create(
        number=2, document=saved.versions.get().document, published_by=ward.researcher.user
    )
    page = client.get(url)
    assert "This run checked version 1. The newest, version 2, is now chosen." in page.text
    assert as_shown(page.context["form"])["pathway"] == newer.pk
