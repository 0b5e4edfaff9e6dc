"""Follows the demo's links to one page of each kind, and holds each to the same standard."""

import re
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from careweb.local.processes import wait_until
from tests.browser import steps

AXE = Axe()
TABLET = {"width": 820, "height": 1100}
PHONE = {"width": 390, "height": 850}
LINKS = "links => links.filter((it) => !it.hasAttribute('download')).map((it) => it.href)"
TOO_WIDE = "document.documentElement.scrollWidth > document.documentElement.clientWidth"


def kind_of(address):
    return re.sub(r"\b(\w{4}-\w{4}-\w{4}|\d+)\b", "N", urlsplit(address).path)


def one_of_each(page, site):
    """Opens each in turn, and gives its kind."""
    waiting, seen = [page.url], {kind_of(page.url)}
    while waiting:
        address = waiting.pop(0)
        answer = page.request.get(address)
        assert answer.ok, address
        if "attachment" in answer.headers.get("content-disposition", ""):
            continue
        page.goto(address)
        expect(page.locator("[data-figure]:not([data-drawn])")).to_have_count(0)
        for link in page.locator("a[href]").evaluate_all(LINKS):
            if link.startswith(site.url) and "/api/" not in link and kind_of(link) not in seen:
                seen.add(kind_of(link))
                waiting.append(link)
        yield kind_of(address)


def faults_of(page):
    only_violations = {"reporter": "no-passes", "resultTypes": ["violations"]}
    violations = AXE.run(page, options=only_violations).response["violations"]
    faults = [
        f"{it['id']}: {it['nodes'][0]['html'][:120]}"
        for it in violations
        if it["impact"] in ("serious", "critical")
    ]
    for name, size in (("phone", PHONE), ("tablet", TABLET)):
        page.set_viewport_size(size)
        faults += [f"wider than a {name}"] * page.evaluate(TOO_WIDE)
    return faults


def test_every_page_is_accessible_fits_a_phone_and_leaves_the_console_clean(demo_site, new_page):
    page = new_page(viewport=TABLET)
    steps.sign_in_to_demo(page, demo_site)
    wait_until(
        lambda: not demo_site.sql("SELECT 1 FROM mining_job WHERE state IN ('queued', 'running')"), 240
    )
    faults = {kind: faults_of(page) for kind in one_of_each(page, demo_site)}
    assert len(faults) > 50
    assert {kind: found for kind, found in faults.items() if found} == {}
