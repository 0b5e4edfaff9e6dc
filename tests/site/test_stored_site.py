"""A backup that an earlier Careweb made must open in this one.

To add one for a release: CAREWEB_STORE_SITE=1 ./run test tests/site/test_stored_site.py -k store_this
"""

import json
import os
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from django.urls import is_valid_path

from careweb import __version__
from careweb.accounts.models import Member
from careweb.operations import backups
from mining.anomaly.results import AnomalyResults
from mining.datasets.services.logs.storage import load_log
from mining.engines.anomaly.context import scoring
from mining.engines.anomaly.context.model import Model
from mining.engines.logs.free_text import COLUMNS
from mining.models.bulk import unpack_arrays
from mining.models.monitors import Tuning
from mining.models.studies import ResultArrays, Run
from mining.pathways.results.runs import map_results
from mining.studies.services import studies
from mining.studies.services.kinds import STUDY_KINDS
from tests.site import stored_versions
from tests.site.database import undone
from tests.site.full_hospital import fill
from tests.site.ward import client_of

STORED = Path(__file__).with_name("stored")
PAGES, SCORES = "pages.json", "scores.json"


def opens(client, address):
    with undone():
        return client.get(address).status_code == 200


def scores_by_stored_detectors():
    runs = Run.objects.filter(arrays__name="model").order_by("pk")
    fitted = [(AnomalyResults(run).model(), run.version) for run in runs]
    for tuning in Tuning.objects.exclude(detector=None).order_by("pk"):
        fitted.append((Model.from_arrays(unpack_arrays(tuning.detector)), tuning.run.version))
    return [
        score
        for model, version in fitted
        for score in scoring.apply(model, load_log(version, with_text=COLUMNS)).score.tolist()
    ]


def check_ranked_by_score():
    """Runs from before there was a priority stay as they were, and the next run has one."""
    for run in Run.objects.filter(study__kind="anomaly", job__state="done"):
        assert not AnomalyResults(run).by_priority
        assert studies.revised_parameters(run, {}).rank_by == "priority"


def check_claims_studies_keep_their_design(client):
    """Runs from before there were controls say so, and the next run has them."""
    runs = Run.objects.filter(study__kind="patterns", job__state="done")
    assert runs
    for run in runs:
        assert "Case-crossover design: each case" in client.get(run.get_absolute_url(), follow=True).text
        assert STUDY_KINDS["patterns"].parameters_after_erasure(run, [])["design"] == "case-crossover"
        assert studies.revised_parameters(run, {}).has_controls


def check_figures_are_recounted():
    runs = Run.objects.filter(study__kind__in=["pathway", "conformance"])
    assert {(run.study.kind, run.job.state) for run in runs} == {("pathway", "done"), ("conformance", "done")}
    for shown in (map_results(run).map() for run in runs):
        for step in shown.pathway.steps:
            for ways in shown.ways(f"step-{step}").values():
                assert (
                    sum(it["instances"] for it in ways.values()) == shown.parts[f"step-{step}"]["instances"]
                )


@pytest.mark.skipif(not os.environ.get("CAREWEB_STORE_SITE"), reason="Only to store this version's site")
@pytest.mark.django_db(transaction=True)
def test_store_this_versions_site(ward):
    with transaction.atomic():
        addresses = fill(ward).values()
    # A fitted detector's weights do not compress, so one run keeps its own.
    fitted = ResultArrays.objects.filter(name="model")
    fitted.exclude(pk=fitted.earliest("pk").pk).delete()
    client = client_of(ward.add_member("admin", "researcher", "physician"))
    pages = [address for address in addresses if opens(client, address)]
    STORED.mkdir(exist_ok=True)
    with (STORED / f"{__version__}.zip").open("w+b") as file:
        backups.write(file, settings.SECRET_KEY)
        with ZipFile(file, "a") as archive:
            archive.writestr(PAGES, json.dumps(pages))
            archive.writestr(SCORES, json.dumps(scores_by_stored_detectors()))


@pytest.mark.parametrize(
    "name", sorted({f"{__version__}.zip", *(path.name for path in STORED.glob("*.zip"))})
)
def test_a_stored_site_opens_through_every_migration(db, name, subtests):
    with backups.opened(STORED / name) as archive:
        backups.load(archive)
        pages = list(filter(is_valid_path, json.loads(archive.read(PAGES))))
        scores = json.loads(archive.read(SCORES))
    if name == "0.1.0.zip":
        stored_versions.add_earlier_versions()
        before = stored_versions.as_stored()
    call_command("migrate", verbosity=0)
    call_command("makemigrations", check=True, dry_run=True)
    client = client_of(Member.objects.latest("pk"))
    assert len(pages) > 60 and scores
    assert scores_by_stored_detectors() == pytest.approx(scores, abs=0.01)
    if name == "0.1.0.zip":
        stored_versions.check_shared(*before)
        check_ranked_by_score()
        check_claims_studies_keep_their_design(client)
        check_figures_are_recounted()
    for address in pages:
        with subtests.test(address):
            assert opens(client, address)
