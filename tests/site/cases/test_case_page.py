"""A case's pages hold what every kind of study found, and lead to each other."""

from lxml import html

from mining.studies.services import studies
from mining.web.templatetags.pages import with_names
from tests.site.ward import client_of


def tabs_of(client, address):
    links = html.fromstring(client.get(address).text).xpath("//nav[@aria-label='This case']/a")
    assert [link.get("href") for link in links if link.get("aria-current")] == [address]
    return {link.text: link.get("href") for link in links}


def test_a_case_shows_all_three_analyses_and_its_pages_link_each_other(ward):
    ward.study("pathway")
    ward.study("log_patterns")
    first = ward.study("anomaly")
    for _ in range(studies.MAX_FINDINGS_PER_KIND):
        newest = ward.study("anomaly")
    score = first.scores.get(rank=1)
    pseudonym, client = score.trace.case.pseudonym, client_of(ward.physician)
    summary = ward.url("case:page", ward.log.pk, pseudonym)

    found = {kind.topic: findings for kind, findings in client.get(summary).context["findings"]}
    assert list(found) == ["Unusual care", "On the pathway", "Patterns"]
    assert found["Unusual care"][0].points == [reason.text for reason in score.reasons.all()] != []
    tabs = tabs_of(client, summary)
    assert tabs["Unusual care"] == ward.url("anomaly:case", newest.pk, pseudonym)
    assert tabs_of(client, tabs["Unusual care"]) == tabs
    older = ward.url("anomaly:case", first.pk, pseudonym)
    assert tabs_of(client, older) == tabs | {"Unusual care": older}

    review = client.get(ward.url("review:case", newest.pk, pseudonym)).text
    assert f'href="{summary}"' in review and f'href="{tabs["On the pathway"]}"' in review
    assert tabs["Patterns"] not in review


def test_activities_stand_out_in_a_reason_and_stay_text():
    marked = with_names("No CRP <i> after CRP; 1 of 9", {"CRP", "CRP <i>", "of", "fte"})
    assert marked == 'No <b class="name">CRP &lt;i&gt;</b> after <b class="name">CRP</b>; 1 of 9'
