import subprocess
import sys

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
# The new thread ends before its first line, as one does that has no memory for its frame.
STARTING_FOR_EVER = """
import threading
from careweb.local.child_setup import load_site
load_site()
from careweb.operations import chores
chores.THREAD_START_SECONDS = 0.05
chores.start([], print)
threading.Thread._bootstrap = lambda thread: None
threading.Thread().start()
"""


def test_a_worker_ends_when_a_thread_never_starts(database_url):
    environment = clean_environment(DATABASE_URL=database_url, CAREWEB_SECRET_KEY="k")
    command = [sys.executable, "-c", STARTING_FOR_EVER]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "A thread could not start" in ended.stderr) == (1, True)


def test_a_worker_told_to_stop_in_the_middle_of_a_query_does_stop(database_url):
    environment = clean_environment(DATABASE_URL=database_url, CAREWEB_SECRET_KEY="k")
    subprocess.run([sys.executable, "-c", STOPPED_IN_A_QUERY], env=environment, check=True, timeout=20)
