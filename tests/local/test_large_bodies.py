"""A large request reaches the disk only with a session or a token."""

from types import SimpleNamespace

import pytest
from waitress.adjustments import Adjustments
from waitress.buffers import TempfileBasedBuffer

from careweb.local import large_bodies
from careweb.local.large_bodies import MAX_ANONYMOUS_BYTES, SignedInParser
from tests.site.api.client import Api
from tests.site.ward import Ward, client_of

PIECE = b"x" * 2**16


@pytest.fixture
def headers(db, monkeypatch):
    monkeypatch.setattr(large_bodies, "connection", SimpleNamespace(close=lambda: None))  # It is the test's.
    admin, leaver = (ward := Ward("Test hospital")).admin, client_of(ward.physician)
    ended = leaver.cookies["sessionid"].value
    leaver.logout()
    return {
        "session": f"Cookie: sessionid={client_of(admin).cookies['sessionid'].value}",
        "token": f"Authorization: Bearer {Api(admin).secret}",
        "nothing": "Accept: */*",
        "an ended session": f"Cookie: sessionid={ended}",
        "a wrong token": "Authorization: Bearer wrong",
        "half a header": "Authorization: Bearer",
    }


def received(header, pieces, chunked):
    parser = SignedInParser(Adjustments(inbuf_overflow=MAX_ANONYMOUS_BYTES))
    length = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {pieces * len(PIECE)}"
    parser.received(f"POST /api/uploads/ HTTP/1.1\r\n{header}\r\n{length}\r\n\r\n".encode())
    for data in [b"10000\r\n" + PIECE + b"\r\n"] * pieces + [b"0\r\n\r\n"] if chunked else [PIECE] * pieces:
        if not parser.completed:
            parser.received(data)
    assert parser.completed
    is_on_disk = isinstance(parser.body_rcv.getbuf().buf, TempfileBasedBuffer)
    stored = len(parser.body_rcv) / len(PIECE)
    parser.close()
    return parser.error, is_on_disk, stored


@pytest.mark.parametrize("chunked", [False, True])
def test_who_may_send_a_large_body(headers, chunked):
    for sender, header in headers.items():
        assert received(header, 7, chunked) == (None, False, 7), sender
        error, is_on_disk, stored = received(header, 40, chunked)
        if sender in ("session", "token"):
            assert (error, is_on_disk, stored) == (None, True, 40)
        else:
            assert error.to_response()[0] == "401 Unauthorized" and not is_on_disk and stored < 8, sender


def test_a_file_that_would_fill_the_disk_never_reaches_it(headers, settings, free_space):
    header = f"{headers['token']}\r\nContent-Type: multipart/form-data; boundary=x"
    free_space(4 << 20)
    error, is_on_disk, _ = received(header, 40, chunked=False)
    assert b"temporary folder is nearly full" in error.to_response()[2] and not is_on_disk
    settings.DATABASE_DISK = "/"
    free_space(60 << 20)
    error, is_on_disk, _ = received(header, 40, chunked=False)
    error.path = "/h/1/data/upload/log/"
    status, _, page = error.to_response()
    assert status == "409 Conflict" and not is_on_disk
    assert "The database’s disk is nearly full: 60.0\xa0MB is free" in page.decode()
    assert received(headers["token"], 40, chunked=False) == (None, True, 40)
