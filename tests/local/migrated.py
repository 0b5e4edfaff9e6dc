"""A database that is migrated once in a test run and then copied, since migrating takes several seconds."""

import fcntl
import os
import shutil
import subprocess
import sys

from careweb.local.cluster import Cluster
from careweb.local.folder import DataFolder
from tests.local.sites import clean_environment


def migrated_folder(tmp_path_factory):
    """A new data folder, whose database has every table and no account."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    original = shared / "migrated"
    with (shared / "migrated.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not original.exists():
            _migrate(tmp_path_factory.mktemp("draft")).rename(original)
    return shutil.copytree(original, tmp_path_factory.mktemp("data"), dirs_exist_ok=True)


def _migrate(path):
    folder = DataFolder(path)
    with folder.claimed(), Cluster(folder, throwaway=True) as cluster:
        cluster.start()
        environment = clean_environment(DATABASE_URL=cluster.url, DJANGO_SETTINGS_MODULE="tests.settings")
        subprocess.run([sys.executable, "-m", "django", "migrate", "-v0"], env=environment, check=True)
    return path
