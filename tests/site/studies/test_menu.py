"""The main menu lists each study under the question that it answers."""

import re

from tests.site.ward import client_of

ITEMS = {
    "anomaly": ("Unusual care", "unusual_care"),
    "pathway": ("Pathways", "library:list"),
    "log_patterns": ("Patterns", "pattern_studies"),
}


def current(page):
    menu = page.text.split('aria-label="Main"')[1].split("</nav>")[0]
    return re.findall(r'aria-current="page">([^<]+)', menu)


def test_each_question_lists_and_offers_only_its_own_studies(ward):
    runs = {kind: ward.study(kind) for kind in ITEMS}
    researcher, physician = client_of(ward.researcher), client_of(ward.physician)
    for kind, (label, route) in ITEMS.items():
        page, form = researcher.get(ward.url(route)), ward.url(f"{kind}:new", ward.log.pk)
        assert list(page.context["studies"]) == [runs[kind].study]
        assert form in page.text and form not in physician.get(ward.url(route)).text
        for address in (ward.url(route), form, runs[kind].get_absolute_url()):
            assert current(researcher.get(address)) == [label]
    review = ward.url("review:next", runs["anomaly"].pk)
    assert [review in it.get(ward.url("unusual_care")).text for it in (physician, researcher)] == [
        True,
        False,
    ]
