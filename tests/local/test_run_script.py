"""`./run` in a small checkout of its own, with a stand-in for uv that records each install."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from careweb.local.processes import wait_until
from tests.local.sites import CHECKOUT

UV = """#!/bin/sh
echo "chatter on standard output"
echo "$*" >> installs
while [ -e hold ]; do sleep 0.05; done
"""


class Checkout:
    def __init__(self, path):
        self.path = path
        for folder in ["careweb", "mining", "tools"]:
            (path / folder).mkdir(parents=True)
        shutil.copy(CHECKOUT / "run", path)
        (path / "careweb" / "__main__.py").write_text("import sys; print(sys.argv[1:])")
        (path / "requirements.txt").write_text("one")
        (path / "requirements-dev.txt").write_text("two")
        (path / "tools" / "uv").write_text(UV)
        (path / "tools" / "uv").chmod(0o755)
        (path / "tools" / "apt-get").symlink_to(shutil.which("true"))  # As root, `./run` calls it.
        (path / "tools" / "python3").symlink_to(Path(sys.executable).resolve())

    def start(self, *arguments):
        return subprocess.Popen(
            [self.path / "run", *arguments],
            env=os.environ | {"PATH": f"{self.path / 'tools'}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            text=True,
            process_group=0,
        )

    def run(self, *arguments):
        return self.start(*arguments).communicate(timeout=60)[0]

    @property
    def installs(self):
        record = self.path / "installs"
        return record.read_text().splitlines() if record.exists() else []


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "a checkout")


def test_it_installs_only_when_the_requirements_change(checkout):
    assert checkout.run("read", "a b") == "['read', 'a b']\n"
    checkout.run("read")
    assert len(checkout.installs) == 1
    (checkout.path / "requirements.txt").write_text("one, but newer")
    checkout.run("read")
    assert len(checkout.installs) == 2


@pytest.mark.parametrize("development", ["test", "bench"])
def test_only_tests_and_benchmarks_install_what_development_needs(checkout, development):
    for command in ["up", development, development]:
        checkout.run(command)
    assert ["requirements-dev.txt" in install for install in checkout.installs] == [False, True]


def test_an_environment_made_by_hand_is_kept(checkout):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", checkout.path / ".venv"], check=True)
    (checkout.path / ".venv" / "mine").touch()
    assert checkout.run() == "[]\n"
    assert (checkout.path / ".venv" / "mine").exists()


def test_an_install_that_was_cut_off_starts_afresh(checkout):
    (checkout.path / "hold").touch()
    with checkout.start() as first:
        wait_until(lambda: checkout.installs, 60)
        os.killpg(first.pid, signal.SIGKILL)
    (checkout.path / "hold").unlink()
    (checkout.path / ".venv" / "half a package").touch()
    assert checkout.run() == "[]\n"
    assert not (checkout.path / ".venv" / "half a package").exists()


def test_runs_at_the_same_time_install_once(checkout):
    runs = [checkout.start() for _ in range(3)]
    assert [run.communicate(timeout=60)[0] for run in runs] == ["[]\n"] * 3
    assert len(checkout.installs) == 1
