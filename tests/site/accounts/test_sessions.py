import time

import pytest
from django.urls import reverse

from tests.site.ward import client_of

POLLS = [{"HX-Request": "true"}, {"Sec-Fetch-Mode": "cors"}]


@pytest.fixture
def wait(monkeypatch):
    def minutes_pass(minutes):
        later = time.time() + 60 * minutes
        monkeypatch.setattr(time, "time", lambda: later)

    return minutes_pass


@pytest.mark.parametrize("headers", POLLS)
def test_a_page_that_polls_does_not_keep_a_session_alive(ward, wait, headers):
    client = client_of(ward.physician)
    statuses = []
    for _ in range(3):
        wait(11)
        statuses.append(client.get(ward.url("home"), headers=headers).status_code)
    assert statuses == [200, 200, 302]
    assert "Your session has ended" in client.get(ward.url("home"), follow=True).text


@pytest.mark.parametrize(
    "use",
    [
        lambda client: client.get(reverse("hospitals")),
        lambda client: client.get(reverse("hospitals"), headers={"HX-Request": "true", "HX-Boosted": "true"}),
        lambda client: client.post(reverse("session"), headers=POLLS[1]),
    ],
)
def test_a_session_in_use_lasts_twelve_hours_and_no_longer(ward, wait, use):
    client = client_of(ward.physician)
    for _ in range(24):
        wait(29.5)
        assert use(client).status_code == 200
    assert 0 < client.get(reverse("session"), headers=POLLS[1]).json()["seconds_left"] <= 12 * 60
    wait(13)
    assert client.get(ward.url("home")).status_code == 302
