"""A real `careweb up`, for the tests of the launcher and those in a browser."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psycopg
import pytest

from careweb.local.folder import DataFolder
from careweb.local.processes import wait_until

CHECKOUT = Path(__file__).parents[2]
CAREWEB = [sys.executable, "-m", "careweb"]
# One worker for each queue and a standby, where the full number would only take longer to load.
FEW_WORKERS = [
    sys.executable,
    "-c",
    "from careweb import cli; from careweb.local import launcher;"
    "launcher.WORKER_QUEUES = ['quick', 'studies']; cli.main()",
]
START_SECONDS = 300


def required_program(*names):
    """The path of the first that is on PATH. With none the test is skipped, except in CI, where it fails."""
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"This test needs {names[0]} on PATH.")
    return path


def clean_environment(**extra):
    """Without the settings of the test run or of the developer's own site."""
    ours = ("CAREWEB_URL", "CAREWEB_SECRET", "CAREWEB_DATA", "CELERY_", "DATABASE_URL", "DJANGO_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return inherited | {"PYTHONPATH": str(CHECKOUT)} | extra


def careweb(*arguments, **environment):
    command = [*CAREWEB, *map(str, arguments)]
    return subprocess.run(
        command, env=clean_environment(**environment), capture_output=True, text=True, timeout=START_SECONDS
    )


class Site:
    """`url` is its address, `output` what it printed, and `log` its standard error so far."""

    def __init__(self, data, *options, port=0, cwd=None, program=CAREWEB, **environment):
        self.data = Path(cwd or "", data)
        self._files = tempfile.TemporaryDirectory()
        self._out, self._err = Path(self._files.name, "out"), Path(self._files.name, "err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*program, "up", "--port", str(port), "--data", str(data), *options],
                env=clean_environment(**environment),
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def __enter__(self):
        try:
            wait_until(lambda: self.output.endswith("\n") or self.process.poll() is not None, START_SECONDS)
            found = re.search(r"running at (http://\S+:(\d+))", self.output)
            assert found, f"The site did not start:\n{self.log}"
        except BaseException:
            self.stop()
            raise
        self.url, self.port = found[1], int(found[2])
        return self

    def __exit__(self, *_):
        self.stop()
        print(self.log, file=sys.stderr)  # pytest shows it beside a failure.
        self._files.cleanup()

    @property
    def output(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._err.read_text()

    @cached_property
    def first_account_link(self):
        return re.search(r"one-time link:\s+(\S+)", self.output)[1]

    @property
    def settings(self):
        return DataFolder(self.data).running_environment()

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(90)
        finally:
            self.process.kill()

    def get(self, path):
        with build_opener(ProxyHandler({})).open(self.url + path, timeout=60) as response:
            return response.read().decode()

    def sql(self, statement, *values):
        with psycopg.connect(self.settings["DATABASE_URL"], autocommit=True) as database:
            cursor = database.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def shell(self, code):
        """What Python code prints in `manage.py shell`, which finds the site by its data folder."""
        command = [sys.executable, CHECKOUT / "manage.py", "shell", "--no-imports", "--command", code]
        environment = clean_environment(CAREWEB_DATA=str(self.data))
        return subprocess.check_output(command, env=environment, text=True, timeout=START_SECONDS)

    def processes(self, part=""):
        """The ids of the launcher's descendants whose command line holds `part`."""
        family, table = [self.process.pid], process_table()
        for member in family:
            family += [pid for pid, (parent, _) in table.items() if parent == member]
        return [pid for pid in family[1:] if part in table[pid][1]]


def process_table():
    """The parent and command line of each live process, by id."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = [line.split(None, 3) for line in listing.splitlines()]
    return {int(row[0]): (int(row[1]), row[-1]) for row in rows if not row[2].startswith("Z")}
