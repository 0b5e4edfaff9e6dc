"""A kind of study is one folder and one line in INSTALLED_APPS."""

import sys
from importlib import import_module
from pathlib import Path

import pytest
from django.test import override_settings
from django.urls import clear_url_caches
from django.utils.functional import empty

import mining
from mining import features
from mining.engines.stats.disclosure import Disclosure
from mining.engines.time_units import DAY
from mining.models.studies import Run
from mining.studies.services.kinds import STUDY_KINDS
from tests.site.api.client import Api
from tests.site.ward import as_shown, client_of, marked_log, run_jobs

READ_THE_KINDS = ["careweb.urls", "mining.urls", "mining.studies.urls", "mining.studies.api"]


def forget_features():
    features.declared.cache_clear()
    STUDY_KINDS._wrapped = empty
    clear_url_caches()


@pytest.fixture
def restarted_with_new_kind(settings):
    import_module(settings.ROOT_URLCONF)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mining, "__path__", [*mining.__path__, str(Path(__file__).with_name("new_kind"))])
        for name in READ_THE_KINDS:
            package, _, module = name.rpartition(".")
            patch.delattr(sys.modules[package], module)
            patch.delitem(sys.modules, name)
        with override_settings(INSTALLED_APPS=[*settings.INSTALLED_APPS, "mining.stays"]):
            forget_features()
            yield
    forget_features()


def test_a_new_kind_has_a_form_a_job_pages_a_report_the_api_and_erasure(ward, restarted_with_new_kind):
    log, client = marked_log(), client_of(ward.researcher)
    stays = {
        name: (log.finish[begin:end].max() - log.start[begin:end].min()) / DAY
        for name, begin, end in zip(log.case_ids, log.offsets, log.offsets[1:], strict=False)
    }
    days = sum(sorted(stays.values())[19:21]) / 2
    long = [name for name, stay in stays.items() if stay > days]
    assert len(long) == 40

    url = ward.url("stays:new", ward.log.pk)
    assert url in client.get(ward.url("choose_study")).text
    form = client.get(url).context["form"]
    assert client.post(url, as_shown(form) | {"days": -1}).context["form"].errors.keys() == {"days"}
    client.post(url, as_shown(form) | {"days": days})
    run_jobs()
    run = Run.objects.get()
    assert "40 of 60 stays were long." in client.get(run.get_absolute_url()).text
    assert run.get_absolute_url() in client.get(ward.url("run_details", run.pk)).text
    assert client.get(ward.url("stays:again", run.pk)).context["form"]["days"].value() == days
    sections = client.get(ward.url("report", run.pk)).context["sections"]
    assert [("Long stays", Disclosure().count(40))] in [section.facts for section in sections]
    case_page = ward.url("case:page", ward.log.pk, ward.hospital.pseudonym(long[0]))
    assert "This stay was long." in client.get(case_page).text

    api = Api(ward.researcher)
    body = {"dataset": ward.log.pk, "kind": "stays", "parameters": {"days": days}}
    second = api("post", "studies", body=body)["id"]
    run_jobs()
    assert api("get", "results", second) == {"summary": {"cases": 60, "long": 40}}

    ward.erase(long[0])
    for run in Run.objects.all():
        assert "39 of 59 stays were long." in client.get(run.get_absolute_url()).text
        assert (len(run.results.is_long()), run.results.is_long().sum()) == (59, 39)
