"""One real site, and what it lives through."""

import os
import signal
import socket
from urllib.error import HTTPError

import psycopg
import pytest

from benchmarks.site.visitor import Visitor
from careweb.local.processes import wait_until
from mining.engines.logs.limits import FILE_BYTES
from tests.local.jobs import create_jobs, is_taken_up, send
from tests.local.migrated import migrated_folder
from tests.local.sites import Site, careweb


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(migrated_folder(tmp_path_factory)) as running:
        yield running


def test_the_printed_link_opens_and_stays_out_of_the_log(site):
    path = site.first_account_link.removeprefix(site.url)
    assert "password" in site.get(path)
    with pytest.raises(HTTPError):
        site.get(f"{path}nothing-here")
    assert path.split("/")[-2] not in site.log


def test_a_second_start_on_the_same_folder_is_refused(site):
    done = careweb("up", "--port", 0, "--data", site.data)
    assert done.returncode == 1
    assert f"already running on {site.data}, at {site.url}" in done.stderr
    assert site.get("/healthz") == "ok"


def test_the_database_has_no_port_and_wants_its_password(site):
    assert site.sql("SHOW listen_addresses") == [("",)]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(site.settings["DATABASE_URL"], password="wrong")


def test_the_database_logs_no_values(site):
    with pytest.raises(psycopg.DataError):
        site.sql("SELECT 'patient-4711'::int")
    assert "patient-4711" not in (site.data / "postgres.log").read_text()


@pytest.mark.parametrize(("size", "answer"), [(FILE_BYTES + 1000, b"100 Continue"), (2 * FILE_BYTES, b"413")])
def test_the_largest_upload(site, size, answer):
    head = f"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n"
    with socket.create_connection(("127.0.0.1", site.port), timeout=30) as connection:
        expect = "Expect: 100-continue\r\n" if answer != b"413" else ""
        connection.sendall(f"{head}{expect}\r\n".encode())
        assert answer in connection.recv(100)


def test_a_large_body_from_nobody_is_answered_before_the_site_sees_it(site):
    nobody, file = Visitor(site.url), {"file": ("log.csv", bytes(20_000_000))}
    page = nobody.request("POST", "/h/1/data/upload/log/", files=file)  # The site would refuse it as forged.
    assert page.headers["Location"].endswith("/sign-in/?next=%2Fh%2F1%2Fdata%2Fupload%2Flog%2F")
    answer = nobody.session.post(f"{site.url}/api/uploads/", files=file, timeout=60)
    assert (answer.status_code, answer.json()["error"]["code"]) == (401, "authentication_failed")


def test_health_is_refused_by_a_frozen_database(site):
    postmaster = int((site.data / "postgres" / "postmaster.pid").read_text().split()[0])
    os.kill(postmaster, signal.SIGSTOP)
    try:
        with pytest.raises(HTTPError, match="503"):
            site.get("/healthz")
    finally:
        os.kill(postmaster, signal.SIGCONT)


def test_the_commands_on_an_account_find_the_running_site(site):
    site.shell("from careweb.accounts.models import User; User.objects.create(email='a@example.org')")
    link = careweb("password-link", "a@example.org", "--data", site.data).stdout.strip()
    assert "password" in site.get(link.removeprefix(site.url))
    assert "without a code" in careweb("reset-two-factor", " A@example.org", "--data", site.data).stdout
    assert "No account has" in careweb("password-link", "b@example.org", "--data", site.data).stderr


def test_two_studies_run_at_once_and_hold_up_no_quick_job(site):
    *studies, quick = create_jobs(site, 4)
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with psycopg.connect(site.settings["DATABASE_URL"]) as holder:
        # A worker that takes one of these up is busy for as long as the lock is held.
        holder.execute("SELECT FROM mining_job WHERE id = ANY(%s) FOR UPDATE", [studies])
        send(site, studies=studies, quick=[quick])
        assert wait_until(lambda: site.sql(waiting) == [(2,)], 60)
        assert is_taken_up(site, quick)
    assert all(is_taken_up(site, study) for study in studies)


def test_a_job_is_taken_up_after_the_broker_is_wiped(site):
    [job] = create_jobs(site)
    site.sql("DROP SCHEMA pgmq CASCADE")
    site.sql("UPDATE mining_job SET due_at = now() WHERE id = %s", job)
    assert is_taken_up(site, job)


def test_the_web_server_and_workers_are_started_again(site):
    for pid in site.processes("careweb.local.w"):
        os.kill(pid, signal.SIGKILL)
    assert site.get("/healthz") == "ok"  # The request waits, and is not refused.
    quick, study = create_jobs(site, 2)
    send(site, quick=[quick], studies=[study])
    assert is_taken_up(site, quick)
    assert is_taken_up(site, study)


def test_the_database_is_started_again(site):
    [job] = create_jobs(site)
    [server] = site.processes("postgres -D")
    os.kill(server, signal.SIGKILL)
    assert wait_until(lambda: "The database stopped" in site.log, 60)
    assert wait_until(lambda: len(site.processes("walwriter")) == 1, 60)
    send(site, studies=[job])
    assert is_taken_up(site, job)
    assert site.get("/healthz") == "ok"
