"""A site on a database and a broker that it did not start."""

import os
import signal
import subprocess
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest
from redis import Redis

from benchmarks.site.visitor import HOME, Visitor, log_file
from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from careweb.local.processes import wait_until
from tests.local.jobs import create_jobs, is_taken_up, send
from tests.local.sites import FEW_WORKERS, Site, careweb, required_program

PASSWORD = "a b@c/d%e"


@pytest.fixture(scope="module")
def outside_url(tmp_path_factory):
    """As a hospital's administrator would hand it out: the account owns its database and nothing else."""
    folder = DataFolder(tmp_path_factory.mktemp("outside"))
    with folder.claimed(), Cluster(folder, throwaway=True) as cluster:
        cluster.start()
        with psycopg.connect(cluster.url, autocommit=True) as database:
            database.execute(f"CREATE ROLE tenant LOGIN PASSWORD '{PASSWORD}'")
            database.execute("CREATE DATABASE site OWNER tenant")
        yield f"postgres://tenant:{quote(PASSWORD, safe='')}@/site?host={cluster.sockets}&port=5432"


@pytest.fixture
def redis_url(tmp_path, outside_url):
    path = outside_url.partition("host=")[2].partition("&")[0] + "/redis"  # A socket's path must be short.
    command = [required_program("redis-server"), "--port", "0", "--unixsocket", path, "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            assert wait_until(Path(path).exists, 30)
            yield f"redis+socket://{path}"
        finally:
            server.terminate()


def test_a_frozen_or_wiped_redis_only_delays_jobs(tmp_path, outside_url, redis_url):
    with Redis(unix_socket_path=redis_url.removeprefix("redis+socket://")) as redis:
        server = redis.info()["process_id"]
    settings = {"DATABASE_URL": outside_url, "CELERY_BROKER_URL": redis_url, "CAREWEB_LEASE_SECONDS": "6"}
    with Site(tmp_path / "data", program=FEW_WORKERS, **settings) as site:
        admin = Visitor(site.url)
        admin.create_first_account(site.first_account_link)
        os.kill(server, signal.SIGSTOP)
        try:
            admin.upload("Log", log_file(5))
            assert site.get("/healthz") == "ok"
            assert "broker does not answer" in admin.get(f"{HOME}/operations/").text
            # A worker that starts now still reports, and so runs its periodic tasks.
            assert wait_until(lambda: len(site.sql("SELECT name FROM operations_worker")) == 3, 60)
            os.kill(site.processes("careweb.local.worker")[0], signal.SIGKILL)
            assert wait_until(lambda: len(site.sql("SELECT name FROM operations_worker")) == 4, 60)
            assert site.sql("SELECT state FROM mining_job") == [("queued",)]
        finally:
            os.kill(server, signal.SIGCONT)
        assert wait_until(lambda: site.sql("SELECT state FROM mining_job") == [("done",)], 90)
        assert "broker does not answer" not in admin.get(f"{HOME}/operations/").text

        study, lost = create_jobs(site, 2)
        send(site, studies=[study])
        assert is_taken_up(site, study)
        with Redis(unix_socket_path=redis_url.removeprefix("redis+socket://")) as redis:
            assert redis.exists("_kombu.binding.studies")
            redis.flushall()
        site.sql("UPDATE mining_job SET due_at = now() WHERE id = %s", lost)
        assert is_taken_up(site, lost)


def test_a_broker_that_does_not_answer_is_refused(tmp_path, outside_url):
    broker = f"redis+socket://{tmp_path}/none"
    done = careweb("up", "--port", 0, "--data", tmp_path, DATABASE_URL=outside_url, CELERY_BROKER_URL=broker)
    assert done.returncode == 1
    assert "Check CELERY_BROKER_URL" in done.stderr
    assert "Traceback" not in done.stderr
