"""Follows every link of a full hospital, and looks for what was planted in its data."""

import csv
import io
import json
import re
import zipfile
from base64 import b64decode
from collections import Counter
from unittest.mock import patch
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

import lxml.etree
import lxml.html
import pytest
from django.apps import apps
from django.db.models import CharField, EmailField, TextField, Value
from django.db.models.functions import Concat, Left
from django.http import HttpResponse
from django.urls import resolve

from mining.jobs.services import runner
from mining.models.datasets import Trace
from tests.site.database import undone
from tests.site.full_hospital import fill
from tests.site.leaks import A_DATE, all_text
from tests.site.ward import IDENTIFIER, MARKUP, PRIVATE, Ward, client_of

PLANTED = f"=1+1\"'>{MARKUP}"
# Text that Careweb itself makes and reads back. Every other text field gets the marker.
OWN_WORDS = re.compile(
    r".*(hash|key|\.kind|Reason.activity|password|pseudonym|timezone)|mining.(ResultArrays|Column).name"
    r"|mining.Chunk.content|mining.Run.(chosen_)?level"
)
VISITS_A_ROUTE = 2


@pytest.fixture(scope="module")
def full(django_db_setup, django_db_blocker):
    """The ward and its addresses, made once: each test's own transaction lies within this one."""
    with django_db_blocker.unblock(), undone(), patch.object(runner, "HEARTBEAT_SECONDS", 3600):
        ward = Ward("Test hospital")
        yield ward, fill(ward).values()


def crawl(member, addresses):
    """Each response that the member can reach, a few for each route and set of options."""
    client, waiting, seen, visits = client_of(member), list(addresses), set(), Counter()
    for address in waiting:
        parts = urlsplit(address)
        if address in seen or not parts.path.startswith("/h/"):
            continue
        seen.add(address)
        match = resolve(parts.path)
        words = [word for name, word in match.kwargs.items() if name in ("extension", "format", "kind")]
        visits[route := (match.view_name, *words, *sorted(parse_qs(parts.query)))] += 1
        if visits[route] > VISITS_A_ROUTE:
            continue
        with undone():
            response = client.get(address)
            if response.streaming:
                response = HttpResponse(response.getvalue(), headers=response.headers)
        if response.status_code == 302:
            waiting.append(response.url)
        elif response.status_code == 200:
            yield address, response
            if response["Content-Type"].startswith("text/html"):
                links = lxml.html.fromstring(response.content or "<p>").xpath(
                    "//@href | //@hx-get | //@data-post-to"
                )
                waiting += [urldefrag(urljoin(address, link)).url for link in links]


def test_a_researcher_can_fetch_no_identifier_and_no_date(db, full, subtests):
    ward, addresses = full
    # The leading digits of a time since 1970, whether in seconds or in anything finer.
    moments = {str(int(at.timestamp())) for at in Trace.objects.values_list("started_at", flat=True)}
    a_moment = re.compile(rf"(?<![\d.])({'|'.join(moments)})")
    pages = list(crawl(ward.researcher, addresses))
    assert len(pages) > 60
    for address, response in pages:
        with subtests.test(address):
            text = all_text(response)
            assert IDENTIFIER not in text
            assert PRIVATE not in text
            assert not A_DATE.search(text)
            assert not a_moment.search(text)


def test_markup_and_formulas_in_every_text_field_stay_inert(db, full, subtests):
    ward, addresses = full
    everyone = ward.add_member("admin", "researcher", "physician")
    for model in [*apps.get_app_config("mining").get_models(), *apps.get_app_config("accounts").get_models()]:
        for field in filter(is_free_text, model._meta.fields):
            marked = Concat(Value(PLANTED), field.name, output_field=TextField())
            model._base_manager.update(**{field.name: Left(marked, field.max_length or 10_000)})
    checked = Counter()
    for address, response in crawl(everyone, addresses):
        with subtests.test(address):
            check(response.content, response["Content-Type"], checked)
    assert min(checked[kind] for kind in ("page", "chart", "drawing", "table")) >= 2, checked


def is_free_text(field):
    is_text = isinstance(field, CharField | TextField) and not isinstance(field, EmailField)
    return is_text and not field.choices and not OWN_WORDS.fullmatch(str(field))


def check(content, kind, checked):
    """Counts, by kind, what held the marker, which shows that the check had something to find."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        for name in archive.namelist():
            check(archive.read(name), name.rpartition(".")[2], checked)
    elif "csv" in kind:
        checked["table"] += b"onerror" in content
        for row in csv.reader(io.StringIO(content.decode("utf-8-sig"))):
            assert not [cell for cell in row if cell.startswith(("=", "@"))]
    elif "xml" in kind or "svg" in kind:
        checked["drawing"] += b"onerror" in content
        assert not lxml.etree.fromstring(content).xpath("//@onerror | //*[local-name() = 'f']")
    elif "html" in kind and content:
        checked["page"] += b"onerror" in content
        page = lxml.html.fromstring(content)
        assert not page.xpath("//@onerror")
        assert MARKUP.encode() not in content
        for figure in page.xpath("//@data-figure"):
            checked["chart"] += "onerror" in figure
            assert "<img" not in json.dumps(json.loads(figure))  # Plotly reads its labels as markup.
        for data in page.xpath("//@href[starts-with(., 'data:text/csv')]"):
            check(b64decode(data.partition(",")[2]), "csv", checked)
