import logging
from types import SimpleNamespace
from unittest.mock import Mock

from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel

from careweb.local.web import hide_paths


def test_waitress_logs_no_path_when_a_request_fails(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("waitress"), "filters", [hide_paths])
    request = Mock(path="/join/secret/", error=None, headers={})
    task = SimpleNamespace(request=request, service=Mock(side_effect=OSError), wrote_header=True)
    socket = Mock(**{"getsockopt.return_value": 1024, "fileno.return_value": 99})
    channel = HTTPChannel(Mock(active_channels={}), socket, "client", Adjustments(), map={})
    channel.task_class = lambda *_: task
    channel.requests = [request]
    channel.service()
    assert "could not be served" in caplog.text
    assert "secret" not in caplog.text
