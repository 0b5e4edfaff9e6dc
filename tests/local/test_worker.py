import subprocess
import sys

import pytest

from tests.local.sites import clean_environment

STOPPED_IN_A_QUERY = """
import signal
from careweb.local import worker
from django.db import connection
cursor = connection.cursor()
signal.signal(signal.SIGALRM, worker.stop)
signal.alarm(1)
cursor.execute("SELECT pg_sleep(5)")
raise SystemExit("The signal did not end the worker.")
"""
WATCHED = """
import subprocess, threading, time
from concurrent.futures import Future
from careweb.local.worker import heartbeat, runner, start_checks, watchdog
from django.db import connection
heartbeat.beat = lambda queues: None
watchdog.CHECK_SECONDS, watchdog.IDLE_SHARE, watchdog.CONSUMER_CHECKS = 0.1, 0.05, 9
type(watchdog.Job.objects.all()).exists = lambda jobs: not runner.leases
connection.ensure_connection()
runner.leases.add(lease := runner.Lease(1))
start_checks(["studies"])
end = time.monotonic() + 1.5
def spin():
    while time.monotonic() < end: pass
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Hangs are found only on Linux")
@pytest.mark.parametrize(
    "doing, cause",
    [
        # The new thread ends before its first line, as one does that has no memory for its frame.
        ("threading.Thread._bootstrap = lambda thread: None; threading.Thread().start()", "hangs"),
        ("Future().result()", "hangs"),
        ("lease.is_lost = True\nwhile True: pass", "hangs"),
        ("runner.leases.clear(); time.sleep(30)", "takes none"),
        ("watchdog.broker_answers = lambda: False; runner.leases.clear(); time.sleep(1.5)", None),
        ("connection.cursor().execute('SELECT pg_sleep(1.5)')", None),
        ("subprocess.run(['sleep', '1.5'])", None),
        ("while time.monotonic() < end: time.sleep(0.05)", None),
        ("(it := threading.Thread(target=spin)).start(); it.join()", None),
    ],
)
def test_a_worker_ends_only_when_it_has_stalled(database_url, doing, cause):
    environment = clean_environment(DATABASE_URL=database_url, CAREWEB_SECRET_KEY="k")
    command = [sys.executable, "-c", WATCHED + doing]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert ended.returncode == (1 if cause else 0), ended.stderr
    assert (cause or "") in ended.stderr


def test_a_worker_told_to_stop_in_the_middle_of_a_query_does_stop(database_url):
    environment = clean_environment(DATABASE_URL=database_url, CAREWEB_SECRET_KEY="k")
    subprocess.run([sys.executable, "-c", STOPPED_IN_A_QUERY], env=environment, check=True, timeout=60)
