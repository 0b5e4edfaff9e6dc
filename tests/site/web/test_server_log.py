"""What libraries would write in the server's log."""

import logging
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from django.middleware.common import CommonMiddleware
from django.test import Client
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel

from careweb.celery import app
from careweb.server_log import DiscreetFormatter

SECRET = "not-for-the-log"


@pytest.fixture
def logged(caplog):
    def text():
        assert SECRET in "".join(map(logging.Formatter().format, caplog.records))
        discreet = "".join(map(DiscreetFormatter().format, caplog.records))
        assert SECRET not in discreet
        return discreet

    return text


def test_a_request_that_fails_before_its_route_is_known(logged, monkeypatch):
    monkeypatch.setattr(CommonMiddleware, "process_request", Mock(side_effect=OSError(SECRET)))
    assert Client(raise_request_exception=False).get(f"/join/{SECRET}/").status_code == 500
    assert "before its route was known" in logged()
    assert "OSError" in logged()


def test_a_request_for_another_host(logged):
    assert Client().get("/join/a-token/", headers={"Host": f"{SECRET}.example"}).status_code == 400
    assert "CAREWEB_URL" in logged()


def test_waitress_when_a_request_fails(logged):
    request = Mock(path=f"/join/{SECRET}/", error=None, headers={})
    task = SimpleNamespace(request=request, service=Mock(side_effect=OSError), wrote_header=True)
    socket = Mock(**{"getsockopt.return_value": 1024, "fileno.return_value": 99})
    channel = HTTPChannel(Mock(active_channels={}), socket, "client", Adjustments(), map={})
    channel.task_class = lambda *_: task
    channel.requests = [request]
    channel.service()
    assert "could not be served" in logged()


def test_celery_when_a_task_fails(logged):
    @app.task(shared=False)
    def fail():
        raise ValueError(SECRET)

    fail.apply()
    assert "ValueError" in logged()
