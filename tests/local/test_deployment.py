"""The entry points that Docker runs, on PostgreSQL and Redis, set up as behind a proxy with TLS."""

import json
import os
import re
import signal
from base64 import b64decode
from pathlib import Path

import pytest
from redis import Redis

from benchmarks.site.deployment import deployed, until
from benchmarks.site.visitor import HOME, PASSWORD, Visitor
from careweb.local.processes import wait_until
from tests.local.sites import careweb, process_table, required_program
from tests.site.ward import IDENTIFIER, YEAR

PUBLIC = "https://careweb.hospital.example"
FILE = "case,activity,time\n" + "".join(
    f"{IDENTIFIER}-{case},Step {step},{YEAR}-03-0{1 + step} 10:{case:02}\n"
    for case in range(40)
    for step in range(4)
)


class BehindProxy(Visitor):
    """Sends what a proxy would, and the cookies that a browser would send only over TLS."""

    def __init__(self, url, address="192.0.2.1"):
        super().__init__(url)
        self.session.headers.update({"Origin": PUBLIC, "X-Forwarded-For": address})

    def request(self, *arguments, **options):
        for cookie in self.session.cookies:
            cookie.secure = False
        return super().request(*arguments, **options)


@pytest.fixture(scope="module")
def site():
    required_program("redis-server")
    watched = str(Path(__file__).with_name("watch"))
    with deployed(
        redis=True, CAREWEB_URL=PUBLIC, CAREWEB_WORKER_MEMORY_MB="2048", PYTHONPATH=watched
    ) as site:
        early = careweb("worker", **site.environment)
        assert "Run `careweb migrate` first" in early.stderr
        link = site.start(["quick", "studies"]).split()[-1]
        site.admin = BehindProxy(site.url)
        site.admin.create_first_account(link)
        yield site
        print(site.log.read_text())


def test_a_study_runs_and_no_patient_reaches_the_broker_the_logs_or_another_host(site):
    with Redis(unix_socket_path=str(site.redis_socket)) as redis, redis.monitor() as monitor:
        broken = site.admin.upload("Broken", f"case,activity,time\n{IDENTIFIER},Step,{YEAR}-99-99".encode())
        run = site.admin.start_study(site.admin.import_log("Marked", FILE.encode()))
        site.admin.get(site.admin.results_of(run))
        assert IDENTIFIER in site.admin.get(broken).text
        redis.echo("the end")
        sent = "".join(iter(lambda: monitor.next_command()["command"], "ECHO the end"))
    bodies = [b64decode(body).decode() for body in re.findall(r'"body": "([^"]+)"', sent)]
    assert len(bodies) >= 4
    assert {type(value) for body in bodies for value in json.loads(body)[0]} == {int}

    site.sql("ALTER TABLE mining_case ADD CONSTRAINT quotes_the_row CHECK (identifier::int > 0) NOT VALID")
    with pytest.raises(RuntimeError):
        site.admin.import_log("Fails with an error that quotes a patient", FILE.encode())
    assert wait_until(lambda: "DataError" in site.log.read_text(), 20), site.log.read_text()
    for text in (sent, site.log.read_text(), site.cluster.log.read_text()):
        assert IDENTIFIER not in text
        assert f"{YEAR}-" not in text
    assert "OUTSIDE CONNECTION" not in site.log.read_text()


def test_workers_report_to_the_operations_page(site):
    until(lambda: site.admin.get(f"{HOME}/operations/").text.count(", process ") == 3, "the workers")
    assert "No worker serves" not in site.admin.get(f"{HOME}/operations/").text


def test_a_worker_outlives_its_children_and_takes_them_along_when_it_stops(site):
    [worker], killed = site.workers("studies"), site.worker_processes("studies")
    assert len(killed) == 2
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    site.admin.results_of(
        site.admin.start_study(site.sql("SELECT min(dataset_id) FROM mining_version")[0][0])
    )
    children = site.worker_processes("studies")
    assert (site.workers("studies"), len(set(children) - set(killed))) == ([worker], 2)
    worker.process.terminate()
    assert worker.process.wait(30) == 0
    assert not set(children) & set(process_table())


def test_browsers_are_held_to_tls(site):
    response = BehindProxy(site.url).get("/sign-in/")
    assert "max-age=31536000" in response.headers["Strict-Transport-Security"]
    assert "Secure" in response.headers["Set-Cookie"]


def test_throttling_tells_visitors_apart_and_believes_only_the_proxy(site):
    def answer(forwarded_for, email, password):
        visitor = BehindProxy(site.url, forwarded_for)
        visitor.get("/sign-in/")
        return visitor.request("POST", "/sign-in/", data={"login": email, "password": password})

    for number in range(20):
        answer(f"198.51.100.{number}, ::ffff:192.0.2.7", f"nobody{number}@hospital.example", "a guess")
    assert "Too many" in answer("192.0.2.7", "first@hospital.example", PASSWORD).text
    assert answer("::ffff:192.0.2.8", "first@hospital.example", PASSWORD).is_redirect
