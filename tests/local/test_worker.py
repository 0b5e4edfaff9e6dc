import subprocess
import sys

import pytest

from tests.local.sites import clean_environment

STOPPED_IN_A_QUERY = """
import signal, django
from careweb.local import worker
django.setup()
from django.db import connection
cursor = connection.cursor()
signal.signal(signal.SIGALRM, lambda *_: worker.leave_at_once_if_idle())
signal.alarm(1)
cursor.execute("SELECT pg_sleep(5)")
raise SystemExit("The signal did not end the worker.")
"""
WATCHED = """
import subprocess, threading, time
from concurrent.futures import Future
from careweb.local.child_setup import load_site
load_site()
from django.db import connection
from careweb.operations import chores, stalls
chores.heartbeat.beat = lambda queues: None
stalls.CHECK_SECONDS, stalls.IDLE_SHARE, stalls.DEAF_CHECKS = 0.1, 0.2, 5
type(stalls.Job.objects.all()).exists = lambda jobs: "studies" in queues
queues = set()
chores.start(queues, print)
"""


@pytest.mark.parametrize(
    "doing, cause",
    [
        # The new thread ends before its first line, as one does that has no memory for its frame.
        ("threading.Thread._bootstrap = lambda thread: None; threading.Thread().start()", "stands still"),
        ("Future().result()", "stands still"),
        ("queues.add('studies'); connection.cursor().execute('SELECT pg_sleep(30)')", "takes none"),
        (
            "stalls.broker_answers = lambda: False; queues.add('studies'); subprocess.run(['sleep', '1'])",
            None,
        ),
        ("connection.cursor().execute('SELECT pg_sleep(1.5)')", None),
        ("subprocess.run(['sleep', '1.5'])", None),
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
    subprocess.run([sys.executable, "-c", STOPPED_IN_A_QUERY], env=environment, check=True, timeout=20)
