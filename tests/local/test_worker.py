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


def test_a_worker_told_to_stop_in_the_middle_of_a_query_does_stop(database_url):
    environment = clean_environment(DATABASE_URL=database_url, CAREWEB_SECRET_KEY="k")
    subprocess.run([sys.executable, "-c", STOPPED_IN_A_QUERY], env=environment, check=True, timeout=20)
